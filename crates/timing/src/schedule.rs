//! Fits passes into the time that is given. The survey fixes their shape, and their number is revised
//! as they go.

use crate::tuning::{
    FEWEST_PASSES, LINKING_SHARE, LONG_RUN_NS, PILOT_SECONDS, PILOT_SHARE, ROUNDS_PER_LINK,
    ROUNDS_PER_PASS,
};
use model::limits;
use model::sweep::schedule::Schedule;
use model::sweep::spec::Spec;
use model::sweep::timing::Choice;
use model::units::{counted, time, wait};

/// What the parts of a chunk take, in seconds.
#[derive(Clone, Copy, Debug, Default)]
pub struct Costs {
    /// One run of every variant.
    pub round: f64,
    /// One link of every build whose functions can be moved afterwards, for each pass.
    pub linking: f64,
    /// One link of every other build, which each layout needs anew.
    pub relinking: f64,
    /// What the survey took, without its builds.
    pub survey: f64,
}

/// The passes that a benchmark gets however long they take.
pub(crate) fn fewest_passes(spec: &Spec) -> usize {
    spec.given_seconds().map_or(Schedule::pilot_passes(spec) as usize, |_| FEWEST_PASSES)
}

/// So that the pilot has two chunks, and the second can gain from what the first showed.
pub fn most_jobs(spec: &Spec) -> usize {
    spec.jobs.unwrap_or(usize::MAX).min(Schedule::most_passes(spec) as usize / 2)
}

/// `variants` counts each benchmark once for each build that is timed. It lowers the `jobs` of any
/// benchmark whose pilot would have more passes than the spec allows.
pub fn plan(spec: &Spec, variants: usize, costs: Costs, choices: &mut [Choice]) -> Schedule {
    let timed = choices.iter().filter(|choice| choice.round_seconds > 0.0);
    let jobs = timed.map(|choice| choice.jobs).min().unwrap_or(1);
    let is_given = spec.given_seconds().is_some();
    let budget = Schedule::budget(spec, variants);
    // However long the survey took, the passes must have time for some rounds.
    let allowed = if is_given { (budget - costs.survey).max(budget / 5.0) } else { budget };
    let round = costs.round + costs.relinking / ROUNDS_PER_LINK as f64;

    let [fewest, usual] = [fewest_passes(spec), Schedule::pilot_passes(spec) as usize]
        .map(|passes| passes.div_ceil(jobs).max(2));
    let fitting = PILOT_SHARE * allowed / (costs.linking + round);
    let pilot = (fitting as usize).clamp(fewest, usual);
    let most_passes = Schedule::most_passes(spec) as usize;
    let most = (most_passes / jobs).max(pilot);
    for choice in choices {
        choice.jobs = choice.jobs.min(most_passes / pilot);
    }

    let mut pilot_seconds = allowed * PILOT_SHARE.max(pilot as f64 / most as f64);
    if spec.precision_pct.is_some() {
        pilot_seconds = pilot_seconds.min(PILOT_SECONDS);
    }
    // Many cores could otherwise reach the limit on passes long before the time is up.
    let filling = if spec.precision_pct.is_none() && spec.max_passes.is_none() && is_given {
        (allowed / most as f64 / round) as usize
    } else {
        0
    };
    let wanted = ROUNDS_PER_PASS.max(filling.min(5 * ROUNDS_PER_PASS));
    let rounds = (((pilot_seconds / pilot as f64 - costs.linking) / round) as usize).min(wanted);
    // Every pass links anew, since a link fixes where the data lies, and an error that passes shared
    // would be missing from their interval. So slow links make passes longer.
    let room = allowed / pilot as f64 - if is_given { costs.linking } else { 0.0 };
    let for_slow_links =
        room.clamp(costs.linking * LINKING_SHARE, costs.linking / LINKING_SHARE) / round;
    let rounds = rounds.max(for_slow_links as usize).clamp(1, limits::LAYOUTS_PER_PASS);
    let links = rounds.div_ceil(ROUNDS_PER_LINK);
    let chunk_seconds =
        costs.linking + links as f64 * costs.relinking + rounds as f64 * costs.round;
    Schedule {
        chunks: ((allowed / chunk_seconds) as usize).clamp(pilot, most) as u32,
        pilot_chunks: pilot as u32,
        links,
        rounds,
        chunk_seconds,
        allowed_seconds: allowed,
        spent_seconds: 0.0,
    }
}

/// How many of a chunk's rounds are played alone, in all its passes of `rounds` each.
pub(crate) fn rounds_alone_in(chunk: usize, rounds: usize, choice: &Choice) -> usize {
    let passes = choice.passes_per_chunk(choice.share_alone);
    if choice.turns.is_none() && passes == 1 {
        return rounds;
    }
    // Rounds alone come one by one, and the others so many at a time.
    let share = choice.share_alone;
    let share = share / (share + (1.0 - share) * passes as f64);
    let [before, after] = [chunk, chunk + 1].map(|chunks| {
        // Each way gets at least the square root of the rounds of one core, which is enough to show
        // whether it deserves more, and costs ever less. Of a few rounds, that is too many, and it
        // gets one in five. The first is shared and the second alone, whatever the share has become.
        let (on_one_core, all) = (chunks * rounds, chunks * rounds * passes);
        let [shared, alone] = [4, 3].map(|more| on_one_core.isqrt().min((on_one_core + more) / 5));
        ((share * all as f64) as usize).clamp(alone, all - shared)
    });
    after.saturating_sub(before).min(rounds * passes)
}

/// What to tell the user if runs are so long that too few fit in the seconds that were given.
/// `run_seconds` is one run of each benchmark, and `jobs` passes can run side by side.
pub fn shortage(spec: &Spec, run_seconds: f64, rivals: usize, jobs: usize) -> Option<String> {
    let given = spec.given_seconds()?;
    let round = run_seconds * rivals as f64;
    // The survey takes about as long as two rounds, and one round has no neighbours.
    let needed = round * (3 + (FEWEST_PASSES - 1).div_ceil(jobs)) as f64;
    (needed > 1.2 * given && run_seconds > LONG_RUN_NS / 1e9).then(|| {
        format!(
            "Too few runs fit in {}. One takes {}, and an interval needs {FEWEST_PASSES} of each of {}, so this takes about {}. \
             With a smaller input, whose run takes under {}, it would fit and be more precise.",
            wait(given),
            time(1e9 * run_seconds),
            counted(rivals as u64, "rival"),
            wait(needed),
            time(1e9 * given / (rivals * ROUNDS_PER_PASS) as f64),
        )
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use model::sweep::timing::Turns;

    #[test]
    fn the_second_chunk_of_single_rounds_has_one_alone_whatever_the_first_showed() {
        for jobs in [1, 2, 64] {
            for tenths in 0..=10 {
                let (turns, share_alone) = (Some(Turns::of(1e6)), f64::from(tenths) / 10.0);
                let choice = Choice { turns, jobs, share_alone, ..Choice::default() };
                assert_eq!(rounds_alone_in(1, 1, &choice), 1, "{choice:?}");
            }
        }
    }

    #[test]
    fn a_shortage_names_the_time_that_is_needed_and_the_run_that_would_fit() {
        let spec = Spec { seconds: Some(60.0), ..Spec::default() };
        assert_eq!(shortage(&spec, 2.0, 3, 2), None);
        assert_eq!(shortage(&Spec::default(), 200.0, 3, 2), None);
        let said = shortage(&spec, 10.0, 3, 1).unwrap();
        assert!(said.contains("about 3 min") && said.contains("under 1"), "{said}");
    }
}
