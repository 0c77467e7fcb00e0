//! One graph of a sweep's chart, with what a page needs for tooltips and zooming.

use super::canvas::{At, Canvas, Drawing};
use super::graph::{Graph, Place};
use super::hit::Hit;
use super::plot::{Panel, Plot};
use super::scale::Spacing;

pub const WIDTH: f64 = 544.0;
pub(super) const HEIGHT: f64 = 250.0;

#[derive(Clone, Copy)]
enum Shows {
    Time,
    Overhead,
    Heat,
}

pub struct Tile<'a> {
    plot: &'a Plot,
    panel: &'a Panel,
    shows: Shows,
    pub width: f64,
}

/// How places across a tile turn into values of x.
pub struct Zoom {
    pub left: f64,
    pub right: f64,
    pub low: f64,
    pub high: f64,
    pub is_log: bool,
}

impl Plot {
    /// Time beside overhead for each compiler and level. A profile's panel has one of them, or a heat map.
    pub fn tiles(&self, width: f64) -> Vec<Tile<'_>> {
        let mut tiles = Vec::new();
        for panel in &self.panels {
            for &shows in self.tiles_of(panel) {
                tiles.push(Tile { plot: self, panel, shows, width });
            }
        }
        tiles
    }

    fn tiles_of(&self, panel: &Panel) -> &'static [Shows] {
        if self.is_heat() {
            &[Shows::Heat]
        } else if !self.is_by_profile {
            &[Shows::Time, Shows::Overhead]
        } else if panel.is_baseline {
            &[Shows::Time]
        } else {
            &[Shows::Overhead]
        }
    }
}

impl Tile<'_> {
    pub fn title(&self) -> String {
        format!(
            "{}: {}",
            self.panel.title,
            if matches!(self.shows, Shows::Time) { "time" } else { "overhead" }
        )
    }

    pub(super) fn draw_at(&self, canvas: &mut Canvas, corner: At) -> Vec<Hit> {
        let place = Place { corner, size: self.size() };
        match self.shows {
            Shows::Heat => self.plot.draw_heat(canvas, self.panel, place),
            shows => {
                self.plot.draw_curves(canvas, self.panel, place, matches!(shows, Shows::Overhead))
            }
        }
    }

    /// Series by series, each from left to right.
    pub fn hits(&self) -> Vec<Hit> {
        let mut hits = self.draw_at(&mut Canvas::default(), (0.0, 0.0));
        for hit in &mut hits {
            hit.lines = self.plot.describe(&hit.mark);
        }
        hits
    }

    pub fn zoom(&self) -> Zoom {
        let x = self.plot.x;
        let Graph { left, right, .. } =
            Graph::new((0.0, 0.0), self.size(), x, x, self.plot.view.theme);
        Zoom { left, right, low: x.low, high: x.high, is_log: x.spacing == Spacing::Log }
    }
}

impl Drawing for Tile<'_> {
    fn size(&self) -> (f64, f64) {
        (self.width, HEIGHT)
    }

    fn draw(&self, canvas: &mut Canvas) {
        self.draw_at(canvas, (0.0, 0.0));
    }
}
