//! Picks the variant that is to be explained, and refuses one that cannot be.

use crate::jobs::explain::program;
use crate::jobs::kind::JobKind;
use crate::{Engine, Error, Result};
use model::input::InputError;
use model::jobs::Job;
use model::jobs::explain::ExplainInput;
use model::subject::param::describe;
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

impl Engine {
    /// The newest job that was asked to explain a row.
    pub async fn explanation_of(&self, sweep: &str, row: &Row) -> Result<Option<Job>> {
        Ok(self.store.explanation_of(sweep, &row.id).await?)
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
        let (job, sweep) = self.sweep(id).await?;
        sweep.check_may_run()?;
        filter.check(&sweep)?;
        let compared = sweep
            .builds
            .iter()
            .filter(|build| build.role == Role::Compared)
            .map(|build| build.profile.clone());
        let profiles = if filter.profiles.is_empty() && filter.variant.is_none() {
            compared.collect()
        } else {
            filter.profiles.clone()
        };
        let rows = self.store.rows(job.key, &sweep, &Filter { profiles, ..filter }, 0, 200).await?;
        let row = match <[Row; 1]>::try_from(rows) {
            Ok([row]) => row,
            Err(rows) if rows.is_empty() => {
                let benchmarks = sweep
                    .spec
                    .program
                    .iter()
                    .flat_map(|program| &program.benchmark)
                    .map(|benchmark| format!("benchmark={}", benchmark.name));
                let ranges: Vec<String> = sweep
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
            Err(rows) => return Err(ambiguous(&rows).into()),
        };
        let nothing = |why: String| {
            Err(InputError::field("profile", format!("there is nothing to explain: {why}")).into())
        };
        if sweep.revision.is_some() && row.profile.contains('@') {
            return nothing(format!(
                "`{}` is about the revision; name a profile without `@`",
                row.profile
            ));
        }
        if let Some(why) = row.program.as_ref().and_then(|_| program::obstacle(&row)) {
            return nothing(why);
        }
        match (row.status, row.verdict) {
            (_, Some(Verdict::Baseline)) => nothing(format!(
                "`{}` is the baseline; name a profile that is compared with it",
                row.profile
            )),
            (_, Some(Verdict::SameCode)) => {
                nothing(format!("`{}` leaves the code as the baseline's here", row.profile))
            }
            (Status::Ok, _) if row.pct().is_some() => {
                let theirs = self.store.hosts(job.key).await?;
                let ours = lab::os::host::processor();
                match theirs.into_iter().find(|host| host.cpu != ours) {
                    Some(host) => Err(Error::refused(OtherProcessor {
                        theirs: host.cpu,
                        ours,
                        host: host.name,
                    })),
                    None => Ok(ExplainInput { sweep, sweep_id: job.id, row }),
                }
            }
            (status, _) => {
                nothing(format!("this variant is {status}: {}", row.detail.unwrap_or_default()))
            }
        }
    }
}

/// Names the flag that would tell the rows apart.
fn ambiguous(rows: &[Row]) -> InputError {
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
    let (flags, choices): (Vec<_>, Vec<_>) = fields.into_iter().filter_map(choices).take(3).unzip();
    InputError::field(
        flags.first().copied().unwrap_or("at"),
        format!("several variants match; choose one, as with {}", choices.join("; ")),
    )
}
