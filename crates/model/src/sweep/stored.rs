//! A sweep as it is stored.

use crate::ids::{BenchmarkId, BuildId, CellId, PerBuild};
use crate::input::InputError;
use crate::profile::Opt;
use crate::seed::Seed;
use crate::subject::param::Point;
use crate::sweep::build::{Build, Compiler};
use crate::sweep::finding::Curve;
use crate::sweep::revision::Revision;
use crate::sweep::runs::{Cell, Survey};
use crate::sweep::slurm::Slurm;
use crate::sweep::source::Source;
use crate::sweep::spec::Spec;
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// All that was decided before the first chunk, and enough to finish or repeat a sweep.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Sweep {
    /// With its seed and compilers filled in.
    pub spec: Spec,
    pub generator: String,
    pub generator_source: String,
    pub compilers: Vec<Compiler>,
    pub builds: PerBuild<Build>,
    pub points: u32,
    pub chunks: u32,
    pub params: Vec<String>,
    /// Those of them whose values are numbers.
    pub numeric: Vec<String>,
    /// The parameter that curves run along, and how many values it has.
    pub swept: Option<String>,
    pub curve_points: u32,
    /// The other parameters that take several values.
    pub varied: Vec<String>,
    pub harness: Harness,
    /// The digest of a program's source, once it has been copied.
    #[serde(default)]
    pub snapshot: Option<String>,
    /// One for each program of a suite, or for a single one that came as an archive or a package.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub sources: Vec<Source>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub revision: Option<Revision>,
    /// What a program's first chunk found. Until then each benchmark counts as one point.
    #[serde(default)]
    pub survey: Option<Survey>,
    /// `None` when its chunks run on this machine.
    #[serde(default)]
    pub slurm: Option<Slurm>,
    /// What a reader must know about where it ran.
    #[serde(default)]
    pub notes: Vec<String>,
    /// It came from an archive, so its C, flags and commands are a stranger's.
    #[serde(default)]
    pub imported: bool,
}

/// The code that did the timing.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Harness {
    pub coalmine_version: String,
    /// Changes with the sources below, and with the way that they are driven.
    pub digest: String,
    pub sources: IndexMap<String, String>,
}

impl Sweep {
    /// A sweep with no points yet, for its subject to fill in.
    pub fn new(
        spec: Spec,
        compilers: Vec<Compiler>,
        builds: PerBuild<Build>,
        harness: Harness,
    ) -> Self {
        Self {
            spec,
            generator: String::new(),
            generator_source: String::new(),
            compilers,
            builds,
            points: 0,
            chunks: 0,
            params: Vec::new(),
            numeric: Vec::new(),
            swept: None,
            curve_points: 0,
            varied: Vec::new(),
            harness,
            snapshot: None,
            sources: Vec::new(),
            revision: None,
            survey: None,
            slurm: None,
            notes: Vec::new(),
            imported: false,
        }
    }

    /// Refuses an imported sweep, whose C and commands are a stranger's. Call it before running any.
    pub fn check_may_run(&self) -> Result<(), InputError> {
        let refusal = "this sweep was imported, and nothing in an archive is ever run; read its spec, and run that yourself";
        if self.imported { Err(InputError::field("sweep", refusal)) } else { Ok(()) }
    }

    /// Its spec, for measuring again. The seed is left out, so that doing so is an independent check.
    pub fn spec_to_repeat(&self) -> Result<Spec, InputError> {
        self.check_may_run()?;
        let mut spec = Spec { seed: None, ..self.spec.clone() };
        // A relative path to a compiler would lead nowhere from another folder.
        for (name, compiler) in spec.compilers.iter_mut().zip(&self.compilers) {
            if name.contains('/') {
                *name = compiler.lasting_name();
            }
        }
        Ok(spec)
    }

    pub fn variants(&self) -> u64 {
        u64::from(self.points) * self.builds.len() as u64
    }

    /// The number that a row's `id` holds. The variants of a curve have consecutive numbers.
    pub fn variant_number(&self, point: u32, build: BuildId) -> u32 {
        build.index() as u32 * self.points + point
    }

