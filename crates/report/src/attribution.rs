//! The functions that pay for a profile, as an article.

use crate::article::{self, Article, Block};
use crate::chart::{Forest, ForestRow, Histogram, Quantity, Spread, Theme};
use crate::listing::{self, SideBySide};
use crate::table::{Table, or_empty};
use model::jobs::attribution::{Attribution, FrameClass, FunctionCost, MeasuredCost, Sampling};
use model::units::{Bytes, count, counted, rounded, signed};

/// How many functions get a row of their own. More than the minimum do only if they pay.
const MIN_SHOWN: usize = 10;
const MAX_SHOWN: usize = 16;

pub fn article(found: &Attribution, theme: Theme) -> Article {
    let row = &found.variant;
    let mut blocks = vec![Block::lead(found.conclusion.clone())];
    match found.sampling {
        Some(sampling) => blocks.extend(measured(found, sampling, theme)),
        None => blocks.push(Block::Table(predicted(found))),
    }
    blocks.extend(article::warnings(&found.warnings));
    blocks.extend(listings(found));
    blocks.push(Block::Chart(Box::new(frames(found, theme))));
    let title = format!(
        "Who pays for {} {} in {}",
        row.opt.with(&row.compiler),
        row.profile,
        crate::row::label(row)
    );
    Article { title, blocks }
}

fn costs(found: &Attribution) -> impl Iterator<Item = (&FunctionCost, &MeasuredCost)> {
    found.functions.iter().filter_map(|function| Some((function, function.measured.as_ref()?)))
}

/// The functions that get a row of their own, the most expensive first, and the shares of the rest.
fn shown(found: &Attribution) -> (Vec<(&FunctionCost, &MeasuredCost)>, Vec<f64>) {
    let mut all: Vec<_> = costs(found).collect();
    all.sort_by_key(|(_, cost)| !cost.pays);
    let count = all.iter().filter(|(_, cost)| cost.pays).count().clamp(MIN_SHOWN, MAX_SHOWN);
    let rest = all.split_off(count.min(all.len()));
    all.sort_by(|(_, a), (_, b)| b.share.overhead_pct.total_cmp(&a.share.overhead_pct));
    (all, rest.iter().map(|(_, cost)| cost.share.overhead_pct).collect())
}

fn function_line(function: &FunctionCost, cost: &MeasuredCost) -> [String; 5] {
    [
        crate::text::shortened(&function.name, 60),
        cost.share.pct().describe(""),
        function.calls.map(count).unwrap_or_default(),
        cost.origin.to_string(),
        cost.changes.join(", "),
    ]
}

fn sum_line(name: String, points: String) -> [String; 5] {
    [name, points, String::new(), String::new(), String::new()]
}

fn measured(found: &Attribution, sampling: Sampling, theme: Theme) -> Vec<Block> {
    let (shown, rest) = shown(found);
    let mut lines: Vec<_> =
        shown.iter().map(|(function, cost)| function_line(function, cost)).collect();
    if !rest.is_empty() {
        let name = format!("{} more that it changes", count(rest.len() as u64));
        lines.push(sum_line(name, signed(rest.iter().sum())));
    }
    for part in &found.unplaced {
        lines.push(sum_line(format!("not placed: {}", part.name), part.share.pct().describe("")));
    }
    lines.push(sum_line("all together".to_owned(), found.measured_pct.describe("%")));
    let swept = found.variant.pct().map(|pct| {
        format!(" Its sweep, in which nothing was sampled, measured {}.", pct.describe("%"))
    });
    vec![
        Block::Chart(Box::new(ranking(found, &shown, theme))),
        Block::Table(Table::new(
            ["function", "points [95%]", "calls", "defined at", "what the profile did"],
            lines,
        )),
        Block::Text(format!(
            "A point is 1% of the baseline's time, and the functions' intervals hold all at once. Each side had about {} in {} and {}.{}",
            counted(sampling.samples, "sample"),
            counted(sampling.runs, "run"),
            counted(sampling.passes, "pass"),
            swept.unwrap_or_default()
        )),
    ]
}

