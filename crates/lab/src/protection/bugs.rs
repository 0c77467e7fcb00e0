//! Runs each bug and its correct twin under a profile.

use crate::harness::launch::Launch;
use crate::os::process::Finished;
use crate::os::scratch_dir::excerpt;
use crate::protection::run;
use crate::runtime::{self, piece};
use crate::toolchain::pieces::GLOBAL_GUARD;
use crate::toolchain::tool::Tool;
use crate::{BuildLog, Built, Result};
use model::jobs::detect::{Bug, BugOutcome};
use std::os::unix::process::ExitStatusExt;
use std::sync::LazyLock;

const STAGE: &str = piece!("bugs/", "stage.c").1;
const IN_C: &str = piece!("bugs/", "bugs.c").1;
const IN_CXX: &str = piece!("bugs/", "bugs.cc").1;

/// As in `stage.h`.
const HARMFUL: i32 = 70;
const NOT_STAGED: i32 = 71;

pub static BUGS: LazyLock<Vec<Bug>> = LazyLock::new(|| [bugs_in(IN_C), bugs_in(IN_CXX)].concat());

fn bugs_in(source: &str) -> Vec<Bug> {
    let heading = regex::Regex::new(r#"(?m)^BUG\((\w+), (\w+), "(.+?)"\)"#).expect("it is sound");
    heading
        .captures_iter(source)
        .map(|found| Bug {
            name: found[1].replace('_', "-"),
            about: found[3].to_owned(),
            crash_stops_it: &found[2] == "CRASH_STOPS",
        })
        .collect()
}

/// Words that each protection says when it finds something.
const REPORTS: [(&str, &str); 8] = [
    ("stack smashing detected", "canary"),
    ("buffer overflow detected", "fortify"),
    ("return address changed", "return stack"),
    ("ERROR: AddressSanitizer", "asan"),
    ("runtime error:", "ubsan"),
    ("malloc(): ", "malloc"),
    ("Assertion '", "assertion"),
    ("a check trapped", "trap"),
];

/// Why a run says nothing about its bug.
#[derive(Debug, thiserror::Error)]
enum NoOutcome {
    #[error("cannot be staged in this executable")]
    NotStaged,
    #[error("{failure} {output}")]
    Ended { failure: String, output: String },
}

pub struct Observed {
    pub outcome: Option<BugOutcome>,
    pub by: Option<String>,
    pub twin_clean: bool,
    pub detail: Option<String>,
}

impl Observed {
    fn unknown(twin_clean: bool, detail: String) -> Self {
        Self { outcome: None, by: None, twin_clean, detail: Some(detail) }
    }
}

/// A source with its headers, and with the list of its bugs.
fn full_source(source: &str) -> String {
    let list: String = bugs_in(source)
        .iter()
        .map(|bug| format!("{{\"{}\", {}}},", bug.name, bug.name.replace('-', "_")))
        .collect();
    let staged = runtime::with_headers(source, &[piece!("bugs/", "stage.h")]);
    format!(
        "#define COALMINE_BUGS {list}\n{}",
        runtime::with_headers(&staged, &runtime::x86::HEADERS)
    )
}

/// Builds and runs every bug, and gives what became of each, in the order of [`BUGS`].
pub fn play(tool: &Tool<'_>) -> Result<Built<Vec<Observed>>> {
    let key = format!("stage {:?} {:?}", tool.compiler.command, tool.recipe.harness_cflags);
    let stage = tool.scratch_dir.once(key, || {
        tool.compile_own(&tool.recipe.harness_cflags, &(full_source(STAGE) + GLOBAL_GUARD.1))
    })?;
    let objects = match (stage, tool.compile(&full_source(IN_C))?) {
        (Ok(stage), Ok(bugs)) => [stage, bugs],
        (Err(log), _) | (_, Err(log)) => return Ok(Err(not_built(&log))),
    };
    let mut observed = match tool.link(&objects)? {
        Ok((executable, _)) => observe_all(tool, IN_C, &executable)?,
        Err(log) => return Ok(Err(not_built(&log))),
    };
    observed.extend(match tool.build_cxx(&full_source(IN_CXX), &objects[..1])? {
        Ok([_, executable]) => observe_all(tool, IN_CXX, &executable)?,
        Err(log) => {
            let why = format!("C++ does not build: {}", log.0.lines().next().unwrap_or_default());
            bugs_in(IN_CXX).iter().map(|_| Observed::unknown(true, why.clone())).collect()
        }
    });
    Ok(Ok(observed))
}

fn not_built(log: &BuildLog) -> BuildLog {
    BuildLog(format!("the bugs do not build: {log}"))
}

fn observe_all(tool: &Tool<'_>, source: &str, executable: &str) -> Result<Vec<Observed>> {
    let launch = Launch::of_recipe(tool.recipe)?;
    let observed =
        bugs_in(source).iter().map(|bug| observe(tool, &launch, executable, bug)).collect();
    tool.scratch_dir.remove(executable);
    observed
}

/// Runs a bug's correct twin, and then the bug if the twin ran cleanly.
fn observe(tool: &Tool<'_>, launch: &Launch, executable: &str, bug: &Bug) -> Result<Observed> {
    let twin = run::run(tool, launch, executable, &[&bug.name, "twin"])?;
    match outcome_of(&twin) {
        Ok((BugOutcome::Neutralised, _)) => {}
        Ok((outcome, by)) => {
            let by = by.unwrap_or(excerpt(&twin.output));
            return Ok(Observed::unknown(false, format!("its correct twin was {outcome} ({by})")));
        }
        Err(why) => return Ok(Observed::unknown(false, format!("its correct twin {why}"))),
    }
    let finished = run::run(tool, launch, executable, &[&bug.name, "bug"])?;
    Ok(match outcome_of(&finished) {
        Ok((outcome, by)) => {
            Observed { outcome: Some(outcome), by, twin_clean: true, detail: None }
        }
        Err(why) => Observed::unknown(true, why.to_string()),
    })
}

fn outcome_of(finished: &Finished) -> Result<(BugOutcome, Option<String>), NoOutcome> {
    let reports = REPORTS.iter().filter_map(|(words, by)| Some((finished.output.find(words)?, by)));
    if let Some((_, by)) = reports.min() {
        return Ok((BugOutcome::Detected, Some((*by).to_owned())));
    }
    match finished.status.map(|status| (status.code(), status.signal())) {
        Some((Some(0), _)) => Ok((BugOutcome::Neutralised, None)),
        Some((Some(HARMFUL), _)) => Ok((BugOutcome::Missed, None)),
        Some((Some(NOT_STAGED), _)) => Err(NoOutcome::NotStaged),
        Some((_, Some(signal))) if signal != libc::SIGKILL => {
            let name =
                finished.failure.as_deref().and_then(|failure| failure.split(['(', ')']).nth(1));
            Ok((BugOutcome::Crashed, name.map(str::to_owned)))
        }
        _ => Err(NoOutcome::Ended {
            failure: finished.failure.clone().unwrap_or_default(),
            output: excerpt(&finished.output),
        }),
    }
}