    /// The point and the build of a variant.
    pub fn locate(&self, number: u32) -> (u32, BuildId) {
        (number % self.points, BuildId::new((number / self.points) as usize))
    }

    /// The number and profile of each variant that has a variant's point, compiler and level.
    pub fn siblings(&self, number: u32) -> Vec<(u32, &str)> {
        let (point, own) = self.locate(number);
        let alike = self.builds.iter_enumerated().filter(|(_, build)| {
            build.compiler_and_level() == self.builds[own].compiler_and_level()
        });
        alike.map(|(index, build)| (self.variant_number(point, index), &*build.profile)).collect()
    }

    /// A build's compiler and the spec's level, as in `gcc -O2`.
    pub fn compiler_and_level(&self, build: BuildId) -> String {
        let build = &self.builds[build];
        build.spec_opt.with(&self.compilers[build.compiler].name)
    }

    /// The baseline of a build's baseline, and so on to the last.
    pub fn root(&self, build: BuildId) -> BuildId {
        self.builds.iter().fold(build, |build, _| self.builds[build].baseline)
    }

    /// The level that `own` turned out to be, where a build compiled a program's benchmark.
    pub fn own_level(&self, build: BuildId, benchmark: BenchmarkId) -> Opt {
        match self.survey.as_ref().map(|survey| &survey.cells[build][benchmark]) {
            Some(Cell { level: Some(level), .. }) => *level,
            Some(Cell { is_optimised: false, binaries, .. }) if !binaries.is_empty() => Opt::O0,
            _ => Opt::O2,
        }
    }

    pub fn is_baseline(&self, build: BuildId) -> bool {
        self.builds.iter().any(|other| other.baseline == build)
    }

    /// Whether a program's passes time a benchmark under a build. A build with the baseline's own
    /// code is timed only if another profile is compared with it.
    pub fn is_timed(&self, cell: &Cell, build: BuildId) -> bool {
        cell.failure.is_none() && (!cell.is_same_code || self.is_baseline(build))
    }

    /// The cells that a program's survey found fit to be timed.
    pub fn timed_cells(&self) -> Vec<CellId> {
        let mut timed = Vec::new();
        for (build, cells) in self.survey.iter().flat_map(|survey| survey.cells.iter_enumerated()) {
            for (benchmark, cell) in cells.iter_enumerated() {
                if self.is_timed(cell, build) {
                    timed.push(CellId { build, benchmark });
                }
            }
        }
        timed
    }

    /// What a program's benchmark runs under a build.
    pub fn command(&self, build: BuildId, benchmark: BenchmarkId) -> &str {
        let program = self.spec.program.single().expect("the sweep of a program");
        if !program.is_versus() {
            return &program.benchmark[benchmark].command;
        }
        let named = program.named_commands();
        // A control is not among them, and runs its baseline's.
        named.get(&self.builds[build].profile).copied().unwrap_or(&program.versus[0])
    }

    pub fn name(&self) -> &str {
        self.spec.name.as_deref().unwrap_or(&self.generator)
    }

    /// The parameters that take several values.
    pub fn changing(&self) -> Vec<String> {
        let swept = self.swept.iter().filter(|_| self.curve_points > 1);
        swept.chain(&self.varied).cloned().collect()
    }

    /// Names for its compilers that hold in any folder.
    pub fn lasting_compiler_names(&self) -> Vec<String> {
        self.compilers.iter().map(Compiler::lasting_name).collect()
    }

    pub fn seed(&self) -> Seed {
        self.spec.seed.expect("a sweep's seed is recorded")
    }

    /// The curve of a build on which a point lies.
    pub fn curve(&self, build: BuildId, point: &Point) -> Curve {
        let build = &self.builds[build];
        let varied = point.iter().filter(|(name, _)| self.varied.contains(name));
        Curve {
            compiler: self.compilers[build.compiler].name.clone(),
            opt: build.opt,
            profile: build.profile.clone(),
            baseline: self.builds[build.baseline].profile.clone(),
            params: varied.map(|(name, value)| (name.clone(), value.clone())).collect(),
        }
    }
}
