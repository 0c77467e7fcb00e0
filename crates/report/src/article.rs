//! A result laid out once, for the terminal, Markdown and HTML alike.

use crate::chart::{Chart, Matrix};
use crate::listing::SideBySide;
use crate::table::Table;
use crate::{Format, text};
use model::sweep::answer::{Answer, AnswerKind};
use model::sweep::finding::Warning;

/// Rows of a table that the terminal shows without `--all`.
const BRIEF_ROWS: usize = 24;

pub struct Article {
    pub title: String,
    pub blocks: Vec<Block>,
}

pub enum Block {
    Answers(Vec<Answer>),
    Heading(String),
    Text(String),
    Warning(String),
    List(Vec<String>),
    /// Shown as it is, line by line.
    Log(String),
    /// A title and a long log. A page shows the log on request, and the terminal with `--all`.
    Folded(String, String),
    /// Terms with their definitions.
    Terms(Vec<(String, String)>),
    /// Only pages show them.
    Listings(SideBySide),
    Table(Table),
    Chart(Chart),
    /// A chart on a page, and a table in text.
    Matrix(Matrix),
    /// A matrix whose shades also show in text.
    HeatMap(Matrix),
    /// A table that is never cut short.
    WholeTable(Table),
}

impl Block {
    /// The answer of any job but a sweep.
    pub fn lead(text: String) -> Self {
        Self::Answers(vec![Answer::new(AnswerKind::Result, text)])
    }

    /// `None` if it shows nothing as text.
    fn text(&self, format: Format, is_whole: bool) -> Option<String> {
        Some(match self {
            Self::Chart(_) | Self::Listings(_) => return None,
            Self::Answers(answers) if answers.is_empty() => return None,
            Self::Answers(answers) => answers_text(answers, format),
            Self::Text(words) => paragraph("", words, format),
            Self::Heading(words) => paragraph("### ", words, format),
            Self::Warning(words) => paragraph("- ", &format!("Warning: {words}"), format),
            Self::List(items) if items.is_empty() => return None,
            Self::List(items) => items.iter().map(|item| list_item(item, format)).collect(),
            Self::Log(log) => indented(log),
            Self::Folded(..) if !is_whole => return None,
            Self::Folded(title, log) => {
                format!("{}\n{}", paragraph("", &format!("{title}:"), format), indented(log))
            }
            Self::Terms(terms) => {
                terms.iter().map(|(term, words)| definition(term, words, format)).collect()
            }
            Self::Table(table) if !is_whole && table.rows.len() > BRIEF_ROWS => {
                brief_table(table, format)
            }
            Self::Table(table) | Self::WholeTable(table) => table.render(format),
            Self::Matrix(matrix) | Self::HeatMap(matrix) => format!(
                "{}\n{}\n{}",
                paragraph("", &matrix.title, format),
                matrix.table(matches!(self, Self::HeatMap(_))).render(format),
                paragraph("", &matrix.caption, format)
            ),
        })
    }
}

/// Each is a paragraph. A command has a line of its own, and is never broken.
pub fn answers_text(answers: &[Answer], format: Format) -> String {
    let paragraphs: Vec<_> = answers.iter().map(|answer| answer_text(answer, format)).collect();
    paragraphs.join(if format == Format::Markdown { "\n" } else { "" })
}

fn answer_text(answer: &Answer, format: Format) -> String {
    match (format, &answer.command) {
        (Format::Markdown, None) => format!("{}\n", text::markdown(&answer.text)),
        (Format::Markdown, Some(command)) => {
            let words = text::markdown(answer.words().trim_end());
            format!("{words}\n\n    {}\n", text::plain(command))
        }
        (_, None) => text::wrapped(&answer.text, "  "),
        (_, Some(_)) => format!("{}\n", text::plain(&answer.text)),
    }
}

/// `prefix` is for Markdown only, such as `## ` for a heading.
pub(crate) fn paragraph(prefix: &str, words: &str, format: Format) -> String {
    if format == Format::Markdown {
        format!("{prefix}{}\n", text::markdown(words))
    } else {
        text::wrapped(words, "")
    }
}

fn list_item(words: &str, format: Format) -> String {
    if format == Format::Markdown {
        paragraph("- ", words, format)
    } else {
        text::wrapped(words, "  ")
    }
}

fn definition(term: &str, words: &str, format: Format) -> String {
    if format == Format::Markdown {
        return paragraph("- ", &format!("{term}: {words}"), format);
    }
    let start = format!("  {:9}", text::plain(term));
    let options =
        textwrap::Options::new(100).initial_indent(&start).subsequent_indent("           ");
    textwrap::fill(&text::plain(words), options) + "\n"
}

/// Keeps tabs, and no other control character.
fn indented(log: &str) -> String {
    let mut lines = String::new();
    for line in log.lines() {
        let fields: Vec<_> = line.split('\t').map(text::plain).collect();
        lines += &format!("    {}\n", fields.join("\t"));
    }
    lines
}

fn brief_table(table: &Table, format: Format) -> String {
    let shown = Table { header: table.header.clone(), rows: table.rows[..BRIEF_ROWS].to_vec() };
    let left_out = table.rows.len() - BRIEF_ROWS;
    format!("{}… and {left_out} more, which `--format markdown` prints.\n", shown.render(format))
}

pub fn warnings(warnings: &[Warning]) -> impl Iterator<Item = Block> {
    warnings.iter().map(|warning| Block::Warning(warning.text.clone()))
}

impl Article {
    /// As CSV it is the first table alone.
    pub fn text(&self, format: Format, is_whole: bool) -> String {
        if format == Format::Csv {
            return self.first_table().map(|table| table.render(format)).unwrap_or_default();
        }
        let is_whole = is_whole || format == Format::Markdown;
        let mut parts = vec![paragraph("## ", &self.title, format)];
        parts.extend(self.blocks.iter().filter_map(|block| block.text(format, is_whole)));
        parts.join("\n")
    }

    fn first_table(&self) -> Option<&Table> {
        self.blocks.iter().find_map(|block| match block {
            Block::Table(table) => Some(table),
            _ => None,
        })
    }

    pub fn into_answers(self) -> Vec<Answer> {
        let mut all = Vec::new();
        for block in self.blocks {
            if let Block::Answers(answers) = block {
                all.extend(answers);
            }
        }
        all
    }

    pub fn into_charts(self) -> Vec<Chart> {
        self.blocks
            .into_iter()
            .filter_map(|block| match block {
                Block::Chart(chart) => Some(chart),
                Block::Matrix(matrix) | Block::HeatMap(matrix) => Some(Box::new(matrix) as Chart),
                _ => None,
            })
            .collect()
    }
}
