//! The functions that pay for a profile, as an article.

use crate::article::{self, Article, Block};
use crate::chart::{Histogram, Quantity, Spread, Theme};
use crate::table::Table;
use model::jobs::attribution::{Attribution, FunctionCost};
use model::units::count;

pub fn article(found: &Attribution, theme: Theme) -> Article {
    let row = &found.variant;
    let calls = found.frames.iter().map(|class| class.calls).sum::<u64>().max(1) as f64;
    let line = |payer: &FunctionCost| {
        [
            payer.name.clone(),
            count(payer.calls),
            payer
                .frame_bytes
                .map_or("at run time".to_owned(), |bytes| format!("{} B", count(bytes.0))),
            payer.ns_per_call.describe_time(),
            crate::summary::signed_time(payer.ns.value),
        ]
    };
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
    let calls = Histogram {
        title: "Its calls in one run; those that pay are blue".to_owned(),
        y_title: "share of calls".to_owned(),
        y: Quantity::Percent,
        bars: found
            .frames
            .iter()
            .map(|class| {
                (
                    class.frame_bytes,
                    100.0 * class.calls as f64 / calls,
                    100.0 * class.paying_calls as f64 / calls,
                )
            })
            .collect(),
    };
    let curve =
        Some((format!("What {} adds to a generated function", row.profile), found.curve.clone()));
    let mut blocks = vec![
        Block::Lead(found.conclusion.clone()),
        Block::Table(Table::new(
            ["function", "calls", "frame", "a call [95%]", "a run"],
            found.functions.iter().map(line),
        )),
        Block::Chart(Box::new(Spread { curve, histograms: vec![functions, calls], theme })),
        Block::Text(format!(
            "Calls were counted in a separate run. The cost of a call comes from sweep {}, and adds up to {} a run. That leaves out changed inlining, checks inside loops and caches.",
            found.curve_sweep,
            found.predicted_ns.describe_time()
        )),
    ];
    blocks.extend(article::warnings(&found.warnings));
    Article {
        title: format!(
            "Who pays for {} {} in {}",
            row.opt.with(&row.compiler),
            row.profile,
            crate::program::label(row)
        ),
        blocks,
    }
}
