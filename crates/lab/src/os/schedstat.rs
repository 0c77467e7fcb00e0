//! Reads the scheduler's account of a thread.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::Path;

/// How long a thread has been on a core, and how long it has waited for one.
#[derive(Clone, Copy, Default)]
pub struct ThreadTimes {
    pub running_ns: u64,
    pub waiting_ns: u64,
}

impl ThreadTimes {
    /// One reading, which keeps no file open. The argument is as for [`Schedstat::open`].
    pub fn read(folder: impl AsRef<Path>) -> Option<Self> {
        Schedstat::open(folder)?.lap()
    }

    pub fn since(self, before: Self) -> Self {
        Self {
            running_ns: self.running_ns.saturating_sub(before.running_ns),
            waiting_ns: self.waiting_ns.saturating_sub(before.waiting_ns),
        }
    }
}

/// The file stays open, as it may be read thousands of times a second.
pub struct Schedstat {
    file: File,
    seen: ThreadTimes,
}

impl Schedstat {
    /// `folder` is that of a thread or a process in `/proc`. `None` if the kernel does not tell.
    pub fn open(folder: impl AsRef<Path>) -> Option<Self> {
        let file = File::open(folder.as_ref().join("schedstat")).ok()?;
        Some(Self { file, seen: ThreadTimes::default() })
    }

    /// The times since the last call, or at first since the thread began. `None` if it has ended.
    pub fn lap(&mut self) -> Option<ThreadTimes> {
        let mut text = [0; 64];
        let length = self.file.read_at(&mut text, 0).ok()?;
        let mut fields = str::from_utf8(&text[..length]).ok()?.split(' ').map(str::parse);
        let now =
            ThreadTimes { running_ns: fields.next()?.ok()?, waiting_ns: fields.next()?.ok()? };
        Some(now.since(std::mem::replace(&mut self.seen, now)))
    }
}
