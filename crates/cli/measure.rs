//! The commands that measure, and `plan`.

use crate::args::{GateArgs, Global, Measuring, Run, SpecArgs, Study, Versus};
use crate::exit::Exit;
use crate::output::{self, say};
use crate::progress::{self, Bar, Spinner};
use crate::{gate, serve, signals, source, stored};
use engine::jobs::JobKind;
use engine::sweep::plan;
use engine::{Cancel, Engine, Product, Shortfall};
use model::jobs::sweep::{Forecast, Summary};
use model::jobs::{Job, State};
use model::sweep::schedule::Schedule;
use model::sweep::{Sweep, precision};
use model::units::{self, count, counted};
use report::table::Table;
use report::{Format, text};
use store::Claim;

async fn prepare(source: source::Source, cancel: &Cancel) -> anyhow::Result<Sweep> {
    let source::Source { spec, document, base } = source;
    let cancel = cancel.clone();
    match engine::blocking(move || plan::prepare(spec, &base, &cancel)).await {
        Err(engine::Error::Input(error)) => Err(document.locate(error).into()),
        prepared => Ok(prepared?),
    }
}

pub async fn run(global: &Global, args: Run) -> anyhow::Result<Exit> {
    let stop = signals::stop()?;
    let slurm = args.server.backend.clone().slurm(&global.database()?)?;
    let source = source::load(&args.spec)?;
    args.gate.check(&source.spec)?;
    let prepared = prepare(source, &stop).await?;
    if !args.spec.command.is_empty() && slurm.is_none() {
        preflight(global, &prepared, &stop).await?;
    }

    let sweeps = args
        .node_types
        .repeat(prepared.spec.clone())
        .into_iter()
        .map(|spec| plan::place(Sweep { spec, ..prepared.clone() }, slurm.as_ref()))
        .collect::<Result<Vec<_>, _>>()?;
    let engine = global.engine().await?;
    let mut daemon =
        if args.serve { Some(serve::prepare(args.server, &engine).await?) } else { None };
    let mut server = None;
    let mut exit = Exit::Done;
    let mut ids = Vec::new();
    for sweep in sweeps.iter().take_while(|_| stop.check().is_ok()) {
        let (job, claim) = engine.start(&sweep.new_job()).await?;
        announce(&job, sweep);
        server = server.or(daemon
            .take()
            .map(|daemon| daemon.start(&engine, &format!("/sweeps/{}", job.id), "warn", &stop)));
        exit = exit.worse(finish_gated(global, &engine, &job, claim, &stop, &args.gate).await?);
        ids.push(job.id);
    }
    if ids.len() < sweeps.len() {
        exit = exit.worse(Exit::NotDone);
    } else if let [a, b, ..] = &ids[..] {
        say(format!("`coalmine compare {a} {b}` sets two of them side by side."));
    }
    let is_overview =
        args.spec.spec.is_none() && args.spec.generator.is_none() && args.spec.command.is_empty();
    if is_overview && exit == Exit::Done {
        say(
            "\nTo measure your own program, run this in its folder:\n    coalmine run --profiles openssf --budget 1% -- ./your-benchmark",
        );
    }
    if let Some(server) = server {
        if stop.check().is_ok() {
            say(format!("Ctrl-C stops serving the charts, which are at {}", server.link));
        }
        server.finished().await?;
    }
    engine.close().await;
    Ok(exit)
}

pub async fn versus(global: &Global, args: Versus) -> anyhow::Result<Exit> {
    let stop = signals::stop()?;
    let sweep = prepare(source::versus(&args)?, &stop).await?;
    args.gate.check(&sweep.spec)?;
    let engine = global.engine().await?;
    let (job, claim) = engine.start(&sweep.new_job()).await?;
    announce(&job, &sweep);
    let exit = finish_gated(global, &engine, &job, claim, &stop, &args.gate).await?;
    engine.close().await;
    Ok(exit)
}

fn announce(job: &Job, sweep: &Sweep) {
    let spec = &sweep.spec;
    let variants = counted(job.variants, "variant");
    // Its survey says how long it needs, once that is known.
    if spec.program.are_built() && spec.precision_pct.is_none() && sweep.slurm.is_none() {
        return say(format!("Sweep {}: {variants}.", job.id));
    }
    let time = match precision::seconds_allowed(spec) {
        Some(most) => format!("up to {}", units::wait(most)),
        None => format!("about {}", units::wait(plan::expected_seconds(sweep))),
    };
    let nodes = if sweep.slurm.is_some() { " on one node" } else { "" };
    let builds = engine::subject::planner(spec).wording().after_time;
    // How long a program's run takes is not known yet.
    let slow_runs = if spec.is_program() && spec.given_seconds().is_none() {
        format!(
            " Slow runs take longer, as there are at least {} passes.",
            Schedule::pilot_passes(spec)
        )
    } else {
        String::new()
    };
    say(format!("Sweep {}: {variants}, {time}{nodes}{builds}.{slow_runs}", job.id));
}

