//! What a spec may ask of a daemon that was not started with `--allow-code`.

use crate::app::App;
use crate::problem::Problem;
use axum::http::StatusCode;
use model::generator::Generator;
use model::job::Kind;
use model::spec::Spec;

/// Parameters need no check here. Each one of a built-in generator is a bounded number or one of a
/// few words, and the plan refuses anything else.
pub fn check(app: &App, spec: &Spec) -> Result<(), Problem> {
    if app.settings.allow_code {
        return Ok(());
    }
    let refuse = |field: &str, what: &str| {
        let detail = format!(
            "{what} would run code as the daemon's user, so it needs a daemon that was started with --allow-code"
        );
        Err(Problem::field(StatusCode::FORBIDDEN, field, detail))
    };
    if spec.program.is_some() {
        return refuse("program", "a program");
    }
    if spec.generator_source.is_some() {
        return refuse("generator_source", "C of your own");
    }
    if spec.generator.as_deref().is_some_and(Generator::is_path) {
        return refuse("generator", "a generator that is not built in");
    }
    if let Some(name) = spec.profile.keys().next() {
        return refuse(&format!("profile.{name}"), "a profile of your own");
    }
    let found = engine::doctor::compiler_names();
    match spec.compilers.iter().position(|name| !found.contains(name)) {
        Some(index) => refuse(
            &format!("compilers.{index}"),
            &format!("a compiler other than those found here ({})", found.join(", ")),
        ),
        None => Ok(()),
    }
}

/// As [`check`], for a job of any kind.
pub fn check_job(app: &App, kind: Kind, spec: &Spec) -> Result<(), Problem> {
    if kind == Kind::Audit && !app.settings.allow_code {
        let detail = "an audit reads files as the daemon's user, so it needs a daemon that was started with --allow-code";
        return Err(Problem::field(StatusCode::FORBIDDEN, "files", detail));
    }
    check(app, spec)
}
