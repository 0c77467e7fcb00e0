//! The `explain` job: why one variant of a stored sweep is slower or faster.

use crate::pace::Pace;
use crate::run::{Input, Run};
use crate::sweep::check_compilers;
use crate::{Cancel, Engine, Error, Result, blocking};
use lab::explain::Case;
use lab::unit::Source;
use model::explanation::{Explanation, Question, Side};
use model::generator::Generator;
use model::input::InputError;
use model::job::{Job, Kind};
use model::param::describe;
use model::plan::Role;
use model::row::{Filter, Row, Verdict};
use model::variant::Status;
use std::time::Duration;

impl Input for Question {
    fn kind(&self) -> Kind {
        Kind::Explain
    }

    fn name(&self) -> String {
        format!(
            "{} {} at {}",
            self.row.opt.with(&self.row.compiler),
            self.row.profile,
            describe(&self.row.params)
        )
    }

    fn expected_seconds(&self) -> f64 {
        15.0
    }
}

impl Engine {
    /// The newest job that was asked to explain a row.
    pub async fn explanation_of(&self, sweep: &str, row: &Row) -> Result<Option<Job>> {
        Ok(self.store.explanation_of(sweep, &row.id).await?)
    }

    /// The question about the one variant of a sweep that a filter picks out.
    pub async fn question(&self, id: &str, filter: Filter) -> Result<Question> {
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
        if let Some(why) = row.program.as_ref().and_then(|_| crate::attribute::obstacle(&row)) {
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
                let ours = blocking(lab::host::describe).await;
                match theirs.into_iter().find(|host| host.cpu != ours.cpu) {
                    Some(host) => Err(Error::Refused(format!(
                        "this sweep ran on {}, and this is {}; explain it on a machine like {}",
                        host.cpu, ours.cpu, host.name
                    ))),
                    None => Ok(Question { sweep, sweep_id: job.id, row }),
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

/// Does something in the lab with a row's point, under its profile and its baseline.
fn with_case<T>(
    sweep: &model::job::Sweep,
    row: &Row,
    work: impl FnOnce(&Case<'_>) -> lab::Result<T>,
) -> lab::Result<T> {
    let number = row.number().expect("a stored row has a number");
    let (point, build) = sweep.locate(number);
    let generator = Generator::parse(&sweep.generator, &sweep.generator_source);
    let source = generator.and_then(|generator| Source::render(&generator, point, &row.params));
    let protected = &sweep.builds[build];
    work(&Case {
        source: &source.map_err(|error| lab::Error::Variant(error.to_string()))?,
        compiler: &sweep.compilers[protected.compiler],
        baseline: &sweep.builds[protected.baseline],
        protected,
        timeout: Duration::from_secs_f64(sweep.spec.timeout),
        // Fresh layouts, so that asking again is an independent check.
        seed: model::seed::Seed(fastrand::u64(..)),
    })
}

/// The assembly and frames of a row's baseline and of the row itself, compiled again. This blocks.
pub fn look(sweep: &model::job::Sweep, row: &Row) -> Result<[Side; 2]> {
    check_compilers(sweep)?;
    Ok(with_case(sweep, row, |case| lab::explain::look(case, &Cancel::default()))?)
}

impl Run<'_> {
    pub(crate) async fn explain(&self) -> Result<()> {
        let question: Question = self.engine.store.input(self.job.key).await?;
        let mut pace = Pace::new(question.expected_seconds(), 0.0);
        let asked = question.clone();
        let asked = blocking(move || check_compilers(&asked.sweep).map(|()| asked)).await?;
        if asked.sweep.spec.program.is_some() {
            return self.attribute(asked).await;
        }
        let gather = move |cancel: &Cancel, progress: &dyn Fn(_)| {
            let gathered = with_case(&asked.sweep, &asked.row, |case| {
                lab::explain::gather(case, cancel, progress)
            })?;
            Ok((gathered, lab::host::describe()))
        };
        let (gathered, host) = self.in_lab(&mut pace, |share| share, gather).await?;
        let split = analysis::explain::split(
            &gathered.samples[0],
            &gathered.samples[1],
            gathered.samples.get(2),
        );
        let split = split.ok_or_else(|| {
            Error::Refused("the stand-alone programs gave no usable time".to_owned())
        })?;
        let (cause, conclusion) =
            analysis::explain::cause(&split, &gathered.evidence, question.sweep.spec.margin_pct);
        let warnings = analysis::warnings::of_host(&[gathered.conditions]);
        let sweep = question.sweep_id;
        let variant = question.row;
        let evidence = gathered.evidence;
        let explanation =
            Explanation { sweep, variant, host, split, cause, conclusion, evidence, warnings };
        self.finish(&explanation, &explanation.conclusion).await
    }
}
