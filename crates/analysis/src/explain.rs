//! Splits one variant's overhead with its placebo, and names the cause.

use crate::estimate::Paired;
use crate::stats::{Uncertainty, variance};
use crate::verdict::is_negligible;
use model::jobs::explain::{Breakdown, Cause, Evidence, Line, Mark, Part, Side, SlotKind};
use model::sweep::row::Interval;
use model::sweep::variant::Samples;
use model::units::{count, joined};

/// `a − b`, as a share of the baseline. All three parts have that denominator, so they add up.
fn part(a: &Samples, b: &Samples, baseline: &Samples) -> Option<Part> {
    let a = Paired::new(a, baseline)?;
    let b = Paired::new(b, baseline)?;
    let pct_error = paired_error(&a.pct_residuals(), &b.pct_residuals());
    let ns_error = paired_error(&a.ns_residuals(), &b.ns_residuals());
    Some(Part::new(
        pct_error.around(a.pct() - b.pct()),
        ns_error.around(a.difference - b.difference),
    ))
}

/// The error of the difference of two means, from their residuals in the same passes.
fn paired_error(a: &[f64], b: &[f64]) -> Uncertainty {
    let residuals: Vec<f64> = a.iter().zip(b).map(|(a, b)| a - b).collect();
    let passes = residuals.len() as f64;
    Uncertainty { error: (variance(&residuals) / passes).sqrt(), freedom: passes - 1.0 }
}

/// Whether a part clearly has the sign of the total, and is over a quarter of it.
fn is_cause(part: Interval, total: Interval) -> bool {
    !part.holds(0.0) && part.value / total.value > 0.25
}

/// Whether a part is clearly less than half of the total.
fn is_minor(part: Interval, total: Interval) -> bool {
    (part.low / total.value).max(part.high / total.value) < 0.5
}

pub fn split(
    baseline: &Samples,
    protected: &Samples,
    placebo: Option<&Samples>,
) -> Option<Breakdown> {
    Some(Breakdown {
        total: part(protected, baseline, baseline)?,
        check: placebo.and_then(|placebo| part(protected, placebo, baseline)),
        rest: placebo.and_then(|placebo| part(placebo, baseline, baseline)),
    })
}

/// The cause, and one sentence that names it.
pub fn cause(split: &Breakdown, evidence: &Evidence, margin_pct: f64) -> (Cause, String) {
    let total = split.total.pct();
    let size = format!(
        "{} ({})",
        if total.value < 0.0 { "faster" } else { "slower" },
        total.describe("%")
    );
    if is_negligible(total, margin_pct) {
        return (
            Cause::Negligible,
            format!(
                "There is nothing to explain: stand-alone programs differ by only {}.",
                total.describe("%")
            ),
        );
    }
    if total.holds(0.0) {
        return (
            Cause::Unclear,
            format!(
                "It is unclear: stand-alone programs confirm no difference ({}).",
                total.describe("%")
            ),
        );
    }
    let Some((check, rest)) =
        split.check.zip(split.rest).map(|(check, rest)| (check.pct(), rest.pct()))
    else {
        let added = added_work(evidence).map(|work| format!(" The profile adds {work}."));
        return (
            Cause::Unclear,
            format!(
                "It is really {size}, but no placebo could be made to confirm a cause.{}",
                added.unwrap_or_default()
            ),
        );
    };

    let added = added_work(evidence).unwrap_or("the protection's own instructions".to_owned());
    let work = format!("{added} ({})", check.describe("%"));
    let others = format!("{} ({})", side_effects(evidence), rest.describe("%"));
    match (is_cause(check, total), is_cause(rest, total)) {
        (true, false) if is_minor(rest, total) => {
            (Cause::Check, format!("It is {size} because of {work}."))
        }
        (false, true) if is_minor(check, total) => {
            (Cause::Rest, format!("It is {size} because of {others}, and not {work}."))
        }
        (true, true) => (Cause::Both, format!("It is {size} because of both {work} and {others}.")),
        _ => (
            Cause::Unclear,
            format!(
                "It is really {size}, but it is unclear how that divides between {work} and {others}."
            ),
        ),
    }
}

