//! Builds and runs a baseline before anything else, so that a mistake costs one build and not all.

use crate::os::path;
use crate::os::process::Cancel;
use crate::program::build::copy::BuiltCopy;
use crate::program::build::file_kind::Compiled;
use crate::program::session::{ProgramSweep, Session};
use crate::program::shell::{Tried, words};
use crate::program::time::forecast::{Forecast, Taken};
use crate::program::time::observed::Untimed;
use crate::program::time::untimed::Surveyor;
use crate::{Progress, Result};
use model::ids::{BuildId, PerBenchmark};
use model::sweep::build::Role;
use model::sweep::variant::Status;
use model::units::listed;
use std::sync::Arc;

pub(super) struct Preflight {
    pub copy: Tried<Arc<BuiltCopy>>,
    pub runs: PerBenchmark<Tried<Untimed>>,
}

/// Why a command that was just typed cannot be measured.
#[derive(Debug, thiserror::Error)]
pub enum Mistake {
    #[error(
        "{place}, {log}\nThe build was `{build}`, in a copy of the source's folder alone{note}. Mend it, or give another --build or --source."
    )]
    Build { place: String, log: String, build: String, note: &'static str },
    #[error(
        "{place}, there is no `{program}` after the build, which made {made}. Name the program by its path in the source."
    )]
    NoProgram { place: String, program: String, made: String },
    #[error("{place}, {log}\n{advice}")]
    Run { place: String, log: String, advice: &'static str },
    #[error("no baseline can be built: {0}")]
    Unsupported(String),
}

/// The baselines that a compiler can build, in their order.
pub(super) fn baselines(session: &Session<'_>) -> Vec<BuildId> {
    let builds = &session.task.sweep.builds;
    builds
        .indices()
        .filter(|&at| builds[at].role == Role::Baseline && builds[at].recipe().is_some())
        .collect()
}

impl Preflight {
    pub fn of(
        session: &Session<'_>,
        surveyor: &mut Surveyor<'_>,
        build: BuildId,
        progress: &dyn Fn(Progress),
    ) -> Result<Self> {
        let forecast = Forecast::new(session, Taken::default());
        let copy =
            session.copies(&[build], &|_| progress(forecast.while_building_first()))?.remove(0);
        let mut runs = PerBenchmark::new();
        for index in session.program.benchmark.indices() {
            runs.push(match &copy {
                Ok(copy) => surveyor.run(copy, build, index)?,
                Err(failure) => Err(failure.clone()),
            });
        }
        Ok(Self { copy, runs })
    }

    pub fn forecast(&self, session: &Session<'_>) -> Forecast {
        let seconds = self.runs.iter().flatten().map(|untimed| untimed.least(|run| run.seconds));
        let taken = Taken {
            build: self.copy.as_ref().map(|copy| copy.usage()).unwrap_or_default(),
            link_seconds: self
                .runs
                .iter()
                .flatten()
                .map(|untimed| untimed.link_seconds)
                .fold(0.0, f64::max),
            run_seconds: seconds.sum(),
        };
        Forecast::new(session, taken)
    }

    fn mistake(&self, session: &Session<'_>, build: BuildId) -> Option<Mistake> {
        let sweep = session.task.sweep;
        let about = &sweep.builds[build];
        let place = format!("with {} under `{}`", sweep.compiler_name(about), about.profile);
        let (index, failure) = self
            .runs
            .iter_enumerated()
            .find_map(|(index, run)| Some((index, run.as_ref().err()?)))?;
        let log = failure.detail.clone();
        let Ok(copy) = &self.copy else {
            return Some(Mistake::Build {
                place,
                log,
                build: session.program.build.clone().unwrap_or_default(),
                note: match sweep.revision() {
                    None => "",
                    Some(_) if about.is_earlier => {
                        ", and without the files that git does not track"
                    }
                    Some(_) => ", and without the files that git ignores",
                },
            });
        };
        let program = words::plain_words(sweep.command(build, index))
            .and_then(|words| words.into_iter().next());
        if let Some(program) = program.filter(|name| !exists(name, copy)) {
            return Some(Mistake::NoProgram { place, program, made: programs(copy) });
        }
        let advice = match failure.status {
            Status::WrongOutput => "Choose the --read that fits this output.",
            Status::Unsupported => "Mend the command, or give another build with --build.",
            Status::BuildFailed => "Mend the build, or give another with --build.",
            _ => {
                "Mend the command. It runs in a copy of the source, which lacks your build folders and most of your environment."
            }
        };
        Some(Mistake::Run { place, log, advice })
    }
}

fn exists(program: &str, copy: &BuiltCopy) -> bool {
    if program.contains('/') {
        copy.tree.join(program).exists()
    } else {
        path::locate(program).is_some()
    }
}

/// The executables in a copy, as a user would name them.
fn programs(copy: &BuiltCopy) -> String {
    let mut names = copy.compiled(Compiled::Linked);
    names.retain(|name| {
        !["CMakeFiles", "meson-private", ".so"].iter().any(|part| name.contains(part))
    });
    match listed(names.iter().map(|name| format!("./{}", name.replace(".libs/", "")))) {
        names if names.is_empty() => "no program".to_owned(),
        names => names,
    }
}

/// Tries the first baseline once, and that of the revision if there is one. The builds stay in the cache.
pub fn try_out(
    task: ProgramSweep<'_>,
    cancel: &Cancel,
    progress: &dyn Fn(Progress),
) -> Result<Result<(), Mistake>> {
    let session = Session::open(task, cancel, progress)?;
    let mut surveyor = Surveyor::hasty(&session, progress);
    let baselines = baselines(&session);
    if let (Err(failure), true) = (session.plan(BuildId::new(0)), baselines.is_empty()) {
        return Ok(Err(Mistake::Unsupported(failure.detail)));
    }
    let earlier = baselines.iter().find(|&&build| task.sweep.builds[build].is_earlier);
    for &build in baselines.first().into_iter().chain(earlier) {
        if let Some(mistake) =
            Preflight::of(&session, &mut surveyor, build, progress)?.mistake(&session, build)
        {
            return Ok(Err(mistake));
        }
    }
    Ok(Ok(()))
}
