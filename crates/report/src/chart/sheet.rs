//! Lays out a sweep's chart: a title, a legend, and time beside overhead for each panel.

use super::canvas::{Align, At, Canvas, Drawing, Font};
use super::graph::{Graph, Sample};
use super::palette;
use super::plot::{Mark, Name, Panel, Plot};
use super::scale::{Quantity, Scale, Spacing, extent};
use indexmap::{IndexMap, IndexSet};
use model::row::Interval;
use model::units::{PAGE, counted};
use plotters::style::{Color, RGBColor};

const WIDTH: f64 = 1120.0;
const MARGIN: f64 = 16.0;
const HEADING: f64 = 60.0;
const LEGEND_LINE: f64 = 20.0;
const PANEL_TITLE: f64 = 26.0;
const GRAPH_HEIGHT: f64 = 250.0;

/// An axis whose ends are further apart than this factor is logarithmic.
const WIDE: f64 = 40.0;

struct Key<'a> {
    name: &'a Name,
    label: String,
    colour: RGBColor,
    /// From the legend's top left corner.
    place: At,
}

impl Drawing for Plot {
    fn size(&self) -> (f64, f64) {
        let panels = self.panels.len().max(1) as f64 * (PANEL_TITLE + GRAPH_HEIGHT);
        (WIDTH, HEADING + legend_height(&self.legend()) + panels + MARGIN)
    }

    fn draw(&self, canvas: &mut Canvas) {
        let (theme, legend, room) = (self.view.theme, self.legend(), WIDTH - 2.0 * MARGIN);
        canvas.rectangle((0.0, 0.0), self.size(), theme.paper());
        let more = if self.has_more_panels {
            format!(" Only the first {} are shown.", counted(self.panels.len() as u64, "panel"))
        } else {
            String::new()
        };
        for (text, font, y) in [
            (self.title.clone(), theme.heading(16.0), 22.0),
            (format!("{}{more}", self.subtitle), theme.label(), 44.0),
        ] {
            canvas.text(&font.fitted(&text, room), (MARGIN, y), Align::Left, font);
        }
        for key in legend.values() {
            let (x, y) = (MARGIN + key.place.0, HEADING + key.place.1 + LEGEND_LINE / 2.0);
            let (half, opacity) = if key.name.is_control() { (5.0, 0.3) } else { (1.5, 1.0) };
            canvas.rectangle((x, y - half), (x + 18.0, y + half), key.colour.mix(opacity));
            canvas.text(&key.label, (x + 24.0, y), Align::Left, self.legend_font());
        }
        let mut top = HEADING + legend_height(&legend);
        if self.panels.is_empty() {
            canvas.text(
                "Nothing has been measured.",
                (WIDTH / 2.0, top + GRAPH_HEIGHT / 2.0),
                Align::Centre,
                theme.label(),
            );
        }
        let x = self.x_scale();
        for (title, panel) in &self.panels {
            let font = theme.heading(13.0);
            canvas.text(&font.fitted(title, room), (MARGIN, top + 16.0), Align::Left, font);
            for (shows_overhead, left) in [(false, MARGIN), (true, WIDTH / 2.0)] {
                self.graph(canvas, panel, &legend, x, (left, top + PANEL_TITLE), shows_overhead);
            }
            top += PANEL_TITLE + GRAPH_HEIGHT;
        }
    }
}

fn legend_height(legend: &IndexMap<&Name, Key<'_>>) -> f64 {
    legend.last().map_or(0.0, |(_, key)| key.place.1 + LEGEND_LINE)
}

impl Plot {
    fn legend_font(&self) -> Font {
        Font { size: 12.0, is_bold: false, colour: self.view.theme.ink() }
    }

