//! A sweep: its spec, its subject and its builds.

use crate::ids::{BenchmarkId, BuildId, CellId, PerBuild, PerCompiler};
use crate::input::InputError;
use crate::profile::Opt;
use crate::seed::Seed;
use crate::subject::param::Point;
use crate::sweep::build::{Build, Compiler, NO_COMPILER};
use crate::sweep::finding::Curve;
use crate::sweep::revision::Revision;
use crate::sweep::runs::{Cell, Survey};
use crate::sweep::slurm::Slurm;
use crate::sweep::source::Source;
use crate::sweep::spec::Spec;
use crate::sweep::subject::{GeneratorSubject, ProgramSubject, Subject};
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// All that was decided before the first chunk, and enough to finish or repeat a sweep.
#[derive(Clone, Debug, PartialEq)]
pub struct Sweep {
    /// With its seed and compilers filled in.
    pub spec: Spec,
    pub subject: Subject,
    pub compilers: PerCompiler<Compiler>,
    pub builds: PerBuild<Build>,
    pub points: u32,
    pub chunks: u32,
    pub params: Vec<String>,
    /// The parameters whose values are numbers.
    pub numeric: Vec<String>,
    pub harness: Harness,
    /// `None` when its chunks run on this machine.
    pub slurm: Option<Slurm>,
    /// What a reader must know about where it ran.
    pub notes: Vec<String>,
    /// It came from an archive, so its C, flags and commands are a stranger's.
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
    /// A sweep with no points yet, for its planner to fill in.
    pub fn new(
        spec: Spec,
        subject: Subject,
        compilers: Vec<Compiler>,
        builds: PerBuild<Build>,
        harness: Harness,
    ) -> Self {
        Self {
            spec,
            subject,
            compilers: compilers.into(),
            builds,
            points: 0,
            chunks: 0,
            params: Vec::new(),
            numeric: Vec::new(),
            harness,
            slurm: None,
            notes: Vec::new(),
            imported: false,
        }
    }

    pub fn generator(&self) -> Option<&GeneratorSubject> {
        match &self.subject {
            Subject::Generator(generator) => Some(generator),
            Subject::Programs(_) => None,
        }
    }

    pub fn programs(&self) -> Option<&ProgramSubject> {
        match &self.subject {
            Subject::Generator(_) => None,
            Subject::Programs(programs) => Some(programs),
        }
    }

    pub fn programs_mut(&mut self) -> Option<&mut ProgramSubject> {
        match &mut self.subject {
            Subject::Generator(_) => None,
            Subject::Programs(programs) => Some(programs),
        }
    }

    /// `None` for a generator, and until the first chunk of a program is stored.
    pub fn survey(&self) -> Option<&Survey> {
        self.programs()?.survey.as_ref()
    }

    pub fn survey_mut(&mut self) -> Option<&mut Survey> {
        self.programs_mut()?.survey.as_mut()
    }

    pub fn revision(&self) -> Option<&Revision> {
        self.programs()?.revision.as_ref()
    }

    /// One for each program, once they have been copied.
    pub fn sources(&self) -> &[Source] {
        self.programs().map_or(&[], |programs| &programs.sources)
    }

    /// The parameter that a generator's curves run along.
    pub fn swept(&self) -> Option<&String> {
        self.generator()?.swept.as_ref()
    }

    /// The parameters that tell a generator's curves apart.
    pub fn varied(&self) -> &[String] {
        self.generator().map_or(&[], |generator| &generator.varied)
    }

    /// How many points make one curve. All points of programs lie on one.
    pub fn curve_points(&self) -> u32 {
        match &self.subject {
            Subject::Generator(generator) => generator.curve_points,
            Subject::Programs(_) => self.points,
        }
    }

    /// `None` for a command of `versus`.
    pub fn compiler(&self, build: &Build) -> Option<&Compiler> {
        Some(&self.compilers[build.compiler?])
    }

    /// What a build's rows have in their `compiler` field.
    pub fn compiler_name(&self, build: &Build) -> &str {
        self.compiler(build).map_or(NO_COMPILER, |compiler| &compiler.name)
    }

    /// Its compilers as JSON lists them: there is an entry for the `compiler` of every row.
    pub fn listed_compilers(&self) -> Vec<Compiler> {
        if self.compilers.is_empty() {
            vec![Compiler::placeholder()]
        } else {
            self.compilers.raw.clone()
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
        build.spec_opt.with(self.compiler_name(build))
    }

    /// The baseline of a build's baseline, and so on to the last.
    pub fn root(&self, build: BuildId) -> BuildId {
        self.builds.iter().fold(build, |build, _| self.builds[build].baseline)
    }

    /// `opt` itself, or for `own` the level at which a program's build compiled a benchmark.
    pub fn actual_level(&self, opt: Opt, cell: CellId) -> Opt {
        if opt != Opt::Own {
            return opt;
        }
        match self.survey().map(|survey| survey.cell(cell)) {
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
        for (build, cells) in
            self.survey().into_iter().flat_map(|survey| survey.cells.iter_enumerated())
        {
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
        let generator = self.generator().map(|generator| &generator.name);
        self.spec.name.as_ref().or(generator).map_or("", String::as_str)
    }

    /// The parameters that take several values.
    pub fn changing(&self) -> Vec<String> {
        let swept = if self.curve_points() > 1 { self.swept() } else { None };
        swept.into_iter().chain(self.varied()).cloned().collect()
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
        let varied = point.iter().filter(|(name, _)| self.varied().contains(name));
        Curve {
            compiler: self.compiler_name(build).to_owned(),
            opt: build.opt,
            profile: build.profile.clone(),
            baseline: self.builds[build.baseline].profile.clone(),
            params: varied.map(|(name, value)| (name.clone(), value.clone())).collect(),
        }
    }
}
