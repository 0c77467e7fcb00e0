//! Lays out a sweep's chart as one picture: a title, a legend, and its tiles in two columns.

use super::canvas::{Align, At, Canvas, Drawing, Font};
use super::legend::Key;
use super::plot::Plot;
use super::tile::{self, WIDTH as TILE};
use plotters::style::Color;

const WIDTH: f64 = 2.0 * (MARGIN + TILE);
const MARGIN: f64 = 16.0;
const HEADING: f64 = 76.0;
const LEGEND_LINE: f64 = 20.0;
const TITLE: f64 = 26.0;
const ROW: f64 = TITLE + tile::HEIGHT;

impl Drawing for Plot {
    fn size(&self) -> (f64, f64) {
        (WIDTH, self.top() + self.tiles(TILE).len().div_ceil(2).max(1) as f64 * ROW + MARGIN)
    }

    fn draw(&self, canvas: &mut Canvas) {
        let theme = self.view.theme;
        let room = WIDTH - 2.0 * MARGIN;
        let top = self.top();
        canvas.rectangle((0.0, 0.0), self.size(), theme.paper());
        let more = if self.screens > 1 { " Only some panels are shown." } else { "" };
        let caption = format!("{}{more}", self.caption());
        for (text, font, y) in [
            (&self.title, theme.heading(16.0), 22.0),
            (&self.subtitle, theme.label(), 44.0),
            (&caption, theme.label(), 60.0),
        ] {
            canvas.text(&font.fitted(text, room), (MARGIN, y), Align::Left, font);
        }
        for (key, label, (x, y)) in self.keys() {
            let (half, opacity) = if key.is_control { (5.0, 0.3) } else { (1.5, 1.0) };
            canvas.rectangle((x, y - half), (x + 18.0, y + half), key.colour.mix(opacity));
            canvas.text(&label, (x + 24.0, y), Align::Left, self.legend_font());
        }
        if self.panels.is_empty() {
            canvas.text(
                "Nothing has been measured.",
                (WIDTH / 2.0, top + ROW / 2.0),
                Align::Centre,
                theme.label(),
            );
        }
        for (index, tile) in self.tiles(TILE).iter().enumerate() {
            let left = MARGIN + (index % 2) as f64 * TILE;
            let top = top + (index / 2) as f64 * ROW;
            let font = theme.heading(13.0);
            canvas.text(
                &font.fitted(&tile.title(), TILE - MARGIN),
                (left, top + 16.0),
                Align::Left,
                font,
            );
            tile.draw_at(canvas, (left, top + TITLE));
        }
    }
}

impl Plot {
    /// How to read the tiles.
    pub fn caption(&self) -> &'static str {
        if self.is_heat() {
            "A cell is grey where its 95% interval holds zero, and blank where it has no overhead."
        } else if self.is_by_profile {
            "Each profile has its own scale. Bands are 95% intervals, and a line is absent where the code is the baseline's."
        } else {
            "Bands are 95% intervals."
        }
    }

    fn legend_font(&self) -> Font {
        Font { size: 12.0, is_bold: false, colour: self.view.theme.ink() }
    }

    /// The legend's keys, with their labels and places.
    fn keys(&self) -> Vec<(&Key, String, At)> {
        if self.is_heat() {
            return Vec::new();
        }
        let font = self.legend_font();
        let mut next = (MARGIN, HEADING + LEGEND_LINE / 2.0);
        let mut keys = Vec::new();
        for key in self.legend.iter().filter(|key| !key.is_hidden) {
            let label = font.fitted(&key.label, 300.0);
            let width = font.width(&label) + 48.0;
            let place = if next.0 + width > WIDTH { (MARGIN, next.1 + LEGEND_LINE) } else { next };
            next = (place.0 + width, place.1);
            keys.push((key, label, place));
        }
        keys
    }

    /// Where the tiles start.
    fn top(&self) -> f64 {
        self.keys().last().map_or(HEADING, |(.., (_, y))| y + LEGEND_LINE / 2.0)
    }
}
