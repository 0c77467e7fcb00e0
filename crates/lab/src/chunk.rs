//! The chunk executor: points in, variants out. It alone takes the machine's lock.

use crate::compile::{self, Compiled, Tool};
use crate::load::Load;
use crate::lock::MachineLock;
use crate::panel::{Member, Panel};
use crate::process::Cancel;
use crate::unit::Source;
use crate::workshop::{Built, Workshop};
use crate::{Result, cores, link, survival};
use model::build::{Build, Compiler, Recipe};
use model::generator::Generator;
use model::method::Method;
use model::param::Point;
use model::plan::Role;
use model::seed::Seed;
use model::spec::Opt;
use model::variant::{Conditions, Outcome, Samples, Status, Variant};
use std::collections::{BTreeSet, HashMap, HashSet};
use std::time::Duration;

/// Some points with all their profiles.
pub struct Chunk<'a> {
    pub generator: &'a Generator,
    pub points: &'a [(u32, Point)],
    pub compilers: &'a [Compiler],
    pub builds: &'a [Build],
    pub method: Method,
    pub timeout: Duration,
    pub seed: Seed,
    /// How many passes a variant needs in all, given its pilot and its baseline's.
    pub passes_needed: &'a (dyn Fn(&Samples, &Samples) -> usize + Sync),
}

