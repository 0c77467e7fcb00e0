//! What this host and its compilers can do.

use crate::pace::on_waiting;
use crate::subject::{self, Context, Measured, Stored, builds};
use crate::sweep::plan::prepare;
use crate::{Cancel, Result};
use analysis::curve::CurvePoint;
use model::ids::BuildId;
use model::sweep::variant::Variant;

use lab::os::lock::map_beside_measurements;
use lab::os::scratch_dir::ScratchDir;
use lab::probe::Target;
use lab::toolchain::compiler;
use model::profile::{BUILT_IN, Catalogue, Opt};
use model::subject::param::Values;
use model::sweep::build::{Ability, Compiler, Role, Support};
use model::sweep::finding::Warning;
use model::sweep::spec::Spec;
use serde::Serialize;
use std::path::Path;

pub use lab::os::host::{describe as host, lacks};
pub use lab::program::build::systems as build_systems;
pub use lab::toolchain::compiler::default_names as default_compiler_names;

/// The names of the compilers that are found on `PATH`, the default ones first.
pub fn compiler_names() -> Vec<String> {
    let mut names = compiler::default_names();
    let others: Vec<String> =
        compiler::installed_names().into_iter().filter(|name| !names.contains(name)).collect();
    names.extend(others);
    names
}

/// Every GCC and Clang on `PATH` that works, with what each makes of the built-in profiles.
/// This blocks, and takes many seconds for a compiler that has not been probed before.
pub fn abilities(cancel: &Cancel) -> Result<Vec<Ability>> {
    let scratch_dir = ScratchDir::new(cancel)?;

    let mut compilers: Vec<Compiler> = Vec::new();
    for name in compiler_names() {
        let Ok(command) = compiler::command_of(&name, Path::new("/")) else { continue };
        // `gcc` and `gcc-12` are usually one compiler.
        let Ok(found) = compiler::identify(&name, command, &scratch_dir)? else { continue };
        if !compilers
            .iter()
            .any(|known| known.digest == found.digest && known.family == found.family)
        {
            compilers.push(found);
        }
    }
    let probers = builds::probers(&compilers, &scratch_dir)?;
    // The compiler changes fastest, so that cores probe different ones and do not wait.
    let asked: Vec<_> = BUILT_IN
        .iter()
        .filter(|built_in| built_in.name != model::profile::HOST)
        .flat_map(|built_in| (0..compilers.len()).map(move |index| (&built_in.name, index)))
        .collect();
    let answers = map_beside_measurements(&asked, |&(name, index)| {
        let profile = Catalogue::built_in().resolve(name).expect("it is built in");
        probers[index].support(&profile, Opt::O2, Target::Functions)
    });
    let mut abilities: Vec<Ability> = compilers
        .iter()
        .map(|compiler| Ability {
            compiler: compiler.clone(),
            unsupported: Default::default(),
            left_out: Default::default(),
        })
        .collect();
    for ((name, index), support) in asked.into_iter().zip(answers) {
        let Ability { unsupported, left_out, .. } = &mut abilities[index];
        match support? {
            Support::Unsupported(reason) => _ = unsupported.insert(name.clone(), reason),
            Support::Supported(recipe) if recipe.left_out.is_empty() => {}
            Support::Supported(recipe) => _ = left_out.insert(name.clone(), recipe.left_out),
        }
    }
    Ok(abilities)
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

impl Resolution {
    pub fn describe(&self) -> String {
        let Self { generator, opt, point_pct, curve_pct, points } = self;
        format!(
            "{generator} -{opt}: differences above {point_pct:.1}% at one point, and {curve_pct:.1}% in the mean of {points}, at normal effort"
        )
    }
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
        let chunks = subject::chunks(&sweep, Stored::default())?;
        let progress = &on_waiting(waiting);
        let context = Context { sweep: &sweep, id: "", database: Path::new(""), cancel, progress };
        let Measured::Points(_, measured) = chunks.measure(0, context)? else {
            unreachable!("the subject is a generator")
        };

        for (index, build) in
            sweep.builds.iter_enumerated().filter(|(_, build)| build.role == Role::Control)
        {
            let variants = &measured.variants;
            let pairs = of_build(variants, index).zip(of_build(variants, build.baseline));
            let points: Vec<_> = pairs
                .map(|(control, baseline)| CurvePoint::new(control, baseline, build.role, 0, None))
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

fn of_build(variants: &[Variant], build: BuildId) -> impl Iterator<Item = &Variant> {
    variants.iter().filter(move |variant| variant.build == build)
}
