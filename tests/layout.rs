//! The shape of the source, as `docs/development.md` describes it.

mod imports;

use imports::Crate;
use regex::Regex;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

fn crates_folder() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("crates")
}

/// Every text file below a folder, by its path from there.
fn files_in(folder: &Path) -> BTreeMap<PathBuf, String> {
    let mut files = BTreeMap::new();
    for entry in walkdir::WalkDir::new(folder) {
        let path = entry.unwrap().into_path();
        if let Ok(text) = std::fs::read_to_string(&path) {
            files.insert(path.strip_prefix(folder).unwrap().to_owned(), text);
        }
    }
    files
}

/// A crate's Rust files, by their paths from the folder of its root.
fn rust_of(name: impl AsRef<Path>) -> BTreeMap<PathBuf, String> {
    let top = crates_folder().join(name);
    let mut files = files_in(&if top.join("src").exists() { top.join("src") } else { top });
    files.retain(|path, _| path.extension().is_some_and(|ending| ending == "rs"));
    files
}

#[test]
fn no_parts_import_each_other_in_a_circle() {
    let mut circles = Vec::new();
    for entry in crates_folder().read_dir().unwrap() {
        let name = entry.unwrap().file_name();
        let files = rust_of(&name);
        assert!(!files.is_empty(), "{name:?}");
        let parsed = Crate::parse(files.iter().map(|(path, text)| (path.as_path(), text.as_str())));
        circles
            .extend(parsed.circles().iter().map(|circle| format!("{} {circle}", name.display())));
    }
    assert!(circles.is_empty(), "{circles:#?}");
}

/// The circles in a made-up crate in which `os/disk.rs` has this text, and `os/cache.rs` imports it.
fn circles_with(disk: &str) -> Vec<String> {
    let files = [
        ("lib.rs", "mod os;\npub use os::Entry;"),
        ("os/mod.rs", "pub use cache::Entry;\npub use cache::*;\npub fn open() { disk::free(); }"),
        ("os/cache.rs", "use super::disk;\npub struct Entry;\npub fn key() {}"),
        ("os/path.rs", "pub fn find() {}"),
        ("os/disk.rs", &format!("pub fn free() {{}}\n{disk}")),
    ];
    Crate::parse(files.map(|(path, text)| (Path::new(path), text))).circles()
}

#[test]
fn a_circle_is_found_however_its_imports_are_spelled() {
    for disk in [
        "use super::cache::Entry;",
        "fn f() { super::cache::key() }",
        "use super::super::os::cache;",
        "use crate::{os::{path::find, cache::{self as kept}}};",
        "use super::Entry;",
        "use crate::Entry;",
        "use super::key;",
    ] {
        assert_eq!(circles_with(disk), ["os: cache -> disk -> cache"], "{disk}");
    }
    assert_eq!(circles_with("use super::open;"), ["os: disk -> mod -> disk"]);
    for disk in [
        "use super::path::find;",
        "// use super::cache;",
        "const A: &str = \"super::cache\";",
        "#[cfg(test)]\nmod tests { use crate::os::cache; }",
    ] {
        assert!(circles_with(disk).is_empty(), "{disk}");
    }
}

/// Each match in a file, as `path:line`.
fn places(pattern: &Regex, path: &Path, text: &str) -> Vec<String> {
    let lines =
        pattern.find_iter(text).map(|found| 1 + text[..found.start()].matches('\n').count());
    lines.map(|line| format!("{}:{line}", path.display())).collect()
}

/// Clippy has no lint for either idiom.
#[test]
fn closures_are_rarely_bound_by_let_and_no_filter_ignores_its_item() {
    let binding = Regex::new(r"(?m)^ *let (mut )?\w+(: [^=;]*)? =\s+(move )?\|").unwrap();
    let filter = Regex::new(r"\.filter\(\s*\|_\|").unwrap();
    let mut lines = 0;
    let mut closures = Vec::new();
    let mut filters = Vec::new();
    for name in ["machine-code", "lab", "analysis", "engine", "timing"] {
        for (path, text) in rust_of(name) {
            let path = Path::new(name).join("src").join(path);
            lines += text.lines().count();
            closures.extend(places(&binding, &path, &text));
            filters.extend(places(&filter, &path, &text));
        }
    }
    assert!(filters.is_empty(), "write `if` in place of `.filter(|_| …)`: {filters:#?}");
    assert!(
        closures.len() <= lines / 1000,
        "write a function or a loop in place of a closure bound by `let`: {closures:#?}"
    );
}

#[test]
fn only_the_x86_folders_know_x86() {
    let signs =
        Regex::new(r"iced_x86|X86_64|__x86_64__|__i386__|%[re](sp|bp|ax)\b|REG_[RE]IP").unwrap();
    let knowing: Vec<_> = files_in(&crates_folder())
        .into_iter()
        .filter(|(_, text)| signs.is_match(text))
        .map(|(path, _)| path)
        .collect();
    let (inside, outside): (Vec<_>, Vec<_>) = knowing.iter().partition(|path| {
        path.starts_with("machine-code/src/x86") || path.starts_with("lab/runtime/x86")
    });
    assert!(inside.len() > 5 && outside.is_empty(), "{outside:?}");
}

#[test]
fn every_link_in_the_manual_leads_to_a_file_and_a_heading() {
    let root = std::path::Path::new(env!("CARGO_MANIFEST_DIR"));
    let pages = root.join("docs").read_dir().unwrap().map(|entry| entry.unwrap().path());
    let pages = pages.filter(|page| page.extension().is_some_and(|ending| ending == "md"));
    let link = regex::Regex::new(r"\]\(([\w./-]*)(?:#([\w-]+))?\)").unwrap();

    for page in pages.chain([root.join("README.md")]) {
        for found in link.captures_iter(&std::fs::read_to_string(&page).unwrap()) {
            let target =
                if found[1].is_empty() { page.clone() } else { page.with_file_name(&found[1]) };

            assert!(
                target.exists()
                    && found.get(2).is_none_or(|wanted| has_heading(&target, wanted.as_str())),
                "{page:?}: {}",
                &found[0]
            );
        }
    }
}

fn has_heading(page: &Path, anchor: &str) -> bool {
    let text = std::fs::read_to_string(page).unwrap();
    text.lines().filter(|line| line.starts_with('#')).any(|heading| {
        let kept = heading
            .to_lowercase()
            .replace(|c: char| !c.is_alphanumeric() && !" -_".contains(c), "");
        kept.trim().replace(' ', "-") == anchor
    })
}
