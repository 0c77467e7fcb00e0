//! Judges hypotheses about speed-ups from experiments that change one factor.

use crate::stats::Uncertainty;
use crate::verdict::is_negligible;
use model::jobs::study::{Arm, Experiment, Judgement, Level, Outcome};
use model::units::rounded;

/// A factor that moves the overhead by fewer percentage points cannot explain the published speed-ups.
const SMALLEST_EFFECT: f64 = 1.0;

fn uncertainty(level: &Level) -> Uncertainty {
    Uncertainty::of(level.pct, level.passes)
}

/// The levels with the lowest and the highest overhead. `None` if there are fewer than two.
pub fn extremes(arm: &Arm) -> Option<[&Level; 2]> {
    let lowest = arm.levels.iter().min_by(|a, b| a.pct.value.total_cmp(&b.pct.value))?;
    let highest = arm.levels.iter().max_by(|a, b| a.pct.value.total_cmp(&b.pct.value))?;
    (arm.levels.len() > 1).then_some([lowest, highest])
}

/// A factor is supported as a cause of speed-ups if changing it alone switches a speed-up on and off.
/// A factor that only changes the size of a speed-up is not its cause. The intervals are widened
/// for the number of comparisons.
pub fn judge(arms: &[Arm]) -> Judgement {
    // One compiler is enough to support a factor, and all are needed to rule it out.
    (0..arms.len())
        .filter_map(|index| judge_arm(arms, index))
        .min_by(|a, b| a.outcome.cmp(&b.outcome).then(effect_size(b).total_cmp(&effect_size(a))))
        .unwrap_or_else(too_little_measured)
}

fn effect_size(judgement: &Judgement) -> f64 {
    judgement.effect_points.map_or(0.0, |effect| effect.value)
}

fn too_little_measured() -> Judgement {
    Judgement {
        outcome: Outcome::Unclear,
        text: "Too little could be measured.".to_owned(),
        effect_points: None,
        arm: None,
    }
}

fn judge_arm(arms: &[Arm], index: usize) -> Option<Judgement> {
    let level_counts = arms.iter().map(|arm| arm.levels.len());
    let singles: usize = level_counts.clone().sum();
    let pairs: usize = level_counts.map(|count| count * count.saturating_sub(1) / 2).sum();

    let arm = &arms[index];
    let [low, high] = extremes(arm)?;
    let effect = Uncertainty::combined(&[uncertainty(low), uncertainty(high)])
        .around_one_of(high.pct.value - low.pct.value, pairs);
    let lowest = uncertainty(low).around_one_of(low.pct.value, singles);
    let has_speed_up = lowest.high < 0.0 && lowest.value <= -SMALLEST_EFFECT;
    let never_faster = arm.levels.iter().all(|level| level.pct.low > -SMALLEST_EFFECT);
    let always_faster = uncertainty(high).around_one_of(high.pct.value, singles).high < 0.0;
    let can_vanish = !always_faster && high.pct.value > low.pct.value / 4.0;
    let moves = effect.low > 0.0 && effect.value >= SMALLEST_EFFECT;
    let outcome = if moves && can_vanish && has_speed_up {
        Outcome::Supported
    } else if effect.high < SMALLEST_EFFECT || never_faster || always_faster {
        Outcome::NotSupported
    } else {
        Outcome::Unclear
    };

    let name = &arm.name;
    let range = format!(
        "from {} at {} to {} at {}",
        low.pct.describe("%"),
        low.label,
        high.pct.describe("%"),
        high.label
    );
    let text = match outcome {
        Outcome::Supported => format!("With {name} it alone takes the overhead {range}."),
        Outcome::NotSupported if always_faster => {
            format!("The speed-up is there at every level: with {name} the overhead goes {range}.")
        }
        Outcome::NotSupported if moves => format!(
            "It moves the overhead, with {name} {range}, but at no level is protected code 1% faster."
        ),
        Outcome::NotSupported => {
            format!("It brings no speed-up: with {name} the overhead stays {range}.")
        }
        Outcome::Unclear => {
            format!("With {name} the overhead goes {range}, which is too uncertain to tell.")
        }
    };
    Some(Judgement { outcome, text, effect_points: Some(effect), arm: Some(index) })
}

/// Whether the effect of one factor depends on another. Each arm has both factors at two levels,
/// in the order low-low, low-high, high-low, high-high.
pub fn judge_pair(arms: &[Arm]) -> Judgement {
    (0..arms.len())
        .filter_map(|index| judge_interaction(arms, index))
        .min_by_key(|judgement| judgement.outcome)
        .unwrap_or_else(too_little_measured)
}

fn judge_interaction(arms: &[Arm], index: usize) -> Option<Judgement> {
    let arm = &arms[index];
    let [a, b, c, d] = &arm.levels[..] else { return None };
    let value = (d.pct.value - c.pct.value) - (b.pct.value - a.pct.value);
    let errors: Vec<_> = arm.levels.iter().map(uncertainty).collect();
    let effect = Uncertainty::combined(&errors).around_one_of(value, arms.len());
    let size = format!("{} with {}", effect.describe(" points"), arm.name);
    let (outcome, text) = if !effect.holds(0.0) && value.abs() >= SMALLEST_EFFECT {
        (Outcome::Supported, format!("They interact: one changes the other's effect by {size}."))
    } else if is_negligible(effect, SMALLEST_EFFECT) {
        let within = rounded(SMALLEST_EFFECT);
        (
            Outcome::NotSupported,
            format!("Their effects simply add, to within {within} point: {size}."),
        )
    } else {
        (Outcome::Unclear, format!("It is too uncertain whether they interact: {size}."))
    };
    Some(Judgement { outcome, text, effect_points: Some(effect), arm: Some(index) })
}

/// One line for a whole study.
pub fn headline(experiments: &[Experiment]) -> String {
    let supported: Vec<_> = experiments
        .iter()
        .filter(|experiment| experiment.judgement.outcome == Outcome::Supported)
        .map(|experiment| experiment.name.as_str())
        .collect();
    if supported.is_empty() {
        "No hypothesis about speed-ups is supported on this host.".to_owned()
    } else {
        format!("Supported as causes of speed-ups on this host: {}.", supported.join(", "))
    }
}
