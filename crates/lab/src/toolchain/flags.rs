//! Turns a setting into flags.

use machine_code::x86;
use model::profile::setting::{Level, Setting};
use model::profile::{Opt, Profile};
use model::sweep::build::Family;
use std::collections::HashSet;
use std::sync::LazyLock;

pub type Flags = &'static [&'static str];

pub const FHARDENED: &str = "-fhardened";
pub const HIDDEN: &str = "-fvisibility=hidden";
/// These make a C compiler take its source for C++.
pub const AS_CXX: [&str; 3] = ["-x", "c++", "-std=c++17"];
const KEEP_CHECKS: Flags =
    &["-fno-strict-overflow", "-fno-strict-aliasing", "-fno-delete-null-pointer-checks"];
const NO_MODE: &str = "-U_LIBCPP_HARDENING_MODE";

/// The settings that are macros, each with the flag that only clears the way for a user's own.
pub const MACROS: [(Setting, Flags); 3] = [
    (Setting::Fortify, &["-U_FORTIFY_SOURCE"]),
    (Setting::GlibcxxAssertions, &["-U_GLIBCXX_ASSERTIONS"]),
    (Setting::LibcxxHardening, &[NO_MODE]),
];

/// The ways to spell a setting when compiling, best first.
pub fn spellings(setting: Setting, level: Level, family: Family) -> &'static [Flags] {
    use Level::*;
    use Setting::*;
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
        (Cet, Off) => &[&[x86::CET_OFF]],
        (Cet, _) => &[&[x86::CET_ON]],
        // A wrapper's -Wp,-D outlives a plain -U, so both kinds are needed.
        (Fortify, Off) => &[&["-U_FORTIFY_SOURCE", "-Wp,-U_FORTIFY_SOURCE"]],
        (Fortify, Three) => &[&["-U_FORTIFY_SOURCE", "-Wp,-U_FORTIFY_SOURCE,-D_FORTIFY_SOURCE=3"]],
        (Fortify, _) => &[&["-U_FORTIFY_SOURCE", "-Wp,-U_FORTIFY_SOURCE,-D_FORTIFY_SOURCE=2"]],
        (Pie, Off) => &[&["-fno-pie"]],
        (Pie, _) => &[&["-fPIE"]],
        (ZeroInit, Off) => &[&["-ftrivial-auto-var-init=uninitialized"]],
        (ZeroInit, Pattern) => &[&["-ftrivial-auto-var-init=pattern"]],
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
        (Retpoline, level) => x86::retpoline_flags(level, family),
        (Cfi, Off) if family == Family::Clang => &[&["-fno-sanitize=cfi"]],
        (Cfi, On) => &[&["-fsanitize=cfi"]],
        (HiddenSymbols, On) => &[&[HIDDEN]],
        (Bounds, On) => &[
            &["-fsanitize=bounds", "-fsanitize-trap=bounds"],
            // GCC before 13.
            &["-fsanitize=bounds", "-fsanitize-undefined-trap-on-error"],
        ],
        // Without the last, GCC 15 turns the assertions on at -O0.
        (GlibcxxAssertions, Off) => {
            &[&["-U_GLIBCXX_ASSERTIONS", "-Wp,-U_GLIBCXX_ASSERTIONS", "-D_GLIBCXX_NO_ASSERTIONS"]]
        }
        (GlibcxxAssertions, _) => &[&["-U_GLIBCXX_ASSERTIONS", "-D_GLIBCXX_ASSERTIONS"]],
        (Libcxx, On) => &[&["-stdlib=libc++"]],
        (LibcxxHardening, Fast) => {
            &[&[NO_MODE, "-D_LIBCPP_HARDENING_MODE=_LIBCPP_HARDENING_MODE_FAST"]]
        }
        (LibcxxHardening, Extensive) => {
            &[&[NO_MODE, "-D_LIBCPP_HARDENING_MODE=_LIBCPP_HARDENING_MODE_EXTENSIVE"]]
        }
        (LibcxxHardening, _) if family == Family::Clang => {
            &[&[NO_MODE, "-D_LIBCPP_HARDENING_MODE=_LIBCPP_HARDENING_MODE_NONE"]]
        }
        // GCC warns of each part that another flag decides, even if to the same effect.
        (Fhardened, On) => &[&[FHARDENED, "-Wno-hardened"]],
        // No compiler has these on unless it is asked to.
        (M32 | GlobalGuard | Native | NoPlt | Exceptions | StrictFlexArrays | KeepChecks, Off)
        | (ReturnGuard | ZeroPadding, Off)
        | (Bounds | Cfi | HiddenSymbols | Libcxx | LibcxxHardening | Fhardened, _)
        | (Relro | WindowsAbi | RenewCanary | Addresses, _) => &[&[]],
        // A tail call would leave without the thunk. An unwinder must stop at a frame whose return
        // address it cannot read, and it stops where there are no tables.
        (ReturnGuard, _) => &[&[
            x86::ENTRY_HOOK_FLAGS[0],
            x86::ENTRY_HOOK_FLAGS[1],
            x86::RETURN_HOOK_FLAG,
            "-fno-optimize-sibling-calls",
            "-fno-asynchronous-unwind-tables",
            "-fno-unwind-tables",
        ]],
        (M32, _) => &[&[x86::FLAG_32_BIT]],
        (GlobalGuard, _) => &[&["-mstack-protector-guard=global"]],
        (Native, _) => &[&["-march=native"]],
        (NoPlt, _) => &[&["-fno-plt"]],
        (Exceptions, _) => &[&["-fexceptions"]],
        (StrictFlexArrays, _) => &[&["-fstrict-flex-arrays=3"]],
        (KeepChecks, _) => &[KEEP_CHECKS],
        (ZeroPadding, _) => &[&["-fzero-init-padding-bits=all"]],
    }
}

