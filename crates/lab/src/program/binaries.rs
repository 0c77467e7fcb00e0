//! Copies out the files that a program's benchmarks ran.

use crate::os::process::Cancel;
use crate::program::session::{ProgramSweep, Session, required};
use crate::{Doing, Progress, Result};
use model::ids::BuildId;
use std::path::PathBuf;

/// Writes each build's binaries, as they were linked, into its folder. A build that has left the cache is made again.
pub fn write(
    task: ProgramSweep<'_>,
    builds: &[(BuildId, PathBuf)],
    cancel: &Cancel,
    progress: &dyn Fn(Progress),
) -> Result<Vec<PathBuf>> {
    let session = Session::open(task, cancel, progress)?;
    let ids: Vec<BuildId> = builds.iter().map(|(build, _)| *build).collect();
    let copies = session.copies(&ids, &|_| {})?;
    let mut written = Vec::new();
    for ((build, folder), copy) in builds.iter().zip(copies) {
        let copy = required(copy)?;
        for binary in session.binaries(*build) {
            let file = folder.join(&binary);
            std::fs::create_dir_all(file.parent().unwrap_or(folder))
                .and_then(|()| std::fs::copy(copy.original(&binary), &file))
                .doing(format!("write {}", file.display()))?;
            written.push(file);
        }
    }
    Ok(written)
}
