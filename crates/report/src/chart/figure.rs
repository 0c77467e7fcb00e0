//! Small charts side by side, for explanations and studies.

use super::canvas::{Align, Canvas, Drawing, Font};
use super::graph::{Graph, Sample};
use super::palette::{self, Theme};
use super::scale::{Quantity, Scale, Spacing, extent};
use indexmap::{IndexMap, IndexSet};
use model::sweep::row::Interval;
use plotters::style::RGBColor;

const PANE: (f64, f64) = (544.0, 250.0);
const MARGIN: f64 = 16.0;
const LEGEND: f64 = 32.0;
const TITLE: f64 = 26.0;

pub struct Figure {
    pub panes: Vec<Pane>,
    /// The series that is drawn in the colour of the text.
    pub baseline: Option<String>,
    pub theme: Theme,
}

pub struct Pane {
    pub title: String,
    pub x_title: String,
    /// When there are any, x counts these levels from 0.
    pub levels: Vec<String>,
    pub y_title: String,
    pub y: Quantity,
    pub series: Vec<Series>,
}

pub struct Series {
    pub name: String,
    pub points: Vec<(f64, Interval)>,
}

impl Figure {
    fn columns(&self) -> usize {
        self.panes.len().clamp(1, 2)
    }
}

impl Drawing for Figure {
    fn size(&self) -> (f64, f64) {
        let rows = self.panes.len().div_ceil(self.columns()) as f64;
        (
            2.0 * MARGIN + self.columns() as f64 * PANE.0,
            LEGEND + rows * (TITLE + PANE.1) + MARGIN / 2.0,
        )
    }

    fn draw(&self, canvas: &mut Canvas) {
        let theme = self.theme;
        canvas.rectangle((0.0, 0.0), self.size(), theme.paper());
        let names: IndexSet<&str> =
            self.panes.iter().flat_map(|pane| &pane.series).map(|series| &*series.name).collect();
        let coloured: Vec<&str> =
            names.iter().copied().filter(|&name| Some(name) != self.baseline.as_deref()).collect();
        let mut colours: IndexMap<&str, RGBColor> =
            names.iter().map(|&name| (name, theme.ink())).collect();
        for (name, index) in coloured.iter().zip(palette::assign(&coloured)) {
            colours[name] = theme.series(index);
        }
        let font = Font { size: 12.0, is_bold: false, colour: theme.ink() };
        let mut x = MARGIN;
        let all_fit = names.iter().map(|name| font.width(name) + 32.0).sum::<f64>() < self.size().0;
        let room =
            if all_fit { f64::MAX } else { (self.size().0 - MARGIN) / names.len() as f64 - 32.0 };
        for name in &names {
            let label = font.fitted(name, room);
            canvas.dot((x + 4.0, 18.0), 4.0, colours[name]);
            canvas.text(&label, (x + 14.0, 18.0), Align::Left, font);
            x += font.width(&label) + 32.0;
        }
        for (index, pane) in self.panes.iter().enumerate() {
            let left = MARGIN + (index % self.columns()) as f64 * PANE.0;
            let top = LEGEND + (index / self.columns()) as f64 * (TITLE + PANE.1);
            canvas.text(
                &theme.heading(13.0).fitted(&pane.title, PANE.0),
                (left, top + 16.0),
                Align::Left,
                theme.heading(13.0),
            );
            let (x, y) = pane.scales();
            let graph = Graph::new((left, top + TITLE), PANE, x, y, theme);
            graph.axes(canvas, &pane.x_title, &pane.y_title);
            graph.level_labels(canvas, &pane.levels);
            if pane.y == Quantity::Percent {
                graph.zero_line(canvas);
            }
            for (place, series) in pane.series.iter().enumerate() {
                let colour = colours[series.name.as_str()];
                let samples: Vec<Sample> =
                    series.points.iter().map(|&(x, y)| (x, Some(y))).collect();
                if pane.levels.is_empty() {
                    if series.points.iter().any(|(_, y)| y.half_width() > 0.0) {
                        graph.band(canvas, &samples, colour, 0.0);
                    }
                    graph.line(canvas, &samples, colour, 0.0);
                    continue;
                }
                // Levels are not points on a line, so each stands alone with its interval.
                let nudge = (place as f64 - (pane.series.len() - 1) as f64 / 2.0) * 7.0;
                for sample in samples.chunks(1) {
                    graph.band(canvas, sample, colour, nudge);
                    graph.line(canvas, sample, colour, nudge);
                }
            }
        }
    }
}

impl Pane {
    fn scales(&self) -> (Scale, Scale) {
        let points: Vec<_> = self.series.iter().flat_map(|series| &series.points).collect();
        let x = match self.levels.len() {
            0 => {
                let (low, high) = extent(points.iter().map(|(x, _)| *x)).unwrap_or_default();
                let crowded = points.iter().filter(|(x, _)| *x < high / 10.0).count();
                let spacing = if low > 0.0 && 2 * crowded > points.len() {
                    Spacing::Log
                } else {
                    Spacing::Linear
                };
                Scale::covering((low, high), 0.02, spacing, Quantity::Number)
            }
            levels => {
                Scale::covering((-0.5, levels as f64 - 0.5), 0.0, Spacing::Linear, Quantity::Levels)
            }
        };
        let ends = points.iter().flat_map(|(_, y)| [y.low, y.high]).chain([0.0]);
        (x, Scale::covering(extent(ends).unwrap_or_default(), 0.08, Spacing::Linear, self.y))
    }
}
