//! What follows in a spec when another subject is chosen, or a program's folder is named.

use super::edit::Edit;
use super::fields::{self, OWN, PROGRAM};
use super::text::SpecText;
use engine::doctor::build_systems;
use model::profile::Opt;
use model::subject::generator::Generator;
use model::sweep::preset::PRESETS;
use std::path::Path;
use toml_edit::{Item, Table};

fn move_key(from: &mut SpecText, to: &mut SpecText, path: &[&str]) {
    if let Some(item) = from.take(path) {
        to.set(path, Some(item));
    }
}

/// Puts the keys of the subject that is left aside, and takes back those of the one that is chosen.
pub fn switch(edit: &mut Edit<'_>, aside: &mut SpecText) {
    if !edit.has_changed("generator") {
        return;
    }
    let chosen = edit.typed.get("generator");
    let spec = &mut *edit.spec;
    let earlier = fields::generator(spec);
    spec.take(&["generator"]);
    for key in ["generator_source", "program", "budget_pct"] {
        move_key(spec, aside, &[key]);
    }
    for name in spec.keys(&["params"]) {
        move_key(spec, aside, &["params", &name]);
    }
    spec.take(&["params"]);
    match chosen {
        PROGRAM => {
            spec.set(&["program"], Some(Item::Table(Table::new())));
            for key in ["program", "budget_pct"] {
                move_key(aside, spec, &[key]);
            }
        }
        OWN => {
            let start = earlier.or_else(|| Generator::built_in().next());
            spec.set(&["generator_source"], start.map(|generator| generator.source.into()));
            move_key(aside, spec, &["generator_source"]);
        }
        name => spec.set(&["generator"], Some(name.into())),
    }
    for name in fields::param_names(spec) {
        move_key(aside, spec, &["params", &name]);
    }
    // Each kind of subject has its own default level, and only a program has one of its own.
    let default = if chosen == PROGRAM { Opt::O2 } else { Opt::Own };
    if spec.list(&["opt"]) == Some(vec![default.to_string()]) {
        spec.take(&["opt"]);
    }
}

/// Gives a program the usual command of its build system, unless it has one that was typed.
pub fn fill_in_build(edit: &mut Edit<'_>) {
    let has_changed = ["folder", "benchmark.0.command"].iter().any(|field| edit.has_changed(field));
    let spec = &mut *edit.spec;
    let build = spec.text(&["program", "build"]);
    let is_guessed = build_systems::is_usual(&build)
        || build.is_empty() && edit.shown.get("folder") != edit.typed.get("folder").trim();
    let folder = spec.text(&["program", "source"]);
    if !has_changed
        || !is_guessed
        || folder.is_empty()
        || spec.get(&["program", "versus"]).is_some()
    {
        return;
    }
    let command = spec.text(&["program", "benchmark", "0", "command"]);
    let needs_clean_build = spec.get(&["program", "against"]).is_some();
    let found = build_systems::recognise(Path::new(&folder), &command, needs_clean_build).ok();
    spec.set(&["program", "build"], found.map(|system| system.command.into()));
    spec.set(&["program", "optimise"], found.map(|_| true.into()));
}

/// A preset's name describes its function, range and profiles, and would mislabel others.
pub fn drop_outdated_name(edit: &mut Edit<'_>) {
    let mut described = vec!["generator".to_owned()];
    if fields::subject(edit.spec) != PROGRAM {
        described.extend(["profiles".to_owned(), "combinations".to_owned()]);
        described
            .extend(fields::param_names(edit.spec).iter().map(|name| format!("params.{name}")));
    }
    let name = edit.spec.text(&["name"]);
    if described.iter().any(|field| edit.has_changed(field))
        && PRESETS.iter().any(|preset| preset.spec().name.as_ref() == Some(&name))
    {
        edit.spec.take(&["name"]);
    }
}
