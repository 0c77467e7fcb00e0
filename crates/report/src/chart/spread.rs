//! How something is spread over frame sizes, with a curve of cost above it where there is one.

use super::canvas::{Align, Canvas, Drawing};
use super::graph::Graph;
use super::palette::Theme;
use super::scale::{Quantity, Scale, Spacing, extent};
use model::jobs::attribution::CallCost;
use model::units::Bytes;
use plotters::style::Color;

const WIDTH: f64 = 880.0;
const MARGIN: f64 = 16.0;
const PANE: f64 = 210.0;
const TITLE: f64 = 30.0;

pub struct Spread {
    /// With its title.
    pub curve: Option<(String, Vec<CallCost>)>,
    pub histograms: Vec<Histogram>,
    pub theme: Theme,
}

pub struct Histogram {
    pub title: String,
    pub y_title: String,
    pub y: Quantity,
    /// Each runs from its size to twice that. It has its whole height, and the part to colour.
    pub bars: Vec<(Bytes, f64, f64)>,
}

/// Graphs one under the other, with the same x-axis.
struct Panes {
    x: Scale,
    theme: Theme,
    /// Where the next one starts.
    top: f64,
}

impl Panes {
    /// Draws the title and the axes of the next graph.
    fn add(&mut self, canvas: &mut Canvas, title: &str, y_title: &str, y: Scale) -> Graph {
        let font = self.theme.heading(13.0);
        let width = WIDTH - 2.0 * MARGIN;
        canvas.text(&font.fitted(title, width), (MARGIN, self.top + 20.0), Align::Left, font);
        let graph = Graph::new((MARGIN, self.top + TITLE), (width, PANE), self.x, y, self.theme);
        graph.axes(canvas, "frame size", y_title);
        self.top += TITLE + PANE;
        graph
    }
}

impl Drawing for Spread {
    fn size(&self) -> (f64, f64) {
        (
            WIDTH,
            (self.curve.iter().len() + self.histograms.len()) as f64 * (TITLE + PANE)
                + MARGIN / 2.0,
        )
    }

    fn draw(&self, canvas: &mut Canvas) {
        let theme = self.theme;
        canvas.rectangle((0.0, 0.0), self.size(), theme.paper());
        let bars = self
            .histograms
            .iter()
            .flat_map(|histogram| &histogram.bars)
            .flat_map(|(size, ..)| [size.0, 2 * size.0]);
        let sizes = bars
            .chain(self.curve.iter().flat_map(|(_, costs)| costs).map(|cost| cost.frame_bytes.0));
        let x = Scale::covering(
            extent(sizes.map(|size| size as f64)).unwrap_or((8.0, 4096.0)),
            0.01,
            Spacing::Log,
            Quantity::Bytes,
        );
        let mut panes = Panes { x, theme, top: 0.0 };
        if let Some((title, costs)) = &self.curve {
            let ends = costs.iter().flat_map(|cost| [cost.ns.low, cost.ns.high]).chain([0.0]);
            let graph = panes.add(
                canvas,
                title,
                "added to a call",
                Scale::covering(
                    extent(ends).unwrap_or_default(),
                    0.08,
                    Spacing::Linear,
                    Quantity::Time,
                ),
            );
            let samples: Vec<_> =
                costs.iter().map(|cost| (cost.frame_bytes.0 as f64, Some(cost.ns))).collect();
            graph.zero_line(canvas);
            graph.band(canvas, &samples, theme.series(0), 0.0);
            graph.line(canvas, &samples, theme.series(0), 0.0);
        }
        for Histogram { title, y_title, y, bars } in &self.histograms {
            let highest = bars.iter().map(|(_, all, _)| *all).fold(1.0, f64::max);
            let graph = panes.add(
                canvas,
                title,
                y_title,
                Scale { spacing: Spacing::Linear, quantity: *y, low: 0.0, high: 1.08 * highest },
            );
            for &(Bytes(size), all, part) in bars {
                for (height, colour) in
                    [(all, theme.muted().mix(0.35)), (part, theme.series(0).to_rgba())]
                {
                    let from = graph.at(size as f64, height);
                    let to = graph.at(2.0 * size as f64, 0.0);
                    if height > 0.0 {
                        canvas.rectangle(
                            (from.0 + 1.0, from.1.min(to.1 - 1.0)),
                            (to.0 - 1.0, to.1),
                            colour,
                        );
                    }
                }
            }
        }
    }
}
