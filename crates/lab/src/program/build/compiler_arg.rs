//! A compiler's arguments, which are bytes and need not be text, and the response files that hold them.

use encoding_rs::mem::{decode_latin1, encode_latin1_lossy};
use serde::{Deserialize, Serialize};
use std::ffi::{OsStr, OsString};
use std::io::{self, Write};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use tempfile::NamedTempFile;

/// One argument of a command line. Each byte is held as one Latin-1 character, so that any
/// argument can be matched and stored like text.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct CompilerArg(String);

/// Longer command lines go through a response file. The kernel's own limit can be as low as 128 KiB.
const LONGEST_LINE: usize = 100_000;
/// The same limit as GCC's. It ends the expansion of response files that name each other.
const MOST_RESPONSE_FILES: usize = 2000;

impl CompilerArg {
    pub fn of(bytes: impl AsRef<OsStr>) -> Self {
        Self(decode_latin1(bytes.as_ref().as_bytes()).into_owned())
    }

    pub fn all<T: AsRef<OsStr>>(args: impl IntoIterator<Item = T>) -> Vec<Self> {
        args.into_iter().map(Self::of).collect()
    }

    pub fn path(&self) -> PathBuf {
        OsString::from_vec(encode_latin1_lossy(&self.0).into_owned()).into()
    }

    pub fn after(&self, prefix: &str) -> Option<Self> {
        self.0.strip_prefix(prefix).map(|rest| Self(rest.to_owned()))
    }

    pub fn pieces(&self, separator: char) -> impl Iterator<Item = Self> {
        self.0.split(separator).map(|piece| Self(piece.to_owned()))
    }

    /// What stands before and after its first `=`.
    pub fn assignment(&self) -> Option<(Self, Self)> {
        self.0.split_once('=').map(|(name, value)| (Self(name.to_owned()), Self(value.to_owned())))
    }

    /// Splits it into arguments, by the rules of a response file.
    pub fn split(&self) -> Vec<Self> {
        split(&self.0)
    }

    pub fn prefixed(&self, prefix: &str) -> Self {
        Self(format!("{prefix}{}", self.0))
    }

    /// Replaces a folder's path wherever it stands whole, as in `-I/old/include` or `-Wl,-rpath,/old`.
    pub fn with_folder_replaced(&self, old: &Self, new: &Self) -> Self {
        let mut text = self.0.clone();
        for (start, _) in self.0.rmatch_indices(&old.0) {
            let (before, after) = (&self.0[..start], &self.0[start + old.len()..]);
            let starts_a_path =
                !before.rsplit([',', '=', ':']).next().unwrap_or_default().contains('/');
            if starts_a_path && (after.is_empty() || after.starts_with(['/', ',', ':', '='])) {
                text.replace_range(start..start + old.len(), &new.0);
            }
        }
        Self(text)
    }

    /// The last part of its path, for people to read.
    pub fn file_name(&self) -> String {
        self.path().file_name().unwrap_or_default().to_string_lossy().into_owned()
    }
}

impl std::ops::Deref for CompilerArg {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

/// Replaces each `@file` with the arguments in that file. One that cannot be read stays, as it does in a compiler.
pub fn expand(mut args: Vec<CompilerArg>) -> Vec<CompilerArg> {
    let mut expanded = Vec::new();
    let mut files = 0;
    args.reverse();
    while let Some(arg) = args.pop() {
        if files < MOST_RESPONSE_FILES
            && let Some(file) = arg.after("@")
            && let Ok(bytes) = std::fs::read(file.path())
        {
            files += 1;
            args.extend(split(&decode_latin1(&bytes)).into_iter().rev());
        } else {
            expanded.push(arg);
        }
    }
    expanded
}

/// Unlike a shell, a compiler knows no comments, and takes a backslash as an escape inside any quotes.
fn split(text: &str) -> Vec<CompilerArg> {
    let mut args = Vec::new();
    let mut arg: Option<String> = None;
    let mut quote = None;
    let mut characters = text.chars();
    while let Some(character) = characters.next() {
        match (quote, character) {
            (_, '\\') => arg.get_or_insert_default().extend(characters.next()),
            (Some(open), _) if open == character => quote = None,
            (None, '\'' | '"') => {
                quote = Some(character);
                arg.get_or_insert_default();
            }
            (None, _) if character.is_ascii_whitespace() => {
                args.extend(arg.take().map(CompilerArg));
            }
            _ => arg.get_or_insert_default().push(character),
        }
    }
    args.extend(arg.map(CompilerArg));
    args
}

/// A command line that the kernel will take, however long it is.
pub struct CommandLine {
    pub argv: Vec<OsString>,
    _response_file: Option<NamedTempFile>,
}

impl CommandLine {
    /// A response file, if one is needed, lies in `folder` until this is dropped.
    pub fn new(program: &[String], args: &[CompilerArg], folder: &Path) -> io::Result<Self> {
        let mut argv: Vec<_> = program.iter().map(OsString::from).collect();
        if args.iter().map(|arg| arg.len() + 1).sum::<usize>() <= LONGEST_LINE {
            argv.extend(args.iter().map(|arg| arg.path().into_os_string()));
            return Ok(Self { argv, _response_file: None });
        }
        let mut text = String::new();
        for arg in args {
            text += &format!("\"{}\"\n", arg.replace('\\', "\\\\").replace('"', "\\\""));
        }
        let mut file = NamedTempFile::new_in(folder)?;
        file.write_all(&encode_latin1_lossy(&text))?;
        argv.push(CompilerArg::of(file.path()).prefixed("@").path().into());
        Ok(Self { argv, _response_file: Some(file) })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_response_file_is_split_as_a_compiler_does() {
        let args = split("-DA=#1 'a b'\r\n\"c'd\" e\\ f '\\'' ''");
        assert_eq!(args, CompilerArg::all(["-DA=#1", "a b", "c'd", "e f", "'", ""]));
    }

    #[test]
    fn a_long_line_comes_back_from_its_response_file_byte_for_byte() {
        let folder = tempfile::tempdir().unwrap();
        let args = vec![CompilerArg::of(OsStr::from_bytes(b"-DA=\"\xe9\xa0 \\n'\"")); 20_000];
        let line = CommandLine::new(&[], &args, folder.path()).unwrap();
        assert_eq!(line.argv.len(), 1);
        assert_eq!(expand(CompilerArg::all(&line.argv)), args);
    }
}
