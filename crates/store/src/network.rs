//! Recognises network file systems. SQLite's write-ahead log needs memory that all users of a
//! database share, which two machines cannot have.

use std::os::unix::fs::MetadataExt;
use std::path::Path;

/// As the kernel names them, without the `fuse.` of those that run in user space.
const NETWORKED: &str = "9p afs beegfs blobfuse blobfuse2 ceph ceph-fuse cifs coda davfs gcsfuse gfs2 \
    glusterfs gpfs juicefs lustre mfs ncpfs nfs nfs4 ocfs2 panfs pvfs2 rclone s3fs smb3 smbfs sshfs wekafs";

/// The type of the network file system that a path is on, or would be on if it were made.
pub fn file_system_of(path: &Path) -> Option<String> {
    let device = path.ancestors().find_map(|place| place.metadata().ok())?.dev();
    let device = format!("{}:{}", libc::major(device), libc::minor(device));
    let mounts = std::fs::read("/proc/self/mountinfo").ok()?;
    networked(&String::from_utf8_lossy(&mounts), &device).map(str::to_owned)
}

/// A line of `mountinfo` has the device as its third field, and the type after a lone dash.
fn networked<'a>(mounts: &'a str, device: &str) -> Option<&'a str> {
    let mount = mounts.lines().find(|line| line.split(' ').nth(2) == Some(device))?;
    let kind = mount.split_once(" - ")?.1.split(' ').next()?;
    NETWORKED
        .split_whitespace()
        .any(|known| known == kind.trim_start_matches("fuse."))
        .then_some(kind)
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_the_mount_that_holds_the_file_counts() {
        let mounts = "21 1 8:1 / / rw shared:1 - ext4 /dev/sda1 rw\n\
            30 21 0:41 / /home/a\\040-\\040b rw shared:7 master:2 - nfs4 files:/home rw\n\
            31 21 0:42 / /mnt rw - fuse.sshfs me@files:/ rw\n\
            32 21 0:43 / /box rw - fuse.fuse-overlayfs fuse-overlayfs rw";
        let found =
            ["8:1", "0:41", "0:42", "0:43", "0:4"].map(|device| super::networked(mounts, device));
        assert_eq!(found, [None, Some("nfs4"), Some("fuse.sshfs"), None, None]);
    }
}
