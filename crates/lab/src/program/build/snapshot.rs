//! Copies a program's source into the cache, under a digest of its contents.

use crate::os::cache;
use crate::os::process::Cancel;
use crate::os::temp_dir::LockedTempDir;
use crate::program::build::{file_kind, git};
use crate::{Doing, Error, Result};
use model::sweep::revision::Revision;
use model::{limits, units};
use sha2::{Digest, Sha256};
use std::collections::HashSet;
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Component, Path, PathBuf};
use std::time::SystemTime;

/// The date given to compiled files that came with the source, so that a build remakes them.
pub(super) const STALE: SystemTime = SystemTime::UNIX_EPOCH;

/// Version control and CMake's state, which a copy leaves out.
const SKIPPED: [&str; 5] = [".git", ".hg", ".svn", "CMakeCache.txt", "CMakeFiles"];

/// The name of the cache entry that holds a snapshot until it is complete.
const PARTIAL: &str = "partial";

#[derive(Debug, thiserror::Error)]
pub enum BadSource {
    #[error("there is no folder {}; name the one that holds the source", .0.display())]
    NoFolder(PathBuf),
    #[error("cannot read {path}: {1}", path = .0.display())]
    Unreadable(PathBuf, io::Error),
    #[error("{} is past the limit of {} or {} files; name a clean checkout", .0.display(), limits::SOURCE, units::count(limits::SOURCE_FILES))]
    TooLarge(PathBuf),
    #[error("{} has changed, and the copy that this sweep began with is gone from the cache; run the spec afresh", .0.display())]
    Changed(PathBuf),
    #[error("{} holds no file to copy; name the folder of the source itself, and not that of a build or the cache", .0.display())]
    Empty(PathBuf),
    #[error("{} is a configured build folder, and building a copy of it would write to it; run coalmine in the source's folder, or name that with --source", .0.display())]
    BuildFolder(PathBuf),
}

enum Item {
    Folder,
    File(PathBuf),
    Link(PathBuf),
}

struct Listing {
    root: PathBuf,
    /// These are left out, with the files that SQLite keeps beside a database.
    excluded: Vec<PathBuf>,
    items: Vec<(PathBuf, Item)>,
    bytes: u64,
}

/// Refuses a source that cannot be copied, without reading its files.
pub fn check(source: &Path, is_built: bool, may_be_empty: bool) -> Result<PathBuf, BadSource> {
    if is_built && is_build_folder(source) {
        return Err(BadSource::BuildFolder(source.to_owned()));
    }
    let listing = list(source, cache::root().into_iter().collect())?;
    if may_be_empty || listing.items.iter().any(|(_, item)| matches!(item, Item::File(_))) {
        Ok(listing.root)
    } else {
        Err(BadSource::Empty(listing.root))
    }
}

fn list(source: &Path, excluded: Vec<PathBuf>) -> Result<Listing, BadSource> {
    let root = source.canonicalize().ok().filter(|root| root.is_dir());
    let root = root.ok_or_else(|| BadSource::NoFolder(source.to_owned()))?;
    let mut listing = Listing { root: root.clone(), excluded, items: Vec::new(), bytes: 0 };
    listing.add_folder(&root, Path::new(""))?;
    Ok(listing)
}

impl Listing {
    fn add_folder(&mut self, folder: &Path, relative: &Path) -> Result<(), BadSource> {
        let entries = folder.read_dir().and_then(|entries| {
            entries.map(|entry| Ok(entry?.file_name())).collect::<io::Result<Vec<_>>>()
        });
        let mut names = entries.map_err(|error| BadSource::Unreadable(folder.to_owned(), error))?;
        names.sort();
        names.retain(|name| !SKIPPED.iter().any(|skipped| name == skipped));
        names.iter().try_for_each(|name| self.add(&folder.join(name), relative.join(name)))
    }

    fn is_excluded(&self, path: &Path) -> bool {
        self.excluded.iter().any(|excluded| path == excluded || is_sqlite_side_file(path, excluded))
    }

