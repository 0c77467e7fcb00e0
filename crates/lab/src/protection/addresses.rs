//! Starts a probe many times, and notes where its regions lay.

use crate::harness::launch::Launch;
use crate::os::lock;
use crate::os::scratch_dir::excerpt;
use crate::protection::run;
use crate::runtime::{self, piece};
use crate::toolchain::pieces::GLOBAL_GUARD;
use crate::toolchain::tool::Tool;
use crate::{BuildLog, Error, Result};
use model::jobs::entropy::{Inheritance, Start};
use model::profile::setting::{Level, Setting};

#[derive(Debug, thiserror::Error)]
#[error("the probe of addresses failed: {0}")]
struct ProbeFailed(BuildLog);

pub fn sample(
    tool: &Tool<'_>,
    starts: u32,
    progress: impl Fn(f64),
) -> Result<(Vec<Start>, Inheritance)> {
    // Only the link and the launch decide addresses.
    let is_global = u8::from(tool.recipe.expected.get(&Setting::GlobalGuard) == Some(&Level::On));
    let source = format!(
        "#define GLOBAL_GUARD {is_global}\n{}{}",
        GLOBAL_GUARD.1,
        runtime::with_headers(piece!("", "addresses.c").1, &runtime::x86::HEADERS)
    );
    let object = tool.compile_own(&tool.recipe.harness_cflags, &source)?;
    let (executable, _) =
        tool.link(&[object.map_err(failed)?, "-ldl".to_owned()])?.map_err(failed)?;
    let launch = Launch::of_recipe(tool.recipe)?;
    let children = start_probe(tool, &launch, &executable, &["fork"])?;
    let mut all = Vec::new();
    let numbers: Vec<u32> = (0..starts).collect();
    for batch in numbers.chunks(100) {
        progress(all.len() as f64 / f64::from(starts));
        for reports in
            lock::map_beside_measurements(batch, |_| start_probe(tool, &launch, &executable, &[]))
        {
            all.extend(reports?);
        }
    }
    let inheritance = Inheritance {
        shares_canary: children[0].canary == children[1].canary,
        shares_layout: inherited_regions(&children[0]).eq(inherited_regions(&children[1])),
    };
    Ok((all, inheritance))
}

/// Runs the probe. It gives one report, or with `fork` one for each of two children.
fn start_probe(
    tool: &Tool<'_>,
    launch: &Launch,
    executable: &str,
    arguments: &[&str],
) -> Result<Vec<Start>> {
    let finished = run::run(tool, launch, executable, arguments)?;
    let reports: Vec<Start> =
        finished.output.lines().filter_map(|line| serde_json::from_str(line).ok()).collect();
    if reports.len() != 1 + arguments.len() {
        let failure = finished.failure.unwrap_or_default();
        return Err(failed(BuildLog(format!("{failure} {}", excerpt(&finished.output)))));
    }
    Ok(reports)
}

/// Leaves out the regions that a child maps after the fork.
fn inherited_regions(child: &Start) -> impl Iterator<Item = (&String, &u64)> {
    child.map.iter().filter(|(name, _)| !["mmap", "second_library"].contains(&name.as_str()))
}

fn failed(log: BuildLog) -> Error {
    Error::failed(ProbeFailed(log))
}
