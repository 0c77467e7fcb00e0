//! Traces every path that the processes of a build use.

use crate::Result;
use crate::program::build::records::Records;
use crate::runtime;
use crate::toolchain::helper::Helper;
use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

const TRACER: Helper = Helper { name: "opened", sources: &[runtime::x86::FILE_TRACER], flags: &[] };

#[derive(Default)]
pub struct Opened {
    /// What was read, run or looked for, whether it was there or not.
    pub read: BTreeSet<PathBuf>,
    pub written: BTreeSet<PathBuf>,
    /// The folders whose entries were listed.
    pub listed: BTreeSet<PathBuf>,
}

fn log(records: &Records) -> PathBuf {
    records.0.join("opened")
}

/// A line of shell that runs a script, and adds the paths that it uses to the records.
pub fn traced(script: &str, records: &Records) -> Result<String> {
    let (tracer, log) = (TRACER.path()?, log(records));
    let words =
        ["exec", &tracer.to_string_lossy(), &log.to_string_lossy(), "/bin/sh", "-c", script];
    Ok(shell_words::join(words))
}

impl Opened {
    /// `None` if the trace is missing or incomplete. A sandbox may forbid tracing.
    pub fn of(records: &Records) -> Option<Self> {
        let log = std::fs::read(log(records)).ok()?;
        let mut opened = Self::default();
        for entry in log.strip_suffix(b"\0.\0")?.split(|byte| *byte == 0) {
            let (paths, path) = match entry {
                [b'r', path @ ..] => (&mut opened.read, path),
                [b'w', path @ ..] => (&mut opened.written, path),
                [b'l', path @ ..] => (&mut opened.listed, path),
                _ => return None,
            };
            paths.insert(OsStr::from_bytes(path).into());
        }
        Some(opened)
    }
}
