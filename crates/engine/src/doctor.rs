//! What this host and its compilers can do.

use crate::prepare::prepare;
use crate::sweep::Work;
use crate::{Cancel, Result};
use analysis::curve::CurvePoint;
use lab::chunk::Progress;
use lab::probe::Prober;
use lab::workshop::Workshop;
use lab::{compiler, cores};
use model::build::{Ability, Compiler, Support};
use model::finding::Warning;
use model::param::Values;
use model::plan::Role;
use model::profile::{BUILT_IN, Catalogue};
use model::spec::{Opt, Spec};
use serde::Serialize;
use std::path::Path;

pub use lab::compiler::default_names as default_compiler_names;
pub use lab::host::describe as host;

/// The names of the compilers that are found on `PATH`, the default ones first.
pub fn compiler_names() -> Vec<String> {
    let mut names = compiler::default_names();
    let others: Vec<String> =
        compiler::installed_names().into_iter().filter(|name| !names.contains(name)).collect();
    names.extend(others);
    names
}

/// Every GCC and Clang on `PATH` that works, with what each makes of the built-in profiles.
/// This blocks for some seconds.
pub fn abilities(cancel: &Cancel) -> Result<Vec<Ability>> {
    let workshop = Workshop::new(cancel)?;
    let _cores = lab::lock::all_cores_if_idle();
    let mut compilers: Vec<Compiler> = Vec::new();
    for name in compiler_names() {
        let Ok(command) = compiler::command_of(&name, Path::new("/")) else { continue };
        // `gcc` and `gcc-12` are usually one compiler.
        let found = compiler::identify(&name, command, &workshop)?.ok();
        compilers.extend(found.filter(|found| {
            compilers
                .iter()
                .all(|known| known.digest != found.digest || known.family != found.family)
        }));
    }
    cores::map(&compilers, |compiler| ability(compiler, &workshop)).into_iter().collect()
}

fn ability(compiler: &Compiler, workshop: &Workshop) -> Result<Ability> {
    let prober = Prober::new(compiler, workshop);
    let mut ability = Ability {
        compiler: compiler.clone(),
        unsupported: Default::default(),
        left_out: Default::default(),
    };
    for built_in in BUILT_IN.iter() {
        let profile = Catalogue::built_in().resolve(&built_in.name).expect("it is built in");
        match prober.support(&profile, Opt::O2)? {
            Support::Unsupported(reason) => _ = ability.unsupported.insert(profile.name, reason),
            Support::Supported(recipe) if recipe.left_out.is_empty() => {}
            Support::Supported(recipe) => {
                _ = ability.left_out.insert(profile.name, recipe.left_out)
            }
        }
    }
    Ok(ability)
}

/// How small a difference this host can tell at the default effort, from controls alone.
#[derive(Clone, Debug, Serialize)]
pub struct Resolution {
    pub generator: &'static str,
    pub opt: Opt,
    /// The median half-width of one point's interval, in percent.
    pub point_pct: f64,
    /// The half-width of the interval of the mean of `points` points.
    pub curve_pct: f64,
    pub points: u32,
}

/// Measures for some seconds with the first compiler, and stores nothing. This blocks.
pub fn resolution(cancel: &Cancel, waiting: &dyn Fn()) -> Result<(Vec<Resolution>, Vec<Warning>)> {
    let mut found = Vec::new();
    let mut conditions = Vec::new();
    for generator in ["leaf", "fill"] {
        let spec = Spec {
            generator: Some(generator.to_owned()),
            compilers: compiler::default_names().into_iter().take(1).collect(),
            opt: vec![Opt::O0, Opt::O2],
            profiles: vec!["none".to_owned()],
            params: [("n".to_owned(), Values::Stepped { from: 100, to: 2000, step: 100 })].into(),
            ..Spec::default()
        };
        let sweep = prepare(spec, Path::new("/"), cancel)?;
        let work = Work::new(sweep.clone())?;
        let tell = |progress| (progress == Progress::Waiting).then(waiting).unwrap_or_default();
        let measured = work.execute(0, &work.points(0..sweep.points), cancel, &tell)?;
        let of =
            |build: usize| measured.variants.iter().filter(move |variant| variant.build == build);
        for (index, build) in
            sweep.builds.iter().enumerate().filter(|(_, build)| build.role == Role::Control)
        {
            let pairs = of(index).zip(of(build.baseline));
            let points: Vec<_> = pairs
                .map(|(own, baseline)| CurvePoint::new(own, baseline, build.role, 0, None))
                .collect();
            let widths = analysis::curve::resolution(&points);
            found.extend(widths.map(|(point_pct, curve_pct)| Resolution {
                generator,
                opt: build.opt,
                point_pct,
                curve_pct,
                points: sweep.points,
            }));
        }
        conditions.push(measured.conditions);
    }
    Ok((found, analysis::warnings::of_host(&conditions)))
}
