//! Times the sides of an explanation: as stand-alone programs, and at each offset.

use crate::generator::explain::side::{BuiltSide, ran};
use crate::generator::jobs;
use crate::generator::link::Executable;
use crate::harness::layout;
use crate::harness::layout::Layout;
use crate::harness::runner::{Runner, Turn};
use crate::os::cores::{self, Cores};
use crate::os::load::{self, Load, Watch};
use crate::{Doing, Result};
use fastrand::Rng;
use model::jobs::explain::AtOffset;
use model::sweep::variant::Samples;
use model::units::PAGE;
use timing::neighbours;

const LAYOUTS_PER_PASS: usize = 8;
/// A stand-alone program runs for four such samples, the first of them a warm-up.
const PROGRAM_SAMPLE_NS: f64 = 4e5;

const OFFSET_SAMPLE_NS: f64 = 5e4;

const LINE: u32 = machine_code::x86::LINE as u32;

/// How often each thing is timed.
#[derive(Clone, Copy)]
pub struct Repeats {
    pub passes: usize,
    /// The runs of each stand-alone program.
    pub runs: usize,
    /// The rounds over all offsets.
    pub rounds: usize,
    /// The most stand-alone programs that may run side by side, and the change of a cost that is negligible.
    pub jobs: usize,
    pub margin_pct: f64,
}

impl Repeats {
    pub const USUAL: Self =
        Self { passes: 16, runs: 7, rounds: 7, jobs: usize::MAX, margin_pct: 0.5 };
}

/// The time for one call in a layout for each stack offset, from the `first` on.
fn time(
    runner: &mut Runner<'_>,
    first: usize,
    call_ns: f64,
    sample_ns: f64,
    stack_offsets: &[u32],
) -> Result<Vec<f64>> {
    /// Layouts that take each code offset in turn are spread evenly over a line at this stride,
    /// whatever the alignment.
    const STRIDE: u32 = 9;
    let calls = (sample_ns / call_ns.max(0.1)).ceil() as u32;
    let samples = if call_ns > 2e6 { 1 } else { 3 };
    ran(runner.sample(first as u32, Turn { stride: STRIDE, calls, samples, stack_offsets })?)
}

