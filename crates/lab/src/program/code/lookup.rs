//! Finds the functions and files that a name of the user's stands for.

use crate::inspect::dwarf::Definition;
use crate::inspect::names;
use crate::program::code::Code;
use model::input::nearest;
use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

fn is_file(path: &str, typed: &str) -> bool {
    Path::new(path).ends_with(typed.trim_start_matches("./"))
}

fn without_brackets(name: &str) -> &str {
    name.strip_suffix("()").filter(|rest| !rest.ends_with("operator")).unwrap_or(name)
}

fn without_template_arguments(name: &str) -> String {
    let mut depth = 0;
    let is_outside = |character: &char| {
        let before = depth;
        depth += i32::from(*character == '<') - i32::from(*character == '>');
        before == 0 && depth == 0
    };
    // The angle brackets in an operator's name enclose nothing.
    if name.contains("operator<") || name.contains("operator>") || name.contains("operator->") {
        name.to_owned()
    } else {
        name.chars().filter(is_outside).collect()
    }
}

impl Code {
    /// With those that are inlined wherever they are used.
    fn all_functions(&self) -> BTreeSet<&Arc<Definition>> {
        let inlined = self.own_bodies().flat_map(|body| &body.described.inlined);
        self.functions().chain(inlined.map(|inlined| &inlined.callee)).collect()
    }

    /// The compiled files whose paths end so.
    pub fn sources_named(&self, typed: &str) -> BTreeSet<&String> {
        self.notes.keys().filter(|source| is_file(source, typed)).collect()
    }

    /// `typed` is a name, a symbol, `FILE:NAME` or a file. A C++ name may leave out its parameters and namespaces.
    pub fn functions_named(&self, typed: &str) -> Vec<Arc<Definition>> {
        let in_file = typed
            .split_once(':')
            .filter(|(file, name)| file.contains('.') && !name.starts_with(':'));
        let (file, name) = in_file.map_or((None, typed), |(file, name)| (Some(file), name));
        let name = without_brackets(name);
        let is_meant = |function: &&Arc<Definition>| {
            let lies_in =
                |typed| function.origin.file.as_ref().is_some_and(|path| is_file(path, typed));
            // Demangling every symbol of a large program for each name would take minutes.
            let stem = function.bare_name.split(['<', '(']).next().unwrap_or_default();
            let may_match =
                name.contains(stem) || name.starts_with("_Z") || function.origin.file.is_none();
            let symbols = self
                .bodies(function)
                .map(|body| &body.symbol)
                .chain(&function.linkage)
                .filter(|_| may_match);
            let mut spellings = symbols.flat_map(|symbol| {
                [symbol.clone(), names::demangled(symbol), names::without_parameters(symbol)]
            });
            let is_spelt = |spelling: String| {
                let forms = [without_brackets(&spelling), &without_template_arguments(&spelling)];
                forms
                    .iter()
                    .filter_map(|form| form.strip_suffix(name))
                    .any(|before| before.is_empty() || before.ends_with("::"))
            };
            lies_in(typed)
                || file.is_none_or(lies_in)
                    && (is_spelt(function.bare_name.clone()) || spellings.any(is_spelt))
        };
        self.all_functions().into_iter().filter(is_meant).cloned().collect()
    }

    /// The shortest name that stands for this function alone, if any does.
    pub fn exact_name(&self, function: &Definition) -> String {
        let name = self.name(function);
        let has_namesake = self.functions().any(|other| {
            other.bare_name == function.bare_name
                && **other != *function
                && self.name(other) == name
        });
        match &function.origin.file {
            Some(file) if has_namesake => format!("{file}:{name}"),
            _ => name,
        }
    }

    /// Says that nothing has this name, and what can be done.
    pub fn unknown(&self, typed: &str) -> String {
        let functions = self.all_functions();
        let files = self.notes.keys().filter_map(|source| source.rsplit('/').next());
        let known = functions.iter().map(|function| &*function.bare_name).chain(files);
        let advice = match nearest(typed, known) {
            Some(name) => format!("did you mean `{name}`?"),
            None if self.is_stripped() => {
                "the build strips its objects, so have it leave that to the linked program"
                    .to_owned()
            }
            None => {
                "name one that is compiled and used, as `coalmine why ID '*'` lists them".to_owned()
            }
        };
        format!("the program has no function or file `{typed}`; {advice}")
    }

    /// Whether none of its functions has debug information.
    pub fn is_stripped(&self) -> bool {
        self.functions().all(|function| function.origin.file.is_none())
    }
}
