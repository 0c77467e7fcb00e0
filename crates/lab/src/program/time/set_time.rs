//! Recognises work that is bounded by time and not by amount, whose time shows no cost.
//!
//! The stopwatch steals half of a run's time, by every clock. A set amount of work then needs as
//! much time of its own as before, and work that stops by a clock makes do with half.

use crate::Result;
use crate::program::shell::{Tracing, Tried};
use crate::program::time::judge::Ran;
use crate::program::time::{figures, repeat};
use model::subject::program::{Benchmark, Metric};
use model::subject::reader::{Reader, Tool};
use model::sweep::runs::Failure;
use model::sweep::variant::Status;
use regex::Regex;
use std::sync::LazyLock;

/// The dividing line between needing all of the usual CPU time (1) and making do with half (0.5).
const CUT_SHORT: f64 = 0.75;
/// Time is stolen every millisecond or so, and a shorter run would lose too little.
const SHORTEST_NS: f64 = 5e6;
/// A busy host can mislead either way, so the pairs of runs that show a time limit must outnumber the rest by this many.
const LEAD: usize = 3;

/// Each reads a format that no other has, but for `lz4`, whose reader is that of `zstd`.
const TIMED_TOOLS: [Tool; 9] = [
    Tool::GoogleBenchmark,
    Tool::Catch2,
    Tool::Nanobench,
    Tool::Pyperf,
    Tool::Openssl,
    Tool::Bssl,
    Tool::Ab,
    Tool::Wrk,
    Tool::Zstd,
];

/// Returns the refusal, or how one of these runs failed. `usual` is the run so far that had the most CPU time.
pub fn find(
    benchmark: &Benchmark,
    cpus: usize,
    usual: &Ran,
    mut run: impl FnMut(Tracing) -> Result<Tried<Ran>>,
) -> Result<Option<Failure>> {
    let is_whole_run = benchmark.read.is_none() && benchmark.metric != Metric::Memory;
    // These two do a set amount of work, or say how much they did.
    let has_known_work = matches!(benchmark.tool(), Some(Tool::RedisBenchmark | Tool::Wrk));
    let needs_set_work = is_whole_run || benchmark.times_server() && !has_known_work;
    if !needs_set_work || usual.usage.cpu_ns < SHORTEST_NS {
        return Ok(None);
    }
    let mut usual = usual.clone();
    let mut lead = 0;
    loop {
        let slowed = match run(Tracing::Stealing)? {
            Ok(slowed) => slowed,
            // A benchmark may have a deadline of its own, and fail when it is so slow.
            Err(failure) => return Ok(Some(failure).filter(repeat::is_a_find)),
        };
        if is_cut_short(benchmark, cpus, &usual, &slowed) {
            lead += 1;
        } else if lead > 1 {
            lead -= 1;
        } else {
            return Ok(None);
        }
        if lead == LEAD {
            return Ok(Some(failure(reader(&benchmark.command, &usual, &slowed))));
        }
        usual = match run(Tracing::On)? {
            Ok(fresh) => fresh,
            Err(failure) => return Ok(Some(repeat::flaky(failure))),
        };
    }
}

/// On a busy host a set time on the wall brings varying CPU time, but still ends on time.
fn is_cut_short(benchmark: &Benchmark, cpus: usize, usual: &Ran, slowed: &Ran) -> bool {
    let stolen_ns = slowed.accounts.stolen_ns;
    let does_less = slowed.usage.cpu_ns - stolen_ns < CUT_SHORT * usual.usage.cpu_ns;
    let delay_ns = (slowed.usage.wall_ns - usual.usage.wall_ns).abs();
    let least_delay_ns = (1.0 - CUT_SHORT) * stolen_ns / cpus as f64;
    let ends_on_time =
        benchmark.metric == Metric::Time && benchmark.read.is_none() && delay_ns < least_delay_ns;
    stolen_ns > 0.0 && (does_less || ends_on_time)
}

