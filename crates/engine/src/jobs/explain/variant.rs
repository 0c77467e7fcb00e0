//! Picks the variant that is to be explained, and refuses one that cannot be.

use crate::jobs::explain::program;
use crate::jobs::kind::JobKind;
use crate::{Engine, Error, Result};
use model::ids::{BenchmarkId, BuildId};
use model::input::InputError;
use model::jobs::Job;
use model::jobs::explain::ExplainInput;
use model::subject::param::describe;
use model::subject::program::{Benchmark, Program};
use model::sweep::Sweep;
use model::sweep::build::Role;
use model::sweep::filter::Filter;
use model::sweep::row::{Row, Verdict};
use model::sweep::variant::Status;

#[derive(Debug, thiserror::Error)]
#[error("this sweep ran on {theirs}, and this is {ours}; explain it on a machine like {host}")]
struct OtherProcessor {
    theirs: String,
    ours: String,
    host: String,
}

/// No program has more rows under one profile, and a generator's are only told apart.
const MOST_ROWS: usize = 5000;

pub(crate) struct OneBuild {
    pub sweep_id: String,
    pub sweep: Sweep,
    pub build: BuildId,
    pub benchmarks: Vec<BenchmarkId>,
}

impl Engine {
    /// The newest job that was asked to explain a row.
    pub async fn explanation_of(&self, sweep: &str, row: &Row) -> Result<Option<Job>> {
        Ok(self.store.explanation_of(sweep, &row.id, false).await?)
    }

    /// The newest that did so.
    pub async fn finished_explanation_of(&self, sweep: &str, row: &Row) -> Result<Option<Job>> {
        Ok(self.store.explanation_of(sweep, &row.id, true).await?)
    }

    /// The ids of the sweep and the row that a job explains, if it is an `explain` job.
    pub async fn explained_by(&self, job: &Job) -> Result<Option<(String, String)>> {
        if job.kind.0 != ExplainInput::NAME {
            return Ok(None);
        }
        let input: ExplainInput = self.store.input(job.key).await?;
        Ok(Some((input.sweep_id, input.row.id)))
    }

    /// The input of a job that explains the one variant of a sweep that a filter picks out.
    pub async fn explain_input(&self, id: &str, filter: Filter) -> Result<ExplainInput> {
        let (job, sweep, rows) = self.picked_rows(id, filter).await?;
        let [row] = <[Row; 1]>::try_from(rows).map_err(|rows| ambiguous(&rows, 0))?;
        check(&sweep, &row, "explain")?;
        self.check_processor(&job).await?;
        Ok(ExplainInput { sweep, sweep_id: job.id, row, seconds: None })
    }

    /// The one build of a program that a filter picks out, with its benchmarks that the filter lets through.
    pub(crate) async fn one_build(&self, id: &str, filter: Filter) -> Result<OneBuild> {
        let (job, sweep, rows) = self.picked_rows(id, filter).await?;
        let Some(survey) = sweep.survey() else {
            return Err(InputError::field(
                "sweep",
                "only a program has functions to exempt, and this sweep is of a generator",
            )
            .into());
        };
        let places: Vec<_> =
            rows.iter().filter_map(Row::number).map(|number| sweep.locate(number)).collect();
        let (_, build) = places[0];
        if places.iter().any(|(_, other)| *other != build) {
            return Err(ambiguous(&rows, 1).into());
        }
        let costs =
            |row: &&Row| row.verdict != Some(Verdict::SameCode) && row.status != Status::Skipped;
        let costly: Vec<_> = rows.iter().filter(costs).collect();
        costly
            .iter()
            .copied()
            .chain(rows.first().filter(|_| costly.is_empty()))
            .try_for_each(|row| check(&sweep, row, "trim"))?;
        self.check_processor(&job).await?;
        let benchmark = |(point, _): &(u32, BuildId)| survey.figures[*point as usize].benchmark;
        let (mut programs, mut benchmarks): (Vec<_>, Vec<_>) =
            places.iter().map(|place| sweep.spec.program.locate(benchmark(place))).unzip();
        programs.dedup();
        benchmarks.dedup();
        let sweep = match programs[..] {
            [only] => sweep.of_program(only),
            _ => sweep.of_named_program(None)?,
        };
        Ok(OneBuild { sweep_id: job.id, sweep, build, benchmarks })
    }

