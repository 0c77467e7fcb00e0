//! Makes a link fit to be repeated, after the build has moved on or cleared up.

use crate::program::build::compiler_arg::{self, CompilerArg};
use crate::program::build::records::Records;
use crate::program::build::snapshot::{self, Compiled};
use crate::program::build::wrapper::invocation::{Argument, Invocation};
use std::io;

/// The linker's options that name a file for it to read, without their dashes.
const READING: [&str; 8] = [
    "T",
    "script",
    "version-script",
    "dynamic-list",
    "export-dynamic-symbol-list",
    "retain-symbols-file",
    "section-ordering-file",
    "symbol-ordering-file",
];
/// Those that name a file for it to write, beside its output.
const WRITING: [&str; 2] = ["Map", "dependency-file"];

const STRIPPING: [&str; 7] =
    ["-s", "--strip-all", "-strip-all", "-S", "--strip-debug", "-x", "--discard-all"];

/// The same link with its symbols kept, with copies of its inputs, and with no output named.
pub fn lasting(linking: &Invocation, records: &Records) -> io::Result<Invocation> {
    let mut arguments = Vec::new();
    // An option and its file may stand in two arguments.
    let mut option = CompilerArg::default();
    for argument in linking.0.iter().cloned() {
        arguments.push(match argument {
            Argument::Output(_) | Argument::Source(_) => continue,
            Argument::Flag(flag, _) if &*flag == "-s" => continue,
            Argument::Flag(flag, Some(file)) if &*flag == "-T" => {
                Argument::Flag(flag, Some(kept(file, records)?))
            }
            Argument::File(file) => Argument::File(kept_input(file, records)?),
            Argument::ForLinker(words) => {
                let mut lasting = Vec::new();
                for word in compiler_arg::expand(words) {
                    let before = std::mem::replace(&mut option, word.clone());
                    if !STRIPPING.contains(&&*word)
                        && !word.starts_with("--compress-debug-sections")
                    {
                        lasting.push(for_linker(&before, word, records)?);
                    }
                }
                Argument::ForLinker(lasting)
            }
            other => other,
        });
    }
    Ok(Invocation(arguments))
}

fn for_linker(
    before: &CompilerArg,
    word: CompilerArg,
    records: &Records,
) -> io::Result<CompilerArg> {
    let (option, joint, value) = match word.assignment().filter(|_| word.starts_with('-')) {
        Some((option, value)) => (option.clone(), format!("{}=", &*option), value),
        None => (before.clone(), String::new(), word),
    };
    let value = match option.strip_prefix('-').map(|name| name.trim_start_matches('-')) {
        Some(name) if READING.contains(&name) => kept(value, records)?,
        Some(name) if WRITING.contains(&name) => CompilerArg::of("/dev/null"),
        _ if joint.is_empty() && !value.starts_with('-') => kept_input(value, records)?,
        _ => value,
    };
    Ok(value.prefixed(&joint))
}

/// A shared library stays where it is, as the binary may name it by that path. So does a thin archive.
fn kept_input(file: CompilerArg, records: &Records) -> io::Result<CompilerArg> {
    if snapshot::compiled(&file.path()) == Some(Compiled::Part) {
        kept(file, records)
    } else {
        Ok(file)
    }
}

fn kept(file: CompilerArg, records: &Records) -> io::Result<CompilerArg> {
    let path = file.path();
    if path.is_file() { records.keep(&path).map(CompilerArg::of) } else { Ok(file) }
}
