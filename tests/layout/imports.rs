//! Finds the circles among the imports of a crate's modules, from its source text.

use regex::Regex;
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::LazyLock;

/// A path such as `os::cache::key`, word by word.
type Words = Vec<String>;

/// Which parts of a folder each part imports. A part is a file or a folder in it.
type Graph = BTreeMap<String, BTreeSet<String>>;

/// The part that stands for a folder's own file: its `mod.rs`, `lib.rs` or `main.rs`.
const TOP: &str = "mod";

#[derive(Default)]
struct Module {
    /// The path behind each name that a `use` brings in.
    aliases: BTreeMap<String, Words>,
    /// The paths before each `::*`.
    globs: Vec<Words>,
    /// The names of the items that it defines.
    items: BTreeSet<String>,
    /// The paths that its code names. A `pub use` only passes a name on, and is not among them.
    uses: Vec<Words>,
}

/// The modules of a crate, by their paths from its root.
pub struct Crate(BTreeMap<Words, Module>);

impl Crate {
    /// `files` are paths from the folder of the crate's root, each with its text.
    pub fn parse<'a>(files: impl IntoIterator<Item = (&'a Path, &'a str)>) -> Self {
        let mut modules = BTreeMap::new();
        for (path, text) in files {
            let mut name = words(path.with_extension("").to_str().unwrap(), "/");
            name.pop_if(|last| ["mod", "lib", "main"].contains(&last.as_str()));
            if name.last().is_none_or(|last| last != "tests") {
                modules.insert(name, Module::parse(text));
            }
        }
        Self(modules)
    }

    /// Each circle among the parts of a folder, as in `os: cache -> disk -> cache`.
    pub fn circles(&self) -> Vec<String> {
        let mut folders = BTreeMap::<&[String], Graph>::new();
        for (from, module) in &self.0 {
            for to in module.uses.iter().filter_map(|path| self.resolve(from, path)) {
                if to != *from {
                    let depth = from.iter().zip(&to).take_while(|(a, b)| a == b).count();
                    let graph = folders.entry(&from[..depth]).or_default();
                    graph.entry(part(from, depth)).or_default().insert(part(&to, depth));
                }
            }
        }
        let mut circles = Vec::new();
        for (folder, mut graph) in folders {
            while let Some(circle) = find_circle(graph.clone()) {
                graph.get_mut(&circle[0]).unwrap().remove(&circle[1]);
                circles.push(format!("{}: {}", folder.join("::"), circle.join(" -> ")));
            }
        }
        circles
    }

    /// The module that defines what a path names in module `from`. `None` for another crate's.
    fn resolve(&self, from: &[String], path: &[String]) -> Option<Words> {
        let (first, rest) = path.split_first()?;
        let module = self.0.get(from)?;
        let child = [from, std::slice::from_ref(first)].concat();
        match first.as_str() {
            "crate" => self.look_in(&[], rest),
            "self" => self.look_in(from, rest),
            "super" => self.look_in(from.split_last()?.1, rest),
            _ if self.0.contains_key(&child) && !rest.is_empty() => self.look_in(&child, rest),
            _ if module.items.contains(first) => Some(from.to_vec()),
            _ if self.0.contains_key(&child) => Some(child),
            _ => match module.aliases.get(first) {
                // The first case is as in `use regex::regex`.
                Some(alias) if alias[0] == *first => None,
                Some(alias) => self.resolve(from, &[alias, rest].concat()),
                None => self.through_globs(from, first),
            },
        }
    }

    fn look_in(&self, module: &[String], rest: &[String]) -> Option<Words> {
        if rest.is_empty() { Some(module.to_vec()) } else { self.resolve(module, rest) }
    }

    /// The module of this crate whose item a `use …::*` in `from` brings in.
    fn through_globs(&self, from: &[String], item: &str) -> Option<Words> {
        // A glob that starts elsewhere names an enum's variants, or another crate.
        let globs = self.0[from].globs.iter().filter(|glob| {
            ["crate", "self", "super"].contains(&glob[0].as_str())
                || self.0.contains_key(&[from, &glob[..1]].concat())
        });
        let mut sources = globs.filter_map(|glob| self.resolve(from, glob));
        sources.find(|source| self.0[source].items.contains(item))
    }
}

