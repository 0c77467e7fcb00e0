//! One pair of axes, and the curves on it.

use super::canvas::{Align, At, Canvas, Font};
use super::palette::Theme;
use super::scale::{Scale, Spacing};
use model::sweep::row::Interval;
use plotters::style::{Color, RGBColor};

/// The room around the plotting area, for ticks and the axes' titles.
const LEFT: f64 = 82.0;
const BOTTOM: f64 = 44.0;
const RIGHT: f64 = 22.0;
const TOP: f64 = 16.0;

/// Curves with no more points than this get a dot and a whisker at each.
const SPARSE: usize = 12;

/// The box that a graph fills, labels included.
#[derive(Clone, Copy)]
pub(super) struct Place {
    pub corner: At,
    pub size: (f64, f64),
}

pub struct Graph {
    pub x: Scale,
    pub y: Scale,
    pub left: f64,
    pub top: f64,
    pub right: f64,
    pub bottom: f64,
    /// A dense curve is thinned to two points in each column of this width.
    pub column: f64,
    theme: Theme,
}

/// A point of a curve. `None` is a point with nothing to show, where the line breaks.
pub type Sample = (f64, Option<Interval>);

/// A sample that has something to show, with its index in its curve.
type Spot = (f64, Interval, usize);

impl Graph {
    /// Fills the box from `corner` that has this size, labels included.
    pub fn new(corner: At, (width, height): (f64, f64), x: Scale, y: Scale, theme: Theme) -> Self {
        let right = corner.0 + width - RIGHT;
        let bottom = corner.1 + height - BOTTOM;
        Self { x, y, left: corner.0 + LEFT, top: corner.1 + TOP, right, bottom, column: 1.0, theme }
    }

    pub fn at(&self, x: f64, y: f64) -> At {
        (
            self.left + self.x.share(x) * (self.right - self.left),
            self.bottom - self.y.share(y) * (self.bottom - self.top),
        )
    }

    pub fn axes(&self, canvas: &mut Canvas, x_title: &str, y_title: &str) {
        let font = self.theme.label();
        let grid = self.theme.grid();
        let (_, zero) = self.at(self.x.low, 0.0);
        for (value, label) in self.y.ticks((self.bottom - self.top) / 22.0) {
            let (_, y) = self.at(self.x.low, value);
            // Around zero a signed logarithmic scale crowds its ticks.
            if matches!(self.y.spacing, Spacing::SignedLog(_))
                && value != 0.0
                && (y - zero).abs() < 12.0
            {
                continue;
            }
            canvas.line([(self.left, y), (self.right, y)], grid, 0.5);
            canvas.text(
                &font.fitted(&label, LEFT - 22.0),
                (self.left - 6.0, y),
                Align::Right,
                font,
            );
        }
        let mut free_from = f64::MIN;
        for (value, label) in self.x.ticks((self.right - self.left) / 62.0) {
            let (x, _) = self.at(value, self.y.low);
            let half = font.width(&label) / 2.0;
            canvas.line([(x, self.top), (x, self.bottom + 4.0)], grid, 0.5);
            if x - half > free_from && x + half < self.right + RIGHT {
                canvas.text(&label, (x, self.bottom + 13.0), Align::Centre, font);
                free_from = x + half + 6.0;
            }
        }
        canvas.line([(self.left, self.bottom), (self.right, self.bottom)], self.theme.muted(), 0.5);
        let middle_x = (self.left + self.right) / 2.0;
        let middle_y = (self.top + self.bottom) / 2.0;
        canvas.text(
            &font.fitted(&self.x.title(x_title), self.right - self.left),
            (middle_x, self.bottom + 31.0),
            Align::Centre,
            font,
        );
        canvas.text(
            &font.fitted(&self.y.title(y_title), self.bottom - self.top + 30.0),
            (self.left - LEFT + 9.0, middle_y),
            Align::Upright,
            font,
        );
    }

