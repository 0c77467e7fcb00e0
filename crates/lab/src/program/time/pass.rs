//! One pass of a program: fresh layouts of every build, run in turns in shuffled order.

use crate::harness::launch::Launch;
use crate::os::load::{Load, Watch};
use crate::os::process::Cancel;
use crate::os::{cores, load};
use crate::program::build::copy::BuiltCopy;
use crate::program::build::relink::Linker;
use crate::program::session::{ProgramSweep, Session};
use crate::program::shell::Tried;
use crate::program::time::run::BenchmarkRun;
use crate::program::time::survey::accept;
use crate::{Progress, Result};
use fastrand::Rng;
use model::seed::Seed;
use model::sweep::runs::{Failure, Figure, Series, Survey};
use model::sweep::variant::{Conditions, Status};
use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;

/// A build, ready to run in each layout of the pass.
struct Linked {
    copy: Arc<BuiltCopy>,
    launch: Launch,
    layouts: Vec<Layout>,
}

struct Layout {
    /// Each binary's path in the copy, and its link for this layout.
    files: Vec<(String, PathBuf)>,
    /// The size of the environment moves the stack, where ASLR does not.
    padding: String,
}

/// `cells` names the build and benchmark of each variant that is still to be timed.
pub fn pass(
    task: ProgramSweep<'_>,
    cells: &[(usize, usize)],
    seed: Seed,
    cancel: &Cancel,
    progress: &dyn Fn(Progress),
) -> Result<(Vec<Series>, Conditions)> {
    let session = Session::open(task, cancel, progress)?;
    let survey = task.sweep.survey.as_ref().expect("the survey comes first");
    let builds = Vec::from_iter(cells.iter().map(|&(build, _)| build).collect::<BTreeSet<_>>());
    let copies: Vec<_> = builds.iter().copied().zip(session.copies(&builds, &|_| {})?).collect();
    let workshop = &session.shell.workshop;
    let linked = cores::map(&copies, |(build, copy)| match copy {
        Ok(copy) => link(copy, *build, task, seed.derive(*build as u64), workshop),
        Err(failure) => Ok(Err(failure.clone())),
    });
    let linked: BTreeMap<usize, Tried<Linked>> =
        builds.into_iter().zip(linked.into_iter().collect::<Result<Vec<_>>>()?).collect();
    let begin = |&(build, benchmark): &(usize, usize)| {
        let failure = linked[&build].as_ref().map_or_else(
            |failure| Some(failure.clone()),
            |linked| linked.copy.setups[benchmark].clone(),
        );
        Series {
            build,
            benchmark,
            runs: failure.map_or(Ok(vec![Vec::new(); survey.schedule.layouts]), Err),
        }
    };
    let mut all: Vec<Series> = cells.iter().map(begin).collect();
    all.sort_by_key(|series| series.benchmark);

    cores::leave_timing_core();
    let mut rng = Rng::with_seed(seed.0);
    let mut load = Load::default();
    let watch = Watch::start();
    let turns = survey.schedule.layouts * survey.schedule.rounds * all.len();
    let mut done = 0;
    let mut cpu_seconds = 0.0;
    for layout in 0..survey.schedule.layouts {
        for rivals in all.chunk_by_mut(|a, b| a.benchmark == b.benchmark) {
            for _ in 0..survey.schedule.rounds {
                rng.shuffle(rivals);
                for series in rivals.iter_mut() {
                    if let Ok(linked) = &linked[&series.build] {
                        cpu_seconds += session.take_turn(series, linked, layout, survey)?;
                    }
                    done += 1;
                }
            }
            // Between rounds, as storing the progress is work for the machine too.
            progress(Progress::Working(f64::from(done) / turns as f64));
        }
    }
    load.reference_ns.extend((0..500).map(|_| load::reference_ns() as f32).reduce(f32::min));
    watch.stop(cpu_seconds, &mut load);
    let mut conditions = Conditions::from(load);
    if session.program.benchmark.iter().any(|benchmark| benchmark.cpus > 1) {
        // Load on the other cores is then the benchmark's own.
        conditions.other_load = 0.0;
    }
    Ok((all, conditions))
}

fn link(
    copy: &Arc<BuiltCopy>,
    build: usize,
    task: ProgramSweep<'_>,
    seed: Seed,
    workshop: &crate::os::workshop::Workshop,
) -> Result<Tried<Linked>> {
    let survey = task.sweep.survey.as_ref().expect("it comes first");
    let recipe = task.sweep.builds[build].recipe().expect("it was built");
    let linker = Linker::of(copy);
    let folder = copy.layouts(build)?;
    let mut rng = Rng::with_seed(seed.0);
    let binaries: BTreeSet<&String> =
        survey.cells[build].iter().flat_map(|cell| &cell.binaries).collect();
    let links: Vec<_> =
        binaries.into_iter().map(|name| (name, linker.link_of(&copy.original(name)))).collect();
    let mut layouts = Vec::new();
    for placement in linker.draw(survey.schedule.layouts, &mut rng) {
        let mut files = Vec::new();
        for (name, link) in &links {
            let output = folder.join(format!("{}-{}", layouts.len(), files.len()));
            let linked = link.map_or(
                Ok(Err(crate::BuildLog("the build no longer makes it".to_owned()))),
                |link| link.again(Some(&placement), &output, workshop),
            )?;
            if let Err(log) = linked {
                return Ok(Err(Failure::new(
                    Status::BuildFailed,
                    format!("{name} cannot be linked again: {log}"),
                )));
            }
            files.push(((*name).clone(), output));
        }
        layouts.push(Layout {
            files,
            padding: "x".repeat(crate::harness::layout::stack_offset(&mut rng) as usize),
        });
    }
    Ok(Ok(Linked { copy: copy.clone(), launch: Launch::of(&recipe.added)?, layouts }))
}

impl Session<'_> {
    /// Adds a run to a series, or ends it with its failure. Gives the seconds spent on a core.
    fn take_turn(
        &self,
        series: &mut Series,
        linked: &Linked,
        layout: usize,
        survey: &Survey,
    ) -> Result<f64> {
        let Ok(runs) = &mut series.runs else { return Ok(0.0) };
        let Layout { files, padding } = &linked.layouts[layout];
        files.iter().try_for_each(|(name, file)| linked.copy.place(name, file))?;
        let run = BenchmarkRun {
            shell: &self.shell,
            copy: &linked.copy,
            launch: &linked.launch,
            benchmark: &self.program.benchmark[series.benchmark],
            environment: vec![("COALMINE_PADDING", padding.clone())],
        };
        let figures: Vec<&Figure> =
            survey.figures.iter().filter(|figure| figure.benchmark == series.benchmark).collect();
        let cell = &survey.cells[series.build][series.benchmark];
        let role = self.task.sweep.builds[series.build].role;
        let start = std::time::Instant::now();
        Ok(match run.run()?.and_then(|ran| accept(&ran, cell, role, &figures)) {
            Ok(run) => {
                // What came before and after the command is ours too.
                let ours = start.elapsed().as_secs_f64()
                    - (run.usage.wall_ns - run.usage.cpu_ns).max(0.0) / 1e9;
                runs[layout].push(run);
                ours
            }
            Err(failure) => {
                series.runs = Err(failure);
                start.elapsed().as_secs_f64()
            }
        })
    }
}
