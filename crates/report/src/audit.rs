//! An audit as an article.

use crate::article::{Article, Block};
use crate::chart::{Histogram, Quantity, Spread, Theme};
use crate::table::{Table, or_empty};
use model::jobs::audit::{Audit, AuditedFile, AuditedFunction, FrameSizes};
use model::units::{count, counted};

fn functions(audit: &Audit) -> impl Iterator<Item = (&AuditedFile, &AuditedFunction)> {
    audit.files.iter().flat_map(|file| file.functions.iter().map(move |function| (file, function)))
}

fn count_functions(audit: &Audit, test: fn(&AuditedFunction) -> bool) -> u64 {
    functions(audit).filter(|(_, function)| test(function)).count() as u64
}

pub fn headline(audit: &Audit) -> String {
    if audit.files.is_empty() {
        return "No file could be read.".to_owned();
    }
    format!(
        "Of {} in {}: {} with a canary, and {} with a large frame and no probes.",
        counted(functions(audit).count() as u64, "function"),
        counted(audit.files.len() as u64, "file"),
        count(count_functions(audit, |function| function.canary)),
        count(count_functions(audit, |function| function.lacks_probes)),
    )
}

fn yes_or_no(fact: Option<bool>) -> String {
    fact.map_or("-", |fact| if fact { "yes" } else { "no" }).to_owned()
}

fn or_no(words: Vec<String>) -> String {
    if words.is_empty() { "no".to_owned() } else { words.join(" ") }
}

fn file_row(file: &AuditedFile) -> [String; 11] {
    let marks = [(file.cet.ibt, "IBT"), (file.cet.shstk, "SHSTK")]
        .into_iter()
        .filter_map(|(is_set, mark)| is_set.then_some(mark));
    let paths = [("RPATH", &file.rpath), ("RUNPATH", &file.runpath)]
        .into_iter()
        .filter_map(|(tag, path)| Some(format!("{tag}={}", path.as_ref()?)));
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

fn function_row((file, function): (&AuditedFile, &AuditedFunction)) -> [String; 5] {
    [
        match &function.member {
            Some(member) => format!("{}({member})", file.path),
            None => file.path.clone(),
        },
        crate::text::shortened(&function.name, 80),
        function.frame_bytes.map_or("at run time".to_owned(), |bytes| count(bytes.0)),
        yes_or_no(Some(function.canary)),
        function.probes.map_or("-".to_owned(), |probes| probes.to_string()),
    ]
}

fn function_table(listed: Vec<(&AuditedFile, &AuditedFunction)>) -> Block {
    let header = ["file", "function", "frame bytes", "canary", "probes"];
    Block::Table(Table::new(header, listed.into_iter().map(function_row)))
}

fn csv_row((file, function): (&AuditedFile, &AuditedFunction)) -> [String; 7] {
    [
        file.path.clone(),
        function.member.clone().unwrap_or_default(),
        function.name.clone(),
        or_empty(function.frame_bytes.map(|bytes| bytes.0)),
        function.canary.to_string(),
        or_empty(function.probes),
        function.lacks_probes.to_string(),
    ]
}

/// With whole names and plain numbers, for a spreadsheet.
pub fn every_function(audit: &Audit) -> Table {
    let header = ["path", "member", "name", "frame_bytes", "canary", "probes", "lacks_probes"];
    Table::new(header, functions(audit).map(csv_row))
}

fn frame_sizes(audit: &Audit, theme: Theme) -> Vec<Block> {
    let sizes = FrameSizes::of(functions(audit).map(|(_, function)| function));
    let Some(most) = sizes.iter().map(|bin| bin.functions).max() else { return Vec::new() };
    let histogram = Histogram {
        title: "Functions by frame size; those with a canary are coloured".to_owned(),
        y_title: "functions".to_owned(),
        y: Quantity::Number,
        bars: sizes
            .iter()
            .map(|bin| (bin.from_bytes, bin.functions.into(), bin.guarded.into()))
            .collect(),
    };
    let rows = sizes.iter().map(|bin| {
        let bar = "█".repeat((30 * bin.functions as usize).div_ceil(most as usize));
        [bin.from_bytes.to_string(), count(bin.functions.into()), count(bin.guarded.into()), bar]
    });
    vec![
        Block::Heading("Frame sizes".to_owned()),
        Block::Chart(Box::new(Spread { curve: None, histograms: vec![histogram], theme })),
        Block::Table(Table::new(["from", "functions", "guarded", ""], rows)),
    ]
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
    if !audit.files.is_empty() {
        blocks.push(Block::Table(Table::new(header, audit.files.iter().map(file_row))));
    }
    for error in &audit.errors {
        blocks.push(Block::Warning(format!("{}: {}.", error.path, error.message)));
    }
    for file in &audit.files {
        blocks
            .extend(file.notes.iter().map(|note| Block::Warning(format!("{}: {note}", file.path))));
    }
    blocks.extend(frame_sizes(audit, theme));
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
