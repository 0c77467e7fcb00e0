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
    /// Each term with what is said of it.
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
}

/// Each is a paragraph. A command has a line of its own, and is never broken.
pub fn answers_text(answers: &[Answer], format: Format) -> String {
    let one = |answer: &Answer| match (format, &answer.command) {
        (Format::Markdown, None) => format!("{}\n", text::markdown(&answer.text)),
        (Format::Markdown, Some(command)) => {
            format!(
                "{}\n\n    {}\n",
                text::markdown(answer.words().trim_end()),
                text::plain(command)
            )
        }
        (_, None) => text::wrapped(&answer.text, "  "),
        (_, Some(_)) => format!("{}\n", text::plain(&answer.text)),
    };
    answers.iter().map(one).collect::<Vec<_>>().join(if format == Format::Markdown {
        "\n"
    } else {
        ""
    })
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
        let prose = |mark: &str, words: &str| {
            if is_markdown {
                format!("{mark}{}\n", text::markdown(words))
            } else {
                text::wrapped(words, "")
            }
        };
        let indented = |log: &str| {
            log.lines()
                .map(|line| {
                    format!(
                        "    {}\n",
                        line.split('\t').map(text::plain).collect::<Vec<_>>().join("\t")
                    )
                })
                .collect::<String>()
        };
        let term = |(term, words): &(String, String)| {
            if is_markdown {
                prose("- ", &format!("{term}: {words}"))
            } else {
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
            Block::Answers(answers) => (!answers.is_empty()).then(|| answers_text(answers, format)),
            Block::Text(words) => Some(prose("", words)),
            Block::Heading(words) => Some(prose("### ", words)),
            Block::Warning(words) => Some(prose("- ", &format!("Warning: {words}"))),
            Block::List(items) => {
                let item = |words: &String| {
                    if is_markdown { prose("- ", words) } else { text::wrapped(words, "  ") }
                };
                (!items.is_empty()).then(|| items.iter().map(item).collect())
            }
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
            Block::Table(table) | Block::WholeTable(table) => Some(table.render(format)),
            Block::Matrix(matrix) | Block::HeatMap(matrix) => Some(format!(
                "{}\n{}\n{}",
                prose("", &matrix.title),
                matrix.table(matches!(block, Block::HeatMap(_))).render(format),
                prose("", &matrix.caption)
            )),
            Block::Chart(_) | Block::Listings(_) => None,
        };
        std::iter::once(prose("## ", &self.title))
            .chain(self.blocks.iter().filter_map(block))
            .collect::<Vec<_>>()
            .join("\n")
    }

    pub fn into_answers(self) -> Vec<Answer> {
        let answers =
            |block| if let Block::Answers(answers) = block { answers } else { Vec::new() };
        self.blocks.into_iter().flat_map(answers).collect()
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
