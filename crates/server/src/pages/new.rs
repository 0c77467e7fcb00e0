//! The page on which a sweep is put together. Its script posts it at each change, for a preview.

use super::form::{Form, OWN, PROGRAM};
use super::link;
use crate::app::App;
use crate::guard::{Access, Explained};
use crate::pairs::Pairs;
use crate::problem::Problem;
use crate::token;
use askama::Template;
use axum::Extension;
use axum::body::Bytes;
use axum::extract::{RawQuery, State};
use axum::http::StatusCode;
use axum::response::{Html, IntoResponse, Redirect, Response};
use engine::jobs::JobKind;
use engine::subject::Sketch;
use engine::sweep::plan;
use model::jobs::Job;
use model::profile::{BUILT_IN, BuiltIn, Opt};
use model::subject::generator::Generator;
use model::subject::param::Values;
use model::sweep::build::Ability;
use model::sweep::preset::{PRESETS, Preset};
use model::sweep::spec::{Effort, Spec};
use sha2::{Digest, Sha256};
use store::Idempotency;
use strum::VariantNames;

#[derive(Template)]
#[template(path = "pages/new.html")]
struct NewPage<'a> {
    form: &'a Form,
    may_change: bool,
    allows_code: bool,
    generator: Option<Generator>,
    compilers: Vec<String>,
    abilities: Option<&'a Vec<Ability>>,
    preview: Option<(Spec, Sketch)>,
    /// The field at fault, and what is wrong.
    error: Option<(String, String)>,
    /// Makes a second click on the button harmless.
    nonce: String,
}

/// What the ticked compilers make of a profile.
#[derive(Default)]
struct Standing {
    is_unsupported: bool,
    reasons: Vec<String>,
}

impl NewPage<'_> {
    fn error_at(&self, field: &str) -> &str {
        self.error.as_ref().filter(|(at, _)| at == field).map_or("", |(_, message)| message)
    }

    fn standing(&self, profile: &BuiltIn) -> Standing {
        // Abilities are tried on generators, which `lto` is not for.
        if profile.name == "lto" && self.form.0.has("generator", PROGRAM) {
            return Standing::default();
        }
        let ticked = self
            .abilities
            .into_iter()
            .flatten()
            .filter(|ability| self.form.0.has("compilers", &ability.compiler.name));
        let mut standing = Standing::default();
        let mut refusals = 0;
        for Ability { compiler, unsupported, left_out } in ticked {
            let refusal = unsupported
                .get(&profile.name)
                .map(|why| why.lines().next().unwrap_or_default().to_owned());
            refusals += usize::from(refusal.is_some());
            let lacks = left_out.get(&profile.name).map(|members| {
                let names: Vec<&str> =
                    members.iter().filter_map(|member| member.split(' ').next()).collect();
                format!("goes without {}", names.join(", "))
            });
            standing.reasons.extend(
                refusal.or(lacks).map(|why| {
                    format!("{}: {}", compiler.name, report::text::shortened(&why, 130))
                }),
            );
        }
        Standing {
            is_unsupported: refusals > 0 && refusals == self.form.0.all("compilers").count(),
            ..standing
        }
    }
}

async fn preview(app: &App, form: &Form) -> Result<(Spec, Sketch), Problem> {
    let spec = form.spec()?;
    app.allow(&spec)?;
    let asked = spec.clone();
    let _turn = app.chart_turn().await;
    Ok((spec, engine::blocking(move || plan::sketch(asked)).await?))
}

fn render(
    app: &App,
    access: Access,
    form: &Form,
    preview: Result<(Spec, Sketch), Problem>,
) -> Result<Html<String>, Problem> {
    let abilities = app.abilities_so_far();
    let mut compilers = match abilities {
        Some(abilities) => abilities.iter().map(|ability| ability.compiler.name.clone()).collect(),
        None => engine::doctor::default_compiler_names(),
    };
    let others: Vec<String> = form
        .0
        .all("compilers")
        .map(str::to_owned)
        .filter(|name| !compilers.contains(name))
        .collect();
    compilers.extend(others);
    let error = preview.as_ref().err().map(|problem| {
        let line = problem.line.map(|line| format!("line {line}: ")).unwrap_or_default();
        (
            form.field_of(problem.field.as_deref().unwrap_or_default()),
            format!("{line}{}", problem.detail),
        )
    });
    let page = NewPage {
        form,
        may_change: access.may_change,
        allows_code: app.settings.allow_code,
        generator: form.generator().ok(),
        compilers,
        abilities,
        preview: preview.ok(),
        error,
        nonce: Some(form.0.get("nonce").to_owned())
            .filter(|nonce| !nonce.is_empty())
            .or_else(|| token::random().ok())
            .unwrap_or_default(),
    };
    Ok(Html(page.render()?))
}

/// Starts from the sweep `from`, from a `preset`, or else from a short first sweep.
pub async fn page(
    State(app): State<App>,
    Extension(access): Extension<Access>,
    RawQuery(query): RawQuery,
) -> Result<Html<String>, Problem> {
    let query = Pairs::of_form(query.unwrap_or_default().as_bytes());
    let mut spec = match (query.get("from"), Preset::named(query.get("preset"))) {
        ("", Some(preset)) => preset.spec(),
        ("", None) => Spec {
            generator: Some("leaf".to_owned()),
            profiles: ["ssp-strong", "clash"].map(String::from).to_vec(),
            params: [("n".to_owned(), Values::Stepped { from: 10, to: 4000, step: 10 })].into(),
            ..Spec::default()
        },
        (id, _) => {
            let (_, sweep) = app.engine.sweep(id).await?;
            sweep.check_may_run().map(|()| sweep.spec)?
        }
    };
    if spec.compilers.is_empty() {
        spec.compilers = engine::doctor::default_compiler_names();
    }
    let form = Form::of(&spec);
    render(&app, access, &form, preview(&app, &form).await)
}

async fn enqueue(app: &App, form: &Form, body: &[u8]) -> Result<Job, Problem> {
    let digest = format!("{:x}", Sha256::digest(body));
    let once = Some(Idempotency { key: format!("form {digest}"), digest })
        .filter(|_| !form.0.get("nonce").is_empty());
    if let Some(earlier) = app.engine.admit(once.as_ref()).await? {
        return Ok(earlier);
    }
    let (spec, _) = preview(app, form).await?;
    let sweep = app.prepare_sweep(spec).await?;
    Ok(app.engine.enqueue(&sweep.new_job(), once.as_ref()).await?)
}

pub async fn submit(
    State(app): State<App>,
    Extension(access): Extension<Access>,
    body: Bytes,
) -> Result<Response, Problem> {
    let form = Form(Pairs::of_form(&body));
    if form.0.has("action", "preview") {
        return Ok(render(&app, access, &form, preview(&app, &form).await)?.into_response());
    }
    Ok(match enqueue(&app, &form, &body).await {
        Ok(job) => Redirect::to(&link(&job)).into_response(),
        Err(problem) => {
            let status = StatusCode::from_u16(problem.status).unwrap_or_default();
            (status, Extension(Explained), render(&app, access, &form, Err(problem))?)
                .into_response()
        }
    })
}
