//! What a sweep will do, and about how long it will take if a call is short.

use lab::{compiler, cores};
use model::input::InputError;
use model::job::{Forecast, Sweep};
use model::method::Method;
use model::plan::{self, Plan, Role};
use model::program::Schedule;
use model::spec::Spec;

/// A spec's size, before any compiler is asked what it supports.
#[derive(Clone, Copy, Debug)]
pub struct Sketch {
    pub points: u64,
    pub variants: u64,
    pub expected_seconds: f64,
}

/// Runs nothing, so it is quick enough to follow someone's typing.
pub fn sketch(spec: Spec) -> Result<Sketch, InputError> {
    let compilers = if spec.compilers.is_empty() {
        compiler::default_names().len()
    } else {
        spec.compilers.len()
    };
    if let Some(program) = &spec.program {
        let points = program.benchmark.len();
        let builds =
            compilers.max(1) * spec.opt.len() * crate::prepare::check_program(&spec)?.len();
        return Ok(Sketch {
            points: points as u64,
            variants: (points * builds) as u64,
            expected_seconds: Schedule::budget(&spec, points * builds),
        });
    }
    let plan = Plan::new(spec, compilers.max(1))?;
    let points = plan.grid.points();
    let panels = compilers.max(1) * plan.spec.opt.len();
    let roles: Vec<Role> =
        (0..panels).flat_map(|_| plan.entries.iter().map(|entry| entry.role)).collect();
    let chunks = plan::chunk_count(points as u32, roles.len());
    Ok(Sketch {
        points,
        variants: points * roles.len() as u64,
        expected_seconds: seconds(&plan.spec, points as u32, chunks, &roles),
    })
}

pub fn of(sweep: &Sweep) -> Forecast {
    let supported = sweep.builds.iter().filter(|build| build.recipe().is_some());
    let roles: Vec<Role> = supported.map(|build| build.role).collect();
    Forecast {
        name: sweep.name().to_owned(),
        points: sweep.points,
        variants: sweep.variants(),
        unsupported_variants: (sweep.builds.len() - roles.len()) as u64 * u64::from(sweep.points),
        chunks: sweep.chunks,
        expected_seconds: seconds(&sweep.spec, sweep.points, sweep.chunks, &roles),
        compilers: sweep.compilers.clone(),
        builds: sweep.builds.iter().map(|build| crate::read::commands(sweep, build)).collect(),
        warnings: analysis::warnings::of_builds(sweep),
    }
}

/// `roles` has one entry for each build that will be timed.
fn seconds(spec: &Spec, points: u32, chunks: u32, roles: &[Role]) -> f64 {
    if spec.program.is_some() {
        return Schedule::budget(spec, points as usize * roles.len());
    }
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
    per_point * f64::from(points) + START_SECONDS * timed * f64::from(chunks)
}
