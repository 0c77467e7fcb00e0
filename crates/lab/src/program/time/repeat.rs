//! Repeats what failed, so that only what is shown to be the cause gets the blame.

use crate::Result;
use crate::os::clock;
use crate::program::shell::Tried;
use model::sweep::blame::{FLAKY, FOUND_A_BUG};
use model::sweep::runs::Failure;

/// A failure that comes back so often in a row is no chance.
const MOST_REPEATS: usize = 8;
/// Longer runs are repeated less often, but at least once.
const MOST_SECONDS: f64 = 2.0;

/// Gives the first outcome that is wanted, if one comes soon.
fn until<T>(
    mut run: impl FnMut() -> Result<Tried<T>>,
    is_wanted: fn(&Tried<T>) -> bool,
) -> Result<Option<Tried<T>>> {
    let start = clock::now();
    for _ in 0..MOST_REPEATS {
        let outcome = run()?;
        if is_wanted(&outcome) {
            return Ok(Some(outcome));
        }
        if clock::seconds_since(start) > MOST_SECONDS {
            break;
        }
    }
    Ok(None)
}

pub fn always_fails<T>(run: impl FnMut() -> Result<Tried<T>>) -> Result<bool> {
    Ok(until(run, Tried::is_ok)?.is_none())
}

pub fn first_failure<T>(run: impl FnMut() -> Result<Tried<T>>) -> Result<Option<Failure>> {
    Ok(until(run, Tried::is_err)?.and_then(Tried::err))
}

/// Whether rivals that failed together do so again in two rounds of four. They may collide in most
/// rounds and not in all, while a flaky run is rare.
pub fn collide(mut has_failure: impl FnMut() -> Result<bool>) -> Result<bool> {
    let mut failures = 0;
    for _ in 0..4 {
        failures += usize::from(has_failure()?);
        if failures == 2 {
            return Ok(true);
        }
    }
    Ok(false)
}

pub fn is_a_find(failure: &Failure) -> bool {
    failure.detail.starts_with(FOUND_A_BUG)
}

pub fn is_flaky(failure: &Failure) -> bool {
    failure.detail.starts_with(FLAKY)
}

/// For a failure that did not come back. A check that fires only now and then has still found something.
pub fn flaky(failure: Failure) -> Failure {
    if is_a_find(&failure) {
        return failure;
    }
    Failure { detail: format!("{FLAKY}{}", failure.detail), ..failure }
}