/// The flags of a setting that each work without the others. Most settings have none.
pub fn separable(setting: Setting) -> Flags {
    if setting == Setting::KeepChecks { KEEP_CHECKS } else { &[] }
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

/// Partial RELRO, with binding left as the compiler and the build have it.
pub const AT_LEAST_PARTIAL_RELRO: &str = "-Wl,-z,relro";

/// The flag that makes a C compiler link the C++ library, and the C++ parts of its sanitizers.
pub fn cxx_linking(family: Family) -> &'static str {
    match family {
        Family::Gcc => "-lstdc++",
        Family::Clang => "--driver-mode=g++",
    }
}

/// What every build needs, whatever its profile.
pub fn common(family: Family) -> Flags {
    match family {
        // Without -fno-ipa-icf, points with equal code would be folded into one function.
        Family::Gcc => &["-pipe", "-fno-ipa-icf"],
        Family::Clang => &[],
    }
}

/// Two settings of a profile that cannot go together.
#[derive(Clone, Debug, thiserror::Error)]
#[error("cannot apply {setting}: {why}")]
pub struct Conflict {
    setting: Setting,
    why: &'static str,
}

pub fn conflict(profile: &Profile) -> Option<Conflict> {
    use Setting::*;
    let is_permuted = profile.level(Addresses) == Some(Level::Random);
    let has_return_guard = profile.has(ReturnGuard);
    let renews_canary = profile.has(RenewCanary);
    let not_for_windows = Setting::all().filter(|other| {
        !matches!(other, WindowsAbi | Protector | Pie | Relro) && !other.is_for_launch()
    });
    // Each rule is a reason, if it applies to this profile, and the settings that it rules out.
    let rules = [
        (
            profile.has(WindowsAbi).then_some("the Windows ABI is given only with a protector"),
            not_for_windows.collect(),
        ),
        (x86::needs_64_bits(profile), vec![M32]),
        (
            has_return_guard.then_some("no exception can unwind past a guarded return address"),
            vec![Exceptions],
        ),
        (
            has_return_guard.then_some("the hooks are lost when code is generated at the link"),
            vec![Lto],
        ),
        (
            renews_canary.then_some("only the canary in thread-local storage is renewed"),
            vec![GlobalGuard],
        ),
        (
            renews_canary.then_some(
                "AddressSanitizer must be the first library, and the renewing one is preloaded",
            ),
            vec![Asan],
        ),
        (
            is_permuted.then_some(
                "AddressSanitizer needs fixed ranges of addresses, which permuting fills",
            ),
            vec![Asan],
        ),
    ];
    for (why, ruled_out) in rules {
        if let Some(why) = why
            && let Some(setting) = ruled_out.into_iter().find(|&other| profile.has(other))
        {
            return Some(Conflict { setting, why });
        }
    }
    None
}

/// The flags that make a compiler build for the Windows ABI, in a scratch folder.
pub const WINDOWS: Flags = &[x86::WINDOWS_TARGET, "-Iwindows"];

/// Whether coalmine itself spells this flag. Any other is a user's, and may name a file that changes.
pub fn is_built_in(flag: &str) -> bool {
    static ALL: LazyLock<HashSet<&str>> = LazyLock::new(|| {
        let mut all: HashSet<&str> =
            [WINDOWS, &AS_CXX, &[AT_LEAST_PARTIAL_RELRO]].concat().into_iter().collect();
        for family in [Family::Gcc, Family::Clang] {
            all.extend(common(family));
            all.insert(cxx_linking(family));
            for setting in Setting::all() {
                for &level in setting.levels() {
                    all.extend(spellings(setting, level, family).concat());
                    all.extend(for_linking(setting, level));
                }
            }
        }
        all
    });
    ALL.contains(flag) || flag.strip_prefix('-').is_some_and(|level| level.parse::<Opt>().is_ok())
}
