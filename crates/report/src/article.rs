//! A result laid out once, for the terminal, Markdown and HTML alike.

use crate::chart::{Chart, Matrix};
use crate::listing::SideBySide;
use crate::table::Table;
use crate::{Format, text};
use model::sweep::finding::Warning;

/// Rows of a table that the terminal shows without `--all`.
const BRIEF_ROWS: usize = 24;

pub struct Article {
    pub title: String,
    pub blocks: Vec<Block>,
}

pub enum Block {
    Lead(String),
    Heading(String),
    Text(String),
    Warning(String),
    /// Shown as it is, line by line.
    Log(String),
    /// A title and a long log. A page shows the log on request, and the terminal with `--all`.
    Folded(String, String),
    /// Each term with what is said of it.
    Terms(Vec<(String, String)>),
    /// Only pages show them.
    Listings(SideBySide),
    Table(Table),
    Chart(Chart),
    /// A chart on a page, and a table in text.
    Matrix(Matrix),
}

pub fn warnings(warnings: &[Warning]) -> impl Iterator<Item = Block> {
    warnings.iter().map(|warning| Block::Warning(warning.text.clone()))
}

impl Article {
    /// As CSV it is the first table alone.
    pub fn text(&self, format: Format, is_whole: bool) -> String {
        if format == Format::Csv {
            let first = self
                .blocks
                .iter()
                .find_map(|block| if let Block::Table(table) = block { Some(table) } else { None });
            return first.map(|table| table.render(format)).unwrap_or_default();
        }
        let is_markdown = format == Format::Markdown;
        let prose = |mark: &str, words: &str| match is_markdown {
            true => format!("{mark}{}\n", text::markdown(words)),
            false => textwrap::fill(&text::plain(words), 100) + "\n",
        };
        let indented = |log: &str| {
            String::from_iter(log.lines().map(|line| {
                format!(
                    "    {}\n",
                    line.split('\t').map(text::plain).collect::<Vec<_>>().join("\t")
                )
            }))
        };
        let term = |(term, words): &(String, String)| match is_markdown {
            true => prose("- ", &format!("{term}: {words}")),
            false => {
                let start = format!("  {:9}", text::plain(term));
                textwrap::fill(
                    &text::plain(words),
                    textwrap::Options::new(100)
                        .initial_indent(&start)
                        .subsequent_indent("           "),
                ) + "\n"
            }
        };
        let block = |block: &Block| match block {
            Block::Lead(words) | Block::Text(words) => Some(prose("", words)),
            Block::Heading(words) => Some(prose("### ", words)),
            Block::Warning(words) => Some(prose("- ", &format!("Warning: {words}"))),
            Block::Log(log) => Some(indented(log)),
            Block::Folded(title, log) => (is_whole || is_markdown)
                .then(|| format!("{}\n{}", prose("", &format!("{title}:")), indented(log))),
            Block::Terms(terms) => Some(terms.iter().map(term).collect()),
            Block::Table(table) if !is_whole && !is_markdown && table.rows.len() > BRIEF_ROWS => {
                let shown =
                    Table { header: table.header.clone(), rows: table.rows[..BRIEF_ROWS].to_vec() };
                Some(format!(
                    "{}… and {} more, which `--format markdown` prints.\n",
                    shown.render(format),
                    table.rows.len() - BRIEF_ROWS
                ))
            }
            Block::Table(table) => Some(table.render(format)),
            Block::Matrix(matrix) => Some(format!(
                "{}\n{}\n{}",
                prose("", &matrix.title),
                matrix.table().render(format),
                prose("", &matrix.caption)
            )),
            Block::Chart(_) | Block::Listings(_) => None,
        };
        std::iter::once(prose("## ", &self.title))
            .chain(self.blocks.iter().filter_map(block))
            .collect::<Vec<_>>()
            .join("\n")
    }

    pub fn into_charts(self) -> Vec<Chart> {
        self.blocks
            .into_iter()
            .filter_map(|block| match block {
                Block::Chart(chart) => Some(chart),
                Block::Matrix(matrix) => Some(Box::new(matrix) as Chart),
                _ => None,
            })
            .collect()
    }
}
