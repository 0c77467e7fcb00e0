//! Finds why a timed run failed, where the untimed runs of the same build had passed.

use crate::Result;
use crate::program::shell::{Tracing, Tried};
use crate::program::time::judge::Ran;
use crate::program::time::repeat;
use crate::program::time::round::{Entrant, Round};
use crate::program::time::run::BenchmarkRun;
use model::sweep::habits::Placing;
use model::sweep::runs::{Failure, Run};

pub enum Diagnosis {
    /// Its layout broke it, and this placing may not.
    Moved(Placing),
    Failed(Failure),
}

/// `round` is the one in which it failed, and `accept` judges a run as that round did.
pub fn diagnose<'a>(
    round: Round<'a>,
    entrant: Entrant<'a>,
    failure: Failure,
    accept: impl Fn(&Ran) -> Tried<Run>,
) -> Result<Diagnosis> {
    let judge = |run: BenchmarkRun<'_>| Ok(run.run()?.and_then(|ran| accept(&ran)));
    let as_built = || -> Result<BenchmarkRun<'a>> {
        entrant.rival.copy.restore()?;
        Ok(round.lay_out(Entrant { binaries: &[], ..entrant })?.0)
    };
    let is_steady = repeat::always_fails(|| judge(round.lay_out(entrant)?.0))?;
    if is_steady
        && !entrant.binaries.is_empty()
        && let Some(placing) = entrant.rival.habits[round.benchmark].placing.stricter()
        && repeat::first_failure(|| judge(as_built()?))?.is_none()
    {
        return Ok(Diagnosis::Moved(placing));
    }
    if repeat::is_a_find(&failure) {
        // Only a traced run of a file with symbols shows the function.
        let located = repeat::first_failure(|| judge(as_built()?.traced(Tracing::On)))?;
        return Ok(Diagnosis::Failed(located.filter(repeat::is_a_find).unwrap_or(failure)));
    }
    Ok(Diagnosis::Failed(if is_steady { failure } else { repeat::flaky(failure) }))
}
