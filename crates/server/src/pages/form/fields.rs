//! The form's fields, and what each shows of a spec.

use super::text::SpecText;
use crate::pairs::Pairs;
use indexmap::IndexSet;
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

pub fn subject(spec: &SpecText) -> String {
    match () {
        () if spec.get(&["program"]).is_some() => PROGRAM.to_owned(),
        () if spec.get(&["generator_source"]).is_some() => OWN.to_owned(),
        () => spec.text(&["generator"]),
    }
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
    let level = |name: String| Opt::parse(&name).map_or(name, |opt| opt.to_string());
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

/// A parameter's values as a flag would give them, or else its default.
fn param(spec: &SpecText, name: &str, generator: Option<&Generator>) -> Vec<String> {
    let part = |key: &str| spec.text(&["params", name, key]);
    match spec.get(&["params", name]) {
        Some(range) if range.is_table_like() => {
            let stride = match (part("factor"), part("step")) {
                (factor, _) if !factor.is_empty() => format!(":x{factor}"),
                (_, step) if step.is_empty() || step == "1" => String::new(),
                (_, step) => format!(":{step}"),
            };
            vec![format!("{}..{}{stride}", part("from"), part("to"))]
        }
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
            let words =
                spec.list(&path).filter(|_| spec.get(&path).is_some_and(|item| item.is_array()));
            values.push(
                &format!("profile.{index}.{key}"),
                words.map_or(spec.text(&path), shell_words::join),
            );
        }
    }
    values
}
