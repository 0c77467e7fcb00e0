//! Rewrites a link so that it can be repeated after the build has changed or deleted its inputs.

use crate::program::build::compiler_arg::{self, CompilerArg};
use crate::program::build::file_kind::{self, Compiled};
use crate::program::build::records::Records;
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
pub fn repeatable(linking: &Invocation, records: &Records) -> io::Result<Invocation> {
    let mut arguments = Vec::new();
    // An option and its file may stand in two arguments.
    let mut option = CompilerArg::default();
    for argument in linking.0.iter().cloned() {
        arguments.push(match argument {
            Argument::Output(_) | Argument::Source(_) => continue,
            Argument::Flag(flag, _) if &*flag == "-s" => continue,
            Argument::Flag(flag, Some(file)) if &*flag == "-T" => {
                Argument::Flag(flag, Some(saved(file, records)?))
            }
            Argument::File(file) => Argument::File(saved_input(file, records)?),
            Argument::ForLinker(args) => {
                let mut repeatable = Vec::new();
                for arg in compiler_arg::expand(args) {
                    let previous = std::mem::replace(&mut option, arg.clone());
                    if !STRIPPING.contains(&&*arg) && !arg.starts_with("--compress-debug-sections")
                    {
                        repeatable.push(for_linker(&previous, arg, records)?);
                    }
                }
                Argument::ForLinker(repeatable)
            }
            other => other,
        });
    }
    Ok(Invocation(arguments))
}

fn for_linker(
    previous: &CompilerArg,
    arg: CompilerArg,
    records: &Records,
) -> io::Result<CompilerArg> {
    let (option, prefix, value) = match arg.assignment() {
        Some((option, value)) if arg.starts_with('-') => {
            (option.clone(), format!("{}=", &*option), value)
        }
        _ => (previous.clone(), String::new(), arg),
    };
    let value = match option.strip_prefix('-').map(|name| name.trim_start_matches('-')) {
        Some(name) if READING.contains(&name) => saved(value, records)?,
        Some(name) if WRITING.contains(&name) => CompilerArg::of("/dev/null"),
        _ if prefix.is_empty() && !value.starts_with('-') => saved_input(value, records)?,
        _ => value,
    };
    Ok(value.prefixed(&prefix))
}

/// A shared library stays where it is, as the binary may name it by that path. So does a thin archive.
fn saved_input(file: CompilerArg, records: &Records) -> io::Result<CompilerArg> {
    if file_kind::compiled(&file.path()) == Some(Compiled::Object) {
        saved(file, records)
    } else {
        Ok(file)
    }
}

fn saved(file: CompilerArg, records: &Records) -> io::Result<CompilerArg> {
    let path = file.path();
    if path.is_file() { records.keep(&path).map(CompilerArg::of) } else { Ok(file) }
}
