//! An executor for tests. It builds and runs nothing, and takes every time from a script.

use crate::executor::interface::{Arrival, ChunkRequest, Executor};
use crate::subject::Measured;
use crate::{Cancel, Result};
use lab::generator::work;
use lab::program::time::survey::Surveyed;
use model::host::Host;
use model::ids::{BenchmarkId, BuildId, PerBenchmark};
use model::profile::Opt;
use model::subject::grid::Grid;
use model::subject::param::{Point, Value};
use model::subject::program::{AskedTiming, BENCHMARK};
use model::subject::suite::PROGRAM;
use model::sweep::method::Method;
use model::sweep::runs::{Cell, Failure, Figure, Run, Survey, Usage};
use model::sweep::source::Source;
use model::sweep::timing::{Choice, Turns};
use model::sweep::variant::{Conditions, Frame, Outcome, Samples, Status, Variant};
use model::sweep::{GeneratorSubject, ProgramSubject, Subject, Sweep, plan};
use model::units::Bytes;
use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;
use timing::schedule::Costs;
use timing::turns::TurnScheduler;
use timing::{Collision, Layout, Runs};

/// The variant that the clock is asked about.
#[derive(Clone, Copy)]
pub struct Call<'a> {
    pub profile: &'a str,
    pub opt: Opt,
    pub params: &'a Point,
}

impl Call<'_> {
    /// The parameter `n`, or 0 if there is none.
    pub fn n(&self) -> i64 {
        self.params.get("n").and_then(Value::as_int).unwrap_or(0)
    }
}

