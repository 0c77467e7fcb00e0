//! Runs one benchmark's rivals as real processes, and finds the cause when one fails.

use crate::os::clock;
use crate::os::cores::Cores;
use crate::program::session::Session;
use crate::program::shell::{Tracing, Tried};
use crate::program::time::accept::accept;
use crate::program::time::judge::Ran;
use crate::program::time::lockstep::give_turns;
use crate::program::time::prepared::PreparedBuild;
use crate::program::time::repeat;
use crate::program::time::run::BenchmarkRun;
use crate::{Error, Result};
use model::ids::{BenchmarkId, BuildId};
use model::seed::Seed;
use model::sweep::habits::Placing;
use model::sweep::runs::{Cell, Failure, Figure, Run};
use std::collections::BTreeMap;
use timing::turns::TurnScheduler;
use timing::{Collision, Host, Layout, Runs};

/// A rival in one benchmark.
pub struct Entry<'a> {
    pub build: Tried<&'a PreparedBuild>,
    pub cell: &'a Cell,
    /// Those that get a layout for each run.
    pub binaries: &'a [String],
}

pub struct RealHost<'a> {
    pub session: &'a Session<'a>,
    pub benchmark: BenchmarkId,
    pub figures: Vec<&'a Figure>,
    pub entries: BTreeMap<BuildId, Entry<'a>>,
    pub seed: Seed,
    pub cores: Cores,
    pub before_round: &'a dyn Fn(Layout),
    /// The time in which a rival had the core and did not use it, or was not given it by the kernel.
    pub unused_seconds: f64,
}

/// Why a pass cannot go on.
pub enum Interruption {
    /// A layout broke the program, and this placing may not.
    BrokenByLayout(Placing),
    Error(Error),
}

impl From<Error> for Interruption {
    fn from(error: Error) -> Self {
        Self::Error(error)
    }
}

impl Host for RealHost<'_> {
    type Error = Interruption;

    fn run_alone(&mut self, layout: Layout, rivals: &[BuildId]) -> Result<Runs, Interruption> {
        (self.before_round)(layout);
        let runs = self.run_each(layout, rivals)?;
        self.diagnose_all(layout, rivals, runs)
    }

    fn run_beside_others(
        &mut self,
        layout: Layout,
        rivals: &[BuildId],
    ) -> Result<Result<Runs, Collision>, Interruption> {
        (self.before_round)(layout);
        let runs = self.run_each(layout, rivals)?;
        // The neighbours may be to blame, so the cause is sought when the round is played alone.
        match self.collision(rivals, &runs) {
            Some(collision) => Ok(Err(collision)),
            None => self.diagnose_all(layout, rivals, runs).map(Ok),
        }
    }

    fn run_in_turns(
        &mut self,
        layout: Layout,
        rivals: &[BuildId],
        scheduler: &mut TurnScheduler,
    ) -> Result<Result<Runs, Collision>, Interruption> {
        (self.before_round)(layout);
        let fresh = scheduler.clone();
        let runs = self.run_together(layout, rivals, scheduler)?;
        if let Some(collision) = self.collision(rivals, &runs)
            && repeat::collide(|| {
                Ok(self.run_together(layout, rivals, &mut fresh.clone())?.iter().any(Tried::is_err))
            })?
        {
            return Ok(Err(collision));
        }
        self.diagnose_all(layout, rivals, runs).map(Ok)
    }
}

impl<'a> RealHost<'a> {
    fn accept(&self, rival: BuildId, ran: &Ran) -> Tried<Run> {
        let role = self.session.task.sweep.builds[rival].role;
        accept(ran, self.entries[&rival].cell, role, &self.figures)
    }

    /// The first failure among some runs, if all of them could come from being in each other's way.
    fn collision(&self, rivals: &[BuildId], runs: &Runs) -> Option<Collision> {
        let failures =
            rivals.iter().zip(runs).filter_map(|(rival, run)| Some((rival, run.as_ref().err()?)));
        let (rival, first) = failures.clone().next()?;
        let detail = first.detail.lines().next().unwrap_or_default().to_owned();
        failures
            .into_iter()
            .all(|(rival, failure)| {
                self.entries[rival].build.is_ok() && !repeat::is_a_find(failure)
            })
            .then_some(Collision { build: *rival, detail })
    }

