//! A forest plot: overheads with their intervals, one under the other.

use super::canvas::{Align, At, Canvas, Drawing, Font};
use super::palette::{self, Theme};
use super::scale::{Quantity, Scale, Spacing, extent};
use indexmap::IndexSet;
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
    pub groups: Vec<(String, Vec<Tree>)>,
    /// A limit to draw, in percent.
    pub limit: Option<f64>,
    pub theme: Theme,
}

pub struct Tree {
    pub label: String,
    /// Trees that have this in common share a colour.
    pub series: String,
    /// What follows its figure: `%`, or ` points` for a difference of two percentages.
    pub unit: &'static str,
    pub pct: Result<Interval, NoFigure>,
}

/// The words that stand where a figure would.
#[derive(Clone)]
pub struct NoFigure(pub String);

impl Forest {
    fn trees(&self) -> impl Iterator<Item = &Tree> {
        self.groups.iter().flat_map(|(_, trees)| trees)
    }

    /// The colour of each tree, in their order.
    fn colours(&self) -> Vec<RGBColor> {
        let names = self.trees().map(|tree| &*tree.series).filter(|name| *name != CONTROL);
        let series: Vec<_> = names.collect::<IndexSet<_>>().into_iter().collect();
        let colours = palette::assign(&series);
        let colour = |tree: &Tree| {
            let place = series.iter().position(|name| *name == tree.series);
            place.map_or(self.theme.muted(), |place| self.theme.series(colours[place]))
        };
        self.trees().map(colour).collect()
    }

    /// The grid, zero, the limit and the axis' title, in a box. Gives where a percentage lies across it.
    fn axis(
        &self,
        canvas: &mut Canvas,
        (left, top): At,
        (right, bottom): At,
        room: f64,
    ) -> impl Fn(f64) -> f64 + use<> {
        let theme = self.theme;
        let scale = self.scale();
        let x = move |pct: f64| left + (right - left) * scale.share(pct);
        for (tick, label) in scale.ticks((right - left) / 64.0) {
            canvas.line([(x(tick), top), (x(tick), bottom)], theme.grid(), 1.0);
            canvas.text(&label, (x(tick), bottom + 12.0), Align::Centre, theme.label());
        }
        canvas.line([(x(0.0), top), (x(0.0), bottom)], theme.muted(), 1.0);
        if let Some(limit) = self.limit {
            canvas.dashed((x(limit), top), (x(limit), bottom), theme.ink());
        }
        let spacing = if scale.spacing == Spacing::Linear { "" } else { " (log scale)" };
        let title = theme.label().fitted(&format!("{}{spacing}", self.x_title), room);
        canvas.text(&title, ((left + right) / 2.0, bottom + 30.0), Align::Centre, theme.label());
        x
    }

    fn font(&self) -> Font {
        Font { size: 12.0, is_bold: false, colour: self.theme.ink() }
    }

    /// Writes a tree's figure so that it ends at `at`, and gives its width. It is grey unless it clearly differs from zero.
    fn figure(&self, canvas: &mut Canvas, tree: &Tree, at: At) -> f64 {
        let is_clear = tree.pct.as_ref().is_ok_and(|pct| !pct.holds(0.0));
        let figure =
            tree.pct.clone().map_or_else(|NoFigure(why)| why, |pct| pct.describe(tree.unit));
        let font =
            if is_clear { self.font() } else { Font { colour: self.theme.muted(), ..self.font() } };
        let figure = font.fitted(&figure, FIGURES - 6.0);
        canvas.text(&figure, at, Align::Right, font);
        font.width(&figure)
    }

