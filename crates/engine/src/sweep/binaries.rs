//! Writes out what a program's sweep built.

use crate::pace::on_waiting;
use crate::sweep::unchanged::check_compilers;
use crate::{Cancel, Engine, Result, blocking};
use model::ids::BuildId;

use lab::program::ProgramSweep;
use model::input::InputError;
use model::subject::program::Program;
use model::subject::suite::PROGRAM;
use model::sweep::Sweep;
use model::sweep::filter::Filter;
use std::path::{Path, PathBuf};

impl Engine {
    /// Gives the files, which lie below `folder` by a suite's program, and then by compiler, level and profile.
    pub async fn write_binaries(
        &self,
        id: &str,
        filter: Filter,
        folder: PathBuf,
        cancel: Cancel,
        waiting: fn(),
    ) -> Result<Vec<PathBuf>> {
        let (job, sweep) = self.sweep(id).await?;
        sweep.check_may_run()?;
        filter.check(&sweep)?;
        let builds = programs(&sweep, &filter, &folder);
        if builds.is_empty() {
            let message = "only a program that coalmine has built and run has binaries, and no such build is in this sweep";
            return Err(InputError::field("sweep", message).into());
        }
        let database = self.database().to_owned();
        blocking(move || {
            check_compilers(&sweep)?;
            let progress = on_waiting(&waiting);
            let mut written = Vec::new();
            for (sweep, builds) in &builds {
                let program = ProgramSweep { sweep, owner: &job.id, database: &database };
                written.extend(lab::program::binaries::write(program, builds, &cancel, &progress)?);
            }
            Ok(written)
        })
        .await
    }
}

/// The sweep of each program that has binaries to write, with its builds and the folder for each.
fn programs(
    sweep: &Sweep,
    filter: &Filter,
    folder: &Path,
) -> Vec<(Sweep, Vec<(BuildId, PathBuf)>)> {
    let mut programs = Vec::new();
    for (place, program) in sweep.spec.program.0.iter().enumerate() {
        if !is_wanted(program, filter) {
            continue;
        }
        let single = sweep.of_program(place);
        let folder = folder.join(program.name.as_deref().map(folder_name).unwrap_or_default());
        let mut builds = Vec::new();
        for (id, build) in single.builds.iter_enumerated() {
            if filter.takes_run_build(&single, id) {
                let name = format!("{} {}", single.compiler_and_level(id), build.profile);
                builds.push((id, folder.join(folder_name(&name))));
            }
        }
        if !builds.is_empty() {
            programs.push((single, builds));
        }
    }
    programs
}

fn is_wanted(program: &Program, filter: &Filter) -> bool {
    let is_named = match (filter.params.get(PROGRAM), &program.name) {
        (Some(wanted), Some(name)) => wanted.to_string() == *name,
        _ => true,
    };
    is_named && program.build.is_some()
}

/// A name as one component of a path, with `-` between its words.
fn folder_name(name: &str) -> String {
    let words: Vec<_> =
        name.split([' ', '/', '-']).filter(|word| !matches!(*word, "" | "." | "..")).collect();
    words.join("-")
}
