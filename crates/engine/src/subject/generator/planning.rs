//! Plans and describes the sweep of a generator.

use crate::subject::builds;
use model::ids::PerBuild;

use crate::subject::interface::{Planner, Sketch, Wording};
use crate::{Cancel, Result};

use lab::generator::compile;
use lab::harness::unit::{self, Source};
use lab::os::cores;
use lab::os::scratch_dir::ScratchDir;
use lab::probe::Target;
use lab::toolchain::tool::{Tool, compile_command, link_command};
use model::input::InputError;
use model::limits;

use model::subject::param::describe;
use model::sweep::build::{Build, Compiler, Recipe, Role};

use model::sweep::method::Method;
use model::sweep::plan::{self, Plan};
use model::sweep::spec::Spec;
use model::sweep::{GeneratorSubject, Harness, Subject, Sweep};
use std::path::Path;

pub struct GeneratorPlanner;

impl Planner for GeneratorPlanner {
    fn sketch(&self, spec: Spec, compilers: usize) -> Result<Sketch, InputError> {
        let plan = Plan::new(spec, compilers)?;
        let points = plan.grid.points();
        let roles = plan
            .entries
            .iter()
            .map(|entry| entry.role)
            .collect::<Vec<_>>()
            .repeat(compilers * plan.spec.opt.len());
        let chunks = chunk_count(points as u32, roles.len());
        Ok(Sketch {
            points,
            variants: points * roles.len() as u64,
            expected_seconds: seconds(&plan.spec, points as u32, chunks, &roles),
        })
    }

    fn plan(&self, spec: Spec, base: &Path, cancel: &Cancel) -> Result<Sweep> {
        let named = spec.compilers.len();
        let plan = Plan::new(spec, named.max(1))?;
        builds::check_tools(named)?;
        let scratch_dir = ScratchDir::new(cancel)?;
        let compilers = builds::identify(&plan.spec.compilers, base, &scratch_dir)?;
        let builds = self.builds(&plan.spec, &compilers, &scratch_dir)?;
        check_frames(&plan, &compilers, &builds, &scratch_dir)?;

        let Plan { mut spec, generator, grid, .. } = plan;
        let points = grid.points() as u32;
        let varied = grid
            .values()
            .iter()
            .filter(|(name, values)| values.len() > 1 && Some(name.as_str()) != grid.swept());
        let is_pasted = spec.generator.is_none() && spec.generator_source.is_some();
        spec.name
            .get_or_insert(if is_pasted { "C of your own" } else { &generator.name }.to_owned());
        let subject = Subject::Generator(GeneratorSubject {
            name: generator.name,
            source: generator.source,
            swept: grid.swept().map(str::to_owned),
            curve_points: grid.curve_points(),
            varied: varied.map(|(name, _)| name.clone()).collect(),
        });
        Ok(Sweep {
            points,
            chunks: chunk_count(points, builds.len()),
            params: grid.values().keys().cloned().collect(),
            numeric: grid.numeric().cloned().collect(),
            ..Sweep::new(spec, subject, compilers, builds, self.harness())
        })
    }

    fn builds(
        &self,
        spec: &Spec,
        compilers: &[Compiler],
        scratch_dir: &ScratchDir,
    ) -> Result<PerBuild<Build>> {
        builds::make(compilers, spec, Target::Functions, scratch_dir)
    }

    fn expected_seconds(&self, sweep: &Sweep, roles: &[Role]) -> f64 {
        seconds(&sweep.spec, sweep.points, sweep.chunks, roles)
    }

    fn harness(&self) -> Harness {
        unit::harness()
    }

    fn commands(&self, compiler: &Compiler, recipe: &Recipe) -> [String; 2] {
        let objects = ["runner.o", "padding.o", "unit.o"].map(String::from);
        [
            compile_command(compiler, &recipe.cflags, "unit.c", "unit.o"),
            link_command(compiler, recipe, &objects, "variants"),
        ]
        .map(shell_words::join)
    }

    fn wording(&self) -> Wording {
        Wording { after_time: "", caveat: "more if one call takes over 10 µs" }
    }
}

/// How long a sweep takes if a call is short. `roles` has one entry for each build that will be timed.
fn seconds(spec: &Spec, points: u32, chunks: u32, roles: &[Role]) -> f64 {
    // Typical costs on a present-day server core.
    const COMPILE_SECONDS: f64 = 2e-3;
    const LAYOUT_SECONDS: f64 = 12e-6;
    const START_SECONDS: f64 = 0.06;
    let method = Method::of(spec);
    let timed = roles.len() as f64;
    let compiled = roles.iter().filter(|&&role| role != Role::Control).count() as f64;
    let passes = (method.pilot_passes as f64 * method.most_passes as f64).sqrt();
    let turn = f64::from(method.samples + 1) * method.sample_ns / 1e9 + LAYOUT_SECONDS;
    let per_point = timed * passes * method.layouts_per_pass as f64 * turn
        + compiled * COMPILE_SECONDS / cores::count() as f64;
    let seconds = per_point * f64::from(points) + START_SECONDS * timed * f64::from(chunks);
    model::sweep::precision::seconds_allowed(spec).map_or(seconds, |most| seconds.min(most))
}

/// Refuses a sweep whose outermost points have a frame past the limit. Any other point that has
/// one is caught when it is built.
fn check_frames(
    plan: &Plan,
    compilers: &[Compiler],
    builds: &PerBuild<Build>,
    scratch_dir: &ScratchDir,
) -> Result<()> {
    let Some((compiler, recipe)) =
        builds.iter().find_map(|build| build.compiler.zip(build.recipe()))
    else {
        return Ok(());
    };
    // Compiling without optimisation is quick, and removes no array.
    let mut recipe = recipe.clone();
    recipe.cflags.push("-O0".to_owned());
    let mut sources = Vec::new();
    for corner in plan.grid.corners() {
        sources.push(Source::render(&plan.generator, corner, &plan.grid.point(corner))?);
    }
    let tool = Tool { compiler: &compilers[compiler.index()], recipe: &recipe, scratch_dir };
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

fn chunk_count(points: u32, builds: usize) -> u32 {
    // A test that stops a real sweep between chunks would otherwise compile hundreds of points.
    #[cfg(feature = "testing")]
    if let Ok(size) = std::env::var("COALMINE_TEST_CHUNK_POINTS") {
        return points.div_ceil(size.parse().expect("a test gives a number"));
    }
    plan::chunk_count(points, builds)
}
