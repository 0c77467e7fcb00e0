//! Checks that a stored sweep can be added to. A curve must not mix compilers, harnesses or processors.

use crate::threads::wait;
use crate::{Cancel, Engine, Error, Result, subject};
use lab::os::scratch_dir::ScratchDir;
use lab::toolchain::compiler;
use model::jobs::Job;
use model::sweep::Sweep;

#[derive(Debug, thiserror::Error)]
enum Change {
    #[error("the harness has changed since coalmine {0} began this sweep")]
    Harness(String),
    #[error("this sweep began on {then}, and this is {now}")]
    Processor { then: String, now: String },
    #[error("`{name}` was {then} and is now {now}")]
    CompilerVersion { name: String, then: String, now: String },
    #[error("the file of compiler `{0}` has changed")]
    CompilerFile(String),
    #[error("compiler `{name}` no longer runs as {program}")]
    CompilerGone { name: String, program: String },
}

#[derive(Debug, thiserror::Error)]
#[error("{0}, so new results would not match the stored ones; run the spec afresh")]
struct Changed(Change);

fn refuse(change: Change) -> Result<()> {
    Err(Error::refused(Changed(change)))
}

pub fn check_can_resume(engine: &Engine, job: &Job) -> Result<()> {
    let sweep: Sweep = wait(engine.store.input(job.key))?;
    if sweep.harness.digest != subject::planner(&sweep.spec).harness().digest {
        return refuse(Change::Harness(sweep.harness.coalmine_version));
    }
    // On a cluster, each node checks itself.
    if sweep.slurm.is_some() {
        return Ok(());
    }
    let now = lab::os::host::processor();
    if let Some(host) = wait(engine.store.hosts(job.key))?.into_iter().find(|host| host.cpu != now)
    {
        return refuse(Change::Processor { then: host.cpu, now });
    }
    check_compilers(&sweep)
}

pub fn check_compilers(sweep: &Sweep) -> Result<()> {
    sweep.check_may_run()?;
    let scratch_dir = ScratchDir::new(&Cancel::default())?;
    for then in &sweep.compilers {
        let name = then.name.clone();
        let change = match compiler::identify(&name, then.command.clone(), &scratch_dir) {
            Ok(Ok(now)) if now == *then => continue,
            Ok(Ok(now)) if now.version != then.version => {
                Change::CompilerVersion { name, then: then.version.clone(), now: now.version }
            }
            Ok(Ok(_)) => Change::CompilerFile(name),
            _ => Change::CompilerGone { name, program: then.command[0].clone() },
        };
        return refuse(change);
    }
    Ok(())
}
