//! Finds files outside a copy that its build wrote or read, and that all rivals would share.

use crate::Result;
use crate::os::cache;
use crate::program::build::file_kind;
use crate::program::build::opened::Opened;
use crate::program::shell::Shell;
use model::subject::program::Program;
use std::path::{Path, PathBuf};

fn is_outside(path: &Path, folders: &[PathBuf]) -> bool {
    let real = path.canonicalize().unwrap_or(path.to_owned());
    !folders.iter().any(|folder| real.starts_with(folder))
}

/// Why the build cannot be compared, if it cannot.
pub fn find(opened: &Opened, program: &Program, shell: &Shell) -> Result<Option<String>> {
    let scratch_dir = shell.scratch_dir.folder();
    let mut private = vec![cache::root()?, scratch_dir.to_owned()];
    private.extend(scratch_dir.canonicalize());
    private.extend(shell.covered().map(Path::to_owned));
    // ccache is safe to share, as it files an object under all the flags that made it.
    let mut written =
        opened.written.iter().filter(|path| !path.to_string_lossy().contains("ccache"));
    if let Some(path) =
        written.find(|path| is_outside(path, &private) && file_kind::compiled(path).is_some())
    {
        return Ok(Some(format!(
            "the build writes {} outside its copy, where all profiles would share it; have it build and install inside the source's folder",
            path.display()
        )));
    }
    let (Some(source), Some(_)) = (&program.source, &program.against) else {
        return Ok(None);
    };
    // A copy's repository borrows the original's objects.
    let repository = Path::new(source).join(".git");
    let mut read = opened.read.iter().filter(|path| {
        path.starts_with(source) && !path.starts_with(&repository) && path.is_file()
    });
    Ok(read.find(|path| is_outside(path, &private)).map(|path| {
        format!(
            "the build reads {} from your folder, so the revision would get it as it is now; have it use relative paths",
            path.display()
        )
    }))
}
