//! Finds what a build made or took outside its copy that makes it the same as its rivals.

use crate::Result;
use crate::os::cache;
use crate::program::build::opened::Opened;
use crate::program::build::snapshot;
use crate::program::shell::Shell;
use model::subject::program::Program;
use std::path::Path;

/// Why the build cannot be compared, if it cannot.
pub fn find(opened: &Opened, program: &Program, shell: &Shell) -> Result<Option<String>> {
    let scratch_dir = shell.scratch_dir.folder();
    let mut own = vec![cache::root()?, scratch_dir.to_owned()];
    own.extend(scratch_dir.canonicalize());
    own.extend(shell.covered().map(Path::to_owned));
    let is_outside = |path: &Path| {
        let real = path.canonicalize().unwrap_or(path.to_owned());
        !own.iter().any(|folder| real.starts_with(folder))
    };
    // ccache files an object under all the flags that made it.
    let mut made = opened.written.iter().filter(|path| !path.to_string_lossy().contains("ccache"));
    if let Some(path) = made.find(|path| is_outside(path) && snapshot::compiled(path).is_some()) {
        return Ok(Some(format!(
            "the build writes {} outside its copy, where all profiles would share it; have it build and install inside the source's folder",
            path.display()
        )));
    }
    let Some(source) = program.source.as_ref().filter(|_| program.against.is_some()) else {
        return Ok(None);
    };
    // A copy's repository borrows the original's objects.
    let repository = Path::new(source).join(".git");
    let mut taken = opened.read.iter().filter(|path| {
        path.starts_with(source) && !path.starts_with(&repository) && path.is_file()
    });
    Ok(taken.find(|path| is_outside(path)).map(|path| {
        format!(
            "the build reads {} from your folder, so the revision would get it as it is now; have it use relative paths",
            path.display()
        )
    }))
}
