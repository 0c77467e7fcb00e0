//! Runs each bug and its correct twin under a profile.

use crate::harness::launch::Launch;
use crate::os::process::Finished;
use crate::os::scratch_dir::excerpt;
use crate::protection::run;
use crate::runtime::piece;
use crate::toolchain::tool::Tool;
use crate::{BuildLog, Built, Result, runtime, x86};
use model::jobs::detect::{Bug, BugOutcome};
use std::os::unix::process::ExitStatusExt;
use std::sync::LazyLock;

const STAGE: &str = piece!("bugs/", "stage.c").1;
const IN_C: &str = piece!("bugs/", "bugs.c").1;
const IN_CXX: &str = piece!("bugs/", "bugs.cc").1;

/// As in `stage.h`.
const HARMFUL: i32 = 70;
const NOT_STAGED: i32 = 71;

pub static BUGS: LazyLock<Vec<Bug>> = LazyLock::new(|| [IN_C, IN_CXX].map(bugs_in).concat());

fn bugs_in(source: &str) -> Vec<Bug> {
    let heading = regex::Regex::new(r#"(?m)^BUG\((\w+), (\w+), "(.+?)"\)"#).expect("it is sound");
    let bug = |found: regex::Captures<'_>| Bug {
        name: found[1].replace('_', "-"),
        about: found[3].to_owned(),
        crash_stops_it: &found[2] == "CRASH_STOPS",
    };
    heading.captures_iter(source).map(bug).collect()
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
fn whole(source: &str) -> String {
    let entry = |bug: Bug| format!("{{\"{}\", {}}},", bug.name, bug.name.replace('-', "_"));
    let list: String = bugs_in(source).into_iter().map(entry).collect();
    let staged = runtime::with_headers(source, &[piece!("bugs/", "stage.h")]);
    format!("#define COALMINE_BUGS {list}\n{}", runtime::with_headers(&staged, &x86::HEADERS))
}

/// Builds and runs every bug, and gives what became of each, in the order of [`BUGS`].
pub fn play(tool: &Tool<'_>) -> Result<Built<Vec<Observed>>> {
    let refuse = |log| Ok(Err(BuildLog(format!("the bugs do not build: {log}"))));
    let stage = || {
        tool.compile_own(
            &tool.recipe.harness_cflags,
            &(whole(STAGE) + crate::toolchain::pieces::GLOBAL_GUARD.1),
        )
    };
    let key = format!("stage {:?} {:?}", tool.compiler.command, tool.recipe.harness_cflags);
    let objects = match (tool.scratch_dir.once(key, stage)?, tool.compile(&whole(IN_C))?) {
        (Ok(stage), Ok(bugs)) => [stage, bugs],
        (Err(log), _) | (_, Err(log)) => return refuse(log),
    };
    let mut observed = match tool.link(&objects)? {
        Ok((executable, _)) => observe_all(tool, IN_C, &executable)?,
        Err(log) => return refuse(log),
    };
    observed.extend(match tool.build_cxx(&whole(IN_CXX), &objects[..1])? {
        Ok([_, executable]) => observe_all(tool, IN_CXX, &executable)?,
        Err(log) => {
            let why = format!("C++ does not build: {}", log.0.lines().next().unwrap_or_default());
            bugs_in(IN_CXX).iter().map(|_| Observed::unknown(true, why.clone())).collect()
        }
    });
    Ok(Ok(observed))
}

fn observe_all(tool: &Tool<'_>, source: &str, executable: &str) -> Result<Vec<Observed>> {
    let launch = Launch::of_recipe(tool.recipe)?;
    let observe = |bug: Bug| {
        let run = |which| run::run(tool, &launch, executable, &[&bug.name, which]);
        let twin = run("twin")?;
        Ok(match outcome_of(&twin) {
            Ok((BugOutcome::Neutralised, _)) => match outcome_of(&run("bug")?) {
                Ok((outcome, by)) => {
                    Observed { outcome: Some(outcome), by, twin_clean: true, detail: None }
                }
                Err(why) => Observed::unknown(true, why.to_string()),
            },
            Ok((outcome, by)) => Observed::unknown(
                false,
                format!("its correct twin was {outcome} ({})", by.unwrap_or(excerpt(&twin.output))),
            ),
            Err(why) => Observed::unknown(false, format!("its correct twin {why}")),
        })
    };
    let observed = bugs_in(source).into_iter().map(observe).collect();
    tool.scratch_dir.remove(executable);
    observed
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
