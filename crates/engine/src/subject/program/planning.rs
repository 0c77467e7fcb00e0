//! Plans and describes the sweep of a program.

use crate::subject::builds;
use crate::subject::interface::{Planner, Sketch, Wording};
use model::ids::{BuildId, PerBuild};
use model::profile::Opt;

use crate::{Cancel, Result};

use lab::os::cores;
use lab::os::scratch_dir::ScratchDir;
use lab::probe::Target;
use lab::program::build::{fetch, git, snapshot};
use model::input::InputError;

use model::subject::program::{BENCHMARK, Program, is_remote, package_of};
use model::subject::suite::{PROGRAM, ProgramList};
use model::sweep::build::{Build, Compiler, Recipe, Role, Support, UNUSED_BASELINE};

use model::sweep::plan::{self, Entry};
use model::sweep::schedule::Schedule;
use model::sweep::spec::Spec;
use model::sweep::{Harness, ProgramSubject, Subject, Sweep};
use model::units::listed;
use std::path::Path;

#[derive(PartialEq)]
pub enum ProgramPlanner {
    /// coalmine builds them from their source, once for each profile.
    Built,
    /// They are built already, and a profile only changes how they are started.
    Installed,
    /// Each rival is a command of the user's.
    Versus,
}

const ONE_LAYOUT: &str = "One binary is one layout of its code, and layout alone can move a program by several percent. \
    These figures hold for these very binaries, and the control cannot show that error. To find what a flag costs, \
    let `coalmine run` build the source.";

impl Planner for ProgramPlanner {
    fn sketch(&self, spec: Spec, compilers: usize) -> Result<Sketch, InputError> {
        let points = spec.program.benchmarks().count();
        let variants = points * compilers * spec.opt.len() * check(&spec)?.len();
        Ok(Sketch {
            points: points as u64,
            variants: variants as u64,
            expected_seconds: Schedule::budget(&spec, variants),
        })
    }

    fn plan(&self, mut spec: Spec, base: &Path, cancel: &Cancel) -> Result<Sweep> {
        check(&spec)?;
        for place in 0..spec.program.0.len() {
            let source =
                self.source_of(&spec.program.0[place]).map_err(in_program(&spec, place))?;
            spec.program.0[place].source = source;
        }
        let first = &spec.program.0[0];
        let revision = match first.against.as_ref().zip(first.source.as_ref()) {
            Some((name, source)) => Some(
                git::revision(source.as_ref(), name, cancel)?
                    .map_err(|why| InputError::field("program.against", why.to_string()))?,
            ),
            None => None,
        };
        let points = spec.program.benchmarks().count() as u32;
        let name = self.name_of(&spec.program);
        spec.name.get_or_insert(name);
        let params = spec.program.is_suite().then_some(PROGRAM).into_iter().chain([BENCHMARK]);
        let params = params.map(String::from).collect();
        if *self != Self::Built {
            // No compiler has a part in such a program, so more would only repeat it.
            spec.compilers.truncate(1);
        }

        builds::check_tools(spec.compilers.len())?;
        let scratch_dir = ScratchDir::new(cancel)?;
        let compilers = match self {
            Self::Versus => Vec::new(),
            Self::Built | Self::Installed => builds::identify(&spec.compilers, base, &scratch_dir)?,
        };
        let subject = Subject::Programs(ProgramSubject { revision, ..ProgramSubject::default() });
        let builds = self.builds(&spec, &compilers, &scratch_dir)?;
        // The survey is the only chunk that is known yet. It finds the real points and passes.
        Ok(Sweep {
            points,
            chunks: 1,
            params,
            ..Sweep::new(spec, subject, compilers, builds, self.harness())
        })
    }

    fn builds(
        &self,
        spec: &Spec,
        compilers: &[Compiler],
        scratch_dir: &ScratchDir,
    ) -> Result<PerBuild<Build>> {
        let target = match self {
            Self::Built => Target::Program,
            Self::Installed => Target::Installed,
            Self::Versus => return versus_builds(spec),
        };
        let mut builds = builds::make(compilers, spec, target, scratch_dir)?;
        if spec.program.is_suite() {
            drop_unused_baselines(&mut builds, spec);
        }
        Ok(builds)
    }

    fn expected_seconds(&self, sweep: &Sweep, roles: &[Role]) -> f64 {
        Schedule::budget(&sweep.spec, sweep.points as usize * roles.len())
    }

    fn harness(&self) -> Harness {
        lab::program::harness()
    }

    /// The wrapper adds these flags after whatever the program's build asks for.
    fn commands(&self, compiler: &Compiler, recipe: &Recipe) -> [String; 2] {
        [shell_words::join(&recipe.cflags), recipe.flags()]
            .map(|flags| format!("{} \"$@\" {flags}", shell_words::join(&compiler.command)))
    }

    fn wording(&self) -> Wording {
        Wording {
            after_time: if *self == Self::Built { " of measuring, and the builds" } else { "" },
            caveat: "builds come on top, and so do runs that take seconds",
        }
    }
}

