//! Puts attributes into a source, and writes that as a patch. Every line keeps its number.

use indexmap::IndexMap;
use machine_code::inspect::dwarf::Definition;
use model::jobs::signs::{Origin, Variable};
use regex::bytes::Regex;
use similar::{Algorithm, ChangeTag};
use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::{fs, io};

/// The lines around a change that a patch shows.
const CONTEXT: usize = 3;

pub struct Source<'a> {
    snapshot: PathBuf,
    /// A copy of it after a build.
    built: &'a Path,
    /// The files that the spec adds to it.
    files: &'a IndexMap<String, String>,
    /// The files that were read, if the build left them as they were.
    untouched: RefCell<HashMap<String, Option<Rc<[u8]>>>>,
}

/// Some text to put in at an offset of a file.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Edit {
    file: String,
    offset: usize,
    text: String,
}

#[derive(Default)]
pub struct Edits(BTreeSet<Edit>);

impl Edits {
    pub fn extend(&mut self, edits: impl IntoIterator<Item = Edit>) {
        self.0.extend(edits);
    }

    /// Each file that changes, as it then is.
    pub fn apply(&self, source: &Source<'_>) -> io::Result<BTreeMap<String, Vec<u8>>> {
        let mut files = BTreeMap::new();
        for Edit { file, offset, text } in self.0.iter().rev() {
            if !files.contains_key(file) {
                files.insert(file.clone(), source.read(file)?);
            }
            files.entry(file.clone()).or_default().splice(offset..offset, text.bytes());
        }
        Ok(files)
    }
}

impl<'a> Source<'a> {
    pub fn new(snapshot: PathBuf, built: &'a Path, files: &'a IndexMap<String, String>) -> Self {
        Self { snapshot, built, files, untouched: RefCell::default() }
    }

    fn read(&self, file: &str) -> io::Result<Vec<u8>> {
        match self.files.get(file) {
            Some(text) => Ok(text.clone().into()),
            None => fs::read(self.snapshot.join(file)),
        }
    }

    /// A file's path with links resolved, and its bytes. One that the build wrote or changed cannot be edited.
    fn editable(&self, file: &str) -> Option<(String, Rc<[u8]>)> {
        let path = self.built.join(file).canonicalize().ok()?;
        let file = path.strip_prefix(self.built).ok()?.to_str()?.to_owned();
        let mut untouched = self.untouched.borrow_mut();
        let bytes = untouched.entry(file.clone()).or_insert_with(|| {
            let bytes = self.read(&file).ok()?;
            (fs::read(&path).ok()? == bytes).then(|| bytes.into())
        });
        Some((file, bytes.clone()?))
    }

    /// `place` finds the offset within a line.
    fn edit(
        &self,
        origin: &Origin,
        text: String,
        place: impl Fn(&[u8]) -> Option<usize>,
    ) -> Option<Edit> {
        let (file, bytes) = self.editable(origin.file.as_ref()?)?;
        let mut lines = bytes.split_inclusive(|byte| *byte == b'\n');
        let start: usize =
            lines.by_ref().take(origin.line?.checked_sub(1)? as usize).map(<[u8]>::len).sum();
        Some(Edit { file, offset: start + place(lines.next()?)?, text })
    }

    pub fn comment_at_end(&self, file: &str, comment: &str) -> Option<Edit> {
        let (file, bytes) = self.editable(file)?;
        let end = if bytes.windows(2).any(|pair| pair == b"\r\n") { "\r\n" } else { "\n" };
        Some(Edit { file, offset: bytes.len(), text: format!("{end}/* {comment} */{end}") })
    }

    pub fn before_function(&self, function: &Definition, attribute: &str) -> Option<Edit> {
        self.edit(&function.origin, format!("__attribute__(({attribute})) "), |line| {
            before_function(line, &function.bare_name)
        })
    }

    pub fn after_variable(&self, variable: &Variable, attribute: &str) -> Option<Edit> {
        self.edit(&variable.origin, format!(" __attribute__(({attribute}))"), |line| {
            after_variable(line, variable.name.as_ref()?)
        })
    }

    /// The files that the spec adds are not in the user's tree, and so are left out.
    pub fn patch(&self, changed: &BTreeMap<String, Vec<u8>>) -> io::Result<Vec<u8>> {
        let mut patch = Vec::new();
        for (file, new) in changed {
            if !self.files.contains_key(file) {
                patch.extend(diff(file, &self.read(file)?, new));
            }
        }
        Ok(patch)
    }
}

