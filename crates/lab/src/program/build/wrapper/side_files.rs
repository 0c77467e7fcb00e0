//! Where a compiler puts profiles, dependencies and dumps when one call compiles and links.
//!
//! The wrapper makes two steps of such a call, and the compiler would name those files after the
//! objects in between. So it is asked where it would have put them.

use crate::program::build::compiler_arg::CompilerArg;
use crate::program::build::wrapper::driver::Driver;
use crate::program::build::wrapper::invocation::{Argument, Invocation, Source};
use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;

/// The commands that the driver would run for a call.
pub struct Steps(Vec<Vec<CompilerArg>>);

impl Steps {
    pub fn of(driver: &Driver<'_>, args: &[CompilerArg]) -> io::Result<Self> {
        let stderr =
            driver.quietly(driver.program(), &[args, &[CompilerArg::of("-###")]].concat())?.stderr;
        let lines = stderr.split(|byte| *byte == b'\n').filter(|line| line.starts_with(b" "));
        Ok(Self(lines.map(|line| CompilerArg::of(OsStr::from_bytes(line)).split()).collect()))
    }

    /// Adds to the call for one source the flags that name its side files. Returns whether they
    /// name them all. Before GCC 11 and Clang 17, the rest lie in the current folder.
    pub fn name_side_files(&self, source: &Source, call: &mut Invocation) -> bool {
        let step = self.0.iter().find(|step| step.contains(&source.path));
        let step = step.map(Vec::as_slice).unwrap_or_default();
        let mut flags = Vec::new();
        if call.has(&["-MD", "-MMD"]) {
            if !has_prefix(call, "-MF") {
                flags.push(("-MF", last_value(step, &["-MD", "-MMD", "-dependency-file"])));
            }
            if !has_prefix(call, "-MQ") && !has_prefix(call, "-MT") {
                flags.push(("-MQ", last_value(step, &["-MQ", "-MT"])));
            }
        }
        // Under -save-temps the step that reads the source only preprocesses it.
        let dumpdir = self.0.iter().find_map(|step| last_value(step, &["-dumpdir"]));
        flags.push(("-dumpdir", dumpdir.clone()));
        if let Some(file) = last_value(step, &["-stack-usage-file"]) {
            flags.push(("-Xclang", Some(CompilerArg::of("-stack-usage-file"))));
            flags.push(("-Xclang", Some(file)));
        }
        call.remove(|flag| flag.starts_with("-dumpbase") || flag == "-dumpdir");
        for (flag, value) in flags {
            if value.is_some() {
                call.0.push(Argument::Flag(CompilerArg::of(flag), value));
            }
        }
        dumpdir.is_some()
    }
}

fn has_prefix(call: &Invocation, prefix: &str) -> bool {
    call.flags().any(|flag| flag.starts_with(prefix))
}

/// The argument that follows the last of `flags` in a command.
fn last_value(step: &[CompilerArg], flags: &[&str]) -> Option<CompilerArg> {
    step.windows(2).rfind(|pair| flags.contains(&&*pair[0])).map(|pair| pair[1].clone())
}
