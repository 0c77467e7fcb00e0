//! Splits one variant's overhead with its placebo, and names the cause.

use crate::estimate::Paired;
use crate::stats::{Uncertainty, variance};
use model::jobs::explain::{Breakdown, Cause, Evidence, Mark, Part, Side, SlotKind};
use model::sweep::row::Interval;
use model::sweep::variant::Samples;
use model::units::{count, joined};

/// `own − other`, over the baseline. All three parts share that denominator, so they add up.
fn part(own: &Samples, other: &Samples, baseline: &Samples) -> Option<Part> {
    let own = Paired::new(own, baseline)?;
    let other = Paired::new(other, baseline)?;
    let between = |own: Vec<f64>, other: Vec<f64>| {
        let residuals: Vec<f64> = own.iter().zip(other).map(|(own, other)| own - other).collect();
        let passes = residuals.len() as f64;
        Uncertainty { error: (variance(&residuals) / passes).sqrt(), freedom: passes - 1.0 }
    };
    let pct = between(own.pct_residuals(), other.pct_residuals()).around(own.pct() - other.pct());
    let ns =
        between(own.ns_residuals(), other.ns_residuals()).around(own.difference - other.difference);
    Some(Part::new(pct, ns))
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
    if -margin_pct < total.low && total.high < margin_pct {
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
    // A part is a cause when it surely pushes the way that the total goes, and by a fair share of it.
    let is_cause = |part: Interval| !part.holds(0.0) && part.value / total.value > 0.25;
    // The other part is ruled out only when it surely makes less than half.
    let is_minor = |part: Interval| (part.low / total.value).max(part.high / total.value) < 0.5;
    let added = added_work(evidence).unwrap_or("the protection's own instructions".to_owned());
    let work = format!("{added} ({})", check.describe("%"));
    let others = format!("{} ({})", side_effects(evidence), rest.describe("%"));
    match (is_cause(check), is_cause(rest)) {
        (true, false) if is_minor(rest) => {
            (Cause::Check, format!("It is {size} because of {work}."))
        }
        (false, true) if is_minor(check) => {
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
    let marked = |side: &Side, mark| {
        side.assembly
            .iter()
            .filter(|line| line.mark == Some(mark))
            .map(|line| line.text.clone())
            .collect::<Vec<_>>()
    };
    let name = |mark| {
        let lines = Some(marked(protected, mark))
            .filter(|lines| !lines.is_empty() && marked(baseline, mark).is_empty())?;
        Some(match (mark, protected.cleared_bytes) {
            (Mark::Probe, _) if lines.iter().any(|line| line.starts_with('j')) => {
                "the probe loop".to_owned()
            }
            (Mark::Probe, _) => "the probes".to_owned(),
            (Mark::Zeroing, Some(bytes)) => format!("the clearing of {} bytes", count(bytes.0)),
            (Mark::Zeroing, None) => "the clearing of its locals".to_owned(),
            (Mark::Cet, _) => "the landing pad".to_owned(),
            _ => "the canary's check".to_owned(),
        })
    };
    let names: Vec<_> =
        [Mark::Guard, Mark::Probe, Mark::Zeroing, Mark::Cet].into_iter().filter_map(name).collect();
    (!names.is_empty()).then(|| joined(names))
}

/// What else the placebo has that the baseline has not. The placebo cannot tell these apart.
fn side_effects(evidence: &Evidence) -> String {
    let order = |slots: &[model::jobs::explain::Slot]| {
        let mut kinds: Vec<SlotKind> = slots
            .iter()
            .map(|slot| slot.kind)
            .filter(|kind| matches!(kind, SlotKind::Array | SlotKind::Value))
            .collect();
        kinds.dedup();
        kinds
    };
    let baseline = &evidence.baseline;
    let protected = &evidence.protected;
    let before = order(&baseline.slots);
    let after = order(&protected.slots);
    let growth = protected.code_bytes.0 as i64 - baseline.code_bytes.0 as i64;
    let length = if growth < 0 { "shorter" } else { "longer" };
    let depth = |side: &Side| side.slots.last().map(|slot| slot.offset);
    let is_reordered = before != after && before.len() > 1 && after.len() > 1;
    let effects = [
        is_reordered.then(|| "its reordered locals".to_owned()),
        (!is_reordered && depth(baseline) != depth(protected))
            .then(|| "its changed frame".to_owned()),
        (growth != 0).then(|| format!("code that is {} bytes {length}", growth.abs())),
    ];
    match joined(effects.into_iter().flatten()) {
        none if none.is_empty() => "the rest of its code".to_owned(),
        some => some,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use model::jobs::explain::Line;
    use model::units::Bytes;

    /// The sentence for equal frames, where the protected code has one marked line and these parts.
    fn sentence(line: &str, mark: Mark, [check, rest]: [f64; 2]) -> String {
        let part = |pct: f64| Part::new(Interval::around(pct, 1.0), Interval::around(pct, 1.0));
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
