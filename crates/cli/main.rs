//! The `coalmine` command.

mod args;
mod backend;
mod catalogue;
mod client;
mod command;
mod doctor;
mod exec;
mod exit;
mod functions;
mod gate;
mod inquire;
mod manual;
mod measure;
mod output;
mod progress;
mod project;
mod remote;
mod saving;
mod serve;
mod sharing;
mod signals;
mod source;
mod stored;

use clap::Parser;
use command::{Cli, Command};
use exit::Exit;
use std::process::ExitCode;

fn main() -> ExitCode {
    if std::env::args_os()
        .nth(1)
        .is_some_and(|first| first == lab::program::build::wrapper::ARGUMENT)
    {
        return ExitCode::from(
            lab::program::build::wrapper::main(std::env::args_os().skip(2)) as u8
        );
    }
    let cli = Cli::parse();
    let outcome = match cli.command {
        _ if !machine_code::x86::IS_HOST => {
            Err(anyhow::anyhow!("coalmine runs only on Linux on {}", machine_code::x86::NAME))
        }
        // Before anything that the command would inherit, such as the choice of cores.
        Command::Exec(exec) => exec::exec(exec),
        _ => start(cli).map(ExitCode::from),
    };
    outcome.unwrap_or_else(|error| {
        let lines: Vec<String> = error.to_string().lines().map(report::text::plain).collect();
        output::say(format!("error: {}", lines.join("\n")));
        Exit::of_error(&error).into()
    })
}

fn start(cli: Cli) -> anyhow::Result<Exit> {
    // Threads inherit this. Only the one that times, and the tools that build, go back there.
    lab::os::cores::Cores::of_machine().leave_timing_core();
    let runtime =
        tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build()?;
    let database = cli.global.database().unwrap_or_default();
    let outcome = runtime.block_on(dispatch(cli));
    engine::shut_down(runtime);
    outcome.map_err(|error| match error.downcast_ref() {
        Some(engine::Error::Store(failure)) => {
            failure.advice(&database).map_or(error, anyhow::Error::msg)
        }
        _ => error,
    })
}

async fn dispatch(Cli { mut command, global }: Cli) -> anyhow::Result<Exit> {
    if let Some(args) = command.spec_args() {
        args.stored = source::stored(&global, args).await?;
        if args.print_spec {
            let spec = source::load(args)?.spec;
            return output::json_or(global.format(), &spec, || spec.to_toml());
        }
    }
    match command {
        Command::Run(run) => measure::run(&global, run).await,
        Command::Versus(versus) => measure::versus(&global, versus).await,
        Command::Plan(spec) => measure::plan(&global, &spec).await,
        Command::Explain(explain) => functions::explain(&global, explain).await,
        Command::Trim(trim) => functions::trim(&global, trim).await,
        Command::Why(why) => functions::why(&global, why).await,
        Command::Study(study) => measure::study(&global, study).await,
        Command::Report { id, output } => {
            stored::report(&global.engine().await?, &id, &output).await
        }
        Command::Resume { id } => measure::resume(&global, &id).await,
        Command::List => stored::list(&global).await,
        Command::Show { id, all, gate } => stored::show(&global, &id, all, gate).await,
        Command::Split(split) => measure::split(&global, split).await,
        Command::Export { id, archive: Some(file), .. } => {
            sharing::archive(&global, &id, &file).await
        }
        Command::Export { id, patch: Some(file), .. } => {
            functions::patch(&global, &id, &file).await
        }
        Command::Export { id, filter, binaries: Some(folder), .. } => {
            sharing::binaries(&global, &id, filter, folder).await
        }
        Command::Export { id, filter, .. } => stored::export(&global, &id, filter).await,
        Command::Import { file } => sharing::import(&global, &file).await,
        Command::Compare { a, b } => sharing::compare(&global, &a, &b).await,
        Command::Completions { shell } => manual::completions(shell),
        Command::Man { folder } => manual::pages(&folder),
        Command::Task { folder, chunk } => {
            Ok(engine::blocking(move || engine::executor::slurm::task::run(&folder, chunk))
                .await
                .map(|()| Exit::Done)?)
        }
        Command::Chart(chart) => stored::chart(&global, chart).await,
        Command::Delete { id } => stored::delete(&global, &id).await,
        Command::Serve(options) => serve::serve(&global, options).await,
        Command::Submit(submit) => remote::submit(&global, &submit),
        Command::Cancel { id, server } => remote::cancel(&global, &id, server.as_deref()).await,
        Command::Generators { name } => catalogue::generators(&global, name.as_deref()),
        Command::Audit(audit) => inquire::audit(&global, audit).await,
        Command::Detect(detect) => inquire::detect(&global, detect).await,
        Command::Entropy(entropy) => inquire::entropy(&global, entropy).await,
        Command::Odds(odds) => inquire::odds(&global, odds).await,
        Command::Profiles => catalogue::profiles(&global),
        Command::Presets { name } => catalogue::presets(&global, name.as_deref()),
        Command::Exec(_) => unreachable!("it needs no runtime"),
        Command::Doctor => doctor::doctor(&global).await,
    }
}
