//! Finds what a profile's exemptions give up in the binaries that its sweep ran.

use crate::Result;
use crate::os::process::Cancel;
use crate::program::exempt;
use crate::program::session::{ProgramSweep, Session, required};
use model::jobs::trim::GivenUp;

/// With what a reader must know of it.
pub fn given_up(
    task: ProgramSweep<'_>,
    build: usize,
    cancel: &Cancel,
) -> Result<(GivenUp, Vec<String>)> {
    let session = Session::open(task, cancel, &|_| {})?;
    let plan = required(session.plan(build))?;
    required(exempt::given_up(&plan, &session.binaries(build), task.owner, &session.shell)?)
}
