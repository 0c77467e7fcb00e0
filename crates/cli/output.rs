//! Results go to standard output, and everything else to standard error.

use crate::exit::Exit;
use engine::{Product, Results};
use futures_util::TryStreamExt;
use model::jobs::Job;
use model::sweep::filter::Filter;
use report::export::Export;
use report::table::Table;
use report::{Format, summary};
use serde::Serialize;
use std::io::{BufWriter, ErrorKind, StdoutLock, Write};
use std::sync::atomic::{AtomicBool, Ordering};

static HAS_NO_READER: AtomicBool = AtomicBool::new(false);

/// A reader such as `head` may leave when it has all that it wants. That is no error, and must not
/// change the exit code.
pub fn write(text: impl AsRef<[u8]>) -> std::io::Result<()> {
    stream(|out| out.write_all(text.as_ref()))
}

/// The same for what is too long to hold in memory.
pub fn stream(
    fill: impl FnOnce(&mut BufWriter<StdoutLock<'_>>) -> std::io::Result<()>,
) -> std::io::Result<()> {
    let mut out = BufWriter::with_capacity(1 << 16, std::io::stdout().lock());
    match fill(&mut out).and_then(|()| out.flush()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => {
            HAS_NO_READER.store(true, Ordering::Relaxed);
        }
        written => written?,
    }
    Ok(())
}

pub fn has_reader() -> bool {
    !HAS_NO_READER.load(Ordering::Relaxed)
}

pub fn say(line: impl std::fmt::Display) {
    let _ = writeln!(std::io::stderr(), "{line}");
}

/// Writes data as JSON, or else the text that is made for the format.
pub fn json_or(
    format: Format,
    data: &impl Serialize,
    text: impl FnOnce() -> String,
) -> anyhow::Result<Exit> {
    match format {
        Format::Json => stream(|out| {
            serde_json::to_writer_pretty(&mut *out, data)?;
            writeln!(out)
        })?,
        _ => write(text())?,
    }
    Ok(Exit::Done)
}

pub fn table(format: Format, data: &impl Serialize, table: Table) -> anyhow::Result<Exit> {
    json_or(format, data, || table.render(format))
}

pub async fn product(
    job: &Job,
    product: &Product,
    format: Format,
    is_whole: bool,
) -> anyhow::Result<()> {
    match product {
        Product::Sweep(sweep) => results(sweep, format, is_whole).await,
        other => Ok(write(other.text(job, format, is_whole).await.unwrap_or_default())?),
    }
}

/// A summary for people, and every row for programs.
async fn results(results: &Results, format: Format, is_whole: bool) -> anyhow::Result<()> {
    match format {
        Format::Table | Format::Markdown if results.is_forest() => {
            let rows = results.all_rows(Filter::default()).await?;
            Ok(write(report::program::article(&results.summary, &rows).text(format, is_whole))?)
        }
        Format::Table if !is_whole => Ok(write(summary::brief(&results.summary))?),
        Format::Table | Format::Markdown => Ok(write(summary::whole(&results.summary, format))?),
        Format::Json | Format::Csv => rows(results, format, Filter::default()).await,
    }
}

pub async fn rows(results: &Results, format: Format, filter: Filter) -> anyhow::Result<()> {
    let (mut export, head) = Export::begin(&results.summary, format);
    write(&head)?;
    let mut pages = std::pin::pin!(results.rows_from(filter, 0));
    while let Some(rows) = pages.try_next().await?
        && has_reader()
    {
        write(export.rows(&rows))?;
    }
    Ok(write(export.end())?)
}
