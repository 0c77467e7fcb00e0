//! Reads the figures that a benchmark reports.

mod described;
mod reading;
mod suites;
#[cfg(test)]
mod tests;
mod tools;

pub use reading::{BadOutput, Reading};

use model::limits;
use model::subject::param::{Value, describe};
use model::subject::program::{BENCHMARK, Benchmark, Metric};
use model::subject::reader::{Reader, Tool};
use model::sweep::runs::Usage;
use reading::{Readings, failed};

/// `streams` are standard output and standard error, or the file that `read` names and nothing.
pub fn read(benchmark: &Benchmark, usage: Usage, streams: [&str; 2]) -> Readings {
    let mut readings = match &benchmark.read {
        None => vec![Reading {
            by_cpu: Some(usage.cpu_ns.max(1.0)).filter(|_| benchmark.metric == Metric::Time),
            ..Reading::new(&[], benchmark.metric.into(), Ok(measured(benchmark.metric, usage)?))
        }],
        Some(reader) => reported(reader, streams)?,
    };
    match readings.len() {
        0 => return Err(BadOutput::NoFigure),
        1..=limits::FIGURES => {}
        _ => return Err(BadOutput::TooManyFigures),
    }
    for Reading { params, quantity, value, .. } in &mut readings {
        params.shift_insert(0, BENCHMARK.to_owned(), Value::Text(benchmark.name.clone()));
        // Costs are stored as 32-bit floats.
        if let Ok(figure) = *value
            && !(1e-18..1e18).contains(&figure)
        {
            let (name, unit) = (describe(params), &quantity.unit);
            *value =
                Err(failed(format!("{name} reported {figure} {unit}, which is no measurement")));
        }
    }
    let is_repeated = |(index, one): &(usize, &Reading)| {
        readings[..*index].iter().any(|earlier| earlier.params == one.params)
    };
    match readings.iter().enumerate().find(is_repeated) {
        Some((_, one)) => Err(BadOutput::Repeated(describe(&one.params))),
        None => Ok(readings),
    }
}

fn reported(reader: &Reader, [out, err]: [&str; 2]) -> Readings {
    let both = || format!("{out}\n{err}");
    match reader {
        Reader::Pattern { regex, values, meaning } => {
            described::pattern(regex, values, meaning, &both())
        }
        Reader::Json { json, name, meaning } => {
            let from = |text| described::at_path(json, name.as_deref(), meaning, text);
            from(out).or_else(|why| from(err).map_err(|_| why))
        }
        Reader::Tool(tool) | Reader::ToolInFile { tool, .. } => match tool {
            Tool::Openssl => tools::openssl(out),
            Tool::Bssl => tools::bssl(out),
            Tool::Ab => tools::ab(out),
            Tool::Zstd | Tool::Lz4 => tools::compressor(&both()),
            Tool::GoogleBenchmark => suites::google(out),
            Tool::Pyperf => suites::pyperf(out),
            Tool::Catch2 => suites::catch2(out),
            Tool::Nanobench => suites::nanobench(&both()),
        },
    }
}

fn measured(metric: Metric, usage: Usage) -> Result<f64, BadOutput> {
    match metric {
        Metric::Time => Ok(usage.wall_ns),
        Metric::Cpu => Ok(usage.cpu_ns),
        Metric::Memory => Ok(usage.peak_bytes),
        Metric::Instructions => usage.instructions.ok_or(BadOutput::NoCounter),
    }
}