    /// Names for the whole numbers along the x-axis, where it holds levels and not a quantity.
    pub fn level_labels(&self, canvas: &mut Canvas, labels: &[String]) {
        let font = self.theme.label();
        let each = (self.right - self.left) / labels.len() as f64;
        let widest = labels
            .iter()
            .flat_map(|label| label.split(", "))
            .map(|line| font.width(line))
            .fold(0.0, f64::max);
        let stride = ((widest + 6.0) / each).ceil().clamp(1.0, 4.0);
        for (index, label) in labels.iter().enumerate().step_by(stride as usize) {
            let (x, _) = self.at(index as f64, self.y.low);
            for (line, down) in label.split(", ").zip([13.0, 27.0]) {
                canvas.text(
                    &font.fitted(line, each * stride - 4.0),
                    (x, self.bottom + down),
                    Align::Centre,
                    font,
                );
            }
        }
    }

    /// Names for the rows of a heat map, from the bottom up; as many as have room.
    pub fn row_labels(&self, canvas: &mut Canvas, labels: &[String]) {
        let font = self.theme.label();
        let each = (self.bottom - self.top) / labels.len().max(1) as f64;
        for (index, label) in labels.iter().enumerate().step_by((15.0 / each).ceil() as usize) {
            let (_, y) = self.at(self.x.low, index as f64 + 0.5);
            canvas.text(&font.fitted(label, LEFT - 22.0), (self.left - 6.0, y), Align::Right, font);
        }
    }

    pub fn zero_line(&self, canvas: &mut Canvas) {
        canvas.line([self.at(self.x.low, 0.0), self.at(self.x.high, 0.0)], self.theme.ink(), 0.5);
    }

    /// Upright lines at sizes that matter. A label that has no room is left out.
    pub fn landmarks(&self, canvas: &mut Canvas, landmarks: &[(f64, String)]) {
        let font = Font { size: 9.5, ..self.theme.label() };
        let mut taken: Vec<(f64, f64)> = Vec::new();
        for (value, label) in landmarks.iter().filter(|(value, _)| self.x.holds(*value)) {
            let (x, _) = self.at(*value, self.y.low);
            let half = font.width(label) / 2.0 + 3.0;
            canvas.dashed((x, self.top), (x, self.bottom), self.theme.muted());
            if taken.iter().all(|(centre, other)| (centre - x).abs() > half + other)
                && x + half < self.right + RIGHT
            {
                canvas.text(label, (x, self.top - 8.0), Align::Centre, font);
                taken.push((x, half));
            }
        }
    }

    /// Names places on curves, from the top of the graph. A name is written once for places that lie
    /// together, and is left out if there is no room.
    pub fn callouts(&self, canvas: &mut Canvas, mut places: Vec<(At, &str)>) {
        const ROWS: usize = 4;
        let font = Font { size: 10.0, is_bold: false, colour: self.theme.ink() };
        places.sort_by(|a, b| a.1.cmp(b.1).then(a.0.0.total_cmp(&b.0.0)));
        places.dedup_by(|a, b| a.1 == b.1 && (a.0.0 - b.0.0).abs() < 12.0);
        places.sort_by(|a, b| b.0.0.total_cmp(&a.0.0));
        let mut taken: Vec<(usize, f64, f64)> = Vec::new();
        for ((x, y), label) in places {
            let width = font.width(label) + 6.0;
            let left = if x - width > self.left { x - width } else { x };
            let free_row = (0..ROWS).find(|&row| {
                taken
                    .iter()
                    .all(|&(other, from, to)| other != row || to < left || left + width < from)
            });
            let Some(row) = free_row else { continue };
            let level = self.top + 8.0 + 13.0 * row as f64;
            canvas.line([(x, level), (x, y)], self.theme.ink().mix(0.5), 0.5);
            canvas.rectangle(
                (left + 1.0, level - 6.0),
                (left + width - 1.0, level + 6.0),
                self.theme.paper().mix(0.8),
            );
            canvas.text(label, (left + 3.0, level), Align::Left, font);
            taken.push((row, left, left + width));
        }
    }

    pub fn note(&self, canvas: &mut Canvas, text: &str) {
        let font = self.theme.label();
        let middle = ((self.left + self.right) / 2.0, (self.top + self.bottom) / 2.0);
        canvas.text(&font.fitted(text, self.right - self.left), middle, Align::Centre, font);
    }

