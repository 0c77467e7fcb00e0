//! Divides a generator's curve into a few segments, each of which one clause can describe.

use crate::axis::Axis;
use crate::curve::{CurvePoint, Unit, pool};
use crate::findings::{LEAST_SLOPE_NS, unchanged_start};
use crate::mean_overhead::MeanOverhead;
use crate::shape::FEWEST_FOR_A_SLOPE;
use crate::stats::mean;
use model::sweep::finding::{CurveSummary, Finding, FindingKind};
use model::sweep::row::Interval;
use model::units::Bytes;

/// Costs that differ by more than this factor are never given as one figure.
const DISTINCT_FACTOR: f64 = 3.0;

#[derive(Clone)]
pub struct CurveSegments {
    pub summary: CurveSummary,
    pub axis: Axis,
    /// From left to right. There are none if no point was compared.
    pub segments: Vec<Segment>,
    /// Whether the curve was searched for a slope, a step and a period, and has none.
    pub is_flat: bool,
    /// Whether there are points with the baseline's code among the timed points.
    pub has_gaps: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct Segment {
    pub kind: SegmentKind,
    pub size: Interval,
    pub from: f64,
    pub to: f64,
    /// Whether it starts where the previous segment ends, with no point between them.
    pub adjoins_previous: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum SegmentKind {
    Unchanged,
    MostlyUnchanged,
    /// The size is in percent.
    Negligible,
    /// The size is in percent.
    Unclear,
    /// A clear difference, in percent.
    Percent,
    /// A clear difference, in nanoseconds for a call.
    Time,
    /// A rising cost, in nanoseconds for each stride of the axis.
    Growth,
}

type Points<'a> = &'a [&'a CurvePoint];

impl CurveSegments {
    pub fn of(
        summary: &CurveSummary,
        points: &[CurvePoint],
        findings: &[Finding],
        axis: Axis,
        margin_pct: f64,
        caches: &[Bytes],
    ) -> Self {
        let segmenter = Segmenter { axis: &axis, margin_pct };
        let judged = axis.judged(points);
        let (length, is_all_unchanged) = unchanged_start(&judged);
        let (start, rest) = judged.split_at(length);
        let timed: Vec<_> = rest.iter().copied().filter(|point| !point.is_same_code()).collect();
        let steps = findings.iter().filter(|finding| finding.kind == FindingKind::Step);
        let steps: Vec<_> = steps.filter_map(|step| Some(step.place?.value)).collect();
        let mut segments = Vec::new();
        // One or two unchanged points at the start of a long curve are not worth a clause.
        if 30 * start.len() >= judged.len().max(1) {
            let kind = if is_all_unchanged {
                SegmentKind::Unchanged
            } else {
                SegmentKind::MostlyUnchanged
            };
            segments.push(segmenter.segment(kind, Interval::around(0.0, 0.0), start));
        }
        if !timed.is_empty() {
            segments.extend(if has_finding(findings, FindingKind::Slope) {
                segmenter.sloped(&timed, &steps, caches)
            } else {
                segmenter.stepped(&timed, &steps)
            });
        }
        let is_flat =
            segments.len() == 1 && steps.is_empty() && has_finding(findings, FindingKind::Flat);
        let has_gaps = timed.len() < rest.len();
        Self { summary: summary.clone(), axis, segments, is_flat, has_gaps }
    }

    /// The curve with one segment, if all its segments are times of a similar size. Curves that
    /// step at different places can then share a sentence.
    pub fn with_similar_times_merged(&self) -> Self {
        let mut curve = self.clone();
        if let Some(merged) = self.as_one_time() {
            curve.segments = vec![merged];
        }
        curve
    }

    fn as_one_time(&self) -> Option<Segment> {
        let (first, last) = self.segments.first().zip(self.segments.last())?;
        let are_similar = self.segments.iter().all(|segment| {
            let ratio = segment.size.value / first.size.value;
            segment.kind == SegmentKind::Time
                && (1.0 / DISTINCT_FACTOR..DISTINCT_FACTOR).contains(&ratio)
        });
        let size = self.segments.iter().map(|segment| segment.size).reduce(Interval::with)?;
        are_similar.then_some(Segment { size, to: last.to, ..*first })
    }
}

impl Segment {
    /// Whether it is a time that is clearly far larger than `other_ns`.
    fn is_far_above(&self, other_ns: f64) -> bool {
        self.kind == SegmentKind::Time
            && self.size.value.abs() - self.size.half_width() > DISTINCT_FACTOR * other_ns
    }
}

fn has_finding(findings: &[Finding], kind: FindingKind) -> bool {
    findings.iter().any(|finding| finding.kind == kind)
}

/// The first and the last tenth of the points.
fn outer_tenths(points: Points<'_>) -> (Points<'_>, Points<'_>) {
    let count = (points.len() / 10).max(1);
    (&points[..count], &points[points.len() - count..])
}

/// The mean of the largest magnitudes that the points' intervals allow.
fn upper_bound_ns(points: Points<'_>) -> f64 {
    let overheads = points.iter().filter_map(|point| point.estimate.overhead);
    mean(overheads.map(|overhead| overhead.ns.value.abs() + overhead.ns.half_width()))
}

struct Segmenter<'a> {
    axis: &'a Axis,
    margin_pct: f64,
}

impl Segmenter<'_> {
    fn segment(&self, kind: SegmentKind, size: Interval, points: Points<'_>) -> Segment {
        let from = self.axis.x(points[0]);
        let to = self.axis.x(points[points.len() - 1]);
        Segment { kind, size, from, to, adjoins_previous: true }
    }

    /// One segment with the mean overhead of the points.
    fn constant(&self, points: Points<'_>) -> Segment {
        let overhead = MeanOverhead::of(points, self.margin_pct).expect("they were timed");
        let (kind, size) = match overhead {
            MeanOverhead::Negligible(pct) => (SegmentKind::Negligible, pct),
            MeanOverhead::Unclear(pct) => (SegmentKind::Unclear, pct),
            MeanOverhead::Differs { ns: Some(ns), .. } => (SegmentKind::Time, ns),
            MeanOverhead::Differs { pct, .. } => (SegmentKind::Percent, pct),
        };
        self.segment(kind, size, points)
    }

    /// Only the two ends, for a curve that is neither constant nor rising steadily.
    fn ends(&self, points: Points<'_>) -> Vec<Segment> {
        let (first, last) = outer_tenths(points);
        vec![self.constant(first), Segment { adjoins_previous: false, ..self.constant(last) }]
    }

    /// One constant segment, unless the ends differ too much for one mean to describe both.
    fn constant_or_ends(&self, points: Points<'_>) -> Vec<Segment> {
        let ends = self.ends(points);
        let (first, last) = outer_tenths(points);
        if ends[1].is_far_above(upper_bound_ns(first)) || ends[0].is_far_above(upper_bound_ns(last))
        {
            ends
        } else {
            vec![self.constant(points)]
        }
    }

    /// The segments of a curve that has no slope, which is divided at its steps.
    fn stepped(&self, points: Points<'_>, steps: &[f64]) -> Vec<Segment> {
        points
            .chunk_by(|a, b| self.steps_before(a, steps) == self.steps_before(b, steps))
            .flat_map(|points| self.constant_or_ends(points))
            .collect()
    }

    fn steps_before(&self, point: &CurvePoint, steps: &[f64]) -> usize {
        steps.partition_point(|&step| step < self.axis.x(point))
    }

    /// The segments of a curve that has a slope. It is divided in two if it becomes far steeper at
    /// the size of a cache or at a step.
    fn sloped(&self, points: Points<'_>, steps: &[f64], caches: &[Bytes]) -> Vec<Segment> {
        let Some(whole) = self.growth(points) else { return self.ends(points) };
        let mut bends = Vec::new();
        if self.axis.is_frame() {
            bends.extend(caches.iter().map(|size| size.0 as f64));
        }
        bends.extend(steps);
        let bent = bends.into_iter().find_map(|bend| self.bent_at(points, bend));
        let mut segments = bent.unwrap_or(vec![whole]);
        // The cost at the start is worth giving only if it is large compared with the rise.
        let start = self.constant(outer_tenths(points).0);
        let rise = whole.size.value * (whole.to - whole.from) / self.axis.stride().0;
        if start.kind == SegmentKind::Time && start.size.value.abs() > rise / 10.0 {
            segments.insert(0, start);
        }
        segments
    }

    /// The growth on each side of `bend`, if it is far steeper above it.
    fn bent_at(&self, points: Points<'_>, bend: f64) -> Option<Vec<Segment>> {
        // An array of exactly this size has a frame that is a little larger.
        let index = points.partition_point(|point| self.axis.x(point) <= 1.01 * bend);
        let (lower, upper) = points.split_at(index);
        if lower.len().min(upper.len()) < FEWEST_FOR_A_SLOPE {
            return None;
        }
        let steep = self.growth(upper)?;
        let gentle = self.growth(lower)?;
        let spans_a_stride = gentle.to - gentle.from >= self.axis.stride().0;
        let is_far_steeper = steep.size.value > DISTINCT_FACTOR * gentle.size.value;
        (spans_a_stride && is_far_steeper).then(|| vec![gentle, steep])
    }

    /// How much the cost rises, on average, for each stride between the two ends. `None` if that is
    /// unclear, or too small to print.
    fn growth(&self, points: Points<'_>) -> Option<Segment> {
        let (first, last) = outer_tenths(points);
        let strides = (self.mean_x(last) - self.mean_x(first)) / self.axis.stride().0;
        if strides <= 0.0 {
            return None;
        }
        let weight = 1.0 / (strides * first.len() as f64);
        let mut terms = Vec::new();
        for (end, weight) in [(first, -weight), (last, weight)] {
            terms.extend(end.iter().filter_map(|point| Some((point.timed.as_ref()?, weight))));
        }
        let (value, error) = pool(terms, Unit::Ns)?;
        let size = error.around(value);
        (size.low > 0.0 && value >= LEAST_SLOPE_NS)
            .then(|| self.segment(SegmentKind::Growth, size, points))
    }

    fn mean_x(&self, points: Points<'_>) -> f64 {
        mean(points.iter().map(|point| self.axis.x(point)))
    }
}
