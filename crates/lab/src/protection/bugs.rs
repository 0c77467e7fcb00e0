//! Runs each bug and its correct twin under a profile.

use crate::harness::launch::Launch;
use crate::os::process::Finished;
use crate::os::workshop::excerpt;
use crate::protection::run;
use crate::runtime::piece;
use crate::toolchain::tool::Tool;
use crate::{BuildLog, Built, Result, runtime, x86};
use model::jobs::detect::{Bug, BugOutcome};
use std::os::unix::process::ExitStatusExt;
use std::sync::LazyLock;

const STAGE: &str = piece!("bugs/", "stage.c").1;
const SOURCE: &str = piece!("bugs/", "bugs.c").1;

/// As in `stage.h`.
const HARMFUL: i32 = 70;
const NOT_STAGED: i32 = 71;

pub static BUGS: LazyLock<Vec<Bug>> = LazyLock::new(|| {
    let heading = regex::Regex::new(r#"(?m)^BUG\((\w+), (\w+), "(.+?)"\)"#).expect("it is sound");
    let bug = |found: regex::Captures<'_>| Bug {
        name: found[1].replace('_', "-"),
        about: found[3].to_owned(),
        crash_stops_it: &found[2] == "CRASH_STOPS",
    };
    heading.captures_iter(SOURCE).map(bug).collect()
});

/// Words that each protection says when it finds something.
const REPORTS: [(&str, &str); 6] = [
    ("stack smashing detected", "canary"),
    ("buffer overflow detected", "fortify"),
    ("return address changed", "return stack"),
    ("ERROR: AddressSanitizer", "asan"),
    ("runtime error:", "ubsan"),
    ("malloc(): ", "malloc"),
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

/// Builds and runs every bug, and gives what became of each, in the order of [`BUGS`].
pub fn play(tool: &Tool<'_>) -> Result<Built<Vec<Observed>>> {
    let entry = |bug: &Bug| format!("{{\"{}\", {}}},", bug.name, bug.name.replace('-', "_"));
    let list = format!("#define COALMINE_BUGS {}\n", String::from_iter(BUGS.iter().map(entry)));
    let whole = |source: &str| {
        runtime::with_headers(
            &runtime::with_headers(source, &[piece!("bugs/", "stage.h")]),
            &x86::HEADERS,
        )
    };
    let stage = || {
        tool.compile_own(
            &tool.recipe.harness_cflags,
            &(whole(STAGE) + crate::toolchain::pieces::GLOBAL_GUARD.1),
        )
    };
    let key = format!("stage {:?} {:?}", tool.compiler.command, tool.recipe.harness_cflags);
    let linked = match (tool.workshop.once(key, stage)?, tool.compile(&(list + &whole(SOURCE)))?) {
        (Ok(stage), Ok(bugs)) => tool.link(&[stage, bugs])?,
        (Err(log), _) | (_, Err(log)) => Err(log),
    };
    let executable = match linked {
        Ok((executable, _)) => executable,
        Err(log) => return Ok(Err(BuildLog(format!("the bugs do not build: {log}")))),
    };
    let launch = Launch::of(&tool.recipe.added)?;
    let observe = |bug: &Bug| {
        let run = |which| run::run(tool, &launch, &executable, &[&bug.name, which]);
        let twin = run("twin")?;
        let unknown = |twin_clean, detail| Observed {
            outcome: None,
            by: None,
            twin_clean,
            detail: Some(detail),
        };
        Ok(match outcome_of(&twin) {
            Ok((BugOutcome::Neutralised, _)) => match outcome_of(&run("bug")?) {
                Ok((outcome, by)) => {
                    Observed { outcome: Some(outcome), by, twin_clean: true, detail: None }
                }
                Err(why) => unknown(true, why.to_string()),
            },
            Ok((outcome, by)) => unknown(
                false,
                format!("its correct twin was {outcome} ({})", by.unwrap_or(excerpt(&twin.output))),
            ),
            Err(why) => unknown(false, format!("its correct twin {why}")),
        })
    };
    let observed = BUGS.iter().map(observe).collect::<Result<_>>()?;
    tool.workshop.remove(&executable);
    Ok(Ok(observed))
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