/// The protections that are marked in the protected code, and not in the baseline.
fn added_work(evidence: &Evidence) -> Option<String> {
    let Evidence { baseline, protected, .. } = evidence;
    let mut names = Vec::new();
    for mark in [Mark::Guard, Mark::Probe, Mark::Zeroing, Mark::Cet] {
        let lines = marked_lines(protected, mark);
        if lines.is_empty() || !marked_lines(baseline, mark).is_empty() {
            continue;
        }
        names.push(match (mark, protected.cleared_bytes) {
            (Mark::Probe, _) if lines.iter().any(|line| line.text.starts_with('j')) => {
                "the probe loop".to_owned()
            }
            (Mark::Probe, _) => "the probes".to_owned(),
            (Mark::Zeroing, Some(bytes)) => format!("the clearing of {} bytes", count(bytes.0)),
            (Mark::Zeroing, None) => "the clearing of its locals".to_owned(),
            (Mark::Cet, _) => "the landing pad".to_owned(),
            _ => "the canary's check".to_owned(),
        });
    }
    (!names.is_empty()).then(|| joined(names))
}

fn marked_lines(side: &Side, mark: Mark) -> Vec<&Line> {
    side.assembly.iter().filter(|line| line.mark == Some(mark)).collect()
}

/// The other ways in which the placebo differs from the baseline. Their costs cannot be separated.
fn side_effects(evidence: &Evidence) -> String {
    let Evidence { baseline, protected, .. } = evidence;
    let mut effects = Vec::new();
    let before = order_of_locals(baseline);
    let after = order_of_locals(protected);
    if before != after && before.len() > 1 && after.len() > 1 {
        effects.push("its reordered locals".to_owned());
    } else if baseline.slots.last().map(|slot| slot.offset)
        != protected.slots.last().map(|slot| slot.offset)
    {
        effects.push("its changed frame".to_owned());
    }
    let growth = protected.code_bytes.0 as i64 - baseline.code_bytes.0 as i64;
    if growth != 0 {
        let length = if growth < 0 { "shorter" } else { "longer" };
        effects.push(format!("code that is {} bytes {length}", growth.abs()));
    }
    if effects.is_empty() { "the rest of its code".to_owned() } else { joined(effects) }
}

/// The order of the arrays and the other values in a frame.
fn order_of_locals(side: &Side) -> Vec<SlotKind> {
    let mut kinds: Vec<_> = side.slots.iter().map(|slot| slot.kind).collect();
    kinds.retain(|kind| matches!(kind, SlotKind::Array | SlotKind::Value));
    kinds.dedup();
    kinds
}

#[cfg(test)]
mod tests {
    use super::*;
    use model::units::Bytes;

    fn part(pct: f64) -> Part {
        Part::new(Interval::around(pct, 1.0), Interval::around(pct, 1.0))
    }

    /// The sentence for equal frames, where the protected code has one marked line and these parts.
    fn sentence(line: &str, mark: Mark, [check, rest]: [f64; 2]) -> String {
        let split = Breakdown {
            total: part(check + rest),
            check: Some(part(check)),
            rest: Some(part(rest)),
        };
        let protected = Side {
            assembly: vec![Line { offset: 0, text: line.to_owned(), mark: Some(mark) }],
            cleared_bytes: Some(Bytes(4096)),
            code_bytes: Bytes(9),
            ..Side::default()
        };
        let evidence = Evidence {
            baseline: Side::default(),
            protected,
            placebo: None,
            placebo_note: String::new(),
            counts_note: String::new(),
            layouts: 8,
        };
        cause(&split, &evidence, 0.5).1
    }

    #[test]
    fn a_cause_is_named_for_what_was_taken_out_and_an_equal_frame_is_never_blamed() {
        assert!(
            sentence("jne 0x8", Mark::Probe, [50.0, 0.0]).contains("because of the probe loop")
        );
        assert!(
            sentence("rep stos", Mark::Zeroing, [50.0, 0.0])
                .contains("the clearing of 4,096 bytes")
        );
        let moved = sentence("jne 0x8", Mark::Probe, [0.0, 50.0]);
        assert!(
            moved.contains("because of code that is 9 bytes longer") && !moved.contains("frame"),
            "{moved}"
        );
    }
}
