//! Counts the calls of each function in one run of a benchmark, in a build apart from the timed ones.

use crate::program::build::copy::BuiltCopy;
use crate::program::build::relink::Linker;
use crate::program::code::symbols;
use crate::program::session::Session;
use crate::program::time::run::BenchmarkRun;
use crate::{Doing, Error, Result};
use machine_code::inspect::functions::Function;
use machine_code::inspect::image::Image;
use machine_code::x86;
use model::ids::BenchmarkId;
use model::subject::program::Benchmark;
use model::sweep::build::Recipe;
use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::Path;

/// Each function's calls, under its key from [`symbols`].
pub type Counts = HashMap<(String, usize), u64>;

pub fn is_possible(recipe: &Recipe) -> bool {
    let conflicts = [x86::FLAG_32_BIT, "-flto", "-pg"];
    !recipe.cflags.iter().any(|flag| conflicts.iter().any(|prefix| flag.starts_with(prefix)))
}

/// The counts of each of `binaries`, in a copy that was built for counting. `None` if they cannot be had.
pub fn count(
    session: &Session<'_>,
    copy: &BuiltCopy,
    benchmark: BenchmarkId,
    binaries: &[String],
) -> Result<Option<Vec<Counts>>> {
    let shell = &session.shell;
    let scratch_dir = &shell.scratch_dir;
    let folder = tempfile::tempdir_in(scratch_dir.folder()).doing("make a temporary folder")?;
    let usual = &session.program.benchmark[benchmark];
    // Counting slows every call.
    let slower = Benchmark { timeout: 10.0 * usual.timeout, ..usual.clone() };
    let environment = vec![("COALMINE_COUNTS", folder.path().into())];
    let run = BenchmarkRun {
        shell,
        copy,
        benchmark: &slower,
        command: &slower.command,
        environment,
        launch: Default::default(),
        cflags: &[],
        habits: Default::default(),
        cores: shell.lease.cores.timing_on(usize::MAX),
        tracing: Default::default(),
        scratch: None,
    };
    if copy.setups[benchmark].is_some() || run.run()?.is_err() {
        return Ok(None);
    }
    let linker = Linker::of(copy);
    let mut all = Vec::new();
    let mut tables = HashSet::new();
    for name in binaries {
        let Some(link) = linker.link_of(&copy.original(name)).filter(|link| !link.has_lto()) else {
            return Ok(None);
        };
        let output = folder.path().join("binary");
        link.again(&output, scratch_dir)?.map_err(Error::failed)?;
        let bytes = std::fs::read(&output).doing("read what was linked")?;
        let image = Image::parse(&bytes).map_err(Error::failed)?;
        // Binaries whose hooks lie at one offset share their counters, which cannot be told apart.
        let table = table_of(&image).filter(|&table| tables.insert(table));
        match table.and_then(|table| read_counts(&image, &folder.path().join(table.to_string()))) {
            Some(counts) => all.push(counts),
            None => return Ok(None),
        }
    }
    Ok(Some(all))
}

/// A binary's file of counters is named after the offset of its hook.
fn table_of(image: &Image<'_>) -> Option<u64> {
    let hook = image.functions.iter().find(|function| function.name == Some(x86::ENTRY_HOOK))?;
    Some(hook.address - image.base())
}

/// `runtime/x86/count.c` describes the file. A binary that this run did not load has none.
fn read_counts(image: &Image<'_>, file: &Path) -> Option<Counts> {
    let base = image.base();
    let Ok(table) = File::open(file) else {
        return Some(Counts::new());
    };
    let mut by_address = HashMap::new();
    for function in image.own_functions().filter(|function| !function.is_part) {
        by_address.insert(function.address, read_calls(&table, function, base)?);
    }
    // Of several symbols for one function, only the first gets its calls.
    let counts = symbols(&image.file)
        .filter_map(|(symbol, address)| Some((symbol, by_address.remove(&address)?)));
    Some(counts.collect())
}

/// Adds up the counters of the addresses to which a function's entry hook can return.
fn read_calls(table: &File, function: &Function<'_>, base: u64) -> Option<u64> {
    let offset = function.address - base;
    let start = offset + x86::ENTRY_HOOK_RETURNS.start();
    let end = offset + (function.bytes.len() as u64).min(*x86::ENTRY_HOOK_RETURNS.end());
    let mut counters = vec![0; 8 * (end / 4 + 1).saturating_sub(start / 4) as usize];
    table.read_exact_at(&mut counters, start / 4 * 8).ok()?;
    Some(counters.as_chunks().0.iter().map(|bytes| u64::from_le_bytes(*bytes)).sum())
}
