//! A generator's curve in the few parts that a sentence can tell.

use crate::axis::Axis;
use crate::curve::{CurvePoint, Unit, pool};
use crate::findings::{LEAST_SLOPE_NS, unchanged_start};
use crate::level::Level;
use crate::shape::FEWEST_FOR_A_SLOPE;
use crate::stats::mean;
use model::sweep::finding::{CurveSummary, Finding, FindingKind};
use model::sweep::row::Interval;
use model::units::Bytes;

/// Costs that lie further apart than this factor are never told as one figure.
const APART: f64 = 3.0;

pub struct Course {
    pub summary: CurveSummary,
    pub axis: Axis,
    /// From left to right. There are none if no point was compared.
    pub parts: Vec<Part>,
    /// Whether it was searched for a slope, a step and a period, and has none.
    pub is_flat: bool,
    /// Whether points with the baseline's code lie among those of its timed parts.
    pub has_gaps: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct Part {
    pub kind: Kind,
    pub size: Interval,
    pub from: f64,
    pub to: f64,
    /// Whether it starts where the part before it ends, with no point left untold between them.
    pub is_next: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Unchanged,
    MostlyUnchanged,
    /// These two and `Share` have a size in percent.
    Negligible,
    Unclear,
    Share,
    /// In nanoseconds for a call.
    Time,
    /// In nanoseconds for a stride of the axis.
    Growth,
}

struct Tracer<'a> {
    axis: &'a Axis,
    margin_pct: f64,
}

