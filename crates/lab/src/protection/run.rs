//! Runs one of coalmine's own small test programs.

use crate::Result;
use crate::harness::launch::Launch;
use crate::os::process;
use crate::os::process::{Finished, Limits};
use crate::toolchain::tool::Tool;
use std::ffi::OsString;
use std::time::Duration;

/// Runs an executable to its end, started as its profile asks.
pub fn run(tool: &Tool<'_>, launch: &Launch, executable: &str, words: &[&str]) -> Result<Finished> {
    let mut argv: Vec<OsString> = launch.prefix().collect();
    argv.push(tool.scratch_dir.path(executable).into());
    argv.extend(words.iter().map(OsString::from));
    // A sanitizer reserves terabytes, and the stack's limit moves the kernel's other regions.
    let limits = Limits { memory: None, stack: Some(model::units::Bytes(8 << 20)), ..Limits::TOOL };
    let mut command = process::command(&argv, tool.scratch_dir.folder(), limits);
    launch.apply(&mut command, None);
    process::to_its_end(command, Duration::from_secs(30), &tool.scratch_dir.cancel)
}
