//! Turns a spec into a sweep: finds compilers, probes profiles and checks limits. It stores nothing.

use crate::{Error, Result};
use lab::compile::{self, Tool};
use lab::probe::Prober;
use lab::process::Cancel;
use lab::unit::{self, Source};
use lab::workshop::Workshop;
use lab::{compiler, cores};
use model::build::{Build, Compiler};

use model::input::InputError;
use model::job::Sweep;
use model::limits;

use model::param::describe;
use model::plan::{self, Entry, Plan};
use model::seed::Seed;
use model::spec::{Opt, Spec};
use std::path::Path;

/// Relative paths of compilers start from `base`. This blocks while compilers run.
pub fn prepare(mut spec: Spec, base: &Path, cancel: &Cancel) -> Result<Sweep> {
    if spec.compilers.is_empty() {
        spec.compilers = compiler::default_names();
    }
    spec.seed = spec.seed.or_else(|| Some(Seed(fastrand::u64(..Seed::LIMIT))));
    if spec.program.is_some() {
        return prepare_program(spec, base, cancel);
    }
    let compilers = spec.compilers.len();
    let plan = Plan::new(spec, compilers.max(1))?;
    check_tools(compilers)?;
    let workshop = Workshop::new(cancel)?;
    let _cores = lab::lock::all_cores_if_idle();
    let compilers = identify(&plan.spec.compilers, base, &workshop)?;
    let builds = builds(&plan.spec, &plan.entries, &compilers, &workshop)?;
    check_frames(&plan, &compilers, &builds, &workshop)?;
    let Plan { mut spec, generator, grid, .. } = plan;
    let points = grid.points() as u32;
    let varied = grid
        .values()
        .iter()
        .filter(|(name, values)| values.len() > 1 && Some(name.as_str()) != grid.swept());
    spec.name.get_or_insert_with(|| generator.name.clone());
    Ok(Sweep {
        spec,
        generator: generator.name,
        generator_source: generator.source,
        compilers,
        points,
        chunks: plan::chunk_count(points, builds.len()),
        builds,
        params: grid.values().keys().cloned().collect(),
        numeric: grid.numeric().cloned().collect(),
        swept: grid.swept().map(str::to_owned),
        curve_points: grid.curve_points(),
        varied: varied.map(|(name, _)| name.clone()).collect(),
        harness: unit::harness(),
        snapshot: None,
        survey: None,
        slurm: None,
        notes: Vec::new(),
        imported: false,
    })
}

fn prepare_program(mut spec: Spec, base: &Path, cancel: &Cancel) -> Result<Sweep> {
    let entries = check_program(&spec)?;
    let program = spec.program.as_mut().expect("it is a program's");
    let source = program
        .source
        .as_ref()
        .map(|source| lab::program::snapshot::check(source.as_ref()))
        .transpose();
    let source = source.map_err(|message| InputError::field("program.source", message))?;
    program.source = source.as_ref().map(|source| source.to_string_lossy().into_owned());
    let points = program.benchmark.len() as u32;
    let name = source
        .as_ref()
        .and_then(|source| source.file_name())
        .map_or(program.benchmark[0].name.clone(), |name| name.to_string_lossy().into_owned());
    if program.build.is_none() {
        // No compiler has a part in an installed program.
        spec.compilers.truncate(1);
    }
    spec.name.get_or_insert(name);
    check_tools(spec.compilers.len())?;
    let workshop = Workshop::new(cancel)?;
    let _cores = lab::lock::all_cores_if_idle();
    let compilers = identify(&spec.compilers, base, &workshop)?;
    Ok(Sweep {
        builds: builds(&spec, &entries, &compilers, &workshop)?,
        spec,
        generator: String::new(),
        generator_source: String::new(),
        compilers,
        points,
        chunks: 1,
        params: vec![model::program::BENCHMARK.to_owned()],
        numeric: Vec::new(),
        swept: None,
        curve_points: points,
        varied: Vec::new(),
        harness: lab::program::harness(),
        snapshot: None,
        survey: None,
        slurm: None,
        notes: Vec::new(),
        imported: false,
    })
}

/// All that can be checked of a program's spec without reading its source or running a compiler.
pub(crate) fn check_program(spec: &Spec) -> Result<Vec<Entry>, InputError> {
    let program = spec.program.as_ref().expect("it is a program's");
    let refuse = |field: &str, message: &str| Err(InputError::field(field, message));
    if spec.generator.is_some() || spec.generator_source.is_some() {
        return refuse("generator", "both a generator and a program are given; keep one");
    }
    if !spec.params.is_empty() {
        return refuse(
            "params",
            "a program has benchmarks, not parameters; choose among them with --benchmarks",
        );
    }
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
    if let Some(index) =
        program.benchmark.iter().position(|benchmark| benchmark.cpus > cores::count())
    {
        return refuse(
            &format!("program.benchmark.{index}.cpus"),
            &format!(
                "only {} can be used here; lower `cpus`",
                model::units::counted(cores::count() as u64, "core")
            ),
        );
    }
    plan::entries(spec)
}

