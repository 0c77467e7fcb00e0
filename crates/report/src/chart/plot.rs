//! A sweep's chart, ready to be drawn: as one sheet, or as tiles in a page.

use super::legend::Key;
use super::scale::Scale;
use super::view::View;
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
    pub is_same_code: bool,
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
            is_same_code: row.is_same_code,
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

/// A compiler and level or else a profile, with one value of each parameter that is on no axis.
/// A heat map's panel has one of all three.
#[derive(Default)]
pub struct Panel {
    pub title: String,
    /// Each has the index of its key in the legend, and its marks in the order of x.
    pub curves: Vec<(usize, Vec<Mark>)>,
    pub steps: Vec<Step>,
    /// Whether it holds a baseline alone, which has times and no overheads.
    pub is_baseline: bool,
}

/// A place where a curve jumps, or leaves the baseline's code.
pub struct Step {
    /// The curve's key in the legend.
    pub key: usize,
    pub x: f64,
    pub cause: String,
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
    /// The one that is drawn, from 0.
    pub screen: usize,
    pub(super) in_ns: bool,
    pub(super) is_by_profile: bool,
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

    /// Why a panel has no line to draw.
    pub(super) fn why_empty(&self, panel: &Panel, shows_overhead: bool) -> &'static str {
        let mut shown: Vec<_> = panel.curves.iter().collect();
        if shows_overhead {
            shown
                .retain(|(key, _)| !self.legend[*key].is_baseline && !self.legend[*key].is_control);
        }
        let mut marks = shown.iter().flat_map(|(_, marks)| marks).peekable();
        let has_marks = marks.peek().is_some();
        if self.view.from.zip(self.view.to).is_some_and(|(from, to)| from > to) {
            "From is above To"
        } else if shown.is_empty() && !self.view.hidden.is_empty() {
            "every series is hidden"
        } else if !has_marks && self.view.is_zoomed() {
            "no point lies in this range"
        } else if has_marks && marks.all(|mark| mark.is_same_code) {
            "the code is the baseline's here"
        } else if shows_overhead {
            "no point has an overhead"
        } else {
            "no point was timed"
        }
    }

    pub(super) fn x_title(&self) -> &str {
        match &self.along {
            Some(param) if !self.is_by_frame => param,
            _ => "baseline's frame size",
        }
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
        let place: Vec<_> = place.into_iter().flatten().collect();
        let time = match mark.ns() {
            Some(ns) => format!("time {}", units::time(ns)),
            None if mark.is_same_code => "the baseline's code".to_owned(),
            None => "not timed".to_owned(),
        };
        let mut lines = vec![place.join(", "), time];
        if let Some(overhead) = mark.overhead() {
            let figure = if self.in_ns { overhead.describe_time() } else { overhead.describe("%") };
            lines.push(format!("overhead {figure}"));
        }
        lines
    }
}
