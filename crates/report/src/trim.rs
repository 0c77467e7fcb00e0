//! A trim as an article.

use crate::article::{self, Article, Block};
use crate::chart::{Forest, ForestRow, Theme};
use crate::table::Table;
use model::jobs::trim::{Exempted, Trim, TrimOutcome};
use model::units::listed;

pub fn article(trim: &Trim, theme: Theme) -> Article {
    let mut blocks =
        vec![Block::lead(trim.headline.clone()), Block::Chart(Box::new(forest(trim, theme)))];
    if trim.outcome == TrimOutcome::Trimmed {
        blocks.extend(to_commit(trim));
        blocks.push(Block::Table(exempted(trim)));
    }
    blocks.push(Block::Text(format!(
        "The costs are {} {}, from sweep {}. That sweep had no part in choosing the exemptions.",
        if trim.benchmarks.len() > 1 { "geometric means over" } else { "those of" },
        trim.benchmarks.join(", "),
        trim.final_sweep
    )));
    blocks.extend(article::warnings(&trim.warnings));
    Article {
        title: format!("{} with {}, trimmed", trim.profile, trim.opt.with(&trim.compiler)),
        blocks,
    }
}

/// Those that give up most come first, where a short listing shows them.
pub fn exempted(trim: &Trim) -> Table {
    let mut all: Vec<_> = trim.given_up.exempted.iter().collect();
    all.sort_by_key(|function| function.exposure.is_none());
    Table::new(
        ["exempted function", "defined at", "gives up", "an array, or a passed address", "in"],
        all.into_iter().map(exempted_row),
    )
}

fn exempted_row(function: &Exempted) -> [String; 5] {
    let given_up: Vec<_> =
        function.protections.iter().map(|protection| protection.gift()).collect();
    [
        function.name.clone(),
        function.origin.to_string(),
        given_up.join(", "),
        function.exposure.clone().unwrap_or("neither".to_owned()),
        listed(function.binaries.clone()),
    ]
}

fn to_commit(trim: &Trim) -> Vec<Block> {
    let mut blocks = Vec::new();
    let given_up = &trim.given_up;
    if !given_up.patch.bytes().is_empty() {
        blocks.push(Block::Folded(
            "The patch, for `patch -p1` or `git apply` at the top of the source".to_owned(),
            String::from_utf8_lossy(given_up.patch.bytes()).into_owned(),
        ));
    }
    if !given_up.file_flags.is_empty() {
        let lines: Vec<_> = given_up
            .file_flags
            .iter()
            .map(|file| format!("{}: {}", file.file, file.flags.join(" ")))
            .collect();
        blocks.push(Block::Text(
            "Where no attribute does it, these files need flags of their own, after all others:"
                .to_owned(),
        ));
        blocks.push(Block::Log(lines.join("\n")));
    }
    blocks.push(Block::Folded("The same as a profile, for a spec".to_owned(), trim.profile_toml()));
    blocks
}

fn forest(trim: &Trim, theme: Theme) -> Forest {
    let mut rows = vec![ForestRow::of_cost("as it is", &trim.before)];
    if let Some(after) = &trim.after {
        rows.push(ForestRow::of_cost("with exemptions", after));
    }
    Forest {
        title: format!("{} with {}", trim.profile, trim.opt.with(&trim.compiler)),
        x_title: "overhead, with 95% intervals; the budget is dashed".to_owned(),
        groups: vec![("cost".to_owned(), rows)],
        limit: Some(trim.budget_pct),
        theme,
    }
}
