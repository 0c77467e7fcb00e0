//! The shape of the source, as `docs/development.md` describes it.

use regex::Regex;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

/// Every file below `crates`, by its path from there, with its text.
fn sources() -> BTreeMap<PathBuf, String> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("crates");
    let files = walkdir::WalkDir::new(&root).into_iter().map(Result::unwrap);
    let read = |path: &Path| {
        Some((path.strip_prefix(&root).ok()?.to_owned(), std::fs::read_to_string(path).ok()?))
    };
    files.filter_map(|file| read(file.path())).collect()
}

/// The paths from the crate's root that some Rust names, as in `os::cache::key`.
fn named_paths(text: &str) -> Vec<String> {
    static PATH: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?-u:\b)crate::((?:\w+::)*)(?:\{([^;]*)\};|(\w+))").unwrap());
    let code = text.split("#[cfg(test)]").next().unwrap();
    let expand = |found: regex::Captures<'_>| {
        let ends = found.get(2).or(found.get(3)).unwrap().as_str().split(',');
        ends.map(|end| format!("{}{}", &found[1], end.trim())).collect::<Vec<_>>()
    };
    PATH.captures_iter(code).flat_map(expand).collect()
}

/// Which parts of a crate each part imports. A part is a module or folder inside `folder`.
fn imports(name: &str, folder: &str) -> BTreeMap<String, BTreeSet<String>> {
    let prefix = if folder.is_empty() { String::new() } else { folder.replace('/', "::") + "::" };
    let mut parts = BTreeMap::<String, BTreeSet<String>>::new();
    for (path, text) in sources() {
        let Ok(inner) = path.strip_prefix(Path::new(name).join("src").join(folder)) else {
            continue;
        };
        let part = inner.iter().next().unwrap().to_str().unwrap().trim_end_matches(".rs");
        let others = named_paths(&text)
            .into_iter()
            .filter_map(|path| Some(path.strip_prefix(&prefix)?.split("::").next()?.to_owned()));
        parts.entry(part.to_owned()).or_default().extend(others.filter(|other| other != part));
    }
    parts
}

#[test]
fn no_parts_import_each_other_in_a_circle() {
    let folders: BTreeSet<_> = sources()
        .into_keys()
        .filter_map(|path| {
            let (name, folder) = path.parent()?.to_str()?.split_once("/src")?;
            Some((name.to_owned(), folder.trim_start_matches('/').to_owned()))
        })
        .collect();
    let mut circles = Vec::new();
    for (name, folder) in
        folders.iter().filter(|(name, _)| ["model", "lab", "engine"].contains(&name.as_str()))
    {
        let mut left = imports(name, folder);
        while let Some(leaf) =
            left.keys().find(|part| left[*part].iter().all(|other| !left.contains_key(other)))
        {
            left.remove(&leaf.clone());
        }
        if !left.is_empty() {
            circles.push(format!("{name}/src/{folder}: {left:?}"));
        }
    }
    assert!(folders.len() > 20 && circles.is_empty(), "{circles:#?}");
}

#[test]
fn only_the_x86_folders_know_x86() {
    let signs =
        Regex::new(r"iced_x86|X86_64|__x86_64__|__i386__|%[re](sp|bp|ax)\b|REG_[RE]IP").unwrap();
    let knowing: Vec<_> = sources()
        .into_iter()
        .filter(|(_, text)| signs.is_match(text))
        .map(|(path, _)| path)
        .collect();
    let (inside, outside): (Vec<_>, Vec<_>) = knowing
        .iter()
        .partition(|path| path.starts_with("lab/src/x86") || path.starts_with("lab/runtime/x86"));
    assert!(inside.len() > 5 && outside.is_empty(), "{outside:?}");
}

#[test]
fn every_link_in_the_manual_leads_to_a_file_and_a_heading() {
    let root = std::path::Path::new(env!("CARGO_MANIFEST_DIR"));
    let pages = root.join("docs").read_dir().unwrap().map(|entry| entry.unwrap().path());
    let pages = pages.filter(|page| page.extension().is_some_and(|ending| ending == "md"));
    let link = regex::Regex::new(r"\]\(([\w./-]*)(?:#([\w-]+))?\)").unwrap();
    let anchor = |heading: &str| {
        let kept = |c: char| c.is_alphanumeric() || " -_".contains(c);
        heading.to_lowercase().replace(|c| !kept(c), "").trim().replace(' ', "-")
    };
    for page in pages.chain([root.join("README.md")]) {
        for found in link.captures_iter(&std::fs::read_to_string(&page).unwrap()) {
            let target =
                if found[1].is_empty() { page.clone() } else { page.with_file_name(&found[1]) };
            let has_heading = |wanted: regex::Match<'_>| {
                let text = std::fs::read_to_string(&target).unwrap();
                text.lines().any(|line| line.starts_with('#') && anchor(line) == wanted.as_str())
            };
            assert!(
                target.exists() && found.get(2).is_none_or(has_heading),
                "{page:?}: {}",
                &found[0]
            );
        }
    }
}
