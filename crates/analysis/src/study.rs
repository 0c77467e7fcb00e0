//! Judges hypotheses about speed-ups from experiments that change one factor.

use crate::stats::Uncertainty;
use model::jobs::study::{Arm, Experiment, Judgement, Level, Outcome};
use model::sweep::row::Interval;
use model::units::rounded;

/// A factor that moves the overhead by less than this many points explains no published speed-up.
const SMALLEST_EFFECT: f64 = 1.0;

fn uncertainty(level: &Level) -> Uncertainty {
    Uncertainty::of(level.pct, level.passes)
}

/// The levels with the lowest and the highest overhead.
pub fn extremes(arm: &Arm) -> Option<[&Level; 2]> {
    let by_overhead = |a: &&Level, b: &&Level| a.pct.value.total_cmp(&b.pct.value);
    Some([arm.levels.iter().min_by(by_overhead)?, arm.levels.iter().max_by(by_overhead)?])
        .filter(|_| arm.levels.len() > 1)
}

/// A factor is supported as a cause of speed-ups when changing it alone switches one on and off.
/// One that only changes the size of a speed-up that is there anyway is not its cause. Intervals
/// allow for every comparison made.
pub fn judge(arms: &[Arm]) -> Judgement {
    let levels = arms.iter().map(|arm| arm.levels.len());
    let singles: usize = levels.clone().sum();
    let pairs: usize = levels.map(|count| count * count.saturating_sub(1) / 2).sum();
    let looks = arms.iter().enumerate().filter_map(|(index, arm)| {
        let [low, high] = extremes(arm)?;
        let effect = Uncertainty::combined(&[uncertainty(low), uncertainty(high)]).around_one_of(high.pct.value - low.pct.value, pairs);
        let lowest = uncertainty(low).around_one_of(low.pct.value, singles);
        let never_faster = arm.levels.iter().all(|level| level.pct.low > -SMALLEST_EFFECT);
        let always_faster = uncertainty(high).around_one_of(high.pct.value, singles).high < 0.0;
        let can_vanish = !always_faster && high.pct.value > low.pct.value / 4.0;
        let moves = effect.low > 0.0 && effect.value >= SMALLEST_EFFECT;
        let outcome = match () {
            () if moves && can_vanish && lowest.high < 0.0 && lowest.value <= -SMALLEST_EFFECT => Outcome::Supported,
            () if effect.high < SMALLEST_EFFECT || never_faster || always_faster => Outcome::NotSupported,
            () => Outcome::Unclear,
        };
        let name = &arm.name;
        let range = format!("from {} at {} to {} at {}", low.pct.describe("%"), low.label, high.pct.describe("%"), high.label);
        let text = match (outcome, moves) {
            (Outcome::Supported, _) => format!("With {name} it alone takes the overhead {range}."),
            (Outcome::NotSupported, _) if always_faster => format!("The speed-up is there at every level: with {name} the overhead goes {range}."),
            (Outcome::NotSupported, true) => format!("It moves the overhead, with {name} {range}, but at no level is protected code 1% faster."),
            (Outcome::NotSupported, false) => format!("It brings no speed-up: with {name} the overhead stays {range}."),
            (Outcome::Unclear, _) => format!("With {name} the overhead goes {range}, which is too uncertain to tell."),
        };
        Some(Judgement { outcome, text, effect_points: Some(effect), arm: Some(index) })
    });
    // One compiler is enough to support it, and all are needed to rule it out.
    let size = |judgement: &Judgement| judgement.effect_points.map_or(0.0, |effect| effect.value);
    let strongest =
        looks.min_by(|a, b| a.outcome.cmp(&b.outcome).then(size(b).total_cmp(&size(a))));
    strongest.unwrap_or_else(|| Judgement {
        outcome: Outcome::Unclear,
        text: "Too little could be measured.".to_owned(),
        effect_points: None,
        arm: None,
    })
}

/// For two factors at two levels each, in the order low-low, low-high, high-low, high-high:
/// whether the effect of one depends on the other.
pub fn judge_pair(arms: &[Arm]) -> Judgement {
    let looks = arms.iter().enumerate().filter_map(|(index, arm)| {
        let [a, b, c, d] = &arm.levels[..] else { return None };
        let value = (d.pct.value - c.pct.value) - (b.pct.value - a.pct.value);
        let effect: Interval =
            Uncertainty::combined(&[a, b, c, d].map(uncertainty)).around_one_of(value, arms.len());
        let size = format!("{} with {}", effect.describe(" points"), arm.name);
        let (outcome, text) = match () {
            () if !effect.holds(0.0) && value.abs() >= SMALLEST_EFFECT => (
                Outcome::Supported,
                format!("They interact: one changes the other's effect by {size}."),
            ),
            () if effect.low.abs().max(effect.high.abs()) < SMALLEST_EFFECT => (
                Outcome::NotSupported,
                format!(
                    "Their effects simply add, to within {} point: {size}.",
                    rounded(SMALLEST_EFFECT)
                ),
            ),
            () => (Outcome::Unclear, format!("It is too uncertain whether they interact: {size}.")),
        };
        Some(Judgement { outcome, text, effect_points: Some(effect), arm: Some(index) })
    });
    looks.min_by_key(|judgement| judgement.outcome).unwrap_or_else(|| judge(&[]))
}

/// One line for a whole study.
pub fn headline(experiments: &[Experiment]) -> String {
    let supported =
        experiments.iter().filter(|experiment| experiment.judgement.outcome == Outcome::Supported);
    match supported.map(|experiment| experiment.name.as_str()).collect::<Vec<_>>()[..] {
        [] => "No hypothesis about speed-ups is supported on this host.".to_owned(),
        ref names => {
            format!("Supported as causes of speed-ups on this host: {}.", names.join(", "))
        }
    }
}
