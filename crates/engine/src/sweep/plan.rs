//! Turns a spec into a sweep, and says what that sweep will do. Nothing here is stored.

use crate::subject::{self, Sketch};
use crate::sweep::untracked;
use crate::{Cancel, Result};
use lab::program::build::download;
use lab::toolchain::compiler;
use model::input::InputError;
use model::jobs::sweep::{Commands, Forecast};
use model::jobs::{Kind, SWEEP};
use model::seed::Seed;
use model::subject::program::Program;
use model::subject::url::HIDDEN;
use model::sweep::build::{Build, Role, Support};
use model::sweep::slurm::Slurm;
use model::sweep::spec::Spec;
use model::sweep::{ProgramSubject, Subject, Sweep};

/// A spec's size. It runs nothing, so it is quick enough to follow someone's typing.
pub fn sketch(spec: Spec) -> Result<Sketch, InputError> {
    let compilers = match spec.compilers.len() {
        0 => compiler::default_names().len().max(1),
        named => named,
    };
    subject::planner(&spec).sketch(spec, compilers)
}

/// Finds compilers, probes profiles and checks limits. Relative paths of compilers start from
/// `base`. This blocks while compilers run.
///
/// A source whose URL has credentials is downloaded now, since the sweep is stored without them.
pub fn prepare(mut spec: Spec, base: &std::path::Path, cancel: &Cancel) -> Result<Sweep> {
    if spec.compilers.is_empty() {
        spec.compilers = compiler::default_names();
    }
    spec.seed = spec.seed.or_else(|| Some(Seed(fastrand::u64(..Seed::LIMIT))));
    subject::builds::define_host(&mut spec, &[])?;
    let urls: Vec<_> = spec.program.0.iter_mut().map(Program::take_credentials).collect();
    let mut sweep = subject::planner(&spec).plan(spec, base, cancel)?;
    for (program, url) in sweep.spec.program.0.iter().zip(urls) {
        let Some((url, sha256)) = url.zip(program.sha256.as_ref()) else { continue };
        match download::get(&url, sha256, cancel) {
            Err(lab::Error::Failed(why)) => return Err(InputError::new(why.to_string()).into()),
            other => other?,
        };
    }
    if let Subject::Programs(ProgramSubject { revision: Some(revision), .. }) = &mut sweep.subject {
        let program = &sweep.spec.program.0[0];
        revision.named_files = untracked::named_by_build(program);
        untracked::check_later_builds(program, &revision.named_files, cancel)?;
    }
    // It may be named after the end of its URL.
    sweep.spec.name = sweep.spec.name.map(|name| name.replace(&format!("?{HIDDEN}"), ""));
    Ok(sweep)
}

/// Decides where a prepared sweep runs.
pub fn place(mut sweep: Sweep, slurm: Option<&Slurm>) -> Result<Sweep> {
    if let Some(ending) = sweep.spec.node_type.as_ref().map(|node_type| format!(" on {node_type}"))
        && !sweep.name().ends_with(&ending)
    {
        sweep.spec.name = Some(format!("{}{ending}", sweep.name()));
    }
    match (slurm, sweep.spec.node_type.as_deref()) {
        (None, Some(_)) => Err(InputError::field(
            "node_type",
            "a node type needs a cluster; add --backend slurm to `run` or `serve`",
        )
        .into()),
        (slurm, node_type) => Ok(Sweep { slurm: slurm.map(|slurm| slurm.on(node_type)), ..sweep }),
    }
}

fn timed_roles(sweep: &Sweep) -> Vec<Role> {
    sweep.builds.iter().filter(|build| build.recipe().is_some()).map(|build| build.role).collect()
}

pub fn expected_seconds(sweep: &Sweep) -> f64 {
    subject::planner(&sweep.spec).expected_seconds(sweep, &timed_roles(sweep))
}

pub fn forecast(sweep: &Sweep) -> Forecast {
    let unsupported_builds = sweep.builds.len() - timed_roles(sweep).len();
    Forecast {
        name: sweep.name().to_owned(),
        points: sweep.points,
        variants: sweep.variants(),
        unsupported_variants: unsupported_builds as u64 * u64::from(sweep.points),
        chunks: sweep.chunks,
        expected_seconds: expected_seconds(sweep),
        compilers: sweep.listed_compilers(),
        builds: sweep.builds.iter().map(|build| commands(sweep, build)).collect(),
        warnings: analysis::warnings::of_builds(sweep),
    }
}

pub(crate) fn commands(sweep: &Sweep, build: &Build) -> Commands {
    // A `versus` sweep from an earlier release lists a compiler, and has always shown its lines.
    let compiler = sweep.compiler(build).or(sweep.compilers.first());
    let (compile, link) = match compiler.zip(build.recipe()) {
        Some((compiler, recipe)) => {
            let [compile, link] = subject::planner(&sweep.spec).commands(compiler, recipe);
            (Some(compile), Some(link))
        }
        None => (None, None),
    };
    Commands {
        compiler: sweep.compiler_name(build).to_owned(),
        opt: build.opt,
        profile: build.profile.clone(),
        baseline: sweep.builds[build.baseline].profile.clone(),
        unsupported: match &build.support {
            Support::Unsupported(reason) => Some(reason.clone()),
            Support::Supported(_) => None,
        },
        compile,
        link,
    }
}

/// The job that stores a sweep.
pub fn new_job(sweep: &Sweep) -> store::NewJob {
    store::NewJob {
        kind: Kind(SWEEP.to_owned()),
        name: sweep.name().to_owned(),
        parent: None,
        variants: sweep.variants(),
        seconds: expected_seconds(sweep),
        analysis_version: analysis::VERSION,
        input: serde_json::to_string(sweep).expect("a sweep is JSON"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use model::input::document::{Document, Syntax};

    #[test]
    fn versus_has_no_compiler_and_its_json_still_names_one_for_its_rows() {
        let text = "[program]\nversus = ['true', 'false']";
        let spec = Spec::read(&Document::parse("spec", text, Syntax::Toml).unwrap()).unwrap();
        let sweep = prepare(spec, "".as_ref(), &Cancel::default()).unwrap();
        assert!(sweep.compilers.is_empty());
        assert!(sweep.builds.iter().all(|build| build.compiler.is_none()));

        let json = serde_json::to_value(&sweep).unwrap();
        assert_eq!(json["compilers"][0]["name"], "prebuilt");
        assert_eq!(json["builds"][2]["compiler"], 0);
        assert_eq!(serde_json::from_value::<Sweep>(json).unwrap(), sweep);
        assert_eq!(forecast(&sweep).builds[2].compiler, "prebuilt");
    }
}
