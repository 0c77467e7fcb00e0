//! Plays the passes of one benchmark in one chunk.
//!
//! A pass first plays its shared rounds, in which the rivals take turns, or other passes run on other
//! cores, or both. Then, while nothing else runs, it plays its rounds alone.

use crate::host::{Collision, Host, Layout, Runs};
use crate::schedule::rounds_alone_in;
use crate::tuning::FEWEST_TURNS;
use crate::turns::TurnScheduler;
use analysis::stats::mean;
use fastrand::Rng;
use indexmap::IndexMap;
use model::ids::{BenchmarkId, BuildId, CellId};
use model::seed::Seed;
use model::sweep::Sweep;
use model::sweep::runs::{Failure, Run, Series, Survey};
use model::sweep::timing::{Choice, Turns};

/// The builds of one compiler and level, which are timed against each other in one benchmark.
pub struct Heat {
    pub benchmark: BenchmarkId,
    pub rivals: Vec<BuildId>,
}

/// Groups the cells that a chunk times.
pub fn heats(sweep: &Sweep, cells: &[CellId]) -> Vec<Heat> {
    let mut heats = IndexMap::new();
    for &CellId { build, benchmark } in cells {
        let key = (benchmark, sweep.builds[build].compiler_and_level());
        heats.entry(key).or_insert(Heat { benchmark, rivals: Vec::new() }).rivals.push(build);
    }
    heats.into_values().collect()
}

pub struct Pass<'a> {
    /// Its links and layouts follow from this.
    pub seed: Seed,
    sweep: &'a Sweep,
    survey: &'a Survey,
    choice: &'a Choice,
    series: IndexMap<BuildId, Series>,
    rng: Rng,
    order: Vec<BuildId>,
    phases: Vec<f64>,
    played: usize,
    shared_rounds: usize,
}

/// The seed of one of the passes that run side by side. `chunk` counts from 0.
pub fn seed(sweep: &Sweep, chunk: u32, place: usize) -> Seed {
    sweep.seed().derive(chunk.into()).derive(place as u64)
}

/// The passes of a heat in a chunk, which counts from 0.
pub fn passes<'a>(sweep: &'a Sweep, survey: &'a Survey, heat: &Heat, chunk: u32) -> Vec<Pass<'a>> {
    let choice = &survey.choices[heat.benchmark];
    let (count, rounds) = (choice.passes_per_chunk(choice.share_alone), survey.schedule.rounds);
    let alone = rounds_alone_in(chunk as usize, rounds, choice);
    let mut series = IndexMap::new();
    for &build in &heat.rivals {
        let empty = Series::new(build, heat.benchmark, Ok(Vec::new()));
        let turn_ns = choice.turns.map(|turns| turns.ns);
        series.insert(build, Series { turn_ns, neighbours: count - 1, ..empty });
    }
    let mut passes = Vec::new();
    for place in 0..count {
        let seed = seed(sweep, chunk, place);
        passes.push(Pass {
            seed,
            sweep,
            survey,
            choice,
            series: series.clone(),
            rng: Rng::with_seed(seed.derive(heat.benchmark.index() as u64).0),
            order: heat.rivals.clone(),
            phases: Vec::new(),
            played: 0,
            shared_rounds: rounds - (alone + place) / count,
        });
    }
    passes
}