    fn legend(&self) -> IndexMap<&Name, Key<'_>> {
        let theme = self.view.theme;
        let names: IndexSet<&Name> = self.panels.values().flat_map(Panel::keys).collect();
        let baselines = names.iter().filter(|name| name.is_baseline()).count();
        let is_first_baseline =
            |name: &Name| name.is_baseline() && names[0].profile == name.profile;
        let coloured: Vec<&str> = names
            .iter()
            .filter(|name| !name.is_control() && !is_first_baseline(name))
            .map(|name| &*name.profile)
            .collect();
        let colours: IndexMap<&str, usize> =
            coloured.iter().copied().zip(palette::assign(&coloured)).collect();
        let mut place = (0.0, 0.0);
        let key = |name: &&'_ Name| {
            let is_drawn = self
                .panels
                .values()
                .filter_map(|panel| panel.get(*name))
                .flatten()
                .any(|mark| mark.ns.is_some());
            let label = match &name.profile {
                _ if name.is_control() && baselines > 1 => format!("control of {}", name.baseline),
                _ if name.is_control() => "control (noise)".to_owned(),
                profile if !is_drawn => format!("{profile} (not timed)"),
                profile if name.is_baseline() => format!("{profile} (baseline)"),
                profile => profile.clone(),
            };
            let label = self.legend_font().fitted(&label, 300.0);
            let width = self.legend_font().width(&label) + 48.0;
            if place.0 + width > WIDTH - MARGIN {
                place = (0.0, place.1 + LEGEND_LINE);
            }
            let plain = if name.is_control() { theme.muted() } else { theme.ink() };
            let colour = colours.get(&*name.profile).map_or(plain, |&index| theme.series(index));
            place.0 += width;
            (label, colour, (place.0 - width, place.1))
        };
        let keys: Vec<_> = names.iter().map(key).collect();
        names
            .into_iter()
            .zip(keys)
            .map(|(name, (label, colour, place))| (name, Key { name, label, colour, place }))
            .collect()
    }

    /// One scale for all panels, so that they can be read against each other.
    fn x_scale(&self) -> Scale {
        let marks = self.panels.values().flat_map(Panel::values).flatten();
        let (low, high) = extent(marks.map(|mark| mark.x)).unwrap_or((1.0, 1.0));
        let is_log =
            low > 0.0 && high > low && self.view.log_x.unwrap_or_else(|| self.suits_log(low, high));
        let quantity = if self.view.x.is_some() { Quantity::Number } else { Quantity::Bytes };
        Scale::covering(
            (low, high),
            0.02,
            if is_log { Spacing::Log } else { Spacing::Linear },
            quantity,
        )
    }

    /// Evenly spaced points stay on a linear axis, however wide their range.
    fn suits_log(&self, low: f64, high: f64) -> bool {
        let marks = || self.panels.values().flat_map(Panel::values).flatten();
        let crowded = marks().filter(|mark| mark.x < low + (high - low) / 4.0).count();
        high / low > WIDE && 2 * crowded > marks().count()
    }

    fn graph(
        &self,
        canvas: &mut Canvas,
        panel: &Panel,
        legend: &IndexMap<&Name, Key<'_>>,
        x: Scale,
        corner: At,
        shows_overhead: bool,
    ) {
        let sample = |mark: &Mark| {
            (
                mark.x,
                if shows_overhead {
                    mark.overhead
                } else {
                    mark.ns.map(|ns| Interval::around(ns, 0.0))
                },
            )
        };
        let mut curves: Vec<(&Key<'_>, Vec<Sample>)> = panel
            .iter()
            .filter(|(name, _)| shows_overhead || !name.is_control())
            .map(|(name, marks)| (&legend[name], marks.iter().map(sample).collect::<Vec<_>>()))
            .filter(|(_, curve)| curve.iter().any(|(_, interval)| interval.is_some()))
            .collect();
        curves.iter_mut().for_each(|(_, curve)| curve.sort_by(|a, b| a.0.total_cmp(&b.0)));
        let intervals: Vec<Interval> = curves
            .iter()
            .flat_map(|(_, curve)| curve)
            .filter_map(|(_, interval)| *interval)
            .collect();
        let (y, y_title) = match (shows_overhead, self.view.in_ns) {
            (false, _) => (time_scale(&intervals), "time per call"),
            (true, false) => (overhead_scale(&intervals, 10.0, Quantity::Percent), "overhead"),
            (true, true) => (overhead_scale(&intervals, 1.0, Quantity::Time), "overhead per call"),
        };
        let graph = Graph::new(corner, (WIDTH / 2.0 - MARGIN, GRAPH_HEIGHT), x, y, self.view.theme);
        graph.axes(canvas, self.view.x.as_deref().unwrap_or("baseline's frame size"), y_title);
        graph.landmarks(canvas, &self.landmarks(&x));
        if curves.is_empty() {
            return graph.note(canvas, "no point was timed");
        }
        let nudge = |index: usize| match curves[index].1.len() {
            1 => {
                (index as f64 - (curves.len() - 1) as f64 / 2.0)
                    * 8f64.min(200.0 / curves.len() as f64)
            }
            _ => 0.0,
        };
        if shows_overhead {
            curves.iter().enumerate().for_each(|(index, (key, curve))| {
                graph.band(canvas, curve, key.colour, nudge(index))
            });
            graph.zero_line(canvas);
        }
        for (index, (key, curve)) in
            curves.iter().enumerate().filter(|(_, (key, _))| !key.name.is_control())
        {
            graph.line(canvas, curve, key.colour, nudge(index));
        }
    }

    /// Cache sizes, and page boundaries: all of them where they are few, or else the first.
    fn landmarks(&self, x: &Scale) -> Vec<(f64, String)> {
        if self.view.x.is_some() {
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
