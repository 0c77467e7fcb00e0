//! A study as text and as figures.

use crate::chart::{Figure, Pane, Quantity, Series, Theme};
use crate::table::Table;
use crate::{Format, text};
use indexmap::IndexSet;
use model::jobs::study::{Arm, Experiment, Study};

pub const NO_PAIRS: &str = "Fewer than two factors are supported, so there are no pairs to test.";

pub fn text(study: &Study, format: Format) -> String {
    let experiments = study.hypotheses.iter().chain(&study.pairs);
    if format != Format::Table {
        let table = Table::new(["hypothesis", "outcome", "evidence"], experiments.map(table_row));
        return match format {
            Format::Markdown => {
                format!("{}\n\n{}", text::markdown(&study.headline), table.render(format))
            }
            _ => table.render(format),
        };
    }
    let answer = text::wrapped(&study.headline, "");
    let entries: String = experiments.map(entry).collect();
    let mut notes = String::new();
    if study.pairs.is_empty() {
        notes += &text::wrapped(NO_PAIRS, "");
    }
    for warning in &study.warnings {
        notes += &text::wrapped(&warning.text, "");
    }
    format!("{answer}\n{entries}\n{notes}")
}

fn table_row(found: &Experiment) -> [String; 3] {
    [found.name.clone(), found.judgement.outcome.to_string(), found.judgement.text.clone()]
}

fn entry(found: &Experiment) -> String {
    let indented = textwrap::Options::new(100).initial_indent("  ").subsequent_indent("  ");
    let evidence = textwrap::fill(&text::plain(&found.judgement.text), indented);
    format!("{}: {}\n{evidence}\n", found.name, found.judgement.outcome)
}

fn series(arm: &Arm, labels: &IndexSet<&String>) -> Series {
    let points = arm.levels.iter().map(|level| {
        let x = labels.get_index_of(&level.label).unwrap_or_default();
        (x as f64, level.pct)
    });
    Series { name: arm.name.clone(), points: points.collect() }
}

fn pane(experiment: &Experiment) -> Pane {
    let labels: IndexSet<&String> =
        experiment.arms.iter().flat_map(|arm| &arm.levels).map(|level| &level.label).collect();
    Pane {
        title: format!("{}: {}", experiment.name, experiment.judgement.outcome),
        x_title: String::new(),
        y_title: "overhead of ssp-strong".to_owned(),
        y: Quantity::Percent,
        series: experiment.arms.iter().map(|arm| series(arm, &labels)).collect(),
        levels: labels.into_iter().cloned().collect(),
    }
}

pub fn figure(experiments: &[Experiment], theme: Theme) -> Figure {
    Figure { panes: experiments.iter().map(pane).collect(), baseline: None, theme }
}
