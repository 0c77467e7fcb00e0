//! Tells which protection a flag of someone else's turns on.

use crate::toolchain::flags;
use model::profile::setting::{Level, Setting};
use model::sweep::build::{Family, Recipe};

pub fn protection(flag: &str) -> Option<(Setting, Level)> {
    use Level::*;
    use Setting::*;
    let defined = flag
        .rsplit_once("-D")
        .filter(|(before, _)| before.is_empty() || before.starts_with("-Wp,"));
    let is_retpoline = [Family::Gcc, Family::Clang]
        .into_iter()
        .any(|family| flags::spellings(Retpoline, On, family)[0].contains(&flag));
    Some(match (flag, defined.map_or("", |(_, definition)| definition)) {
        (_, "_FORTIFY_SOURCE=3") => (Fortify, Three),
        (_, "_FORTIFY_SOURCE=2") => (Fortify, Two),
        (_, "_GLIBCXX_ASSERTIONS" | "_GLIBCXX_ASSERTIONS=1") => (GlibcxxAssertions, On),
        (_, "_LIBCPP_HARDENING_MODE=_LIBCPP_HARDENING_MODE_FAST") => (LibcxxHardening, Fast),
        (_, "_LIBCPP_HARDENING_MODE=_LIBCPP_HARDENING_MODE_EXTENSIVE") => {
            (LibcxxHardening, Extensive)
        }
        ("-fstack-protector", _) => (Protector, On),
        ("-fstack-protector-strong", _) => (Protector, Strong),
        ("-fstack-protector-all", _) => (Protector, All),
        ("-fstack-clash-protection", _) => (Clash, On),
        ("-fcf-protection" | "-fcf-protection=full", _) => (Cet, On),
        ("-fPIE" | "-fpie" | "-pie", _) => (Pie, On),
        ("-ftrivial-auto-var-init=zero", _) => (ZeroInit, On),
        ("-ftrivial-auto-var-init=pattern", _) => (ZeroInit, Pattern),
        ("-fzero-call-used-regs=used-gpr", _) => (ZeroRegs, On),
        ("-fno-omit-frame-pointer", _) => (FramePointer, On),
        ("-fsanitize=safe-stack", _) => (SafeStack, On),
        ("-fsanitize=address", _) => (Asan, On),
        ("-fsanitize=undefined", _) => (Ubsan, On),
        ("-fsanitize=cfi", _) => (Cfi, On),
        _ if is_retpoline => (Retpoline, On),
        _ => return None,
    })
}

/// The setting that a flag is about, also where it asks for a level or a part that no profile has.
pub fn setting(flag: &str) -> Option<Setting> {
    let families = [
        ("-fstack-protector", Setting::Protector),
        ("-fcf-protection", Setting::Cet),
        ("-D_FORTIFY_SOURCE", Setting::Fortify),
        ("-fzero-call-used-regs", Setting::ZeroRegs),
        ("-fsanitize=cfi", Setting::Cfi),
        ("-fsanitize=address", Setting::Asan),
        ("-fsanitize=undefined", Setting::Ubsan),
        ("-fsanitize=bounds", Setting::Ubsan),
        ("-fsanitize=signed-integer-overflow", Setting::Ubsan),
        ("-fhardened", Setting::Fhardened),
    ];
    let turns_off = ["=none", "=skip", "=0"].iter().any(|end| flag.ends_with(end));
    let family = families.into_iter().find(|(start, _)| flag.starts_with(start) && !turns_off);
    protection(flag).map(|(setting, _)| setting).or(family.map(|(_, setting)| setting))
}

/// The setting that a flag turns on or off.
pub fn subject(flag: &str) -> Option<Setting> {
    const STARTS: [(&str, Setting); 18] = [
        ("-D_FORTIFY_SOURCE", Setting::Fortify),
        ("-D_GLIBCXX_ASSERTIONS", Setting::GlibcxxAssertions),
        ("-D_GLIBCXX_NO_ASSERTIONS", Setting::GlibcxxAssertions),
        ("-D_LIBCPP_HARDENING_MODE", Setting::LibcxxHardening),
        ("-fstack-protector", Setting::Protector),
        ("-mstack-protector-guard=", Setting::GlobalGuard),
        ("-fstack-clash-protection", Setting::Clash),
        ("-fcf-protection", Setting::Cet),
        ("-ftrivial-auto-var-init=", Setting::ZeroInit),
        ("-fzero-call-used-regs", Setting::ZeroRegs),
        ("-fomit-frame-pointer", Setting::FramePointer),
        ("-fsanitize=safe-stack", Setting::SafeStack),
        ("-fsanitize=address", Setting::Asan),
        ("-fsanitize=undefined", Setting::Ubsan),
        ("-fsanitize=bounds", Setting::Bounds),
        ("-fsanitize=cfi", Setting::Cfi),
        ("-mindirect-branch=", Setting::Retpoline),
        ("-mretpoline", Setting::Retpoline),
    ];
    if let Some(list) = flag.strip_prefix("-Wp,") {
        let mut subjects = list.split(',').map(subject);
        let first = subjects.next()?;
        return if subjects.all(|other| other == first) { first } else { None };
    }
    let positive = match flag.strip_prefix("-U") {
        Some(name) => format!("-D{name}"),
        None => flag.replacen("no-", "", usize::from(flag.get(2..5) == Some("no-"))),
    };
    STARTS.iter().find(|(start, _)| positive.starts_with(start)).map(|(_, setting)| *setting)
}

/// Those of some compile flags that decide a setting.
fn flags_about(setting: Setting, cflags: &[String]) -> Vec<&String> {
    let about: Vec<&String> = cflags.iter().filter(|flag| subject(flag) == Some(setting)).collect();
    if about.is_empty() && setting.is_in_fhardened() {
        return cflags.iter().filter(|flag| *flag == flags::FHARDENED).collect();
    }
    about
}

/// Whether two sets of compile flags decide a setting differently.
pub fn differ_in(setting: Setting, one: &[String], other: &[String]) -> bool {
    flags_about(setting, one) != flags_about(setting, other)
}

/// Whether a recipe decides a setting, and does not leave it to the compiler and the program's build.
pub fn decides(recipe: &Recipe, setting: Setting) -> bool {
    recipe.off.contains(&setting) || !flags_about(setting, &recipe.cflags).is_empty()
}

/// The RELRO that some words for the linker ask for.
pub fn relro<'a>(words: impl IntoIterator<Item = &'a str>) -> Option<Level> {
    let words: Vec<_> = words.into_iter().collect();
    let levels = [("now", Level::Full), ("relro", Level::Partial)];
    levels.into_iter().find_map(|(word, level)| words.contains(&word).then_some(level))
}

/// Whether some flags leave link-time optimisation on.
pub fn has_lto<'a>(flags: impl IntoIterator<Item = &'a str>) -> bool {
    let last =
        flags.into_iter().filter(|flag| flag.starts_with("-flto") || *flag == "-fno-lto").last();
    last.is_some_and(|flag| flag != "-fno-lto")
}
