//! What GCC, Clang and binutils call things on x86, and how they lay out its code.

use model::profile::setting::{Level, Setting};
use model::profile::{Opt, Profile};
use model::sweep::build::Family;

pub const NAME: &str = "x86-64";
pub const TARGET: &str = "x86_64-unknown-linux-gnu";

/// Builds may call a compiler by its name with this in front.
pub const COMPILER_PREFIX: &str = "x86_64-linux-gnu-";

/// The size of a cache line.
pub const LINE: u64 = 64;

pub const FLAG_32_BIT: &str = "-m32";
pub const WINDOWS_TARGET: &str = "--target=x86_64-pc-windows-msvc-elf";
pub const CET_ON: &str = "-fcf-protection=full";
pub const CET_OFF: &str = "-fcf-protection=none";

/// These make every function call [`ENTRY_HOOK`] before its prologue.
pub const ENTRY_HOOK_FLAGS: [&str; 2] = ["-pg", "-mfentry"];
pub const ENTRY_HOOK: &str = "__fentry__";

/// How many bytes into a function the entry hook returns, by how it is called and whether CET is on.
pub const ENTRY_HOOK_RETURNS: std::ops::RangeInclusive<u64> = 5..=10;

/// This makes every function leave through [`RETURN_HOOK`].
pub const RETURN_HOOK_FLAG: &str = "-mfunction-return=thunk-extern";
pub const RETURN_HOOK: &str = "__x86_return_thunk";

/// What the name of every thunk that a compiler adds starts with.
pub const THUNK_PREFIX: &str = "__x86";

/// The thunks through which 32-bit code finds its own address.
pub const ADDRESS_THUNK: &str = "__x86.get_pc_thunk";

/// What the names of the thunks of GCC's and Clang's retpolines start with.
pub const RETPOLINES: [&str; 2] = ["__x86_indirect_thunk", "__llvm_retpoline"];

pub fn is_retpoline(symbol: &str) -> bool {
    RETPOLINES.iter().any(|start| symbol.starts_with(start))
}

pub fn retpoline_flags(level: Level, family: Family) -> &'static [&'static [&'static str]] {
    match (family, level) {
        (Family::Gcc, Level::Off) => &[&["-mindirect-branch=keep"]],
        (Family::Gcc, _) => &[&["-mindirect-branch=thunk"]],
        (Family::Clang, Level::Off) => &[&["-mno-retpoline"]],
        (Family::Clang, _) => &[&["-mretpoline"]],
    }
}

/// Whether a line that `-dumpmachine` printed names this architecture.
pub fn is_target(line: &str) -> bool {
    line.starts_with("x86_64") && line.contains("linux")
}

/// Why a profile cannot be built as 32-bit code, if it cannot.
pub fn needs_64_bits(profile: &Profile) -> Option<&'static str> {
    let reasons = [
        (profile.has(Setting::ReturnGuard), "the return-address guards are for x86-64"),
        (profile.has(Setting::RenewCanary), "the library that renews the canary is for x86-64"),
        (
            profile.level(Setting::Addresses) == Some(Level::Random),
            "the launcher that permutes addresses is for x86-64",
        ),
    ];
    reasons.into_iter().find_map(|(applies, why)| applies.then_some(why))
}

/// What a compiler guarantees for the head of a loop, which is otherwise wherever the code before
/// it ends. A calling loop that never crosses a cache line makes the baseline look too fast, and
/// so overstates a canary by several points.
pub fn loop_alignment(family: Family, opt: Opt) -> u64 {
    match (family, opt) {
        (Family::Gcc, Opt::O2 | Opt::O3 | Opt::Ofast) => 8,
        (Family::Gcc, _) | (Family::Clang, Opt::O0 | Opt::Os | Opt::Oz) => 1,
        (Family::Clang, _) => 16,
    }
}
