//! Counts instructions and cache misses: by the hardware where the host allows, else by valgrind.

use crate::Result;
use crate::generator::explain::side::{BuiltSide, ran};
use crate::generator::link::Executable;
use crate::harness::runner::Turn;
use crate::os::cores::{self, Cores};
use crate::os::{path, process};
use model::jobs::explain::Counts;
use model::limits;
use std::collections::HashMap;

/// Fills in each side's counts, and says where they came from.
pub fn count(sides: &mut [BuiltSide<'_>], call_ns: &[f64], cores: &Cores) -> Result<String> {
    let calls = (1e5 / call_ns[0].max(1.0)).ceil().min(1000.0) as u32;
    let real = sides
        .iter()
        .map(|built| by_hardware(built, calls, cores))
        .collect::<Result<Option<Vec<_>>>>()?;
    let (counts, note) = match real {
        Some(counts) => (Some(counts), "Counts are from hardware counters."),
        None if path::locate("valgrind").is_none() => (
            None,
            "There are no counts: this host has no hardware counters; install valgrind to simulate them.",
        ),
        None => match cores::map(sides, |built| by_valgrind(built, calls))
            .into_iter()
            .collect::<Result<Option<Vec<_>>>>()?
        {
            Some(counts) => (
                Some(counts),
                "Counts are simulated by valgrind, as this host has no hardware counters.",
            ),
            None => (
                None,
                "There are no counts: this host has no hardware counters, and valgrind cannot run this code.",
            ),
        },
    };
    for (built, counts) in sides.iter_mut().zip(counts.into_iter().flatten()) {
        built.side.counts = Some(counts);
    }
    Ok(note.to_owned())
}

fn by_hardware(built: &BuiltSide<'_>, calls: u32, cores: &Cores) -> Result<Option<Counts>> {
    let [instructions, l1_data_misses, last_level_misses] =
        ran(built.runner(&built.program()?).pinned(cores).events(0, calls)?)?;
    Ok(instructions.filter(|&count| count > 0.0).map(|instructions| Counts {
        simulated: false,
        instructions,
        l1_data_misses,
        last_level_misses,
    }))
}

/// The difference between two runs of different length, which leaves out starting up.
fn by_valgrind(built: &BuiltSide<'_>, calls: u32) -> Result<Option<Counts>> {
    let program = built.program()?;
    let short = cachegrind_totals(built, &program, calls)?;
    let long = cachegrind_totals(built, &program, 2 * calls)?;
    let Some((short, long)) = short.zip(long) else { return Ok(None) };
    // A turn makes its calls twice: once to warm up.
    let extra_calls = f64::from(2 * calls);
    let mut per_call = Totals::new();
    for (event, total) in long {
        if let Some(before) = short.get(&event) {
            per_call.insert(event, (total - before) / extra_calls);
        }
    }
    Ok(sum_of(&per_call, &["Ir"]).map(|instructions| Counts {
        simulated: true,
        instructions: instructions.round(),
        l1_data_misses: sum_of(&per_call, &["D1mr", "D1mw"]),
        last_level_misses: sum_of(&per_call, &["ILmr", "DLmr", "DLmw"]),
    }))
}

/// Counts by the name of cachegrind's event.
type Totals = HashMap<String, f64>;

fn sum_of(totals: &Totals, events: &[&str]) -> Option<f64> {
    let sum: Option<f64> = events.iter().map(|&event| totals.get(event)).sum();
    sum.map(|sum| sum.max(0.0))
}

/// `None` if valgrind cannot run the program.
fn cachegrind_totals(
    built: &BuiltSide<'_>,
    program: &Executable,
    calls: u32,
) -> Result<Option<Totals>> {
    let scratch_dir = built.tool.scratch_dir;
    let file = scratch_dir.name("cachegrind", ".out");
    let stack = process::stack_available(limits::STACK).0;
    let launcher = [
        "valgrind",
        "--tool=cachegrind",
        "--cache-sim=yes",
        &format!("--main-stacksize={stack}"),
        &format!("--cachegrind-out-file={file}"),
    ];
    let mut runner = built.runner(program).under(launcher);
    let sampled = runner.sample(0, Turn { stride: 1, calls, samples: 1, stack_offsets: &[0] })?;
    runner.finish()?;
    match (sampled, scratch_dir.read(&file)) {
        (Ok(_), Ok(text)) => Ok(parse_summary(&String::from_utf8_lossy(&text))),
        _ => Ok(None),
    }
}

fn parse_summary(text: &str) -> Option<Totals> {
    let events = text.lines().find_map(|line| line.strip_prefix("events:"))?;
    let totals = text.lines().find_map(|line| line.strip_prefix("summary:"))?;
    events
        .split_whitespace()
        .zip(totals.split_whitespace())
        .map(|(event, total)| Some((event.to_owned(), total.parse().ok()?)))
        .collect()
}
