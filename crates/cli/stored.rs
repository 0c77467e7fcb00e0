//! `list`, `show`, `export`, `chart` and `delete`.

use crate::args::{Chart, FilterArgs, Global};
use crate::exit::Exit;
use crate::output::{self, say};
use crate::source::assignment;
use futures_util::TryStreamExt;
use model::input::InputError;
use model::job::Job;
use model::param::Value;
use model::row::Filter;
use model::units::count;
use report::chart::{self, Plot, Theme, View};
use report::table::Table;
use report::{Format, text};

pub async fn list(global: &Global) -> anyhow::Result<Exit> {
    let (jobs, format) = (global.engine().await?.jobs().await?, global.format());
    if jobs.is_empty() && format == Format::Table {
        say("Nothing is stored yet. `coalmine run` measures the first sweep.");
        return Ok(Exit::Done);
    }
    let is_for_people = format != Format::Csv;
    let number = |number: u64| if is_for_people { count(number) } else { number.to_string() };
    let row = |job: &Job| {
        let name = text::shortened(&job.name, if is_for_people { 60 } else { usize::MAX });
        [
            job.id.clone(),
            job.kind.to_string(),
            job.state.to_string(),
            number(job.variants_done),
            number(job.variants),
            job.created_at.clone(),
            name,
        ]
    };
    output::table(
        format,
        &jobs,
        Table::new(
            ["id", "kind", "state", "done", "variants", "started", "name"],
            jobs.iter().map(row),
        ),
    )
}

pub async fn show(global: &Global, id: &str, is_whole: bool) -> anyhow::Result<Exit> {
    output::results(&global.engine().await?.results(id).await?, global.format(), is_whole).await?;
    Ok(Exit::Done)
}

pub async fn export(global: &Global, id: &str, filter: FilterArgs) -> anyhow::Result<Exit> {
    let results = global.engine().await?.results(id).await?;
    output::rows(&results, global.format_or(Format::Json), filter.checked(&results)?).await?;
    Ok(Exit::Done)
}

pub async fn chart(global: &Global, args: Chart) -> anyhow::Result<Exit> {
    let file = args.output.display();
    let is_png = match args.output.extension().map(|extension| extension.to_ascii_lowercase()) {
        Some(extension) if extension == "png" || extension == "svg" => extension == "png",
        _ => {
            return Err(InputError::new(format!(
                "cannot tell what to write to {file}; end its name in .svg or .png"
            ))
            .into());
        }
    };
    let results = global.engine().await?.results(&args.id).await?;
    let theme = if args.dark { Theme::Dark } else { Theme::Light };
    let view =
        View { x: args.x, log_x: args.scale.map(|scale| scale == "log"), in_ns: args.ns, theme };
    let mut plot = Plot::new(&results.summary, view)?;
    let mut pages = std::pin::pin!(results.rows(args.filter.checked(&results)?));
    while let Some(rows) = pages.try_next().await? {
        rows.iter().for_each(|row| plot.add(row));
    }
    let picture = if is_png { chart::png(&plot)? } else { chart::svg(&plot)?.into_bytes() };
    std::fs::write(&args.output, picture)
        .map_err(|error| anyhow::anyhow!("cannot write {file}: {error}"))?;
    say(format!("Wrote {file}."));
    Ok(Exit::Done)
}

pub async fn delete(global: &Global, id: &str) -> anyhow::Result<Exit> {
    let job = global.engine().await?.delete(id).await?;
    say(format!("Deleted {} {}.", job.kind, job.id));
    Ok(Exit::Done)
}

impl FilterArgs {
    fn checked(self, results: &engine::Results) -> Result<Filter, InputError> {
        let value = |flag: &String| {
            assignment(flag).map(|(name, value)| (name.to_owned(), Value::Text(value.to_owned())))
        };
        let params = self.at.iter().map(value).collect::<Result<_, _>>()?;
        let filter = Filter {
            compilers: self.compilers,
            opts: self.opt,
            profiles: self.profiles,
            params,
            ..Filter::default()
        };
        filter.check(&results.sweep).map(|()| filter)
    }
}
