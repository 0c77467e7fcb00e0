//! Measures a program: its survey, and then pass after pass.

use crate::pace::Pace;
use crate::run::Run;
use crate::sweep::assessed;
use crate::{Cancel, Error, Input, Result, blocking};
use indexmap::IndexSet;
use lab::chunk::Progress;
use lab::program::{Surveyed, Task};
use model::build::Support;
use model::host::Host;
use model::job::Sweep;
use model::limits;
use model::program::runs::{Series, Survey};
use model::variant::Conditions;
use std::sync::Arc;
use store::{NewChunk, NewPass};

/// The share of a sweep's progress that its survey stands for.
const SURVEY: f64 = 0.2;

impl Run<'_> {
    /// Does something in the lab with a program, on behalf of the sweep with the id `owner`.
    pub(crate) async fn with_task<T: Send + 'static>(
        &self,
        (sweep, owner): (&Arc<Sweep>, &str),
        pace: &mut Pace,
        share: impl Fn(f64) -> f64,
        work: impl FnOnce(Task<'_>, &Cancel, &dyn Fn(Progress)) -> lab::Result<T> + Send + 'static,
    ) -> Result<T> {
        let sweep = sweep.clone();
        let owner = owner.to_owned();
        let database = self.engine.database().to_owned();
        self.in_lab(pace, share, move |cancel, progress| {
            work(Task { sweep: &sweep, owner: &owner, database: &database }, cancel, progress)
        })
        .await
    }

    pub(crate) async fn program(&self, sweep: Sweep) -> Result<()> {
        let mut sweep = Arc::new(sweep);
        let host = blocking(lab::host::describe).await;
        blocking(lab::scratch::clear_abandoned).await;
        if sweep.survey.is_none() {
            let mut pace = Pace::new(sweep.expected_seconds(), 0.0);
            let surveyed = self
                .with_task(
                    (&sweep, &self.job.id),
                    &mut pace,
                    |part| SURVEY * part,
                    lab::program::survey,
                )
                .await?;
            sweep = Arc::new(completed(Sweep::clone(&sweep), surveyed)?);
            self.keep_pass(&sweep, &host, &Conditions::default(), &[]).await?;
        }
        let survey = sweep.survey.as_ref().expect("made above");
        let mut passes = self.engine.store.passes(self.job.key).await?;
        let total = f64::from(survey.schedule.passes.max(1));
        let share = |passes: f64| SURVEY + (1.0 - SURVEY) * passes / total;
        let mut pace = Pace::new(
            total * survey.schedule.pass_seconds / (1.0 - SURVEY),
            share(passes.len() as f64),
        );
        while let Some(cells) = cells_left(&sweep, survey, &passes) {
            let done = passes.len() as f64;
            let seed = sweep.seed().derive(passes.len() as u64);
            let pass = move |task: Task<'_>, cancel: &Cancel, progress: &dyn Fn(Progress)| {
                lab::program::pass(task, &cells, seed, cancel, progress)
            };
            let (runs, conditions) = self
                .with_task((&sweep, &self.job.id), &mut pace, |part| share(done + part), pass)
                .await?;
            passes.push(runs);
            self.keep_pass(&sweep, &host, &conditions, &passes).await?;
        }
        self.engine.conclude(self.claim, &sweep).await.map(drop)
    }

    /// Stores the last of the passes, or the survey if there are none.
    pub(crate) async fn keep_pass(
        &self,
        sweep: &Sweep,
        host: &Host,
        conditions: &Conditions,
        passes: &[Vec<Series>],
    ) -> Result<()> {
        let survey = sweep.survey.as_ref().expect("it comes first");
        let number = passes.len() as u32;
        let is_last = cells_left(sweep, survey, passes).is_none();
        let measured = if number > 0 || is_last {
            analysis::program::variants(sweep, survey, passes)
        } else {
            Vec::new()
        };
        let mut variants = assessed(sweep, measured.iter().map(|(variant, _)| variant));
        variants
            .iter_mut()
            .zip(&measured)
            .for_each(|(variant, (_, particulars))| variant.particulars = Some(particulars));
        let points: Vec<_> = (0..)
            .zip(survey.figures.iter().map(|figure| figure.params.clone()))
            .filter(|_| number == 0)
            .collect();
        let variants_done = if is_last {
            sweep.variants()
        } else {
            sweep.variants() * u64::from(number) / u64::from(survey.schedule.passes)
        };
        let pass = NewPass { sweep, runs: passes.last().map_or(&[], Vec::as_slice), variants_done };
        Ok(self
            .engine
            .store
            .add_chunk(
                self.claim,
                &NewChunk {
                    number,
                    host,
                    conditions,
                    points: &points,
                    variants: &variants,
                    pass: Some(pass),
                },
            )
            .await?)
    }
}

/// The build and benchmark of each variant that the next pass times; `None` if there is no next.
pub(crate) fn cells_left(
    sweep: &Sweep,
    survey: &Survey,
    passes: &[Vec<Series>],
) -> Option<Vec<(usize, usize)>> {
    let cells: Vec<_> = match passes.last() {
        Some(last) => last
            .iter()
            .filter(|series| series.runs.is_ok())
            .map(|series| (series.build, series.benchmark))
            .collect(),
        None => {
            let all = survey.cells.iter().enumerate().flat_map(|(build, cells)| {
                cells.iter().enumerate().map(move |(benchmark, cell)| (build, benchmark, cell))
            });
            all.filter(|(build, _, cell)| cell.is_timed(sweep, *build))
                .map(|(build, benchmark, _)| (build, benchmark))
                .collect()
        }
    };
    (!cells.is_empty() && passes.len() < survey.schedule.passes as usize).then_some(cells)
}

pub(crate) fn completed(
    mut sweep: Sweep,
    Surveyed { survey, snapshot, notes }: Surveyed,
) -> Result<Sweep> {
    let figures = &survey.figures;
    if figures.len() > limits::FIGURES {
        return Err(Error::Refused(format!(
            "the benchmarks report {} figures, and the limit is {}; split the spec",
            figures.len(),
            limits::FIGURES
        )));
    }
    for (build, note) in notes {
        if let Support::Supported(recipe) = &mut sweep.builds[build].support
            && !recipe.notes.contains(&note)
        {
            recipe.notes.push(note);
        }
    }
    let params = Vec::from_iter(
        figures.iter().flat_map(|figure| figure.params.keys().cloned()).collect::<IndexSet<_>>(),
    );
    let is_numeric = |name: &&String| {
        figures
            .iter()
            .filter_map(|figure| figure.params.get(*name))
            .all(|value| value.as_int().is_some())
    };
    Ok(Sweep {
        points: figures.len() as u32,
        curve_points: figures.len() as u32,
        chunks: 1 + survey.schedule.passes,
        numeric: params.iter().filter(is_numeric).cloned().collect(),
        params,
        snapshot: Some(snapshot),
        survey: Some(survey),
        ..sweep
    })
}
