//! Charts one above the other, as one picture.

use super::canvas::{Align, Canvas, Drawing};
use super::palette::Theme;

pub type Chart = Box<dyn Drawing + Send>;

pub struct Stack {
    charts: Vec<Chart>,
    theme: Theme,
}

impl Stack {
    pub fn new(charts: Vec<Chart>, theme: Theme) -> Self {
        Self { charts, theme }
    }
}

impl Drawing for Stack {
    fn size(&self) -> (f64, f64) {
        let sizes = self.charts.iter().map(|chart| chart.size());
        sizes.reduce(|a, b| (a.0.max(b.0), a.1 + b.1)).unwrap_or((400.0, 80.0))
    }

    fn draw(&self, canvas: &mut Canvas) {
        canvas.rectangle((0.0, 0.0), self.size(), self.theme.paper());
        if self.charts.is_empty() {
            canvas.text(
                "Nothing has been measured.",
                (200.0, 40.0),
                Align::Centre,
                self.theme.label(),
            );
        }
        let mut top = 0.0;
        for chart in &self.charts {
            canvas.include(&**chart, (0.0, top));
            top += chart.size().1;
        }
    }
}
