//! Charts of time and overhead against frame size, as SVG or PNG.

mod canvas;
mod figure;
mod graph;
mod palette;
mod plot;
mod scale;
mod sheet;

pub use palette::Theme;
pub use plot::Plot;

pub use canvas::Drawing;
pub use figure::{Figure, Pane, Series};
pub use scale::Quantity;

use canvas::Canvas;
use plotters::prelude::{BitMapBackend, IntoDrawingArea, SVGBackend};

/// What to draw of a sweep.
#[derive(Clone, Debug, Default)]
pub struct View {
    /// A parameter for the x-axis, in place of the frame size.
    pub x: Option<String>,
    /// By default the x-axis is logarithmic when it spans a wide range.
    pub log_x: Option<bool>,
    /// Overhead in nanoseconds, in place of percent.
    pub in_ns: bool,
    pub theme: Theme,
}

#[derive(Debug, thiserror::Error)]
#[error("cannot draw the chart: {0}")]
pub struct Error(String);

fn failed(error: impl std::fmt::Display) -> Error {
    Error(error.to_string())
}

pub fn svg(drawing: &dyn Drawing) -> Result<String, Error> {
    let ((width, height), mut svg) = (canvas::pixels(drawing.size()), String::new());
    Canvas::paint(SVGBackend::with_string(&mut svg, (width, height)).into_drawing_area(), drawing)?;
    // Drawn at the resolution of the PNG, and shown at its natural size.
    let (shown_width, shown_height) = drawing.size();
    let shown = format!("width=\"{shown_width}\" height=\"{shown_height}\"");
    Ok(svg.replacen(&format!("width=\"{width}\" height=\"{height}\""), &shown, 1))
}

pub fn png(drawing: &dyn Drawing) -> Result<Vec<u8>, Error> {
    let (width, height) = canvas::pixels(drawing.size());
    let (mut pixels, mut file) = (vec![0; width as usize * height as usize * 3], Vec::new());
    Canvas::paint(
        BitMapBackend::with_buffer(&mut pixels, (width, height)).into_drawing_area(),
        drawing,
    )?;
    let mut encoder = png::Encoder::new(&mut file, width, height);
    encoder.set_color(png::ColorType::Rgb);
    encoder
        .write_header()
        .and_then(|mut writer| writer.write_image_data(&pixels))
        .map_err(failed)?;
    Ok(file)
}
