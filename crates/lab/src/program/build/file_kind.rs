//! Tells compiled files from others by their first bytes.

use std::fs::File;
use std::io::Read;
use std::path::Path;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Compiled {
    /// An object file or an archive.
    Object,
    /// An executable or a shared library.
    Linked,
}

pub fn compiled(path: &Path) -> Option<Compiled> {
    if !path.is_file() {
        return None;
    }
    // An ELF header has the file's type in bytes 16 and 17.
    let mut start = [0; 18];
    File::open(path).and_then(|mut file| file.read_exact(&mut start)).ok()?;
    match start {
        [0x7f, b'E', b'L', b'F', .., 2 | 3, 0] => Some(Compiled::Linked),
        [0x7f, b'E', b'L', b'F', .., 1, 0] => Some(Compiled::Object),
        _ => (start.starts_with(b"!<arch>\n") || is_bitcode(&start)).then_some(Compiled::Object),
    }
}

/// Whether a file is LLVM bitcode, which Clang makes of a source under LTO.
pub fn is_bitcode(bytes: &[u8]) -> bool {
    bytes.starts_with(b"BC\xc0\xde")
}
