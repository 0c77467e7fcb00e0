//! Draws overhead over two parameters as a heat map.

use super::canvas::{Align, Canvas, Font};
use super::graph::{Graph, Place};
use super::hit::Hit;
use super::plot::{Mark, Panel, Plot};
use super::scale::{Quantity, Scale, Spacing};
use model::sweep::row::Interval;
use model::units::signed;
use plotters::style::{Color, RGBAColor};
use std::collections::BTreeMap;

/// The cells of all maps of a chart together, which bounds its size.
const CELLS: usize = 5000;
const MOST_ROWS: usize = 32;
const MOST_COLUMNS: usize = 110;
/// The room above a map for its key.
const KEY: f64 = 10.0;

/// An overhead that cannot be told from zero gets no colour, however large it is.
fn strength(mark: &Mark) -> f64 {
    mark.overhead()
        .map_or(-1.0, |overhead| if overhead.holds(0.0) { 0.0 } else { overhead.value.abs() })
}

impl Plot {
    pub(super) fn draw_heat(
        &self,
        canvas: &mut Canvas,
        panel: &Panel,
        Place { corner, size }: Place,
    ) -> Vec<Hit> {
        let across = self.across.as_ref().expect("a heat map has two axes");
        let theme = self.view.theme;
        let marks = &panel.curves[0].1;
        let levels = across.levels.len().max(1);
        let y = Scale::covering((0.0, levels as f64), 0.0, Spacing::Linear, Quantity::Levels);
        let graph =
            Graph::new((corner.0, corner.1 + KEY), (size.0, size.1 - KEY), self.x, y, theme);
        graph.axes(canvas, self.x_title(), &across.name);
        graph.row_labels(canvas, &across.levels);
        if marks.iter().all(|mark| mark.overhead().is_none()) {
            graph.note(canvas, "no point has an overhead");
            return Vec::new();
        }
        let rows = levels.div_ceil(MOST_ROWS);
        let borders = borders(
            &graph,
            marks,
            (CELLS / self.panels.len() / levels.div_ceil(rows)).min(MOST_COLUMNS),
        );
        // Of the points that share a cell, the strongest is shown, so that no spike is lost.
        let mut cells: BTreeMap<(usize, usize), &Mark> = BTreeMap::new();
        for mark in marks {
            let column = borders[1..borders.len() - 1]
                .partition_point(|&border| border < graph.at(mark.x, 0.0).0);
            let shown = cells.entry((mark.level as usize / rows, column)).or_insert(mark);
            *shown = if strength(mark) > strength(shown) { mark } else { shown };
        }
        let strongest = self.strongest();
        let font = Font { size: 10.0, is_bold: false, colour: theme.ink() };
        self.heat_key(canvas, &graph, strongest);
        let mut hits = Vec::new();
        for ((row, column), mark) in cells {
            let (_, bottom) = graph.at(self.x.low, (row * rows) as f64);
            let (_, top) = graph.at(self.x.low, ((row + 1) * rows) as f64);
            let left = borders[column];
            let right = borders[column + 1];
            let middle = ((left + right) / 2.0, (top + bottom) / 2.0);
            if let Some(overhead) = mark.overhead() {
                let gap = if (right - left).min(bottom - top) > 14.0 { 0.5 } else { 0.0 };
                canvas.rectangle(
                    (left + gap, top + gap),
                    (right - gap, bottom - gap),
                    self.shade(overhead, strongest),
                );
                let label = signed(overhead.value);
                if bottom - top > 14.0
                    && font.width("+100.0").max(font.width(&label)) + 2.0 < right - left
                {
                    canvas.text(
                        &label,
                        middle,
                        Align::Centre,
                        if overhead.holds(0.0) {
                            Font { colour: theme.muted(), ..font }
                        } else {
                            font
                        },
                    );
                }
            }
            let series = format!("{}={}", across.name, across.levels[row * rows]);
            hits.push(Hit::new(middle, series, *mark));
        }
        hits
    }

    /// Where the colours end. It is the same for all maps, and a few outliers do not set it.
    fn strongest(&self) -> f64 {
        let marks = self.panels.iter().flat_map(|panel| &panel.curves[0].1);
        let mut sizes: Vec<f64> = marks.map(strength).filter(|&size| size > 0.0).collect();
        match sizes.len() {
            0 => 1.0,
            count => *sizes.select_nth_unstable_by(count * 98 / 100, f64::total_cmp).1,
        }
    }

    fn shade(&self, overhead: Interval, strongest: f64) -> RGBAColor {
        let theme = self.view.theme;
        if overhead.holds(0.0) {
            return theme.grid().to_rgba();
        }
        let opacity = 0.15 + 0.65 * (overhead.value.abs() / strongest).min(1.0);
        theme.series(usize::from(overhead.value > 0.0)).mix((opacity * 100.0).round() / 100.0)
    }

    fn heat_key(&self, canvas: &mut Canvas, graph: &Graph, strongest: f64) {
        let font = self.view.theme.label();
        let y = graph.top - 14.0;
        let middle = (graph.left + graph.right) / 2.0;
        for step in (-4..=4).map(f64::from) {
            let x = middle + step * 12.0;
            let shade = self.shade(Interval::around(step / 4.0, 0.0), 1.0);
            canvas.rectangle((x - 6.0, y - 5.0), (x + 6.0, y + 5.0), shade);
        }
        let unit = if self.in_ns { " ns" } else { "%" };
        canvas.text(
            &format!("{}{unit}", signed(-strongest)),
            (middle - 60.0, y),
            Align::Right,
            font,
        );
        canvas.text(&format!("{}{unit}", signed(strongest)), (middle + 60.0, y), Align::Left, font);
    }
}

/// The edges of the columns, in pixels: halfway between points, and no more than `most` columns.
fn borders(graph: &Graph, marks: &[Mark], most: usize) -> Vec<f64> {
    let mut places: Vec<f64> = marks.iter().map(|mark| graph.at(mark.x, 0.0).0).collect();
    places.dedup();
    let between = places.windows(2).map(|pair| (pair[0] + pair[1]) / 2.0);
    let stride = places.len().div_ceil(most.max(1));
    [graph.left]
        .into_iter()
        .chain(between.skip(stride - 1).step_by(stride))
        .chain([graph.right])
        .collect()
}
