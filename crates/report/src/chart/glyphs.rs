//! The characters that the embedded font lacks, such as Chinese and Japanese ones. A browser draws
//! them in a font of its own. A PNG has no browser, and takes them from Unifont's bitmaps.

use ab_glyph::{Font, FontRef};
use std::sync::LazyLock;
use unifont::Glyph;

/// A bitmap is this many dots high.
const DOTS: usize = 16;

static SANS: LazyLock<FontRef<'static>> = LazyLock::new(|| {
    FontRef::try_from_slice(dejavu::sans::regular()).expect("the embedded font is valid")
});

pub enum Piece<'a> {
    Text(&'a str),
    Bitmap(&'static Glyph),
}

fn bitmap(character: char) -> Option<&'static Glyph> {
    let is_lacking = !character.is_ascii() && SANS.glyph_id(character).0 == 0;
    is_lacking.then(|| unifont::get_glyph(character)).flatten()
}

pub fn pieces(text: &str) -> Vec<Piece<'_>> {
    let mut pieces = Vec::new();
    let mut start = 0;
    for (place, character) in text.char_indices() {
        if let Some(glyph) = bitmap(character) {
            pieces.extend([Piece::Text(&text[start..place]), Piece::Bitmap(glyph)]);
            start = place + character.len_utf8();
        }
    }
    pieces.push(Piece::Text(&text[start..]));
    pieces
}

pub fn width(glyph: &Glyph, size: f64) -> f64 {
    size * glyph.get_width() as f64 / DOTS as f64
}

/// The corners of each of its dots, for a glyph that starts at `left` and is centred on `middle`.
pub fn dots(glyph: &Glyph, size: f64, (left, middle): (f64, f64)) -> Vec<[(f64, f64); 2]> {
    let dot = size / DOTS as f64;
    let top = middle - size / 2.0;
    let mut dots = Vec::new();
    for y in 0..DOTS {
        for x in (0..glyph.get_width()).filter(|&x| glyph.get_pixel(x, y)) {
            let from = (left + dot * x as f64, top + dot * y as f64);
            let to = (left + dot * (x + 1) as f64, top + dot * (y + 1) as f64);
            dots.push([from, to]);
        }
    }
    dots
}