type Points<'a> = &'a [&'a CurvePoint];

impl Course {
    pub fn of(
        summary: &CurveSummary,
        points: &[CurvePoint],
        findings: &[Finding],
        axis: Axis,
        margin_pct: f64,
        caches: &[Bytes],
    ) -> Self {
        let tracer = Tracer { axis: &axis, margin_pct };
        let judged = axis.judged(points);
        let (length, is_all) = unchanged_start(&judged);
        let (start, rest) = judged.split_at(length);
        let timed: Vec<_> = rest.iter().copied().filter(|point| !point.is_same_code()).collect();
        let of_kind = |kind| findings.iter().filter(move |finding| finding.kind == kind);
        let steps: Vec<_> = of_kind(FindingKind::Step).filter_map(|step| step.place).collect();
        let steps: Vec<_> = steps.iter().map(|place| place.value).collect();
        let mut parts = Vec::new();
        // A start of a point or two in a long curve is not worth a clause.
        if 30 * start.len() >= judged.len().max(1) {
            let kind = if is_all { Kind::Unchanged } else { Kind::MostlyUnchanged };
            parts.push(tracer.part(kind, Interval::around(0.0, 0.0), start));
        }
        if !timed.is_empty() {
            let has_slope = of_kind(FindingKind::Slope).next().is_some();
            let sizes = caches.iter().filter(|_| axis.is_frame()).map(|size| size.0 as f64);
            let bends: Vec<_> = sizes.chain(steps.iter().copied()).collect();
            let growing = has_slope.then(|| tracer.growing(&timed, &bends)).flatten();
            parts.extend(growing.unwrap_or_else(|| {
                if has_slope { tracer.ends(&timed) } else { tracer.stepped(&timed, &steps) }
            }));
        }
        let is_flat =
            parts.len() == 1 && steps.is_empty() && of_kind(FindingKind::Flat).count() > 0;
        Self { summary: summary.clone(), parts, is_flat, has_gaps: timed.len() < rest.len(), axis }
    }

    /// Its parts as one, if all are times of a like size. Curves that step at different places
    /// can still be told together so.
    pub fn as_one_time(&self) -> Option<Part> {
        let (first, last) = self.parts.first().zip(self.parts.last())?;
        let is_like = |part: &Part| {
            part.kind == Kind::Time
                && (1.0 / APART..APART).contains(&(part.size.value / first.size.value))
        };
        let size = self.parts.iter().map(|part| part.size).reduce(Interval::with)?;
        self.parts.iter().all(is_like).then_some(Part { size, to: last.to, ..*first })
    }
}

impl Tracer<'_> {
    fn part(&self, kind: Kind, size: Interval, points: Points<'_>) -> Part {
        let [from, to] = [0, points.len() - 1].map(|index| self.axis.x(points[index]));
        Part { kind, size, from, to, is_next: true }
    }

    fn level(&self, points: Points<'_>) -> Part {
        let (kind, size) = match Level::of(points, self.margin_pct).expect("they were timed") {
            Level::Negligible(pct) => (Kind::Negligible, pct),
            Level::Unclear(pct) => (Kind::Unclear, pct),
            Level::Differs { ns: Some(ns), .. } => (Kind::Time, ns),
            Level::Differs { pct, .. } => (Kind::Share, pct),
        };
        self.part(kind, size, points)
    }

    /// The first and the last few points.
    fn outer<'a>(&self, points: Points<'a>) -> [Points<'a>; 2] {
        let count = (points.len() / 10).max(1);
        [&points[..count], &points[points.len() - count..]]
    }

    /// Only the two ends, for a curve that is neither level nor a steady climb.
    fn ends(&self, points: Points<'_>) -> Vec<Part> {
        let [first, last] = self.outer(points).map(|end| self.level(end));
        vec![first, Part { is_next: false, ..last }]
    }

    /// One level, unless the ends lie too far apart for a mean to stand for both.
    fn level_or_ends(&self, points: Points<'_>) -> Vec<Part> {
        let ends = self.ends(points);
        let sizes = |end: Points<'_>| {
            let times =
                end.iter().filter_map(|point| point.estimate.overhead).map(|found| found.ns);
            mean(times.map(|ns| ns.value.abs() + ns.half_width()))
        };
        let [first, last] = self.outer(points).map(sizes);
        let dwarfs = |own: &Part, other: f64| {
            own.kind == Kind::Time && own.size.value.abs() - own.size.half_width() > APART * other
        };
        if dwarfs(&ends[1], first) || dwarfs(&ends[0], last) {
            ends
        } else {
            vec![self.level(points)]
        }
    }

    fn stepped(&self, points: Points<'_>, steps: &[f64]) -> Vec<Part> {
        let stretch = |point: &CurvePoint| steps.partition_point(|&step| step < self.axis.x(point));
        let stretches = points.chunk_by(|a, b| stretch(a) == stretch(b));
        stretches.flat_map(|points| self.level_or_ends(points)).collect()
    }

    /// What the cost gains, on average, for each stride between the two ends. `None` if that is
    /// unclear, or too small to write.
    fn growth(&self, points: Points<'_>) -> Option<Part> {
        let [first, last] = self.outer(points);
        let centre = |end: Points<'_>| mean(end.iter().map(|point| self.axis.x(point)));
        let strides = (centre(last) - centre(first)) / self.axis.stride().0;
        let weight = 1.0 / (strides * first.len() as f64);
        let terms = first
            .iter()
            .map(|point| (point, -weight))
            .chain(last.iter().map(|point| (point, weight)));
        let terms = terms.filter_map(|(point, weight)| Some((point.timed.as_ref()?, weight)));
        let (value, error) = pool(terms.filter(|_| strides > 0.0), Unit::Ns)?;
        let size = error.around(value);
        (size.low > 0.0 && value >= LEAST_SLOPE_NS).then(|| self.part(Kind::Growth, size, points))
    }

    /// A climb, in two parts if it grows far steeper at one of the `bends`.
    fn growing(&self, points: Points<'_>, bends: &[f64]) -> Option<Vec<Part>> {
        let whole = self.growth(points)?;
        let bent = |&bend: &f64| {
            // A frame holds a little more than the array that was sized to the bend.
            let index = points.partition_point(|point| self.axis.x(point) <= 1.01 * bend);
            let (lower, upper) = points.split_at(index);
            if lower.len().min(upper.len()) < FEWEST_FOR_A_SLOPE {
                return None;
            }
            let steep = self.growth(upper)?;
            let gentle =
                self.growth(lower).filter(|part| part.to - part.from >= self.axis.stride().0)?;
            (steep.size.value > APART * gentle.size.value).then_some(vec![gentle, steep])
        };
        let mut parts = bends.iter().find_map(bent).unwrap_or(vec![whole]);
        // What it costs at the start is told only where that is no small share of the climb.
        let start = self.level(self.outer(points)[0]);
        let climb = whole.size.value * (whole.to - whole.from) / self.axis.stride().0;
        if start.kind == Kind::Time && start.size.value.abs() > climb / 10.0 {
            parts.insert(0, start);
        }
        Some(parts)
    }
}
