//! `list`, `show`, `export`, `chart`, `report` and `delete`.

use crate::args::{Chart, FilterArgs, Global};
use crate::exit::Exit;
use crate::output::{self, say};
use crate::saving::save;
use crate::source::assignment;
use engine::jobs::Picture;
use engine::{Engine, Product, Results};
use model::input::InputError;
use model::jobs::Job;
use model::subject::param::{Point, Value};
use model::sweep::filter::Filter;
use model::units::count;
use report::chart::{Theme, View};
use report::table::Table;
use report::{Format, text};
use std::path::Path;

pub async fn list(global: &Global) -> anyhow::Result<Exit> {
    let jobs = global.engine().await?.jobs().await?;
    let format = global.format();
    if jobs.is_empty() && format == Format::Table {
        say("Nothing is stored yet. `coalmine run` measures the first sweep.");
        return Ok(Exit::Done);
    }

    output::table(
        format,
        &jobs,
        Table::new(
            ["id", "kind", "state", "done", "variants", "started", "name"],
            jobs.iter().map(|job| job_row(job, format)),
        ),
    )
}

pub async fn product(engine: &Engine, id: &str) -> anyhow::Result<Product> {
    Ok(engine.finished_product(&engine.job(id).await?).await?)
}

pub async fn show(
    global: &Global,
    id: &str,
    is_whole: bool,
    gate: crate::args::GateArgs,
) -> anyhow::Result<Exit> {
    let engine = global.engine().await?;
    let mut product = product(&engine, id).await?;
    let gated =
        crate::gate::write(&engine.job(id).await?, &mut product, global.format(), is_whole, &gate)
            .await?;
    Ok(gated.unwrap_or(Exit::Done))
}

pub async fn export(global: &Global, id: &str, filter: FilterArgs) -> anyhow::Result<Exit> {
    let engine = global.engine().await?;
    let format = global.format_or(Format::Json);
    match product(&engine, id).await? {
        Product::Sweep(results) => {
            output::rows(&results, format, filter.checked(&results)?).await?;
        }
        other => output::product(&engine.job(id).await?, &other, format, true).await?,
    }
    Ok(Exit::Done)
}

pub async fn chart(global: &Global, args: Chart) -> anyhow::Result<Exit> {
    let picture = match args.output.extension().map(|extension| extension.to_ascii_lowercase()) {
        Some(extension) if extension == "png" => Picture::Png,
        Some(extension) if extension == "svg" => Picture::Svg,
        _ => {
            let message = format!(
                "cannot tell what to write to {}; end its name in .svg or .png",
                args.output.display()
            );
            return Err(InputError::new(message).into());
        }
    };
    let theme = if args.dark { Theme::Dark } else { Theme::Light };
    let view = View {
        x: args.x,
        log_x: args.scale.map(|scale| scale == "log"),
        in_ns: (args.ns || args.pct).then_some(args.ns),
        by_profile: args.panels.map(|panels| panels == "profile"),
        theme,
        is_heat: args.kind.map(|kind| kind == "heat"),
        y: args.y,
        from: args.from,
        to: args.to,
        ..View::default()
    };
    let product = product(&global.engine().await?, &args.id).await?;
    save(&args.output, product.picture(picture, view, args.filter.filter()?).await?)
}

pub async fn report(engine: &Engine, id: &str, file: &Path) -> anyhow::Result<Exit> {
    save(file, product(engine, id).await?.report().await?.into_bytes())
}

pub async fn delete(global: &Global, id: &str) -> anyhow::Result<Exit> {
    let job = global.engine().await?.delete(id).await?;
    say(format!("Deleted {} {}.", job.kind, job.id));
    Ok(Exit::Done)
}

impl FilterArgs {
    pub fn filter(self) -> Result<Filter, InputError> {
        let mut params = Point::new();
        for flag in &self.at {
            let (name, value) = assignment(flag)?;
            params.insert(name.to_owned(), Value::Text(value.to_owned()));
        }
        Ok(Filter {
            compilers: self.compilers,
            opts: self.opt,
            profiles: self.profiles,
            params,
            ..Filter::default()
        })
    }

    fn checked(self, results: &Results) -> Result<Filter, InputError> {
        let filter = self.filter()?;
        filter.check(&results.sweep).map(|()| filter)
    }
}

/// CSV gets exact values, and other formats get what is easy to read.
fn job_row(job: &Job, format: Format) -> [String; 7] {
    let (state, done, variants, longest_name) = if format == Format::Csv {
        (job.state, job.variants_done.to_string(), job.variants.to_string(), usize::MAX)
    } else {
        (job.outcome(), count(job.variants_done), count(job.variants), 60)
    };
    let name = text::shortened(&job.name, longest_name);
    [
        job.id.clone(),
        job.kind.to_string(),
        state.to_string(),
        done,
        variants,
        job.created_at.clone(),
        name,
    ]
}
