//! An explanation as text and as a figure.

use crate::Format;
use crate::article::paragraph;
use crate::chart::{Figure, Pane, Quantity, Series, Theme};
use crate::listing::aligned;
use crate::table::{Table, or_empty};
use model::jobs::explain::{AtOffset, Explanation, Line, Side, Slot};
use model::subject::param::describe;
use model::sweep::row::Interval;
use model::units;

/// Lines of assembly that are shown unless all are asked for.
const MOST_LINES: usize = 60;
const MOST_SLOTS: usize = 24;

pub fn title(explanation: &Explanation) -> String {
    let row = &explanation.variant;
    format!(
        "{} -{} {} against {}, at {}",
        row.compiler,
        row.opt,
        row.profile,
        row.baseline,
        describe(&row.params)
    )
}

/// The baseline, the protected code and any placebo, with their names.
pub fn sides(explanation: &Explanation) -> Vec<(&str, &Side)> {
    let row = &explanation.variant;
    let evidence = &explanation.evidence;
    let placebo = evidence.placebo.as_ref().map(|side| ("placebo", side));
    [(&*row.baseline, &evidence.baseline), (&*row.profile, &evidence.protected)]
        .into_iter()
        .chain(placebo)
        .collect()
}

/// Each line has a name, the overhead in percent, and the overhead for a call.
pub fn parts(explanation: &Explanation) -> Vec<[String; 3]> {
    let row = &explanation.variant;
    let split = &explanation.split;
    let total = format!("total, in {} stand-alone programs a side", explanation.evidence.layouts);
    let mut lines = Vec::new();
    if let Some((pct, ns)) = row.pct().zip(row.difference()) {
        lines.push(["in the sweep".to_owned(), pct.describe("%"), ns.describe_time()]);
    }
    for (name, part) in [
        (total.as_str(), Some(split.total)),
        ("check: the protection's own instructions", split.check),
        ("rest: code size, placement and frame", split.rest),
    ] {
        if let Some(part) = part {
            lines.push([name.to_owned(), part.pct().describe("%"), part.ns().describe_time()]);
        }
    }
    lines
}

/// Each line has a side's name, and its instructions and two kinds of misses for one call.
pub fn counts(explanation: &Explanation) -> Vec<[String; 4]> {
    let mut lines = Vec::new();
    for (name, side) in sides(explanation) {
        let Some(counts) = side.counts else { continue };
        lines.push([
            name.to_owned(),
            units::trimmed(counts.instructions),
            counts.l1_data_misses.map(units::trimmed).unwrap_or_default(),
            counts.last_level_misses.map(units::trimmed).unwrap_or_default(),
        ]);
    }
    lines
}

pub fn text(explanation: &Explanation, format: Format, is_whole: bool) -> String {
    let split = Table::new(["", "overhead [95%]", "a call"], parts(explanation));
    if format == Format::Csv {
        return split.render(format);
    }
    let by_code = sparklines(explanation, "time by code offset, 0 to 63", by_code_offset);
    let by_stack = sparklines(explanation, "time by stack offset, 0 to 4 KiB", by_stack_offset);
    let mut blocks = vec![
        paragraph("", &title(explanation), format),
        paragraph("", &explanation.conclusion, format),
        split.render(format),
        by_code.render(format),
        by_stack.render(format),
        frames(explanation).render(format),
        assembly(explanation, format, is_whole),
    ];
    let counts = counts(explanation);
    if !counts.is_empty() {
        let header = ["for a call", "instructions", "L1 data misses", "last-level misses"];
        blocks.push(Table::new(header, counts).render(format));
    }
    let mut notes = vec![&explanation.evidence.counts_note, &explanation.evidence.placebo_note];
    notes.extend(explanation.warnings.iter().map(|warning| &warning.text));
    blocks.push(notes.into_iter().map(|note| paragraph("", note, format)).collect());
    blocks.join("\n")
}

fn slot_cell(slot: Option<&Slot>) -> String {
    slot.map(|slot| format!("{:>7}  {}, {}", slot.offset, slot.kind, slot.bytes))
        .unwrap_or_default()
}

