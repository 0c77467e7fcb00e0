//! Results as HTML: parts that the dashboard shows, and whole reports that need no other file.

use crate::chart::{self, Drawing, Plot, Theme};
use askama::Template;
use model::explanation::{Explanation, Side, Slot, SlotKind};
use model::job::Summary;
use model::study::{Experiment, Study};

pub const STYLE: &str = include_str!("../../../templates/static/style.css");

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Chart(#[from] chart::Error),
    #[error("cannot write the page: {0}")]
    Template(#[from] askama::Error),
}

#[derive(Template)]
#[template(path = "report/page.html")]
struct Report<'a> {
    title: &'a str,
    body: String,
}

#[derive(Template)]
#[template(path = "report/sweep.html")]
struct SweepPart<'a> {
    summary: &'a Summary,
    chart: String,
}

#[derive(Template)]
#[template(path = "report/explanation.html")]
struct ExplanationPart<'a> {
    explanation: &'a Explanation,
    chart: String,
    code: String,
}

#[derive(Template)]
#[template(path = "report/code.html")]
struct CodePart<'a> {
    sides: [(&'a str, &'a Side); 2],
}

#[derive(Template)]
#[template(path = "report/study.html")]
struct StudyPart<'a> {
    study: &'a Study,
    /// Each with its chart.
    hypotheses: Vec<(&'a Experiment, String)>,
    pairs: Vec<(&'a Experiment, String)>,
}

/// A chart in both themes, of which the style sheet shows one.
fn themed<D: Drawing>(draw: impl Fn(Theme) -> D) -> Result<String, Error> {
    let [light, dark] = [Theme::Light, Theme::Dark].map(|theme| chart::svg(&draw(theme)));
    Ok(format!(
        r#"<div class="chart light">{}</div><div class="chart dark">{}</div>"#,
        light?, dark?
    ))
}

/// The style sheet's class for a part of a frame.
fn slot_class(slot: &Slot) -> &'static str {
    match slot.kind {
        SlotKind::ReturnAddress => "return",
        SlotKind::Canary => "canary",
        SlotKind::Array => "array",
        SlotKind::Value => "value",
        SlotKind::SavedRegister | SlotKind::Other => "other",
    }
}

/// Two frames and two listings, side by side.
pub fn code_part(sides: [(&str, &Side); 2]) -> Result<String, Error> {
    Ok(CodePart { sides }.render()?)
}

pub fn explanation_part(explanation: &Explanation) -> Result<String, Error> {
    let sides = crate::explanation::sides(explanation);
    let chart = themed(|theme| crate::explanation::figure(explanation, theme))?;
    Ok(ExplanationPart { explanation, chart, code: code_part([sides[0], sides[1]])? }.render()?)
}

pub fn study_part(study: &Study) -> Result<String, Error> {
    fn charted(experiments: &[Experiment]) -> Result<Vec<(&Experiment, String)>, Error> {
        let chart = |experiment| {
            themed(|theme| crate::study::figure(std::slice::from_ref(experiment), theme))
        };
        experiments.iter().map(|experiment| Ok((experiment, chart(experiment)?))).collect()
    }
    Ok(StudyPart { study, hypotheses: charted(&study.hypotheses)?, pairs: charted(&study.pairs)? }
        .render()?)
}

pub fn sweep(summary: &Summary, plot: &Plot) -> Result<String, Error> {
    let body = SweepPart { summary, chart: chart::svg(plot)? }.render()?;
    Ok(Report { title: &summary.sweep.job.name, body }.render()?)
}

pub fn explanation(explanation: &Explanation) -> Result<String, Error> {
    Ok(Report {
        title: &crate::explanation::title(explanation),
        body: explanation_part(explanation)?,
    }
    .render()?)
}

pub fn study(study: &Study) -> Result<String, Error> {
    Ok(Report { title: "Why protected code can be faster", body: study_part(study)? }.render()?)
}
