//! The page on which a sweep is put together. Its script posts it at each change, for a preview.

use super::common::link;
use super::form::{Checked, Form, OWN, PROGRAM, SPEC};
use super::sweep::SCREEN;
use crate::app::App;
use crate::guard::Access;
use crate::pairs::Pairs;
use crate::problem::{Explained, Problem};
use crate::token;
use askama::Template;
use axum::Extension;
use axum::body::Bytes;
use axum::extract::{RawQuery, State};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{Html, IntoResponse, Redirect, Response};
use engine::jobs::JobKind;
use model::input::InputError;
use model::input::document::{Data, Document};
use model::jobs::Job;
use model::profile::{BUILT_IN, BuiltIn, Opt};
use model::subject::generator::Generator;
use model::subject::param::Value;
use model::sweep::build::Ability;
use model::sweep::preset::{PRESETS, Preset};
use model::sweep::spec::{Effort, Spec};
use sha2::{Digest, Sha256};
use std::sync::Arc;
use store::Idempotency;
use strum::VariantNames;

/// What the form starts from: a short first sweep, or the outline of a program's.
const FIRST_SWEEP: &str = include_str!("../../../../templates/pages/first-sweep.toml");
const FIRST_PROGRAM: &str = include_str!("../../../../templates/pages/first-program.toml");

#[derive(Template)]
#[template(path = "pages/new.html")]
struct NewPage<'a> {
    form: &'a Form,
    may_change: bool,
    allows_code: bool,
    has_cluster: bool,
    generator: Option<Generator>,
    abilities: Option<&'a Vec<Ability>>,
    checked: Checked,
    /// Makes a second click on the button harmless.
    nonce: String,
}

/// Whether the ticked compilers support a profile.
#[derive(Default)]
struct Support {
    is_unsupported: bool,
    reasons: Vec<String>,
}

impl NewPage<'_> {
    fn error_count(&self) -> u64 {
        self.checked.errors.len() as u64
    }

    fn error_at(&self, field: &str) -> &str {
        self.checked.errors.get(field).map_or("", String::as_str)
    }

    /// The boxes of a parameter that has a few values to choose from, and any others that it was given.
    fn choices(&self, name: &str) -> Option<Vec<String>> {
        let known = self.generator.as_ref()?.params.get(name)?.one_of.as_ref()?;
        let all = known.iter().map(Value::to_string).chain(self.param(name));
        Some(all.collect::<indexmap::IndexSet<String>>().into_iter().collect::<Vec<_>>())
    }

    fn param(&self, name: &str) -> Vec<String> {
        let field = format!("params.{name}");
        self.form.values.all(&field).filter(|value| !value.is_empty()).map(str::to_owned).collect()
    }

    /// Those that were found, less any that is another's alias, and all that are ticked.
    fn compilers(&self) -> Vec<String> {
        let found = match self.abilities {
            Some(abilities) => {
                abilities.iter().map(|ability| ability.compiler.name.clone()).collect()
            }
            None => engine::doctor::default_compiler_names(),
        };
        let ticked = self.form.values.all("compilers").map(str::to_owned);
        found
            .into_iter()
            .chain(ticked)
            .collect::<indexmap::IndexSet<String>>()
            .into_iter()
            .collect()
    }

    fn bundle(&self) -> Option<&String> {
        bundle(&self.checked.sound.as_ref()?.0)
    }

    fn support(&self, profile: &BuiltIn) -> Support {
        // Abilities are tried on generators, which some settings are not for.
        let needs_a_program = profile
            .settings
            .keys()
            .any(|setting| setting.is_for_programs() || setting.is_for_cxx());
        if needs_a_program && self.form.is_program() {
            return Support::default();
        }
        let ticked = self
            .abilities
            .into_iter()
            .flatten()
            .filter(|ability| self.form.values.has("compilers", &ability.compiler.name));
        let mut support = Support::default();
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
            support.reasons.extend(
                refusal.or(lacks).map(|why| {
                    format!("{}: {}", compiler.name, report::text::shortened(&why, 130))
                }),
            );
        }
        Support {
            is_unsupported: refusals > 0 && refusals == self.form.values.all("compilers").count(),
            ..support
        }
    }
}

fn is_built_in(name: &str) -> bool {
    Generator::built_in().any(|generator| generator.name == name)
}

