//! Tells which protection a flag of someone else's turns on.

use crate::toolchain::flags;
use model::profile::setting::{Level, Setting};
use model::sweep::build::Family;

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

/// The RELRO that some words for the linker ask for.
pub fn relro<'a>(words: impl IntoIterator<Item = &'a str>) -> Option<Level> {
    let words = Vec::from_iter(words);
    let levels = [("now", Level::Full), ("relro", Level::Partial)];
    levels.into_iter().find_map(|(word, level)| words.contains(&word).then_some(level))
}

/// Whether some flags leave link-time optimisation on.
pub fn has_lto<'a>(flags: impl IntoIterator<Item = &'a str>) -> bool {
    let last =
        flags.into_iter().filter(|flag| flag.starts_with("-flto") || *flag == "-fno-lto").last();
    last.is_some_and(|flag| flag != "-fno-lto")
}
