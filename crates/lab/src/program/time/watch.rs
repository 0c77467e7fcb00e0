//! Notices which of a build's binaries a benchmark runs or loads.

use crate::{Doing, Result};
use rustix::fs::inotify::{self, CreateFlags, Reader, WatchFlags};
use std::collections::{BTreeSet, HashMap};
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::path::Path;

pub struct OpenedFiles {
    events: OwnedFd,
    names: HashMap<i32, String>,
}

impl OpenedFiles {
    pub fn start(tree: &Path, binaries: Vec<String>) -> Result<Self> {
        let action = "watch the program's binaries (raise fs.inotify.max_user_watches and max_user_instances)";
        let events = inotify::init(CreateFlags::NONBLOCK | CreateFlags::CLOEXEC).doing(action)?;
        let add = |name: String| {
            Ok((
                inotify::add_watch(
                    &events,
                    tree.join(&name),
                    WatchFlags::OPEN | WatchFlags::ONESHOT,
                )
                .doing(action)?,
                name,
            ))
        };
        Ok(Self { names: binaries.into_iter().map(add).collect::<Result<_>>()?, events })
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
