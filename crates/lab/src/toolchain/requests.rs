//! Finds the pragmas, attributes and macros by which a source decides a protection itself.

use model::profile::setting::Setting;
use regex::bytes::RegexSet;
use std::sync::LazyLock;

/// These are the protections whose machine code looks like a function's own work, or does not tell their level.
const REQUESTS: [(Setting, &str); 6] = [
    (Setting::ZeroInit, r#"optimize[_ \t(\\]*"[^;{]*trivial-auto-var-init=(zero|pattern)"#),
    (Setting::FramePointer, r#"optimize[_ \t(\\]*"[^;{]*no-omit-frame-pointer"#),
    (Setting::Protector, r#"optimize[_ \t(\\]*"([^;{]*[",])?(-f)?stack-protector"#),
    (Setting::ZeroRegs, r#"zero_call_used_regs[_ \t(\\]*"(used|all|leafy)"#),
    (Setting::LibcxxHardening, r"#[ \t]*define[ \t]+_LIBCPP_HARDENING_MODE[ \t]"),
    (Setting::Fortify, r"#[ \t]*define[ \t]+_FORTIFY_SOURCE[ \t]+[1-9]"),
];

/// The text is not preprocessed, so a request under `#if 0` counts too.
pub fn in_source(text: &[u8]) -> impl Iterator<Item = Setting> + use<> {
    static PATTERNS: LazyLock<RegexSet> = LazyLock::new(|| {
        RegexSet::new(REQUESTS.map(|(_, pattern)| pattern)).expect("tested to parse")
    });
    PATTERNS.matches(text).into_iter().map(|index| REQUESTS[index].0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_turns_a_protection_on_is_a_request() {
        let cases = [
            (r#"#pragma GCC optimize("O2", "-ftrivial-auto-var-init=zero")"#, "zero-init"),
            (r#"_Pragma("GCC optimize \"stack-protector-all\"")"#, "protector"),
            (r#"[[gnu::zero_call_used_regs("all")]] int f();"#, "zero-regs"),
            ("#  define _FORTIFY_SOURCE 3", "fortify"),
            (r#"__attribute__((__optimize__("-fno-stack-protector")))"#, ""),
            (r#"__attribute__((optimize("omit-frame-pointer"), zero_call_used_regs("skip")))"#, ""),
            ("#define _FORTIFY_SOURCE 0", ""),
        ];
        for (text, expected) in cases {
            let found: String = in_source(text.as_bytes()).map(|one| one.to_string()).collect();
            assert_eq!(found, expected, "{text}");
        }
    }
}
