//! What a node does: measure one chunk, and write it to the shared folder.

use crate::executor::slurm::error::{ClusterError, TRIES};
use crate::executor::slurm::folder::{Delivery, FirstNode, Folder, Instructions, Outcome};
use crate::subject::{self, Context, Measured, Stored};
use crate::{Cancel, Result};
use lab::os::scratch_dir::ScratchDir;
use lab::toolchain::compiler::{self, BadCompiler};
use model::host::Host;
use model::sweep::Sweep;
use model::sweep::build::Role;
use model::sweep::variant::Status;
use std::path::Path;

/// Why this node's results could not be pooled with the others'.
#[derive(Debug, thiserror::Error)]
enum Mismatch {
    #[error(transparent)]
    BadCompiler(BadCompiler),
    #[error(transparent)]
    CompilerDoesNotRun(lab::Error),
    #[error("it has {this}, and the sweep began with {first}")]
    Differs { this: String, first: String },
    #[error("the program, which worked on the first node, does not work there: {0}")]
    ProgramFails(String),
}

pub fn run(folder: &Path, chunk: u32) -> Result<()> {
    let restarts: u32 =
        std::env::var("SLURM_RESTART_COUNT").ok().and_then(|count| count.parse().ok()).unwrap_or(0);
    if restarts >= TRIES {
        return Err(ClusterError::KeepsRestarting(restarts).into());
    }
    let folder = Folder(folder.to_owned());
    if folder.has_result(chunk) {
        return Ok(());
    }
    let mut host = lab::os::host::describe();
    // Slurm's name for the node is the one that it can be asked for by.
    host.name = std::env::var("SLURMD_NODENAME").unwrap_or(host.name);
    let Instructions { id, sweep, database } = folder.instructions()?;
    let outcome = match compare_with_first_node(&folder, &host, &sweep)? {
        Ok(FirstNode { host: first, compilers, builds }) => {
            lab::os::temp_dir::clear_abandoned();
            folder.take_archives(&sweep)?;
            let sweep = Sweep { compilers: compilers.into(), builds, ..sweep };
            let context = Context {
                sweep: &sweep,
                id: &id,
                database: &database,
                cancel: &Cancel::default(),
                progress: &|_| {},
            };
            let chunks = subject::chunks(&sweep, Stored::default())?;
            let measured = chunks.measure(chunk, context);
            match program_failure(&sweep, &measured) {
                Some(why) if host.name != first.name => Outcome::Declined(why.to_string()),
                _ => Outcome::Measured(measured?),
            }
        }
        Err(mismatch) => Outcome::Declined(mismatch.to_string()),
    };
    folder.deliver(chunk, &Delivery { host, outcome })
}

/// A failure that the node may have caused, as it may lack a library, a tool or the original source.
fn program_failure(sweep: &Sweep, measured: &Result<Measured>) -> Option<Mismatch> {
    let why = match measured {
        Err(error) if sweep.survey().is_some() => error.to_string(),
        Ok(Measured::Pass(all, _)) => all.iter().find_map(|series| {
            let failure = series.runs.as_ref().err()?;
            let is_baseline = sweep.builds[series.build].role == Role::Baseline;
            (is_baseline || failure.status == Status::BuildFailed).then(|| failure.detail.clone())
        })?,
        _ => return None,
    };
    Some(Mismatch::ProgramFails(
        why.lines().next().unwrap_or_default().trim_end_matches('.').to_owned(),
    ))
}

/// Gives the first node if this one is like it. If there is none yet, this one becomes the first.
fn compare_with_first_node(
    folder: &Folder,
    host: &Host,
    sweep: &Sweep,
) -> Result<Result<FirstNode, Mismatch>> {
    let scratch_dir = ScratchDir::new(&Cancel::default())?;
    let mut compilers = Vec::new();
    for wanted in &sweep.compilers {
        match compiler::identify(&wanted.name, wanted.command.clone(), &scratch_dir) {
            Ok(Ok(found)) => compilers.push(found),
            Ok(Err(why)) => return Ok(Err(Mismatch::BadCompiler(why))),
            Err(error) => return Ok(Err(Mismatch::CompilerDoesNotRun(error))),
        }
    }
    // `versus` has no compiler of its own, but the stopwatch needs one.
    if sweep.programs().is_some()
        && let Err(error) = lab::program::build_stopwatch()
    {
        return Ok(Err(Mismatch::CompilerDoesNotRun(error)));
    }
    if !folder.has_first_node() {
        // What a profile means here can differ from what it means where it was submitted.
        let builds = subject::planner(&sweep.spec).builds(&sweep.spec, &compilers, &scratch_dir)?;
        folder.propose(&FirstNode { host: host.clone(), compilers: compilers.clone(), builds })?;
    }
    let first = folder.first_node()?;

    let versions = compilers.iter().zip(&first.compilers).map(|(this, other)| {
        if this.version == other.version && this != other {
            (format!("another build of {}", this.name), other.version.clone())
        } else {
            (this.version.clone(), other.version.clone())
        }
    });
    let machine = [(host.cpu.clone(), first.host.cpu.clone()), (libc(host), libc(&first.host))];
    let difference = machine.into_iter().chain(versions).find(|(this, other)| this != other);
    Ok(match difference {
        Some((this, first)) => Err(Mismatch::Differs { this, first }),
        None => Ok(first),
    })
}

fn libc(host: &Host) -> String {
    host.libc.clone().unwrap_or_else(|| "an unknown libc".to_owned())
}