    fn scale(&self) -> Scale {
        let ends = self
            .trees()
            .filter_map(|tree| tree.pct.as_ref().ok())
            .flat_map(|pct| [pct.low, pct.high]);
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
        (WIDTH, TOP + self.trees().count() as f64 * LINE + self.groups.len() as f64 * GAP + AXIS)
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
        let labels =
            self.trees().map(|tree| font.width(&tree.label)).fold(0.0, f64::max).min(160.0);
        let left = MARGIN + headings + labels + 36.0;
        let x = self.axis(
            canvas,
            (left, TOP - GAP),
            (WIDTH - MARGIN - FIGURES, self.size().1 - AXIS),
            WIDTH,
        );
        let mut colours = self.colours().into_iter();
        let mut y = TOP + LINE / 2.0 - GAP / 2.0;
        for (index, (heading, trees)) in self.groups.iter().enumerate() {
            if index > 0 {
                canvas.line(
                    [MARGIN, WIDTH - MARGIN].map(|x| (x, y - (LINE + GAP) / 2.0)),
                    theme.grid(),
                    1.0,
                );
            }
            canvas.text(&bold.fitted(heading, headings), (MARGIN, y), Align::Left, bold);
            for (tree, colour) in trees.iter().zip(&mut colours) {
                canvas.text(
                    &font.fitted(&tree.label, labels),
                    (MARGIN + headings + 16.0, y),
                    Align::Left,
                    font,
                );
                tree.draw(canvas, &x, y, colour);
                self.figure(canvas, tree, (WIDTH - MARGIN, y));
                y += LINE;
            }
            y += GAP;
        }
    }

    fn narrow(&self) -> Option<Box<dyn Drawing + '_>> {
        Some(Box::new(Narrow(self)))
    }
}

impl Tree {
    fn draw(&self, canvas: &mut Canvas, x: impl Fn(f64) -> f64, y: f64, colour: RGBColor) {
        if let Ok(pct) = &self.pct {
            canvas.line([(x(pct.low), y), (x(pct.high), y)], colour, 2.0);
            canvas.dot((x(pct.value), y), 3.5, colour);
        }
    }
}

/// A forest plot for a phone: each tree's label and figure stand above its bar.
struct Narrow<'a>(&'a Forest);

impl Narrow<'_> {
    const WIDTH: f64 = 340.0;
    const MARGIN: f64 = 8.0;
    const BAR: f64 = 14.0;
}

impl Drawing for Narrow<'_> {
    fn size(&self) -> (f64, f64) {
        let trees = self.0.trees().count() as f64 * (LINE + Self::BAR);
        (Self::WIDTH, TOP + trees + self.0.groups.len() as f64 * LINE + AXIS)
    }

    fn draw(&self, canvas: &mut Canvas) {
        let Self(forest) = self;
        let (font, bold) = (forest.font(), forest.theme.heading(12.0));
        let (left, right) = (Self::MARGIN, Self::WIDTH - Self::MARGIN);
        canvas.rectangle((0.0, 0.0), self.size(), forest.theme.paper());
        canvas.text(&bold.fitted(&forest.title, right - left), (left, 20.0), Align::Left, bold);
        let x = forest.axis(
            canvas,
            (left + 16.0, TOP - GAP),
            (right - 16.0, self.size().1 - AXIS),
            right - left,
        );
        let mut colours = forest.colours().into_iter();
        let mut y = TOP;
        let clear = |canvas: &mut Canvas, y: f64| {
            canvas.rectangle((0.0, y - 8.0), (Self::WIDTH, y + 8.0), forest.theme.paper());
        };
        for (heading, trees) in &forest.groups {
            clear(canvas, y);
            canvas.text(&bold.fitted(heading, right - left), (left, y), Align::Left, bold);
            y += LINE;
            for (tree, colour) in trees.iter().zip(&mut colours) {
                clear(canvas, y);
                let room = right - left - forest.figure(canvas, tree, (right, y)) - 8.0;
                canvas.text(&font.fitted(&tree.label, room), (left, y), Align::Left, font);
                tree.draw(canvas, &x, y + Self::BAR + 1.0, colour);
                y += LINE + Self::BAR;
            }
        }
    }
}
