//! Finds the functions and files that a name of the user's stands for.

use crate::program::code::Code;
use machine_code::inspect::dwarf::Definition;
use machine_code::inspect::names;
use model::input::nearest;
use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

fn is_file(path: &str, typed: &str) -> bool {
    Path::new(path).ends_with(typed.trim_start_matches("./"))
}

fn lies_in(function: &Definition, typed: &str) -> bool {
    function.origin.file.as_ref().is_some_and(|path| is_file(path, typed))
}

fn stem(function: &Definition) -> &str {
    function.bare_name.split(['<', '(']).next().unwrap_or_default()
}

/// Whether `typed` is a spelling, perhaps without its namespaces or template arguments.
fn is_spelling_of(spelling: &str, typed: &str) -> bool {
    [without_brackets(spelling), &without_template_arguments(spelling)]
        .iter()
        .filter_map(|form| form.strip_suffix(typed))
        .any(|before| before.is_empty() || before.ends_with("::"))
}

fn without_brackets(name: &str) -> &str {
    name.strip_suffix("()").filter(|rest| !rest.ends_with("operator")).unwrap_or(name)
}

fn without_template_arguments(name: &str) -> String {
    // The angle brackets in an operator's name enclose nothing.
    if name.contains("operator<") || name.contains("operator>") || name.contains("operator->") {
        return name.to_owned();
    }
    let mut depth = 0;
    let mut outside = String::new();
    for character in name.chars() {
        match character {
            '<' => depth += 1,
            '>' => depth -= 1,
            _ if depth == 0 => outside.push(character),
            _ => {}
        }
    }
    outside
}

fn is_spelling_of_symbol(symbol: &str, typed: &str) -> bool {
    is_spelling_of(symbol, typed)
        || is_spelling_of(&names::demangled(symbol), typed)
        || is_spelling_of(&names::without_parameters(symbol), typed)
}

impl Code {
    /// The compiled files whose paths end with `typed`.
    pub fn sources_named(&self, typed: &str) -> BTreeSet<&String> {
        self.notes.keys().filter(|source| is_file(source, typed)).collect()
    }

    /// `typed` is a name, a symbol, `FILE:NAME` or a file. A C++ name may leave out its parameters and namespaces.
    pub fn functions_named(&self, typed: &str) -> Vec<Arc<Definition>> {
        self.all_functions
            .iter()
            .filter(|candidate| self.is_named(candidate, typed))
            .cloned()
            .collect()
    }

    fn is_named(&self, function: &Definition, typed: &str) -> bool {
        if lies_in(function, typed) {
            return true;
        }
        let name = match typed.split_once(':') {
            Some((file, name)) if file.contains('.') && !name.starts_with(':') => {
                if !lies_in(function, file) {
                    return false;
                }
                name
            }
            _ => typed,
        };
        let name = without_brackets(name);
        if is_spelling_of(&function.bare_name, name) {
            return true;
        }
        // Demangling every symbol of a large program for each name would take minutes.
        let may_match = name.contains(stem(function))
            || name.starts_with("_Z")
            || function.origin.file.is_none();
        if !may_match {
            return false;
        }
        let mut symbols = self.bodies(function).map(|body| &body.symbol).chain(&function.linkage);
        symbols.any(|symbol| is_spelling_of_symbol(symbol, name))
    }

    /// The simplest name that matches this function and as few others as possible, with all the
    /// functions that it matches.
    pub fn exact_name(&self, function: &Definition) -> (String, Vec<&Arc<Definition>>) {
        let mut names = vec![self.name(function)];
        names.extend(function.linkage.clone());
        if let Some(file) = &function.origin.file {
            names = names
                .into_iter()
                .flat_map(|name| [name.clone(), format!("{file}:{name}")])
                .collect();
        }
        let namesakes: Vec<_> = self.namesakes(function).collect();
        let choices = names.into_iter().map(|name| {
            let matches: Vec<_> = namesakes
                .iter()
                .copied()
                .filter(|candidate| self.is_named(candidate, &name))
                .collect();
            (name, matches)
        });
        choices
            .min_by_key(|(_, matches)| (matches.is_empty(), matches.len()))
            .expect("it has a name")
    }

    /// The functions with the same name, ignoring namespaces, parameters and template arguments.
    pub fn namesakes<'a>(
        &'a self,
        function: &Definition,
    ) -> impl Iterator<Item = &'a Arc<Definition>> + use<'a> {
        let wanted = stem(function).to_owned();
        let first = Definition { bare_name: wanted.clone(), ..Definition::default() };
        let prefix = wanted.clone();
        self.all_functions
            .range::<Definition, _>(first..)
            .take_while(move |other| other.bare_name.starts_with(&prefix))
            .filter(move |other| stem(other) == wanted)
    }

    /// Says that nothing has this name, and what can be done.
    pub fn unknown(&self, typed: &str) -> String {
        let functions = &self.all_functions;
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
