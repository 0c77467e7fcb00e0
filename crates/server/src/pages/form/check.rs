//! Finds all that is wrong with the form's spec, and the field that each error belongs beside.

use super::fields::{self, BENCHMARK_KEYS, LISTS, OWN, PLAIN, PROFILE_KEYS};
use super::{Form, SPEC};
use crate::app::App;
use crate::problem::Problem;
use axum::http::StatusCode;
use engine::subject::Sketch;
use engine::sweep::plan;
use indexmap::IndexMap;
use model::input::InputError;
use model::input::document::Document;
use model::subject::program::is_remote;
use model::sweep::spec::Spec;
use std::path::Path;

/// What is wrong, by field.
pub type Errors = IndexMap<String, String>;

/// Each round finds one error, and takes its key out so that the next can be seen.
const MOST_ROUNDS: usize = 40;

pub struct Checked {
    /// `None` if anything is wrong.
    pub sound: Option<(Spec, Sketch)>,
    pub errors: Errors,
    /// That of the first error.
    pub status: StatusCode,
}

pub(super) fn with_line(line: Option<usize>, message: &str) -> String {
    line.map_or(message.to_owned(), |line| format!("line {line}: {message}"))
}

fn first_error(app: &App, document: &Document) -> Result<(Spec, Sketch), Problem> {
    let spec = Spec::read(document)?;
    let located = |error| Problem::from(document.locate(error));
    let entries = model::sweep::plan::entries(&spec).map_err(located)?;
    app.allow(&spec)?;
    let folder = spec.program.single().and_then(|program| program.source.as_ref());
    if folder.is_some_and(|folder| !is_remote(folder) && !Path::new(folder).exists()) {
        let message = "the daemon's host has no such folder; give its whole path";
        return Err(InputError::field("program.source", message).into());
    }
    let sketch = plan::sketch(spec.clone()).map_err(located)?;
    // A spec may do without a build, but only for profiles that change how a program is started.
    let unbuilt =
        spec.program.single().filter(|program| program.build.is_none() && !program.is_versus());
    match unbuilt.filter(|_| entries.iter().any(|entry| entry.profile.needs_a_build())) {
        None => Ok((spec, sketch)),
        Some(program) if program.source.is_none() => {
            Err(InputError::field("program.source", "give the folder of the program's source")
                .into())
        }
        Some(_) => {
            Err(InputError::field("program.build", "give the command that builds the program")
                .into())
        }
    }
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
            stand_in(&mut document, "program.benchmark.name");
            stand_in(&mut document, "program.benchmark.command");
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
                stand_in(&mut document, &path);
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
fn stand_in(document: &mut Document, path: &str) {
    document.set(
        &path.split('.').collect::<Vec<_>>(),
        model::input::document::Data::Text(path.to_owned()),
    );
}

/// The field beside which an error belongs, and its words there. The field's name is empty for
/// an error that is not about the spec.
fn field_of(form: &Form, document: &Document, problem: Problem) -> (String, String) {
    let path = problem.field.clone().unwrap_or_default();
    let keys: Vec<_> = path.strip_prefix("spec.").unwrap_or(&path).split('.').collect();
    let plain = PLAIN.iter().find(|(_, own, _)| **own == keys);
    let list = LISTS.iter().map(|(key, _)| *key).find(|key| *key == keys[0]);
    let own = |name: &str| form.own_profiles().iter().position(|known| known == name);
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
            if own(name).is_some() && rest.iter().all(|key| PROFILE_KEYS.contains(key)) =>
        {
            format!("profile.{}.{}", own(name).unwrap_or_default(), rest.first().unwrap_or(&"name"))
        }
        (["" | "body" | "state" | "profile" | "budget"], ..) => String::new(),
        _ => return (SPEC.to_owned(), with_line(problem.line, &problem.detail)),
    };
    // Lines of the C mean something beside it, and lines of the spec do not.
    let line = problem
        .line
        .filter(|_| problem.file.as_deref().is_some_and(|file| file != SPEC) && field == "source");
    (field, with_line(line, &problem.beside_its_field().detail))
}
