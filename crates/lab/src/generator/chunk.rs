//! Builds, inspects and times one chunk of a generator's sweep, under a lease.

use crate::generator::compile::Compiled;
use crate::generator::rivals::{LINK_BYTES, Rival, Rivals};
use crate::generator::work::{Chunk, Measured};
use crate::generator::{compile, survival, timing};
use crate::harness::unit;
use crate::harness::unit::Source;
use crate::os::lease::Lease;
use crate::os::load::Load;
use crate::os::process::Cancel;

use crate::os::{clock, cores};
use crate::toolchain::tool::Tool;
use crate::{Built, Progress, Result};
use model::ids::{BuildId, PerBuild};
use model::profile::Opt;
use model::sweep::build::{Build, Recipe, Role};
use model::sweep::variant::{Outcome, Status, Variant};
use std::collections::{BTreeSet, HashMap, HashSet};

pub fn execute(
    chunk: &Chunk<'_>,
    cancel: &Cancel,
    progress: &dyn Fn(Progress),
) -> Result<Measured> {
    let mut lease = Lease::take(cancel, || progress(Progress::Waiting))?;
    progress(Progress::Working(0.0));
    let mut variants = Vec::new();
    let mut sources = Vec::new();
    for (number, point) in chunk.points {
        match Source::render(chunk.generator, *number, point) {
            Ok(source) => sources.push(source),
            Err(error) => variants.extend(chunk.builds.indices().map(|build| Variant {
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
        let points = chunk.points.len() as f64;
        let part =
            Chunk { seconds: chunk.seconds.map(|seconds| seconds * size / points), ..*chunk };
        let measured = measure(&part, batch, &lease, &mut load, &|news| match news {
            Progress::Working(share) => {
                progress(Progress::Working((before as f64 + share * size) / points));
            }
            Progress::Outlook(outlook) if before == 0 => {
                progress(Progress::Outlook(outlook.times(points / size)));
            }
            _ => {}
        })?;
        match measured {
            Some(measured) => variants.extend(measured),
            None => batches.extend(batch.chunks(batch.len().div_ceil(4))),
        }
        if !batches.is_empty() {
            lease.clear_scratch_dir()?;
        }
    }
    Ok(Measured { variants, conditions: load.into() })
}

/// `None` when the points' code and data are too large to be linked together.
fn measure(
    chunk: &Chunk<'_>,
    sources: &[Source],
    lease: &Lease,
    load: &mut Load,
    progress: &dyn Fn(Progress),
) -> Result<Option<Vec<Variant>>> {
    // Roughly what share of a chunk's time goes to compiling.
    let compiling = if chunk.seconds.is_some() { 0.02 } else { 0.25 };
    let start = clock::now();
    let tools: PerBuild<Option<Tool<'_>>> = chunk
        .builds
        .iter()
        .map(|build| {
            Some(Tool {
                compiler: &chunk.compilers[build.compiler?],
                recipe: build.recipe()?,
                scratch_dir: &lease.scratch_dir,
            })
        })
        .collect();
    let harnesses = harnesses(&tools)?;
    let compiled = compile_builds(chunk.builds, &tools, &harnesses, sources)?;
    let lost = optimized_away(chunk.builds, &tools, &compiled, sources)?;
    let ids: Vec<BuildId> = chunk.builds.indices().collect();
    let points: Vec<u32> = sources.iter().map(|source| source.point).collect();
    let mut groups: Vec<Rivals<'_>> = Vec::new();
    for ids in ids.chunk_by(|&a, &b| {
        chunk.builds[a].compiler_and_level() == chunk.builds[b].compiler_and_level()
    }) {
        let mut group = Vec::new();
        for &id in ids {
            let build = &chunk.builds[id];
            // A control uses its baseline's objects, but is linked and timed separately.
            let compiled_as = if build.role == Role::Control { build.baseline } else { id };
            group.push(Rival {
                id,
                build,
                tool: tools[id],
                harness: harnesses.get(&id),
                compiled: compiled.get(&compiled_as),
                lost: lost.get(&build.baseline),
            });
        }
        groups.push(Rivals::new(chunk, &lease.cores, &points, group));
    }
    if sources.len() > 1 && groups.iter().any(|rivals| rivals.bytes_per_pass() > LINK_BYTES) {
        return Ok(None);
    }
    let count = groups.len() as f64;
    let mut variants = Vec::new();
    for (done, mut rivals) in groups.into_iter().enumerate() {
        // What one group leaves unused goes to those after it.
        let seconds =
            chunk.seconds.map(|all| (all - clock::seconds_since(start)) / (count - done as f64));
        timing::time(
            &mut rivals,
            seconds,
            load,
            &|share| {
                let timed = (done as f64 + share) / count;
                progress(Progress::Working(compiling + (1.0 - compiling) * timed));
            },
            &|outlook| {
                if done == 0 && chunk.seconds.is_some() {
                    progress(Progress::Outlook(outlook.times(count)));
                }
            },
        )?;
        variants.extend(rivals.variants());
    }
    Ok(Some(variants))
}

/// Each supported build's harness object, compiled once for all that can share it.
fn harnesses(tools: &PerBuild<Option<Tool<'_>>>) -> Result<HashMap<BuildId, Built<String>>> {
    let tools: Vec<(BuildId, &Tool<'_>)> =
        tools.iter_enumerated().filter_map(|(i, tool)| Some((i, tool.as_ref()?))).collect();
    let by_key: HashMap<_, _> = tools.iter().map(|(_, tool)| (harness_key(tool), *tool)).collect();
    let distinct: Vec<_> = by_key.into_iter().collect();
    let objects = cores::map(&distinct, |(key, tool)| Ok((*key, unit::compile_runner(tool)?)));

    let objects: HashMap<_, _> = objects.into_iter().collect::<Result<_>>()?;
    Ok(tools.iter().map(|(index, tool)| (*index, objects[&harness_key(tool)].clone())).collect())
}

/// Tools with equal keys make the same harness object.
fn harness_key<'a>(tool: &Tool<'a>) -> (&'a [String], &'a [String]) {
    (&tool.compiler.command, &tool.recipe.harness_cflags)
}

fn compile_builds(
    builds: &PerBuild<Build>,
    tools: &PerBuild<Option<Tool<'_>>>,
    harnesses: &HashMap<BuildId, Built<String>>,
    sources: &[Source],
) -> Result<HashMap<BuildId, Compiled>> {
    let (indices, work): (Vec<BuildId>, Vec<_>) = builds
        .indices()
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
    builds: &PerBuild<Build>,
    tools: &PerBuild<Option<Tool<'_>>>,
    compiled: &HashMap<BuildId, Compiled>,
    sources: &[Source],
) -> Result<HashMap<BuildId, HashSet<u32>>> {
    let baselines: BTreeSet<BuildId> = builds.iter().map(|build| build.baseline).collect();
    let optimised: Vec<(BuildId, Tool<'_>, Recipe)> = baselines
        .into_iter()
        .filter(|&index| builds[index].opt != Opt::O0)
        .filter_map(|index| {
            tools[index].map(|tool| (index, tool, survival::witness_recipe(tool.recipe)))
        })
        .collect();
    let mut work = Vec::new();
    for (index, tool, recipe) in &optimised {
        let code = &compiled[index].code;
        let suspects = sources
            .iter()
            .filter(|source| code[&source.point].as_ref().is_ok_and(survival::is_suspect));
        work.push((Tool { recipe, ..*tool }, suspects.collect(), None));
    }
    let mut lost = HashMap::new();
    for ((index, ..), witnesses) in optimised.iter().zip(compile::compile_all(&work)?) {
        let mut points = HashSet::new();
        for (point, witness) in &witnesses.code {
            if let (Ok(code), Ok(witness)) = (&compiled[index].code[point], witness)
                && survival::is_optimized_away(code, witness)
            {
                points.insert(*point);
            }
        }
        lost.insert(*index, points);
    }
    Ok(lost)
}