#[derive(serde::Serialize, serde::Deserialize)]
pub struct Measured {
    pub variants: Vec<Variant>,
    pub conditions: Conditions,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Progress {
    /// Another measurement holds the machine.
    Waiting,
    /// This share of the chunk is done.
    Working(f64),
}

/// The most that a panel's executables may hold together, which bounds the scratch space.
pub(crate) const LINK_BYTES: u64 = 384 << 20;

pub fn execute(
    chunk: &Chunk<'_>,
    cancel: &Cancel,
    progress: &dyn Fn(Progress),
) -> Result<Measured> {
    let _machine = MachineLock::take(cancel, || progress(Progress::Waiting))?;
    progress(Progress::Working(0.0));
    let mut variants = Vec::new();
    let mut sources = Vec::new();
    for (number, point) in chunk.points {
        match Source::render(chunk.generator, *number, point) {
            Ok(source) => sources.push(source),
            Err(error) => variants.extend((0..chunk.builds.len()).map(|build| Variant {
                point: *number,
                build,
                outcome: Outcome::Failed(Status::BuildFailed),
                frame: None,
                detail: Some(error.to_string()),
            })),
        }
    }
    let mut load = Load::default();
    let mut batches = vec![&sources[..]];
    while let Some(batch) = batches.pop() {
        let before = variants.len() / chunk.builds.len();
        let size = batch.len() as f64;
        let progress = |share: f64| {
            progress(Progress::Working((before as f64 + share * size) / chunk.points.len() as f64))
        };
        match measure(chunk, batch, &Workshop::new(cancel)?, &mut load, &progress)? {
            Some(measured) => variants.extend(measured),
            None => batches.extend(batch.chunks(batch.len().div_ceil(4))),
        }
    }
    Ok(Measured { variants, conditions: load.into() })
}

/// `None` when the points' code and data are too large to be linked together.
fn measure(
    chunk: &Chunk<'_>,
    sources: &[Source],
    workshop: &Workshop,
    load: &mut Load,
    progress: &dyn Fn(f64),
) -> Result<Option<Vec<Variant>>> {
    /// Roughly what share of a chunk's time goes to compiling.
    const COMPILING: f64 = 0.25;
    let tools: Vec<Option<Tool<'_>>> = chunk
        .builds
        .iter()
        .map(|build| {
            Some(Tool {
                compiler: &chunk.compilers[build.compiler],
                recipe: build.recipe()?,
                workshop,
            })
        })
        .collect();
    let harnesses = harnesses(&tools)?;
    let compiled = compile_builds(chunk.builds, &tools, &harnesses, sources)?;
    let lost = optimized_away(chunk.builds, &tools, &compiled, sources)?;
    let member = |index: usize| {
        // A control is its baseline's very objects, linked and timed on their own.
        let build = &chunk.builds[index];
        let compiled =
            compiled.get(&if build.role == Role::Control { build.baseline } else { index });
        Member {
            index,
            build,
            tool: tools[index],
            harness: harnesses.get(&index),
            compiled,
            lost: lost.get(&build.baseline),
        }
    };
    let indices: Vec<usize> = (0..chunk.builds.len()).collect();
    let points: Vec<u32> = sources.iter().map(|source| source.point).collect();
    let panels: Vec<Panel<'_>> = indices
        .chunk_by(|&a, &b| chunk.builds[a].panel() == chunk.builds[b].panel())
        .map(|indices| Panel::new(chunk, &points, indices.iter().copied().map(member).collect()))
        .collect();
    if sources.len() > 1 && panels.iter().any(|panel| panel.bytes_per_pass() > LINK_BYTES) {
        return Ok(None);
    }
    let count = panels.len() as f64;
    let mut variants = Vec::new();
    for (done, panel) in panels.into_iter().enumerate() {
        let progress =
            |share: f64| progress(COMPILING + (1.0 - COMPILING) * (done as f64 + share) / count);
        variants.extend(panel.measure(load, &progress)?);
    }
    Ok(Some(variants))
}

/// Each supported build's harness object, compiled once for all that can share it.
fn harnesses(tools: &[Option<Tool<'_>>]) -> Result<HashMap<usize, Built<String>>> {
    let tools: Vec<(usize, &Tool<'_>)> =
        tools.iter().enumerate().filter_map(|(i, tool)| Some((i, tool.as_ref()?))).collect();
    let key = |tool: &Tool<'_>| (tool.compiler.command.clone(), tool.recipe.harness_cflags.clone());
    let distinct =
        Vec::from_iter(tools.iter().map(|(_, tool)| (key(tool), *tool)).collect::<HashMap<_, _>>());
    let objects = cores::map(&distinct, |(key, tool)| Ok((key.clone(), link::harness(tool)?)));
    let objects: HashMap<_, _> = objects.into_iter().collect::<Result<_>>()?;
    Ok(tools.iter().map(|(index, tool)| (*index, objects[&key(tool)].clone())).collect())
}

fn compile_builds(
    builds: &[Build],
    tools: &[Option<Tool<'_>>],
    harnesses: &HashMap<usize, Built<String>>,
    sources: &[Source],
) -> Result<HashMap<usize, Compiled>> {
    let (indices, work): (Vec<usize>, Vec<_>) = (0..builds.len())
        .filter(|&index| builds[index].role != Role::Control)
        .filter_map(|index| {
            Some((
                index,
                (tools[index]?, sources.iter().collect(), harnesses[&index].as_deref().ok()),
            ))
        })
        .unzip();
    Ok(indices.into_iter().zip(compile::compile_all(&work)?).collect())
}

/// For each baseline, the points at which it has lost its array or its work.
fn optimized_away(
    builds: &[Build],
    tools: &[Option<Tool<'_>>],
    compiled: &HashMap<usize, Compiled>,
    sources: &[Source],
) -> Result<HashMap<usize, HashSet<u32>>> {
    let baselines: BTreeSet<usize> = builds.iter().map(|build| build.baseline).collect();
    let optimised: Vec<(usize, Tool<'_>, Recipe)> = baselines
        .into_iter()
        .filter(|&index| builds[index].opt != Opt::O0)
        .filter_map(|index| {
            tools[index].map(|tool| (index, tool, survival::witness_recipe(tool.recipe)))
        })
        .collect();
    let work: Vec<_> = optimised
        .iter()
        .map(|(index, tool, recipe)| {
            let is_suspect = |source: &&Source| {
                compiled[index].code[&source.point].as_ref().is_ok_and(survival::is_suspect)
            };
            (Tool { recipe, ..*tool }, sources.iter().filter(is_suspect).collect(), None)
        })
        .collect();
    let witnesses = compile::compile_all(&work)?;
    let lost = optimised.iter().zip(witnesses).map(|((index, ..), witnesses)| {
        let is_lost = |point: &u32| match (&compiled[index].code[point], &witnesses.code[point]) {
            (Ok(code), Ok(witness)) => survival::is_optimized_away(code, witness),
            _ => false,
        };
        (*index, witnesses.code.keys().copied().filter(is_lost).collect())
    });
    Ok(lost.collect())
}
