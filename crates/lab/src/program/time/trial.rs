//! Gathers what decides whether a benchmark can take turns, and tries one round of them.

use crate::os::{clock, cpu_clock, memory, quota};
use crate::program::build::copy::BuiltCopy;
use crate::program::session::Session;
use crate::program::shell::Tried;
use crate::program::time::host::{Entry, Interruption, RealHost};
use crate::program::time::observed::{Observed, Untimed};
use crate::program::time::prepared::PreparedBuild;
use crate::program::time::{clocks, jobs, repeat, set_time};
use crate::{Error, Result};
use model::ids::{BenchmarkId, BuildId};
use model::subject::program::AskedTiming;
use model::subject::reader::Reader;
use model::sweep::build::Role;
use model::sweep::habits::Habits;
use model::sweep::runs::{Cell, Figure};
use model::sweep::timing::Choice;
use std::collections::BTreeMap;
use std::sync::Arc;
use timing::eligibility::{self, Machine, Observation, SequentialReason};
use timing::turns::first_turns;
use timing::{Host, Layout};

/// A build that will be timed, and what the survey knows of it.
pub struct SurveyedBuild<'a> {
    pub build: BuildId,
    pub copy: &'a Arc<BuiltCopy>,
    pub cell: Cell,
    pub untimed: &'a Untimed,
}

pub struct Trial<'a> {
    pub session: &'a Session<'a>,
    pub benchmark: BenchmarkId,
    pub figures: &'a [Figure],
    /// Those with one compiler and level are next to each other.
    pub builds: &'a [SurveyedBuild<'a>],
    pub habits: &'a Habits,
}

pub struct Chosen {
    pub choice: Choice,
    /// What was overruled, or what overruled the spec.
    pub conflict: Option<SequentialReason>,
    /// The time of each build's run, or how it failed for another reason than taking turns.
    pub run_ns: BTreeMap<BuildId, Tried<f64>>,
}

