//! Plays one pass of one benchmark.

use crate::host::{Collision, Host, Layout, Runs};
use crate::schedule::rounds_alone;
use crate::tuning::FEWEST_TURNS;
use crate::turns::TurnScheduler;
use analysis::stats::mean;
use fastrand::Rng;
use indexmap::IndexMap;
use model::ids::{BenchmarkId, BuildId, CellId};
use model::sweep::Sweep;
use model::sweep::runs::{Run, Series, Survey};
use model::sweep::schedule::Schedule;
use model::sweep::timing::Turns;

/// The builds of one compiler and level, which are timed against each other in one benchmark.
pub struct Heat {
    pub benchmark: BenchmarkId,
    pub rivals: Vec<BuildId>,
}

/// Groups the cells that a pass times.
pub fn heats(sweep: &Sweep, cells: &[CellId]) -> Vec<Heat> {
    let mut heats = IndexMap::new();
    for &CellId { build, benchmark } in cells {
        let key = (benchmark, sweep.builds[build].compiler_and_level());
        heats.entry(key).or_insert(Heat { benchmark, rivals: Vec::new() }).rivals.push(build);
    }
    heats.into_values().collect()
}

/// Gives one series for each rival. `pass` counts from 0.
pub fn play<H: Host>(
    host: &mut H,
    sweep: &Sweep,
    survey: &Survey,
    &Heat { benchmark, ref rivals }: &Heat,
    pass: u32,
) -> Result<Vec<Series>, H::Error> {
    let Schedule { links, rounds, .. } = survey.schedule;
    let choice = &survey.choices[benchmark];
    let alone_after = |passes: u32| rounds_alone(passes as usize * rounds, choice.share_alone);
    let mut rounds_in_turns = rounds + alone_after(pass) - alone_after(pass + 1);
    let mut all = IndexMap::new();
    for &build in rivals {
        let turn_ns = choice.turns.map(|turns| turns.ns);
        all.insert(build, Series { turn_ns, ..Series::new(build, benchmark, Ok(Vec::new())) });
    }
    let mut rng =
        Rng::with_seed(sweep.seed().derive(pass.into()).derive(benchmark.index() as u64).0);
    let (mut order, mut phases) = (rivals.clone(), Vec::new());
    let can_take_turns = |build: &&BuildId| !sweep.builds[**build].has_launcher();
    for round in 0..rounds {
        // Going first costs a little, so each shuffled order is followed by its reverse.
        order.reverse();
        order.retain(|build| all[build].runs.is_ok());
        if round % 2 == 0 {
            rng.shuffle(&mut order);
            phases = order.iter().filter(can_take_turns).map(|_| rng.f64()).collect();
            phases.sort_by(f64::total_cmp);
        }
        let layout = Layout { index: round, count: rounds, link: round % links };
        if let Some(turns) = choice.turns
            && round < rounds_in_turns
        {
            let together: Vec<BuildId> = order.iter().filter(can_take_turns).copied().collect();
            let expected =
                together.iter().map(|build| expected_ns(&all[build], survey, turns, &mut rng));
            let scheduler = TurnScheduler::new(turns, &expected.collect::<Vec<_>>(), &phases);
            match take_turns(host, layout, &together, scheduler)? {
                Ok(runs) => {
                    for (build, run) in together.iter().zip(runs) {
                        all[build].add_in_turns(run);
                    }
                    continue;
                }
                // The rivals are in each other's way, so the rest of the pass is played alone.
                Err(Collision { build, detail }) => {
                    all[&build].failure_in_lockstep = Some(detail);
                    rounds_in_turns = 0;
                }
            }
        }
        for (build, run) in order.iter().zip(host.run_alone(layout, &order)?) {
            all[build].add_alone(if choice.turns.is_some() { run } else { run.map(Run::by_wall) });
        }
    }
    Ok(all.into_values().collect())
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

/// An error in these times puts a rival ahead, where it pays for cold code. If all passes shared
/// that error, their spread would not show it. So the times come from this pass's own pairs of
/// rounds. Until there are any, the known time is blurred by more than its error.
fn expected_ns(series: &Series, survey: &Survey, turns: Turns, rng: &mut Rng) -> f64 {
    let paired = series.runs.as_deref().unwrap_or_default().as_chunks::<2>().0.as_flattened();
    if !paired.is_empty() {
        return mean(paired.iter().flatten().map(|run| run.usage.cpu_ns));
    }
    let known_ns = survey.cell(series.cell()).cpu_ns;
    known_ns + (rng.f64() - 0.5) * known_ns.min(FEWEST_TURNS * turns.ns)
}
