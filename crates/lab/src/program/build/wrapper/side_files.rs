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
    pub fn of(driver: &Driver<'_>, words: &[CompilerArg]) -> io::Result<Self> {
        let said =
            driver.quietly(driver.program(), &[words, &[CompilerArg::of("-###")]].concat())?.stderr;
        let lines = said.split(|byte| *byte == b'\n').filter(|line| line.starts_with(b" "));
        Ok(Self(lines.map(|line| CompilerArg::of(OsStr::from_bytes(line)).split()).collect()))
    }

    /// Adds to the call for one source the flags that name its side files. Gives whether they
    /// name them all. Before GCC 11 and Clang 17, the rest lie in the current folder.
    pub fn direct(&self, source: &Source, one: &mut Invocation) -> bool {
        let step = self.0.iter().find(|step| step.contains(&source.path));
        let value = |flags: &[&str]| {
            step?.windows(2).rfind(|pair| flags.contains(&&*pair[0])).map(|pair| pair[1].clone())
        };
        let has = |start: &str| one.flags().any(|flag| flag.starts_with(start));
        let lists = one.has(&["-MD", "-MMD"]);
        // Under -save-temps the step that reads the source only preprocesses it.
        let dumpdir = self.0.iter().find_map(|step| {
            Some(step.windows(2).rfind(|pair| &*pair[0] == "-dumpdir")?[1].clone())
        });
        let usage = value(&["-stack-usage-file"]);
        let flags = [
            ("-MF", value(&["-MD", "-MMD", "-dependency-file"]).filter(|_| lists && !has("-MF"))),
            ("-MQ", value(&["-MQ", "-MT"]).filter(|_| lists && !has("-MQ") && !has("-MT"))),
            ("-dumpdir", dumpdir.clone()),
            ("-Xclang", usage.as_ref().map(|_| CompilerArg::of("-stack-usage-file"))),
            ("-Xclang", usage),
        ];
        one.remove(|flag| flag.starts_with("-dumpbase") || flag == "-dumpdir");
        let flags = flags.into_iter().filter(|(_, value)| value.is_some());
        one.0.extend(flags.map(|(flag, value)| Argument::Flag(CompilerArg::of(flag), value)));
        dumpdir.is_some()
    }
}