fn lines(bytes: &[u8]) -> Vec<&[u8]> {
    bytes.split_inclusive(|byte| *byte == b'\n').collect()
}

fn pattern(text: &str) -> Regex {
    Regex::new(&format!("(?-u){text}")).expect("its parts are escaped")
}

/// An attribute reads best at the start of the line. Where something else stands there, it goes before the name.
fn before_function(line: &[u8], bare_name: &str) -> Option<usize> {
    let word = bare_name
        .split(['<', ' ', '('])
        .next()
        .filter(|word| !word.is_empty() && word.is_ascii())?;
    let rest = if word.starts_with("operator") { "[^(;{]*" } else { r"\s*(?:<[^(;]*>)?\s*\)?\s*" };
    let named = pattern(&format!(
        r"(?:^|[^\w:~])((?:\w+(?:<[^(;]*>)?::)*{}){rest}(?:\(|$)",
        regex::escape(word)
    ));
    let name = named.captures(line)?.get(1)?.start();
    let is_plain = !pattern(r##"[;{}"#\[/]|[^:]:[^:]|\btemplate\b"##).is_match(&line[..name]);
    let start = line.iter().position(|byte| byte.is_ascii_graphic())?;
    Some(if is_plain { start } else { name })
}

fn after_variable(line: &[u8], name: &str) -> Option<usize> {
    if !name.is_ascii() {
        return None;
    }
    let declared =
        pattern(&format!(r"(?:^|[^\w.>])({}(?:\s*\[[^;]*?\])*)\s*(?:[,;]|$)", regex::escape(name)));
    Some(declared.captures(line)?.get(1)?.end())
}

fn diff(file: &str, old: &[u8], new: &[u8]) -> Vec<u8> {
    let (old, new) = (lines(old), lines(new));
    // The tab tells `patch` where a name with spaces ends.
    let end = if file.contains(' ') { "\t" } else { "" };
    let mut patch = format!("--- a/{file}{end}\n+++ b/{file}{end}\n").into_bytes();
    let steps = similar::capture_diff_slices(Algorithm::Myers, &old, &new);
    for hunk in similar::group_diff_ops(steps, CONTEXT) {
        let first = hunk[0].old_range().start;
        let last = &hunk[hunk.len() - 1];
        let before = last.old_range().end - first;
        let after = last.new_range().end - first;
        patch.extend(format!("@@ -{0},{before} +{0},{after} @@\n", first + 1).bytes());
        for change in hunk.iter().flat_map(|step| step.iter_changes(&old, &new)) {
            let line: &[u8] = change.value();
            patch.push(match change.tag() {
                ChangeTag::Equal => b' ',
                ChangeTag::Delete => b'-',
                ChangeTag::Insert => b'+',
            });
            patch.extend(line);
            if !line.ends_with(b"\n") {
                patch.extend(b"\n\\ No newline at end of file\n");
            }
        }
    }
    patch
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `@` stands where the attribute must go, and is missing where there is no place for it.
    fn assert_places(place: fn(&[u8], &str) -> Option<usize>, cases: &[(&str, &str)]) {
        for (name, marked) in cases {
            assert_eq!(
                place(marked.replace('@', "").as_bytes(), name),
                marked.find('@'),
                "{marked}"
            );
        }
    }

    #[test]
    fn a_functions_attribute_goes_where_both_compilers_take_it() {
        assert_places(
            before_function,
            &[
                ("sum", "@static int *sum (int n) {\r\n"),
                ("sum", "  @LUA_API int (sum) (lua_State *L)\n"),
                ("sum", "@sum\n"),
                ("sum", "\u{feff}@int sum(void)\n"),
                ("sum", "int checksum(void); int @sum(void) { return 1; }\n"),
                ("sum", "extern \"C\" int @sum(void)\n"),
                ("sum<int>", "template <class T> T @Grid<T>::sum(T a)\n"),
                ("operator[]", "  @int operator[](int i) const {\n"),
                ("~Grid", "@Grid::~Grid() {\n"),
                ("sum", "DEFINE_BOTH(sum, product)\n"),
                ("operator()", "auto f = [&](int i) {\n"),
            ],
        );
    }

    #[test]
    fn a_variables_attribute_follows_its_declarator() {
        assert_places(
            after_variable,
            &[
                ("b", "  char a[2], b[sizeof(a[0])][N]@, *c;\r\n"),
                ("state", "struct state state@;\n"),
                ("b", "LOCAL(b);\n"),
                ("b", "Grid b(3);\n"),
            ],
        );
    }
}
