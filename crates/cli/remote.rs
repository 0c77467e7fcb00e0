//! `submit` and `cancel`.

use crate::args::{Global, Submit};
use crate::client::{Client, DEFAULT_SERVER};
use crate::exit::Exit;
use crate::output::{self, say};
use crate::progress::Bar;
use crate::{measure, source};
use analysis::gate::Gate;
use engine::Event;
use model::input::InputError;
use model::input::document::Document;
use model::jobs::sweep::{GateResult, Summary};
use model::jobs::{Job, JobEvent, State};
use model::sweep::row::Row;
use model::sweep::spec::Spec;
use model::units::{self, counted};
use report::{Format, summary};
use std::io::{BufRead, BufReader, Read};

pub fn submit(global: &Global, args: &Submit) -> anyhow::Result<Exit> {
    let source::Source { spec, document, .. } = source::load(&args.spec)?;
    args.gate.check(&spec)?;
    let mut client = Client::new(global, args.server.as_deref().unwrap_or(DEFAULT_SERVER))?;
    // Once the daemon has answered, a request that is cut off is sent again, under the same key.
    client.send("/profiles", &[], None)?;
    let key = args.key.clone().map_or_else(server::token::random, Ok)?;
    let mut jobs = Vec::new();
    for spec in args.node_types.repeat(spec) {
        let key =
            spec.node_type.iter().fold(key.clone(), |key, node_type| format!("{key} {node_type}"));
        jobs.push(enqueue(&mut client, &spec, &document, &key)?);
    }
    jobs.iter()
        .try_fold(Exit::Done, |exit, job| Ok(exit.worse(present(global, args, &mut client, job)?)))
}

fn enqueue(
    client: &mut Client,
    spec: &Spec,
    document: &Document,
    key: &str,
) -> anyhow::Result<Job> {
    let sent =
        client.send("/sweeps", &[("Idempotency-Key", key)], Some(&serde_json::to_string(spec)?));
    let job: Job = sent
        .map_err(|error| {
            error
                .downcast::<InputError>()
                .map_or_else(|other| other, |error| document.locate(error).into())
        })?
        .read_json()?;
    let place = job
        .position
        .map(|position| format!(", number {position} in the queue"))
        .unwrap_or_default();
    let left = job
        .seconds_left
        .map(|seconds| format!(", done in about {}", units::wait(seconds)))
        .unwrap_or_default();
    say(format!(
        "Sweep {}: {}{place}{left}. {}/sweeps/{}",
        job.id,
        counted(job.variants, "variant"),
        client.server,
        job.id
    ));
    Ok(job)
}

/// Prints a queued sweep's id, or waits for it and prints what it found.
fn present(global: &Global, args: &Submit, client: &mut Client, job: &Job) -> anyhow::Result<Exit> {
    let limits = args.gate.limits();
    if !args.wait && limits.is_none() {
        return output::json_or(global.format(), &job, || format!("{}\n", job.id));
    }
    follow(client, &job.id)?;
    let mut summary: Summary = client
        .send(&format!("/sweeps/{}/results?limit=0", job.id), &[], None)?
        .with_config()
        .limit(u64::MAX)
        .read_json()?;
    let Job { state, error, .. } = &summary.sweep.job;
    anyhow::ensure!(
        *state == State::Done,
        "sweep {} is {state}{}",
        job.id,
        error.as_ref().map(|error| format!(": {error}")).unwrap_or_default()
    );
    let mut rows = Vec::new();
    let is_program = summary.sweep.spec.is_program();
    if is_program {
        each_row(client, &job.id, |row| rows.push(row))?;
    }
    let mut gate = limits.as_ref().map(|limits| Gate::new(&summary, limits, &rows)).transpose()?;
    if let Some(gate) = &mut gate {
        each_row(client, &job.id, |row| gate.add(&row))?;
    }
    let verdict = gate.map(Gate::finish);
    summary.gate = if global.format() == Format::Table { None } else { verdict.clone() };
    match global.format() {
        format @ (Format::Table | Format::Markdown) if is_program => {
            output::write(report::program::article(&summary, &rows).text(format, false))?;
        }
        Format::Table => output::write(summary::brief(&summary))?,
        Format::Markdown => output::write(summary::whole(&summary, Format::Markdown))?,
        format => {
            let rows = client.send(
                &format!(
                    "/sweeps/{}/results{}",
                    job.id,
                    if format == Format::Csv { ".csv" } else { "" }
                ),
                &[],
                None,
            )?;
            let gate = if format == Format::Json { verdict.as_ref() } else { None };
            relay(rows.into_reader(), gate)?;
        }
    }
    Ok(verdict.as_ref().map_or_else(|| measure::exit_for(&summary), crate::gate::announce))
}

