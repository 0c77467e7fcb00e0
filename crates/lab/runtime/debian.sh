# Downloads a Debian source package, with its .dsc, into this folder. It needs no root and changes nothing
# outside its folders: the system's archives are asked for sources, through lists that are kept in $APT.
set -eu
for tool in apt-get dpkg-source; do
    command -v $tool >/dev/null || { echo "$tool is missing; install apt and dpkg-dev, or name a folder or an archive as the source" >&2; exit 1; }
done
mkdir -p "$APT/lists/partial" "$APT/cache" parts
# The system's lists may hold passwords.
trap 'rm -rf parts' EXIT
eval "$(apt-config shell list Dir::Etc::SourceList/f folder Dir::Etc::SourceParts/d)"
number=0
for file in "$list" "$folder"*.list "$folder"*.sources; do
    test -f "$file" || continue
    number=$((number + 1))
    case $file in
    *.sources) sed 's/^Types:.*/Types: deb-src/I' "$file" >parts/$number.sources ;;
    *) sed -nE 's/^[[:space:]]*deb[[:space:]]/deb-src /p' "$file" >parts/$number.list ;;
    esac
done
# These hooks would refresh the system's own catalogues.
printf '#clear APT::Update::%s;\n' Pre-Invoke Post-Invoke Post-Invoke-Success >apt.conf
apt() {
    apt-get -qq -c apt.conf -o Dir::Etc::SourceList=/dev/null -o Dir::Etc::SourceParts="$PWD/parts" \
        -o Dir::State::Lists="$APT/lists" -o Dir::Cache="$APT/cache" -o Acquire::Retries=1 \
        -o APT::Sandbox::User="$(id -un)" "$@"
}
# An archive that has no sources, or does not answer, must not stand in the way of the others.
test -n "$(find "$APT/updated" -mmin -60 2>/dev/null)" || { apt update || true; touch "$APT/updated"; }
apt source --download-only --only-source "$PACKAGE" || { rm "$APT/updated"; exit 1; }
