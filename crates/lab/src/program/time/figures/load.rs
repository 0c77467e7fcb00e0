//! The figures of clients that put a load on a server.

use crate::program::time::figures::reading::{BadOutput, Reading, Readings, number};
use regex::Regex;
use std::sync::LazyLock;

const UNIT: &str = "requests/s";

/// The rest of the line that starts with `name`.
fn field<'a>(text: &'a str, name: &str) -> Option<&'a str> {
    text.lines().find_map(|line| Some(line.trim_start().strip_prefix(name)?.trim()))
}

fn first_word(text: &str) -> &str {
    text.split_whitespace().next().unwrap_or_default()
}

/// The rate on the line called `rate`, unless one of the lines in `failures` counts any.
fn checked_rate(tool: &'static str, text: &str, failures: &[&'static str], rate: &str) -> Readings {
    for name in failures {
        if let Some(count) = field(text, name).filter(|count| *count != "0") {
            return Err(BadOutput::FailedRequests { tool, name, count: count.to_owned() });
        }
    }
    let Some(figure) = field(text, rate) else { return Ok(Vec::new()) };
    Ok(vec![Reading::rate(&[], UNIT, number(first_word(figure))?)])
}

pub fn ab(text: &str) -> Readings {
    let failures = ["Failed requests:", "Non-2xx responses:", "Write errors:"];
    checked_rate("ab", text, &failures, "Requests per second:")
}

pub fn wrk(text: &str) -> Readings {
    checked_rate("wrk", text, &["Socket errors:", "Non-2xx or 3xx responses:"], "Requests/sec:")
}

pub fn wrk_requests(text: &str) -> Option<f64> {
    text.lines().find_map(|line| number(line.split_once(" requests in ")?.0).ok())
}

/// `redis-benchmark` and `valkey-benchmark`, in full, with `-q` or with `--csv`.
pub fn redis(text: &str) -> Readings {
    static HEADING: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"^====== (.+) ======$").expect("tested to parse"));
    static RATE: LazyLock<Regex> = LazyLock::new(|| {
        let in_words =
            r"^(?:throughput summary: |(?<test>.+): )?(?<rate>[0-9.]+|inf) requests per second";
        Regex::new(&format!(r#"{in_words}|^"(?<quoted>.+?)","(?<first>[0-9.]+|inf)""#))
            .expect("tested to parse")
    });
    let (mut readings, mut heading) = (Vec::new(), "");
    for line in text.split(['\r', '\n']).map(str::trim) {
        if let Some(name) = HEADING.captures(line).and_then(|found| found.get(1)) {
            heading = name.as_str();
        } else if let Some(found) = RATE.captures(line)
            && let Some(rate) = found.name("rate").or(found.name("first"))
        {
            let test =
                found.name("test").or(found.name("quoted")).map_or(heading, |name| name.as_str());
            readings.push(Reading::rate(&[("case", test)], UNIT, number(rate.as_str())?));
        }
    }
    Ok(readings)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rates(readings: Readings) -> Vec<(String, f64)> {
        let all = readings.unwrap().into_iter();
        all.map(|one| (one.params.values().map(ToString::to_string).collect(), one.value.unwrap()))
            .collect()
    }

    #[test]
    fn redis_gives_the_same_in_each_of_its_formats() {
        let progress = " \rSET: rps=0.0 (overall: -nan) avg_msec=-nan (overall: -nan)\r    \r";
        for text in [
            format!("{progress}SET: 7000.50 requests per second, p50=4.3 msec\n \rMSET (10 keys): 900.00 requests per second\n"),
            format!("{progress}====== SET ======\n  2000 requests completed in 0.24 seconds\n\nSummary:\n  throughput summary: 7000.50 requests per second\n\
                ====== MSET (10 keys) ======\n100.00% <= 1 milliseconds\n900.00 requests per second\n"),
            "\"test\",\"rps\",\"avg_latency_ms\"\n\"SET\",\"7000.50\",\"3.693\"\n\"MSET (10 keys)\",\"900.00\"\n".to_owned(),
        ] {
            assert_eq!(rates(redis(&text)), [("SET".into(), 7000.5), ("MSET (10 keys)".into(), 900.0)]);
        }
    }

    #[test]
    fn wrk_gives_its_rate_and_its_requests_unless_some_failed() {
        let text =
            "  5120 requests in 1.00s, 1.2MB read\nRequests/sec:   5115.20\nTransfer/sec: 1.2MB\n";
        assert_eq!(
            (rates(wrk(text)), wrk_requests(text)),
            (vec![(String::new(), 5115.2)], Some(5120.0))
        );
        for line in [
            "  Non-2xx or 3xx responses: 7",
            "  Socket errors: connect 0, read 7, write 0, timeout 0",
        ] {
            let error = wrk(&format!("{line}\n{text}")).unwrap_err().to_string();
            assert!(error.starts_with("wrk reported") && error.contains('7'), "{error}");
        }
    }
}
