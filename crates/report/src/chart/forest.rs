//! A forest plot: overheads with their intervals, one under the other.

use super::canvas::{Align, At, Canvas, Drawing, Font};
use super::palette::{self, Theme};
use super::scale::{Quantity, Scale, Spacing, extent};
use indexmap::IndexSet;
use model::jobs::split::Cost;
use model::profile::CONTROL;
use model::sweep::row::Interval;
use plotters::style::RGBColor;

const WIDTH: f64 = 880.0;
const MARGIN: f64 = 16.0;
const TOP: f64 = 44.0;
const LINE: f64 = 19.0;
const GAP: f64 = 9.0;
const AXIS: f64 = 46.0;
/// The room for a figure with its interval.
const FIGURES: f64 = 196.0;

pub struct Forest {
    pub title: String,
    pub x_title: String,
    /// Each has its heading.
    pub groups: Vec<(String, Vec<ForestRow>)>,
    /// A limit to draw, in percent.
    pub limit: Option<f64>,
    pub theme: Theme,
}

pub struct ForestRow {
    pub label: String,
    /// Rows that have this in common share a colour.
    pub series: String,
    /// What follows its figure: `%`, or ` points` for a difference of two percentages.
    pub unit: &'static str,
    pub pct: Result<Interval, NoFigure>,
}

/// Why a row has no figure. It is shown in the figure's place.
#[derive(Clone)]
pub struct NoFigure(pub String);

/// Where percentages lie across the plot.
struct Axis {
    scale: Scale,
    left: f64,
    right: f64,
}

impl Axis {
    fn x(&self, pct: f64) -> f64 {
        self.left + (self.right - self.left) * self.scale.share(pct)
    }
}

impl Forest {
    fn rows(&self) -> impl Iterator<Item = &ForestRow> {
        self.groups.iter().flat_map(|(_, rows)| rows)
    }

    /// The colour of each row, in their order.
    fn colours(&self) -> Vec<RGBColor> {
        let names = self.rows().map(|row| &*row.series).filter(|name| *name != CONTROL);
        let series: Vec<_> = names.collect::<IndexSet<_>>().into_iter().collect();
        let colours = palette::assign(&series);
        let places = self.rows().map(|row| series.iter().position(|name| *name == row.series));
        places
            .map(|place| {
                place.map_or(self.theme.muted(), |place| self.theme.series(colours[place]))
            })
            .collect()
    }

    /// The grid, zero, the limit and the axis' title, in a box.
    fn draw_axis(
        &self,
        canvas: &mut Canvas,
        (left, top): At,
        (right, bottom): At,
        room: f64,
    ) -> Axis {
        let theme = self.theme;
        let scale = self.scale();
        let axis = Axis { scale, left, right };
        for (tick, label) in scale.ticks((right - left) / 64.0) {
            let x = axis.x(tick);
            canvas.line([(x, top), (x, bottom)], theme.grid(), 1.0);
            canvas.text(&label, (x, bottom + 12.0), Align::Centre, theme.label());
        }
        canvas.line([(axis.x(0.0), top), (axis.x(0.0), bottom)], theme.muted(), 1.0);
        if let Some(limit) = self.limit {
            canvas.dashed((axis.x(limit), top), (axis.x(limit), bottom), theme.ink());
        }
        let title = theme.label().fitted(&scale.title(&self.x_title), room);
        canvas.text(&title, ((left + right) / 2.0, bottom + 30.0), Align::Centre, theme.label());
        axis
    }

    fn font(&self) -> Font {
        Font { size: 12.0, is_bold: false, colour: self.theme.ink() }
    }

    /// Writes a row's figure so that it ends at `at`, and gives its width. It is grey unless it clearly differs from zero.
    fn figure(&self, canvas: &mut Canvas, row: &ForestRow, at: At) -> f64 {
        let is_clear = row.pct.as_ref().is_ok_and(|pct| !pct.holds(0.0));
        let figure = row.pct.clone().map_or_else(|NoFigure(why)| why, |pct| pct.describe(row.unit));
        let font =
            if is_clear { self.font() } else { Font { colour: self.theme.muted(), ..self.font() } };
        let figure = font.fitted(&figure, FIGURES - 6.0);
        canvas.text(&figure, at, Align::Right, font);
        font.width(&figure)
    }

    fn scale(&self) -> Scale {
        let ends =
            self.rows().filter_map(|row| row.pct.as_ref().ok()).flat_map(|pct| [pct.low, pct.high]);
        let range = extent(ends.chain([0.0]).chain(self.limit)).unwrap_or_default();
        Scale::covering(
            range,
            0.05,
            if range.1 > 300.0 { Spacing::SignedLog(10.0) } else { Spacing::Linear },
            Quantity::Percent,
        )
    }
}

impl Drawing for Forest {
    fn size(&self) -> (f64, f64) {
        (WIDTH, TOP + self.rows().count() as f64 * LINE + self.groups.len() as f64 * GAP + AXIS)
    }

