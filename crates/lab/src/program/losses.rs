//! Finds which exemptions a build can have, and what they give up in all of its binaries.

use crate::Result;
use crate::os::process::Cancel;
use crate::program::exempt;
use crate::program::sample::Pair;
use crate::program::session::{ProgramSweep, Session, required};
use model::ids::BuildId;
use model::jobs::attribution::ComparedFunction;
use model::jobs::trim::GivenUp;
use model::profile::exempt::Protection;

/// The functions of a sampled build, each with its `exemptions`.
pub fn with_exemptions(
    task: ProgramSweep<'_>,
    build: BuildId,
    pair: &Pair,
    cancel: &Cancel,
) -> Result<Vec<ComparedFunction>> {
    let session = Session::open(task, cancel, &|_| {})?;
    let plan = required(session.plan(build))?;
    let mut functions = pair.functions();
    let protections: Vec<_> = functions
        .iter()
        .enumerate()
        .map(|(index, function)| pair.protections(index, function.added))
        .collect();
    let options = required(exempt::options(&plan, &protections, task.owner, &session.shell)?)?;
    for (function, exemptions) in functions.iter_mut().zip(options) {
        function.exemptions = exemptions;
    }
    Ok(functions)
}

/// What a build's exemptions give up, with notes for the reader.
pub fn given_up(
    task: ProgramSweep<'_>,
    build: BuildId,
    cancel: &Cancel,
) -> Result<(GivenUp, Vec<String>)> {
    let session = Session::open(task, cancel, &|_| {})?;
    let plan = required(session.plan(build))?;
    required(exempt::given_up(&plan, task.owner, &session.shell)?)
}

/// The exemptions of a build whose functions kept their protection.
pub fn not_applied(
    task: ProgramSweep<'_>,
    build: BuildId,
    cancel: &Cancel,
) -> Result<Vec<(Protection, String)>> {
    let session = Session::open(task, cancel, &|_| {})?;
    exempt::not_applied(&required(session.plan(build))?, task.owner, &session.shell)
}
