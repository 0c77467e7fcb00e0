//! Counts instructions and cache misses: by the hardware where the host allows, else by valgrind.

use crate::Result;
use crate::generator::explain::side::{BuiltSide, ran};
use crate::harness::runner::Turn;
use crate::os::{cores, path};
use model::jobs::explain::Counts;
use model::limits;
use std::collections::HashMap;

/// Fills in each side's counts, and says where they came from.
pub fn count(sides: &mut [BuiltSide<'_>], call_ns: &[f64]) -> Result<String> {
    let calls = (1e5 / call_ns[0].max(1.0)).ceil().min(1000.0) as u32;
    let real =
        sides.iter().map(|built| by_hardware(built, calls)).collect::<Result<Option<Vec<_>>>>()?;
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
    sides
        .iter_mut()
        .zip(counts.into_iter().flatten())
        .for_each(|(built, counts)| built.side.counts = Some(counts));
    Ok(note.to_owned())
}

fn by_hardware(built: &BuiltSide<'_>, calls: u32) -> Result<Option<Counts>> {
    let [instructions, l1_data_misses, last_level_misses] =
        ran(built.runner(&built.program()?).events(0, calls)?)?;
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
    let scratch_dir = built.tool.scratch_dir;
    let totals = |calls: u32| -> Result<Option<HashMap<String, f64>>> {
        let file = scratch_dir.name("cachegrind", ".out");
        let stack = crate::os::process::stack_available(limits::STACK).0;
        let options = [
            "--tool=cachegrind",
            "--cache-sim=yes",
            &format!("--main-stacksize={stack}"),
            &format!("--cachegrind-out-file={file}"),
        ];
        let mut runner =
            built.runner(&program).unpinned().under(["valgrind"].into_iter().chain(options));
        let has_run =
            runner.sample(0, Turn { stride: 1, calls, samples: 1, stack_offsets: &[0] })?.is_ok();
        runner.finish()?;
        Ok(scratch_dir
            .read(&file)
            .ok()
            .filter(|_| has_run)
            .and_then(|text| summary(&String::from_utf8_lossy(&text))))
    };
    let Some((short, long)) = totals(calls)?.zip(totals(2 * calls)?) else { return Ok(None) };
    // A turn makes its calls twice: once to warm up.
    let each = |events: &[&str]| {
        let more: Option<f64> =
            events.iter().map(|&event| Some(long.get(event)? - short.get(event)?)).sum();
        more.map(|more| (more / f64::from(2 * calls)).max(0.0))
    };
    let l1_data_misses = each(&["D1mr", "D1mw"]);
    let last_level_misses = each(&["ILmr", "DLmr", "DLmw"]);
    Ok(each(&["Ir"]).map(|instructions| Counts {
        simulated: true,
        instructions: instructions.round(),
        l1_data_misses,
        last_level_misses,
    }))
}

fn summary(text: &str) -> Option<HashMap<String, f64>> {
    let words =
        |key: &str| text.lines().find_map(|line| line.strip_prefix(key)).map(str::split_whitespace);
    words("events:")?
        .zip(words("summary:")?)
        .map(|(event, total)| Some((event.to_owned(), total.parse().ok()?)))
        .collect()
}