impl Module {
    fn parse(text: &str) -> Self {
        static USE: LazyLock<Regex> =
            LazyLock::new(|| regex(r"(pub(?:\([^)]*\))? )?\buse\s([^;]+);"));
        static PATH: LazyLock<Regex> = LazyLock::new(|| regex(r"\b\w+(?:::\w+)+"));
        static ITEM: LazyLock<Regex> = LazyLock::new(|| {
            regex(
                r"(?m)^(?:pub\S* )?(?:const |async |unsafe )*(?:fn|struct|enum|trait|type|const|static|macro_rules!) (\w+)",
            )
        });
        let code = code_of(text);
        let mut module = Self::default();
        for found in USE.captures_iter(&code) {
            for (mut path, name) in use_tree(&found[2]) {
                if name == "*" {
                    path.pop();
                    module.globs.push(path.clone());
                } else {
                    module.aliases.insert(name, path.clone());
                }
                if found.get(1).is_none() {
                    module.uses.push(path);
                }
            }
        }
        let rest = USE.replace_all(&code, "");
        module.uses.extend(PATH.find_iter(&rest).map(|path| words(path.as_str(), "::")));
        module.items.extend(ITEM.captures_iter(&rest).map(|found| found[1].to_owned()));
        module
    }
}

fn regex(pattern: &str) -> Regex {
    Regex::new(&pattern.replace(r"\b", r"(?-u:\b)").replace(r"\w", r"(?-u:\w)")).unwrap()
}

fn words(text: &str, separator: &str) -> Words {
    text.split(separator).map(|word| word.trim().to_owned()).collect()
}

/// A file without its tests, its comments and its strings.
fn code_of(text: &str) -> String {
    static TESTS: LazyLock<Regex> =
        LazyLock::new(|| regex(r"(?ms)^#\[cfg\(test\)\]\nmod \w+ \{.*"));
    static PROSE: LazyLock<Regex> =
        LazyLock::new(|| regex(r##"(?s)//[^\n]*|'\\?.'|\br#".*?"#|\br"[^"]*"|"(?:\\.|[^"\\])*""##));
    PROSE.replace_all(&TESTS.replace(text, ""), "").into_owned()
}

/// Each path in the text after a `use`, with the name that it gets.
fn use_tree(text: &str) -> Vec<(Words, String)> {
    let mut paths = Vec::new();
    let mut prefixes = vec![String::new()];
    for piece in format!("{text},").split_inclusive(['{', '}', ',']) {
        let (entry, delimiter) = piece.split_at(piece.len() - 1);
        let whole = format!("{}{}", prefixes.last().unwrap(), entry.trim());
        if delimiter == "{" {
            prefixes.push(whole);
            continue;
        }
        if !entry.trim().is_empty() {
            let (path, alias) = whole.split_once(" as ").unwrap_or((&whole, ""));
            let path = words(path.trim_end_matches("::self"), "::");
            let name = if alias.is_empty() { path.last().unwrap() } else { alias }.to_owned();
            paths.push((path, name));
        }
        if delimiter == "}" {
            prefixes.pop();
        }
    }
    paths
}

/// The part of the folder at some depth in which a module lies.
fn part(module: &[String], depth: usize) -> String {
    module.get(depth).map_or(TOP, String::as_str).to_owned()
}

fn find_circle(mut graph: Graph) -> Option<Words> {
    while let Some(leaf) =
        graph.keys().find(|part| graph[*part].iter().all(|to| !graph.contains_key(to)))
    {
        graph.remove(&leaf.clone());
    }
    // Each part that is left imports another that is left, so a walk must repeat itself.
    let mut walk = vec![graph.keys().next()?.clone()];
    loop {
        let next = graph[walk.last()?].iter().find(|to| graph.contains_key(*to))?.clone();
        let start = walk.iter().position(|part| *part == next);
        walk.push(next);
        if let Some(start) = start {
            return Some(walk.split_off(start));
        }
    }
}
