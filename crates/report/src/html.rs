//! Results as HTML: parts that the dashboard shows, and whole reports that need no other file.

use crate::article::{Article, Block};
use crate::chart::{self, Chart, Drawing, Figure, Plot, Theme, View};
use crate::listing::{self, ListingRow};
use askama::Template;
use model::jobs::explain::{Explanation, Line, Side, Slot, SlotKind};
use model::jobs::study::{Experiment, Study};
use model::jobs::sweep::Summary;
use std::sync::LazyLock;

pub static STYLE: LazyLock<String> = LazyLock::new(|| {
    include_str!("../../../templates/static/style.css").to_owned() + &chart::style_sheet()
});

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
    plot: &'a Plot,
    /// Each has its title and its SVG.
    tiles: Vec<(String, String)>,
}

#[derive(Template)]
#[template(path = "report/explanation.html")]
struct ExplanationPart<'a> {
    explanation: &'a Explanation,
    cause: String,
    code: String,
}

#[derive(Template)]
#[template(path = "report/cause.html")]
struct CausePart<'a> {
    explanation: &'a Explanation,
    chart: String,
}

#[derive(Template)]
#[template(path = "report/code.html")]
struct CodePart<'a> {
    sides: &'a [(&'a str, &'a Side)],
    listing: Vec<[Option<&'a Line>; 2]>,
}

#[derive(Template)]
#[template(path = "report/study.html")]
struct StudyPart<'a> {
    study: &'a Study,
    /// Each with its chart.
    hypotheses: Vec<(&'a Experiment, String)>,
    pairs: Vec<(&'a Experiment, String)>,
}

#[derive(Template)]
#[template(path = "report/article.html")]
struct ArticlePart<'a> {
    blocks: &'a [Block],
}

#[derive(Template)]
#[template(path = "report/program.html")]
struct ProgramPart<'a> {
    summary: &'a Summary,
    body: String,
}

/// The most rows that one table of an article shows.
const MOST_ROWS: usize = 500;

fn svg(chart: &Chart) -> Result<String, chart::Error> {
    chart::svg(&**chart)
}

pub fn blocks(blocks: &[Block]) -> Result<String, Error> {
    Ok(ArticlePart { blocks }.render()?)
}

pub fn article_part(article: &Article) -> Result<String, Error> {
    blocks(&article.blocks)
}

pub fn article(article: &Article) -> Result<String, Error> {
    Ok(Report { title: &article.title, body: article_part(article)? }.render()?)
}

pub fn program(summary: &Summary, rows: &[model::sweep::row::Row]) -> Result<String, Error> {
    let mut all = crate::program::article(summary, rows).blocks;
    // The charts follow the answers. A suite's one chart is in its article already.
    if !summary.sweep.spec.program.is_suite() {
        let view = View { is_whole: true, ..View::default() };
        let charts = crate::forests::charts(summary, rows, &view);
        all.splice(1..1, charts.into_iter().map(Block::Chart));
    }
    let body = blocks(&all)?;
    Ok(Report { title: &summary.sweep.job.name, body: ProgramPart { summary, body }.render()? }
        .render()?)
}

/// A chart as a part of a page. The style sheet turns it dark where the page is.
pub fn picture(drawing: &dyn Drawing) -> Result<String, Error> {
    Ok(format!(r#"<div class="chart" tabindex="0">{}</div>"#, chart::svg(drawing)?))
}

/// Each pane as a chart of its own, so that they stack on a narrow screen.
pub fn pictures(figure: Figure) -> Result<String, Error> {
    let mut charts = String::new();
    for pane in figure.panes {
        let baseline = figure.baseline.clone();
        charts += &picture(&Figure { panes: vec![pane], baseline, theme: Theme::Light })?;
    }
    Ok(format!(r#"<div class="pair">{charts}</div>"#))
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

/// The frames and listings of one side, or of two beside each other.
pub fn code_part(sides: &[(&str, &Side)]) -> Result<String, Error> {
    let listing = listing::aligned(&sides[0].1.assembly, &sides[sides.len() - 1].1.assembly);
    Ok(CodePart { sides, listing }.render()?)
}

/// An explanation without the frames and listings, which a variant's page has already.
pub fn cause_part(explanation: &Explanation) -> Result<String, Error> {
    let chart = pictures(crate::explanation::figure(explanation, Theme::Light))?;
    Ok(CausePart { explanation, chart }.render()?)
}

pub fn explanation_part(explanation: &Explanation) -> Result<String, Error> {
    let cause = cause_part(explanation)?;
    let code = code_part(&crate::explanation::sides(explanation)[..2])?;
    Ok(ExplanationPart { explanation, cause, code }.render()?)
}

fn with_charts(experiments: &[Experiment]) -> Result<Vec<(&Experiment, String)>, Error> {
    let mut charted = Vec::new();
    for experiment in experiments {
        let figure = crate::study::figure(std::slice::from_ref(experiment), Theme::Light);
        charted.push((experiment, picture(&figure)?));
    }
    Ok(charted)
}

pub fn study_part(study: &Study) -> Result<String, Error> {
    let hypotheses = with_charts(&study.hypotheses)?;
    let pairs = with_charts(&study.pairs)?;
    Ok(StudyPart { study, hypotheses, pairs }.render()?)
}

pub fn sweep(summary: &Summary, plot: &Plot) -> Result<String, Error> {
    let tiles = plot
        .tiles(chart::TILE_WIDTH)
        .into_iter()
        .map(|tile| Ok((tile.title(), chart::svg(&tile)?)));
    let body = SweepPart { summary, plot, tiles: tiles.collect::<Result<_, Error>>()? }.render()?;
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