/// Gives the nanoseconds that a call takes, or how it fails.
type Clock = dyn Fn(Call<'_>) -> Result<f64, Status> + Send + Sync;

/// Holds a sweep between two chunks, so that a test can act at a known moment.
#[derive(Clone, Default)]
pub struct Gate {
    is_reached: Arc<AtomicBool>,
    is_open: Arc<AtomicBool>,
}

impl Gate {
    pub fn is_reached(&self) -> bool {
        self.is_reached.load(Ordering::SeqCst)
    }

    pub fn open(&self) {
        self.is_open.store(true, Ordering::SeqCst);
    }

    fn pass(&self, cancel: &Cancel) -> Result<()> {
        self.is_reached.store(true, Ordering::SeqCst);
        while !self.is_open.load(Ordering::SeqCst) {
            cancel.check()?;
            std::thread::sleep(Duration::from_millis(5));
        }
        Ok(())
    }
}

#[derive(Clone)]
pub struct Fake {
    clock: Arc<Clock>,
    gate: Option<(u32, Gate)>,
    has_backlog: bool,
    /// The profiles whose runs are longer in lockstep, and by how many nanoseconds.
    disturbance: (&'static [&'static str], f64),
    /// A profile whose runs also wait, and for how many nanoseconds.
    wait: Option<(&'static str, f64)>,
    /// Each time is off by up to this share. The error follows from the sweep's seed.
    noise: f64,
}

/// What one run of all rivals is said to take.
const ROUND_SECONDS: f64 = 1e-3;

impl Fake {
    pub fn new(clock: impl Fn(Call<'_>) -> Result<f64, Status> + Send + Sync + 'static) -> Self {
        Self {
            clock: Arc::new(clock),
            gate: None,
            has_backlog: false,
            disturbance: (&[], 0.0),
            wait: None,
            noise: 0.005,
        }
    }

    /// Under `profile`, a program also waits for so long, which its CPU time does not show.
    pub fn waiting(self, profile: &'static str, ns: f64) -> Self {
        Self { wait: Some((profile, ns)), ..self }
    }

    /// Every call takes 100 ns, and `pct` percent more under `profile`.
    pub fn planting(profile: &'static str, pct: f64) -> Self {
        Self::new(move |call| Ok(100.0 + if call.profile == profile { pct } else { 0.0 }))
    }

    /// Makes this chunk of every sweep wait until the gate opens or its job is stopped.
    pub fn waiting_at(self, chunk: u32, gate: &Gate) -> Self {
        Self { gate: Some((chunk, gate.clone())), ..self }
    }

    /// Delivers chunks as a cluster does when all were measured while nobody watched.
    pub fn with_backlog(self) -> Self {
        Self { has_backlog: true, ..self }
    }

    /// Makes the runs of some profiles so much longer in lockstep than they are alone.
    pub fn disturbing(self, profiles: &'static [&'static str], ns: f64) -> Self {
        Self { disturbance: (profiles, ns), ..self }
    }

    pub fn with_noise(self, noise: f64) -> Self {
        Self { noise, ..self }
    }

    fn times(
        &self,
        call: Call<'_>,
        count: usize,
        rng: &mut fastrand::Rng,
    ) -> Result<Vec<f64>, Status> {
        let ns = (self.clock)(call)?;
        Ok((0..count).map(|_| ns * (1.0 + self.noise * (2.0 * rng.f64() - 1.0))).collect())
    }

    fn points(
        &self,
        sweep: &Sweep,
        subject: &GeneratorSubject,
        number: u32,
        rng: &mut fastrand::Rng,
    ) -> Result<Measured> {
        let generator = subject.parse()?;
        let grid = Grid::new(&generator, &sweep.spec.params)?;
        let dealt = &plan::deal(sweep.points, sweep.chunks, sweep.seed())[number as usize];
        let points: Vec<_> = dealt.iter().map(|&point| (point, grid.point(point))).collect();
        let Method { layouts_per_pass, pilot_passes, .. } = Method::of(&sweep.spec);
        let mut variants = Vec::new();
        for (point, params) in &points {
            for (index, build) in sweep.builds.iter_enumerated() {
                let call = Call { profile: &build.profile, opt: build.opt, params };
                let times = build
                    .recipe()
                    .ok_or(Status::Unsupported)
                    .and_then(|_| self.times(call, layouts_per_pass * pilot_passes, rng));
                let frame = times.is_ok().then(|| Frame {
                    bytes: Some(Bytes(call.n() as u64 + 16)),
                    canary: build.profile.contains("ssp"),
                    probes: Some(0),
                    code_bytes: Bytes(64),
                });
                let outcome = times.map_or_else(Outcome::Failed, |times| {
                    let ns = times.into_iter().map(|ns| ns as f32).collect();
                    Outcome::Timed(Samples { layouts_per_pass, pilot_passes, ns })
                });
                variants.push(Variant {
                    point: *point,
                    build: index,
                    outcome,
                    frame,
                    detail: None,
                });
            }
        }
        Ok(Measured::Points(points, work::Measured { variants, conditions: Conditions::default() }))
    }

    fn pass(
        &self,
        sweep: &Sweep,
        survey: &Survey,
        number: u32,
        rng: &mut fastrand::Rng,
    ) -> Measured {
        let mut cells = sweep.timed_cells();
        cells.retain(|cell| survey.is_in_chunk(cell.benchmark, number));
        let mut all = Vec::new();
        for heat in timing::pass::heats(sweep, &cells) {
            let params = &survey.figures[heat.benchmark.index()].params;
            let mut host = ScriptedHost { fake: self, sweep, params, rng };
            for mut pass in timing::pass::passes(sweep, survey, &heat, number - 1) {
                let Ok(()) = pass.play_shared(&mut host);
                let Ok(series) = pass.play_alone(&mut host);
                all.extend(series);
            }
        }
        Measured::Pass(all, Conditions::default())
    }
}

/// Runs one benchmark by the script.
struct ScriptedHost<'a> {
    fake: &'a Fake,
    sweep: &'a Sweep,
    params: &'a Point,
    rng: &'a mut fastrand::Rng,
}

impl ScriptedHost<'_> {
    fn run(&mut self, rival: BuildId, is_in_turns: bool) -> Result<Run, Failure> {
        let build = &self.sweep.builds[rival];
        let call = Call { profile: &build.profile, opt: build.opt, params: self.params };
        let (disturbed, ns) = self.fake.disturbance;
        let added_ns = if is_in_turns && disturbed.contains(&call.profile) { ns } else { 0.0 };
        let times = self.fake.times(call, 1, self.rng);
        let ns = times.map_err(|status| Failure::new(status, "as scripted"))?[0] + added_ns;
        let wait_ns =
            self.fake.wait.filter(|wait| wait.0 == call.profile).map_or(0.0, |wait| wait.1);
        // A run that is as short as its figure would be nothing but the start of a process.
        let usage = Usage { wall_ns: 1e6 * (ns + wait_ns), cpu_ns: 1e6 * ns, ..Usage::default() };
        Ok(Run { cpu_values: vec![ns], ..Run::new(usage, vec![ns]) })
    }
}

