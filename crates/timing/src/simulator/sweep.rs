//! Takes a whole sweep through the simulated host, by the steps that the engine takes a real one.

use crate::schedule::{Costs, most_jobs, plan};
use crate::simulator::host::{Faults, Program, SimulatedHost, normal};
use crate::turns::first_turns;
use crate::{Host, Layout, eligibility, pass, pilot, variants};
use analysis::estimate::{correct_for_turns, estimate};
use fastrand::Rng;
use model::ids::{BenchmarkId, BuildId, CellId, PerBuild};
use model::input::document::{Document, Syntax};
use model::profile::Opt;
use model::profile::setting::{Level, Setting};
use model::seed::Seed;
use model::subject::program::{AskedTiming, Metric};
use model::sweep::build::{Build, Recipe, Role, Support};
use model::sweep::row::{Interval, Timing};
use model::sweep::runs::{Cell, Figure, Series, Survey};
use model::sweep::spec::Spec;
use model::sweep::timing::Choice;
use model::sweep::variant::Conditions;
use model::sweep::{Harness, ProgramSubject, Subject, Sweep};

const BENCHMARK: BenchmarkId = BenchmarkId::from_raw_unchecked(0);

#[derive(Clone, Debug)]
pub struct Case {
    pub faults: Faults,
    pub run_ms: f64,
    /// What a turn of 0.5 ms among three rivals costs the baseline.
    pub switch_ns: f64,
    /// One for each rival but the baseline. The first that costs nothing is the control.
    pub costs_pct: Vec<f64>,
    /// The share of the lengthening by which turns dilute a cost. By default each rival draws its own.
    pub dilution: Option<f64>,
    /// The time that is given, in rounds.
    pub rounds: f64,
    /// Further lines of the spec, and of its benchmark.
    pub spec: &'static str,
    pub benchmark: &'static str,
    pub ignores_phases: bool,
    /// One round a pass, as when many benchmarks share the time.
    pub has_short_passes: bool,
    /// The cores that can time.
    pub cores: usize,
    pub has_running_clock: bool,
    /// Whether the last rival has a launcher, and so cannot take turns.
    pub has_launcher: bool,
    /// Whether the spec gives no seconds, so that the effort limits the time and the passes.
    pub has_usual_time: bool,
}

pub struct Row {
    pub true_pct: f64,
    pub pct: Interval,
    pub timing: Timing,
}

pub struct Measured {
    pub sweep: Sweep,
    pub rows: Vec<Row>,
    pub survey: Survey,
    pub chunks: Vec<Vec<Series>>,
    pub doubts: Vec<String>,
    /// The time of the passes, over the time that was given.
    pub time_used: f64,
}

impl Case {
    pub fn new(faults: Faults, run_ms: f64, costs_pct: &[f64]) -> Self {
        Self {
            faults,
            run_ms,
            // A longer run mostly has more data. These are Lua's figures at 2, 6 and 20 ms.
            switch_ns: (16e3 + 2.6e3 * run_ms).min(68e3),
            costs_pct: costs_pct.to_vec(),
            dilution: None,
            rounds: (6e3 / run_ms).clamp(16.0, 300.0),
            spec: "",
            benchmark: "",
            ignores_phases: false,
            has_short_passes: false,
            cores: 1,
            has_running_clock: false,
            has_launcher: false,
            has_usual_time: false,
        }
    }

    fn programs(&self, rng: &mut Rng) -> PerBuild<Program> {
        let mut programs = PerBuild::new();
        for cost in [0.0].iter().chain(&self.costs_pct).map(|pct| pct / 100.0) {
            // Twenty pairs of real programs and profiles gave this mean and spread.
            let dilution = self.dilution.unwrap_or_else(|| 0.55 + 0.45 * normal(rng));
            let loss = (1.0 + (1.0 - dilution) * cost).max(0.0) / (1.0 + cost);
            programs.push(Program {
                work_ns: self.run_ms * 1e6 * (1.0 + cost),
                switch_ns: self.switch_ns * loss,
            });
        }
        programs
    }

    pub fn measure(&self, seed: Seed) -> Measured {
        let programs = self.programs(&mut Rng::with_seed(seed.derive(u64::MAX).0));
        let round_seconds = programs.iter().map(|program| program.work_ns / 1e9).sum::<f64>();
        let seconds = self.rounds * round_seconds;
        let mut host = SimulatedHost::new(self.faults, programs, seed);
        host.ignores_phases = self.ignores_phases;
        host.has_running_clock = self.has_running_clock;
        let mut sweep = self.sweep(seed, seconds);
        let mut survey = survey(&sweep, &mut host, round_seconds, self.cores);
        if self.has_short_passes {
            (survey.schedule.links, survey.schedule.rounds) = (1, 1);
        }
        sweep.programs_mut().unwrap().survey = Some(survey.clone());

        let cells: Vec<CellId> = sweep.timed_cells();
        let heat = pass::heats(&sweep, &cells).remove(0);
        let mut chunks = Vec::new();
        while survey.is_in_chunk(BENCHMARK, chunks.len() as u32 + 1) {
            let passes = pass::passes(&sweep, &survey, &heat, chunks.len() as u32);
            let (series, timing_seconds) = play(&mut host, passes);
            chunks.push(series);
            let conditions = Conditions { timing_seconds, ..Conditions::default() };
            let turns = survey.choices[BENCHMARK].turns;
            pilot::revise(&sweep, &mut survey, &chunks, &conditions);
            // The stored runs that had no phases kept their first turns too.
            if self.ignores_phases {
                survey.choices[BENCHMARK].turns = turns;
            }
        }

        let variants = variants(&sweep, &survey, &chunks);
        let (baseline, baseline_details) = &variants[0];
        let mut rows = Vec::new();
        for ((variant, details), &true_pct) in variants[1..].iter().zip(&self.costs_pct) {
            let mut found = estimate(variant.samples(), baseline.samples());
            correct_for_turns(&mut found, details.lengthenings(baseline_details));
            let timing = details.how_timed.as_ref().unwrap().timing;
            rows.push(Row { true_pct, pct: found.overhead.unwrap().pct, timing });
        }
        let doubts = crate::doubts(&sweep, &survey, &chunks);
        Measured {
            rows,
            doubts,
            time_used: survey.schedule.spent_seconds / seconds,
            sweep,
            survey,
            chunks,
        }
    }

