//! The functions that pay for a profile, as an article.

use crate::article::{self, Article, Block};
use crate::chart::{Forest, Histogram, Quantity, Spread, Theme, Tree};
use crate::listing::{self, SideBySide};
use crate::table::Table;
use model::jobs::attribution::{Attribution, FrameClass, FunctionCost, MeasuredCost, Sampling};
use model::units::{count, counted, rounded, signed};

/// The functions that are shown one by one. Those that pay always are, up to the second number.
const SHOWN: [usize; 2] = [10, 16];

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
        crate::program::label(row)
    );
    Article { title, blocks }
}

fn costs(found: &Attribution) -> impl Iterator<Item = (&FunctionCost, &MeasuredCost)> {
    found.functions.iter().filter_map(|function| Some((function, function.measured.as_ref()?)))
}

/// Those that are shown one by one, the dearest first, and the shares of the rest.
fn shown(found: &Attribution) -> (Vec<(&FunctionCost, &MeasuredCost)>, Vec<f64>) {
    let mut all: Vec<_> = costs(found).collect();
    all.sort_by_key(|(_, cost)| !cost.pays);
    let count = all.iter().filter(|(_, cost)| cost.pays).count().clamp(SHOWN[0], SHOWN[1]);
    let rest = all.split_off(count.min(all.len()));
    all.sort_by(|(_, a), (_, b)| b.share.overhead_pct.total_cmp(&a.share.overhead_pct));
    (all, rest.iter().map(|(_, cost)| cost.share.overhead_pct).collect())
}

fn measured(found: &Attribution, sampling: Sampling, theme: Theme) -> Vec<Block> {
    let (shown, rest) = shown(found);
    let line = |(function, cost): (&FunctionCost, &MeasuredCost)| {
        let calls = function.calls.map(count).unwrap_or_default();
        [
            crate::text::shortened(&function.name, 60),
            cost.share.pct().describe(""),
            calls,
            cost.origin.to_string(),
            cost.changes.join(", "),
        ]
    };
    let other =
        |name: String, points: String| [name, points, String::new(), String::new(), String::new()];
    let rest = (!rest.is_empty()).then(|| {
        other(
            format!("{} more that it changes", count(rest.len() as u64)),
            signed(rest.iter().sum()),
        )
    });
    let unplaced = found
        .unplaced
        .iter()
        .map(|part| other(format!("not placed: {}", part.name), part.share.pct().describe("")));
    let total = other("all together".to_owned(), found.measured_pct.describe("%"));
    let lines = shown.iter().copied().map(line).chain(rest).chain(unplaced).chain([total]);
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
    let tree = |label: &str, series: &str, pct| Tree {
        unit: "%",
        label: label.to_owned(),
        series: series.to_owned(),
        pct: Ok(pct),
    };
    // The control's grey is for what is no finding.
    let grey = model::profile::CONTROL;
    let functions = shown.iter().map(|(function, cost)| {
        tree(&function.name, if cost.pays { "pays" } else { grey }, cost.share.pct())
    });
    let unplaced =
        found.unplaced.iter().take(4).map(|part| tree(&part.name, grey, part.share.pct()));
    let groups = [
        ("functions", functions.collect()),
        ("not placed", unplaced.collect()),
        ("total", vec![tree("all together", "total", found.measured_pct)]),
    ];
    Forest {
        title: format!("What each function pays for {}", found.variant.profile),
        x_title: "share of the baseline's time, with 95% intervals".to_owned(),
        groups: groups
            .into_iter()
            .filter(|(_, trees)| !trees.is_empty())
            .map(|(heading, trees)| (heading.to_owned(), trees))
            .collect(),
        limit: None,
        theme,
    }
}

/// Every function, with its figures as plain numbers.
pub fn csv(found: &Attribution) -> Option<Table> {
    found.sampling?;
    let line = |(function, cost): (&FunctionCost, &MeasuredCost)| {
        let figure =
            |number: Option<u64>| number.map(|number| number.to_string()).unwrap_or_default();
        let [file, changes] =
            [cost.origin.file.clone().unwrap_or_default(), cost.changes.join(", ")];
        let [value, low, high] = [cost.share.overhead_pct, cost.share.low_pct, cost.share.high_pct]
            .map(|pct| pct.to_string());
        let [name, calls, frame, each, run] = times(function);
        [name, calls, frame, each, run, file, figure(cost.origin.line), value, low, high, changes]
    };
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
    Some(Table::new(header, costs(found).map(line)))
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
    let bar = |class: &FrameClass| {
        (
            class.frame_bytes,
            100.0 * class.calls as f64 / all_calls,
            100.0 * class.paying_calls as f64 / all_calls,
        )
    };
    let calls = (all_calls > 0.0).then(|| Histogram {
        title: "Its calls in one run; those of changed functions are blue".to_owned(),
        y_title: "share of calls".to_owned(),
        y: Quantity::Percent,
        bars: found.frames.iter().map(bar).collect(),
    });
    let curve = (!found.curve.is_empty()).then(|| {
        (
            format!("What {} adds to a generated function", found.variant.profile),
            found.curve.clone(),
        )
    });
    Spread { curve, histograms: [functions].into_iter().chain(calls).collect(), theme }
}

fn signed_time(ns: f64) -> String {
    format!("{}{}", if ns < 0.0 { "-" } else { "+" }, model::units::time(ns.abs()))
}