    /// Whether a path is a link to a folder that contains it, which would be followed for ever.
    fn is_loop(&self, path: &Path) -> bool {
        if !path.is_symlink() {
            return false;
        }
        let Ok(target) = path.canonicalize() else { return false };
        let mut parents = path.ancestors().skip(1).flat_map(Path::canonicalize);
        self.root.starts_with(&target) || parents.any(|parent| parent == target)
    }

    fn add(&mut self, path: &Path, relative: PathBuf) -> Result<(), BadSource> {
        if self.is_excluded(path) || is_build_folder(path) {
            return Ok(());
        }
        if let Some(target) = self.inner_link(path, &relative) {
            self.items.push((relative, Item::Link(target)));
        } else if path.is_dir() {
            // A link that leads outside is followed, so that no build can write through it.
            if !self.is_loop(path) {
                self.items.push((relative.clone(), Item::Folder));
                self.add_folder(path, &relative)?;
            }
        } else if let Some(metadata) = path.metadata().ok().filter(fs::Metadata::is_file) {
            self.bytes += metadata.len();
            self.items.push((relative, Item::File(path.to_owned())));
        }
        if self.bytes > limits::SOURCE.0 || self.items.len() as u64 > limits::SOURCE_FILES {
            Err(BadSource::TooLarge(self.root.clone()))
        } else {
            Ok(())
        }
    }

    /// The target of a link that stays inside the source. An absolute one is made relative.
    fn inner_link(&self, path: &Path, relative: &Path) -> Option<PathBuf> {
        let target = path.read_link().ok()?;
        let folder = path.parent()?.canonicalize().ok()?;
        let named = folder.join(&target);
        // It may name something that the build makes, so only the part that exists is resolved.
        let (real, rest) =
            named.ancestors().skip(usize::from(named.file_name().is_some())).find_map(|above| {
                Some((above.canonicalize().ok()?, named.strip_prefix(above).ok()?))
            })?;

        if !folder.starts_with(&self.root) {
            // The link lies in a folder from outside, which is copied whole.
            return (target.is_relative() && steps_up(&target) == 0).then_some(target);
        }
        let inner = real.join(rest).strip_prefix(&self.root).ok()?.to_owned();
        let depth = relative.components().count() - 1;
        match steps_up(rest) {
            0 if target.is_relative() && steps_up(&target) <= depth => Some(target),
            0 => Some(Path::new(&format!("./{}", "../".repeat(depth))).join(inner)),
            _ => None,
        }
    }

    fn digest(&self, cancel: &Cancel) -> Result<String> {
        let mut digest = Sha256::new();
        for (relative, item) in &self.items {
            cancel.check()?;
            match item {
                Item::Folder => digest.update(format!("folder {relative:?}")),
                Item::Link(target) => digest.update(format!("link {relative:?} {target:?}")),
                Item::File(path) => {
                    hash_file(&mut digest, relative, path)
                        .doing(format!("read {}", path.display()))?;
                }
            }
        }
        Ok(cache::key(digest.finalize()))
    }

    fn write(&self, to: &Path, cancel: &Cancel) -> Result<()> {
        cache::make_private(to)?;
        for (relative, item) in &self.items {
            cancel.check()?;
            let path = to.join(relative);
            let written = match item {
                Item::Folder => fs::create_dir(&path),
                Item::Link(target) => std::os::unix::fs::symlink(target, &path),
                Item::File(from) => copy_file(from, &path),
            };
            written.doing(format!("copy {} to {}", relative.display(), to.display()))?;
        }
        Ok(())
    }
}

/// Whether a path is one of the files that SQLite keeps beside a database, such as `db-wal`.
fn is_sqlite_side_file(path: &Path, database: &Path) -> bool {
    path.parent() == database.parent()
        && database.is_file()
        && path.to_string_lossy().starts_with(&format!("{}-", database.display()))
}

/// How many `..` a path has.
fn steps_up(path: &Path) -> usize {
    path.components().filter(|part| *part == Component::ParentDir).count()
}

