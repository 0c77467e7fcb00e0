//! All that coalmine knows about x86: its instructions, its flags and its parts of an ELF file.
//!
//! Other code uses only the names below. Another architecture would be a folder beside
//! this one with the same names, and a folder beside lab's `runtime/x86/`.

mod accesses;
pub mod backtrace;
mod callees;
mod decode;
mod disassembly;
mod execute;
mod fingerprint;
mod format;
mod libc;
mod marks;
pub mod placebo;
mod probes;
mod processor;
mod protection;
mod registers;
pub mod relocation;
mod signs;
mod stack;
mod toolchain;
mod trace;
mod unwind;
mod view;
pub mod zeroing;

pub use callees::Callees;
pub use disassembly::{Call, Disassembly, Exit, Summary};
pub use fingerprint::fingerprint;
pub use format::*;
pub use libc::static_libc_borders;
pub use marks::Marks;
pub use processor::*;
pub use protection::is_guard_variable;
pub use stack::Site;
pub use toolchain::*;
pub use unwind::{Unwinder, frame_register};
pub use view::side;
