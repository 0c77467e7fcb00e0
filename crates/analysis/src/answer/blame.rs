//! Says why a profile has no figure for a program, and blames it only for what it was shown to cause.

use crate::curve::CurvePoint;
use model::sweep::blame::{FLAKY, FOUND_A_BUG};
use model::sweep::diagnostic;
use model::sweep::variant::Status;

/// In order of importance.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Cause {
    /// One of the profile's checks stopped the program.
    Bug,
    /// The profile failed where its baseline did not.
    Profile(Status),
    Baseline(Status),
    /// This benchmark cannot be measured under any profile.
    Benchmark,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Blame {
    pub cause: Cause,
    /// How many points have that cause.
    pub points: u32,
    /// What happened to the first of them.
    pub reason: String,
}

impl Blame {
    pub fn of(points: &[CurvePoint]) -> Option<Self> {
        let all: Vec<(Cause, &str)> = points.iter().filter_map(cause).collect();
        let &(cause, detail) = all.iter().min_by_key(|(cause, _)| *cause)?;
        let points = all.iter().filter(|(other, _)| *other == cause).count() as u32;
        Some(Self { cause, points, reason: reason(detail) })
    }

    /// A phrase that can follow "it". `place` says which benchmarks failed, and is empty if all did.
    pub fn describe(&self, place: &str) -> String {
        let reason = &self.reason;
        match self.cause {
            Cause::Bug => format!("stopped what looks like a bug in the program{place}: {reason}"),
            Cause::Profile(status) => format!("{}{place}: {reason}", status.in_words()),
            Cause::Baseline(status) => {
                format!("was not compared{place}, as its baseline {}: {reason}", status.in_words())
            }
            Cause::Benchmark => format!("has no verdict{place}, as {reason}"),
        }
    }
}

fn cause(point: &CurvePoint) -> Option<(Cause, &str)> {
    let own_detail = point.failure.as_ref().map_or("", |failure| &failure.detail);
    let (cause, detail) = match (point.status, &point.baseline_failure) {
        (Status::Skipped, _) | (Status::Ok, None) => return None,
        (Status::Unsupported, Some(baseline)) if own_detail.ends_with(&baseline.detail) => {
            (Cause::Baseline(baseline.status), &*baseline.detail)
        }
        (_, None) if own_detail.starts_with(FOUND_A_BUG) => {
            (Cause::Bug, &own_detail[FOUND_A_BUG.len()..])
        }
        (status, None) | (status @ Status::Unsupported, _) => (Cause::Profile(status), own_detail),
        (_, Some(baseline)) => (Cause::Baseline(baseline.status), &*baseline.detail),
    };
    let is_the_benchmarks_fault =
        detail.starts_with(FLAKY) || cause == Cause::Baseline(Status::Unsupported);
    Some((if is_the_benchmarks_fault { Cause::Benchmark } else { cause }, detail))
}

/// A failure's first line. An exit status says little, so the most useful line of the log is added.
fn reason(detail: &str) -> String {
    let (first, log) = detail.split_once('\n').unwrap_or((detail, ""));
    let first = first.trim_end_matches('.');
    // An earlier release stored a build's command lines too.
    let log = if first.contains("the build ") {
        diagnostic::of_build(log)
    } else {
        diagnostic::without_commands(log)
    };
    let mut lines = log.lines();
    let error = lines.clone().find(|line| line.contains("error") || line.contains("undefined"));
    match error.or(lines.next_back()) {
        Some(line) if first.trim_end_matches(char::is_numeric).ends_with("exited with status ") => {
            format!("{first} ({})", line.trim())
        }
        _ => first.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::reason;

    #[test]
    fn an_exit_status_comes_with_the_diagnostic_and_never_with_a_command_line() {
        let log =
            "the build exited with status 2\ncc -Werror -DKEY=hunter2 a.c\na.c:1:1: error: no";
        assert_eq!(reason(log), "the build exited with status 2 (a.c:1:1: error: no)");
    }
}