/// Writes what the daemon sends. A gate becomes the first field of its JSON object.
fn relay(body: impl Read, gate: Option<&GateResult>) -> anyhow::Result<()> {
    let mut body = BufReader::new(body);
    if let Some(gate) = gate {
        body.skip_until(b'{')?;
        output::write(format!("{{\"gate\":{},", serde_json::to_string(gate)?))?;
    }
    while let length @ 1.. = body.fill_buf()?.len()
        && output::has_reader()
    {
        output::write(body.buffer())?;
        body.consume(length);
    }
    Ok(())
}

fn each_row(client: &mut Client, id: &str, mut each: impl FnMut(Row)) -> anyhow::Result<()> {
    #[derive(serde::Deserialize)]
    struct Page {
        results: Vec<Row>,
        next: Option<String>,
    }
    let mut after = Some(String::new());
    while let Some(last) = after {
        let page: Page = client
            .send(&format!("/sweeps/{id}/results?limit=1000&after={last}"), &[], None)?
            .with_config()
            .limit(u64::MAX)
            .read_json()?;
        page.results.into_iter().for_each(&mut each);
        after = page.next;
    }
    Ok(())
}

/// Shows a job's progress until it ends, reconnecting whenever the stream breaks.
fn follow(client: &mut Client, id: &str) -> anyhow::Result<()> {
    let bar = Bar::new();
    let mut last = "0".to_owned();
    let show = bar.listener();
    loop {
        let stream =
            client.send(&format!("/jobs/{id}/events"), &[("Last-Event-ID", &last)], None)?;
        for line in BufReader::new(stream.into_reader()).lines().map_while(Result::ok) {
            match line.split_once(':').map(|(field, value)| (field, value.trim())) {
                Some(("id", number)) => number.clone_into(&mut last),
                Some(("data", json)) => {
                    let event = serde_json::from_str::<JobEvent>(json)
                        .ok()
                        .filter(|event| event.state == State::Running);
                    if let Some(event) = event {
                        show(Event::Progress {
                            share: event.progress,
                            seconds_left: event.seconds_left.unwrap_or_default(),
                        });
                    }
                }
                _ => {}
            }
        }
        if !client.send(&format!("/jobs/{id}"), &[], None)?.read_json::<Job>()?.state.is_active() {
            return Ok(());
        }
        std::thread::sleep(engine::POLL);
    }
}

/// With no daemon named, the database is enough: whoever runs the job sees the request there.
pub async fn cancel(global: &Global, id: &str, server: Option<&str>) -> anyhow::Result<Exit> {
    let job = match server {
        Some(server) => cancel_remotely(global, id, server)?,
        None => match global.engine().await?.cancel(id).await {
            // `submit` may have sent it to a daemon that keeps another database.
            Err(missing @ engine::Error::NotFound { .. }) => {
                cancel_remotely(global, id, DEFAULT_SERVER).map_err(|_| missing)?
            }
            cancelled => cancelled?,
        },
    };
    output::json_or(global.format(), &job, || {
        format!("{} {} is {}.\n", job.kind, job.id, job.state)
    })
}

fn cancel_remotely(global: &Global, id: &str, server: &str) -> anyhow::Result<Job> {
    anyhow::ensure!(
        id.chars().all(|c| c.is_ascii_alphanumeric()),
        InputError::new(format!("`{id}` is not a job's id"))
    );
    Ok(Client::new(global, server)?
        .send(&format!("/jobs/{id}/cancel"), &[], Some(""))?
        .read_json()?)
}
