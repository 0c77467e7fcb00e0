//! A scratch folder in which tools are run.

use crate::os::disk;
use crate::os::memo::Memo;
use crate::os::process::{self, Cancel};
use crate::os::temp_dir::LockedTempDir;
use crate::{BuildLog, Built, Doing, Result};
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

pub struct ScratchDir {
    scratch: LockedTempDir,
    pub cancel: Cancel,
    files: AtomicUsize,
    made: Memo<String, Built<String>>,
}

/// GCC needs about 3 s for the slowest built-in point, and a unit holds at most a dozen of those.
const TOOL_TIME: Duration = Duration::from_secs(180);

impl ScratchDir {
    pub fn new(cancel: &Cancel) -> Result<Self> {
        Ok(Self {
            scratch: LockedTempDir::new()?,
            cancel: cancel.clone(),
            files: AtomicUsize::new(0),
            made: Memo::default(),
        })
    }

    pub fn folder(&self) -> &Path {
        self.scratch.path()
    }

    /// A new file name, relative to the folder so that logs hold no path.
    pub fn name(&self, stem: &str, extension: &str) -> String {
        format!("{stem}-{}{extension}", self.files.fetch_add(1, Ordering::Relaxed))
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder().join(name)
    }

    pub fn write(&self, stem: &str, extension: &str, contents: impl AsRef<[u8]>) -> Result<String> {
        let name = self.name(stem, extension);
        std::fs::write(self.path(&name), contents).doing(self.writing())?;
        Ok(name)
    }

    /// Writes files under their own names, in a folder of the scratch folder.
    pub(crate) fn lay_out(&self, folder: &str, files: &[(&str, &str)]) -> Result<()> {
        std::fs::create_dir_all(self.path(folder)).doing(self.writing())?;
        for (name, text) in files {
            std::fs::write(self.path(folder).join(name), text).doing(self.writing())?;
        }
        Ok(())
    }

    /// Makes a file the first time that its key is asked for.
    pub(crate) fn once(
        &self,
        key: String,
        make: impl FnOnce() -> Result<Built<String>>,
    ) -> Result<Built<String>> {
        self.made.get(key, make)
    }

    pub fn read(&self, name: &str) -> Built<Vec<u8>> {
        std::fs::read(self.path(name))
            .map_err(|error| BuildLog(format!("the compiler made no {name}: {error}")))
    }

    pub fn remove(&self, name: &str) {
        // The whole folder goes in the end; this only keeps it small meanwhile.
        let _ = std::fs::remove_file(self.path(name));
    }

    fn writing(&self) -> String {
        format!("write in {} (set TMPDIR to use another place)", self.folder().display())
    }

    /// Runs a tool, and gives what it printed.
    pub fn run(&self, argv: &[impl AsRef<OsStr>]) -> Result<Built<String>> {
        let finished = process::run(argv, self.folder(), TOOL_TIME, &self.cancel)?;
        let Some(failure) = finished.failure else { return Ok(Ok(finished.output)) };
        disk::check_tool_log(&finished.output, self.writing())?;
        Ok(Err(BuildLog(match finished.output.trim() {
            "" => format!("{} {failure}", argv[0].as_ref().display()),
            output => excerpt(output),
        })))
    }
}

/// As much of a log as is worth storing with each variant, from its first error on.
pub fn excerpt(log: &str) -> String {
    const MOST_CHARACTERS: usize = 800;
    const ERROR_WORDS: [&str; 4] = ["error", "Error", "ERROR", "undefined"];
    let first = log
        .lines()
        .position(|line| ERROR_WORDS.iter().any(|word| line.contains(word)))
        .unwrap_or(0);
    let lines: Vec<&str> = log.lines().skip(first).take(12).collect();
    lines
        .join("\n")
        .trim()
        .chars()
        .filter(|&c| c == '\n' || !c.is_control())
        .take(MOST_CHARACTERS)
        .collect()
}
