//! Charts of time and overhead against frame size, as SVG or PNG.

mod canvas;
mod curves;
mod defaults;
mod figure;
mod forest;
mod gather;
mod glyphs;
mod graph;
mod heat;
mod hit;
mod legend;
mod maps;
mod matrix;
mod palette;
mod plot;
mod scale;
mod scatter;
mod sheet;
mod spread;
mod stack;
mod tile;
mod view;

pub use canvas::{Drawing, Error};
pub use figure::{Figure, Pane, Series};
pub use forest::{Forest, ForestRow, NoFigure};
pub use gather::PlotBuilder;
pub use hit::Hit;
pub use legend::Key;
pub use maps::Maps;
pub use matrix::{Matrix, Square};
pub use palette::{Theme, style_sheet};
pub use plot::Plot;
pub use scale::Quantity;
pub use scatter::{Dot, Scatter};
pub use spread::{Histogram, Spread};
pub use stack::{Chart, Stack};
pub use tile::{Tile, WIDTH as TILE_WIDTH, Zoom};
pub use view::View;

use canvas::{Canvas, failed};
use plotters::prelude::{BitMapBackend, IntoDrawingArea, SVGBackend};

pub fn svg(drawing: &dyn Drawing) -> Result<String, Error> {
    let (width, height) = canvas::pixels(drawing.size());
    let mut svg = String::new();
    Canvas::paint(
        SVGBackend::with_string(&mut svg, (width, height)).into_drawing_area(),
        drawing,
        false,
    )?;
    // Drawn at the resolution of the PNG, and shown at its natural size.
    let (shown_width, shown_height) = drawing.size();
    let shown = format!("width=\"{shown_width}\" height=\"{shown_height}\"");
    Ok(svg.replacen(&format!("width=\"{width}\" height=\"{height}\""), &shown, 1))
}

pub fn png(drawing: &dyn Drawing) -> Result<Vec<u8>, Error> {
    let (width, height) = canvas::pixels(drawing.size());
    let mut pixels = vec![0; width as usize * height as usize * 3];
    let mut file = Vec::new();
    Canvas::paint(
        BitMapBackend::with_buffer(&mut pixels, (width, height)).into_drawing_area(),
        drawing,
        true,
    )?;
    let mut encoder = png::Encoder::new(&mut file, width, height);
    encoder.set_color(png::ColorType::Rgb);
    encoder
        .write_header()
        .and_then(|mut writer| writer.write_image_data(&pixels))
        .map_err(failed)?;
    Ok(file)
}
