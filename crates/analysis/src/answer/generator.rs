//! The sentence that says what a profile costs on a generator's curves.

use super::groups;
use super::segments::{CurveSegments, Segment, SegmentKind};
use indexmap::IndexMap;
use model::sweep::finding::Curve;
use model::sweep::row::Interval;
use model::sweep::variant::Status;
use model::units::{count, counted, joined};

/// Costs within this factor of each other are given as one range.
const SIMILAR_COST: f64 = 2.0;
/// Segments that end within this factor of each other count as ending at the same place.
const SIMILAR_END: f64 = 1.25;
/// The most shapes that an answer describes, and the most figures that it gives for one segment.
const MOST_GROUPS: usize = 3;

fn curve(segments: &CurveSegments) -> &Curve {
    &segments.summary.curve
}

pub fn sentence(profile: &str, curves: &[CurveSegments]) -> String {
    let mut all: Vec<_> = curves.iter().collect();
    let merged: Vec<_>;
    if !have_one_shape(&all) {
        merged = curves.iter().map(CurveSegments::with_similar_times_merged).collect();
        all = merged.iter().collect();
    }
    let mut groups = groups::divide(&all, curve, have_one_shape);
    let mut shown = groups.len();
    if shown > MOST_GROUPS + 1 {
        groups.sort_by_key(|group| std::cmp::Reverse(group.members.len()));
        shown = MOST_GROUPS;
    }
    let mut text = String::new();
    for (index, group) in groups[..shown].iter().enumerate() {
        let predicate = predicate(&group.members);
        text += &match index {
            0 => format!("{profile}, with {}, {predicate}.", group.name()),
            _ => format!(" With {} it {predicate}.", group.name()),
        };
    }
    let others: usize = groups[shown..].iter().map(|group| group.members.len()).sum();
    if others > 0 {
        text +=
            &format!(" The findings have {} with other shapes.", counted(others as u64, "curve"));
    }
    text
}

fn have_one_shape(curves: &[&CurveSegments]) -> bool {
    curves.iter().all(|curve| have_same_shape(curve, curves[0]))
}

fn have_same_shape(a: &CurveSegments, b: &CurveSegments) -> bool {
    let pairs = a.segments.iter().zip(&b.segments);
    a.segments.len() == b.segments.len()
        && (a.segments.is_empty() || a.axis == b.axis)
        && a.summary.failures.keys().eq(b.summary.failures.keys())
        && pairs.clone().all(|(a, b)| wording(a) == wording(b))
        && pairs.rev().skip(1).all(|(a, b)| a.to.max(b.to) <= SIMILAR_END * a.to.min(b.to) + 16.0)
}

/// Equal for segments that the same words can describe: their kind, and whether they are a cost.
fn wording(segment: &Segment) -> (SegmentKind, bool) {
    match segment.kind {
        SegmentKind::Unchanged | SegmentKind::MostlyUnchanged => (SegmentKind::Unchanged, false),
        SegmentKind::Negligible | SegmentKind::Unclear => (SegmentKind::Unclear, false),
        kind => (kind, segment.size.value > 0.0),
    }
}

/// What the profile does on curves of one shape, as a phrase that can follow "it".
fn predicate(curves: &[&CurveSegments]) -> String {
    let segment_count = curves[0].segments.len();
    let mut text = String::new();
    for index in 0..segment_count {
        let effect = effect(curves, index);
        let range = range(curves, index);
        text += &match index {
            0 => format!("{effect}{range}"),
            _ => format!(";{range} it {effect}"),
        };
    }
    if curves.iter().any(|curve| curve.has_gaps) {
        text += ", at the points where it changes the code";
    }
    match failures(curves) {
        Some(failures) if segment_count == 0 => failures,
        Some(failures) => format!("{text}, but {failures}"),
        None => text,
    }
}

/// What happened to the points that were not compared, as in "crashed at 3 of 50 points". The
/// numbers are left out if all points failed in the same way.
fn failures(curves: &[&CurveSegments]) -> Option<String> {
    let mut counts = IndexMap::<Status, u64>::new();
    for (status, failed) in curves.iter().flat_map(|curve| &curve.summary.failures) {
        *counts.entry(*status).or_default() += u64::from(*failed);
    }
    let points: u64 = curves.iter().map(|curve| u64::from(curve.summary.points)).sum();
    let mut phrases = Vec::new();
    for (status, failed) in counts {
        phrases.push(if failed == points {
            status.in_words().to_owned()
        } else {
            format!("{} at {} of {}", status.in_words(), count(failed), counted(points, "point"))
        });
    }
    (!phrases.is_empty()).then(|| joined(phrases))
}

/// The smallest interval that contains the size of segment `index` on every curve.
fn combined_size(curves: &[&CurveSegments], index: usize) -> Interval {
    let sizes = curves.iter().map(|curve| curve.segments[index].size);
    sizes.reduce(Interval::with).expect("there is a curve")
}

