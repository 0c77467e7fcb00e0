//! One variant: its C, commands, assembly, frame and samples, and its explanation.

use super::common::Page;
use super::job::Status;
use crate::app::App;
use crate::guard::Access;
use crate::problem::Problem;
use askama::Template;
use axum::Extension;
use axum::extract::{Path, State};
use axum::response::Html;
use engine::sweep::read::Detail;
use model::jobs::Job;
use model::sweep::Sweep;
use model::sweep::filter::Filter;
use model::sweep::row::Row;
use report::html;
use report::row::quantity;
use std::sync::Arc;

#[derive(Template)]
#[template(path = "pages/variant.html")]
struct VariantPage<'a> {
    may_change: bool,
    job: &'a Job,
    detail: &'a Detail,
    row: &'a Row,
    /// The same point under the other profiles.
    siblings: Vec<(u32, &'a str)>,
    /// As HTML, or why there is none.
    code: Option<Result<String, NoAssembly>>,
    samples: Option<String>,
    /// Why it cannot be explained.
    explain_error: Option<String>,
    budget_pct: f64,
    explaining: Option<Status<'a>>,
    explanation: Option<String>,
}

#[derive(Debug, thiserror::Error)]
enum NoAssembly {
    #[error("This sweep has code of its own, which is compiled only for those who are signed in.")]
    NotSignedIn,
    #[error("There is no assembly to show: {0}")]
    Failed(engine::Error),
}

impl VariantPage<'_> {
    /// What only a program's row has, by name.
    fn details(&self) -> Vec<(&str, String)> {
        let row = self.row;
        let Some(fields) = &row.program else { return Vec::new() };
        // A time is shown elsewhere on the page.
        let value = if row.unit == "ns" { None } else { row.value };
        let all = [
            (&*row.metric, quantity(value, &row.unit)),
            ("baseline", quantity(fields.baseline_value, &row.unit)),
            ("timing", fields.timing.to_string()),
            (
                "undisturbed check [95%]",
                fields.undisturbed().map(|pct| pct.describe("%")).unwrap_or_default(),
            ),
            ("CPU time", quantity(fields.cpu_ns, "ns")),
            ("peak memory", fields.peak_bytes.map(|bytes| bytes.to_string()).unwrap_or_default()),
            ("instructions", fields.instructions.map(model::units::rounded).unwrap_or_default()),
            ("functions with a canary", share(fields.canary_pct)),
            ("calls fortified", share(fields.fortified_pct)),
        ];
        all.into_iter().filter(|(_, value)| !value.is_empty()).collect()
    }

    fn is_explaining(&self) -> bool {
        self.explaining.as_ref().is_some_and(|status| status.job.state.is_active())
    }
}

fn share(pct: Option<f64>) -> String {
    pct.map(|pct| format!("{pct:.0}%")).unwrap_or_default()
}

/// The assembly is not stored, so the variant is compiled again.
async fn code(
    app: &App,
    access: Access,
    sweep: &Sweep,
    row: &Row,
) -> Result<Result<String, NoAssembly>, Problem> {
    if !access.may_change && app.allow(&sweep.spec).is_err() {
        return Ok(Err(NoAssembly::NotSignedIn));
    }
    let sweep = sweep.clone();
    let asked = row.clone();
    let [baseline, protected] =
        match app.with_compilers(move |_| engine::jobs::explain::look(&sweep, &asked)).await {
            Ok(sides) => sides,
            Err(error) => return Ok(Err(NoAssembly::Failed(error))),
        };
    let row = row.clone();
    let drawn = engine::blocking(move || {
        let sides = [(&*row.baseline, &baseline), (&*row.profile, &protected)];
        let shown = if row.profile == row.baseline { &sides[1..] } else { &sides[..] };
        html::code_part(shown)
    });
    Ok(Ok(drawn.await?))
}

fn samples(detail: &Detail) -> Result<Option<String>, Problem> {
    let Detail { row, samples, baseline_samples, .. } = detail;
    let Some(samples) = samples else { return Ok(None) };
    if row.unit != "ns" {
        return Ok(None);
    }
    let mut sides = Vec::new();
    if row.profile != row.baseline
        && let Some(baseline) = baseline_samples
    {
        sides.push((&*row.baseline, baseline));
    }
    sides.push((&*row.profile, samples));
    Ok(Some(html::pictures(report::samples::figure(&sides, &row.baseline))?))
}

pub async fn page(
    State(app): State<App>,
    Extension(access): Extension<Access>,
    Path((id, variant)): Path<(String, String)>,
) -> Page {
    let (job, sweep) = app.engine.sweep(&id).await?;
    let detail = Arc::new(app.engine.variant(&id, &variant).await?);
    let row = &detail.row;
    let may_change = access.may_change;
    let explain_error = match app
        .engine
        .explain_input(&id, Filter { variant: row.number(), ..Filter::default() })
        .await
    {
        Ok(_) => app.allow(&sweep.spec).err().map(|error| error.to_string()),
        Err(error) => Some(error.to_string()),
    };
    let explaining = app.engine.explanation_of(&job.id, row).await?;
    let explanation = match app.engine.finished_explanation_of(&job.id, row).await? {
        Some(job) => app.engine.product(&job).await?,
        None => None,
    };
    let drawn = detail.clone();
    let page = VariantPage {
        may_change,
        job: &job,
        detail: &detail,
        row,
        siblings: sweep.siblings(row.number().unwrap_or_default()),
        code: if row.program.is_some() {
            None
        } else {
            Some(code(&app, access, &sweep, row).await?)
        },
        samples: engine::blocking(move || samples(&drawn)).await?,
        explain_error,
        budget_pct: sweep.spec.budget_pct.unwrap_or(1.0),
        explaining: explaining.as_ref().map(|job| Status { job, may_change }),
        explanation: match explanation {
            Some(product) => product.part_beside_variant().await?,
            None => None,
        },
    };
    Ok(Html(page.render()?))
}
