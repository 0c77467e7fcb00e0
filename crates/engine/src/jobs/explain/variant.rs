//! Picks the variant that is to be explained, and refuses one that cannot be.

use crate::jobs::explain::program;
use crate::jobs::kind::JobKind;
use crate::{Engine, Error, Result};
use model::ids::{BenchmarkId, BuildId};
use model::input::InputError;
use model::jobs::Job;
use model::jobs::explain::ExplainInput;
use model::subject::param::describe;
use model::sweep::Sweep;
use model::sweep::build::Role;
use model::sweep::filter::Filter;
use model::sweep::row::{Row, Verdict};
use model::sweep::spec::Spec;
use model::sweep::variant::Status;

#[derive(Debug, thiserror::Error)]
#[error("this sweep ran on {theirs}, and this is {ours}; explain it on a machine like {host}")]
struct OtherProcessor {
    theirs: String,
    ours: String,
    host: String,
}

/// No program has more rows under one profile. A generator's rows are only needed to see that several match.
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
        let mut checked: Vec<_> = rows
            .iter()
            .filter(|row| row.verdict != Some(Verdict::SameCode) && row.status != Status::Skipped)
            .collect();
        if checked.is_empty() {
            // No row has a cost, and the check of the first says why.
            checked.push(&rows[0]);
        }
        for row in checked {
            check(&sweep, row, "trim")?;
        }
        self.check_processor(&job).await?;
        let (mut programs, mut benchmarks): (Vec<_>, Vec<_>) = places
            .iter()
            .map(|&(point, _)| sweep.spec.program.locate(survey.figures[point as usize].benchmark))
            .unzip();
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
            let message = format!(
                "sweep {} has no such variant; its points are {}",
                job.id,
                describe_points(&sweep.spec)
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

/// Refuses a row that has no cost to look into. `action` is what was to be done with it.
fn check(sweep: &Sweep, row: &Row, action: &str) -> Result<(), InputError> {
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
            match row.program.as_ref().and_then(|_| program::sampling_refusal(row)) {
                Some(why) => why,
                None => return Ok(()),
            }
        }
        (status, _) => {
            format!("this variant is {status}: {}", row.detail.as_deref().unwrap_or_default())
        }
    };
    Err(InputError::field("profile", format!("there is nothing to {action}: {why}")))
}

/// Names up to three flags that would tell the rows apart. The first `skipped` fields are not offered.
fn ambiguous(rows: &[Row], skipped: usize) -> InputError {
    type Read = fn(&Row) -> String;
    let fields: [(&str, Read); 5] = [
        ("at", |row| describe(&row.params).replace(' ', ",")),
        ("profile", |row| row.profile.clone()),
        ("compiler", |row| row.compiler.clone()),
        ("opt", |row| row.spec_opt.to_string()),
        ("profile", |row| row.baseline.clone()),
    ];
    let mut flags = Vec::new();
    let mut choices = Vec::new();
    for (flag, read) in fields.into_iter().skip(skipped) {
        let first = read(&rows[0]);
        if let Some(other) = rows.iter().map(read).find(|value| *value != first) {
            flags.push(flag);
            choices.push(format!("--{flag} {first} or --{flag} {other}"));
        }
    }
    choices.truncate(3);
    InputError::field(
        flags.first().copied().unwrap_or("at"),
        format!("several variants match; choose one, as with {}", choices.join("; ")),
    )
}

/// A spec's parameters and benchmarks, as `--at` names them.
fn describe_points(spec: &Spec) -> String {
    let mut points: Vec<_> =
        spec.params.iter().map(|(name, values)| format!("{name}={values}")).collect();
    for program in &spec.program.0 {
        let prefix =
            program.name.as_ref().map(|name| format!("program={name},")).unwrap_or_default();
        for benchmark in &program.benchmark {
            points.push(format!("{prefix}benchmark={}", benchmark.name));
        }
    }
    points.join(" ")
}