/// What the profile does in segment `index` of the curves.
fn effect(curves: &[&CurveSegments], index: usize) -> String {
    let kinds = curves.iter().map(|curve| curve.segments[index].kind);
    let kind = kinds.max().expect("there is a curve");
    let size = combined_size(curves, index);
    let CurveSegments { segments, axis, .. } = curves[0];
    let first_time = segments.iter().position(|segment| segment.kind == SegmentKind::Time);
    match kind {
        SegmentKind::Unchanged if segments.len() == 1 => "leaves the code unchanged".to_owned(),
        SegmentKind::Unchanged => "costs nothing".to_owned(),
        SegmentKind::MostlyUnchanged => "costs nothing at nearly every size".to_owned(),
        SegmentKind::Negligible => format!("makes a negligible difference ({})", size.range("%")),
        SegmentKind::Unclear => format!("makes no clear difference ({})", size.range("%")),
        SegmentKind::Percent | SegmentKind::Time => {
            let is_gain = size.value < 0.0;
            let (verb, call) = if is_gain { ("saves", " a call") } else { ("adds", " to a call") };
            let names_the_call = first_time == Some(index) || kind == SegmentKind::Percent;
            let call = if names_the_call { call } else { "" };
            let figures = figures(curves, index, call, |size| {
                let size = if is_gain { size.negated() } else { size };
                if kind == SegmentKind::Time { size.time_range() } else { size.range("%") }
            });
            format!("{verb} {figures}")
        }
        SegmentKind::Growth => {
            let (stride, name) = axis.stride();
            let Segment { from, to, .. } = segments[index];
            // Frames that differ by less than a page do not show what a whole page costs.
            let (scale, each) = if to - from < stride {
                (100.0 / stride, " for each 100 bytes".to_owned())
            } else {
                (1.0, format!(" a {name}"))
            };
            let suffix = if first_time.is_some() { format!(" more{each}") } else { each };
            let figures = figures(curves, index, &suffix, |size| size.times(scale).time_range());
            format!("adds on average {figures}")
        }
    }
}

/// One range if the curves agree on the size of segment `index`, or else one for each group of them.
fn figures(
    curves: &[&CurveSegments],
    index: usize,
    suffix: &str,
    format_size: impl Fn(Interval) -> String,
) -> String {
    let groups = groups::divide(curves, curve, |some| have_similar_sizes(some, index));
    let overall = format_size(combined_size(curves, index));
    match groups.len() {
        1 => format!("{overall}{suffix}"),
        ..=MOST_GROUPS => joined(groups.iter().map(|group| {
            let size = format_size(combined_size(&group.members, index));
            format!("{size}{suffix} with {}", group.name())
        })),
        _ => format!("{overall}{suffix}, depending on the curve"),
    }
}

fn have_similar_sizes(curves: &[&CurveSegments], index: usize) -> bool {
    let sizes = curves.iter().map(|curve| curve.segments[index].size);
    let least = sizes.clone().min_by(by_magnitude);
    let most = sizes.max_by(by_magnitude);
    least.zip(most).is_none_or(|(least, most)| {
        most.value / least.value <= SIMILAR_COST || least.overlaps(&most)
    })
}

fn by_magnitude(a: &Interval, b: &Interval) -> std::cmp::Ordering {
    a.value.abs().total_cmp(&b.value.abs())
}

/// The part of the axis that segment `index` covers, as in " from there to 32 KiB".
fn range(curves: &[&CurveSegments], index: usize) -> String {
    let first = curves[0];
    let axis = &first.axis;
    let segments: Vec<_> = curves.iter().map(|curve| curve.segments[index]).collect();
    let from = axis.near(segments.iter().map(|segment| segment.from).fold(f64::INFINITY, f64::min));
    // Code is called unchanged only as far as it is unchanged on every curve.
    let is_unchanged = segments[0].kind <= SegmentKind::MostlyUnchanged;
    let ends = segments.iter().map(|segment| segment.to);
    let to = ends.reduce(if is_unchanged { f64::min } else { f64::max }).unwrap_or_default();
    let to = axis.near(to);
    let is_one_point = segments.iter().all(|segment| segment.from == segment.to);

    match (first.segments.len(), axis.is_frame()) {
        (1, _) if is_one_point && first.summary.points == 1 => String::new(),
        _ if from == to => format!(" at {to}"),
        (1, true) if curves.iter().all(|curve| curve.is_flat) => {
            format!(", whatever the frame's size from {from} to {to}")
        }
        (1, true) => format!(" on frames from {from} to {to}"),
        (1, false) => format!(" from {from} to {to}"),
        _ if index == 0 => format!(" up to {to}"),
        _ if segments[0].adjoins_previous => format!(" from there to {to}"),
        _ => format!(" from {from} to {to}"),
    }
}
