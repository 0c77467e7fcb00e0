//! coalmine's targets for truth, speed and size, each measured beside its reference in one run.
//!
//! `cargo bench` runs them all, and `cargo bench -- truth speed` some. They need an otherwise idle
//! machine. docs/benchmarks.md lists their tools, and has the method and the latest figures.

#![expect(clippy::disallowed_methods, reason = "the references must not share coalmine's code")]

mod accuracy;
mod daemon;
mod functions;
mod intake;
mod intervals;
mod launch;
mod lockstep;
mod pages;
mod protection;
mod real;
mod scale;
mod speed;
mod support;
mod truth;

use std::process::ExitCode;

/// Each prints its figures, and tells whether its targets were met.
type Benchmark = fn() -> bool;

const BENCHMARKS: &[(&str, Benchmark)] = &[
    ("truth", truth::run),
    ("speed", speed::run),
    ("scale", scale::run),
    ("compare", scale::compare),
    ("coverage", accuracy::coverage),
    ("google", accuracy::google),
    ("planted", accuracy::planted),
    ("latency", daemon::latency),
    ("dashboards", daemon::dashboards),
    ("pages", pages::run),
    ("intake", intake::run),
    ("renew", launch::renew),
    ("permute", launch::permute),
    ("lockstep", intervals::run),
    ("lockstep-error", lockstep::error),
    ("lockstep-planted", lockstep::planted),
    ("real", real::run),
    ("cores", intervals::cores),
    ("explain", functions::explain),
    ("trim", functions::trim),
    ("why", functions::why),
    ("checksec", protection::checksec),
    ("paxtest", protection::paxtest),
];

fn main() -> ExitCode {
    let wanted: Vec<String> =
        std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    if let Some(unknown) =
        wanted.iter().find(|word| BENCHMARKS.iter().all(|(name, _)| name != word))
    {
        eprintln!("there is no benchmark `{unknown}`");
        return ExitCode::FAILURE;
    }
    let mut all_met = true;
    for (name, run) in BENCHMARKS
        .iter()
        .filter(|(name, _)| wanted.is_empty() || wanted.iter().any(|word| word == name))
    {
        println!("\n## {name}");
        all_met &= run();
    }
    if all_met { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
