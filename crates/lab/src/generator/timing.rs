//! Times the rivals' variants against each other: paired, shuffled and pinned, over many layouts.

use crate::generator::jobs;
use crate::generator::link::{Copies, Executable};
use crate::generator::rivals::{Cell, LINK_BYTES, Rival, Rivals, refusal};
use crate::generator::work::Chunk;
use crate::harness::layout;
use crate::harness::runner::{Ran, Runner, Turn};
use crate::os::cores::Cores;
use crate::os::load::{Load, Watch};
use crate::os::{clock, cores, load};
use crate::toolchain::tool::Tool;
use crate::{Built, Doing, Result};
use analysis::stats::{mean, median};
use fastrand::Rng;
use model::seed::Seed;
use model::sweep::method::Method;
use model::sweep::precision::{Allowance, Demand, Outlook};
use model::sweep::variant::Status;
use model::units::Bytes;
use std::collections::BTreeMap;
use timing::neighbours::Times;

/// Keeps the linker's command line and memory small.
const MOST_PASSES_PER_LINK: usize = 16;

/// A job starts its processes anew for each pass, which pays only with at least so many points.
const POINTS_PER_JOB: usize = 32;
/// Neighbours are tried out on so many points.
const TRIED_POINTS: usize = 8;

/// A rival that has something to time.
struct Linkable<'a> {
    rival: usize,
    tool: Tool<'a>,
    harness: &'a str,
    copies: Copies,
}

/// A rival with the executable for the next few passes.
struct Linked<'a> {
    linkable: &'a Linkable<'a>,
    executable: Executable,
}

impl Linked<'_> {
    fn runner(&self, rivals: &Rivals<'_>, cores: &Cores) -> Runner<'_> {
        let Tool { scratch_dir, recipe, .. } = self.linkable.tool;
        Runner::new(
            scratch_dir,
            &self.executable.name,
            self.executable.entries,
            recipe,
            rivals.chunk.timeout,
        )
        .pinned(cores)
    }
}

impl Drop for Linked<'_> {
    fn drop(&mut self) {
        self.linkable.tool.scratch_dir.remove(&self.executable.name);
    }
}

/// Fills in the samples, or the failure, of each cell that is to be timed. Passes after the pilot
/// are cut to fit into `seconds`, and `forecast` is given the precision to expect.
pub fn time(
    rivals: &mut Rivals<'_>,
    seconds: Option<f64>,
    load: &mut Load,
    progress: &dyn Fn(f64),
    forecast: &dyn Fn(Outlook),
) -> Result<()> {
    let method = rivals.chunk.method;
    let linkables = prepare(rivals)?;
    let seed = rivals
        .chunk
        .seed
        .derive(rivals.all[0].id.index() as u64)
        .derive(rivals.points.first().map_or(0, |&p| p.into()));
    let mut rng = Rng::with_seed(seed.0);
    let per_link =
        ((LINK_BYTES / rivals.bytes_per_pass().max(1)) as usize).clamp(1, MOST_PASSES_PER_LINK);
    let mut wanted = vec![method.pilot_passes; rivals.points.len()];
    let mut done = 0;
    let start = clock::now();
    let (mut jobs, mut trial_seconds) = (Vec::new(), 0.0);
    while let Some(left) = wanted.iter().max().map(|most| most - done).filter(|&left| left > 0) {
        // Linking ends before timing starts, so that the two never share the machine.
        let passes = left.min(per_link);
        let linked = link(rivals, &linkables, passes, &mut rng)?;
        if done == 0 {
            let pin = rivals.cores.pin_for_timing().doing("pin the timing thread")?;
            for linked in &linked {
                calibrate(rivals, linked)?;
            }
            drop(pin);
            let trial_start = clock::now();
            jobs = choose_jobs(rivals, &linked, Seed(rng.u64(..)))?;
            trial_seconds = clock::seconds_since(trial_start);
        }
        // With few points, whole passes run side by side. With many, the jobs share the points of one.
        let together = jobs.len().div_ceil(wanted.len().div_ceil(POINTS_PER_JOB));
        for passes in (0..passes).collect::<Vec<_>>().chunks(together) {
            let mut parts = Vec::new();
            for &pass in passes {
                let mut rows: Vec<usize> =
                    (0..wanted.len()).filter(|&row| wanted[row] > done).collect();
                rng.shuffle(&mut rows);
                for rows in rows.chunks(rows.len().div_ceil(jobs.len().div_ceil(passes.len()))) {
                    parts.push(Part { pass, rows: rows.to_vec(), seed: Seed(rng.u64(..)) });
                }
                done += 1;
            }
            run_parts(rivals, &linked, &jobs, &parts, load)?;
            let pilot = method.pilot_passes as f64;
            let so_far: usize = wanted.iter().map(|&passes| passes.min(done)).sum();
            let all: usize = wanted.iter().sum();
            progress(match seconds {
                // The pilot is over in moments, and the rest may take minutes.
                Some(_) if done <= method.pilot_passes => 0.0,
                Some(_) => so_far as f64 / all as f64,
                None => done as f64 / (done as f64 + pilot / 2.0).max(1.5 * pilot),
            });
        }
        if done == method.pilot_passes {
            let spent = clock::seconds_since(start);
            let pass_seconds = (spent - trial_seconds) / (done * wanted.len()) as f64;
            let demands: Vec<Demand> = (0..wanted.len())
                .map(|row| Demand { passes: passes_for(rivals, row), pass_seconds })
                .collect();
            let allowance = Allowance {
                target_pct: method.target_pct,
                pilot_passes: method.pilot_passes,
                most_passes: method.most_passes,
                seconds_left: seconds.map_or(f64::INFINITY, |seconds| seconds - spent),
            };
            let (passes, outlook) = allowance.share_out(&demands);
            wanted = passes;
            forecast(outlook);
        }
    }
    Ok(())
}

