//! One run of each rival: alone, or all in lockstep.

use crate::harness::launch::Launch;
use crate::harness::layout::stack_offset;
use crate::os::clock;
use crate::program::build::copy::BuiltCopy;
use crate::program::build::layouts::{Layouts, Placed};
use crate::program::build::movable::Slot;
use crate::program::session::Session;
use crate::program::shell::{Tracing, Tried};
use crate::program::time::judge::Ran;
use crate::program::time::lockstep::{Claim, conduct};
use crate::program::time::run::BenchmarkRun;
use crate::{Doing, Result};
use fastrand::Rng;
use model::ids::{BenchmarkId, BuildId, PerBenchmark};
use model::seed::Seed;
use model::sweep::habits::Habits;
use model::sweep::timing::Turns;
use std::path::PathBuf;
use std::sync::Arc;

/// A round that was spoilt by a suspension is run again, at most so often.
const TRIES: usize = 5;
/// A round is uneven when one rival overran its expected time by so many times more than another.
const UNEVEN: f64 = 1.5;

/// A build, ready to run.
pub struct Rival {
    pub build: BuildId,
    /// The build's number, or for a twin of a baseline one that no build has. It seeds its layouts.
    number: usize,
    pub copy: Arc<BuiltCopy>,
    pub layouts: Layouts,
    launch: Launch,
    /// Its own `TMPDIR`, so that rivals may use the same names there.
    pub scratch: PathBuf,
    pub habits: PerBenchmark<Habits>,
}

/// A rival in one benchmark.
#[derive(Clone, Copy)]
pub struct Entrant<'a> {
    pub rival: &'a Rival,
    /// Those that the benchmark uses.
    pub binaries: &'a [String],
    pub expected_ns: f64,
}

/// One benchmark in one layout. Each rival has its own placement for it.
#[derive(Clone, Copy)]
pub struct Round<'a> {
    pub session: &'a Session<'a>,
    pub benchmark: BenchmarkId,
    pub seed: Seed,
    /// Which of the linker's layouts is used by a rival that has only those.
    pub linked: usize,
    pub slot: Slot,
}

pub struct Played {
    /// In the order of the entrants.
    pub runs: Vec<Tried<Ran>>,
    /// The time in which a rival had the core and did not use it, or was not given it by the kernel.
    pub unused_seconds: f64,
}

impl Rival {
    pub fn new(
        session: &Session<'_>,
        build: BuildId,
        copy: Arc<BuiltCopy>,
        layouts: Layouts,
    ) -> Result<Self> {
        Self::numbered(session, build, build.index(), copy, layouts)
    }

    pub fn numbered(
        session: &Session<'_>,
        build: BuildId,
        number: usize,
        copy: Arc<BuiltCopy>,
        layouts: Layouts,
    ) -> Result<Self> {
        let recipe = session.task.sweep.builds[build].recipe().expect("it was built");
        let scratch = session.shell.scratch_dir.path(&format!("{number:04}"));
        std::fs::create_dir_all(&scratch).doing("make a temporary folder")?;
        let mut habits =
            PerBenchmark::from(vec![Habits::default(); session.program.benchmark.len()]);
        let choices = session.task.sweep.survey().into_iter().flat_map(|survey| &survey.choices);
        for (habits, choice) in habits.iter_mut().zip(choices) {
            habits.clone_from(&choice.habits);
        }
        let launch = Launch::of_recipe(recipe)?;
        Ok(Self { build, number, copy, layouts, launch, scratch, habits })
    }

    /// A run of whatever layout is in place.
    pub fn run<'a>(&'a self, session: &'a Session<'a>, benchmark: BenchmarkId) -> BenchmarkRun<'a> {
        let habits = self.habits[benchmark].clone();
        BenchmarkRun {
            shell: &session.shell,
            copy: &self.copy,
            launch: self.launch.clone(),
            benchmark: &session.program.benchmark[benchmark],
            command: session.task.sweep.command(self.build, benchmark),
            environment: Vec::new(),
            cflags: session.task.sweep.builds[self.build].recipe().map_or(&[], |own| &own.cflags),
            tracing: if habits.is_traced { Tracing::On } else { Tracing::Off },
            habits,
            scratch: Some(&self.scratch),
        }
    }
}