impl ProgramPlanner {
    pub fn of(program: &Program) -> &'static Self {
        match program.build {
            _ if program.is_versus() => &Self::Versus,
            Some(_) => &Self::Built,
            None => &Self::Installed,
        }
    }

    fn name_of(&self, programs: &ProgramList) -> String {
        let Some(program) = programs.single() else {
            return listed(programs.names().map(String::from));
        };
        match (self, program.source.as_ref().and_then(|source| Path::new(source).file_name())) {
            (Self::Versus, _) => report::text::shortened(&program.versus.join(" versus "), 200),
            (_, Some(folder)) => folder.to_string_lossy().into_owned(),
            (_, None) => program.benchmark[0].name.clone(),
        }
    }

    /// Its source, with any path made absolute. Nothing is fetched yet.
    fn source_of(&self, program: &Program) -> Result<Option<String>, InputError> {
        let Some(source) = &program.source else { return Ok(None) };
        let is_packed = *self != Self::Versus && fetch::is_packed(source);
        let is_archive = is_packed && package_of(source).is_none();
        if program.sha256.is_some() && !is_archive {
            let message = format!(
                "a checksum is for an archive, and {source} is none; check its path, or remove `sha256`"
            );
            return Err(InputError::field("program.sha256", message));
        }
        if is_packed && program.against.is_some() {
            let message = "a revision needs a source that is a git checkout";
            return Err(InputError::field("program.against", message));
        }
        let found = match self {
            _ if is_packed && is_remote(source) => Ok(source.into()),
            _ if is_packed => std::path::absolute(source).map_err(|error| error.to_string()),
            // It is not copied, so it may be of any size.
            Self::Versus => Path::new(source)
                .join(".")
                .canonicalize()
                .map_err(|error| format!("the commands cannot run in {source}: {error}")),
            _ => snapshot::check(
                source.as_ref(),
                *self == Self::Built,
                *self == Self::Installed || !program.files.is_empty(),
            )
            .map_err(|error| error.to_string()),
        };
        let found = found.map_err(|why| InputError::field("program.source", why))?;
        Ok(Some(found.to_string_lossy().into_owned()))
    }
}

/// One build for each command of `versus`, and one for the control. None has a compiler.
fn versus_builds(spec: &Spec) -> Result<PerBuild<Build>> {
    let recipe = Recipe { notes: vec![ONE_LAYOUT.to_owned()], ..Recipe::default() };
    let builds = plan::entries(spec)?.into_iter().map(|entry| Build {
        compiler: None,
        spec_opt: Opt::Own,
        opt: Opt::Own,
        profile: entry.profile.name,
        role: entry.role,
        baseline: BuildId::new(entry.baseline),
        support: Support::Supported(recipe.clone()),
        is_earlier: false,
    });
    Ok(builds.collect())
}

/// A baseline such as `cfi-off` is expensive to build and link for every program, and of no use with a
/// compiler that lacks `cfi`.
fn drop_unused_baselines(builds: &mut PerBuild<Build>, spec: &Spec) {
    for baseline in builds.indices() {
        let Build { role, profile, .. } = &builds[baseline];
        let is_used = builds.iter().any(|other| {
            other.baseline == baseline && other.role == Role::Compared && other.recipe().is_some()
        });
        let is_common = baseline == 0
            || builds[baseline - 1].compiler_and_level() != builds[baseline].compiler_and_level();
        let is_asked_for = is_common || spec.profiles.contains(profile);
        if *role == Role::Baseline && !is_asked_for && !is_used {
            for build in builds.iter_mut() {
                if build.baseline == baseline && build.recipe().is_some() {
                    build.support = Support::Unsupported(UNUSED_BASELINE.to_owned());
                }
            }
        }
    }
}

/// Makes an error about a field of `[program]` name one program of a suite.
fn in_program(spec: &Spec, place: usize) -> impl Fn(InputError) -> InputError {
    move |error| match &error.field {
        Some(field) if spec.program.is_suite() => InputError {
            field: Some(field.replacen("program", &format!("program.{place}"), 1)),
            ..error
        },
        _ => error,
    }
}

/// All that can be checked of a program's spec without reading its source or running a compiler.
fn check(spec: &Spec) -> Result<Vec<Entry>, InputError> {
    if spec.generator.is_some() || spec.generator_source.is_some() {
        return refuse("generator", "both a generator and a program are given; keep one");
    }
    if !spec.params.is_empty() {
        return refuse(
            "params",
            "a program has benchmarks, not parameters; choose among them with --benchmarks",
        );
    }
    for (place, program) in spec.program.0.iter().enumerate() {
        check_program(program).map_err(in_program(spec, place))?;
    }
    plan::entries(spec)
}

fn check_program(program: &Program) -> Result<(), InputError> {
    if program.standalone && program.source.is_some() {
        return refuse(
            "program.source",
            "this program brings its own files, and takes no source; for yours, use a preset such as `lua` with --profiles",
        );
    }
    if program.source.is_none() && program.build.is_some() && !program.standalone {
        return refuse(
            "program",
            "the program has no source; pass --source DIR, or add `source` to [program]",
        );
    }
    if program.against.is_some() && (program.source.is_none() || program.build.is_none()) {
        return refuse(
            "program.against",
            "a revision must be built from a source; give `source` and `build`",
        );
    }
    if let Some(index) =
        program.benchmark.iter().position(|benchmark| benchmark.cpus > Some(cores::count()))
    {
        return refuse(
            &format!("program.benchmark.{index}.cpus"),
            &format!(
                "only {} can be used here; lower `cpus`",
                model::units::counted(cores::count() as u64, "core")
            ),
        );
    }
    Ok(())
}

fn refuse<T>(field: &str, message: &str) -> Result<T, InputError> {
    Err(InputError::field(field, message))
}
