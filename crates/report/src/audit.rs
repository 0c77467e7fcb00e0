//! An audit as an article.

use crate::article::{Article, Block};
use crate::chart::{Histogram, Quantity, Spread, Theme};
use crate::table::Table;
use model::jobs::audit::{Audit, AuditedFile, AuditedFunction, FrameSizes};
use model::units::{count, counted};

fn functions(audit: &Audit) -> impl Iterator<Item = (&AuditedFile, &AuditedFunction)> {
    audit.files.iter().flat_map(|file| file.functions.iter().map(move |function| (file, function)))
}

pub fn headline(audit: &Audit) -> String {
    if audit.files.is_empty() {
        return "No file could be read.".to_owned();
    }
    let having = |test: fn(&AuditedFunction) -> bool| {
        functions(audit).filter(|(_, function)| test(function)).count() as u64
    };
    format!(
        "Of {} in {}: {} with a canary, and {} with a large frame and no probes.",
        counted(having(|_| true), "function"),
        counted(audit.files.len() as u64, "file"),
        count(having(|function| function.canary)),
        count(having(|function| function.lacks_probes)),
    )
}

fn yes_or_no(fact: Option<bool>) -> String {
    fact.map_or("-", |fact| if fact { "yes" } else { "no" }).to_owned()
}

fn file_row(file: &AuditedFile) -> [String; 11] {
    let marks = [(file.cet.ibt, "IBT"), (file.cet.shstk, "SHSTK")]
        .into_iter()
        .filter_map(|(is_set, mark)| is_set.then_some(mark));
    let paths = [("RPATH", &file.rpath), ("RUNPATH", &file.runpath)]
        .into_iter()
        .filter_map(|(tag, path)| Some(format!("{tag}={}", path.as_ref()?)));
    let or_no =
        |words: Vec<String>| if words.is_empty() { "no".to_owned() } else { words.join(" ") };
    let guarded = file.functions.iter().filter(|function| function.canary).count();
    [
        file.path.clone(),
        format!("{}-bit {}", file.bits, file.file_type),
        file.relro.map_or("-".to_owned(), |relro| relro.to_string()),
        yes_or_no(Some(file.nx)),
        yes_or_no(file.pie),
        or_no(marks.map(String::from).collect()),
        yes_or_no(file.canary),
        file.guarded_pct.map_or("-".to_owned(), |pct| {
            format!("{guarded} of {} ({pct:.0}%)", file.functions.len())
        }),
        format!("{} of {}", file.fortified, file.fortifiable),
        file.functions.iter().filter(|function| function.lacks_probes).count().to_string(),
        or_no(paths.collect()),
    ]
}

fn function_table<'a>(
    listed: impl IntoIterator<Item = (&'a AuditedFile, &'a AuditedFunction)>,
) -> Block {
    let row = |(file, function): (&AuditedFile, &AuditedFunction)| {
        [
            function
                .member
                .as_ref()
                .map_or(file.path.clone(), |member| format!("{}({member})", file.path)),
            crate::text::shortened(&function.name, 80),
            function.frame_bytes.map_or("at run time".to_owned(), |bytes| count(bytes.0)),
            yes_or_no(Some(function.canary)),
            function.probes.map_or("-".to_owned(), |probes| probes.to_string()),
        ]
    };
    Block::Table(Table::new(
        ["file", "function", "frame bytes", "canary", "probes"],
        listed.into_iter().map(row),
    ))
}

/// With whole names and plain numbers, for a spreadsheet.
pub fn every_function(audit: &Audit) -> Table {
    let row = |(file, function): (&AuditedFile, &AuditedFunction)| {
        [
            file.path.clone(),
            function.member.clone().unwrap_or_default(),
            function.name.clone(),
            function.frame_bytes.map(|bytes| bytes.0.to_string()).unwrap_or_default(),
            function.canary.to_string(),
            function.probes.map(|probes| probes.to_string()).unwrap_or_default(),
            function.lacks_probes.to_string(),
        ]
    };
    let header = ["path", "member", "name", "frame_bytes", "canary", "probes", "lacks_probes"];
    Table::new(header, functions(audit).map(row))
}

pub fn article(audit: &Audit, theme: Theme) -> Article {
    let mut blocks = vec![Block::lead(headline(audit))];
    let header = [
        "file",
        "type",
        "RELRO",
        "NX",
        "PIE",
        "CET",
        "canary",
        "guarded",
        "fortified",
        "unprobed",
        "paths",
    ];
    blocks.extend(
        (!audit.files.is_empty())
            .then(|| Block::Table(Table::new(header, audit.files.iter().map(file_row)))),
    );
    blocks.extend(
        audit
            .errors
            .iter()
            .map(|error| Block::Warning(format!("{}: {}.", error.path, error.message))),
    );
    blocks.extend(audit.files.iter().flat_map(|file| {
        file.notes.iter().map(|note| Block::Warning(format!("{}: {note}", file.path)))
    }));

    let sizes = FrameSizes::of(functions(audit).map(|(_, function)| function));
    if let Some(most) = sizes.iter().map(|bin| bin.functions).max() {
        let bars = sizes
            .iter()
            .map(|bin| (bin.from_bytes, bin.functions.into(), bin.guarded.into()))
            .collect();
        let title = "Functions by frame size; those with a canary are coloured".to_owned();
        let histogram =
            Histogram { title, y_title: "functions".to_owned(), y: Quantity::Number, bars };
        let row = |bin: &FrameSizes| {
            let bar = "█".repeat((30 * bin.functions as usize).div_ceil(most as usize));
            [
                bin.from_bytes.to_string(),
                count(bin.functions.into()),
                count(bin.guarded.into()),
                bar,
            ]
        };
        blocks.extend([
            Block::Heading("Frame sizes".to_owned()),
            Block::Chart(Box::new(Spread { curve: None, histograms: vec![histogram], theme })),
            Block::Table(Table::new(["from", "functions", "guarded", ""], sizes.iter().map(row))),
        ]);
    }
    let mut by_size: Vec<_> = functions(audit).collect();
    by_size.sort_by_key(|(_, function)| {
        std::cmp::Reverse(function.frame_bytes.map_or(u64::MAX, |bytes| bytes.0))
    });
    let unprobed: Vec<_> =
        by_size.iter().copied().filter(|(_, function)| function.lacks_probes).collect();
    if !unprobed.is_empty() {
        blocks.extend([
            Block::Heading("Large frames that lack probes".to_owned()),
            function_table(unprobed),
        ]);
    }
    if audit.files.len() == 1 && !by_size.is_empty() {
        blocks.extend([
            Block::Heading("Functions, largest frame first".to_owned()),
            function_table(by_size),
        ]);
    }
    Article { title: "Audit".to_owned(), blocks }
}
