//! Makes one folder the same as another, touching only what differs.

use crate::os::cache;
use model::sweep::habits::Writes;
use rustix::fs::{CWD, FileType, Mode, mknodat};
use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::{self, File, Metadata};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

/// Python's cache of its compiled modules. Without it, every run would time their compilation.
const BYTECODE: &str = "__pycache__";

/// The paths that differed, and none below those, each with the size of the file that was there.
pub type Changed = BTreeMap<PathBuf, u64>;

pub struct Mirror<'a> {
    pub from: &'a Path,
    pub to: &'a Path,
    /// A file that also has a namesake in this folder is left as it is.
    pub spared: &'a Path,
}

impl Mirror<'_> {
    pub fn apply(&self, within: &Writes) -> io::Result<Changed> {
        let mut changed = Changed::new();
        match within {
            Writes::Anywhere => {
                fs::create_dir_all(self.to)?;
                let mut folders = vec![PathBuf::new()];
                while let Some(folder) = folders.pop() {
                    folders.extend(self.apply_in(&folder, &mut changed)?);
                }
            }
            Writes::In(folders) => {
                for folder in folders {
                    if is_folder(&self.from.join(folder)) && is_folder(&self.to.join(folder)) {
                        self.apply_in(folder.as_ref(), &mut changed)?;
                    }
                }
            }
        }
        Ok(changed)
    }

    /// Gives the folders in it that both sides had.
    fn apply_in(&self, folder: &Path, changed: &mut Changed) -> io::Result<Vec<PathBuf>> {
        let wanted = entries(&self.from.join(folder))?;
        let found = entries(&self.to.join(folder))?;
        let mut below = Vec::new();
        for name in wanted.keys().chain(found.keys().filter(|name| !wanted.contains_key(*name))) {
            let path = folder.join(name);
            let (from, to) = (self.from.join(&path), self.to.join(&path));
            match (wanted.get(name), found.get(name)) {
                (Some(a), Some(b)) if a.is_dir() && b.is_dir() => {
                    if a.mode() != b.mode() {
                        fs::set_permissions(&to, a.permissions())?;
                        changed.insert(path.clone(), 0);
                    }
                    below.push(path);
                }
                (Some(a), Some(b)) if is_same(a, b) && target(&from, a) == target(&to, b) => {}
                _ if self.spared.join(&path).is_file() => {}
                (wanted, found) => {
                    if let Some(about) = found {
                        remove(&to, about)?;
                    }
                    if let Some(about) = wanted {
                        copy(&from, &to, about)?;
                    }
                    changed.insert(
                        path,
                        found.filter(|about| about.is_file()).map_or(0, Metadata::len),
                    );
                }
            }
        }
        Ok(below)
    }
}

/// A link to a folder is none, as it may lead out of the copy.
fn is_folder(path: &Path) -> bool {
    path.is_dir() && path.canonicalize().is_ok_and(|real| real == path)
}

fn entries(folder: &Path) -> io::Result<BTreeMap<OsString, Metadata>> {
    let mut all = BTreeMap::new();
    for entry in folder.read_dir()? {
        let entry = entry?;
        all.insert(entry.file_name(), entry.metadata()?);
    }
    all.remove(std::ffi::OsStr::new(BYTECODE));
    Ok(all)
}

fn is_same(a: &Metadata, b: &Metadata) -> bool {
    a.mode() == b.mode()
        && (!a.is_file() || a.len() == b.len() && a.modified().ok() == b.modified().ok())
}

fn target(path: &Path, about: &Metadata) -> Option<PathBuf> {
    if about.is_symlink() { path.read_link().ok() } else { None }
}

fn remove(path: &Path, about: &Metadata) -> io::Result<()> {
    if about.is_dir() {
        cache::remove(path).map_err(io::Error::other)
    } else {
        fs::remove_file(path)
    }
}

fn copy(from: &Path, to: &Path, about: &Metadata) -> io::Result<()> {
    if about.is_dir() {
        fs::create_dir(to)?;
        for (name, about) in entries(from)? {
            copy(&from.join(&name), &to.join(&name), &about)?;
        }
        fs::set_permissions(to, about.permissions())
    } else if about.is_symlink() {
        std::os::unix::fs::symlink(from.read_link()?, to)
    } else if about.is_file() {
        fs::copy(from, to)?;
        File::open(to)?.set_modified(about.modified()?)
    } else {
        mknodat(CWD, to, FileType::from_raw_mode(about.mode()), Mode::empty(), 0)?;
        fs::set_permissions(to, about.permissions())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::os::scratch_dir::ScratchDir;

    #[test]
    fn whatever_was_made_changed_or_removed_is_put_back() {
        let scratch_dir = ScratchDir::new(&Default::default()).unwrap();
        let sh = |script: &str| scratch_dir.run(&["sh", "-ec", script]).unwrap().unwrap();
        let list = "cd b; find . -printf '%p %y %m %l\n' | sort; cat in deep/er/data";
        let top = scratch_dir.folder().canonicalize().unwrap();
        let [from, to, spared] = ["a", "b", "spared"].map(|name| top.join(name));
        let mirror = Mirror { from: &from, to: &to, spared: &spared };
        sh("mkdir -p a/deep/er a/gone; cd a; echo 1 >in; echo 2 >deep/er/data; touch -d 2020-01-01 in
            ln -s in link; mkfifo pipe; touch gone/file tool");
        mirror.apply(&Writes::Anywhere).unwrap();
        let before = sh(list);
        assert!(mirror.apply(&Writes::Anywhere).unwrap().is_empty());

        sh("cd b; echo 9 >in; echo 3 >>deep/er/data; rm -r gone link; ln -s pipe link; chmod +x tool
            mkdir -p new/sub; chmod 500 new; chmod 700 deep");
        let changed = mirror.apply(&Writes::In([String::new()].into())).unwrap();
        assert!(changed.keys().eq(["deep", "gone", "in", "link", "new", "tool"].map(Path::new)));
        assert_eq!(mirror.apply(&Writes::Anywhere).unwrap(), [("deep/er/data".into(), 4)].into());
        assert_eq!(sh(list), before);
    }
}
