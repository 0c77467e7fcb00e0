//! A compiler's arguments, which are bytes and need not be text, and the response files that hold them.

use encoding_rs::mem::{decode_latin1, encode_latin1_lossy};
use serde::{Deserialize, Serialize};
use std::ffi::{OsStr, OsString};
use std::io::{self, Write};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use tempfile::NamedTempFile;

/// It holds each byte as one character, so that it can be matched and stored like text.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct CompilerArg(String);

/// Longer command lines go through a response file. The kernel's own limit can be as low as 128 KiB.
const LONGEST_LINE: usize = 100_000;
/// GCC gives up after as many, which ends a circle of files that name each other.
const MOST_RESPONSE_FILES: usize = 2000;

impl CompilerArg {
    pub fn of(bytes: impl AsRef<OsStr>) -> Self {
        Self(decode_latin1(bytes.as_ref().as_bytes()).into_owned())
    }

    pub fn all<T: AsRef<OsStr>>(words: impl IntoIterator<Item = T>) -> Vec<Self> {
        words.into_iter().map(Self::of).collect()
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

    /// The words in it, read as those of a response file are.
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

/// Puts the words of each `@file` in its place. One that cannot be read stays, as it does in a compiler.
pub fn expand(mut words: Vec<CompilerArg>) -> Vec<CompilerArg> {
    let mut done = Vec::new();
    let mut files = 0;
    words.reverse();
    while let Some(word) = words.pop() {
        let file = word.after("@").filter(|_| files < MOST_RESPONSE_FILES);
        match file.and_then(|file| std::fs::read(file.path()).ok()) {
            Some(bytes) => {
                files += 1;
                words.extend(split(&decode_latin1(&bytes)).into_iter().rev());
            }
            None => done.push(word),
        }
    }
    done
}

/// Unlike a shell, a compiler knows no comments, and takes a backslash as an escape inside any quotes.
fn split(text: &str) -> Vec<CompilerArg> {
    let mut words = Vec::new();
    let mut word: Option<String> = None;
    let mut quote = None;
    let mut characters = text.chars();
    while let Some(character) = characters.next() {
        match (quote, character) {
            (_, '\\') => word.get_or_insert_default().extend(characters.next()),
            (Some(open), _) if open == character => quote = None,
            (None, '\'' | '"') => {
                quote = Some(character);
                word.get_or_insert_default();
            }
            (None, _) if character.is_ascii_whitespace() => {
                words.extend(word.take().map(CompilerArg))
            }
            _ => word.get_or_insert_default().push(character),
        }
    }
    words.extend(word.map(CompilerArg));
    words
}

/// A command line that the kernel will take, however long it is.
pub struct CommandLine {
    pub argv: Vec<OsString>,
    _response_file: Option<NamedTempFile>,
}

impl CommandLine {
    /// A response file, if one is needed, lies in `folder` until this is dropped.
    pub fn new(program: &[String], words: &[CompilerArg], folder: &Path) -> io::Result<Self> {
        let mut argv: Vec<_> = program.iter().map(OsString::from).collect();
        if words.iter().map(|word| word.len() + 1).sum::<usize>() <= LONGEST_LINE {
            argv.extend(words.iter().map(|word| word.path().into_os_string()));
            return Ok(Self { argv, _response_file: None });
        }
        let quoted = |word: &CompilerArg| {
            format!("\"{}\"\n", word.replace('\\', "\\\\").replace('"', "\\\""))
        };
        let mut file = NamedTempFile::new_in(folder)?;
        file.write_all(&encode_latin1_lossy(&words.iter().map(quoted).collect::<String>()))?;
        argv.push(CompilerArg::of(file.path()).prefixed("@").path().into());
        Ok(Self { argv, _response_file: Some(file) })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_response_file_is_split_as_a_compiler_does() {
        let words = split("-DA=#1 'a b'\r\n\"c'd\" e\\ f '\\'' ''");
        assert_eq!(words, CompilerArg::all(["-DA=#1", "a b", "c'd", "e f", "'", ""]));
    }

    #[test]
    fn a_long_line_comes_back_from_its_response_file_byte_for_byte() {
        let folder = tempfile::tempdir().unwrap();
        let words = vec![CompilerArg::of(OsStr::from_bytes(b"-DA=\"\xe9\xa0 \\n'\"")); 20_000];
        let line = CommandLine::new(&[], &words, folder.path()).unwrap();
        assert_eq!(line.argv.len(), 1);
        assert_eq!(expand(CompilerArg::all(&line.argv)), words);
    }
}
