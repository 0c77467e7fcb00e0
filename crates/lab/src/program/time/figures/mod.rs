//! Reads the figures that a benchmark reports.

mod described;
mod load;
mod reading;
mod suites;
#[cfg(test)]
mod tests;
mod tools;

pub use reading::{BadOutput, Reading};

use model::limits;
use model::subject::param::{Value, describe};
use model::subject::program::{BENCHMARK, Benchmark, Direction, Metric, Quantity, SERVER_CPU};
use model::subject::reader::{FIGURE, Reader, Tool};
use model::sweep::runs::Usage;
use reading::{Readings, failed};

/// `streams` are standard output and standard error, or the file that `read` names and nothing.
pub fn read(benchmark: &Benchmark, usage: Usage, streams: [&str; 2]) -> Readings {
    let mut readings = match &benchmark.read {
        None => vec![Reading {
            by_cpu: (benchmark.metric == Metric::Time).then_some(usage.cpu_ns.max(1.0)),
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
    for (index, reading) in readings.iter().enumerate() {
        if readings[..index].iter().any(|earlier| earlier.params == reading.params) {
            return Err(BadOutput::Repeated(describe(&reading.params)));
        }
    }
    Ok(readings)
}

/// A server's CPU time for a run's work. `wrk` runs for a set time, so its work is one request.
pub fn of_server(benchmark: &Benchmark, cpu_ns: f64, output: &str) -> Reading {
    let requests =
        if benchmark.tool() == Some(Tool::Wrk) { load::wrk_requests(output) } else { None };
    let quantity = Quantity::new(SERVER_CPU, "ns", Direction::Lower);
    let value = cpu_ns.max(1.0) / requests.unwrap_or(1.0).max(1.0);
    let mut reading = Reading::new(&[(FIGURE, SERVER_CPU)], quantity, Ok(value));
    reading.params.shift_insert(0, BENCHMARK.to_owned(), Value::Text(benchmark.name.clone()));
    reading
}

fn reported(reader: &Reader, [out, err]: [&str; 2]) -> Readings {
    match reader {
        Reader::Pattern { regex, values, meaning } => {
            described::pattern(regex, values, meaning, &format!("{out}\n{err}"))
        }
        Reader::Json { json, name, meaning } => {
            let name = name.as_deref();
            described::at_path(json, name, meaning, out)
                .or_else(|why| described::at_path(json, name, meaning, err).map_err(|_| why))
        }
        Reader::Tool(tool) | Reader::ToolInFile { tool, .. } => match tool {
            Tool::Openssl => tools::openssl(out),
            Tool::Bssl => tools::bssl(out),
            Tool::Ab => load::ab(out),
            Tool::RedisBenchmark => load::redis(out),
            Tool::Wrk => load::wrk(out),
            Tool::Zstd | Tool::Lz4 => tools::compressor(&format!("{out}\n{err}")),
            Tool::GoogleBenchmark => suites::google(out),
            Tool::Pyperf => suites::pyperf(out),
            Tool::Catch2 => suites::catch2(out),
            Tool::Nanobench => suites::nanobench(&format!("{out}\n{err}")),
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