    fn sweep(&self, seed: Seed, seconds: f64) -> Sweep {
        let text = format!(
            "{}\n[program]\nbuild = 'make'\n[[program.benchmark]]\nname = 'run'\ncommand = './run'\n{}",
            self.spec, self.benchmark
        );
        let read = Spec::read(&Document::parse("spec", &text, Syntax::Toml).unwrap()).unwrap();
        let spec =
            Spec { seed: Some(seed), seconds: (!self.has_usual_time).then_some(seconds), ..read };
        let control = self.costs_pct.iter().position(|&pct| pct == 0.0).map(|place| place + 1);
        let builds = (0..=self.costs_pct.len()).map(|number| Build {
            compiler: None,
            spec_opt: Opt::O2,
            opt: Opt::O2,
            profile: format!("p{number}"),
            role: match number {
                0 => Role::Baseline,
                _ if Some(number) == control => Role::Control,
                _ => Role::Compared,
            },
            baseline: BuildId::new(0),
            support: Support::Supported(Recipe::default()),
            is_earlier: false,
        });
        let mut builds: PerBuild<Build> = builds.collect();
        if self.has_launcher {
            let added = [(Setting::Addresses, Level::Random)].into();
            builds.last_mut().unwrap().support =
                Support::Supported(Recipe { added, ..Recipe::default() });
        }
        let subject =
            Subject::Programs(ProgramSubject { sources: Vec::new(), revision: None, survey: None });
        let harness = Harness {
            coalmine_version: String::new(),
            digest: String::new(),
            sources: Default::default(),
        };
        Sweep { points: 1, ..Sweep::new(spec, subject, Vec::new(), builds, harness) }
    }
}

fn survey(sweep: &Sweep, host: &mut SimulatedHost, round_seconds: f64, cores: usize) -> Survey {
    let about = sweep.spec.program.benchmarks().next().unwrap();
    let figure = Figure {
        benchmark: BENCHMARK,
        params: Default::default(),
        quantity: Metric::Time.into(),
        step_pct: None,
    };
    let rivals: Vec<BuildId> = sweep.builds.indices().collect();
    let Ok(untimed) = host.run_alone(Layout::ONLY, &rivals);
    let untimed: Vec<_> = untimed.into_iter().flatten().collect();
    let (turns, runs) = match about.timing {
        AskedTiming::Sequential => (None, untimed),
        _ => {
            let usages: Vec<_> = untimed.iter().map(|run| run.usage).collect();
            let turns =
                first_turns(usages.iter().map(|usage| usage.cpu_ns).fold(f64::MAX, f64::min));
            let Ok(tried) = eligibility::try_turns(host, about, turns, &rivals, &usages);
            (Some(turns), tried.unwrap().into_iter().flatten().collect())
        }
    };
    let cells = runs
        .iter()
        .map(|run| [Cell { run_ns: run.usage.cpu_ns, ..Cell::default() }].into_iter().collect());
    let jobs = cores.min(most_jobs(&sweep.spec));
    let mut choices = vec![Choice { turns, jobs, round_seconds, ..Choice::default() }];
    let costs = Costs { round: round_seconds, ..Costs::default() };
    Survey {
        figures: vec![figure],
        cells: cells.collect(),
        schedule: plan(&sweep.spec, rivals.len(), costs, &mut choices),
        choices: choices.into(),
        doubts: Vec::new(),
    }
}

/// Gives the series of a chunk's passes, and the seconds that they take if their shared rounds run side by side.
fn play(host: &mut SimulatedHost, mut passes: Vec<pass::Pass<'_>>) -> (Vec<Series>, f64) {
    let mut shared_ns: f64 = 0.0;
    host.jobs = passes.len();
    for pass in &mut passes {
        (host.links, host.now_ns) = (pass.seed, 0.0);
        let Ok(()) = pass.play_shared(host);
        shared_ns = shared_ns.max(host.now_ns);
    }
    (host.jobs, host.now_ns) = (1, shared_ns);
    let mut all = Vec::new();
    for pass in passes {
        host.links = pass.seed;
        let Ok(series) = pass.play_alone(host);
        all.extend(series);
    }
    (all, host.now_ns / 1e9)
}