impl<'a> Round<'a> {
    /// The run, and the layout that each of the entrant's binaries has for it.
    pub fn lay_out(
        self,
        Entrant { rival, binaries, .. }: Entrant<'a>,
    ) -> Result<(BenchmarkRun<'a>, Vec<Option<Placed>>)> {
        let rng = &mut Rng::with_seed(self.seed.derive(rival.number as u64).0);
        let slot = Slot { seed: self.slot.seed.derive(rival.number as u64), ..self.slot };
        let placed = binaries
            .iter()
            .map(|binary| rival.layouts.place(&rival.copy, binary, self.linked, slot, rng));
        let placed = placed.collect::<Result<_>>()?;
        let mut run = rival.run(self.session, self.benchmark);
        // The size of the environment moves the stack, where ASLR does not.
        run.environment.push(("COALMINE_PADDING", "x".repeat(stack_offset(rng) as usize).into()));
        Ok((run, placed))
    }

    pub fn alone(self, entrants: &[Entrant<'a>]) -> Result<Played> {
        until_unspoilt(|| {
            let skipped = clock::skipped();
            let runs = entrants.iter().map(|&entrant| self.lay_out(entrant)?.0.run());
            let runs = runs.collect::<Result<Vec<_>>>()?;
            let unused =
                runs.iter().flatten().map(|ran| (ran.usage.wall_ns - ran.usage.cpu_ns).max(0.0));
            let played = Played { unused_seconds: unused.sum::<f64>() / 1e9, runs };
            Ok((played, clock::skipped() > skipped))
        })
    }

    /// A host can charge one run for a stall of its own, many times as long as the run. So an uneven
    /// round is played once more, and that one counts. A slow layout is slow in both.
    pub fn together_evenly(self, entrants: &[Entrant<'a>], turns: Turns) -> Result<Played> {
        let played = self.together(entrants, turns)?;
        let overruns = played.runs.iter().zip(entrants).filter_map(|(ran, entrant)| {
            Some(ran.as_ref().ok()?.usage.cpu_ns / entrant.expected_ns)
        });
        let least = overruns.clone().fold(f64::INFINITY, f64::min);
        if played.runs.iter().any(Tried::is_err) || overruns.fold(0.0, f64::max) <= UNEVEN * least {
            return Ok(played);
        }
        let again = self.together(entrants, turns)?;
        Ok(Played { unused_seconds: played.unused_seconds + again.unused_seconds, ..again })
    }

    pub fn together(self, entrants: &[Entrant<'a>], turns: Turns) -> Result<Played> {
        let timeout = self.session.program.benchmark[self.benchmark].timeout;
        until_unspoilt(|| {
            let started = entrants.iter().map(|&entrant| self.lay_out(entrant)?.0.start(true));
            let mut started = started.collect::<Result<Vec<_>>>()?;
            let claim = |entrant: &Entrant<'_>| Claim {
                expected: entrant.expected_ns.max(1.0),
                patience: timeout,
            };
            let (commands, claims): (Vec<_>, Vec<_>) = started
                .iter()
                .zip(entrants)
                .filter_map(|(started, entrant)| {
                    Some((&started.as_ref().ok()?.running, claim(entrant)))
                })
                .unzip();
            let conducted = conduct(
                &commands,
                &claims,
                turns,
                &self.session.shell.scratch_dir.cancel,
                |rival, turn| commands[rival].ends_within(turn),
            )?;
            started.iter_mut().flatten().for_each(|started| started.running.give_up());
            let runs = started.into_iter().map(|started| {
                started.map_or_else(|failure| Ok(Err(failure)), |started| started.finish())
            });
            let runs = runs.collect::<Result<Vec<_>>>()?;
            let used: f64 = runs.iter().flatten().map(|ran| ran.usage.cpu_ns / 1e9).sum();
            let played = Played { runs, unused_seconds: (conducted.seconds - used).max(0.0) };
            Ok((played, conducted.has_stalled))
        })
    }
}

/// `play` also says whether the round was spoilt.
fn until_unspoilt(mut play: impl FnMut() -> Result<(Played, bool)>) -> Result<Played> {
    for _ in 1..TRIES {
        if let (played, false) = play()? {
            return Ok(played);
        }
    }
    Ok(play()?.0)
}