    /// There is at least one. Where no profile is named, all that are compared are meant.
    async fn picked_rows(&self, id: &str, mut filter: Filter) -> Result<(Job, Sweep, Vec<Row>)> {
        let (job, sweep) = self.sweep(id).await?;
        sweep.check_may_run()?;
        filter.check(&sweep)?;
        if filter.profiles.is_empty() && filter.variant.is_none() {
            let compared = sweep.builds.iter().filter(|build| build.role == Role::Compared);
            filter.profiles = compared.map(|build| build.profile.clone()).collect();
        }
        let rows = self.store.rows(job.key, &sweep, &filter, 0, MOST_ROWS).await?;
        if rows.is_empty() {
            let named = |program: &Program| {
                let before = program.name.as_ref().map(|name| format!("program={name},"));
                let own = |one: &Benchmark| {
                    format!("{}benchmark={}", before.clone().unwrap_or_default(), one.name)
                };
                program.benchmark.iter().map(own).collect::<Vec<_>>()
            };
            let benchmarks = sweep.spec.program.0.iter().flat_map(named);
            let ranges: Vec<_> = sweep
                .spec
                .params
                .iter()
                .map(|(name, values)| format!("{name}={values}"))
                .chain(benchmarks)
                .collect();
            let message = format!(
                "sweep {} has no such variant; its points are {}",
                job.id,
                ranges.join(" ")
            );
            return Err(InputError::field("at", message).into());
        }
        Ok((job, sweep, rows))
    }

    async fn check_processor(&self, job: &Job) -> Result<()> {
        let ours = lab::os::host::processor();
        match self.store.hosts(job.key).await?.into_iter().find(|host| host.cpu != ours) {
            Some(host) => {
                Err(Error::refused(OtherProcessor { theirs: host.cpu, ours, host: host.name }))
            }
            None => Ok(()),
        }
    }
}

/// Refuses a row that has no cost to look into. `deed` is what was to be done with it.
fn check(sweep: &Sweep, row: &Row, deed: &str) -> Result<(), InputError> {
    let profile = &row.profile;
    let why = match (row.status, row.verdict) {
        _ if sweep.revision().is_some() && profile.contains('@') => {
            format!("`{profile}` is about the revision; name a profile without `@`")
        }
        (_, Some(Verdict::Baseline)) => {
            format!("`{profile}` is the baseline; name a profile that is compared with it")
        }
        (_, Some(Verdict::SameCode)) => {
            format!("`{profile}` leaves the code as the baseline's here")
        }
        (Status::Ok, _) if row.pct().is_some() => {
            match row.program.as_ref().and_then(|_| program::obstacle(row)) {
                Some(why) => why,
                None => return Ok(()),
            }
        }
        (status, _) => {
            format!("this variant is {status}: {}", row.detail.as_deref().unwrap_or_default())
        }
    };
    Err(InputError::field("profile", format!("there is nothing to {deed}: {why}")))
}

/// Names the flags that would tell the rows apart, less the first few that are no choice here.
fn ambiguous(rows: &[Row], skipped: usize) -> InputError {
    type Read = fn(&Row) -> String;
    let fields: [(&str, Read); 5] = [
        ("at", |row| describe(&row.params).replace(' ', ",")),
        ("profile", |row| row.profile.clone()),
        ("compiler", |row| row.compiler.clone()),
        ("opt", |row| row.spec_opt.to_string()),
        ("profile", |row| row.baseline.clone()),
    ];
    let choices = |(flag, read): (&'static str, Read)| {
        let other = rows.iter().map(read).find(|value| *value != read(&rows[0]))?;
        Some((flag, format!("--{flag} {} or --{flag} {other}", read(&rows[0]))))
    };
    let (flags, choices): (Vec<_>, Vec<_>) =
        fields.into_iter().skip(skipped).filter_map(choices).take(3).unzip();
    InputError::field(
        flags.first().copied().unwrap_or("at"),
        format!("several variants match; choose one, as with {}", choices.join("; ")),
    )
}
