//! What a curve runs along: the frame's size, or the swept parameter where the frame does not change.

use crate::curve::CurvePoint;
use crate::stats::quantile;
use model::sweep::finding::Spot;
use model::units::{self, Bytes, PAGE};

#[derive(Clone, Debug, PartialEq)]
pub struct Axis {
    param: Option<String>,
}

impl Axis {
    pub fn of(points: &[CurvePoint], swept: Option<&str>) -> Self {
        let frames = points.iter().filter_map(|point| point.frame);
        let has_one_frame_size = frames.clone().min() == frames.max();
        Self { param: if has_one_frame_size { swept.map(str::to_owned) } else { None } }
    }

    pub(crate) fn is_frame(&self) -> bool {
        self.param.is_none()
    }

    /// The value of a finding's `axis`.
    pub(crate) fn name(&self) -> &str {
        self.param.as_deref().unwrap_or("frame_bytes")
    }

    pub(crate) fn x(&self, point: &CurvePoint) -> f64 {
        match self.param {
            Some(_) => point.swept.unwrap_or_default() as f64,
            None => point.frame.unwrap_or_default().0 as f64,
        }
    }

    /// The points that were compared with their baselines, from left to right.
    pub(crate) fn judged<'a>(&self, points: &'a [CurvePoint]) -> Vec<&'a CurvePoint> {
        let mut judged: Vec<_> = points.iter().filter(|point| point.is_judged()).collect();
        judged.sort_by(|a, b| self.x(a).total_cmp(&self.x(b)));
        judged
    }

    /// The first, middle and last points of a curve, if its overheads span orders of magnitude, so that
    /// its mean would mislead.
    pub fn spots(&self, points: &[CurvePoint]) -> Vec<Spot> {
        /// All overheads below this count as the same order of magnitude.
        const SMALL_PCT: f64 = 10.0;
        let judged = self.judged(points);
        let overheads: Vec<_> = judged.iter().filter_map(|point| point.estimate.overhead).collect();
        let least = quantile(overheads.iter().map(|overhead| overhead.pct.high), 0.1);
        let most = quantile(overheads.iter().map(|overhead| overhead.pct.low), 0.9);
        if most <= least.map(|least| 10.0 * least.max(SMALL_PCT)) {
            return Vec::new();
        }
        let mut spots = Vec::new();
        for point in [judged[0], judged[judged.len() / 2], judged[judged.len() - 1]] {
            spots.push(Spot {
                at: self.near(self.x(point)),
                pct: point.estimate.overhead.map(|overhead| overhead.pct),
                ns: point.estimate.overhead.map(|overhead| overhead.ns),
            });
        }
        spots
    }

    /// A place on the axis, in full.
    pub(crate) fn at(&self, x: f64) -> String {
        match &self.param {
            Some(name) => format!("{name}={}", units::trimmed(x)),
            None if x < 1e5 => format!("{} B", units::count(x.round() as u64)),
            None => Bytes(x as u64).to_string(),
        }
    }

    /// A place on the axis, rounded to about two digits for use in a sentence.
    pub(crate) fn near(&self, x: f64) -> String {
        if !self.is_frame() || x < 1024.0 {
            return self.at(x);
        }
        let (size, unit) = if x < 1e6 { (x / 1024.0, "KiB") } else { (x / 1_048_576.0, "MiB") };
        let rounded = if size < 10.0 { (size * 10.0).round() / 10.0 } else { size.round() };
        format!("{} {unit}", units::trimmed(rounded))
    }

    /// The length of x that a slope is given for, and its name.
    pub(crate) fn stride(&self) -> (f64, String) {
        match &self.param {
            Some(name) => (1.0, format!("unit of {name}")),
            None => (PAGE.0 as f64, "page".to_owned()),
        }
    }
}
