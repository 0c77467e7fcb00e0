//! Plays one pass of one benchmark.

use crate::host::{Collision, Host, Layout, Rival, Runs};
use crate::schedule::rounds_per_alone;
use crate::tuning::{FEWEST_TURNS, MANY_RIVALS};
use crate::turns::TurnScheduler;
use analysis::stats::mean;
use fastrand::Rng;
use indexmap::IndexMap;
use model::ids::{BenchmarkId, BuildId, CellId};
use model::sweep::Sweep;
use model::sweep::runs::{Run, Series, Survey, Usage};
use model::sweep::schedule::Schedule;
use model::sweep::timing::Turns;
use std::collections::BTreeMap;

/// The builds of one compiler and level, which are timed against each other in one benchmark.
pub struct Heat {
    pub benchmark: BenchmarkId,
    pub rivals: Vec<Rival>,
}

/// Groups the cells that a pass times.
pub fn heats(sweep: &Sweep, survey: &Survey, cells: &[CellId]) -> Vec<Heat> {
    let mut groups = IndexMap::<_, Vec<BuildId>>::new();
    for cell in cells {
        let key = (cell.benchmark, sweep.builds[cell.build].compiler_and_level());
        groups.entry(key).or_default().push(cell.build);
    }
    let mut heats = Vec::new();
    for ((benchmark, _), builds) in groups {
        // The commands of `versus` have one folder, and no copy to make a replica of.
        let may_replicate = survey.turns(benchmark).is_some() && !sweep.spec.is_versus();
        let mut rivals = Vec::new();
        for &build in &builds {
            let compared =
                builds.iter().filter(|&&b| b != build && sweep.builds[b].baseline == build);
            let has_replicas = may_replicate && compared.count() >= MANY_RIVALS;
            let replicas = if has_replicas { MANY_RIVALS.isqrt() } else { 1 };
            rivals.extend((0..replicas).map(|replica| Rival { build, replica }));
        }
        heats.push(Heat { benchmark, rivals });
    }
    heats
}

/// Gives one series for each build. `pass` counts from 0.
pub fn play<H: Host>(
    host: &mut H,
    sweep: &Sweep,
    survey: &Survey,
    heat: &Heat,
    pass: u32,
) -> Result<Vec<Series>, H::Error> {
    let Schedule { layouts, rounds: repeats, .. } = survey.schedule;
    let (benchmark, count) = (heat.benchmark, layouts * repeats);
    let choice = &survey.choices[benchmark];
    let is_pilot = pass < Schedule::pilot_passes(&sweep.spec);
    let rounds_per_alone = rounds_per_alone(survey.schedule, choice, is_pilot);
    let seed = sweep.seed().derive(pass.into()).derive(benchmark.index() as u64);
    let rng = Rng::with_seed(seed.0);
    let mut state = Pass { survey, benchmark, series: BTreeMap::new(), phases: Vec::new(), rng };
    for &Rival { build, .. } in &heat.rivals {
        let turn_ns = choice.turns_of(build).map(|turns| turns.ns);
        let empty = Series::new(build, benchmark, Ok(Vec::new()));
        state.series.insert(build, Series { turn_ns, ..empty });
    }
    let mut order = heat.rivals.clone();
    for round in 0..count {
        // Going first costs a little, so each shuffled order is followed by its reverse.
        if round % 2 == 0 {
            state.rng.shuffle(&mut order);
            let count = order.iter().filter(|rival| !choice.apart.contains(&rival.build)).count();
            state.phases = (0..count).map(|_| state.rng.f64()).collect();
            state.phases.sort_by(f64::total_cmp);
        } else {
            order.reverse();
        }
        order.retain(|rival| state.series[&rival.build].runs.is_ok());
        let link = round / repeats;
        let Some(turns) = choice.turns else {
            let runs = host.run_alone(Layout { index: link, count: layouts, link }, &order)?;
            state.add(&order, runs, |series, run| add_to_layout(series, link, run.by_wall()));
            continue;
        };
        let layout = Layout { index: round, count, link };
        let mut rivals = order.clone();
        rivals.retain(|rival| !choice.apart.contains(&rival.build));
        if !rivals.is_empty() {
            let runs = state.take_turns(host, layout, &rivals, turns)?;
            state.add(&rivals, runs, |series, run| add_to_layout(series, round, run.by_cpu()));
        }
        let is_due = (pass as usize * count + round).is_multiple_of(rounds_per_alone);
        if is_due || rivals.is_empty() {
            let mut rivals = order.clone();
            rivals.retain(|rival| rival.replica == 0 && state.series[&rival.build].runs.is_ok());
            let runs = host.run_alone(layout, &rivals)?;
            state.add(&rivals, runs, |series, run| series.undisturbed.push(run));
        }
    }
    Ok(state.series.into_values().collect())
}