impl Pass<'_> {
    pub fn play_shared<H: Host>(&mut self, host: &mut H) -> Result<(), H::Error> {
        while self.played < self.shared_rounds {
            let layout = self.start_round();
            let (rivals, outcome) = match self.choice.turns {
                Some(turns) => {
                    let rivals = self.rivals_in_turns();
                    let scheduler = self.scheduler(turns, &rivals);
                    let outcome = take_turns(host, layout, &rivals, scheduler)?;
                    (rivals, outcome)
                }
                None => (self.order.clone(), host.run_beside_others(layout, &self.order)?),
            };
            match outcome {
                Ok(runs) => self.add(&rivals, runs, Series::add_shared),
                // The runs are in each other's way, so the rest of the pass is played alone.
                Err(Collision { build, detail }) => {
                    self.series[&build].failure_in_lockstep = Some(detail);
                    self.shared_rounds = 0;
                }
            }
        }
        Ok(())
    }

    /// Such a pass plays the rest of its rounds alone.
    pub fn has_collided(&self) -> bool {
        self.series.values().any(|series| series.failure_in_lockstep.is_some())
    }

    /// Gives one series for each rival.
    pub fn play_alone<H: Host>(mut self, host: &mut H) -> Result<Vec<Series>, H::Error> {
        while self.played < self.survey.schedule.rounds {
            let layout = self.start_round();
            let runs = host.run_alone(layout, &self.order)?;
            self.add(&self.order.clone(), runs, Series::add_alone);
        }
        Ok(self.series.into_values().collect())
    }

    fn start_round(&mut self) -> Layout {
        // Going first costs a little, so each shuffled order is followed by its reverse.
        self.order.reverse();
        self.order.retain(|build| self.series[build].runs.is_ok());
        if self.played.is_multiple_of(2) {
            self.rng.shuffle(&mut self.order);
            self.phases = self.rivals_in_turns().iter().map(|_| self.rng.f64()).collect();
            self.phases.sort_by(f64::total_cmp);
        }
        let schedule = self.survey.schedule;
        Layout { index: self.played, count: schedule.rounds, link: self.played % schedule.links }
    }

    fn add(&mut self, rivals: &[BuildId], runs: Runs, add: fn(&mut Series, Result<Run, Failure>)) {
        let is_by_wall = self.choice.turns.is_none() || self.choice.habits.is_timed_by_wall;
        for (build, run) in rivals.iter().zip(runs) {
            add(&mut self.series[build], if is_by_wall { run.map(Run::by_wall) } else { run });
        }
        self.played += 1;
    }

    fn rivals_in_turns(&self) -> Vec<BuildId> {
        let all = self.order.iter().copied();
        all.filter(|&build| !self.sweep.builds[build].has_launcher()).collect()
    }

    fn scheduler(&mut self, turns: Turns, rivals: &[BuildId]) -> TurnScheduler {
        let mut expected: Vec<f64> =
            rivals.iter().map(|rival| self.expected_ns(rival, turns)).collect();
        if let Some(first) = (0..rivals.len()).min_by_key(|&place| rivals[place]) {
            self.pace_suite(rivals, first, &mut expected);
        }
        TurnScheduler::new(turns, &expected, &self.phases)
    }

    /// Sets the expected times of rivals that time themselves by their [`pace`] beside the `first`.
    fn pace_suite(&self, rivals: &[BuildId], first: usize, expected_ns: &mut [f64]) {
        let cell = |place: usize| self.series[&rivals[place]].cell();
        if self.sweep.spec.program.benchmark(cell(first).benchmark).read.is_none() {
            return;
        }
        let (unit_ns, unit) = (expected_ns[first], self.survey.cell(cell(first)).log_cost);
        for (place, ns) in expected_ns.iter_mut().enumerate() {
            let logs = self.survey.cell(cell(place)).log_cost.zip(unit);
            *ns = unit_ns * pace(*ns / unit_ns, logs.map_or(1.0, |(own, unit)| (own - unit).exp()));
        }
    }

    /// An error in these times puts a rival ahead, where it pays for cold code. If all passes shared
    /// that error, their spread would not show it. So the times come from this pass's own pairs of
    /// rounds. Until there are any, the known time is blurred by more than its error.
    fn expected_ns(&mut self, rival: &BuildId, turns: Turns) -> f64 {
        let series = &self.series[rival];
        let paired = series.runs.as_deref().unwrap_or_default().as_chunks::<2>().0.as_flattened();
        if !paired.is_empty() {
            return mean(paired.iter().flatten().map(|run| run.usage.run_ns(&self.choice.habits)));
        }
        let known_ns = self.survey.cell(series.cell()).run_ns;
        known_ns + (2.0 * self.rng.f64() - 1.0) * (known_ns / 2.0).min(FEWEST_TURNS * turns.ns)
    }
}

/// How many more turns a rival that times itself gets, from the ratios of its run's length and of its
/// figures' cost. One that repeats its work by the clock may run a third longer by chance, and with more
/// turns it would find warmer caches. So a difference counts only as far as both show it.
fn pace(length: f64, cost: f64) -> f64 {
    length.clamp(cost.min(1.0), cost.max(1.0))
}

fn take_turns<H: Host>(
    host: &mut H,
    layout: Layout,
    rivals: &[BuildId],
    mut scheduler: TurnScheduler,
) -> Result<Result<Runs, Collision>, H::Error> {
    let mut first = scheduler.clone();
    match host.run_in_turns(layout, rivals, &mut first)? {
        Ok(runs) if first.has_stalled() && runs.iter().all(Result::is_ok) => {
            host.run_in_turns(layout, rivals, &mut scheduler)
        }
        outcome => Ok(outcome),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_suite_gets_more_turns_only_if_it_is_both_longer_and_slower() {
        let paces = [(1.4, 1.02), (0.7, 1.02), (1.0, 3.0), (1.5, 1.5), (0.8, 0.5)];
        assert_eq!(paces.map(|(length, cost)| pace(length, cost)), [1.02, 1.0, 1.0, 1.5, 0.8]);
    }
}
