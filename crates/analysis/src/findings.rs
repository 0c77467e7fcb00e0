//! Says in plain words what a curve shows.

use crate::curve::{self, CurvePoint, Timed, Unit};
use crate::shape::{self, Bin};
use model::sweep::finding::{CurveSummary, Finding, FindingKind};
use model::sweep::row::{Interval, Verdict};
use model::units::{self, Bytes, PAGE, counted, signed};

/// A curve's mean is called a difference at this level, and not at 5%, as a sweep has many curves.
const MEAN_LEVEL: f64 = 0.002;
const MOST_STEPS_TOLD: usize = 3;

struct Teller<'a> {
    summary: &'a CurveSummary,
    /// The swept parameter, where it does not change the frame.
    param: Option<&'a str>,
    margin_pct: f64,
}

pub fn of(
    summary: &CurveSummary,
    points: &[CurvePoint],
    swept: Option<&str>,
    margin_pct: f64,
) -> Vec<Finding> {
    let frames = || points.iter().filter_map(|point| point.frame);
    let teller =
        Teller { summary, param: swept.filter(|_| frames().min() == frames().max()), margin_pct };
    let timed = points.iter().filter_map(|point| Some((teller.x(point), point.timed.as_ref()?)));
    let bins = shape::bins(timed.collect());
    let mut findings = if bins.is_empty() { Vec::new() } else { teller.shapes(&bins) };
    findings.extend(teller.same_code(points, &bins));
    findings
}

impl Teller<'_> {
    fn x(&self, point: &CurvePoint) -> f64 {
        match self.param {
            Some(_) => point.swept.unwrap_or_default() as f64,
            None => point.frame.unwrap_or_default().0 as f64,
        }
    }

    fn at(&self, x: f64) -> String {
        match self.param {
            Some(name) => format!("{name}={}", units::trimmed(x)),
            None if x < 1e5 => format!("{} B", units::count(x.round() as u64)),
            None => Bytes(x as u64).to_string(),
        }
    }

    fn span(&self, bins: &[Bin<'_>]) -> String {
        format!("from {} to {}", self.at(bins[0].x), self.at(bins[bins.len() - 1].x))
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
            axis: self.param.unwrap_or("frame_bytes").to_owned(),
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
            let length =
                [period.length.value, period.length.low, period.length.high].map(|x| self.at(x));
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
                self.at(step.place.low),
                self.at(step.place.high)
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
            let (ns, each) = match self.param {
                Some(name) => (slope.ns, format!("unit of {name}")),
                None => (slope.ns.times(PAGE.0 as f64), "page".to_owned()),
            };
            let text = format!(
                "changes by {} per {each}, {}.",
                ns.describe_time(),
                self.span(&bins[slope.from..end])
            );
            self.finding(FindingKind::Slope, text, Some((ns, &format!("ns per {each}"))), None)
        };
        std::iter::successors(straight(bins.len()), |(above, _)| straight(above.from))
            .take(2)
            .map(told)
            .collect()
    }

    /// The mean of a stretch that has no step or slope.
    fn level(&self, bins: &[Bin<'_>], is_part: bool, has_period: bool) -> Finding {
        let points: Vec<&Timed> = bins.iter().flat_map(|bin| &bin.points).copied().collect();
        let pooled = |unit| curve::pooled_mean(&points, unit).expect("a bin holds a point");
        let (ns, ns_error) = pooled(Unit::Ns);
        let (pct, pct_error) = pooled(Unit::Pct);
        let ns = ns_error.around(ns);
        let is_real = pct_error.p_value(pct) < MEAN_LEVEL;
        let pct = pct_error.around(pct);
        let span = if is_part { format!(", {}", self.span(bins)) } else { String::new() };
        let is_negligible = -self.margin_pct < pct.low && pct.high < self.margin_pct;
        if is_negligible || !is_real {
            let size = format!("{}{span}", pct.describe("%"));
            let text = match (is_negligible, pct.holds(0.0)) {
                (true, _) => format!("makes a negligible difference: {size}."),
                (false, true) => format!("makes no clear difference: {size}."),
                (false, false) => format!("may differ, by {size}; more effort would tell."),
            };
            return self.finding(FindingKind::NoDifference, text, Some((pct, "%")), None);
        }
        // Flat is a claim too, and needs enough points to have shown a slope.
        let is_flat = bins.len() >= shape::FEWEST_FOR_A_SLOPE && !has_period;
        let (kind, flat) =
            if is_flat { (FindingKind::Flat, "a flat ") } else { (FindingKind::Mean, "") };
        let verb = if ns.value < 0.0 { "is faster, by" } else { "costs" };
        let mean = if is_flat || points.len() == 1 { "" } else { " on average" };
        let text = format!(
            "{verb} {flat}{} a call{mean} ({}%){span}.",
            ns.describe_time(),
            signed(pct.value)
        );
        self.finding(kind, text, Some((ns, "ns")), None)
    }

    fn same_code(&self, points: &[CurvePoint], bins: &[Bin<'_>]) -> Option<Finding> {
        let same: Vec<f64> = points
            .iter()
            .filter(|point| point.estimate.verdict == Some(Verdict::SameCode))
            .map(|point| self.x(point))
            .collect();
        let largest = same.iter().copied().reduce(f64::max)?;
        let text = match bins.first() {
            None => "changes nothing: the code is the baseline's.".to_owned(),
            Some(first) if largest <= first.x => {
                format!("changes nothing up to {}: the code is the baseline's.", self.at(largest))
            }
            Some(_) => format!(
                "changes nothing at {} of {}.",
                units::count(same.len() as u64),
                counted(points.len() as u64, "point")
            ),
        };
        Some(self.finding(FindingKind::SameCode, text, None, None))
    }
}
