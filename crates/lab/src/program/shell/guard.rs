//! Keeps builds and benchmarks from changing the user's folder, by whatever name they reach it.

use crate::os::cache;
use crate::os::scratch_dir::ScratchDir;
use crate::{Doing, Result};
use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::{self, Metadata};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;
use walkdir::WalkDir;

/// The methods, from best to worst. `runtime/stopwatch/confine.c` has the first three.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Method {
    /// Each command sees its own copy in the folder's place.
    Covered,
    /// For a folder that holds the cache or the temporary files, which must stay in reach.
    ReadOnly,
    /// It stops all writing, but not a change of a file's mode or date.
    Landlock,
    /// A change can only be noticed.
    Watched,
}

pub struct Guard {
    folder: PathBuf,
    /// The folders in it that coalmine itself works in.
    working: Vec<PathBuf>,
    /// This path is also the prefix of SQLite's side files and of the Slurm folder.
    database: PathBuf,
    method: Method,
    /// Empty where the kernel rules out any change.
    before: BTreeMap<PathBuf, State>,
}

#[derive(PartialEq)]
struct State {
    mode: u32,
    bytes: u64,
    modified: Option<SystemTime>,
}

impl Guard {
    /// `folder` has no links in its path.
    pub fn new(
        folder: &Path,
        database: &Path,
        stopwatch: &Path,
        scratch_dir: &ScratchDir,
    ) -> Result<Self> {
        let mut working = vec![cache::root()?];
        working.extend(scratch_dir.folder().canonicalize());
        working.retain(|working| working.starts_with(folder));
        let by_mounts = if working.is_empty() { Method::Covered } else { Method::ReadOnly };
        let mut guard = Self {
            folder: folder.to_owned(),
            working,
            database: database.canonicalize().unwrap_or(database.to_owned()),
            method: by_mounts,
            before: BTreeMap::new(),
        };
        if !guard.works(stopwatch, scratch_dir)? {
            guard.method = Method::Landlock;
            if !guard.works(stopwatch, scratch_dir)? {
                guard.method = Method::Watched;
            }
            guard.before = guard.list();
        }
        Ok(guard)
    }

    fn works(&self, stopwatch: &Path, scratch_dir: &ScratchDir) -> Result<bool> {
        let mut argv = vec![OsString::from(stopwatch)];
        argv.extend(self.options());
        argv.extend(["1", "2", "/bin/sh", "-c", ":"].map(OsString::from));
        Ok(scratch_dir.run(&argv)?.is_ok())
    }

    /// The stopwatch's options for this method.
    pub fn options(&self) -> Vec<OsString> {
        let folder = self.folder.clone().into();
        let mut options = match self.method {
            // A copy's repository borrows the original's objects.
            Method::Covered => {
                vec!["-c".into(), folder, "-r".into(), self.folder.join(".git/objects").into()]
            }
            Method::ReadOnly => vec!["-r".into(), folder],
            Method::Landlock => vec!["-l".into(), folder],
            Method::Watched => return Vec::new(),
        };
        for working in &self.working {
            options.extend(["-k".into(), working.into()]);
        }
        options
    }

    /// The folder, if commands find their copy in its place.
    pub fn covered(&self) -> Option<&Path> {
        (self.method == Method::Covered).then_some(&self.folder)
    }

    /// Fails if something has changed that the kernel could not protect.
    pub fn check(&self) -> Result<()> {
        if matches!(self.method, Method::Covered | Method::ReadOnly) {
            return Ok(());
        }
        let now = self.list();
        for path in self.before.keys().chain(now.keys()) {
            let is_by_a_command = match (self.before.get(path), now.get(path)) {
                (before, now) if before == now => false,
                // Under Landlock, only someone else can have made, removed or resized a file.
                (Some(before), Some(now)) if before.bytes == now.bytes => true,
                _ => self.method == Method::Watched,
            };
            if is_by_a_command {
                let why = format!(
                    "{} changed while the build or the benchmark ran, and this system does not let coalmine prevent that; \
                     have them use relative paths, or resume if you changed it yourself",
                    path.display()
                );
                return Err(io::Error::other(why)).doing("go on");
            }
        }
        Ok(())
    }

    fn list(&self) -> BTreeMap<PathBuf, State> {
        let database = self.database.as_os_str().as_encoded_bytes();
        let entries = WalkDir::new(&self.folder).into_iter().filter_entry(|entry| {
            let path = entry.path();
            // Editors keep writing to the repository.
            entry.file_name() != ".git"
                && !self.working.iter().any(|working| working == path)
                && !path.as_os_str().as_encoded_bytes().starts_with(database)
        });
        let outputs: Vec<Metadata> =
            ["/dev/stdout", "/dev/stderr"].iter().flat_map(fs::metadata).collect();
        let mut states = BTreeMap::new();
        for entry in entries.flatten() {
            let Ok(metadata) = entry.metadata() else { continue };
            if outputs
                .iter()
                .any(|output| (output.dev(), output.ino()) == (metadata.dev(), metadata.ino()))
            {
                continue;
            }
            // A folder's size and date follow its entries.
            let (bytes, modified) = if metadata.is_dir() {
                (0, None)
            } else {
                (metadata.len(), metadata.modified().ok())
            };
            states.insert(entry.into_path(), State { mode: metadata.mode(), bytes, modified });
        }
        states
    }
}