    /// The intervals of a curve. `nudge` moves a lone point sideways, off those of other curves.
    pub fn band(&self, canvas: &mut Canvas, curve: &[Sample], colour: RGBColor, nudge: f64) {
        for run in self.runs(curve) {
            let columns = self.columns(&run);
            if run.len() > SPARSE && columns.len() > 1 {
                let upper = columns.iter().map(|column| self.band_top(column));
                let lower = columns.iter().rev().map(|column| self.band_bottom(column));
                canvas.area(upper.chain(lower), colour.mix(0.2));
                continue;
            }
            for (x, interval, _) in columns.iter().flat_map(|column| extremes(column)) {
                let (across, low) = self.at(x, interval.low);
                let (_, high) = self.at(x, interval.high);
                canvas.line([(across + nudge, low), (across + nudge, high)], colour.mix(0.45), 3.0);
            }
        }
    }

    fn band_top(&self, column: &[Spot]) -> At {
        let highs = column.iter().map(|(_, interval, _)| interval.high);
        self.at(column[0].0, highs.reduce(f64::max).unwrap_or_default())
    }

    fn band_bottom(&self, column: &[Spot]) -> At {
        let lows = column.iter().map(|(_, interval, _)| interval.low);
        self.at(column[0].0, lows.reduce(f64::min).unwrap_or_default())
    }

    /// Gives the index and place of each sample that was drawn.
    pub fn line(
        &self,
        canvas: &mut Canvas,
        curve: &[Sample],
        colour: RGBColor,
        nudge: f64,
    ) -> Vec<(usize, At)> {
        let mut drawn = Vec::new();
        for run in self.runs(curve) {
            let columns = self.columns(&run);
            let kept: Vec<Spot> = columns.iter().flat_map(|column| extremes(column)).collect();
            let places = kept.iter().map(|(x, interval, _)| self.at(*x, interval.value));
            let places: Vec<At> = places.map(|(x, y)| (x + nudge, y)).collect();
            drawn.extend(kept.iter().map(|(.., index)| *index).zip(places.iter().copied()));
            if columns.len() > 1 {
                canvas.line(places.iter().copied(), colour, 1.0);
            }
            if run.len() <= SPARSE || columns.len() == 1 {
                for place in places {
                    canvas.dot(place, 2.5, colour);
                }
            }
        }
        drawn
    }

    /// The stretches of a curve between its gaps. A gap too narrow to see does not count.
    fn runs(&self, curve: &[Sample]) -> Vec<Vec<Spot>> {
        let mut runs: Vec<Vec<Spot>> = Vec::new();
        let mut is_broken = true;
        for (index, &(x, interval)) in
            curve.iter().enumerate().filter(|(_, (x, _))| self.x.holds(*x))
        {
            let Some(interval) = interval else {
                is_broken = true;
                continue;
            };
            match runs.last_mut() {
                Some(run)
                    if !is_broken || self.column(x) - self.column(run[run.len() - 1].0) <= 1 =>
                {
                    run.push((x, interval, index));
                }
                _ => runs.push(vec![(x, interval, index)]),
            }
            is_broken = false;
        }
        runs
    }

    fn column(&self, x: f64) -> i64 {
        (self.at(x, self.y.low).0 / self.column) as i64
    }

    fn columns<'a>(&self, run: &'a [Spot]) -> Vec<&'a [Spot]> {
        run.chunk_by(|a, b| self.column(a.0) == self.column(b.0)).collect()
    }
}

/// The lowest and highest of the points that share a column, in their order. Thinning a
/// curve to these keeps every spike.
fn extremes(column: &[Spot]) -> Vec<Spot> {
    let lowest = column.iter().min_by(|a, b| a.1.value.total_cmp(&b.1.value));
    let highest = column.iter().max_by(|a, b| a.1.value.total_cmp(&b.1.value));
    let mut kept: Vec<Spot> = lowest.into_iter().chain(highest).copied().collect();
    kept.sort_by_key(|&(.., index)| index);
    kept.dedup_by_key(|&mut (.., index)| index);
    kept
}