pub fn calibrate(sides: &[BuiltSide<'_>], cores: &Cores) -> Result<Vec<f64>> {
    sides
        .iter()
        .map(|built| ran(built.runner(&built.program()?).pinned(cores).calibrate(0)?))
        .collect()
}

/// Each layout is a program of its own, which runs alone for milliseconds and then ends.
pub fn stand_alone(
    sides: &[BuiltSide<'_>],
    call_ns: &[f64],
    repeats: Repeats,
    cores: &Cores,
    load: &mut Load,
    rng: &mut Rng,
    progress: &dyn Fn(f64),
) -> Result<Vec<Samples>> {
    let mut samples = vec![
        Samples {
            layouts_per_pass: LAYOUTS_PER_PASS,
            pilot_passes: repeats.passes,
            ns: Vec::new()
        };
        sides.len()
    ];
    let runs = if call_ns.iter().any(|&ns| ns > PROGRAM_SAMPLE_NS) { 1 } else { repeats.runs };
    let mut jobs = Vec::new();
    for pass in 0..repeats.passes {
        // The placebo takes the protected code's layouts, so that the two differ in nothing else.
        let baseline = sides[0].copies.draw(1, LAYOUTS_PER_PASS, rng);
        let protected = sides[1].copies.draw(1, LAYOUTS_PER_PASS, rng);
        let mut wanted: Vec<(usize, Layout)> = Vec::new();
        for (baseline, protected) in baseline.into_iter().zip(protected) {
            wanted.push((0, baseline));
            wanted.extend((1..sides.len()).map(|side| (side, protected)));
        }

        let programs = cores::map(&wanted, |(side, layout)| sides[*side].link(&[*layout]))
            .into_iter()
            .collect::<Result<Vec<_>>>()?;
        let layouts: Vec<_> =
            programs.chunks(sides.len()).map(|same| (same, rng.u64(..))).collect();
        if pass == 0 {
            jobs = jobs::harmless(cores, repeats.jobs, repeats.margin_pct, |cores| {
                let (rivals, _) = time_layout(sides, call_ns, runs.min(3), cores, layouts[0])?;
                Ok(Some(neighbours::Times { points: vec![rivals[0]], rivals }))
            })?;
        }
        let _pin = cores.pin_for_timing().doing("pin the timing thread")?;
        let watch = Watch::start(cores);
        let timed = jobs::map(&jobs, &layouts, |cores, &layout| {
            time_layout(sides, call_ns, runs, cores, layout)
        })?;
        for (times, _) in &timed {
            for (samples, &ns) in samples.iter_mut().zip(times) {
                samples.ns.push(ns as f32);
            }
        }
        load.reference_ns.push(load::reference_ns() as f32);
        watch.stop_for_jobs(jobs.len(), timed.iter().map(|(_, seconds)| seconds).sum(), load);
        for program in programs.iter() {
            sides[0].tool.scratch_dir.remove(&program.name);
        }
        progress((pass + 1) as f64 / repeats.passes as f64);
    }
    Ok(samples)
}

/// Runs each side's program so many times. Gives the time of each, and the CPU seconds of all runs.
fn time_layout(
    sides: &[BuiltSide<'_>],
    call_ns: &[f64],
    runs: usize,
    cores: &Cores,
    (programs, seed): (&[Executable], u64),
) -> Result<(Vec<f64>, f64)> {
    let rng = &mut Rng::with_seed(seed);
    let stack_offset = layout::stack_offset(rng);
    let mut order: Vec<_> = (0..sides.len()).collect();
    let mut rounds = vec![vec![0.0; sides.len()]; runs];
    let mut cpu_seconds = 0.0;
    for round in &mut rounds {
        rng.shuffle(&mut order);
        for &side in &order {
            let mut runner = sides[side].runner(&programs[side]).pinned(cores);
            round[side] =
                time(&mut runner, 0, call_ns[side], PROGRAM_SAMPLE_NS, &[stack_offset])?[0];
            cpu_seconds += runner.cpu_seconds();
        }
    }
    // A host's speed can change between two runs, so a round is kept or dropped whole.
    Ok((most_typical(&rounds).to_vec(), cpu_seconds))
}

/// The round whose ratios between the sides are nearest to those of the other rounds.
fn most_typical(rounds: &[Vec<f64>]) -> &[f64] {
    let distances = rounds
        .iter()
        .map(|round| (round, rounds.iter().map(|other| distance(round, other)).sum::<f64>()));
    distances.min_by(|a, b| a.1.total_cmp(&b.1)).expect("there is a round").0
}

/// How much two rounds disagree on the ratios between the sides.
fn distance(a: &[f64], b: &[f64]) -> f64 {
    let shifts: Vec<f64> = a.iter().zip(b).map(|(a, b)| (a / b).ln()).collect();
    shifts.iter().flat_map(|x| shifts.iter().map(move |y| (x - y).abs())).sum()
}

/// Fills in each side's time against its code offset, and against the stack offset.
pub fn offsets(
    sides: &mut [BuiltSide<'_>],
    call_ns: &[f64],
    repeats: Repeats,
    cores: &Cores,
    rng: &mut Rng,
) -> Result<()> {
    // Two layouts for each offset that any alignment allows, so that the calling loop varies too.
    let layouts: Vec<Vec<Layout>> = sides
        .iter()
        .map(|built| layout::at_each_offset(built.copies.draw(16, 8, rng), built.unit.alignment))
        .collect();
    let programs = sides
        .iter()
        .zip(&layouts)
        .map(|(built, layouts)| built.link(layouts))
        .collect::<Result<Vec<_>>>()?;
    let _pin = cores.pin_for_timing().doing("pin the timing thread")?;
    let count = layouts[0].len();
    let rounds = if call_ns.iter().any(|&ns| ns > 1e5) { 1 } else { repeats.rounds };
    let mut runners: Vec<_> = sides
        .iter()
        .zip(&programs)
        .map(|(built, program)| built.runner(program).pinned(cores))
        .collect();
    let mut by_code = vec![Times::new(); sides.len()];
    let mut by_stack = vec![Times::new(); sides.len()];
    for _ in 0..rounds {
        let mut order: Vec<_> = (0..count).collect();
        rng.shuffle(&mut order);
        for index in order {
            let random = layout::stack_offset(rng);
            for (side, runner) in runners.iter_mut().enumerate() {
                let in_line = layouts[side][index].subjects as u32 % LINE;
                let ns = time(runner, index, call_ns[side], OFFSET_SAMPLE_NS, &[random])?;
                by_code[side].entry((in_line, index)).or_default().extend(ns);
                // Every stack offset is tried on the same eight layouts, so that it alone changes.
                let offset = index as u32 * LINE;
                if offset < PAGE.0 as u32 {
                    let times =
                        time(runner, 0, call_ns[side], OFFSET_SAMPLE_NS / 4.0, &[offset; 8])?;
                    for (layout, ns) in times.into_iter().enumerate() {
                        by_stack[side].entry((offset, layout)).or_default().push(ns);
                    }
                }
            }
        }
    }
    drop(runners);
    for ((built, by_code), by_stack) in sides.iter_mut().zip(by_code).zip(by_stack) {
        built.side.by_code_offset = profile(by_code);
        built.side.by_stack_offset = profile(by_stack);
    }
    Ok(())
}

/// The rounds' times, by offset and layout.
type Times = std::collections::BTreeMap<(u32, usize), Vec<f64>>;

/// For each offset, the mean over its layouts of the least disturbed round.
fn profile(times: Times) -> Vec<AtOffset> {
    let least: Vec<(u32, f64)> = times
        .into_iter()
        .map(|((offset, _), rounds)| (offset, rounds.into_iter().fold(f64::INFINITY, f64::min)))
        .collect();
    least
        .chunk_by(|a, b| a.0 == b.0)
        .map(|group| AtOffset {
            offset: group[0].0,
            ns: group.iter().map(|(_, ns)| ns).sum::<f64>() / group.len() as f64,
        })
        .collect()
}
