//! Archives, binaries, and comparing two sweeps.

use crate::args::{FilterArgs, Global};
use crate::exit::Exit;
use crate::output::{self, say};
use crate::saving::Draft;
use engine::sweep::archive::Imported;
use model::input::InputError;
use model::units::counted;
use report::Format;
use report::chart::Theme;
use std::io::Write;
use std::path::{Path, PathBuf};

/// The file is replaced only once the archive is whole.
pub async fn archive(global: &Global, id: &str, file: &Path) -> anyhow::Result<Exit> {
    let engine = global.engine().await?;
    let is_database = file.canonicalize().is_ok_and(|real| real == engine.database());
    let is_special = file.metadata().is_ok_and(|about| !about.is_file());
    anyhow::ensure!(
        !is_database && !is_special,
        InputError::new(format!(
            "{} must not be replaced; name a file such as sweep.coalmine",
            file.display()
        ))
    );
    let draft = Draft::of(file)?;
    engine.archive(id, draft.file()).await?;
    draft.finish()
}

pub async fn binaries(
    global: &Global,
    id: &str,
    filter: FilterArgs,
    folder: PathBuf,
) -> anyhow::Result<Exit> {
    let engine = global.engine().await?;
    let stop = crate::signals::stop()?;
    let files = engine
        .write_binaries(id, filter.filter()?, folder, stop, || say(crate::progress::WAITING))
        .await?;
    let names: Vec<_> = files.iter().map(|file| file.display().to_string()).collect();
    output::json_or(global.format(), &names, || names.join("\n") + "\n")
}

pub async fn import(global: &Global, file: &Path) -> anyhow::Result<Exit> {
    let name = file.display().to_string();
    let source = std::fs::File::open(file)
        .map_err(|error| InputError::new(format!("cannot read {name}: {error}; check the path")))?;
    let engine = global.engine().await?;
    let (job, news) = match engine.import(&name, source).await? {
        Imported::New(job) => (job, "is imported"),
        Imported::AlreadyThere(job) => (job, "was here already"),
    };
    engine.close().await;
    say(format!("Sweep {}, with {}, {news}.", job.id, counted(job.variants, "variant")));
    output::json_or(global.format(), &job, || format!("{}\n", job.id))
}

pub async fn compare(global: &Global, a: &str, b: &str) -> anyhow::Result<Exit> {
    let found = global.engine().await?.compare(a, b).await?;
    let format = global.format();
    if format == Format::Csv {
        let mut lines = report::comparison::csv(&found);
        output::stream(|out| lines.try_for_each(|line| out.write_all(line.as_bytes())))?;
        return Ok(Exit::Done);
    }
    output::json_or(format, &found, || {
        report::comparison::article(&found, Theme::Light).text(format, false)
    })
}
