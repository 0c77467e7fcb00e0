//! Draws a panel's curves: their times, or their overheads with intervals.

use super::canvas::Canvas;
use super::graph::{Graph, Place, Sample};
use super::hit::Hit;
use super::legend::Key;
use super::plot::{Mark, Panel, Plot, WIDE};
use super::scale::{Quantity, Scale, Spacing, extent};
use model::sweep::row::Interval;
use model::units::{PAGE, counted};

/// The columns that all curves of a chart are thinned to together, which bounds its size.
const COLUMNS: usize = 8000;

impl Plot {
    pub(super) fn draw_curves(
        &self,
        canvas: &mut Canvas,
        panel: &Panel,
        place: Place,
        shows_overhead: bool,
    ) -> Vec<Hit> {
        let mut curves: Vec<(&Key, &[Mark], Vec<Sample>)> = Vec::new();
        for (key, marks) in &panel.curves {
            let key = &self.legend[*key];
            let curve: Vec<_> = marks.iter().map(|mark| sample(mark, shows_overhead)).collect();
            if (shows_overhead || !key.is_control) && curve.iter().any(|(_, y)| y.is_some()) {
                curves.push((key, marks, curve));
            }
        }
        let intervals: Vec<Interval> =
            curves.iter().flat_map(|(.., curve)| curve).filter_map(|(_, y)| *y).collect();
        let (y, y_title) = match (shows_overhead, self.in_ns) {
            (false, _) => (time_scale(&intervals), "time per call"),
            (true, false) => (overhead_scale(&intervals, 10.0, Quantity::Percent), "overhead"),
            (true, true) => (overhead_scale(&intervals, 1.0, Quantity::Time), "overhead per call"),
        };
        let mut graph = Graph::new(place.corner, place.size, self.x, y, self.view.theme);
        let all_curves: usize = self.panels.iter().map(|panel| panel.curves.len()).sum();
        graph.column = ((graph.right - graph.left) * all_curves as f64 / COLUMNS as f64).max(1.0);
        graph.axes(canvas, self.x_title(), y_title);
        graph.landmarks(canvas, &self.landmarks(&self.x));
        if curves.iter().all(|(key, ..)| key.is_control) {
            graph.note(canvas, self.why_empty(panel, shows_overhead));
        }
        if shows_overhead {
            for (index, (key, _, curve)) in curves.iter().enumerate() {
                graph.band(canvas, curve, key.colour, nudge(curve, index, curves.len()));
            }
            graph.zero_line(canvas);
        }
        let mut hits = Vec::new();
        for (index, (key, marks, curve)) in
            curves.iter().enumerate().filter(|(_, (key, ..))| !key.is_control)
        {
            let drawn = graph.line(canvas, curve, key.colour, nudge(curve, index, curves.len()));
            hits.extend(
                drawn.into_iter().map(|(index, at)| Hit::new(at, key.label.clone(), marks[index])),
            );
        }
        if shows_overhead {
            self.draw_steps(canvas, &graph, panel);
        }
        hits
    }

    /// A dot on each curve where it has stepped, and the cause once for all that step there.
    fn draw_steps(&self, canvas: &mut Canvas, graph: &Graph, panel: &Panel) {
        let mut labels = Vec::new();
        for step in panel.steps.iter().filter(|step| self.x.holds(step.x)) {
            let marks = panel
                .curves
                .iter()
                .filter(|(key, _)| *key == step.key)
                .flat_map(|(_, marks)| marks);
            let mut after = marks.filter(|mark| mark.x >= step.x);
            if let Some(at) = after.find_map(|mark| Some(graph.at(mark.x, mark.overhead()?.value)))
            {
                canvas.dot(at, 3.5, self.legend[step.key].colour);
                labels.push((at, &*step.cause));
            }
        }
        graph.callouts(canvas, labels);
    }

    /// Cache sizes, and page boundaries: all of them where they are few, or else the first.
    fn landmarks(&self, x: &Scale) -> Vec<(f64, String)> {
        if !self.is_by_frame {
            return Vec::new();
        }
        let page = PAGE.0 as f64;
        let are_few = x.spacing == Spacing::Linear && x.high - x.low < 12.0 * page;
        let pages =
            if are_few { (x.low / page).max(1.0) as u64..=(x.high / page) as u64 } else { 1..=1 };
        let caches =
            (1..).zip(&self.caches).map(|(level, size)| (size.0 as f64, format!("L{level}")));
        caches.chain(pages.map(|count| (count as f64 * page, counted(count, "page")))).collect()
    }
}

fn sample(mark: &Mark, shows_overhead: bool) -> Sample {
    let y = if shows_overhead {
        mark.overhead()
    } else {
        mark.ns().map(|ns| Interval::around(ns, 0.0))
    };
    (mark.x, y)
}

/// How far to move a curve of one point sideways, so that it does not hide those of other curves.
fn nudge(curve: &[Sample], index: usize, curves: usize) -> f64 {
    if curve.len() != 1 {
        return 0.0;
    }
    let gap = (200.0 / curves as f64).min(10.0);
    (index as f64 - (curves - 1) as f64 / 2.0) * gap
}

fn time_scale(times: &[Interval]) -> Scale {
    match extent(times.iter().map(|time| time.value)) {
        Some((low, high)) if low > 0.0 && high / low > 5.0 * WIDE => {
            Scale::covering((low, high), 0.05, Spacing::Log, Quantity::Time)
        }
        range => Scale::covering(
            (0.0, range.map_or(1.0, |(_, high)| high)),
            0.08,
            Spacing::Linear,
            Quantity::Time,
        ),
    }
}

/// Covers zero and every value. The widest few intervals may run off it, or they would flatten the rest.
fn overhead_scale(overheads: &[Interval], knee: f64, quantity: Quantity) -> Scale {
    let mut widths: Vec<f64> = overheads.iter().map(Interval::half_width).collect();
    widths.sort_by(f64::total_cmp);
    let reach = widths.get(widths.len() * 9 / 10).copied().unwrap_or_default();
    let ends = overheads.iter().flat_map(|overhead| {
        [overhead.low.max(overhead.value - reach), overhead.high.min(overhead.value + reach)]
    });
    let (low, high) = extent(ends.chain([0.0])).unwrap_or_default();
    let spacing =
        if high.max(-low) > WIDE * knee { Spacing::SignedLog(knee) } else { Spacing::Linear };
    Scale::covering((low, high), 0.06, spacing, quantity)
}