    fn lay_out(&self, rival: BuildId, layout: Layout) -> Result<Tried<BenchmarkRun<'a>>> {
        let Entry { build, binaries, .. } = &self.entries[&rival];
        match build {
            Ok(build) => {
                let (run, _) =
                    build.lay_out(self.session, self.benchmark, binaries, layout, self.seed)?;
                Ok(Ok(BenchmarkRun { cores: self.cores.clone(), ..run }))
            }
            Err(failure) => Ok(Err(failure.clone())),
        }
    }

    fn run_once(&self, rival: BuildId, layout: Layout) -> Result<Tried<Run>> {
        match self.lay_out(rival, layout)? {
            Ok(run) => Ok(run.run()?.and_then(|ran| self.accept(rival, &ran))),
            Err(failure) => Ok(Err(failure)),
        }
    }

    fn run_each(&mut self, layout: Layout, rivals: &[BuildId]) -> Result<Runs> {
        let play =
            || rivals.iter().map(|&rival| self.run_once(rival, layout)).collect::<Result<Runs>>();
        let skipped = clock::skipped();
        let mut runs = play()?;
        if clock::skipped() > skipped && runs.iter().all(Result::is_ok) {
            // coalmine was suspended, which may have lengthened a run.
            runs = play()?;
        }
        for run in runs.iter().flatten() {
            self.unused_seconds += (run.usage.wall_ns - run.usage.cpu_ns).max(0.0) / 1e9;
        }
        Ok(runs)
    }

    fn run_together(
        &mut self,
        layout: Layout,
        rivals: &[BuildId],
        scheduler: &mut TurnScheduler,
    ) -> Result<Runs> {
        let mut started = Vec::new();
        for &rival in rivals {
            started.push(match self.lay_out(rival, layout)? {
                Ok(run) => run.start(true)?,
                Err(failure) => Err(failure),
            });
        }
        let commands: Vec<_> = started.iter().map(|run| run.as_ref().ok()).collect();
        let timeout = self.session.program.benchmark[self.benchmark].timeout;
        let cancel = &self.session.shell.scratch_dir.cancel;
        let cores = &self.cores;
        let seconds = give_turns(&commands, scheduler, timeout, cores, cancel, |place, turn| {
            commands[place].is_none_or(|command| command.running.ends_within(turn))
        })?;
        for run in started.iter_mut().flatten() {
            run.leave_turns();
        }
        let mut runs = Vec::new();
        for (&rival, run) in rivals.iter().zip(started) {
            runs.push(match run {
                Ok(run) => run.finish()?.and_then(|ran| self.accept(rival, &ran)),
                Err(failure) => Err(failure),
            });
        }
        let used_seconds: f64 = runs.iter().flatten().map(|run| run.usage.cpu_ns / 1e9).sum();
        self.unused_seconds += (seconds - used_seconds).max(0.0);
        Ok(runs)
    }

    fn diagnose_all(
        &self,
        layout: Layout,
        rivals: &[BuildId],
        mut runs: Runs,
    ) -> Result<Runs, Interruption> {
        for (&rival, run) in rivals.iter().zip(&mut runs) {
            if let (Ok(build), Err(failure)) = (&self.entries[&rival].build, run) {
                *failure = self.diagnose(rival, build, layout, failure.clone())?;
            }
        }
        Ok(runs)
    }

    fn run_as_built(
        &self,
        rival: BuildId,
        build: &PreparedBuild,
        layout: Layout,
        tracing: Option<Tracing>,
    ) -> Result<Tried<Run>> {
        build.copy.restore()?;
        let (mut run, _) = build.lay_out(self.session, self.benchmark, &[], layout, self.seed)?;
        run.cores = self.cores.clone();
        if let Some(tracing) = tracing {
            run = run.traced(tracing);
        }
        Ok(run.run()?.and_then(|ran| self.accept(rival, &ran)))
    }

    /// Finds why a timed run failed, where the untimed runs of the same build had passed.
    fn diagnose(
        &self,
        rival: BuildId,
        build: &PreparedBuild,
        layout: Layout,
        failure: Failure,
    ) -> Result<Failure, Interruption> {
        let is_steady = repeat::always_fails(|| self.run_once(rival, layout))?;
        if is_steady
            && !self.entries[&rival].binaries.is_empty()
            && let Some(placing) = build.habits[self.benchmark].placing.stricter()
            && repeat::first_failure(|| self.run_as_built(rival, build, layout, None))?.is_none()
        {
            return Err(Interruption::BrokenByLayout(placing));
        }
        if repeat::is_a_find(&failure) {
            // Only a traced run of a file with symbols shows the function.
            let located = repeat::first_failure(|| {
                self.run_as_built(rival, build, layout, Some(Tracing::On))
            })?;
            return Ok(located.filter(repeat::is_a_find).unwrap_or(failure));
        }
        Ok(if is_steady { failure } else { repeat::flaky(failure) })
    }
}
