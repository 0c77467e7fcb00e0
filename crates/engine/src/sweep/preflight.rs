//! Tries a program's baseline before its sweep is stored.

use crate::{Cancel, Result};
use lab::Progress;
use lab::program::ProgramSweep;
use lab::program::time::preflight::try_out;
use model::input::InputError;
use model::sweep::Sweep;
use std::path::Path;

/// Builds and runs it once, and gives a mistake as bad input. This blocks.
/// `waiting` is told when another measurement holds the machine.
pub fn check(sweep: &Sweep, database: &Path, cancel: &Cancel, waiting: &dyn Fn()) -> Result<()> {
    // No other sweep may take over what its set-up and its run leave in the copy.
    let owner = format!("preflight {}", fastrand::u64(..));
    let tell = |progress| (progress == Progress::Waiting).then(waiting).unwrap_or_default();
    let tried = try_out(ProgramSweep { sweep, owner: &owner, database }, cancel, &tell)?;
    Ok(tried.map_err(|mistake| InputError::new(mistake.to_string()))?)
}
