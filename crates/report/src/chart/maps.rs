//! Where the regions of several starts lay: in the whole address space, and magnified.

use super::canvas::{Align, At, Canvas, Drawing};
use super::palette::Theme;
use model::jobs::entropy::Map;

const WIDTH: f64 = 880.0;
const MARGIN: f64 = 16.0;
const LEFT: f64 = 76.0;
const ROW: f64 = 22.0;
const TOP: f64 = 64.0;

pub struct Maps {
    pub title: String,
    pub maps: Vec<Map>,
    pub theme: Theme,
}

impl Maps {
    fn space(&self) -> u64 {
        if self.maps.iter().flat_map(Map::values).any(|&address| address >> 32 > 0) {
            1 << 47
        } else {
            1 << 32
        }
    }

    /// Each pane's title, and the stretches of addresses that it sets side by side.
    fn panes(&self) -> Vec<(&str, Vec<(u64, u64)>)> {
        let mut all: Vec<u64> = self.maps.iter().flat_map(Map::values).copied().collect();
        all.sort_unstable();
        let clusters = all
            .chunk_by(|a, b| b - a < self.space() / 32)
            .map(|cluster| (cluster[0], cluster[cluster.len() - 1]));
        let clusters: Vec<(u64, u64)> = clusters.collect();
        let is_clustered = clusters.len() <= 3
            && clusters.iter().map(|(low, high)| high - low).sum::<u64>() < self.space() / 4;
        let magnified = is_clustered.then_some(("The stretches in use, magnified", clusters));
        [("The whole address space", vec![(0, self.space() - 1)])]
            .into_iter()
            .chain(magnified)
            .collect()
    }

    fn pane_height(&self) -> f64 {
        ROW * self.maps.len() as f64 + 56.0
    }

    fn stretch(&self, canvas: &mut Canvas, (low, high): (u64, u64), (left, top): At, width: f64) {
        let theme = self.theme;
        let bottom = top + ROW * self.maps.len() as f64;
        canvas.text(&format!("{low:#x}"), (left, bottom + 10.0), Align::Left, theme.label());
        canvas.text(
            &format!("{high:#x}"),
            (left + width, bottom + 10.0),
            Align::Right,
            theme.label(),
        );
        for (row, map) in self.maps.iter().enumerate() {
            let y = top + ROW * row as f64;
            canvas.rectangle((left, y + 1.0), (left + width, y + ROW - 1.0), theme.grid());
            for (index, &address) in
                map.values().enumerate().filter(|(_, address)| (low..=high).contains(address))
            {
                // Each region has its own height in the row, so that neighbours do not hide each other.
                let x = left
                    + 4.0
                    + (width - 8.0) * (address - low) as f64 / (high - low).max(1) as f64;
                canvas.dot(
                    (x, y + 4.0 + (ROW - 8.0) * index as f64 / 8.0),
                    3.0,
                    theme.series(index),
                );
            }
        }
    }
}

impl Drawing for Maps {
    fn size(&self) -> At {
        (WIDTH, TOP + self.pane_height() * self.panes().len() as f64)
    }

    fn draw(&self, canvas: &mut Canvas) {
        let theme = self.theme;
        let font = self.theme.label();
        canvas.rectangle((0.0, 0.0), self.size(), theme.paper());
        canvas.text(&self.title, (MARGIN, 20.0), Align::Left, theme.heading(14.0));
        let mut x = MARGIN;
        for (index, name) in self.maps.iter().take(1).flat_map(Map::keys).enumerate() {
            canvas.dot((x + 4.0, 44.0), 4.0, theme.series(index));
            canvas.text(&name.replace('_', " "), (x + 12.0, 44.0), Align::Left, font);
            x = x + 30.0 + font.width(name);
        }
        for (pane, (title, stretches)) in self.panes().into_iter().enumerate() {
            let top = TOP + self.pane_height() * pane as f64 + 22.0;
            canvas.text(title, (MARGIN, top - 12.0), Align::Left, theme.heading(12.0));
            for row in 0..self.maps.len() {
                canvas.text(
                    &format!("start {}", row + 1),
                    (MARGIN, top + ROW * (row as f64 + 0.5)),
                    Align::Left,
                    font,
                );
            }
            let step = (WIDTH - LEFT) / stretches.len() as f64;
            for (index, &stretch) in stretches.iter().enumerate() {
                self.stretch(canvas, stretch, (LEFT + step * index as f64, top), step - MARGIN);
            }
        }
    }
}
