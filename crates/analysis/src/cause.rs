//! Names what changes where a curve steps, from the machine code on both sides and the host's caches.

use crate::axis::Axis;
use crate::curve::CurvePoint;
use model::sweep::finding::{Finding, FindingKind};
use model::sweep::row::Interval;
use model::units::Bytes;

/// A step is put down to a cache if the cache's size is within this share of the step's place.
const NEAR: f64 = 0.1;
/// A smaller change in the code's size may be only a longer offset or constant.
const LEAST_CODE_CHANGE: u64 = 13;

pub fn name_causes(findings: &mut [Finding], points: &[CurvePoint], axis: &Axis, caches: &[Bytes]) {
    for finding in findings {
        if matches!(finding.kind, FindingKind::Step | FindingKind::SameCode)
            && let Some(place) = finding.place
        {
            finding.cause = cause_at(place, points, axis, caches);
        }
        if let (FindingKind::Step, Some(cause)) = (finding.kind, &finding.cause) {
            finding.text = format!("{} ({cause}).", finding.text.trim_end_matches('.'));
        }
    }
}

fn cause_at(
    place: Interval,
    points: &[CurvePoint],
    axis: &Axis,
    caches: &[Bytes],
) -> Option<String> {
    let judged = axis.judged(points);
    let below = judged.iter().rfind(|point| axis.x(point) <= place.low)?;
    let above = judged.iter().find(|point| axis.x(point) >= place.high)?;
    let cache = if axis.is_frame() { cache_at(place, caches) } else { None };
    new_work(below, above).or(cache).or_else(|| other_code(below, above))
}

/// The routine with which the compiler fills the point's array, if it uses one.
fn fill_routine(point: &CurvePoint) -> Option<&'static str> {
    let note = point.note.as_deref()?;
    ["memset", "rep stos"].into_iter().find(|routine| note.contains(routine))
}

fn new_work(below: &CurvePoint, above: &CurvePoint) -> Option<String> {
    let (before, after) = below.code.zip(above.code)?;
    if !before.canary && after.canary {
        return Some("canary begins".to_owned());
    }
    if before.probes == Some(0) && after.probes > Some(0) {
        return Some("probes begin".to_owned());
    }
    match (fill_routine(below), fill_routine(above)) {
        (before, Some(after)) if before != Some(after) => Some(format!("{after} takes over")),
        _ => None,
    }
}

fn cache_at(place: Interval, caches: &[Bytes]) -> Option<String> {
    let near = place.widened(NEAR * place.value);
    let level = caches.iter().position(|size| near.holds(size.0 as f64))?;
    Some(format!("frame outgrows L{}", level + 1))
}

fn other_code(below: &CurvePoint, above: &CurvePoint) -> Option<String> {
    let (before, after) = below.code.zip(above.code)?;
    if below.is_same_code() != above.is_same_code()
        || before.code_bytes.0.abs_diff(after.code_bytes.0) >= LEAST_CODE_CHANGE
    {
        return Some("code changes".to_owned());
    }
    let more = after.probes?.checked_sub(before.probes?)?;
    (more == 1).then(|| "one more probe".to_owned())
}
