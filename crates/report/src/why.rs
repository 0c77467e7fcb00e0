//! Why functions got their protections, as an article.

use crate::article::{self, Article, Block};
use crate::chart::{Matrix, Square, Theme};
use crate::table::Table;
use model::jobs::why::{Reason, Reasons, Why};

/// With more functions than this, a table says what each got, without the reasons.
const MOST_IN_WORDS: usize = 40;

fn build(reasons: &Reasons) -> String {
    format!("{} {}", reasons.opt.with(&reasons.compiler), reasons.profile)
}

fn answer(reason: &Reason) -> &'static str {
    match (reason.present, reason.agrees) {
        (true, true) => "yes",
        (false, true) => "no",
        (true, false) => "yes, unexplained",
        (false, false) => "no, unexplained",
    }
}

pub fn article(why: &Why) -> Article {
    let mut blocks = vec![Block::lead(why.headline.clone())];
    if why.reasons.len() > MOST_IN_WORDS {
        blocks.push(Block::Table(Table::new(
            ["function", "defined at", "build", "canary", "probes", "zeroing"],
            why.reasons.iter().map(table_row),
        )));
        blocks.push(Block::Text(
            "Name one function to read the reasons, or use --format csv or json.".to_owned(),
        ));
    } else {
        blocks.extend(why.reasons.iter().flat_map(in_words));
    }
    blocks.extend(article::warnings(&why.warnings));
    Article { title: format!("Why {} is protected as it is", why.function), blocks }
}

fn table_row(reasons: &Reasons) -> [String; 6] {
    let [canary, probes, zeroing] = reasons.each().map(|(_, reason)| answer(reason).to_owned());
    [reasons.name.clone(), reasons.origin.to_string(), build(reasons), canary, probes, zeroing]
}

fn in_words(reasons: &Reasons) -> [Block; 2] {
    let code = match &reasons.inlined_into {
        Some(host) => format!(", inlined into {host}"),
        None if reasons.symbol.contains('.') => format!(", as {}", reasons.symbol),
        None => String::new(),
    };
    let place =
        reasons.origin.file.as_ref().map(|_| format!(" ({})", reasons.origin)).unwrap_or_default();
    [
        Block::Heading(format!("{}: {}{place}{code}", build(reasons), reasons.name)),
        Block::Terms(
            reasons.each().map(|(what, reason)| (what.to_owned(), reason.text.clone())).into(),
        ),
    ]
}

pub fn csv(why: &Why) -> Table {
    let lines = why.reasons.iter().flat_map(|reasons| {
        reasons.each().map(|(what, reason)| {
            [
                reasons.name.clone(),
                reasons.origin.to_string(),
                reasons.symbol.clone(),
                build(reasons),
                what.to_owned(),
                answer(reason).to_owned(),
                reason.text.clone(),
            ]
        })
    });
    Table::new(
        ["function", "defined at", "symbol", "build", "protection", "present", "reason"],
        lines,
    )
}

fn matrix_row(reasons: &Reasons) -> (String, Vec<Option<Square>>) {
    let squares = reasons.each().map(|(_, reason)| {
        Some(Square { text: answer(reason).to_owned(), shade: reason.present.then_some((0, 0.5)) })
    });
    (format!("{}, {}", reasons.name, build(reasons)), squares.into())
}

/// What each function got, as one chart.
pub fn picture(why: &Why, theme: Theme) -> Article {
    let matrix = Matrix {
        title: format!("What {} gets", why.function),
        caption: "From the machine code.".to_owned(),
        columns: ["canary", "probes", "zeroing"].map(String::from).into(),
        rows: why.reasons.iter().take(MOST_IN_WORDS).map(matrix_row).collect(),
        theme,
    };
    Article { title: String::new(), blocks: vec![Block::Matrix(matrix)] }
}