/// `reader` is what to give `--read`, if that can be told.
pub fn failure(reader: Option<String>) -> Failure {
    let advice = match reader {
        Some(reader) => format!("compare its own figure with --read {}", shell_words::quote(&reader)),
        None => "have it print how much it did and compare that with --read, or give it a set amount of work".to_owned(),
    };
    let reason =
        "the benchmark runs for a set time, so a slower build does less and takes no longer";
    Failure::new(Status::Unsupported, format!("{reason}; {advice}"))
}

fn reader(command: &str, usual: &Ran, slowed: &Ran) -> Option<String> {
    let tool = TIMED_TOOLS.into_iter().find(|&tool| {
        let benchmark = Benchmark { read: Some(Reader::Tool(tool)), ..Default::default() };
        let readings = figures::read(&benchmark, usual.usage, [&usual.printed, ""]);
        readings.is_ok_and(|all| all.iter().any(|reading| reading.value.is_ok()))
    });
    let tool = tool
        .map(|tool| if tool == Tool::Zstd && command.contains("lz4") { Tool::Lz4 } else { tool });
    tool.map(|tool| tool.to_string()).or_else(|| pattern(&usual.printed, &slowed.printed))
}

/// A reader for the first number that clearly changed when time was stolen, by the word beside it.
fn pattern(usual: &str, slowed: &str) -> Option<String> {
    static PATTERNS: LazyLock<[Regex; 3]> = LazyLock::new(|| {
        [r"\b\d+(\.\d+)?", r"([A-Za-z][\w/]*)[:=] *$", r"^ ?([A-Za-z][\w/]*)"]
            .map(|pattern| Regex::new(pattern).expect("tested to parse"))
    });
    let [number, label, unit] = &*PATTERNS;
    for (before, after) in number.find_iter(usual).zip(number.find_iter(slowed)) {
        let ratio = after.as_str().parse::<f64>().ok()? / before.as_str().parse::<f64>().ok()?;
        if ratio.is_nan() || (CUT_SHORT..1.0 / CUT_SHORT).contains(&ratio) {
            continue;
        }
        let (regex, unit) = if let Some(found) = label.captures(&usual[..before.start()]) {
            (format!("{} *([0-9.]+)", found[0].trim_end()), found[1].to_owned())
        } else if let Some(found) = unit.captures(&usual[before.end()..]) {
            (format!("([0-9.]+){}", &found[0]), found[1].to_owned())
        } else {
            ("^([0-9.]+)".to_owned(), "units".to_owned())
        };
        let direction = if ratio < 1.0 { "higher" } else { "lower" };
        return Some(format!(r#"{{regex="{regex}",unit="{unit}",direction="{direction}"}}"#));
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ran(wall_ns: f64, cpu_ns: f64, stolen_ns: f64) -> Ran {
        let mut ran = Ran::default();
        (ran.usage.wall_ns, ran.usage.cpu_ns) = (wall_ns, cpu_ns);
        ran.accounts.stolen_ns = stolen_ns;
        ran
    }

    #[test]
    fn work_on_many_cores_is_not_taken_to_end_on_time() {
        let benchmark = Benchmark::default();
        assert!(!is_cut_short(&benchmark, 8, &ran(1.0, 8.0, 0.0), &ran(2.0, 16.0, 8.0)));
        assert!(is_cut_short(&benchmark, 8, &ran(1.0, 8.0, 0.0), &ran(1.0, 8.0, 4.0)));
    }

    #[test]
    fn the_advised_reader_takes_the_figure_that_follows_the_speed() {
        assert_eq!(
            pattern("2 s for 900 rounds 17", "2 s for 420 rounds 5").unwrap(),
            r#"{regex="([0-9.]+) rounds",unit="rounds",direction="higher"}"#
        );
        assert_eq!(
            pattern("threads=1 latency=3.5", "threads=1 latency=7.1").unwrap(),
            r#"{regex="latency= *([0-9.]+)",unit="latency",direction="lower"}"#
        );
        assert_eq!(pattern("done 1", "done 1"), None);
    }
}
