//! What a page needs to show a tooltip for a point of a chart.

use super::canvas::At;
use super::plot::Mark;
use serde::Serialize;

/// A variant that was drawn, and where.
#[derive(Serialize)]
pub struct Hit {
    x: f32,
    y: f32,
    series: String,
    variant: u32,
    pub(super) lines: Vec<String>,
    #[serde(skip)]
    pub(super) mark: Mark,
}

impl Hit {
    pub(super) fn new((x, y): At, series: String, mark: Mark) -> Self {
        Self { x: x as f32, y: y as f32, series, variant: mark.number, lines: Vec::new(), mark }
    }
}
