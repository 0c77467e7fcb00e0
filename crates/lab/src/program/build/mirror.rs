//! Makes one folder the same as another, touching only what differs.

use crate::os::{cache, executable};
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

/// The paths that differed, each with the size of the file that was there. For a folder that was
/// added or removed, its contents are not listed.
pub type Changed = BTreeMap<PathBuf, u64>;

pub struct Mirror<'a> {
    pub from: &'a Path,
    pub to: &'a Path,
    /// A file is left as it is if this folder has a file at the same relative path.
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

    /// Mirrors the entries of one folder. Returns its subfolders that exist on both sides.
    fn apply_in(&self, folder: &Path, changed: &mut Changed) -> io::Result<Vec<PathBuf>> {
        let wanted = entries(&self.from.join(folder))?;
        let found = entries(&self.to.join(folder))?;
        let mut subfolders = Vec::new();
        for name in wanted.keys().chain(found.keys().filter(|name| !wanted.contains_key(*name))) {
            let path = folder.join(name);
            let (from, to) = (self.from.join(&path), self.to.join(&path));
            match (wanted.get(name), found.get(name)) {
                (Some(a), Some(b)) if a.is_dir() && b.is_dir() => {
                    if a.mode() != b.mode() {
                        fs::set_permissions(&to, a.permissions())?;
                        changed.insert(path.clone(), 0);
                    }
                    subfolders.push(path);
                }
                (Some(a), Some(b)) if is_same(a, b) && target(&from, a) == target(&to, b) => {}
                _ if self.spared.join(&path).is_file() => {}
                (wanted, found) => {
                    if let Some(metadata) = found {
                        remove(&to, metadata)?;
                    }
                    if let Some(metadata) = wanted {
                        copy(&from, &to, metadata)?;
                    }
                    let bytes =
                        found.filter(|metadata| metadata.is_file()).map_or(0, Metadata::len);
                    changed.insert(path, bytes);
                }
            }
        }
        Ok(subfolders)
    }
}

/// A link to a folder does not count, as it may lead out of the copy.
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

fn target(path: &Path, metadata: &Metadata) -> Option<PathBuf> {
    if metadata.is_symlink() { path.read_link().ok() } else { None }
}

fn remove(path: &Path, metadata: &Metadata) -> io::Result<()> {
    if metadata.is_dir() {
        cache::remove(path).map_err(io::Error::other)
    } else {
        fs::remove_file(path)
    }
}

fn copy(from: &Path, to: &Path, metadata: &Metadata) -> io::Result<()> {
    if metadata.is_dir() {
        fs::create_dir(to)?;
        for (name, metadata) in entries(from)? {
            copy(&from.join(&name), &to.join(&name), &metadata)?;
        }
        fs::set_permissions(to, metadata.permissions())
    } else if metadata.is_symlink() {
        std::os::unix::fs::symlink(from.read_link()?, to)
    } else if metadata.is_file() {
        let mut file = File::create(to)?;
        io::copy(&mut File::open(from)?, &mut file)?;
        file.set_permissions(metadata.permissions())?;
        file.set_modified(metadata.modified()?)?;
        executable::close(file, to)
    } else {
        mknodat(CWD, to, FileType::from_raw_mode(metadata.mode()), Mode::empty(), 0)?;
        fs::set_permissions(to, metadata.permissions())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::os::scratch_dir::ScratchDir;

    fn sh(scratch_dir: &ScratchDir, script: &str) -> String {
        scratch_dir.run(&["sh", "-ec", script]).unwrap().unwrap()
    }

    #[test]
    fn whatever_was_made_changed_or_removed_is_put_back() {
        let dir = &ScratchDir::new(&Default::default()).unwrap();
        let list = "cd b; find . -printf '%p %y %m %l\n' | sort; cat in deep/er/data";
        let top = dir.folder().canonicalize().unwrap();
        let (from, to, spared) = (top.join("a"), top.join("b"), top.join("spared"));
        let mirror = Mirror { from: &from, to: &to, spared: &spared };
        sh(dir, "mkdir -p a/deep/er a/gone; cd a; echo 1 >in; echo 2 >deep/er/data; touch -d 2020-01-01 in
            ln -s in link; mkfifo pipe; touch gone/file tool");
        mirror.apply(&Writes::Anywhere).unwrap();
        let before = sh(dir, list);
        assert!(mirror.apply(&Writes::Anywhere).unwrap().is_empty());

        sh(dir, "cd b; echo 9 >in; echo 3 >>deep/er/data; rm -r gone link; ln -s pipe link; chmod +x tool
            mkdir -p new/sub; chmod 500 new; chmod 700 deep");
        let changed = mirror.apply(&Writes::In([String::new()].into())).unwrap();
        assert!(changed.keys().eq(["deep", "gone", "in", "link", "new", "tool"].map(Path::new)));
        assert_eq!(mirror.apply(&Writes::Anywhere).unwrap(), [("deep/er/data".into(), 4)].into());
        assert_eq!(sh(dir, list), before);
    }
}
