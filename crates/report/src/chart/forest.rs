//! A forest plot: overheads with their intervals, one under the other.

use super::canvas::{Align, Canvas, Drawing, Font};
use super::palette::{self, Theme};
use super::scale::{Quantity, Scale, Spacing, extent};
use indexmap::IndexSet;
use model::profile::CONTROL;
use model::sweep::row::Interval;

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
    /// In percent.
    pub pct: Result<Interval, NoFigure>,
}

/// The words that stand where a figure would.
#[derive(Clone)]
pub struct NoFigure(pub String);

impl Forest {
    fn trees(&self) -> impl Iterator<Item = &Tree> {
        self.groups.iter().flat_map(|(_, trees)| trees)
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
        let scale = self.scale();
        let bottom = self.size().1 - AXIS;
        let font = Font { size: 12.0, is_bold: false, colour: theme.ink() };
        let bold = theme.heading(12.0);
        canvas.rectangle((0.0, 0.0), self.size(), theme.paper());
        canvas.text(
            &theme.heading(14.0).fitted(&self.title, WIDTH - 2.0 * MARGIN),
            (MARGIN, 20.0),
            Align::Left,
            theme.heading(14.0),
        );
        let headings = self
            .groups
            .iter()
            .map(|(heading, _)| bold.width(heading))
            .fold(0.0, f64::max)
            .min(230.0);
        let labels =
            self.trees().map(|tree| font.width(&tree.label)).fold(0.0, f64::max).min(160.0);
        let left = MARGIN + headings + labels + 36.0;
        let right = WIDTH - MARGIN - FIGURES;
        let x = |pct: f64| left + (right - left) * scale.share(pct);
        for (tick, label) in scale.ticks((right - left) / 64.0) {
            canvas.line([(x(tick), TOP - GAP), (x(tick), bottom)], theme.grid(), 1.0);
            canvas.text(&label, (x(tick), bottom + 12.0), Align::Centre, theme.label());
        }
        canvas.line([(x(0.0), TOP - GAP), (x(0.0), bottom)], theme.muted(), 1.0);
        self.limit.into_iter().for_each(|limit| {
            canvas.dashed((x(limit), TOP - GAP), (x(limit), bottom), theme.ink())
        });
        let spacing = if scale.spacing == Spacing::Linear { "" } else { " (log scale)" };
        canvas.text(
            &format!("{}{spacing}", self.x_title),
            ((left + right) / 2.0, bottom + 30.0),
            Align::Centre,
            theme.label(),
        );

        let series = Vec::from_iter(
            self.trees()
                .map(|tree| &*tree.series)
                .filter(|name| *name != CONTROL)
                .collect::<IndexSet<_>>(),
        );
        let colours = palette::assign(&series);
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
            for tree in trees {
                let colour = series
                    .iter()
                    .position(|name| *name == tree.series)
                    .map_or(theme.muted(), |place| theme.series(colours[place]));
                canvas.text(
                    &font.fitted(&tree.label, labels),
                    (MARGIN + headings + 16.0, y),
                    Align::Left,
                    font,
                );
                if let Ok(pct) = &tree.pct {
                    canvas.line([(x(pct.low), y), (x(pct.high), y)], colour, 2.0);
                    canvas.dot((x(pct.value), y), 3.5, colour);
                }
                let is_clear = tree.pct.as_ref().is_ok_and(|pct| !pct.holds(0.0));
                let figure =
                    tree.pct.clone().map_or_else(|NoFigure(why)| why, |pct| pct.describe("%"));
                let font = if is_clear { font } else { Font { colour: theme.muted(), ..font } };
                canvas.text(
                    &font.fitted(&figure, FIGURES - 6.0),
                    (WIDTH - MARGIN, y),
                    Align::Right,
                    font,
                );
                y += LINE;
            }
            y += GAP;
        }
    }
}
