//! Builds and runs coalmine's own small test programs, to see what a profile does to them.

pub mod addresses;
pub mod bugs;
pub mod thresholds;

use crate::Result;
use crate::compile::Tool;
use crate::launch::Launch;
use crate::process::{self, Finished, Limits};
use std::ffi::OsString;
use std::time::Duration;

/// Runs an executable to its end, started as its profile asks.
fn run(tool: &Tool<'_>, launch: &Launch, executable: &str, words: &[&str]) -> Result<Finished> {
    let own =
        [tool.workshop.path(executable).into()].into_iter().chain(words.iter().map(OsString::from));
    let argv: Vec<OsString> = launch.prefix().chain(own).collect();
    // A sanitizer reserves terabytes, and the stack's limit moves the kernel's other regions.
    let limits = Limits { memory: None, stack: Some(model::units::Bytes(8 << 20)), ..Limits::TOOL };
    let mut command = process::command(&argv, tool.workshop.folder(), limits);
    launch.apply(&mut command, None);
    process::to_its_end(command, Duration::from_secs(30), &tool.workshop.cancel)
}
