//! The attributes and flags that take a protection off one function or one file.

use crate::toolchain::flags::{self, Flags};
use model::profile::exempt::Protection;
use model::profile::setting::Level;
use model::sweep::build::{Compiler, Family};

/// What goes inside `__attribute__((…))`, if the compiler has anything. That of `zero-init` goes on
/// each variable, and the others on the function.
pub fn attribute(protection: Protection, compiler: &Compiler) -> Option<&'static str> {
    use Protection::*;
    let gcc = if compiler.family == Family::Gcc { compiler.major_version() } else { None };
    match (protection, gcc) {
        (Ssp, None | Some(11..)) => Some("no_stack_protector"),
        // Before GCC 12 this attribute also drops the command line's other flags.
        (Clash, Some(12..)) => Some(r#"optimize("no-stack-clash-protection")"#),
        (FramePointer, Some(12..)) => Some(r#"optimize("omit-frame-pointer")"#),
        (ZeroInit, _) => Some("uninitialized"),
        (ZeroRegs, _) => Some(r#"zero_call_used_regs("skip")"#),
        (Retpoline, Some(_)) => Some(r#"indirect_branch("keep")"#),
        (SafeStack, _) => Some(r#"no_sanitize("safe-stack")"#),
        // Before Clang 15 it leaves a part of the checks in.
        (Bounds, None) if compiler.major_version() < Some(15) => None,
        (Bounds, _) => Some(r#"no_sanitize("bounds")"#),
        (Ubsan, _) => Some(r#"no_sanitize("undefined")"#),
        (Asan, _) => Some(r#"no_sanitize("address")"#),
        (Cfi, _) => Some(r#"no_sanitize("cfi")"#),
        _ => None,
    }
}

/// They work only after the flags that turn it on.
pub fn file_flags(protection: Protection, family: Family) -> Flags {
    match protection {
        Protection::Ssp => &["-fno-stack-protector"],
        Protection::Bounds => &["-fno-sanitize=bounds"],
        _ => flags::spellings(protection.setting(), Level::Off, family)[0],
    }
}