fn hash_file(digest: &mut Sha256, relative: &Path, path: &Path) -> io::Result<()> {
    let metadata = path.metadata()?;
    digest.update(format!("file {relative:?} {} {}", metadata.len(), mode(&metadata)));
    io::copy(&mut File::open(path)?, digest)?;
    Ok(())
}

/// A configured build folder holds the source's absolute path, and would build there.
fn is_build_folder(path: &Path) -> bool {
    path.join("meson-private").exists()
        || path.join("CMakeCache.txt").exists() && !path.join("CMakeLists.txt").exists()
        || path.join("config.status").exists() && !path.join("configure").exists()
}

fn mode(metadata: &fs::Metadata) -> u32 {
    if metadata.permissions().mode() & 0o100 == 0 { 0o644 } else { 0o755 }
}

/// Dates are kept, as autotools remakes a script that looks older than its sources.
fn copy_file(from: &Path, to: &Path) -> io::Result<()> {
    let metadata = from.metadata()?;
    let mut copy = File::create(to)?;
    io::copy(&mut File::open(from)?, &mut copy)?;
    copy.set_permissions(fs::Permissions::from_mode(mode(&metadata)))?;
    let earliest = STALE + std::time::Duration::from_secs(1);
    // libtool's text files stand for objects and libraries.
    let is_libtool_file =
        from.extension().is_some_and(|extension| extension == "lo" || extension == "la");
    copy.set_modified(if is_libtool_file || file_kind::compiled(from).is_some() {
        STALE
    } else {
        metadata.modified()?.max(earliest)
    })
}

/// Returns the snapshot's digest. A sweep that has begun passes the one that it must stay with.
pub(crate) fn take(
    source: &Path,
    database: &Path,
    begun: Option<&str>,
    cancel: &Cancel,
) -> Result<String> {
    cache::prune()?;
    let excluded = database.canonicalize().into_iter().chain([cache::root()?]).collect();
    let mut listing = list(source, excluded).map_err(Error::failed)?;
    let stand_in = LockedTempDir::new()?;
    let copied =
        listing.items.iter().map(|(relative, _)| relative.clone()).collect::<HashSet<PathBuf>>();
    if git::write_stand_in(&listing.root, stand_in.path(), |path| copied.contains(path), cancel)? {
        listing.add(stand_in.path(), git::STAND_IN.into()).map_err(Error::failed)?;
        listing.items.sort_by(|a, b| a.0.cmp(&b.0));
    }
    let mut digest = listing.digest(cancel)?;
    if !cache::entry(&digest)?.exists() {
        let partial = cache::entry(&cache::key(PARTIAL))?;
        cache::remove(&partial)?;
        listing.write(&partial, cancel)?;
        // The source may have been edited meanwhile, and the name must be true of the copy.
        digest = list(&partial, Vec::new()).map_err(Error::failed)?.digest(cancel)?;
        cache::remove(&cache::entry(&digest)?)?;
        fs::rename(&partial, cache::entry(&digest)?).doing("store the copy of the source")?;
    }
    match begun {
        Some(begun) if begun != digest => Err(Error::failed(BadSource::Changed(source.to_owned()))),
        _ => Ok(digest),
    }
}

/// Makes a variant of a snapshot, in which the files that git tracks are those of a commit. Returns its key.
pub(crate) fn at_revision(digest: &str, revision: &Revision, cancel: &Cancel) -> Result<String> {
    let key = cache::key(format!("{digest} {} {:?}", revision.commit, revision.named_files));
    if !cache::entry(&key)?.exists() {
        let partial = cache::entry(&cache::key(PARTIAL))?;
        cache::remove(&partial)?;
        unpack(digest, &partial, cancel)?;
        git::check_out(&partial, revision, cancel)?;
        fs::rename(&partial, cache::entry(&key)?).doing("store the copy of the source")?;
    }
    Ok(key)
}

pub(crate) fn unpack(digest: &str, to: &Path, cancel: &Cancel) -> Result<()> {
    list(&cache::entry(digest)?, Vec::new()).map_err(Error::failed)?.write(to, cancel)?;
    git::activate(to, cancel)
}