impl timing::Host for ScriptedHost<'_> {
    type Error = Infallible;

    fn run_alone(&mut self, _: Layout, rivals: &[BuildId]) -> Result<Runs, Infallible> {
        Ok(rivals.iter().map(|&rival| self.run(rival, false)).collect())
    }

    fn run_beside_others(
        &mut self,
        layout: Layout,
        rivals: &[BuildId],
    ) -> Result<Result<Runs, Collision>, Infallible> {
        self.run_alone(layout, rivals).map(Ok)
    }

    fn run_in_turns(
        &mut self,
        _: Layout,
        rivals: &[BuildId],
        _: &mut TurnScheduler,
    ) -> Result<Result<Runs, Collision>, Infallible> {
        Ok(Ok(rivals.iter().map(|&rival| self.run(rival, true)).collect()))
    }
}

/// Each benchmark has one figure, and every build of it runs.
fn survey(sweep: &Sweep) -> Measured {
    let programs = &sweep.spec.program;
    let benchmarks = programs.benchmarks();
    let (mut figures, mut choices) = (Vec::new(), PerBenchmark::new());
    for benchmark in benchmarks {
        let takes_turns = benchmark.timing != AskedTiming::Sequential;
        let index: BenchmarkId = choices.push(Choice {
            turns: takes_turns.then_some(Turns::of(1e6)),
            jobs: sweep.spec.jobs.unwrap_or(1),
            reason: "that was scripted".to_owned(),
            round_seconds: ROUND_SECONDS,
            ..Choice::default()
        });
        let mut params = Point::new();
        if let Some(program) = &programs.0[programs.locate(index).0].name {
            params.insert(PROGRAM.to_owned(), Value::Text(program.clone()));
        }
        params.insert(BENCHMARK.to_owned(), Value::Text(benchmark.name.clone()));
        figures.push(Figure {
            benchmark: index,
            params,
            quantity: benchmark.metric.into(),
            step_pct: None,
        });
    }
    let count = choices.len();
    let cell = Cell { is_optimised: true, run_ns: 100.0, ..Cell::default() };
    let costs = Costs { round: ROUND_SECONDS * count as f64, ..Costs::default() };
    let survey = Survey {
        figures,
        cells: vec![vec![cell; count].into(); sweep.builds.len()].into(),
        schedule: timing::schedule::plan(&sweep.spec, sweep.builds.len(), costs, &mut choices.raw),
        choices,
        doubts: Vec::new(),
    };
    let sources = programs.0.iter().map(|program| Source {
        program: program.name.clone(),
        digest: Some("fake".to_owned()),
        ..Source::default()
    });
    Measured::Survey(Surveyed { survey, sources: sources.collect(), notes: Vec::new() })
}

impl Executor for Fake {
    fn next(&mut self, request: ChunkRequest<'_>) -> Result<Arrival> {
        let number = request.first_wanted();
        let sweep = request.context.sweep;
        if let Some((_, gate)) = self.gate.as_ref().filter(|(chunk, _)| *chunk == number) {
            gate.pass(request.context.cancel)?;
        }
        request.context.cancel.check()?;
        let rng = &mut fastrand::Rng::with_seed(sweep.seed().derive(number.into()).0);
        let measured = match &sweep.subject {
            Subject::Generator(generator) => self.points(sweep, generator, number, rng)?,
            Subject::Programs(ProgramSubject { survey: None, .. }) => survey(sweep),
            Subject::Programs(ProgramSubject { survey: Some(survey), .. }) => {
                self.pass(sweep, survey, number, rng)
            }
        };
        let host = Host { name: "fake".to_owned(), ..lab::os::host::describe() };
        Ok(Arrival::Chunk { number, host: host.into(), measured, more_follow: self.has_backlog })
    }
}
