//! The sentence that says what a profile costs on a generator's curves.

use super::course::{Course, Kind, Part};
use super::failures;
use super::groups::{self, Group};
use crate::axis::Axis;
use model::sweep::finding::Curve;
use model::sweep::row::Interval;
use model::units::{counted, joined};

/// Costs within this factor of each other are given as one range.
const ALIKE: f64 = 2.0;
/// Parts that end within this factor of each other end at the same place.
const NEAR: f64 = 1.25;
/// No sentence tells more shapes than this, nor more figures for one part.
const MOST_GROUPS: usize = 3;

/// A curve, with the parts in which it is told.
struct Told<'a> {
    course: &'a Course,
    parts: Vec<Part>,
}

fn curve<'a>(told: &'a Told<'_>) -> &'a Curve {
    &told.course.summary.curve
}

pub fn sentence(subject: &str, courses: &[Course]) -> String {
    let mut all: Vec<_> =
        courses.iter().map(|course| Told { course, parts: course.parts.clone() }).collect();
    if !have_one_shape(&all.iter().collect::<Vec<_>>()) {
        for told in &mut all {
            told.parts = told.course.as_one_time().map_or(told.parts.clone(), |one| vec![one]);
        }
    }
    let mut groups = groups::divide(&all.iter().collect::<Vec<_>>(), curve, have_one_shape);
    if groups.len() > MOST_GROUPS + 1 {
        groups.sort_by_key(|group| std::cmp::Reverse(group.members.len()));
    }
    let shown = if groups.len() > MOST_GROUPS + 1 { MOST_GROUPS } else { groups.len() };
    let clause = |(index, group): (usize, &Group<'_, Told<'_>>)| match index {
        0 => format!("{subject}, with {}, {}.", group.name(), predicate(&group.members)),
        _ => format!(" With {} it {}.", group.name(), predicate(&group.members)),
    };
    let mut text: String = groups[..shown].iter().enumerate().map(clause).collect();
    let others: usize = groups[shown..].iter().map(|group| group.members.len()).sum();
    if others > 0 {
        text +=
            &format!(" The findings have {} with other shapes.", counted(others as u64, "curve"));
    }
    text
}