pub(crate) fn check_tools(compilers: usize) -> Result<()> {
    match (compilers, compiler::locate("objcopy")) {
        (0, _) => {
            Err(Error::Refused("no C compiler was found on PATH; install GCC or Clang".into()))
        }
        (_, None) => {
            Err(Error::Refused("`objcopy` was not found on PATH; install binutils".into()))
        }
        _ => Ok(()),
    }
}

pub(crate) fn identify(
    names: &[String],
    base: &Path,
    workshop: &Workshop,
) -> Result<Vec<Compiler>> {
    let found = cores::map(names, |name| match compiler::command_of(name, base) {
        Ok(command) => compiler::identify(name, command, workshop),
        Err(message) => Ok(Err(message)),
    });
    let checked = |(index, found): (usize, lab::Result<_>)| -> Result<Compiler> {
        Ok(Result::map_err(found?, |message: String| {
            InputError::field(format!("compilers.{index}"), message)
        })?)
    };
    found.into_iter().enumerate().map(checked).collect()
}

pub(crate) fn builds(
    spec: &Spec,
    entries: &[Entry],
    compilers: &[Compiler],
    workshop: &Workshop,
) -> Result<Vec<Build>> {
    let probers: Vec<Prober<'_>> = compilers
        .iter()
        .map(|compiler| Prober::new(compiler, workshop).for_program(spec.program.is_some()))
        .collect();
    let panels: Vec<(usize, Opt)> =
        (0..compilers.len()).flat_map(|c| spec.opt.iter().map(move |&opt| (c, opt))).collect();
    // Panel by panel within each entry, so that cores probe different compilers and do not wait.
    let mut slots: Vec<(usize, usize)> = (0..entries.len())
        .flat_map(|entry| (0..panels.len()).map(move |panel| (panel, entry)))
        .collect();
    slots.sort_by_key(|&(panel, entry)| (panel % spec.opt.len(), entry));
    let mut built = cores::map(&slots, |&(panel, index)| {
        let (compiler, spec_opt) = panels[panel];
        let entry = &entries[index];
        let opt = entry.profile.opt.unwrap_or(spec_opt);
        let support = match spec.program.as_ref().is_some_and(|program| program.build.is_none())
            && entry.profile.needs_a_build()
        {
            true => Ok(model::build::Support::Unsupported(
                "it needs a rebuild, and the program has no `build`".to_owned(),
            )),
            false => probers[compiler].support(&entry.profile, opt),
        };
        let build = support.map(|support| Build {
            compiler,
            spec_opt,
            opt,
            profile: entry.profile.name.clone(),
            role: entry.role,
            baseline: panel * entries.len() + entry.baseline,
            support,
        });
        ((panel, index), build)
    });
    built.sort_by_key(|(slot, _)| *slot);
    Ok(built.into_iter().map(|(_, build)| build).collect::<lab::Result<_>>()?)
}

/// Refuses a sweep whose outermost points have a frame past the limit. Any other point that has
/// one is caught when it is built.
fn check_frames(
    plan: &Plan,
    compilers: &[Compiler],
    builds: &[Build],
    workshop: &Workshop,
) -> Result<()> {
    let Some((build, recipe)) = builds.iter().find_map(|build| Some((build, build.recipe()?)))
    else {
        return Ok(());
    };
    // Unoptimised, which is quick and removes nothing.
    let mut recipe = recipe.clone();
    recipe.cflags.push("-O0".to_owned());
    let render = |number| Source::render(&plan.generator, number, &plan.grid.point(number));
    let sources = plan.grid.corners().into_iter().map(render).collect::<Result<Vec<_>, _>>()?;
    let tool = Tool { compiler: &compilers[build.compiler], recipe: &recipe, workshop };
    let compiled = compile::compile_all(&[(tool, sources.iter().collect(), None)])?;
    let frames = compiled[0]
        .code
        .iter()
        .filter_map(|(point, code)| Some((code.as_ref().ok()?.frame.bytes?, *point)));
    let Some((frame, point)) = frames.max().filter(|(frame, _)| limits::frame_is_too_large(*frame))
    else {
        return Ok(());
    };
    let point = describe(&plan.grid.point(point));
    let message = format!(
        "the frame at {point} is {frame}, and the limit is {}; use smaller values",
        limits::FRAME
    );
    Err(InputError::field(format!("params.{}", plan.grid.swept().unwrap_or_default()), message)
        .into())
}
