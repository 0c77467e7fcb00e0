//! Finds the files of a user's folder that are no longer as a sweep copied them.

use crate::Result;
use crate::os::cache;
use crate::program::build::file_kind;
use std::fs;
use std::path::Path;
use walkdir::{DirEntry, WalkDir};

const SOURCE_EXTENSIONS: [&str; 11] =
    ["c", "cc", "cpp", "cxx", "h", "hh", "hpp", "hxx", "inc", "s", "S"];

/// The files that were edited or removed, and the sources that were added, with sources first.
/// There are none if the cache has lost the snapshot, as a changed folder is then refused.
pub fn changed_files(folder: &Path, snapshot: &str) -> Result<Vec<String>> {
    let copy = cache::entry(snapshot)?;
    let mut changed = Vec::new();
    for entry in WalkDir::new(&copy).into_iter().filter_entry(is_user_file).flatten() {
        let name = entry.path().strip_prefix(&copy).expect("it was found there");
        if entry.file_type().is_dir() {
            for added in folder.join(name).read_dir().into_iter().flatten().flatten() {
                let added = name.join(added.file_name());
                if is_source(&added) && copy.join(&added).symlink_metadata().is_err() {
                    changed.push(added);
                }
            }
        } else if entry.file_type().is_file()
            // Every build makes these again.
            && file_kind::compiled(entry.path()).is_none()
            && !is_same(entry.path(), &folder.join(name))
        {
            changed.push(name.to_owned());
        }
    }
    changed.sort_by_key(|name| (!is_source(name), name.clone()));
    Ok(changed.iter().map(|name| name.display().to_string()).collect())
}

/// A snapshot also holds a stand-in for the repository.
fn is_user_file(entry: &DirEntry) -> bool {
    entry.depth() != 1 || !entry.file_name().to_string_lossy().starts_with(".coalmine-")
}

/// Whether a file is C, C++ or assembly, going by its name.
pub fn is_source(path: &Path) -> bool {
    path.extension()
        .is_some_and(|extension| SOURCE_EXTENSIONS.iter().any(|known| extension == *known))
}

fn is_same(copy: &Path, original: &Path) -> bool {
    let (Ok(then), Ok(now)) = (copy.metadata(), original.metadata()) else { return false };
    now.is_file() && then.len() == now.len() && fs::read(copy).ok() == fs::read(original).ok()
}