fn is_a_built_in_profile(name: &str) -> bool {
    BUILT_IN.iter().any(|profile| profile.name == name)
}

/// The first of a spec's profiles that can be split.
fn bundle(spec: &Spec) -> Option<&String> {
    spec.profiles.iter().find(|profile| spec.can_split(profile))
}

/// Makes a form and checks it where that may block.
async fn checked(app: &App, make: impl FnOnce() -> Form + Send + 'static) -> (Arc<Form>, Checked) {
    let _permit = app.chart_permit().await;
    let app = app.clone();
    engine::blocking(move || {
        let form = make();
        let checked = form.check(&app);
        (Arc::new(form), checked)
    })
    .await
}

fn render(
    app: &App,
    access: Access,
    form: &Form,
    checked: Checked,
    nonce: &str,
) -> Result<Html<String>, Problem> {
    let page = NewPage {
        form,
        may_change: access.may_change,
        allows_code: app.settings.allow_code,
        has_cluster: app.settings.slurm.is_some(),
        generator: form.generator(),
        abilities: app.abilities_so_far(),
        checked,
        nonce: if nonce.is_empty() {
            token::random().unwrap_or_default()
        } else {
            nonce.to_owned()
        },
    };
    Ok(Html(page.render()?))
}

/// Starts from the sweep `from`, from a `preset`, or from the outline of a `program`.
pub async fn page(
    State(app): State<App>,
    Extension(access): Extension<Access>,
    RawQuery(query): RawQuery,
) -> Result<Html<String>, Problem> {
    let query = Pairs::of_form(query.unwrap_or_default().as_bytes());
    let text = match (query.get("from"), Preset::named(query.get("preset"))) {
        ("", Some(preset)) => preset.text.to_owned(),
        ("", None) if query.get("program").is_empty() => FIRST_SWEEP.to_owned(),
        ("", None) => FIRST_PROGRAM.to_owned(),
        (id, _) => app.engine.sweep(id).await?.1.spec_to_repeat()?.to_toml(),
    };
    let (form, checked) = checked(&app, move || Form::of(&text)).await;
    render(&app, access, &form, checked, "")
}

async fn enqueue(app: &App, spec: Spec, posted: &Pairs) -> Result<Job, Problem> {
    let digest = format!("{:x}", Sha256::digest(posted.encoded()));
    let has_nonce = !posted.get("nonce").is_empty();
    let idempotency = has_nonce.then(|| Idempotency { key: format!("form {digest}"), digest });
    if let Some(earlier) = app.engine.admit(idempotency.as_ref()).await? {
        return Ok(earlier);
    }
    let job = if posted.has("action", "split") {
        let profile =
            bundle(&spec).ok_or_else(|| InputError::field("profiles", "tick a bundle to split"))?;
        let mut request = Document::of_fields([("kind", "split"), ("profile", profile)]);
        let spec: Data = Document::of(&spec).root().node.data.clone();
        request.set(&["spec"], spec);
        app.prepare(move |preparation| preparation.prepare(&request)).await?
    } else {
        app.prepare_sweep(spec).await?.new_job()
    };
    Ok(app.engine.enqueue(&job, idempotency.as_ref()).await?)
}

pub async fn submit(
    State(app): State<App>,
    Extension(access): Extension<Access>,
    headers: HeaderMap,
    body: Bytes,
) -> Result<Response, Problem> {
    let posted = Pairs::of_form(&body);
    let (typed, may_read_files) = (posted.clone(), app.settings.allow_code);
    let (form, mut checked) = checked(&app, move || Form::read(&typed, may_read_files)).await;
    let is_preview = posted.has("action", "preview");
    if !is_preview && let Some((spec, _)) = checked.sound.clone() {
        match enqueue(&app, spec, &posted).await {
            Ok(job) => return Ok(Redirect::to(&link(&job)).into_response()),
            Err(problem) => checked = form.refuse(problem),
        }
    }
    // To the page's script, a form with its errors is the answer that it asked for.
    let status =
        if is_preview || headers.contains_key(SCREEN) { StatusCode::OK } else { checked.status };
    let page = render(&app, access, &form, checked, posted.get("nonce"))?;
    Ok((status, Extension(Explained), page).into_response())
}
