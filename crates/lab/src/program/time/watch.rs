//! Notices which of a build's binaries a benchmark runs or loads, and which other files it opens.

use crate::{Doing, Result};
use rustix::fs::inotify::{self, CreateFlags, ReadFlags, Reader, WatchFlags};
use std::collections::{BTreeSet, HashMap};
use std::ffi::OsStr;
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use walkdir::WalkDir;

pub struct OpenedFiles {
    events: OwnedFd,
    names: HashMap<i32, String>,
}

impl OpenedFiles {
    pub fn start(tree: &Path, binaries: Vec<String>) -> Result<Self> {
        let action = "watch the program's binaries (raise fs.inotify.max_user_watches and max_user_instances)";
        let events = inotify::init(CreateFlags::NONBLOCK | CreateFlags::CLOEXEC).doing(action)?;
        let mut names = HashMap::new();
        for name in binaries {
            let flags = WatchFlags::OPEN | WatchFlags::ONESHOT;
            names.insert(inotify::add_watch(&events, tree.join(&name), flags).doing(action)?, name);
        }
        Ok(Self { events, names })
    }

    pub fn opened(self) -> Vec<String> {
        let mut buffer = [MaybeUninit::uninit(); 4096];
        let mut opened = BTreeSet::new();
        let mut events = Reader::new(&self.events, &mut buffer);
        while let Ok(event) = events.next() {
            opened.extend(self.names.get(&event.wd()).cloned());
        }
        opened.into_iter().collect()
    }
}

/// Watches every folder of a copy.
pub struct Inputs {
    events: OwnedFd,
    folders: HashMap<i32, PathBuf>,
}

impl Inputs {
    /// `None` if the kernel will not watch so many.
    pub fn start(tree: &Path) -> Option<Self> {
        let events = inotify::init(CreateFlags::NONBLOCK | CreateFlags::CLOEXEC).ok()?;
        let all =
            WalkDir::new(tree).into_iter().flatten().filter(|entry| entry.file_type().is_dir());
        // The walk opens folders, so it must end before the first is watched.
        let paths: Vec<_> = all.map(walkdir::DirEntry::into_path).collect();
        let mut folders = HashMap::new();
        for path in paths {
            folders.insert(inotify::add_watch(&events, &path, WatchFlags::OPEN).ok()?, path);
        }
        Some(Self { events, folders })
    }

    /// The files that were opened. `None` if there were too many to tell.
    pub fn opened(self) -> Option<BTreeSet<PathBuf>> {
        let mut buffer = [MaybeUninit::uninit(); 4096];
        let mut opened = BTreeSet::new();
        let mut events = Reader::new(&self.events, &mut buffer);
        while let Ok(event) = events.next() {
            if event.events().contains(ReadFlags::QUEUE_OVERFLOW) {
                return None;
            }
            let folder = self.folders.get(&event.wd())?;
            opened.extend(
                event.file_name().map(|name| folder.join(OsStr::from_bytes(name.to_bytes()))),
            );
        }
        Some(opened)
    }
}
