//! Lines, shapes and text on a plotters backend, in CSS pixels.

use super::glyphs::{self, Piece};
use crate::text;
use plotters::coord::Shift;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};
use std::sync::Once;

/// plotters rounds to whole pixels, so it draws at twice the size to keep lines smooth.
const SCALE: f64 = 2.0;
const FONT: &str = "sans-serif";

pub type At = (f64, f64);

#[derive(Debug, thiserror::Error)]
#[error("cannot draw the chart: {0}")]
pub struct Error(String);

pub(super) fn failed(error: impl std::fmt::Display) -> Error {
    Error(error.to_string())
}

/// Something that can be drawn as SVG or PNG.
pub trait Drawing {
    fn size(&self) -> (f64, f64);
    fn draw(&self, canvas: &mut Canvas);

    /// The same laid out for a phone, if its figures would otherwise lie off the screen.
    fn narrow(&self) -> Option<Box<dyn Drawing + '_>> {
        None
    }
}

#[derive(Clone, Copy)]
pub enum Align {
    Left,
    Centre,
    Right,
    /// Centred, and reading upwards.
    Upright,
}

#[derive(Clone, Copy)]
pub struct Font {
    pub size: f64,
    pub is_bold: bool,
    pub colour: RGBColor,
}

enum Shape {
    Line(Vec<At>, RGBAColor, f64),
    Area(Vec<At>, RGBAColor),
    Dot(At, f64, RGBAColor),
    /// A dot of a bitmap, by its corners.
    Block([At; 2], RGBColor),
    Text(String, At, Align, Font),
}

/// Collects shapes, so that drawing code knows neither the backend nor its errors.
#[derive(Default)]
pub struct Canvas {
    shapes: Vec<Shape>,
}

pub fn pixels((width, height): (f64, f64)) -> (u32, u32) {
    ((width * SCALE) as u32, (height * SCALE) as u32)
}

fn pixel((x, y): At) -> (i32, i32) {
    ((x * SCALE).round() as i32, (y * SCALE).round() as i32)
}

fn path(points: Vec<At>) -> Vec<(i32, i32)> {
    let mut pixels: Vec<(i32, i32)> = points.into_iter().map(pixel).collect();
    pixels.dedup();
    pixels
}

/// The point after `step` of `steps` along a straight line.
fn part_way(from: At, to: At, step: f64, steps: f64) -> At {
    (from.0 + (to.0 - from.0) * step / steps, from.1 + (to.1 - from.1) * step / steps)
}

impl Font {
    fn plotters(self) -> FontDesc<'static> {
        static REGISTER: Once = Once::new();
        REGISTER.call_once(|| {
            for (style, bytes) in [
                (FontStyle::Normal, dejavu::sans::regular()),
                (FontStyle::Bold, dejavu::sans::bold()),
            ] {
                assert!(
                    plotters::style::register_font(FONT, style, bytes).is_ok(),
                    "the embedded font is valid"
                );
            }
        });
        // plotters takes a line's height, which is about a quarter more than the CSS font size.
        FontDesc::new(
            FONT.into(),
            self.size * SCALE * 1.24,
            if self.is_bold { FontStyle::Bold } else { FontStyle::Normal },
        )
    }

    /// In the embedded font, which is as wide as any that a browser is likely to use.
    pub fn width(self, text: &str) -> f64 {
        glyphs::pieces(text).iter().map(|piece| self.width_of(piece)).sum()
    }

    fn width_of(self, piece: &Piece<'_>) -> f64 {
        match piece {
            Piece::Text(text) => {
                self.plotters().box_size(text).map_or(0.0, |(width, _)| f64::from(width) / SCALE)
            }
            Piece::Bitmap(glyph) => glyphs::width(glyph, self.size),
        }
    }

    /// The text, cut short if it is wider than `room`.
    pub fn fitted(self, text: &str, room: f64) -> String {
        let text = text::shortened(&text::plain(text), 200);
        let candidates = (1..=text.chars().count()).rev().map(|most| text::shortened(&text, most));
        candidates.into_iter().find(|candidate| self.width(candidate) <= room).unwrap_or_default()
    }
}

impl Canvas {
    pub fn line(&mut self, points: impl IntoIterator<Item = At>, colour: impl Color, width: f64) {
        self.shapes.push(Shape::Line(points.into_iter().collect(), colour.to_rgba(), width));
    }

