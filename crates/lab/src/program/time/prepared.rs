//! A build that is ready to run, in any of its layouts.

use crate::harness::launch::Launch;
use crate::harness::layout::stack_offset;
use crate::program::build::copy::BuiltCopy;
use crate::program::build::layouts::{LayoutRequest, Layouts, Placed};
use crate::program::session::Session;
use crate::program::shell::{Tracing, Tried};
use crate::program::time::run::BenchmarkRun;
use crate::{Doing, Result};
use fastrand::Rng;
use machine_code::movable::Slot;
use model::ids::{BenchmarkId, BuildId, PerBenchmark};
use model::seed::Seed;
use model::sweep::habits::{Habits, Placing};
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use timing::Layout;

pub struct PreparedBuild {
    pub build: BuildId,
    pub copy: Arc<BuiltCopy>,
    layouts: Layouts,
    launch: Launch,
    /// Its own `TMPDIR`, so that rivals may use the same names there.
    pub scratch: PathBuf,
    pub habits: PerBenchmark<Habits>,
}

impl PreparedBuild {
    /// With a copy that no other rival and no other job runs in.
    pub fn unshared(
        session: &Session<'_>,
        build: BuildId,
        job: usize,
        copy: &Arc<BuiltCopy>,
    ) -> Result<Self> {
        Self::new(session, build, job, session.unshared(build, job, copy)?)
    }

    /// It runs as it was built. `job` is its place among the passes that run side by side.
    pub fn new(
        session: &Session<'_>,
        build: BuildId,
        job: usize,
        copy: Arc<BuiltCopy>,
    ) -> Result<Self> {
        let sweep = session.task.sweep;
        let scratch = session.shell.scratch_dir.path(&format!("{:04}-{job:03}", build.index()));
        std::fs::create_dir_all(&scratch).doing("make a temporary folder")?;
        let mut habits = PerBenchmark::new();
        for benchmark in session.program.benchmark.indices() {
            let choice = sweep.survey().and_then(|survey| survey.choices.get(benchmark));
            habits.push(choice.map(|choice| choice.habits.clone()).unwrap_or_default());
        }
        let launch = Launch::of_recipe(sweep.builds[build].recipe().expect("it was built"))?;
        Ok(Self { build, copy, layouts: Layouts::default(), launch, scratch, habits })
    }

    /// Links the binaries of some benchmarks anew, in `folder`. Where only the linker can make
    /// layouts, it makes `count` of them.
    pub fn with_layouts(
        mut self,
        session: &Session<'_>,
        benchmarks: &[BenchmarkId],
        folder: &Path,
        count: usize,
        seed: Seed,
    ) -> Result<Tried<Self>> {
        let survey = session.task.sweep.survey().expect("the survey comes first");
        let cells = benchmarks.iter().map(|&benchmark| &survey.cells[self.build][benchmark]);
        let is_movable = cells.clone().all(|cell| cell.is_movable);
        let mut by_placing = BTreeMap::<Placing, BTreeSet<&String>>::new();
        for binary in cells.flat_map(|cell| &cell.binaries) {
            by_placing.entry(survey.placing(binary)).or_default().insert(binary);
        }
        let rng = &mut Rng::with_seed(seed.derive(u64::MAX - self.build.index() as u64).0);
        let scratch_dir = &session.shell.scratch_dir;
        for (placing, binaries) in by_placing {
            let request = LayoutRequest { copy: &self.copy, binaries, folder, scratch_dir };
            match Layouts::of(&request, placing, is_movable, count, rng)? {
                Ok(more) => self.layouts.extend(more),
                Err(failure) => return Ok(Err(failure)),
            }
        }
        Ok(Ok(self))
    }

    /// A run of whatever layout is in place.
    pub fn run<'a>(&'a self, session: &'a Session<'a>, benchmark: BenchmarkId) -> BenchmarkRun<'a> {
        let sweep = session.task.sweep;
        let habits = self.habits[benchmark].clone();
        let cores = &session.shell.lease.cores;
        let cpus = habits.cpus.or(session.program.benchmark[benchmark].cpus);
        BenchmarkRun {
            cores: cores.timing_on(cpus.unwrap_or_else(|| cores.usable())),
            shell: &session.shell,
            copy: &self.copy,
            launch: self.launch.clone(),
            benchmark: &session.program.benchmark[benchmark],
            command: sweep.command(self.build, benchmark),
            environment: Vec::new(),
            cflags: sweep.builds[self.build].recipe().map_or(&[], |recipe| &recipe.cflags),
            tracing: if habits.is_traced { Tracing::On } else { Tracing::Off },
            habits,
            scratch: Some(&self.scratch),
        }
    }

    /// Puts `binaries` in one of the layouts that `seed` gives. Gives the run, and where their code lies.
    pub fn lay_out<'a>(
        &'a self,
        session: &'a Session<'a>,
        benchmark: BenchmarkId,
        binaries: &[String],
        layout: Layout,
        seed: Seed,
    ) -> Result<(BenchmarkRun<'a>, Vec<Option<Placed>>)> {
        let seed = seed.derive(self.build.index() as u64).derive(benchmark.index() as u64);
        let slot = Slot { seed, index: layout.index, count: layout.count };
        let rng = &mut Rng::with_seed(seed.derive(layout.index as u64).0);
        let mut placed = Vec::new();
        for binary in binaries {
            placed.push(self.layouts.place(&self.copy, binary, layout.link, slot, rng)?);
        }
        let mut run = self.run(session, benchmark);
        // The size of the environment moves the stack, where ASLR does not.
        run.environment.push(("COALMINE_PADDING", "x".repeat(stack_offset(rng) as usize).into()));
        Ok((run, placed))
    }
}
