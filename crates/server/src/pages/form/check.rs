//! Finds all that is wrong with the form's spec, and the field that each error belongs beside.

use super::fields::{self, BENCHMARK_KEYS, Errors, LISTS, OWN, PLAIN, PROFILE_KEYS, with_line};
use super::state::Form;
use super::text::SPEC;
use crate::app::App;
use crate::problem::Problem;
use axum::http::StatusCode;
use engine::subject::Sketch;
use engine::sweep::plan;
use model::input::InputError;
use model::input::document::{Data, Document};
use model::subject::program::is_remote;
use model::sweep::spec::Spec;
use std::path::Path;

/// Each round finds one error, and takes its key out so that the next can be seen.
const MOST_ROUNDS: usize = 40;

pub struct Checked {
    /// `None` if anything is wrong.
    pub sound: Option<(Spec, Sketch)>,
    pub errors: Errors,
    /// The status of the first error.
    pub status: StatusCode,
}

fn first_error(app: &App, document: &Document) -> Result<(Spec, Sketch), Problem> {
    let spec = Spec::read(document)?;
    let entries = model::sweep::plan::entries(&spec).map_err(|error| document.locate(error))?;
    app.allow(&spec)?;
    let folder = spec.program.single().and_then(|program| program.source.as_ref());
    if folder.is_some_and(|folder| !is_remote(folder) && !Path::new(folder).exists()) {
        let message = "the daemon's host has no such folder; give its whole path";
        return Err(InputError::field("program.source", message).into());
    }
    let sketch = plan::sketch(spec.clone()).map_err(|error| document.locate(error))?;
    // A spec may do without a build, but only for profiles that change how a program is started.
    let unbuilt =
        spec.program.single().filter(|program| program.build.is_none() && !program.is_versus());
    if let Some(program) = unbuilt
        && entries.iter().any(|entry| entry.profile.needs_a_build())
    {
        let error = if program.source.is_none() {
            InputError::field("program.source", "give the folder of the program's source")
        } else {
            InputError::field("program.build", "give the command that builds the program")
        };
        return Err(error.into());
    }
    Ok((spec, sketch))
}

impl Form {
    /// This blocks.
    pub fn check(&self, app: &App) -> Checked {
        let mut checked = Checked {
            sound: None,
            errors: self.refused.clone(),
            status: StatusCode::UNPROCESSABLE_ENTITY,
        };
        let mut document = match self.document() {
            Ok(document) => document,
            Err(error) => {
                checked.errors.insert(SPEC.to_owned(), error.message);
                return checked;
            }
        };
        if self.is_program()
            && self.suite().is_empty()
            && self.benchmark_count() == 0
            && self.spec.get(&["program", "versus"]).is_none()
        {
            checked
                .errors
                .insert("benchmark.0.command".to_owned(), "give the command to time".to_owned());
            insert_placeholder(&mut document, "program.benchmark.name");
            insert_placeholder(&mut document, "program.benchmark.command");
        }
        let mut removed: Vec<String> = Vec::new();
        for _ in 0..MOST_ROUNDS {
            let problem = match first_error(app, &document) {
                Ok(sound) => {
                    checked.sound = checked.errors.is_empty().then_some(sound);
                    break;
                }
                Err(problem) => problem,
            };
            let path = problem.field.clone().unwrap_or_default();
            // What is missing because it was taken out is no error of the user's.
            let follows = removed.iter().any(|gone| gone.starts_with(&format!("{path}.")))
                || path == "generator"
                    && removed
                        .iter()
                        .any(|gone| ["program", "generator_source"].contains(&gone.as_str()));
            if !follows {
                if checked.errors.is_empty() {
                    checked.status = StatusCode::from_u16(problem.status).unwrap_or_default();
                }
                let (field, message) = field_of(self, &document, problem);
                checked.errors.entry(field).or_insert(message);
            }
            let is_needed = path.starts_with("program.benchmark.")
                && BENCHMARK_KEYS.iter().any(|key| path.ends_with(key));
            if is_needed && !removed.contains(&path) {
                insert_placeholder(&mut document, &path);
            } else if !document.remove_at(&path) {
                break;
            }
            removed.push(path);
        }
        checked
    }

    /// Places an error that only starting the job could find.
    pub fn refuse(&self, problem: Problem) -> Checked {
        let status = StatusCode::from_u16(problem.status).unwrap_or_default();
        let document = self.document().unwrap_or_else(|_| Document::empty());
        Checked { sound: None, errors: [field_of(self, &document, problem)].into(), status }
    }
}

/// Gives a key that cannot be left out some text that passes.
fn insert_placeholder(document: &mut Document, path: &str) {
    let keys: Vec<_> = path.split('.').collect();
    document.set(&keys, Data::Text(path.to_owned()));
}

/// The field beside which an error belongs, and its words there. The field's name is empty for
/// an error that is not about the spec.
fn field_of(form: &Form, document: &Document, problem: Problem) -> (String, String) {
    let path = problem.field.clone().unwrap_or_default();
    let keys: Vec<_> = path.strip_prefix("spec.").unwrap_or(&path).split('.').collect();
    let plain = PLAIN.iter().find(|(_, field_keys, _)| **field_keys == keys);
    let list = LISTS.iter().map(|(key, _)| *key).find(|key| *key == keys[0]);
    let own_profiles = form.own_profiles();
    let field = match (&keys[..], plain, list) {
        (_, Some((field, ..)), _) => (*field).to_owned(),
        ([_], _, Some(key)) if fields::list(&form.spec, key).is_empty() => {
            return (key.to_owned(), "tick at least one".to_owned());
        }
        ([_, index], _, Some(key)) => {
            let items = document.root().get(key).map(|list| list.items()).unwrap_or_default();
            let item = index.parse().ok().and_then(|index: usize| items.get(index)?.text().ok());
            fields::field_of_item(&form.spec, key, &item.unwrap_or_default()).to_owned()
        }
        (_, _, Some(key)) => key.to_owned(),
        (["params", name, ..], ..)
            if form.values.all(&format!("params.{name}")).all(str::is_empty) =>
        {
            return (format!("params.{name}"), "give at least one value".to_owned());
        }
        (["params", name, ..], ..) => format!("params.{name}"),
        (["generator"], ..) if form.values.has("generator", OWN) => "source".to_owned(),
        (["generator"], ..) => "generator".to_owned(),
        (["program"], ..) => "folder".to_owned(),
        (["program", "benchmark", index, key], ..) if BENCHMARK_KEYS.contains(key) => {
            format!("benchmark.{index}.{key}")
        }
        (["program", "benchmark", index], ..) if index.parse::<usize>().is_ok() => {
            format!("benchmark.{index}.name")
        }
        (["profile", name, rest @ ..], ..)
            if own_profiles.iter().any(|known| known == name)
                && rest.iter().all(|key| PROFILE_KEYS.contains(key)) =>
        {
            let index = own_profiles.iter().position(|known| known == name).unwrap_or_default();
            format!("profile.{index}.{}", rest.first().unwrap_or(&"name"))
        }
        (["" | "body" | "state" | "profile" | "budget"], ..) => String::new(),
        _ => return (SPEC.to_owned(), with_line(problem.line, &problem.detail)),
    };
    // Lines of the C mean something beside it, and lines of the spec do not.
    let is_in_source =
        field == "source" && problem.file.as_deref().is_some_and(|file| file != SPEC);
    let line = if is_in_source { problem.line } else { None };
    (field, with_line(line, &problem.beside_its_field().detail))
}