    pub fn dashed(&mut self, from: At, to: At, colour: impl Color) {
        let dashes = ((to.0 - from.0).hypot(to.1 - from.1) / 8.0).ceil().max(1.0);
        for dash in (0..dashes as u32).map(f64::from) {
            let ends = [part_way(from, to, dash, dashes), part_way(from, to, dash + 0.5, dashes)];
            self.line(ends, colour.to_rgba(), 0.5);
        }
    }

    pub fn area(&mut self, outline: impl IntoIterator<Item = At>, colour: impl Color) {
        self.shapes.push(Shape::Area(outline.into_iter().collect(), colour.to_rgba()));
    }

    pub fn rectangle(&mut self, (left, top): At, (right, bottom): At, colour: impl Color) {
        self.area([(left, top), (right, top), (right, bottom), (left, bottom)], colour);
    }

    pub fn dot(&mut self, centre: At, radius: f64, colour: impl Color) {
        self.shapes.push(Shape::Dot(centre, radius, colour.to_rgba()));
    }

    /// `at` is level with the middle of the text.
    pub fn text(&mut self, text: &str, at: At, align: Align, font: Font) {
        self.shapes.push(Shape::Text(text::plain(text), at, align, font));
    }

    /// Draws something else, with its corner at `corner`.
    pub fn include(&mut self, drawing: &dyn Drawing, corner: At) {
        let start = self.shapes.len();
        drawing.draw(self);
        for shape in &mut self.shapes[start..] {
            let points = match shape {
                Shape::Line(points, ..) | Shape::Area(points, _) => &mut points[..],
                Shape::Block(corners, _) => &mut corners[..],
                Shape::Dot(at, ..) | Shape::Text(_, at, ..) => std::slice::from_mut(at),
            };
            for at in points.iter_mut() {
                *at = (at.0 + corner.0, at.1 + corner.1);
            }
        }
    }

    /// Turns the characters that the embedded font lacks into dots.
    fn rasterise_missing_glyphs(&mut self) {
        for shape in std::mem::take(&mut self.shapes) {
            let (text, (mut left, y), font) = match &shape {
                Shape::Text(text, (x, y), align, font) if glyphs::pieces(text).len() > 1 => {
                    let before = match align {
                        Align::Left => 0.0,
                        Align::Centre | Align::Upright => 0.5,
                        Align::Right => 1.0,
                    };
                    (text, (x - before * font.width(text), *y), *font)
                }
                _ => {
                    self.shapes.push(shape);
                    continue;
                }
            };
            for piece in glyphs::pieces(text) {
                match piece {
                    Piece::Text(text) => self.text(text, (left, y), Align::Left, font),
                    Piece::Bitmap(glyph) => {
                        let dots = glyphs::dots(glyph, font.size, (left, y)).into_iter();
                        self.shapes.extend(dots.map(|dot| Shape::Block(dot, font.colour)));
                    }
                }
                left += font.width_of(&piece);
            }
        }
    }

    pub(super) fn paint<Backend: DrawingBackend>(
        area: DrawingArea<Backend, Shift>,
        drawing: &dyn Drawing,
        is_bitmap: bool,
    ) -> Result<(), Error> {
        let mut canvas = Self::default();
        drawing.draw(&mut canvas);
        if is_bitmap {
            canvas.rasterise_missing_glyphs();
        }
        for shape in canvas.shapes {
            let drawn = match shape {
                Shape::Line(points, colour, width) => area.draw(&PathElement::new(
                    path(points),
                    colour.stroke_width((width * SCALE) as u32),
                )),
                Shape::Area(outline, colour) => {
                    area.draw(&Polygon::new(path(outline), colour.filled()))
                }
                Shape::Block(corners, colour) => {
                    area.draw(&Rectangle::new(corners.map(pixel), colour.filled()))
                }
                Shape::Dot(centre, radius, colour) => {
                    area.draw(&Circle::new(pixel(centre), (radius * SCALE) as i32, colour.filled()))
                }
                Shape::Text(text, at, align, font) => {
                    let (side, turn) = match align {
                        Align::Left => (HPos::Left, FontTransform::None),
                        Align::Centre => (HPos::Center, FontTransform::None),
                        Align::Right => (HPos::Right, FontTransform::None),
                        Align::Upright => (HPos::Center, FontTransform::Rotate270),
                    };
                    let style = font
                        .plotters()
                        .transform(turn)
                        .color(&font.colour)
                        .pos(Pos::new(side, VPos::Center));
                    area.draw_text(&text, &style, pixel(at))
                }
            };
            drawn.map_err(failed)?;
        }
        area.present().map_err(failed)
    }
}