/// The pilot alone decides. Stopping when an interval merely looks narrow would make it too narrow.
fn passes_for(rivals: &Rivals<'_>, row: usize) -> usize {
    let cells = &rivals.cells[row];
    let pairs = (0..cells.len()).map(|rival| (&cells[rival], &cells[rivals.baseline_of(rival)]));
    let needed = pairs.filter(|(cell, baseline)| cell.is_timed && baseline.is_timed).map(
        |(cell, baseline)| {
            (rivals.chunk.passes_needed)(&rivals.samples(cell), &rivals.samples(baseline))
        },
    );
    needed.max().unwrap_or(0)
}

fn is_live(rivals: &Rivals<'_>, rival: usize) -> bool {
    rivals.cells.iter().any(|cells| cells[rival].is_timed)
}

/// Keeps what was built, and fails every timed cell of a rival for which nothing was.
fn keep<T>(rivals: &mut Rivals<'_>, rival: usize, built: Built<T>) -> Option<T> {
    if let Err(log) = &built {
        for cells in &mut rivals.cells {
            if cells[rival].is_timed {
                cells[rival].fail(Status::BuildFailed, log.to_string());
            }
        }
    }
    built.ok()
}

fn prepare<'a>(rivals: &mut Rivals<'a>) -> Result<Vec<Linkable<'a>>> {
    let live: Vec<usize> = (0..rivals.all.len()).filter(|&rival| is_live(rivals, rival)).collect();
    let prepared = cores::map(&live, |&rival| {
        let Rival {
            tool: Some(tool), harness: Some(harness), compiled: Some(compiled), build, ..
        } = rivals.all[rival]
        else {
            unreachable!("a timed cell was compiled")
        };
        let copies = Copies::prepare(&tool, &compiled.units, build.opt)?;
        Ok(copies.and_then(|copies| {
            Ok(Linkable { rival, tool, harness: harness.as_ref().map_err(Clone::clone)?, copies })
        }))
    });
    let prepared = prepared.into_iter().collect::<Result<Vec<_>>>()?;
    Ok(live
        .into_iter()
        .zip(prepared)
        .filter_map(|(rival, built)| keep(rivals, rival, built))
        .collect())
}

fn link<'a>(
    rivals: &mut Rivals<'_>,
    linkables: &'a [Linkable<'a>],
    passes: usize,
    rng: &mut Rng,
) -> Result<Vec<Linked<'a>>> {
    // Each profile draws its own layouts. Shared ones would hide from the control how much they matter.
    let live = linkables.iter().filter(|linkable| is_live(rivals, linkable.rival));
    let layouts_per_pass = rivals.chunk.method.layouts_per_pass;
    let live: Vec<_> = live
        .map(|linkable| (linkable, linkable.copies.draw(passes, layouts_per_pass, rng)))
        .collect();
    let executables = cores::map(&live, |(linkable, layouts)| {
        linkable.copies.link(&linkable.tool, linkable.harness, layouts)
    });
    let mut linked = Vec::new();
    for ((linkable, _), executable) in live.into_iter().zip(executables) {
        linked.extend(
            keep(rivals, linkable.rival, executable?)
                .map(|executable| Linked { linkable, executable }),
        );
    }
    Ok(linked)
}

