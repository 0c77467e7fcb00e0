//! Reads and rewrites ELF files and machine code. Nothing here does I/O.
//!
//! Each module may use those before it: `elf`, `x86`, `inspect`, and then `audit` and `movable`.

pub mod audit;
pub mod elf;
pub mod inspect;
pub mod movable;
pub mod x86;
