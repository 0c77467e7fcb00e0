//! Starts a probe many times, and notes where its regions lay.

use crate::harness::launch::Launch;
use crate::os::lock;
use crate::os::scratch_dir::excerpt;
use crate::protection::run;
use crate::runtime::piece;
use crate::toolchain::pieces::GLOBAL_GUARD;
use crate::toolchain::tool::Tool;
use crate::{BuildLog, Error, Result, runtime, x86};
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
    let failed = |log| Error::failed(ProbeFailed(log));
    // Only the link and the launch decide addresses.
    let is_global = u8::from(tool.recipe.expected.get(&Setting::GlobalGuard) == Some(&Level::On));
    let source = format!(
        "#define GLOBAL_GUARD {is_global}\n{}{}",
        GLOBAL_GUARD.1,
        runtime::with_headers(piece!("", "addresses.c").1, &x86::HEADERS)
    );
    let object = tool.compile_own(&tool.recipe.harness_cflags, &source)?;
    let (executable, _) =
        tool.link(&[object.map_err(failed)?, "-ldl".to_owned()])?.map_err(failed)?;
    let launch = Launch::of_recipe(tool.recipe)?;
    let start = |words: &[&str]| -> Result<Vec<Start>> {
        let finished = run::run(tool, &launch, &executable, words)?;
        let reports = finished.output.lines().filter_map(|line| serde_json::from_str(line).ok());
        Some(reports.into_iter().collect::<Vec<_>>())
            .filter(|reports| reports.len() == 1 + words.len())
            .ok_or_else(|| {
                failed(BuildLog(format!(
                    "{} {}",
                    finished.failure.unwrap_or_default(),
                    excerpt(&finished.output)
                )))
            })
    };
    let children = start(&["fork"])?;
    let mut all = Vec::new();
    for batch in (0..starts).collect::<Vec<_>>().chunks(100) {
        progress(all.len() as f64 / f64::from(starts));
        for reports in lock::map_beside_measurements(batch, |_| start(&[])) {
            all.extend(reports?);
        }
    }
    // What each child maps after the fork is its own, and no part of what it inherits.
    let inherited =
        |(name, _): &(&String, &u64)| !["mmap", "second_library"].contains(&name.as_str());
    let [first, second] = [0, 1].map(|child| children[child].map.iter().filter(inherited));
    Ok((
        all,
        Inheritance {
            shares_canary: children[0].canary == children[1].canary,
            shares_layout: first.eq(second),
        },
    ))
}
