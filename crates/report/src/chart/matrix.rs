//! A table of shaded squares, with names for its rows and columns.

use super::canvas::{Align, Canvas, Drawing, Font};
use super::palette::Theme;
use crate::table::Table;
use plotters::style::{Color, RGBAColor};

const MARGIN: f64 = 16.0;
const TOP: f64 = 64.0;
const ROW: f64 = 26.0;

pub struct Matrix {
    pub title: String,
    /// How to read it.
    pub caption: String,
    pub columns: Vec<String>,
    /// Each has its name, and a square or none for each column.
    pub rows: Vec<(String, Vec<Option<Square>>)>,
    pub theme: Theme,
}

pub struct Square {
    pub text: String,
    /// The index of its colour, and its strength from 0 to 1. Without one it is grey.
    pub shade: Option<(usize, f64)>,
}

impl Square {
    pub fn grey(text: impl Into<String>) -> Self {
        Self { text: text.into(), shade: None }
    }

    /// With a block character before it, if its shade is to show.
    fn cell(&self, shows_shade: bool) -> String {
        const SHADES: [char; 4] = ['░', '▒', '▓', '█'];
        match self.shade {
            Some((_, strength)) if shows_shade => {
                format!("{}{}", SHADES[((4.0 * strength) as usize).min(3)], self.text)
            }
            _ => self.text.clone(),
        }
    }

    fn colour(&self, theme: Theme) -> RGBAColor {
        match self.shade {
            Some((index, strength)) => {
                theme.series(index).mix((15.0 + 55.0 * strength.min(1.0)).round() / 100.0)
            }
            None => theme.grid().to_rgba(),
        }
    }
}

impl Matrix {
    pub(crate) fn table(&self, shows_shades: bool) -> Table {
        let mut rows = Vec::new();
        for (name, squares) in &self.rows {
            let mut row = vec![name.clone()];
            for square in squares {
                row.push(
                    square.as_ref().map(|square| square.cell(shows_shades)).unwrap_or_default(),
                );
            }
            rows.push(row);
        }
        Table { header: [&[String::new()], &self.columns[..]].concat(), rows }
    }

    /// The width of a column that holds these texts.
    fn width_for<'a>(&self, texts: impl Iterator<Item = &'a String>, most: f64) -> f64 {
        texts.map(|text| self.font().width(text)).fold(48.0, f64::max).min(most) + 14.0
    }

    fn font(&self) -> Font {
        Font { size: 11.0, is_bold: false, colour: self.theme.ink() }
    }

    /// The widths of the rows' names and of a column.
    fn widths(&self) -> (f64, f64) {
        let squares =
            self.rows.iter().flat_map(|(_, squares)| squares).flatten().map(|square| &square.text);
        (
            self.width_for(self.rows.iter().map(|(name, _)| name), 260.0),
            self.width_for(self.columns.iter().chain(squares), 150.0),
        )
    }
}

impl Drawing for Matrix {
    fn size(&self) -> (f64, f64) {
        let (names, column) = self.widths();
        let least = self
            .theme
            .label()
            .width(&self.caption)
            .max(self.theme.heading(14.0).width(&self.title))
            .min(848.0);
        (
            2.0 * MARGIN + (names + column * self.columns.len() as f64).max(least),
            TOP + ROW * self.rows.len() as f64 + 40.0,
        )
    }

    fn draw(&self, canvas: &mut Canvas) {
        let theme = self.theme;
        let font = self.font();
        let (names, width) = self.widths();
        let size = self.size();
        canvas.rectangle((0.0, 0.0), size, theme.paper());
        for (text, font, y) in [
            (&self.title, theme.heading(14.0), 20.0),
            (&self.caption, theme.label(), size.1 - 22.0),
        ] {
            canvas.text(&font.fitted(text, size.0 - MARGIN), (MARGIN, y), Align::Left, font);
        }
        for (column, name) in self.columns.iter().enumerate() {
            let left = MARGIN + names + width * column as f64;
            canvas.text(
                &font.fitted(name, width - 4.0),
                (left + width / 2.0, TOP - 12.0),
                Align::Centre,
                font,
            );
        }
        for (row, (name, squares)) in self.rows.iter().enumerate() {
            let top = TOP + ROW * row as f64;
            canvas.text(
                &font.fitted(name, names - 8.0),
                (MARGIN, top + ROW / 2.0),
                Align::Left,
                font,
            );
            for (column, square) in squares.iter().enumerate() {
                let Some(square) = square else { continue };
                let left = MARGIN + names + width * column as f64;
                canvas.rectangle(
                    (left + 1.0, top + 1.0),
                    (left + width - 1.0, top + ROW - 1.0),
                    square.colour(theme),
                );
                let font = if square.shade.is_some() { font } else { theme.label() };
                canvas.text(
                    &font.fitted(&square.text, width - 4.0),
                    (left + width / 2.0, top + ROW / 2.0),
                    Align::Centre,
                    font,
                );
            }
        }
    }
}
