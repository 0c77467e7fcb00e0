//! A sweep's chart, ready to be drawn: as one sheet, or as tiles in a page.

use super::View;
use super::legend::Key;
use super::scale::Scale;
use model::sweep::row::{Interval, Plotted};
use model::units::{self, Bytes};

/// An axis whose ends are further apart than this factor is logarithmic.
pub const WIDE: f64 = 40.0;

/// One variant.
#[derive(Clone, Copy, Debug)]
pub struct Mark {
    pub number: u32,
    /// Its row in a heat map.
    pub level: u32,
    pub x: f64,
    /// The value of the parameter that its curve runs along.
    pub along: i64,
    /// The time, the overhead and its half-width, with NaN for what is unknown. There may be a
    /// million marks, so they are kept small.
    figures: [f32; 3],
}

impl Mark {
    pub fn new(row: Plotted, level: u32, x: f64, along: i64) -> Self {
        let figures = [
            row.ns,
            row.overhead.map(|overhead| overhead.value),
            row.overhead.map(|overhead| overhead.half_width()),
        ];
        Self {
            number: row.number,
            level,
            x,
            along,
            figures: figures.map(|figure| figure.unwrap_or(f64::NAN) as f32),
        }
    }

    pub fn ns(&self) -> Option<f64> {
        Some(f64::from(self.figures[0])).filter(|ns| !ns.is_nan())
    }

    pub fn overhead(&self) -> Option<Interval> {
        let [_, value, half_width] = self.figures.map(f64::from);
        (!value.is_nan()).then(|| Interval::around(value, half_width))
    }
}

/// One compiler and level, and one value of each parameter that is on no axis. A heat map's panel
/// also has only one profile.
pub struct Panel {
    pub title: String,
    /// Each has the index of its key in the legend, and its marks in the order of x.
    pub curves: Vec<(usize, Vec<Mark>)>,
}

/// The parameter up the side of heat maps.
pub struct Across {
    pub name: String,
    pub levels: Vec<String>,
}

pub struct Plot {
    pub legend: Vec<Key>,
    /// How many screenfuls its panels fill. Only the view's is drawn.
    pub screens: usize,
    pub(super) title: String,
    pub(super) subtitle: String,
    pub(super) view: View,
    pub(super) caches: Vec<Bytes>,
    pub(super) panels: Vec<Panel>,
    /// One scale for all panels, so that they can be read against each other.
    pub(super) x: Scale,
    pub(super) is_by_frame: bool,
    /// The parameter that curves run along.
    pub(super) along: Option<String>,
    pub(super) across: Option<Across>,
}

impl Plot {
    pub fn is_heat(&self) -> bool {
        self.across.is_some()
    }

    pub(super) fn x_title(&self) -> &str {
        self.along.as_deref().filter(|_| !self.is_by_frame).unwrap_or("baseline's frame size")
    }

    /// A mark's values, a line each.
    pub(super) fn describe(&self, mark: &Mark) -> Vec<String> {
        let place = [
            self.along.as_ref().map(|name| format!("{name}={}", mark.along)),
            self.across
                .as_ref()
                .map(|across| format!("{}={}", across.name, across.levels[mark.level as usize])),
            self.is_by_frame.then(|| format!("frame {} B", units::count(mark.x as u64))),
        ];
        let overhead = |overhead: Interval| {
            if self.view.in_ns { overhead.describe_time() } else { overhead.describe("%") }
        };
        let lines = [
            Some(place.into_iter().flatten().collect::<Vec<_>>().join(", ")),
            Some(
                mark.ns().map_or("not timed".to_owned(), |ns| format!("time {}", units::time(ns))),
            ),
            mark.overhead().map(|interval| format!("overhead {}", overhead(interval))),
        ];
        lines.into_iter().flatten().collect()
    }
}
