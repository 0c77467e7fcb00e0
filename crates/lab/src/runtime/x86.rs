//! The C and assembly in `runtime/x86/`.

use crate::runtime::{Piece, piece};
use model::profile::setting::Level;

/// The portable sources in `runtime/` include these.
pub const HEADERS: [Piece; 3] =
    [piece!("x86/", "abi.h"), piece!("x86/", "stepping.h"), piece!("x86/", "machine.h")];

/// Reads the registers of a crash, for the stopwatch.
pub const REGISTERS: Piece = piece!("x86/", "registers.h");

pub const HOOKS_HEADER: Piece = piece!("x86/returns/", "hooks.h");

/// The entry and return hooks of each return-address guard.
pub const RETURN_GUARDS: [(Level, Piece); 4] = [
    (Level::Fixed, piece!("x86/returns/", "fixed.S")),
    (Level::Random, piece!("x86/returns/", "xor.S")),
    (Level::Crypt, piece!("x86/returns/", "crypt.S")),
    (Level::Table, piece!("x86/returns/", "table.S")),
];

pub const WINDOWS_LIBC: Piece = piece!("x86/windows/", "libc.h");
pub const WINDOWS_RUNTIME: [Piece; 2] =
    [piece!("x86/windows/", "checks.S"), piece!("x86/windows/", "bridges.c")];

pub const CALL_COUNTER: Piece = piece!("x86/", "count.c");

pub const FILE_TRACER: Piece = piece!("x86/", "opened.c");

pub const RENEW_CANARY: &[Piece] = &[piece!("x86/launch/", "renew.c")];
pub const PERMUTE: &[Piece] = &[
    piece!("x86/launch/", "permute.h"),
    piece!("x86/launch/", "permute.c"),
    piece!("x86/launch/", "image.c"),
    piece!("x86/launch/", "places.c"),
];

/// A system call that does not go through libc.
pub const SYSTEM_CALL: Piece = piece!("x86/", "system_call.h");
