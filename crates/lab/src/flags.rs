//! Turns a setting into flags.

use model::build::Family;
use model::setting::{Level, Setting};

pub type Flags = &'static [&'static str];

/// The ways to spell a setting when compiling, best first.
pub fn spellings(setting: Setting, level: Level, family: Family) -> &'static [Flags] {
    use {Level::*, Setting::*};
    match (setting, level) {
        (Protector, Off) if family == Family::Gcc => {
            &[&["-fno-stack-protector", "--param=ssp-buffer-size=8"]]
        }
        (Protector, Off) => &[&["-fno-stack-protector"]],
        (Protector, Strong) => &[&["-fstack-protector-strong"]],
        (Protector, All) => &[&["-fstack-protector-all"]],
        (Protector, Explicit) => &[&["-fstack-protector-explicit"]],
        (Protector, _) => &[&["-fstack-protector", "--param=ssp-buffer-size=8"]],
        (Clash, Off) => &[&["-fno-stack-clash-protection"]],
        (Clash, _) => &[&["-fstack-clash-protection"]],
        (Cet, Off) => &[&["-fcf-protection=none"]],
        (Cet, _) => &[&["-fcf-protection=full"]],
        // A wrapper's -Wp,-D outlives a plain -U, so both kinds are needed.
        (Fortify, Off) => &[&["-U_FORTIFY_SOURCE", "-Wp,-U_FORTIFY_SOURCE"]],
        (Fortify, Three) => &[&["-U_FORTIFY_SOURCE", "-Wp,-U_FORTIFY_SOURCE,-D_FORTIFY_SOURCE=3"]],
        (Fortify, _) => &[&["-U_FORTIFY_SOURCE", "-Wp,-U_FORTIFY_SOURCE,-D_FORTIFY_SOURCE=2"]],
        (Pie, Off) => &[&["-fno-pie"]],
        (Pie, _) => &[&["-fPIE"]],
        (ZeroInit, Off) => &[&["-ftrivial-auto-var-init=uninitialized"]],
        (ZeroInit, _) => &[
            &["-ftrivial-auto-var-init=zero"],
            // Clang before 16.
            &[
                "-ftrivial-auto-var-init=zero",
                "-enable-trivial-auto-var-init-zero-knowing-it-will-be-removed-from-clang",
            ],
        ],
        (ZeroRegs, Off) => &[&["-fzero-call-used-regs=skip"]],
        (ZeroRegs, _) => &[&["-fzero-call-used-regs=used-gpr"]],
        (FramePointer, Off) => &[&["-fomit-frame-pointer"]],
        (FramePointer, _) => &[&["-fno-omit-frame-pointer", "-mno-omit-leaf-frame-pointer"]],
        (SafeStack, Off) => &[&["-fno-sanitize=safe-stack"]],
        (SafeStack, _) => &[&["-fsanitize=safe-stack"]],
        (Asan, Off) => &[&["-fno-sanitize=address"]],
        (Asan, _) => &[&["-fsanitize=address"]],
        (Ubsan, Off) => &[&["-fno-sanitize=undefined"]],
        (Ubsan, _) => &[&["-fsanitize=undefined"]],
        (Lto, Off) => &[&["-fno-lto"]],
        (Lto, _) => &[&["-flto"]],
        // No compiler has these on unless it is asked to.
        (M32 | GlobalGuard | Native | NoPlt | Exceptions | StrictFlexArrays | KeepChecks, Off)
        | (ReturnGuard, Off)
        | (Relro | WindowsAbi | RenewCanary | Addresses, _) => &[&[]],
        // A tail call would leave without the thunk. An unwinder must stop at a frame whose return
        // address it cannot read, and it stops where there are no tables.
        (ReturnGuard, _) => &[&[
            "-pg",
            "-mfentry",
            "-mfunction-return=thunk-extern",
            "-fno-optimize-sibling-calls",
            "-fno-asynchronous-unwind-tables",
            "-fno-unwind-tables",
        ]],
        (M32, _) => &[&["-m32"]],
        (GlobalGuard, _) => &[&["-mstack-protector-guard=global"]],
        (Native, _) => &[&["-march=native"]],
        (NoPlt, _) => &[&["-fno-plt"]],
        (Exceptions, _) => &[&["-fexceptions"]],
        (StrictFlexArrays, _) => &[&["-fstrict-flex-arrays=3"]],
        (KeepChecks, _) => {
            &[&["-fno-strict-overflow", "-fno-strict-aliasing", "-fno-delete-null-pointer-checks"]]
        }
    }
}

pub fn for_linking(setting: Setting, level: Level) -> Flags {
    match (setting, level) {
        (Setting::Pie, Level::Off) => &["-no-pie"],
        (Setting::Pie, _) => &["-pie"],
        (Setting::Relro, Level::Off) => &["-Wl,-z,norelro,-z,lazy"],
        (Setting::Relro, Level::Partial) => &["-Wl,-z,relro,-z,lazy"],
        (Setting::Relro, _) => &["-Wl,-z,relro,-z,now"],
        _ => &[],
    }
}

/// What every build needs, whatever its profile.
pub fn common(family: Family) -> Flags {
    match family {
        // Or points with equal code would be folded into one function.
        Family::Gcc => &["-pipe", "-fno-ipa-icf"],
        Family::Clang => &[],
    }
}

/// Why two of a profile's settings cannot go together, if they cannot.
pub fn conflict(profile: &model::profile::Profile) -> Option<String> {
    use Setting::*;
    let is_permuted = profile.level(Addresses) == Some(Level::Random);
    let beside = |others: &[Setting]| others.iter().copied().find(|&other| profile.has(other));
    let for_gs = |other: &Setting| {
        !matches!(other, WindowsAbi | Protector | Pie | Relro) && !other.is_for_launch()
    };
    let rules = [
        (
            profile.has(WindowsAbi),
            Setting::all().filter(for_gs).collect(),
            "the Windows ABI is given only with a protector",
        ),
        (profile.has(ReturnGuard), vec![M32], "the return-address guards are for x86-64"),
        (
            profile.has(ReturnGuard),
            vec![Exceptions],
            "no exception can unwind past a guarded return address",
        ),
        (
            profile.has(ReturnGuard),
            vec![Lto],
            "the hooks are lost when code is generated at the link",
        ),
        (profile.has(RenewCanary), vec![M32], "the library that renews the canary is for x86-64"),
        (
            profile.has(RenewCanary),
            vec![GlobalGuard],
            "only the canary in thread-local storage is renewed",
        ),
        (
            profile.has(RenewCanary),
            vec![Asan],
            "AddressSanitizer must be the first library, and the renewing one is preloaded",
        ),
        (is_permuted, vec![M32], "the launcher that permutes addresses is for x86-64"),
        (
            is_permuted,
            vec![Asan],
            "AddressSanitizer needs fixed ranges of addresses, which permuting fills",
        ),
    ];
    rules.into_iter().find_map(|(applies, others, why)| {
        Some(format!("cannot apply {}: {why}", beside(&others).filter(|_| applies)?))
    })
}
