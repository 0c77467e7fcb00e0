//! Charts, tables and exports. Nothing here does I/O.

pub mod article;
pub mod attribution;
pub mod audit;
pub mod chart;
pub mod comparison;
pub mod detection;
pub mod entropy;
pub mod explanation;
pub mod export;
pub mod forests;
pub mod html;
pub mod listing;
pub mod odds;
pub mod program;
pub mod row;
pub mod samples;
pub mod split;
pub mod study;
pub mod suite;
pub mod summary;
pub mod table;
pub mod text;
pub mod trim;
pub mod why;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Table,
    Json,
    Csv,
    Markdown,
}
