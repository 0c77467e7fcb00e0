//! Tries a program's baseline before its sweep is stored.

use crate::{Cancel, Result};

use lab::Progress;
use lab::program::ProgramSweep;
use lab::program::time::preflight::try_out;
use model::input::InputError;
use model::sweep::Sweep;
use std::path::Path;

/// Builds and runs it once, and reports a failure as bad input. This blocks.
pub fn check(
    sweep: &Sweep,
    database: &Path,
    cancel: &Cancel,
    progress: &dyn Fn(Progress),
) -> Result<()> {
    // A unique owner keeps other sweeps from reusing the files that this run leaves in the copy.
    let owner = format!("preflight {}", fastrand::u64(..));

    let tried = try_out(ProgramSweep { sweep, owner: &owner, database }, cancel, progress)?;
    Ok(tried.map_err(|mistake| InputError::new(mistake.to_string()))?)
}