struct Pass<'a> {
    survey: &'a Survey,
    benchmark: BenchmarkId,
    series: BTreeMap<BuildId, Series>,
    /// One for each place in the order, so that reversing it swaps the rivals' luck.
    phases: Vec<f64>,
    rng: Rng,
}

impl Pass<'_> {
    fn take_turns<H: Host>(
        &mut self,
        host: &mut H,
        layout: Layout,
        rivals: &[Rival],
        turns: Turns,
    ) -> Result<Runs, H::Error> {
        // Rivals that keep failing together are in each other's way, so the rest of the pass runs alone.
        if self.series.values().all(|series| series.failure_in_lockstep.is_none()) {
            let expected: Vec<f64> =
                rivals.iter().map(|rival| self.expected_ns(rival.build, turns)).collect();
            let fresh = TurnScheduler::new(turns, &expected, &self.phases);
            let mut scheduler = fresh.clone();
            let mut outcome = host.run_in_turns(layout, rivals, &mut scheduler)?;
            if scheduler.has_stalled()
                && matches!(&outcome, Ok(runs) if runs.iter().all(Result::is_ok))
            {
                outcome = host.run_in_turns(layout, rivals, &mut fresh.clone())?;
            }
            match outcome {
                Ok(runs) => return Ok(runs),
                Err(Collision { build, detail }) => {
                    self.series
                        .entry(build)
                        .and_modify(|series| series.failure_in_lockstep = Some(detail));
                }
            }
        }
        host.run_alone(layout, rivals)
    }

    /// An error in these times puts a rival ahead, where it pays for cold code. If all passes shared
    /// that error, their spread would not show it. So the times come from this pass's own pairs of
    /// rounds. Until there are any, the known time is blurred by more than its error.
    fn expected_ns(&mut self, build: BuildId, turns: Turns) -> f64 {
        let rounds = self.series[&build].runs.as_deref().unwrap_or_default();
        let paired = rounds.as_chunks::<2>().0.as_flattened();
        if !paired.is_empty() {
            return mean(paired.iter().flatten().map(|run| run.usage.cpu_ns));
        }
        let known_ns = self.survey.cells[build][self.benchmark].cpu_ns;
        known_ns + (self.rng.f64() - 0.5) * known_ns.min(FEWEST_TURNS * turns.ns)
    }

    /// Stores the mean of each build's replicas, or ends its series with a failure.
    fn add(&mut self, rivals: &[Rival], runs: Runs, store: impl Fn(&mut Series, Run)) {
        let mut runs: Vec<_> = rivals.iter().map(|rival| rival.build).zip(runs).collect();
        runs.sort_by_key(|(build, _)| *build);
        for replicas in runs.chunk_by(|a, b| a.0 == b.0) {
            let series = self.series.get_mut(&replicas[0].0).expect("each rival has a series");
            let runs: Result<Vec<&Run>, _> = replicas.iter().map(|(_, run)| run.as_ref()).collect();
            match runs {
                Ok(runs) => store(series, mean_run(&runs)),
                Err(failure) => {
                    series.runs = Err(failure.clone());
                    series.failure_in_lockstep = None;
                }
            }
        }
    }
}

fn add_to_layout(series: &mut Series, layout: usize, run: Run) {
    if let Ok(layouts) = &mut series.runs {
        layouts.resize_with(layout + 1, Vec::new);
        layouts[layout].push(run);
    }
}

fn mean_run(runs: &[&Run]) -> Run {
    if let [only] = runs {
        return (*only).clone();
    }
    let instructions: Option<f64> = runs.iter().map(|run| run.usage.instructions).sum();
    let usage = Usage {
        wall_ns: mean(runs.iter().map(|run| run.usage.wall_ns)),
        cpu_ns: mean(runs.iter().map(|run| run.usage.cpu_ns)),
        peak_bytes: mean(runs.iter().map(|run| run.usage.peak_bytes)),
        instructions: instructions.map(|sum| sum / runs.len() as f64),
    };
    // Replicas run only in lockstep, where figures are taken by the CPU clock.
    let places = 0..runs[0].values.len();
    let values = places.map(|place| mean(runs.iter().map(|run| run.cpu_value(place)))).collect();
    Run { lost: runs.iter().flat_map(|run| run.lost.clone()).collect(), ..Run::new(usage, values) }
}
