//! Named points: an overhead with its interval along the bottom, and a count up the side.

use super::canvas::{Align, At, Canvas, Drawing, Font};
use super::graph::Graph;
use super::palette::Theme;
use super::scale::{Quantity, Scale, Spacing, extent};
use model::sweep::row::Interval;

const SIZE: At = (960.0, 600.0);
const MARGIN: f64 = 16.0;
const LINE: f64 = 14.0;

pub struct Scatter {
    pub title: String,
    pub caption: String,
    pub x_title: String,
    pub y_title: String,
    pub dots: Vec<Dot>,
    pub theme: Theme,
}

pub struct Dot {
    pub label: String,
    pub pct: Interval,
    pub height: u32,
    pub is_best: bool,
}

impl Dot {
    fn at(&self, graph: &Graph, pct: f64) -> At {
        graph.at(pct, self.height.into())
    }
}

/// The left end and the width of something one line high.
type Room = (At, f64);

fn collide(((ax, ay), a_width): Room, ((bx, by), b_width): Room) -> bool {
    (ay - by).abs() < LINE - 2.0 && ax < bx + b_width + 4.0 && bx < ax + a_width + 4.0
}

fn is_inside((x, y): At, width: f64) -> bool {
    x > 90.0 && x + width < SIZE.0 - 4.0 && (44.0..SIZE.1 - 84.0).contains(&y)
}

/// The nearest free place for a label.
fn place((x, y): At, width: f64, taken: &[Room]) -> At {
    let lines =
        (1..20).flat_map(|line| [-1.0, 1.0].map(|side| side * (f64::from(line) * LINE - 2.0)));
    let mut places = lines.flat_map(|down| [(x + 6.0, y + down), (x - 6.0 - width, y + down)]);
    places
        .find(|&at| is_inside(at, width) && !taken.iter().any(|&other| collide((at, width), other)))
        .unwrap_or((x + 6.0, y))
}

impl Drawing for Scatter {
    fn size(&self) -> At {
        SIZE
    }

    fn draw(&self, canvas: &mut Canvas) {
        let theme = self.theme;
        canvas.rectangle((0.0, 0.0), SIZE, theme.paper());
        for (text, font, y) in [
            (&self.title, theme.heading(15.0), 22.0),
            (&self.caption, theme.label(), SIZE.1 - 18.0),
        ] {
            canvas.text(&font.fitted(text, SIZE.0 - 2.0 * MARGIN), (MARGIN, y), Align::Left, font);
        }
        let costs =
            extent(self.dots.iter().flat_map(|dot| [dot.pct.low, dot.pct.high]).chain([0.0]))
                .unwrap_or_default();
        let spacing = if costs.1 > 30.0 { Spacing::SignedLog(2.0) } else { Spacing::Linear };
        let (fewest, most) =
            extent(self.dots.iter().map(|dot| dot.height.into())).unwrap_or_default();
        let y = Scale {
            spacing: Spacing::Linear,
            quantity: Quantity::Number,
            low: fewest - 1.0,
            high: (most + 1.0).max(fewest + 9.0),
        };
        let x = Scale::covering(costs, 0.06, spacing, Quantity::Percent);
        let graph = Graph::new((MARGIN, 40.0), (SIZE.0 - 2.0 * MARGIN, SIZE.1 - 76.0), x, y, theme);
        graph.axes(canvas, &self.x_title, &self.y_title);

        let mut taken: Vec<Room> = self
            .dots
            .iter()
            .map(|dot| dot.at(&graph, dot.pct.value))
            .map(|(x, y)| ((x - 1.0, y), 2.0))
            .collect();
        let mut dots: Vec<_> = self.dots.iter().collect();
        dots.sort_by_key(|dot| !dot.is_best);
        for dot in &dots {
            let centre = dot.at(&graph, dot.pct.value);
            let colour = if dot.is_best { theme.series(1) } else { theme.muted() };
            let font = Font { size: 11.5, is_bold: dot.is_best, colour };
            let label = font.fitted(&dot.label, 260.0);
            let left = place(centre, font.width(&label), &taken);
            let width = font.width(&label);
            if (left.1 - centre.1).abs() > LINE {
                canvas.line(
                    [
                        centre,
                        (
                            if left.0 > centre.0 { left.0 - 2.0 } else { left.0 + width + 2.0 },
                            left.1,
                        ),
                    ],
                    theme.muted(),
                    0.5,
                );
            }
            canvas.text(&label, left, Align::Left, font);
            taken.push((left, width));
        }
        for dot in dots.iter().rev() {
            let colour = if dot.is_best { theme.series(1) } else { theme.muted() };
            canvas.line([dot.at(&graph, dot.pct.low), dot.at(&graph, dot.pct.high)], colour, 1.5);
            canvas.dot(dot.at(&graph, dot.pct.value), if dot.is_best { 5.5 } else { 3.5 }, colour);
        }
    }
}