/// Builds and runs the baseline once, so that a command with a mistake in it stores nothing.
async fn preflight(global: &Global, sweep: &Sweep, stop: &Cancel) -> anyhow::Result<()> {
    say("Building the baseline, to run it once.");
    let (sweep, database, stop) = (sweep.clone(), global.database()?, stop.clone());
    let _spinner = Spinner::new();

    Ok(engine::blocking(move || {
        engine::sweep::preflight::check(&sweep, &database, &stop, &|news| match news {
            lab::Progress::Waiting => say(progress::WAITING),
            lab::Progress::News(text) => say(text),
            _ => {}
        })
    })
    .await?)
}

pub async fn study(
    global: &Global,
    Study { output, compilers, effort, seed }: Study,
) -> anyhow::Result<Exit> {
    let stop = signals::stop()?;
    output.as_deref().map(crate::saving::check_folder).transpose()?;
    let flags = SpecArgs {
        generator: Some("factors".to_owned()),
        compilers,
        measuring: Measuring { effort: Some(effort), seed, ..Measuring::default() },
        ..SpecArgs::default()
    };
    let source = source::load(&flags)?;
    let cancel = stop.clone();
    let planned =
        engine::blocking(move || engine::jobs::study::plan(source.spec, &source.base, &cancel))
            .await?;
    let engine = global.engine().await?;
    let (job, claim) = engine.start(&planned.new_job()).await?;
    say(format!("Study {}: about {}.", job.id, units::wait(job.seconds_left.unwrap_or_default())));
    match finish(global, &engine, &job, claim, &stop).await? {
        Exit::Done => {
            stored::report(
                &engine,
                &job.id,
                &output.unwrap_or_else(|| format!("study-{}.html", job.id).into()),
            )
            .await
        }
        stopped => Ok(stopped),
    }
}

pub async fn split(global: &Global, args: crate::args::Split) -> anyhow::Result<Exit> {
    let stop = signals::stop()?;
    let mut flags = args.spec;
    let profile = std::mem::take(&mut flags.profiles).join("+").replace(',', "+");
    let source::Source { spec, document, base } = source::load(&flags)?;
    let cancel = stop.clone();
    let asked = model::jobs::split::SplitRequest {
        spec: spec.clone(),
        sweep: None,
        profile,
        budget: None,
        priority: Some(args.priority),
    };
    let mut planned =
        match engine::blocking(move || engine::jobs::split::plan(asked, &base, &cancel)).await {
            Err(engine::Error::Input(error)) if error.field.as_deref() != Some("profile") => {
                return Err(document.locate(error).into());
            }
            planned => planned?,
        };
    if !flags.command.is_empty() {
        let (spec, cancel) = (planned.spec.clone(), stop.clone());
        let sweep = engine::blocking(move || plan::prepare(spec, "/".as_ref(), &cancel)).await?;
        preflight(global, &sweep, &stop).await?;
    }
    let engine = global.engine().await?;
    if let (Some(id), Some(_), None) = (&flags.spec, &flags.stored, &flags.source) {
        let (job, sweep) = engine.sweep(id).await?;
        planned.copied = model::jobs::split::CopiedSource::of(job.id, &sweep, &spec);
    }
    let (job, claim) = engine.start(&planned.new_job()).await?;
    say(format!(
        "Split {}: about {}, and its builds.",
        job.id,
        units::wait(job.seconds_left.unwrap_or_default())
    ));
    finish(global, &engine, &job, claim, &stop).await
}

pub async fn resume(global: &Global, id: &str) -> anyhow::Result<Exit> {
    let stop = signals::stop()?;
    let engine = global.engine().await?;
    let job = engine.job(id).await?;
    let exit = if job.state == State::Done {
        say(format!("{} is already done.", job.id));
        present(global, &engine, &job, &GateArgs::default()).await?
    } else {
        let claim = engine.reopen(&job).await?;
        say(format!("Resuming {} {} at {:.0}%.", job.kind, job.id, 100.0 * job.progress));
        finish(global, &engine, &job, claim, &stop).await?
    };
    engine.close().await;
    Ok(exit)
}