fn or_fail<T>(cell: &mut Cell<'_>, ran: Ran<T>) -> Option<T> {
    ran.map_err(|failure| cell.fail(failure.status, failure.to_string())).ok()
}

/// Runs each variant once, untimed, to learn its speed and any frame that is sized at run time.
fn calibrate(rivals: &mut Rivals<'_>, linked: &Linked<'_>) -> Result<()> {
    let mut runner = linked.runner(rivals, rivals.cores);
    for (cells, &point) in rivals.cells.iter_mut().zip(rivals.points) {
        let cell = &mut cells[linked.linkable.rival];
        if cell.is_timed {
            let entry = linked.linkable.copies.entry(0, point);
            if let Some(ns) = or_fail(cell, runner.calibrate(entry)?) {
                cell.call_ns = ns;
                observe_frame(cell, &mut runner, entry)?;
            }
        }
    }
    Ok(())
}

fn observe_frame(cell: &mut Cell<'_>, runner: &mut Runner<'_>, entry: u32) -> Result<()> {
    let Some((code, run_time)) = cell.code.and_then(|code| Some((code, code.run_time.as_ref()?)))
    else {
        return Ok(());
    };
    let mut bytes = run_time.fixed_bytes;
    let mut probes = run_time.fixed_probes;
    for site in &run_time.sites {
        let Some(Some(watched)) = or_fail(cell, runner.watch(entry, site.offset)?) else {
            return Ok(());
        };
        if site.is_probe {
            probes += watched.hits;
        } else if watched.hits > 0 {
            let lowest = site.above_frame_pointer + watched.depth;
            if site.is_probed {
                probes += lowest.saturating_sub(bytes.0).div_ceil(model::units::PAGE.0) as u32;
            }
            bytes = bytes.max(Bytes(lowest));
        }
    }
    cell.frame = Some(model::sweep::variant::Frame {
        bytes: Some(bytes),
        probes: Some(probes),
        ..code.frame
    });
    if let Some(reason) = refusal(bytes) {
        cell.fail(Status::Unsupported, reason);
    }
    Ok(())
}

/// Some points of one of a link's passes.
struct Part {
    pass: usize,
    rows: Vec<usize>,
    seed: Seed,
}

#[derive(Default)]
struct Timed {
    /// Each cell's row and rival, and its time in each layout.
    cells: Vec<(usize, usize, Ran<Vec<f64>>)>,
    references: Vec<f64>,
    cpu_seconds: f64,
}

/// One job, unless more would gain clearly more time than it takes to try them out.
fn choose_jobs(rivals: &Rivals<'_>, linked: &[Linked<'_>], seed: Seed) -> Result<Vec<Cores>> {
    let Chunk { method, jobs, margin_pct, .. } = *rivals.chunk;
    let timed =
        (0..rivals.cells.len()).filter(|&row| rivals.cells[row].iter().any(|cell| cell.is_timed));
    let timed: Vec<usize> = timed.collect();
    let rows = timed.iter().copied().rev().step_by(timed.len().div_ceil(TRIED_POINTS).max(1));
    let part = Part { pass: 0, rows: rows.collect(), seed };
    let pays = timed.len() * method.most_passes.min(4 * method.pilot_passes)
        > 6 * jobs::TRIALS * part.rows.len();
    let most = jobs.unwrap_or(if pays { usize::MAX } else { 1 });
    jobs::harmless(rivals.cores, most, margin_pct, |cores| {
        Ok(typical_times(rivals, run_part(rivals, linked, cores, &part)?))
    })
}

/// A rival's typical time is the geometric mean over the points that it has, so only changes of
/// these figures mean anything.
fn typical_times(rivals: &Rivals<'_>, timed: Timed) -> Option<Times> {
    let mut logs = vec![BTreeMap::new(); rivals.all.len()];
    for (row, rival, ran) in timed.cells {
        logs[rival].insert(row, mean(ran.ok()?.into_iter().map(f64::ln)));
    }
    logs.retain(|points| !points.is_empty());
    Some(Times {
        points: logs.first()?.values().map(|log| log.exp()).collect(),
        rivals: logs.into_iter().map(|points| mean(points.into_values()).exp()).collect(),
    })
}

