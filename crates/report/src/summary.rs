//! What a sweep of curves found: its answers, and on request each curve and finding.

use crate::article::{self, Article, Block, answers_text};
use crate::table::Table;
use crate::{Format, text};
use model::jobs::State;
use model::jobs::sweep::Summary;
use model::profile::CONTROL;
use model::sweep::answer::{Answer, AnswerKind};
use model::sweep::finding::{CurveSummary, Spot};
use model::sweep::row::Verdict;
use model::units::{self, count, counted};

/// The lines that the answers and the warnings may take in a brief summary.
const ANSWER_LINES: usize = 20;
const WARNING_LINES: usize = 6;
/// With more curves than this, a brief summary has no table.
const FEW_CURVES: usize = 6;

/// At most 40 lines, whatever the sweep's size.
pub fn brief(summary: &Summary) -> String {
    let conclusions = &summary.conclusions;
    let job = &summary.sweep.job;
    let answers = conclusions.answers.chunks(1).map(|one| answers_text(one, Format::Table));
    let warnings = conclusions.warnings.iter();
    let warnings =
        warnings.map(|warning| text::wrapped(&format!("Warning: {}", warning.text), "  "));
    let (answers, more_answers) = fitted(answers, ANSWER_LINES);
    let (warnings, more_warnings) = fitted(warnings, WARNING_LINES);
    let table = curves(&conclusions.curves);
    let left_out = [(more_answers, "more answer"), (more_warnings, "more warning")]
        .into_iter()
        .filter(|(number, _)| *number > 0)
        .map(|(number, noun)| counted(number as u64, noun));
    let more = units::joined(left_out.chain(["each curve's findings".to_owned()]));
    let parts = [
        format!("{}\n", text::shortened(&text::plain(&job.name), 100)),
        answers,
        if (1..=FEW_CURVES).contains(&table.rows.len()) {
            table.render(Format::Table)
        } else {
            String::new()
        },
        format!(
            "{warnings}{}\n`coalmine show {} --all` has {more}.\n",
            text::plain(&facts(summary)),
            job.id
        ),
    ];
    parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n")
}

/// As many whole paragraphs as fit, and how many are left. One that is too long by itself is cut.
fn fitted(paragraphs: impl Iterator<Item = String>, most_lines: usize) -> (String, usize) {
    let mut lines = Vec::new();
    let mut left = 0;
    for paragraph in paragraphs {
        left += usize::from(left > 0 || lines.len() + paragraph.lines().count() > most_lines);
        if left == 0 || lines.is_empty() {
            lines.extend(paragraph.lines().take(most_lines).map(|line| format!("{line}\n")));
        }
    }
    (lines.concat(), left)
}

pub fn whole(summary: &Summary, format: Format) -> String {
    let conclusions = &summary.conclusions;
    let mut blocks = vec![answers(summary)];
    blocks.extend(article::warnings(&conclusions.warnings));
    blocks.push(Block::Text(facts(summary)));
    let table = curves(&conclusions.curves);
    if !table.rows.is_empty() {
        blocks.push(Block::Table(table));
    }
    blocks.extend(control_line(&conclusions.curves).map(Block::Text));
    let findings = conclusions.findings.iter();
    blocks.push(Block::List(findings.map(|one| format!("{}: {}", one.curve, one.text)).collect()));
    Article { title: summary.sweep.job.name.clone(), blocks }.text(format, true)
}

/// The verdict of a gate comes first.
pub(crate) fn answers(summary: &Summary) -> Block {
    let gate = summary.gate.iter().map(|gate| Answer::new(AnswerKind::Result, gate.text.clone()));
    Block::Answers(gate.chain(summary.conclusions.answers.clone()).collect())
}

/// Which sweep it is, how far it has come, and where it ran.
pub(crate) fn facts(summary: &Summary) -> String {
    let sweep = &summary.sweep;
    let job = &summary.sweep.job;
    let variants = match job.state {
        State::Done => counted(job.variants, "variant"),
        state => format!(
            "{state} at {} of {}, so provisional",
            count(job.variants_done),
            counted(job.variants, "variant")
        ),
    };
    let host = summary.hosts.first().map(|host| format!(", on {}", host.cpu)).unwrap_or_default();
    let revision = sweep.revision.as_ref().map(|revision| format!(", {}", revision.describe()));
    format!(
        "Sweep {}: {variants}, seed {}{host}{}",
        job.id,
        sweep.seed,
        revision.unwrap_or_default()
    )
}

/// A line for each curve but the controls.
pub fn curves(curves: &[CurveSummary]) -> Table {
    let compared = curves.iter().filter(|summary| summary.curve.profile != CONTROL);
    Table::new(["curve", "overhead of a call [95%]", "points"], compared.map(curve_row))
}

fn curve_row(summary: &CurveSummary) -> [String; 3] {
    [text::shortened(&summary.curve.to_string(), 60), cost(summary), summary.tally()]
}

fn cost_at(spot: &Spot) -> String {
    match spot.ns.map(|ns| ns.as_time()) {
        Some((time, unit)) => format!("{}{unit} at {}", time.signed_value(), spot.at),
        None => format!("same code at {}", spot.at),
    }
}

/// A curve's mean, or its ends where no mean can stand for it.
fn cost(summary: &CurveSummary) -> String {
    match (&summary.spots[..], summary.mean_pct, summary.mean_ns) {
        ([first, .., last], ..) => format!("{} to {}", cost_at(first), cost_at(last)),
        (_, Some(pct), Some(ns)) if !ns.holds(0.0) && ns.value * pct.value > 0.0 => {
            let (time, unit) = ns.as_time();
            format!("{}, or {}{unit}", pct.describe("%"), time.signed_value())
        }
        (_, pct, _) => pct.map(|pct| pct.describe("%")).unwrap_or_default(),
    }
}

/// How the controls fared, whose true overhead is zero.
pub fn control_line(curves: &[CurveSummary]) -> Option<String> {
    let controls: Vec<_> =
        curves.iter().filter(|summary| summary.curve.profile == CONTROL).collect();
    let mut points = 0;
    let mut wrong = 0;
    for (verdict, &count) in controls.iter().flat_map(|control| &control.verdicts) {
        points += u64::from(count);
        if matches!(verdict, Verdict::Slower | Verdict::Faster) {
            wrong += u64::from(count);
        }
    }
    let furthest = controls
        .iter()
        .filter_map(|control| Some(control.mean_pct?.value.abs()))
        .reduce(f64::max)?;
    let points = counted(points, "point");
    let furthest = units::rounded(furthest);
    Some(format!(
        "Controls: {} of {points} called slower or faster; means within {furthest}% of zero.",
        count(wrong)
    ))
}
