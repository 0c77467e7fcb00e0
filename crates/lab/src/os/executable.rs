//! Writes files that are to be run, and gives the running coalmine a path that lasts.

use crate::os::cache;
use crate::{Doing, Result};
use std::fs::{self, File, Permissions};
use std::io::{self, Read};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

const RUNNING: &str = "/proc/self/exe";

/// Writes a file that can be run at once.
pub(crate) fn write(path: &Path, mut content: impl Read) -> io::Result<()> {
    let mut file = File::create(path)?;
    io::copy(&mut content, &mut file)?;
    file.set_permissions(Permissions::from_mode(0o755))?;
    close(file, path)
}

/// Closes a file that was written, so that it can be run at once if it is executable.
///
/// A child that another thread is starting has inherited the open file, and the kernel refuses to run
/// it ("Text file busy") until that child has called `exec`. The child shares the lock too.
pub(crate) fn close(file: File, path: &Path) -> io::Result<()> {
    if file.metadata()?.mode() & 0o111 == 0 {
        return Ok(());
    }
    // Some network file systems have no locks, and the race is rare.
    if file.lock().is_ok() {
        drop(file);
        File::open(path)?.lock_shared()?;
    }
    Ok(())
}

/// For scripts that must call coalmine. It stays this version if coalmine is upgraded meanwhile.
/// A link in `/proc` would too, but a confined build may not follow that.
pub fn lasting_path() -> Result<PathBuf> {
    let action = "keep a copy of coalmine in the cache";
    let about = fs::metadata(RUNNING).doing(action)?;
    let version = (about.dev(), about.ino(), about.len(), about.mtime(), about.mtime_nsec());
    let folder = cache::tool_entry(&cache::key(format!("coalmine {version:?}")))?;
    let path = folder.join("coalmine");
    if !path.exists() {
        fs::create_dir_all(&folder).doing(action)?;
        // Others may be copying it too, and each puts a whole file in place.
        let partial = tempfile::tempdir_in(&folder).doing(action)?;
        let draft = partial.path().join("coalmine");
        File::open(RUNNING).and_then(|running| write(&draft, running)).doing(action)?;
        fs::rename(draft, &path).doing(action)?;
    }
    Ok(path)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::os::process::{self, Limits};
    use std::os::unix::process::CommandExt;
    use std::time::Duration;

    #[test]
    fn a_file_runs_though_a_child_was_being_started_while_it_was_written() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("script");
        let mut file = File::create(&path).unwrap();
        io::Write::write_all(&mut file, b"#!/bin/sh\n").unwrap();
        file.set_permissions(Permissions::from_mode(0o755)).unwrap();
        let (mut forked, signal) = io::pipe().unwrap();
        let mut slow = process::command(&["true"], folder.path(), Limits::TOOL);
        // SAFETY: this makes plain system calls.
        unsafe {
            slow.pre_exec(move || {
                rustix::io::write(&signal, b"x")?;
                std::thread::sleep(Duration::from_millis(200));
                Ok(())
            })
        };
        std::thread::scope(|scope| {
            scope.spawn(|| slow.status());
            forked.read_exact(&mut [0]).unwrap();
            close(file, &path).unwrap();
            let status = process::command(&[&path], folder.path(), Limits::TOOL).status();
            assert!(status.unwrap().success());
        });
    }
}
