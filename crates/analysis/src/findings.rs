//! Says in plain words what a curve shows.

use crate::axis::Axis;
use crate::curve::CurvePoint;
use crate::mean_overhead::MeanOverhead;
use crate::shape::{self, Bin, Period, Slope, Step};
use model::sweep::finding::{CurveSummary, Finding, FindingKind};
use model::sweep::row::Interval;
use model::units::{self, counted};

const MOST_STEPS_REPORTED: usize = 3;
/// A slope of fewer nanoseconds than this would be printed as zero.
pub(crate) const LEAST_SLOPE_NS: f64 = 0.01;

struct FindingWriter<'a> {
    summary: &'a CurveSummary,
    points: &'a [CurvePoint],
    axis: Axis,
    margin_pct: f64,
}

pub fn of(
    summary: &CurveSummary,
    points: &[CurvePoint],
    swept: Option<&str>,
    margin_pct: f64,
) -> Vec<Finding> {
    let writer = FindingWriter { summary, points, axis: Axis::of(points, swept), margin_pct };
    let timed =
        points.iter().filter_map(|point| Some((writer.axis.x(point), point.timed.as_ref()?)));
    let bins = shape::bins(timed.collect());
    let mut findings = if bins.is_empty() { Vec::new() } else { writer.shapes(&bins) };
    findings.extend(writer.same_code());
    findings
}

/// How many of a curve's points, from the left, have the baseline's code, and whether all of
/// those do. One in ten may differ, as where a compiler lays out one size of frame in another way.
pub(crate) fn unchanged_start(judged: &[&CurvePoint]) -> (usize, bool) {
    let length = judged.iter().rposition(|point| point.is_same_code()).map_or(0, |last| last + 1);
    match judged[..length].iter().filter(|point| !point.is_same_code()).count() {
        others if 10 * others <= length => (length, others == 0),
        _ => (0, true),
    }
}

/// The longest run of bins that has no step in it.
fn longest_stretch<'a, 'b>(bins: &'a [Bin<'b>], steps: &[Step]) -> &'a [Bin<'b>] {
    let mut borders = vec![0];
    borders.extend(steps.iter().map(|step| step.index));
    borders.push(bins.len());
    let stretches = borders.windows(2).map(|ends| &bins[ends[0]..ends[1]]);
    stretches.max_by(|a, b| shape::width(a).total_cmp(&shape::width(b))).unwrap_or(bins)
}

/// The size of a step, in half-widths of its interval.
fn clarity(step: &Step) -> f64 {
    step.ns.value.abs() / step.ns.half_width()
}