fn ranking(found: &Attribution, shown: &[(&FunctionCost, &MeasuredCost)], theme: Theme) -> Forest {
    // What is not a finding is grey, like the control.
    let grey = model::profile::CONTROL;
    let functions = shown.iter().map(|(function, cost)| {
        let series = if cost.pays { "pays" } else { grey };
        ForestRow::new(&function.name, series, Ok(cost.share.pct()))
    });
    let unplaced = found.unplaced.iter().take(4);
    let unplaced = unplaced.map(|part| ForestRow::new(&part.name, grey, Ok(part.share.pct())));
    let groups = [
        ("functions", functions.collect()),
        ("not placed", unplaced.collect()),
        ("total", vec![ForestRow::new("all together", "total", Ok(found.measured_pct))]),
    ];
    Forest {
        title: format!("What each function pays for {}", found.variant.profile),
        x_title: "share of the baseline's time, with 95% intervals".to_owned(),
        groups: groups
            .into_iter()
            .filter(|(_, rows)| !rows.is_empty())
            .map(|(heading, rows)| (heading.to_owned(), rows))
            .collect(),
        limit: None,
        theme,
    }
}

/// Every function, with its figures as plain numbers.
pub fn csv(found: &Attribution) -> Option<Table> {
    found.sampling?;
    let header = [
        "function",
        "calls",
        "frame",
        "a call [95%]",
        "a run",
        "file",
        "line",
        "overhead_pct",
        "low_pct",
        "high_pct",
        "changes",
    ];
    Some(Table::new(header, costs(found).map(|(function, cost)| csv_line(function, cost))))
}

fn csv_line(function: &FunctionCost, cost: &MeasuredCost) -> [String; 11] {
    let [name, calls, frame, per_call, per_run] = times(function);
    [
        name,
        calls,
        frame,
        per_call,
        per_run,
        cost.origin.file.clone().unwrap_or_default(),
        or_empty(cost.origin.line),
        cost.share.overhead_pct.to_string(),
        cost.share.low_pct.to_string(),
        cost.share.high_pct.to_string(),
        cost.changes.join(", "),
    ]
}

fn times(function: &FunctionCost) -> [String; 5] {
    [
        function.name.clone(),
        function.calls.map(count).unwrap_or_default(),
        function
            .frame_bytes
            .map_or("at run time".to_owned(), |bytes| format!("{} B", count(bytes.0))),
        function.ns_per_call.map(|ns| ns.describe_time()).unwrap_or_default(),
        signed_time(function.ns.value),
    ]
}

/// For a result from before there was sampling.
fn predicted(found: &Attribution) -> Table {
    Table::new(
        ["function", "calls", "frame", "a call [95%]", "a run"],
        found.functions.iter().map(times),
    )
}

fn listings(found: &Attribution) -> impl Iterator<Item = Block> {
    costs(found).enumerate().filter_map(|(place, (function, cost))| {
        Some(Block::Listings(SideBySide {
            title: format!(
                "{}: {}; {}% of the baseline's time",
                function.name,
                cost.changes.join(", "),
                rounded(cost.baseline_pct)
            ),
            headings: [found.variant.baseline.clone(), found.variant.profile.clone()],
            rows: listing::rows(cost.listings.as_ref()?),
            is_open: place == 0,
        }))
    })
}

fn frames(found: &Attribution, theme: Theme) -> Spread {
    let all_calls = found.frames.iter().map(|class| class.calls).sum::<u64>() as f64;
    let functions = Histogram {
        title: "The program's frames".to_owned(),
        y_title: "functions".to_owned(),
        y: Quantity::Number,
        bars: found
            .frames
            .iter()
            .map(|class| (class.frame_bytes, class.functions.into(), 0.0))
            .collect(),
    };
    let calls = (all_calls > 0.0).then(|| Histogram {
        title: "Its calls in one run; those of changed functions are blue".to_owned(),
        y_title: "share of calls".to_owned(),
        y: Quantity::Percent,
        bars: found.frames.iter().map(|class| calls_bar(class, all_calls)).collect(),
    });
    let curve = (!found.curve.is_empty()).then(|| {
        (
            format!("What {} adds to a generated function", found.variant.profile),
            found.curve.clone(),
        )
    });
    Spread { curve, histograms: [functions].into_iter().chain(calls).collect(), theme }
}

fn calls_bar(class: &FrameClass, all_calls: f64) -> (Bytes, f64, f64) {
    let pct = 100.0 * class.calls as f64 / all_calls;
    let paying_pct = 100.0 * class.paying_calls as f64 / all_calls;
    (class.frame_bytes, pct, paying_pct)
}

fn signed_time(ns: f64) -> String {
    format!("{}{}", if ns < 0.0 { "-" } else { "+" }, model::units::time(ns.abs()))
}
