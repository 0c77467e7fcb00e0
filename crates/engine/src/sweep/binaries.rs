//! Writes out what a program's sweep built.

use crate::sweep::unchanged::check_compilers;
use crate::{Cancel, Engine, Result, blocking};
use lab::Progress;
use lab::program::ProgramSweep;
use model::ids::BuildId;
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
            let tell = |progress| (progress == Progress::Waiting).then(waiting).unwrap_or_default();
            let mut written = Vec::new();
            for (sweep, builds) in &builds {
                let program = ProgramSweep { sweep, owner: &job.id, database: &database };
                written.extend(lab::program::binaries::write(program, builds, &cancel, &tell)?);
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
    let plain = |name: &str| {
        name.split([' ', '/', '-'])
            .filter(|word| !matches!(*word, "" | "." | ".."))
            .collect::<Vec<_>>()
            .join("-")
    };
    let is_wanted = |program: &Program| {
        let wanted = filter.params.get(PROGRAM).map(ToString::to_string);
        program.build.is_some()
            && wanted.zip(program.name.as_ref()).is_none_or(|(wanted, name)| wanted == *name)
    };
    let of = |(place, program): (usize, &Program)| {
        let own = sweep.of_program(place);
        let folder = folder.join(program.name.as_deref().map(plain).unwrap_or_default());
        let with_folder = |build: BuildId| {
            let name = format!("{} {}", own.compiler_and_level(build), own.builds[build].profile);
            (build, folder.join(plain(&name)))
        };
        let chosen = own.builds.indices().filter(|&build| filter.takes_run_build(&own, build));
        let builds: Vec<_> = chosen.map(with_folder).collect();
        (!builds.is_empty()).then_some((own, builds))
    };
    sweep
        .spec
        .program
        .0
        .iter()
        .enumerate()
        .filter(|(_, one)| is_wanted(one))
        .filter_map(of)
        .collect()
}
