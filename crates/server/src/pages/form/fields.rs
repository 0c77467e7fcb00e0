//! The form's fields, and what each shows of a spec.

use super::text::SpecText;
use crate::pairs::Pairs;
use indexmap::{IndexMap, IndexSet};
use model::profile::{BUILT_IN, Opt};
use model::subject::generator::Generator;
use model::sweep::spec::Spec;

/// The choices of generator that stand for the C in the field `source`, and for a program.
pub const OWN: &str = "own";
pub const PROGRAM: &str = "program";

pub const BENCHMARKS: [&str; 2] = ["program", "benchmark"];
pub const BENCHMARK_KEYS: [&str; 2] = ["name", "command"];
pub const PROFILE_KEYS: [&str; 3] = ["extends", "cflags", "ldflags"];

#[derive(Clone, Copy, PartialEq)]
pub enum Holds {
    Text,
    Number,
}

/// The fields that hold one value each, with their keys.
pub const PLAIN: [(&str, &[&str], Holds); 15] = [
    ("name", &["name"], Holds::Text),
    ("source", &["generator_source"], Holds::Text),
    ("folder", &["program", "source"], Holds::Text),
    ("build", &["program", "build"], Holds::Text),
    ("against", &["program", "against"], Holds::Text),
    ("seconds", &["program", "seconds"], Holds::Number),
    ("baseline", &["baseline"], Holds::Text),
    ("effort", &["effort"], Holds::Text),
    ("budget_pct", &["budget_pct"], Holds::Number),
    ("precision_pct", &["precision_pct"], Holds::Number),
    ("seed", &["seed"], Holds::Number),
    ("margin_pct", &["margin_pct"], Holds::Number),
    ("timeout", &["timeout"], Holds::Number),
    ("max_passes", &["max_passes"], Holds::Number),
    ("node_type", &["node_type"], Holds::Text),
];

/// The lists whose items are ticked, each with the field for the items that have no box.
pub const LISTS: [(&str, &str); 3] =
    [("compilers", "other_compilers"), ("opt", "other_levels"), ("profiles", "combinations")];

/// What is wrong, by field.
pub type Errors = IndexMap<String, String>;

pub fn with_line(line: Option<usize>, message: &str) -> String {
    line.map_or(message.to_owned(), |line| format!("line {line}: {message}"))
}

pub fn subject(spec: &SpecText) -> String {
    if spec.get(&["program"]).is_some() {
        PROGRAM.to_owned()
    } else if spec.get(&["generator_source"]).is_some() {
        OWN.to_owned()
    } else {
        spec.text(&["generator"])
    }
}

/// The usual spelling of an optimisation level, if it is one.
fn level(name: String) -> String {
    Opt::parse(&name).map_or(name, |opt| opt.to_string())
}

pub fn generator(spec: &SpecText) -> Option<Generator> {
    match subject(spec).as_str() {
        PROGRAM => None,
        OWN => Generator::parse("generator_source", &spec.text(&["generator_source"])).ok(),
        name => Generator::named(name).ok(),
    }
}

pub fn param_names(spec: &SpecText) -> Vec<String> {
    let declared = generator(spec).into_iter().flat_map(|generator| generator.params.into_keys());
    declared.chain(spec.keys(&["params"])).collect::<IndexSet<String>>().into_iter().collect()
}

/// A list of the spec, or what it is by default.
pub fn list(spec: &SpecText, key: &str) -> Vec<String> {
    match (spec.list(&[key]), key) {
        (Some(levels), "opt") => levels.into_iter().map(level).collect(),
        (Some(items), _) => items,
        (None, "compilers") => engine::doctor::default_compiler_names(),
        (None, "opt") if subject(spec) == PROGRAM => vec![Opt::Own.to_string()],
        (None, "opt") => Spec::default().opt.iter().map(Opt::to_string).collect(),
        (None, _) => Spec::default().profiles,
    }
}

/// The field that shows an item of a list.
pub fn field_of_item(spec: &SpecText, key: &'static str, item: &str) -> &'static str {
    match key {
        "compilers" if !engine::doctor::compiler_names().iter().any(|name| name == item) => {
            "other_compilers"
        }
        "profiles"
            if BUILT_IN.iter().all(|known| known.name != item)
                && spec.get(&["profile", item]).is_none() =>
        {
            "combinations"
        }
        "opt" if Opt::parse(item).is_err() => "other_levels",
        _ => key,
    }
}

fn range_text(spec: &SpecText, name: &str) -> String {
    let from = spec.text(&["params", name, "from"]);
    let to = spec.text(&["params", name, "to"]);
    let factor = spec.text(&["params", name, "factor"]);
    let step = spec.text(&["params", name, "step"]);
    if !factor.is_empty() {
        format!("{from}..{to}:x{factor}")
    } else if step.is_empty() || step == "1" {
        format!("{from}..{to}")
    } else {
        format!("{from}..{to}:{step}")
    }
}

/// A parameter's values as a flag would give them, or else its default.
fn param(spec: &SpecText, name: &str, generator: Option<&Generator>) -> Vec<String> {
    match spec.get(&["params", name]) {
        Some(range) if range.is_table_like() => vec![range_text(spec, name)],
        Some(_) => spec.list(&["params", name]).unwrap_or_default(),
        None => {
            let default =
                generator.and_then(|generator| generator.params.get(name)?.default.as_ref());
            default.map(ToString::to_string).into_iter().collect::<Vec<_>>()
        }
    }
}

pub fn values(spec: &SpecText) -> Pairs {
    let mut values = Pairs::default();
    values.push("generator", subject(spec));
    for (field, path, _) in PLAIN {
        values.push(field, spec.text(path));
    }
    if values.get("effort").is_empty() {
        values.0.retain(|(name, _)| name != "effort");
        values.push("effort", Spec::default().effort);
    }
    if spec.text(&["control"]) != "false" {
        values.push("control", "on");
    }
    let generator = generator(spec);
    for name in param_names(spec) {
        let field = format!("params.{name}");
        // An empty value shows that the field is there.
        values.push(&field, "");
        for value in param(spec, &name, generator.as_ref()).iter() {
            values.push(&field, value);
        }
    }
    for (key, others) in LISTS {
        let (ticked, typed): (Vec<_>, Vec<_>) =
            list(spec, key).into_iter().partition(|item| field_of_item(spec, key, item) == key);
        for item in ticked.iter() {
            values.push(key, item);
        }
        values.push(others, typed.join(", "));
    }
    for index in 0..spec.count(&BENCHMARKS) {
        for key in BENCHMARK_KEYS {
            let text = spec.text(&["program", "benchmark", &index.to_string(), key]);
            values.push(&format!("benchmark.{index}.{key}"), text);
        }
    }
    for (index, name) in spec.keys(&["profile"]).iter().enumerate() {
        values.push(&format!("profile.{index}.name"), name);
        for key in PROFILE_KEYS {
            let path = ["profile", name, key];
            let text = match spec.get(&path) {
                Some(item) if item.is_array() => {
                    shell_words::join(spec.list(&path).unwrap_or_default())
                }
                _ => spec.text(&path),
            };
            values.push(&format!("profile.{index}.{key}"), text);
        }
    }
    values
}
