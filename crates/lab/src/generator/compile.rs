//! Compiles many points at once, and narrows a failure down to the points that cause it.

use crate::harness::unit::{self, Source};
use crate::os::cores;
use crate::toolchain::tool::Tool;
use crate::{Built, Result};
use machine_code::elf::ObjectFile;
use machine_code::inspect::Code;
use std::collections::HashMap;

/// An object file with some of a chunk's points.
#[derive(Clone, Debug)]
pub struct Unit {
    pub object: String,
    /// In the order of its entries.
    pub points: Vec<u32>,
    /// The size in memory of its code and data.
    pub bytes: u64,
    pub alignment: u64,
}

/// A chunk's points under one recipe.
#[derive(Debug, Default)]
pub struct Compiled {
    pub units: Vec<Unit>,
    pub code: HashMap<u32, Built<Code>>,
}

/// Bounds the time and memory of one compiler run.
const MOST_SOURCE_BYTES: usize = 512 << 10;

/// Compiles each tool's sources, on all cores. With a tool's harness object, points that would not
/// link are found too.
pub fn compile_all(work: &[(Tool<'_>, Vec<&Source>, Option<&str>)]) -> Result<Vec<Compiled>> {
    let parts_each = cores::count().div_ceil(work.len().max(1));
    let mut parts = Vec::new();
    for (index, (_, sources, _)) in work.iter().enumerate() {
        let bytes: usize = sources.iter().map(|source| source.text.len()).sum();
        let count = parts_each.max(bytes.div_ceil(MOST_SOURCE_BYTES));
        parts
            .extend(sources.chunks(sources.len().div_ceil(count).max(1)).map(|part| (index, part)));
    }
    let results = cores::map(&parts, |&(index, sources)| {
        let mut compiled = Compiled::default();
        narrow(&work[index].0, sources, work[index].2, &mut compiled).map(|()| compiled)
    });
    let mut all: Vec<Compiled> = work.iter().map(|_| Compiled::default()).collect();
    for ((index, _), part) in parts.iter().zip(results) {
        let part = part?;
        all[*index].units.extend(part.units);
        all[*index].code.extend(part.code);
    }
    Ok(all)
}

fn narrow(
    tool: &Tool<'_>,
    sources: &[&Source],
    harness: Option<&str>,
    into: &mut Compiled,
) -> Result<()> {
    // Eight parts and not two, because a mistake in a generator usually fails every point.
    const PARTS: usize = 8;
    match (attempt(tool, sources, harness)?, sources) {
        (Ok((unit, code)), _) => {
            into.code.extend(unit.points.iter().copied().zip(code.into_iter().map(Ok)));
            into.units.push(unit);
        }
        (Err(log), [source]) => drop(into.code.insert(source.point, Err(log))),
        (Err(_), _) => {
            for part in sources.chunks(sources.len().div_ceil(PARTS)) {
                narrow(tool, part, harness, into)?;
            }
        }
    }
    Ok(())
}

fn attempt(
    tool: &Tool<'_>,
    sources: &[&Source],
    harness: Option<&str>,
) -> Result<Built<(Unit, Vec<Code>)>> {
    let inspected = tool.compile(&unit::text(sources))?.and_then(|name| {
        let bytes = tool.scratch_dir.read(&name)?;
        let object = ObjectFile::parse(&bytes)?;
        let points: Vec<u32> = sources.iter().map(|source| source.point).collect();
        let code = points
            .iter()
            .map(|&point| Code::of(&object, &unit::subject_name(point)))
            .collect::<Result<_, _>>()?;
        let unit = Unit {
            object: name,
            points,
            bytes: object.size_in_memory,
            alignment: object.code_alignment,
        };
        Ok((unit, code, object.needs_libraries))
    });
    let (unit, code, needs_libraries) = match inspected {
        Ok(inspected) => inspected,
        Err(log) => return Ok(Err(log)),
    };
    if needs_libraries && let Some(harness) = harness {
        match tool.link(&[harness.to_owned(), unit.object.clone()])? {
            Ok((executable, _)) => tool.scratch_dir.remove(&executable),
            Err(log) => return Ok(Err(log)),
        }
    }
    Ok(Ok((unit, code)))
}