pub async fn finish(
    global: &Global,
    engine: &Engine,
    job: &Job,
    claim: Claim,
    stop: &Cancel,
) -> anyhow::Result<Exit> {
    finish_gated(global, engine, job, claim, stop, &GateArgs::default()).await
}

async fn finish_gated(
    global: &Global,
    engine: &Engine,
    job: &Job,
    claim: Claim,
    stop: &Cancel,
    gate: &GateArgs,
) -> anyhow::Result<Exit> {
    if work(engine, job, claim, stop).await? {
        present(global, engine, job, gate).await
    } else {
        Ok(Exit::NotDone)
    }
}

/// Runs a job with a progress bar, and tells whether it is done.
pub async fn work(engine: &Engine, job: &Job, claim: Claim, stop: &Cancel) -> anyhow::Result<bool> {
    let bar = Bar::new();
    let state = engine.run(job, claim, stop, bar.listener()).await;
    drop(bar);
    // Trying again cannot fix bad input or a broken database.
    let state = match state {
        Err(error @ engine::Error::Input(_)) => return Err(error.into()),
        Err(engine::Error::Store(error)) if error.is_damage() => {
            return Err(engine::Error::Store(error).into());
        }
        other => other,
    };
    if !matches!(state, Ok(State::Done)) {
        say(format!(
            "Stopped. Finished chunks are kept, and `coalmine resume {}` does the rest.",
            job.id
        ));
        if matches!(state, Ok(State::Interrupted)) && engine.is_on_cluster(job).await? {
            if signals::was_ctrl_c() {
                engine.withdraw(job).await?;
            } else {
                say(format!(
                    "Its tasks go on in Slurm, unless you run `coalmine cancel {}`.",
                    job.id
                ));
            }
        }
    }
    Ok(state? == State::Done)
}

async fn present(
    global: &Global,
    engine: &Engine,
    job: &Job,
    gate: &GateArgs,
) -> anyhow::Result<Exit> {
    let mut product = stored::product(engine, &job.id).await?;
    if let Some(exit) = gate::write(job, &mut product, global.format(), false, gate).await? {
        return Ok(exit);
    }
    Ok(exit_of(product))
}

/// Also says what is missing from the result, if anything is.
pub fn exit_of(product: Product) -> Exit {
    match product {
        Product::Sweep(results) => exit_for(&results.summary),
        Product::Whole(result) => match result.shortfall() {
            None => Exit::Done,
            Some(Shortfall::NothingMeasured) => Exit::NotDone,
            Some(Shortfall::BadInput(messages)) => {
                for message in messages {
                    say(text::plain(&format!("error: {message}")));
                }
                Exit::BadInput
            }
        },
    }
}

pub fn exit_for(summary: &Summary) -> Exit {
    if summary.conclusions.has_results() {
        return Exit::Done;
    }
    say("error: nothing could be measured; the warnings, and each row's `detail`, say why");
    Exit::NotDone
}

pub async fn plan(global: &Global, args: &SpecArgs) -> anyhow::Result<Exit> {
    let mut source = source::load(args)?;
    source.spec.program.forget_credentials();
    let sweep = prepare(source, &signals::stop()?).await?;
    let forecast = plan::forecast(&sweep);
    let caveat = engine::subject::planner(&sweep.spec).wording().caveat;
    output::json_or(global.format(), &forecast, || plan_text(&forecast, caveat, global.format()))
}

fn plan_text(forecast: &Forecast, caveat: &str, format: Format) -> String {
    let mut lines = vec![
        ("name", forecast.name.clone()),
        ("points", count(forecast.points.into())),
        ("variants", count(forecast.variants)),
        ("unsupported", count(forecast.unsupported_variants)),
        ("chunks", count(forecast.chunks.into())),
        ("time", format!("about {}; {caveat}", units::wait(forecast.expected_seconds))),
    ];
    lines.extend(
        forecast
            .compilers
            .iter()
            .map(|compiler| ("compiler", format!("{}: {}", compiler.name, compiler.version))),
    );
    lines.extend(
        forecast.warnings.iter().map(|warning| ("warning", text::shortened(&warning.text, 200))),
    );
    Table::new(["plan", ""], lines.into_iter().map(|(name, value)| [name.to_owned(), value]))
        .render(format)
}