fn frames(explanation: &Explanation) -> Table {
    let row = &explanation.variant;
    let before = &explanation.evidence.baseline.slots;
    let after = &explanation.evidence.protected.slots;
    let shown = before.len().max(after.len()).min(MOST_SLOTS);
    Table::new(
        [&format!("frame of {}", row.baseline), &format!("frame of {}", row.profile)],
        (0..shown).map(|index| [slot_cell(before.get(index)), slot_cell(after.get(index))]),
    )
}

fn line_cell(line: Option<&Line>) -> String {
    line.map(|line| format!("{:3x}  {}", line.offset, line.text)).unwrap_or_default()
}

fn assembly(explanation: &Explanation, format: Format, is_whole: bool) -> String {
    let row = &explanation.variant;
    let evidence = &explanation.evidence;
    let listing = aligned(&evidence.baseline.assembly, &evidence.protected.assembly);
    let shown = if is_whole { listing.len() } else { MOST_LINES };
    let lines = listing.iter().take(shown).map(|&[left, right]| {
        [line_cell(left), line_cell(right), or_empty(right.and_then(|line| line.mark))]
    });
    let mut text = Table::new([&row.baseline, &row.profile, ""], lines).render(format);
    if listing.len() > shown {
        let left_out = listing.len() - shown;
        let note = format!("{left_out} more lines are shown by `coalmine show ID --all`.");
        text += &paragraph("", &note, format);
    }
    text
}

/// Picks a side's times: by the offset of its code, or by that of its stack.
type Times = fn(&Side) -> &[AtOffset];

fn by_code_offset(side: &Side) -> &[AtOffset] {
    &side.by_code_offset
}

fn by_stack_offset(side: &Side) -> &[AtOffset] {
    &side.by_stack_offset
}

fn time_range<'a>(times: impl IntoIterator<Item = &'a AtOffset>) -> (f64, f64) {
    times
        .into_iter()
        .fold((f64::INFINITY, 0.0), |(low, high), at| (low.min(at.ns), high.max(at.ns)))
}

/// All sides share one scale, which spans at least a tenth of the time so that noise stays flat.
fn sparklines(explanation: &Explanation, heading: &str, times_of: Times) -> Table {
    const BARS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
    let sides = sides(explanation);
    let (low, high) = time_range(sides.iter().flat_map(|(_, side)| times_of(side)));
    let span = (high - low).max(low / 10.0);
    let mut lines = Vec::new();
    for (name, side) in sides {
        let times = times_of(side);
        let mut bars = String::new();
        for at in times {
            let bar = BARS[((at.ns - low) / span * 7.0).round() as usize];
            bars.extend(std::iter::repeat_n(bar, 64 / times.len().clamp(1, 64)));
        }
        let (least, most) = time_range(times);
        let range = format!("{} to {}", units::time(least), units::time(most));
        lines.push([name.to_owned(), bars, range]);
    }
    Table::new(["", heading, ""], lines)
}

fn pane(explanation: &Explanation, title: &str, x_title: &str, times_of: Times) -> Pane {
    let mut series = Vec::new();
    for (name, side) in sides(explanation) {
        let points =
            times_of(side).iter().map(|at| (at.offset.into(), Interval::around(at.ns, 0.0)));
        series.push(Series { name: name.to_owned(), points: points.collect() });
    }
    Pane {
        title: title.to_owned(),
        x_title: x_title.to_owned(),
        levels: Vec::new(),
        y_title: "least time per call".to_owned(),
        y: Quantity::Time,
        series,
    }
}

pub fn figure(explanation: &Explanation, theme: Theme) -> Figure {
    let code_title = "the function's offset in a cache line (bytes)";
    let stack_title = "stack moved down by (bytes)";
    let panes = vec![
        pane(explanation, "Time against code offset", code_title, by_code_offset),
        pane(explanation, "Time against stack offset", stack_title, by_stack_offset),
    ];
    Figure { panes, baseline: Some(explanation.variant.baseline.clone()), theme }
}
