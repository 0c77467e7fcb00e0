//! What a node does: measure one chunk, and write it to the shared folder.

use super::dispatch::TRIES;
use super::folder::{Delivery, Folder, Load, Order, Standard};
use crate::program::cells_left;
use crate::sweep::Work;
use crate::{Cancel, Error, Result, prepare};
use lab::program::Task;
use lab::workshop::{Built, Workshop};
use model::host::Host;
use model::job::Sweep;
use model::plan;
use std::path::Path;

pub fn run(folder: &Path, chunk: u32) -> Result<()> {
    let restarts: u32 =
        std::env::var("SLURM_RESTART_COUNT").ok().and_then(|count| count.parse().ok()).unwrap_or(0);
    if restarts >= TRIES {
        return Err(Error::Refused(format!("Slurm requeued this task {restarts} times")));
    }
    let folder = Folder(folder.to_owned());
    let mut host = lab::host::describe();
    if folder.delivered()?.contains(&chunk) {
        return Ok(());
    }
    // Slurm's name for the node is the one that it can be asked for by.
    host.name = std::env::var("SLURMD_NODENAME").unwrap_or(host.name);
    let mut order = folder.order()?;
    let load = match conform(&folder, &host, &order.sweep)? {
        Ok(Standard { compilers, builds, .. }) => {
            order.sweep.compilers = compilers;
            order.sweep.builds = builds;
            measure(order, chunk)?
        }
        Err(why) => Load::Declined(why),
    };
    folder.deliver(chunk, &Delivery { host, load })
}

/// The sweep's standard, or how this node departs from it.
fn conform(folder: &Folder, host: &Host, sweep: &Sweep) -> Result<Built<Standard>> {
    let workshop = Workshop::new(&Cancel::default())?;
    let mut compilers = Vec::new();
    for wanted in &sweep.compilers {
        match lab::compiler::identify(&wanted.name, wanted.command.clone(), &workshop) {
            Ok(Ok(found)) => compilers.push(found),
            Ok(Err(why)) => return Ok(Err(why)),
            Err(error) => return Ok(Err(error.to_string())),
        }
    }
    if !folder.has_standard() {
        // What a profile means here can differ from what it means where it was submitted.
        let builds =
            prepare::builds(&sweep.spec, &plan::entries(&sweep.spec)?, &compilers, &workshop)?;
        folder.propose(&Standard { host: host.clone(), compilers: compilers.clone(), builds })?;
    }
    let standard = folder.standard()?;
    let libc = |host: &Host| host.libc.clone().unwrap_or_else(|| "an unknown libc".to_owned());
    let versions = compilers.iter().zip(&standard.compilers).map(|(own, theirs)| {
        match own.version == theirs.version && own != theirs {
            true => (format!("another build of {}", own.name), theirs.version.clone()),
            false => (own.version.clone(), theirs.version.clone()),
        }
    });
    let mut facts =
        [(host.cpu.clone(), standard.host.cpu.clone()), (libc(host), libc(&standard.host))]
            .into_iter()
            .chain(versions);
    Ok(match facts.find(|(own, theirs)| own != theirs) {
        Some((own, theirs)) => Err(format!("it has {own}, and the sweep began with {theirs}")),
        None => Ok(standard),
    })
}

fn measure(Order { id, sweep, database }: Order, chunk: u32) -> Result<Load> {
    let cancel = Cancel::default();
    lab::scratch::clear_abandoned();
    if sweep.spec.program.is_none() {
        let dealt =
            plan::deal(sweep.points, sweep.chunks, sweep.seed()).into_iter().nth(chunk as usize);
        let work = Work::new(sweep)?;
        let points =
            work.points(dealt.ok_or_else(|| Error::Refused(format!("there is no chunk {chunk}")))?);
        let measured = work.execute(chunk, &points, &cancel, &|_| {})?;
        return Ok(Load::Chunk(points, measured));
    }

    let task = Task { sweep: &sweep, owner: &id, database: &database };
    let Some((survey, pass)) = sweep.survey.as_ref().zip(chunk.checked_sub(1)) else {
        return Ok(Load::Survey(lab::program::survey(task, &cancel, &|_| {})?));
    };
    let cells = cells_left(&sweep, survey, &[]).unwrap_or_default();
    let (runs, conditions) =
        lab::program::pass(task, &cells, sweep.seed().derive(pass.into()), &cancel, &|_| {})?;
    Ok(Load::Pass(runs, conditions))
}