fn run_parts(
    rivals: &mut Rivals<'_>,
    linked: &[Linked<'_>],
    jobs: &[Cores],
    parts: &[Part],
    load: &mut Load,
) -> Result<()> {
    let pin = rivals.cores.pin_for_timing().doing("pin the timing thread")?;
    let watch = Watch::start(rivals.cores);
    let all = jobs::map(jobs, parts, |cores, part| run_part(rivals, linked, cores, part))?;
    watch.stop_for_jobs(jobs.len(), all.iter().map(|timed| timed.cpu_seconds).sum(), load);
    drop(pin);
    let references = all.iter().flat_map(|timed| &timed.references).copied();
    load.reference_ns.extend(median(references).map(|ns| ns as f32));
    for (row, rival, ran) in all.into_iter().flat_map(|timed| timed.cells) {
        let cell = &mut rivals.cells[row][rival];
        let ns = or_fail(cell, ran);
        cell.ns.extend(ns.into_iter().flatten().map(|ns| ns as f32));
    }
    Ok(())
}

/// It has processes of its own, so that passes share no address, page or canary.
fn run_part(
    rivals: &Rivals<'_>,
    linked: &[Linked<'_>],
    cores: &Cores,
    part: &Part,
) -> Result<Timed> {
    let method = rivals.chunk.method;
    let rng = &mut Rng::with_seed(part.seed.0);
    let mut runners: Vec<_> =
        linked.iter().map(|linked| (linked.linkable, linked.runner(rivals, cores))).collect();
    let mut timed = Timed::default();
    for &row in &part.rows {
        timed.references.push(load::reference_ns());
        let stack_offsets: Vec<u32> =
            (0..method.layouts_per_pass).map(|_| layout::stack_offset(rng)).collect();
        // Shuffled every round so that a warming CPU favours no profile.
        rng.shuffle(&mut runners);
        for (Linkable { rival, copies, .. }, runner) in &mut runners {
            let baseline_ns = rivals.cells[row][rivals.baseline_of(*rival)].call_ns;
            let cell = &rivals.cells[row][*rival];
            if cell.is_timed {
                // All of the pass's layouts go in one turn. A processor that changes process every
                // 10 to 50 µs was measured to slow busy code far more than idle code, which
                // overstated a canary by up to 12 points.
                let (calls, samples) = sampling(method, cell.call_ns, baseline_ns);
                let turn =
                    Turn { stride: copies.stride(), calls, samples, stack_offsets: &stack_offsets };
                let entry = copies.entry(part.pass * method.layouts_per_pass, rivals.points[row]);
                timed.cells.push((row, *rival, without_stalls(|| runner.sample(entry, turn))?));
            }
        }
    }
    timed.cpu_seconds = runners.iter().map(|(_, runner)| runner.cpu_seconds()).sum();
    Ok(timed)
}

/// Takes a turn, and takes it again for any layout that was far slower than the others. One that
/// the host stalled is then quick, and one that is really slow stays so.
fn without_stalls(mut turn: impl FnMut() -> Result<Ran<Vec<f64>>>) -> Result<Ran<Vec<f64>>> {
    /// Code that runs at two speeds differs by less than this factor.
    const STALL: f64 = 4.0;
    const TRIES: usize = 2;
    let mut times = match turn()? {
        Ok(times) => times,
        failure => return Ok(failure),
    };
    for _ in 0..TRIES {
        let limit = STALL * times.iter().copied().fold(f64::INFINITY, f64::min);
        if times.iter().all(|&ns| ns <= limit) {
            break;
        }
        let again = match turn()? {
            Ok(again) => again,
            failure => return Ok(failure),
        };
        for (ns, again) in times.iter_mut().zip(again).filter(|(ns, _)| **ns > limit) {
            *ns = ns.min(again);
        }
    }
    Ok(Ok(times))
}

/// The calls in a sample, and the samples in a layout.
fn sampling(method: Method, rival_ns: f64, baseline_ns: f64) -> (u32, u32) {
    // Profiles share one number of calls, so that what a sample costs besides them cancels. Where
    // their speeds are far apart that hardly matters, and sharing would take far too long.
    let is_comparable = (0.25..4.0).contains(&(rival_ns / baseline_ns));
    let call_ns = if is_comparable { baseline_ns } else { rival_ns }.max(0.1);
    // A call of milliseconds has met many interrupts, and a median of such calls rejects none.
    let samples = if call_ns > 2e6 { 1 } else { method.samples };
    ((method.sample_ns / call_ns).ceil() as u32, samples)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stalled_layout_is_measured_again_and_a_slow_one_stays_slow() {
        let mut turns =
            [[2.2, 1153.0, 20.0, 3.0], [2.0, 2.3, 20.0, 2.0], [2.0, 2.0, 21.0, 2.0]].into_iter();
        let times = without_stalls(|| Ok(Ok(turns.next().unwrap().to_vec())));
        assert_eq!(times.unwrap().unwrap(), [2.2, 2.3, 20.0, 3.0]);
    }
}
