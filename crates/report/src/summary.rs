//! What a sweep found, in words and one table.

use crate::table::Table;
use crate::{Format, text};
use model::jobs::State;
use model::jobs::sweep::Summary;
use model::profile::CONTROL;
use model::sweep::finding::CurveSummary;
use model::sweep::row::Verdict;
use model::units::{self, count, counted};

const WIDTH: usize = 100;

/// How many lines each part may take.
#[derive(Clone, Copy)]
struct Room {
    curves: usize,
    findings: usize,
    warnings: usize,
}

/// At most 40 lines, whatever the sweep's size.
pub fn brief(summary: &Summary) -> String {
    let (text, is_cut) =
        write(summary, Format::Table, Room { curves: 16, findings: 10, warnings: 5 });
    let more =
        format!("`coalmine show {} --all` has what was left out here.\n", summary.sweep.job.id);
    if is_cut { text + &more } else { text }
}

pub fn whole(summary: &Summary, format: Format) -> String {
    write(summary, format, Room { curves: usize::MAX, findings: usize::MAX, warnings: usize::MAX })
        .0
}

/// The text, and whether anything had no room.
fn write(summary: &Summary, format: Format, room: Room) -> (String, bool) {
    let conclusions = &summary.conclusions;
    let (controls, compared): (Vec<_>, Vec<_>) =
        conclusions.curves.iter().partition(|summary| summary.curve.profile == CONTROL);
    let findings = match room.findings {
        usize::MAX => conclusions.findings.iter().collect(),
        _ => conclusions.ranked_findings(),
    };
    let findings =
        findings.into_iter().map(|finding| format!("{}: {}", finding.curve, finding.text));
    let warnings = conclusions.warnings.iter().map(|warning| format!("Warning: {}", warning.text));
    let (findings, findings_cut) = list(findings, format, room.findings);
    let (warnings, warnings_cut) = list(warnings, format, room.warnings);
    let mut figures = match compared.len() {
        0 => String::new(),
        _ => curves(most_telling(&compared, room.curves)).render(format),
    };
    if let Some(line) = control_line(&controls) {
        figures += &format!("{}{line}\n", if format == Format::Markdown { "\n" } else { "" });
    }
    let parts = [heading(summary, format), figures, findings, warnings];
    let parts: Vec<String> = parts.into_iter().filter(|part| !part.is_empty()).collect();
    (parts.join("\n"), compared.len() > room.curves || findings_cut || warnings_cut)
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

fn heading(summary: &Summary, format: Format) -> String {
    let job = &summary.sweep.job;
    let facts = facts(summary);
    match format {
        Format::Markdown => {
            let gate =
                summary.gate.as_ref().map(|gate| format!("{}\n\n", text::markdown(&gate.text)));
            format!(
                "## {}\n\n{}{}\n",
                text::markdown(&job.name),
                gate.unwrap_or_default(),
                text::markdown(&facts)
            )
        }
        _ => format!(
            "{}\n{}\n",
            text::shortened(&text::plain(&job.name), WIDTH),
            text::plain(&facts)
        ),
    }
}

/// The curves with the largest overheads, in their own order.
fn most_telling<'a>(curves: &[&'a CurveSummary], most: usize) -> Vec<&'a CurveSummary> {
    let size = |index: &usize| curves[*index].mean_pct.map_or(-1.0, |mean| mean.value.abs());
    let mut indices: Vec<usize> = (0..curves.len()).collect();
    indices.sort_by(|a, b| size(b).total_cmp(&size(a)));
    indices.truncate(most);
    indices.sort();
    indices.into_iter().map(|index| curves[index]).collect()
}

fn curves(curves: Vec<&CurveSummary>) -> Table {
    let row = |summary: &CurveSummary| {
        [
            text::shortened(&summary.curve.to_string(), 44),
            summary.mean_pct.map(|mean| mean.describe("%")).unwrap_or_default(),
            summary.mean_ns.map(|mean| signed_time(mean.value)).unwrap_or_default(),
            summary.tally(),
        ]
    };
    Table::new(["curve", "mean overhead [95%]", "a call", "points"], curves.into_iter().map(row))
}

pub fn signed_time(ns: f64) -> String {
    format!("{}{}", if ns < 0.0 { "-" } else { "+" }, units::time(ns.abs()))
}

/// How the controls fared, whose true overhead is zero.
pub fn control_line(controls: &[&CurveSummary]) -> Option<String> {
    let total = |wanted: &dyn Fn(&Verdict) -> bool| -> u64 {
        let verdicts = controls.iter().flat_map(|control| &control.verdicts);
        verdicts.filter(|(verdict, _)| wanted(verdict)).map(|(_, count)| u64::from(*count)).sum()
    };
    let furthest = controls
        .iter()
        .filter_map(|control| Some(control.mean_pct?.value.abs()))
        .reduce(f64::max)?;
    let wrong = total(&|verdict| matches!(verdict, Verdict::Slower | Verdict::Faster));
    let points = counted(total(&|_| true), "point");
    let furthest = units::rounded(furthest);
    Some(format!(
        "Controls: {} of {points} called slower or faster; means within {furthest}% of zero.",
        count(wrong)
    ))
}

fn list(items: impl Iterator<Item = String>, format: Format, most_lines: usize) -> (String, bool) {
    if format == Format::Markdown {
        return (items.map(|item| format!("- {}\n", text::markdown(&item))).collect(), false);
    }
    let mut lines = Vec::new();
    let mut is_cut = false;
    for item in items {
        let item = text::plain(&item);
        let wrapped = textwrap::wrap(&item, textwrap::Options::new(WIDTH).subsequent_indent("  "));
        is_cut |= lines.len() + wrapped.len() > most_lines;
        // An item is shown whole or not at all, unless it is too long even by itself.
        if !is_cut || lines.is_empty() {
            lines.extend(wrapped.iter().take(most_lines).map(|line| format!("{line}\n")));
        }
    }
    (lines.concat(), is_cut)
}
