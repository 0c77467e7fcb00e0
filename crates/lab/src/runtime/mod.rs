//! Embeds the C and assembly in `runtime/`.

pub mod x86;

/// A file's name, and its text.
pub type Piece = (&'static str, &'static str);

macro_rules! piece {
    ($folder:literal, $name:literal) => {
        ($name, include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/runtime/", $folder, $name)))
    };
}
pub(crate) use piece;

/// The header with the functions that `machine_code::inspect::evidence` reads.
pub const WITNESSES: Piece = piece!("", "witnesses.h");

/// Writes headers in place of their `#include` lines, so that a source compiles with no other file.
pub fn with_headers(source: &str, headers: &[Piece]) -> String {
    let mut source = source.to_owned();
    for (name, text) in headers {
        source = source.replace(&format!("#include \"{name}\"\n"), text);
    }
    source
}
