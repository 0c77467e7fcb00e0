# Keeps a list of process groups, and kills those still on it when its input closes. The input
# closes when coalmine ends, however it ends.
# Slurm and systemd signal every process of a job at once.
trap '' HUP INT TERM
groups=' '
while read -r action group; do
    case $action in
    add) groups="$groups$group " ;;
    drop) groups="${groups%% "$group" *} ${groups#* "$group" }" ;;
    esac
done
for group in $groups; do
    kill -s KILL -- "-$group"
done