    fn draw(&self, canvas: &mut Canvas) {
        let theme = self.theme;
        let font = self.font();
        let bold = theme.heading(12.0);
        canvas.rectangle((0.0, 0.0), self.size(), theme.paper());
        let title = theme.heading(14.0).fitted(&self.title, WIDTH - 2.0 * MARGIN);
        canvas.text(&title, (MARGIN, 20.0), Align::Left, theme.heading(14.0));
        let headings = self
            .groups
            .iter()
            .map(|(heading, _)| bold.width(heading))
            .fold(0.0, f64::max)
            .min(280.0);
        let labels = self.rows().map(|row| font.width(&row.label)).fold(0.0, f64::max).min(160.0);
        let left = MARGIN + headings + labels + 36.0;
        let axis = self.draw_axis(
            canvas,
            (left, TOP - GAP),
            (WIDTH - MARGIN - FIGURES, self.size().1 - AXIS),
            WIDTH,
        );
        let mut colours = self.colours().into_iter();
        let mut y = TOP + LINE / 2.0 - GAP / 2.0;
        for (index, (heading, rows)) in self.groups.iter().enumerate() {
            if index > 0 {
                let rule = y - (LINE + GAP) / 2.0;
                canvas.line([(MARGIN, rule), (WIDTH - MARGIN, rule)], theme.grid(), 1.0);
            }
            canvas.text(&bold.fitted(heading, headings), (MARGIN, y), Align::Left, bold);
            for (row, colour) in rows.iter().zip(&mut colours) {
                canvas.text(
                    &font.fitted(&row.label, labels),
                    (MARGIN + headings + 16.0, y),
                    Align::Left,
                    font,
                );
                row.draw(canvas, &axis, y, colour);
                self.figure(canvas, row, (WIDTH - MARGIN, y));
                y += LINE;
            }
            y += GAP;
        }
    }

    fn narrow(&self) -> Option<Box<dyn Drawing + '_>> {
        Some(Box::new(Narrow(self)))
    }
}

impl ForestRow {
    /// An overhead in percent.
    pub fn new(label: &str, series: &str, pct: Result<Interval, NoFigure>) -> Self {
        Self { label: label.to_owned(), series: series.to_owned(), unit: "%", pct }
    }

    /// A row with a colour of its own.
    pub fn of_cost(label: &str, cost: &Cost) -> Self {
        Self::new(label, label, cost.pct.ok_or_else(|| NoFigure(cost.describe())))
    }

    fn draw(&self, canvas: &mut Canvas, axis: &Axis, y: f64, colour: RGBColor) {
        if let Ok(pct) = &self.pct {
            canvas.line([(axis.x(pct.low), y), (axis.x(pct.high), y)], colour, 2.0);
            canvas.dot((axis.x(pct.value), y), 3.5, colour);
        }
    }
}

/// A forest plot for a phone: each row's label and figure stand above its bar.
struct Narrow<'a>(&'a Forest);

impl Narrow<'_> {
    const WIDTH: f64 = 340.0;
    const MARGIN: f64 = 8.0;
    const BAR: f64 = 14.0;

    /// Paints over the grid where a line of text will be.
    fn clear_line(&self, canvas: &mut Canvas, y: f64) {
        canvas.rectangle((0.0, y - 8.0), (Self::WIDTH, y + 8.0), self.0.theme.paper());
    }
}

impl Drawing for Narrow<'_> {
    fn size(&self) -> (f64, f64) {
        let rows = self.0.rows().count() as f64 * (LINE + Self::BAR);
        (Self::WIDTH, TOP + rows + self.0.groups.len() as f64 * LINE + AXIS)
    }

    fn draw(&self, canvas: &mut Canvas) {
        let Self(forest) = self;
        let (font, bold) = (forest.font(), forest.theme.heading(12.0));
        let (left, right) = (Self::MARGIN, Self::WIDTH - Self::MARGIN);
        canvas.rectangle((0.0, 0.0), self.size(), forest.theme.paper());
        canvas.text(&bold.fitted(&forest.title, right - left), (left, 20.0), Align::Left, bold);
        let axis = forest.draw_axis(
            canvas,
            (left + 16.0, TOP - GAP),
            (right - 16.0, self.size().1 - AXIS),
            right - left,
        );
        let mut colours = forest.colours().into_iter();
        let mut y = TOP;
        for (heading, rows) in &forest.groups {
            self.clear_line(canvas, y);
            canvas.text(&bold.fitted(heading, right - left), (left, y), Align::Left, bold);
            y += LINE;
            for (row, colour) in rows.iter().zip(&mut colours) {
                self.clear_line(canvas, y);
                let room = right - left - forest.figure(canvas, row, (right, y)) - 8.0;
                canvas.text(&font.fitted(&row.label, room), (left, y), Align::Left, font);
                row.draw(canvas, &axis, y + Self::BAR + 1.0, colour);
                y += LINE + Self::BAR;
            }
        }
    }
}
