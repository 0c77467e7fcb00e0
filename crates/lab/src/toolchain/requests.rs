//! Finds the pragmas, attributes and macros by which a source decides a protection itself.

use model::profile::setting::Setting;
use regex::bytes::{Regex, RegexSet};
use std::collections::BTreeMap;
use std::path::Path;
use std::sync::LazyLock;

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize,
)]
pub enum Request {
    On(Setting),
    Off(Setting),
}

/// What follows `optimize("` in GCC's pragma or attribute. Clang ignores both.
const OPTIONS: [(Request, &str); 6] = [
    (Request::On(Setting::ZeroInit), "trivial-auto-var-init=(zero|pattern)"),
    (Request::Off(Setting::ZeroInit), "trivial-auto-var-init=uninitialized"),
    (Request::On(Setting::FramePointer), "no-omit-frame-pointer"),
    (Request::Off(Setting::FramePointer), "omit-frame-pointer"),
    (Request::On(Setting::Protector), "stack-protector"),
    (Request::Off(Setting::Protector), "no-stack-protector"),
];

const ATTRIBUTES: [(Request, &str); 4] = [
    (Request::On(Setting::ZeroRegs), r#"zero_call_used_regs[_\s(\\]*"(used|all|leafy)"#),
    (Request::Off(Setting::ZeroRegs), r#"zero_call_used_regs[_\s(\\]*"skip"#),
    (Request::Off(Setting::Protector), r"(__attribute__\s*\(|\[\[)[^;{]*no_stack_protector"),
    (Request::Off(Setting::ZeroInit), r"(\(\(|\[\[(gnu|clang)::)\s*_*uninitialized_*\s*[,)\]]"),
];

const MACROS: [(&str, Setting); 3] = [
    ("_FORTIFY_SOURCE", Setting::Fortify),
    ("_GLIBCXX_ASSERTIONS", Setting::GlibcxxAssertions),
    ("_LIBCPP_HARDENING_MODE", Setting::LibcxxHardening),
];

fn regex(pattern: &str) -> Regex {
    Regex::new(&format!("(?-u){pattern}")).expect("tested to parse")
}

/// Whether some texts have the words that a request needs, however macros put them together.
#[derive(Default)]
pub struct Keywords {
    has_optimize: bool,
    has_option: bool,
    has_other: bool,
}

impl Keywords {
    /// Gives whether this text has any.
    pub fn add(&mut self, text: &[u8]) -> bool {
        static OPTIMIZE: LazyLock<Regex> =
            LazyLock::new(|| regex(r"optimize_*\s*\(|GCC\s+optimize"));
        static OPTION: LazyLock<Regex> =
            LazyLock::new(|| regex("trivial-auto-var-init|omit-frame-pointer|stack-protector"));
        static OTHER: LazyLock<Regex> = LazyLock::new(|| {
            let macros = MACROS.map(|(name, _)| name).join("|");
            let attributes = r"zero_call_used_regs|no_stack_protector|[(:]_*uninitialized_*[,)\]]";
            regex(&format!(r"{attributes}|(define|undef)[\s\\]+({macros})"))
        });
        let has_optimize = OPTIMIZE.is_match(text);
        let has_option = OPTION.is_match(text);
        let has_other = OTHER.is_match(text);
        self.has_optimize |= has_optimize;
        self.has_option |= has_option;
        self.has_other |= has_other;
        has_optimize || has_option || has_other
    }

    pub fn may_make_a_request(&self) -> bool {
        self.has_optimize && self.has_option || self.has_other
    }
}

/// Whether a header is the compiler's or the C library's, and not one that a project brings.
pub fn is_toolchain_header(path: &str) -> bool {
    ["/usr/include/", "/lib/gcc/", "/lib/clang/", "/include/c++/"]
        .iter()
        .any(|folder| path.contains(folder))
}

/// The requests in text that was not preprocessed. One under `#if 0` counts too.
pub fn in_source(text: &[u8]) -> Vec<Request> {
    static STRING_OR_COMMENT: LazyLock<Regex> =
        LazyLock::new(|| regex(r#"("(?:\\.|[^"\\\n])*"|'\\?.')|//.*|(?s:/\*.*?\*/)"#));
    let text = STRING_OR_COMMENT.replace_all(text, b"$1 ");
    let mut found = in_code(&text, false);
    found.extend(String::from_utf8_lossy(&text).lines().filter_map(in_directive));
    found
}

/// The requests in what a compiler prints for `-E -dD`, each with the name of a file that makes it.
pub fn in_preprocessed(text: &str) -> BTreeMap<Request, String> {
    let mut found = BTreeMap::new();
    let mut code = BTreeMap::<&str, String>::new();
    let mut file = Some("a source");
    for line in text.lines() {
        if let Some((path, flags)) = line_marker(line) {
            let is_system = flags.contains('3') && is_toolchain_header(path);
            let name = Path::new(path).file_name().and_then(|name| name.to_str());
            // The profile's own macros stand under `<command-line>`.
            file = if is_system || path.starts_with('<') { None } else { name };
            continue;
        }
        let Some(file) = file else { continue };
        if let Some(request) = in_directive(line) {
            // A macro is often removed only to be given another value.
            if let Request::On(setting) = request {
                found.remove(&Request::Off(setting));
            }
            found.insert(request, file.to_owned());
        } else if !line.starts_with("#define ") {
            code.entry(file).or_default().extend([line, "\n"]);
        }
    }
    let is_clang = text.contains("\n#define __clang__ ");
    for (file, code) in code {
        for request in in_code(code.as_bytes(), is_clang) {
            found.entry(request).or_insert_with(|| file.to_owned());
        }
    }
    found
}

/// The path and the flags of a line such as `# 1 "a.h" 1 3`.
fn line_marker(line: &str) -> Option<(&str, &str)> {
    let (number, rest) = line.strip_prefix("# ")?.split_once(" \"")?;
    number.parse::<u64>().ok()?;
    rest.rsplit_once('"')
}

fn in_directive(line: &str) -> Option<Request> {
    let mut words = line.trim_start().strip_prefix('#')?.split_whitespace();
    let (directive, name) = (words.next()?, words.next()?);
    let (_, setting) = MACROS.into_iter().find(|(known, _)| *known == name)?;
    match (directive, setting, words.next()) {
        ("undef", ..) | ("define", Setting::Fortify, Some("0")) => Some(Request::Off(setting)),
        ("define", ..) => Some(Request::On(setting)),
        _ => None,
    }
}

fn in_code(code: &[u8], is_clang: bool) -> Vec<Request> {
    static BY_OPTION: LazyLock<RegexSet> = LazyLock::new(|| {
        let start = r#"(?-u)optimize[_\s(\\]*"([^;{]*[",])?\s*(-f)?"#;
        RegexSet::new(OPTIONS.map(|(_, option)| format!("{start}{option}")))
            .expect("tested to parse")
    });
    static BY_ATTRIBUTE: LazyLock<RegexSet> = LazyLock::new(|| {
        RegexSet::new(ATTRIBUTES.map(|(_, pattern)| format!("(?-u){pattern}")))
            .expect("tested to parse")
    });
    let mut found: Vec<Request> =
        BY_ATTRIBUTE.matches(code).into_iter().map(|index| ATTRIBUTES[index].0).collect();
    if !is_clang {
        found.extend(BY_OPTION.matches(code).into_iter().map(|index| OPTIONS[index].0));
    }
    found
}

#[cfg(test)]
mod tests {
    use super::Request::{Off, On};
    use super::*;
    use crate::os::scratch_dir::ScratchDir;
    use Setting::*;

    #[test]
    fn a_request_counts_with_or_without_preprocessing() {
        let cases = [
            (r#"#pragma GCC optimize("O2", "-ftrivial-auto-var-init=zero")"#, On(ZeroInit)),
            (r#"#pragma GCC optimize("trivial-auto-var-init=uninitialized")"#, Off(ZeroInit)),
            (r#"_Pragma("GCC optimize \"stack-protector-all\"")"#, On(Protector)),
            (r#"[[gnu::zero_call_used_regs("all")]] int f();"#, On(ZeroRegs)),
            (r#"__attribute__((zero_call_used_regs("skip")))"#, Off(ZeroRegs)),
            (r#"__attribute__((__optimize__("-fno-stack-protector")))"#, Off(Protector)),
            ("__attribute__((cold, no_stack_protector))", Off(Protector)),
            ("char b[9] __attribute__((uninitialized));", Off(ZeroInit)),
            (r#"__attribute__((optimize("omit-frame-pointer")))"#, Off(FramePointer)),
            (r#"__attribute__((optimize("-fno-omit-frame-pointer")))"#, On(FramePointer)),
            ("#  define _FORTIFY_SOURCE 3", On(Fortify)),
            ("#define _FORTIFY_SOURCE 0", Off(Fortify)),
            ("#undef _GLIBCXX_ASSERTIONS", Off(GlibcxxAssertions)),
        ];
        for (text, expected) in cases {
            assert_eq!(in_source(text.as_bytes()), [expected], "{text}");
            assert_eq!(preprocessed(text), [expected], "{text}");
            assert_eq!(in_source(format!("/* é\n{text} */ // {text}").as_bytes()), [], "{text}");
            let mut keywords = Keywords::default();
            assert!(keywords.add(text.as_bytes()) && keywords.may_make_a_request(), "{text}");
        }
    }

    fn preprocessed(text: &str) -> Vec<Request> {
        let scratch_dir = ScratchDir::new(&Default::default()).unwrap();
        let source = scratch_dir.write("a", ".c", text).unwrap();
        let words = ["gcc", "-U_FORTIFY_SOURCE", "-E", "-dD", &source, "-o", "a.i"];
        scratch_dir.run(&words).unwrap().unwrap();
        let output = scratch_dir.read("a.i").unwrap();
        in_preprocessed(&String::from_utf8_lossy(&output)).into_keys().collect()
    }

    #[test]
    fn only_what_the_preprocessor_leaves_is_a_request() {
        let wipe = "#define WIPE(how) __attribute__((zero_call_used_regs(how)))\n";
        assert_eq!(preprocessed(&format!("{wipe}WIPE(\"all\") int f();")), [On(ZeroRegs)]);
        assert_eq!(preprocessed("#define BARE __attribute__((no_stack_protector))"), []);
        assert_eq!(preprocessed("#include <stdio.h>\n#if 0\n#undef _FORTIFY_SOURCE\n#endif"), []);
        assert_eq!(
            preprocessed("#undef _FORTIFY_SOURCE\n#define _FORTIFY_SOURCE 2"),
            [On(Fortify)]
        );
    }

    #[test]
    fn flags_in_a_makefile_are_no_reason_to_preprocess() {
        let mut keywords = Keywords::default();
        keywords.add(b"CFLAGS = -fstack-protector-strong -D_FORTIFY_SOURCE=2 -Wuninitialized");
        assert!(!keywords.may_make_a_request());
    }
}