impl Trial<'_> {
    pub fn choose(&self) -> Result<Chosen> {
        let sweep = self.session.task.sweep;
        let is_forced =
            self.session.program.benchmark[self.benchmark].timing == AskedTiming::Lockstep;
        let (launched, others): (Vec<_>, Vec<_>) =
            self.builds.iter().partition(|surveyed| sweep.builds[surveyed.build].has_launcher());
        let heats: Vec<_> = others
            .chunk_by(|a, b| {
                sweep.builds[a.build].compiler_and_level()
                    == sweep.builds[b.build].compiler_and_level()
            })
            .collect();
        let reasons = self.reasons(&heats, &launched);
        let mut jobs = self.jobs(&reasons);
        let (overruled, standing): (Vec<_>, Vec<_>) =
            reasons.into_iter().partition(|reason| is_forced && reason.can_be_overruled());
        let shortest_ns =
            self.builds.iter().map(|one| self.run_ns(one)).fold(f64::INFINITY, f64::min);
        let mut chosen = Chosen {
            choice: Choice {
                turns: Some(first_turns(shortest_ns)),
                jobs,
                reason: if is_forced { "that was asked for" } else { "it only computes" }
                    .to_owned(),
                round_seconds: seconds_alone(launched),
                habits: self.habits.clone(),
                has_own_copies: true,
                ..Choice::default()
            },
            conflict: overruled.into_iter().next(),
            run_ns: self.builds.iter().map(|one| (one.build, Ok(self.run_ns(one)))).collect(),
        };
        // The first pass of a long run shows all that a trial would, and is of use besides.
        let is_long = self.builds.iter().all(|surveyed| surveyed.untimed.is_long());
        let mut reason = standing.into_iter().next();
        for heat in heats {
            if is_long {
                chosen.choice.round_seconds += seconds_alone(heat.iter().copied());
            } else if reason.is_none() {
                reason = self.try_turns(heat, &mut chosen)?;
            }
        }
        let Some(reason) = reason else { return Ok(chosen) };
        // Where runs can be traced, `set_time` has found that most of the work is not so bounded.
        for surveyed in
            self.builds.iter().filter(|surveyed| !surveyed.untimed.runs[0].ran.accounts.is_traced)
        {
            if reason == SequentialReason::SetTime {
                chosen.run_ns.insert(surveyed.build, Err(set_time::failure(None)));
            }
        }
        let has_own_copies = is_long || self.works_in_own_copies(&mut chosen)?;
        if !has_own_copies || !reason.allows_neighbours(sweep.spec.jobs.is_some()) {
            jobs = 1;
        }
        let choice = Choice {
            has_own_copies,
            jobs,
            reason: reason.to_string(),
            round_seconds: seconds_alone(self.builds),
            habits: self.habits.clone(),
            ..Choice::default()
        };
        Ok(Chosen { choice, conflict: is_forced.then_some(reason), ..chosen })
    }

    fn run_ns(&self, surveyed: &SurveyedBuild<'_>) -> f64 {
        surveyed.untimed.least(|run| run.ran.usage.run_ns(self.habits))
    }

    fn jobs(&self, reasons: &[SequentialReason]) -> usize {
        let is_asked = self.session.task.sweep.spec.jobs.is_some();
        if !reasons.iter().all(|reason| reason.allows_neighbours(is_asked)) {
            return 1;
        }
        let benchmark = &self.session.program.benchmark[self.benchmark];
        let rivals: Vec<_> =
            self.builds.iter().map(|one| observation(one.untimed, self.habits)).collect();
        let copies: Vec<_> = self.builds.iter().map(|one| &**one.copy).collect();
        jobs::fitting(self.session, benchmark, self.habits, machine(), &rivals, &copies)
    }

    /// All that keeps it from taking turns. Builds with a launcher run alone, and the rest still may.
    fn reasons(
        &self,
        heats: &[&[&SurveyedBuild<'_>]],
        launched: &[&SurveyedBuild<'_>],
    ) -> Vec<SequentialReason> {
        let Session { task, program, .. } = self.session;
        let benchmark = &program.benchmark[self.benchmark];
        if benchmark.timing == AskedTiming::Sequential {
            return vec![SequentialReason::Asked];
        }
        let has_compared = heats
            .concat()
            .iter()
            .any(|surveyed| task.sweep.builds[surveyed.build].role == Role::Compared);
        if launched.iter().any(|surveyed| task.sweep.is_baseline(surveyed.build) || !has_compared) {
            return vec![SequentialReason::Launcher];
        }
        let mut reasons = Vec::new();
        for heat in heats {
            let rivals: Vec<_> =
                heat.iter().map(|surveyed| observation(surveyed.untimed, self.habits)).collect();
            reasons.extend(eligibility::observed(
                benchmark,
                self.habits,
                &rivals,
                machine(),
                &task.sweep.spec,
            ));
        }
        if heats.iter().all(|heat| heat.len() < 2) {
            reasons.push(SequentialReason::NoRival);
        }
        // The commands of `versus` run in one folder.
        if let Some(report) = benchmark.read.as_ref().and_then(Reader::file)
            && program.is_versus()
        {
            reasons.push(SequentialReason::SharedFile(report.into()));
        }
        reasons
    }

    fn prepare(&self, builds: &[&SurveyedBuild<'_>]) -> Result<Vec<PreparedBuild>> {
        let mut all = Vec::new();
        for surveyed in builds {
            let rival = surveyed.build;
            let mut prepared = PreparedBuild::unshared(self.session, rival, 0, surveyed.copy)?;
            prepared.habits[self.benchmark] = self.habits.clone();
            all.push(prepared);
        }
        Ok(all)
    }

    /// It runs them as they were built.
    fn host<'a>(
        &'a self,
        builds: &[&'a SurveyedBuild<'a>],
        prepared: &'a [PreparedBuild],
    ) -> RealHost<'a> {
        let mut entries = BTreeMap::new();
        for (surveyed, build) in builds.iter().zip(prepared) {
            let entry = Entry { build: Ok(build), cell: &surveyed.cell, binaries: &[] };
            entries.insert(surveyed.build, entry);
        }
        RealHost {
            session: self.session,
            benchmark: self.benchmark,
            figures: self.figures.iter().collect(),
            entries,
            seed: self.session.task.sweep.seed(),
            cores: self.session.shell.lease.cores.timing_on(self.habits.cpus.unwrap_or(1)),
            before_round: &|_| {},
            unused_seconds: 0.0,
        }
    }

    /// A second copy of a folder can lack something, such as a path that could not be rewritten.
    fn works_in_own_copies(&self, chosen: &mut Chosen) -> Result<bool> {
        for surveyed in self.builds {
            let prepared = self.prepare(&[surveyed])?;
            if Arc::ptr_eq(&prepared[0].copy, surveyed.copy) {
                continue;
            }
            let rival = surveyed.build;
            let runs = self.host(&[surveyed], &prepared).run_alone(Layout::ONLY, &[rival]);
            match runs.map_err(as_built)?.remove(0) {
                Ok(_) => {}
                Err(failure) if repeat::is_flaky(&failure) || repeat::is_a_find(&failure) => {
                    chosen.run_ns.insert(surveyed.build, Err(failure));
                }
                Err(_) => return Ok(false),
            }
        }
        Ok(true)
    }

    fn try_turns(
        &self,
        heat: &[&SurveyedBuild<'_>],
        chosen: &mut Chosen,
    ) -> Result<Option<SequentialReason>> {
        let Self { session, benchmark, .. } = *self;
        let prepared = self.prepare(heat)?;
        let mut host = self.host(heat, &prepared);
        let rivals: Vec<BuildId> = host.entries.keys().copied().collect();
        let untimed: Vec<_> = heat.iter().map(|one| one.untimed.last().ran.usage).collect();
        let start = clock::now();
        let about = &session.program.benchmark[benchmark];
        let turns = chosen.choice.turns.expect("it is to take turns");
        let tried = eligibility::try_turns(&mut host, about, turns, &rivals, &untimed);
        let runs = match tried.map_err(as_built)? {
            Ok(played) => played,
            Err(reason) => return Ok(Some(reason)),
        };
        chosen.choice.round_seconds += clock::seconds_since(start);
        for (&rival, run) in rivals.iter().zip(runs) {
            chosen.run_ns.insert(rival, run.map(|run| run.usage.run_ns(self.habits)));
        }
        Ok(None)
    }
}

fn machine() -> Machine {
    Machine {
        free_memory: memory::available(),
        cpu_clock_tick: *cpu_clock::TICK,
        quota_cores: quota::cores(),
    }
}

fn as_built(interruption: Interruption) -> Error {
    match interruption {
        Interruption::Error(error) => error,
        Interruption::BrokenByLayout(_) => unreachable!("no layout was applied"),
    }
}

fn seconds_alone<'a>(builds: impl IntoIterator<Item = &'a SurveyedBuild<'a>>) -> f64 {
    builds.into_iter().map(|surveyed| surveyed.untimed.least(|run| run.seconds)).sum()
}

fn observation(untimed: &Untimed, habits: &Habits) -> Observation {
    let mut all = Observation {
        waiting: untimed.least(Observed::waiting_share),
        loses_processes: clocks::loses_processes(&[untimed], habits),
        ..Observation::default()
    };
    for Observed { ran, behaviour, .. } in &untimed.runs {
        all.peak_bytes = all.peak_bytes.max(ran.usage.peak_bytes).max(behaviour.resident_bytes);
        all.leaves_group |= behaviour.leaves_group;
        all.written.extend(behaviour.written.iter().cloned());
    }
    all
}
