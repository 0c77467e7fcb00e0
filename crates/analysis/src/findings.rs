//! Says in plain words what a curve shows.

use crate::axis::Axis;
use crate::curve::CurvePoint;
use crate::level::Level;
use crate::shape::{self, Bin};
use model::sweep::finding::{CurveSummary, Finding, FindingKind};
use model::sweep::row::Interval;
use model::units::{self, counted};

const MOST_STEPS_TOLD: usize = 3;
/// A slope of fewer nanoseconds than this would be written as zero.
pub(crate) const LEAST_SLOPE_NS: f64 = 0.01;

struct Teller<'a> {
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
    let teller = Teller { summary, points, axis: Axis::of(points, swept), margin_pct };
    let timed =
        points.iter().filter_map(|point| Some((teller.axis.x(point), point.timed.as_ref()?)));
    let bins = shape::bins(timed.collect());
    let mut findings = if bins.is_empty() { Vec::new() } else { teller.shapes(&bins) };
    findings.extend(teller.same_code());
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

impl Teller<'_> {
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
        // The edges of a repeating pattern are no steps of their own.
        let mut steps =
            if period.is_some() { Vec::new() } else { shape::steps(bins, self.margin_pct) };
        let borders: Vec<usize> = [0]
            .into_iter()
            .chain(steps.iter().map(|step| step.index))
            .chain([bins.len()])
            .collect();
        let stretches = borders.windows(2).map(|ends| &bins[ends[0]..ends[1]]);
        let length = |part: &&[Bin<'_>]| part[part.len() - 1].x - part[0].x;
        let longest = stretches.max_by(|a, b| length(a).total_cmp(&length(b))).unwrap_or(bins);
        let mut findings = self.slopes(longest);
        if findings.is_empty() {
            findings.push(self.level(longest, longest.len() < bins.len(), period.is_some()));
        }
        if let Some(period) = period {
            let length = [period.length.value, period.length.low, period.length.high]
                .map(|x| self.axis.at(x));
            let size = period.amplitude_ns.describe_time();
            let text = format!(
                "repeats every {} [{}, {}], with crests of {size}.",
                length[0], length[1], length[2]
            );
            findings.push(self.finding(
                FindingKind::Period,
                text,
                Some((period.amplitude_ns, "ns")),
                Some(period.length),
            ));
        }
        let clarity = |step: &shape::Step| step.ns.value.abs() / step.ns.half_width();
        steps.sort_by(|a, b| clarity(b).total_cmp(&clarity(a)));
        steps.truncate(MOST_STEPS_TOLD);
        steps.sort_by_key(|step| step.index);
        findings.extend(steps.into_iter().map(|step| {
            let text = format!(
                "steps by {} between {} and {}.",
                step.ns.describe_time(),
                self.axis.at(step.place.low),
                self.axis.at(step.place.high)
            );
            self.finding(FindingKind::Step, text, Some((step.ns, "ns")), Some(step.place))
        }));
        findings
    }

    /// The slope of a stretch's upper end, and of what lies below any bend.
    fn slopes(&self, bins: &[Bin<'_>]) -> Vec<Finding> {
        let straight =
            |end: usize| shape::slope(&bins[..end], self.margin_pct).map(|slope| (slope, end));
        let told = |(slope, end): (shape::Slope, usize)| {
            let (stride, each) = self.axis.stride();
            let ns = slope.ns.times(stride);
            let part = &bins[slope.from..end];
            let size = match ns.value.abs() {
                LEAST_SLOPE_NS.. => format!("{} per {each}", ns.describe_time()),
                _ => {
                    let rise = slope.ns.times(part[part.len() - 1].x - part[0].x);
                    format!("{} in all", rise.describe_time())
                }
            };
            let text = format!("changes by {size}, {}.", self.span(part));
            self.finding(FindingKind::Slope, text, Some((ns, &format!("ns per {each}"))), None)
        };
        std::iter::successors(straight(bins.len()), |(above, _)| straight(above.from))
            .take(2)
            .map(told)
            .collect()
    }

    /// The mean of a stretch that has no step or slope.
    fn level(&self, bins: &[Bin<'_>], is_part: bool, has_period: bool) -> Finding {
        let is_within = |point: &&CurvePoint| {
            (bins[0].first_x..=bins[bins.len() - 1].last_x).contains(&self.axis.x(point))
        };
        let points: Vec<_> = self.points.iter().filter(is_within).collect();
        let span = if is_part { format!(", {}", self.span(bins)) } else { String::new() };
        let no_difference = |text: &str, pct: Interval, advice: &str| {
            let text = format!("{text} {}{span}{advice}.", pct.describe("%"));
            self.finding(FindingKind::NoDifference, text, Some((pct, "%")), None)
        };
        let (pct, ns) = match Level::of(&points, self.margin_pct).expect("a bin holds a point") {
            Level::Negligible(pct) => {
                return no_difference("makes a negligible difference:", pct, "");
            }
            Level::Unclear(pct) if pct.holds(0.0) => {
                return no_difference("makes no clear difference:", pct, "");
            }
            Level::Unclear(pct) => {
                return no_difference("may differ, by", pct, "; more effort would tell");
            }
            Level::Differs { pct, ns } => (pct, ns),
        };
        let verb = if pct.value < 0.0 { "is faster, by" } else { "costs" };
        // Flat is a claim too, and needs enough points to have shown a slope.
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
            let [low, high] = [judged[last], next].map(|point| self.axis.x(point));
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