fn have_one_shape(all: &[&Told<'_>]) -> bool {
    let family = |part: &Part| match part.kind {
        Kind::Unchanged | Kind::MostlyUnchanged => (Kind::Unchanged, false),
        Kind::Negligible | Kind::Unclear => (Kind::Unclear, false),
        kind => (kind, part.size.value > 0.0),
    };
    let is_near = |a: f64, b: f64| a.max(b) <= NEAR * a.min(b) + 16.0;
    let first = all[0];
    all.iter().all(|told| {
        let pairs = || told.parts.iter().zip(&first.parts);
        told.parts.len() == first.parts.len()
            && (told.parts.is_empty() || told.course.axis == first.course.axis)
            && told.course.summary.failures.keys().eq(first.course.summary.failures.keys())
            && pairs().all(|(a, b)| family(a) == family(b))
            && pairs().rev().skip(1).all(|(a, b)| is_near(a.to, b.to))
    })
}

/// What some curves of one shape do, as it reads on from "it".
fn predicate(all: &[&Told<'_>]) -> String {
    let count = all[0].parts.len();
    let clause = |index: usize| match index {
        0 => format!("{}{}", deed(all, index), place(all, index)),
        _ => format!(";{} it {}", place(all, index), deed(all, index)),
    };
    let mut text: String = (0..count).map(clause).collect();
    if all.iter().any(|told| told.course.has_gaps) {
        text += ", at the points where it changes the code";
    }
    match failures(&all.iter().map(|told| &told.course.summary).collect::<Vec<_>>(), "at", "point")
    {
        Some(failures) if count == 0 => failures,
        Some(failures) => format!("{text}, but {failures}"),
        None => text,
    }
}

fn hull(all: &[&Told<'_>], index: usize) -> Interval {
    all.iter().map(|told| told.parts[index].size).reduce(Interval::with).expect("there is a curve")
}

/// What one part of the curves does.
fn deed(all: &[&Told<'_>], index: usize) -> String {
    let kind = all.iter().map(|told| told.parts[index].kind).max().expect("there is a curve");
    let size = hull(all, index);
    let is_gain = size.value < 0.0;
    let first_time = all[0].parts.iter().position(|part| part.kind == Kind::Time) == Some(index);
    match kind {
        Kind::Unchanged if all[0].parts.len() == 1 => "leaves the code unchanged".to_owned(),
        Kind::Unchanged => "costs nothing".to_owned(),
        Kind::MostlyUnchanged => "costs nothing at nearly every size".to_owned(),
        Kind::Negligible => format!("makes a negligible difference ({})", size.range("%")),
        Kind::Unclear => format!("makes no clear difference ({})", size.range("%")),
        Kind::Share | Kind::Time => {
            let (verb, call) = if is_gain { ("saves", " a call") } else { ("adds", " to a call") };
            let call = if first_time || kind == Kind::Share { call } else { "" };
            let write = |size: Interval| {
                let size = if is_gain { size.negated() } else { size };
                if kind == Kind::Time { size.time_range() } else { size.range("%") }
            };
            format!("{verb} {}", figures(all, index, call, write))
        }
        Kind::Growth => {
            let Course { axis, .. } = all[0].course;
            let (stride, name) = axis.stride();
            let Part { from, to, .. } = all[0].parts[index];
            // What a page would cost is not known from frames that differ by less.
            let (share, each) = if to - from < stride {
                (100.0 / stride, " for each 100 bytes".to_owned())
            } else {
                (1.0, format!(" a {name}"))
            };
            let more =
                if all[0].parts.iter().any(|part| part.kind == Kind::Time) { " more" } else { "" };
            let write = |size: Interval| size.times(share).time_range();
            format!("adds on average {}", figures(all, index, &format!("{more}{each}"), write))
        }
    }
}

/// One range where the curves agree on a part's size, and else one for each group of them.
fn figures(
    all: &[&Told<'_>],
    index: usize,
    per: &str,
    write: impl Fn(Interval) -> String,
) -> String {
    let agree = |some: &[&Told<'_>]| {
        let sizes = || some.iter().map(|told| told.parts[index].size);
        let by_size = |a: &Interval, b: &Interval| a.value.abs().total_cmp(&b.value.abs());
        sizes()
            .min_by(by_size)
            .zip(sizes().max_by(by_size))
            .is_none_or(|(least, most)| most.value / least.value <= ALIKE || least.overlaps(&most))
    };
    let groups = groups::divide(all, curve, agree);
    let whole = || write(hull(all, index));
    let named = |group: &Group<'_, Told<'_>>| {
        format!("{}{per} with {}", write(hull(&group.members, index)), group.name())
    };
    match groups.len() {
        1 => format!("{}{per}", whole()),
        ..=MOST_GROUPS => joined(groups.iter().map(named)),
        _ => format!("{}{per}, depending on the curve", whole()),
    }
}

/// Where a part holds.
fn place(all: &[&Told<'_>], index: usize) -> String {
    let axis: &Axis = &all[0].course.axis;
    let parts = || all.iter().map(|told| told.parts[index]);
    let from = axis.near(parts().map(|part| part.from).fold(f64::INFINITY, f64::min));
    let to = parts().map(|part| part.to);
    // Only what holds for all is claimed of unchanged code.
    let is_unchanged = all[0].parts[index].kind <= Kind::MostlyUnchanged;
    let to = to.reduce(if is_unchanged { f64::min } else { f64::max }).unwrap_or_default();
    let to = axis.near(to);
    let is_one_point = parts().all(|part| part.from == part.to);

    match (all[0].parts.len(), axis.is_frame()) {
        (1, _) if is_one_point && all[0].course.summary.points == 1 => String::new(),
        _ if from == to => format!(" at {to}"),
        (1, true) if all.iter().all(|told| told.course.is_flat) => {
            format!(", whatever the frame's size from {from} to {to}")
        }
        (1, true) => format!(" on frames from {from} to {to}"),
        (1, false) => format!(" from {from} to {to}"),
        _ if index == 0 => format!(" up to {to}"),
        _ if all[0].parts[index].is_next => format!(" from there to {to}"),
        _ => format!(" from {from} to {to}"),
    }
}