impl FindingWriter<'_> {
    fn span(&self, bins: &[Bin<'_>]) -> String {
        format!("from {} to {}", self.axis.at(bins[0].x), self.axis.at(bins[bins.len() - 1].x))
    }

    fn finding(
        &self,
        kind: FindingKind,
        text: String,
        estimate: Option<(Interval, &str)>,
        place: Option<Interval>,
    ) -> Finding {
        Finding {
            kind,
            curve: self.summary.curve.clone(),
            text,
            estimate: estimate.map(|(interval, _)| interval),
            unit: estimate.map(|(_, unit)| unit.to_owned()),
            place,
            axis: self.axis.name().to_owned(),
            cause: None,
        }
    }

    fn shapes(&self, bins: &[Bin<'_>]) -> Vec<Finding> {
        let period = shape::period(bins, self.margin_pct);
        // The edges of a repeating pattern do not count as steps.
        let mut steps =
            if period.is_some() { Vec::new() } else { shape::steps(bins, self.margin_pct) };
        let longest = longest_stretch(bins, &steps);
        let mut findings = self.slopes(longest);
        if findings.is_empty() {
            findings.push(self.mean(longest, longest.len() < bins.len(), period.is_some()));
        }
        findings.extend(period.map(|period| self.period(&period)));
        steps.sort_by(|a, b| clarity(b).total_cmp(&clarity(a)));
        steps.truncate(MOST_STEPS_REPORTED);
        steps.sort_by_key(|step| step.index);
        findings.extend(steps.iter().map(|step| self.step(step)));
        findings
    }

    fn period(&self, period: &Period) -> Finding {
        let Period { length, amplitude_ns } = *period;
        let text = format!(
            "repeats every {} [{}, {}], with crests of {}.",
            self.axis.at(length.value),
            self.axis.at(length.low),
            self.axis.at(length.high),
            amplitude_ns.describe_time()
        );
        self.finding(FindingKind::Period, text, Some((amplitude_ns, "ns")), Some(length))
    }

    fn step(&self, step: &Step) -> Finding {
        let text = format!(
            "steps by {} between {} and {}.",
            step.ns.describe_time(),
            self.axis.at(step.place.low),
            self.axis.at(step.place.high)
        );
        self.finding(FindingKind::Step, text, Some((step.ns, "ns")), Some(step.place))
    }

    /// The slope of a stretch's upper end, and of the part below it if the stretch bends.
    fn slopes(&self, mut bins: &[Bin<'_>]) -> Vec<Finding> {
        let mut findings = Vec::new();
        while findings.len() < 2
            && let Some(slope) = shape::slope(bins, self.margin_pct)
        {
            let (below, straight) = bins.split_at(slope.from);
            findings.push(self.slope(&slope, straight));
            bins = below;
        }
        findings
    }

    fn slope(&self, slope: &Slope, bins: &[Bin<'_>]) -> Finding {
        let (stride, each) = self.axis.stride();
        let ns = slope.ns.times(stride);
        let size = if ns.value.abs() >= LEAST_SLOPE_NS {
            format!("{} per {each}", ns.describe_time())
        } else {
            format!("{} in all", slope.ns.times(shape::width(bins)).describe_time())
        };
        let text = format!("changes by {size}, {}.", self.span(bins));
        self.finding(FindingKind::Slope, text, Some((ns, &format!("ns per {each}"))), None)
    }

    fn no_difference(&self, start: &str, pct: Interval, end: &str) -> Finding {
        let text = format!("{start} {}{end}.", pct.describe("%"));
        self.finding(FindingKind::NoDifference, text, Some((pct, "%")), None)
    }

    /// The mean of a stretch that has no step or slope.
    fn mean(&self, bins: &[Bin<'_>], is_part: bool, has_period: bool) -> Finding {
        let range = bins[0].first_x..=bins[bins.len() - 1].last_x;
        let points: Vec<_> =
            self.points.iter().filter(|point| range.contains(&self.axis.x(point))).collect();
        let span = if is_part { format!(", {}", self.span(bins)) } else { String::new() };
        let overhead = MeanOverhead::of(&points, self.margin_pct).expect("a bin holds a point");
        let (pct, ns) = match overhead {
            MeanOverhead::Negligible(pct) => {
                return self.no_difference("makes a negligible difference:", pct, &span);
            }
            MeanOverhead::Unclear(pct) if pct.holds(0.0) => {
                return self.no_difference("makes no clear difference:", pct, &span);
            }
            MeanOverhead::Unclear(pct) => {
                let end = format!("{span}; more effort would tell");
                return self.no_difference("may differ, by", pct, &end);
            }
            MeanOverhead::Differs { pct, ns } => (pct, ns),
        };
        let verb = if pct.value < 0.0 { "is faster, by" } else { "costs" };
        // A curve is called flat only if it has enough points to have shown a slope.
        let is_flat = ns.is_some() && bins.len() >= shape::FEWEST_FOR_A_SLOPE && !has_period;
        let (kind, flat) =
            if is_flat { (FindingKind::Flat, "a flat ") } else { (FindingKind::Mean, "") };
        let is_one = bins.len() == 1 && bins[0].points.len() == 1;
        let mean = if is_flat || is_one { "" } else { " on average" };
        let (size, estimate) = match ns {
            Some(ns) => (
                format!("{} a call{mean} ({}%)", ns.describe_time(), pct.signed_value()),
                (ns, "ns"),
            ),
            None => (format!("{}{mean}", pct.describe("%")), (pct, "%")),
        };
        self.finding(kind, format!("{verb} {flat}{size}{span}."), Some(estimate), None)
    }

    fn same_code(&self) -> Option<Finding> {
        let judged = self.axis.judged(self.points);
        let same = judged.iter().filter(|point| point.is_same_code()).count();
        let (length, is_all) = unchanged_start(&judged);
        let place = length.checked_sub(1).zip(judged.get(length)).map(|(last, next)| {
            let low = self.axis.x(judged[last]);
            let high = self.axis.x(next);
            Interval { value: (low + high) / 2.0, low, high }
        });
        let text = match place {
            _ if same == 0 => return None,
            _ if same == self.points.len() => {
                "changes nothing: the code is the baseline's.".to_owned()
            }
            Some(place) => format!(
                "changes nothing {}up to {}: the code is the baseline's.",
                if is_all { "" } else { "at nearly every point " },
                self.axis.at(place.low)
            ),
            None => format!(
                "changes nothing at {} of {}.",
                units::count(same as u64),
                counted(self.points.len() as u64, "point")
            ),
        };
        Some(self.finding(FindingKind::SameCode, text, None, place))
    }
}
