//! A program's chunks: chunk 0 is its survey, and each later one has the passes that ran side by side.

use crate::subject::estimates::with_estimates;
use crate::subject::interface::{Chunks, Context, Measured, WrongChunk};
use crate::{Error, Result};
use indexmap::IndexSet;
use lab::program::ProgramSweep;
use lab::program::time::suite::{pass, survey};
use lab::program::time::survey::Surveyed;
use model::host::Host;
use model::ids::CellId;
use model::limits;
use model::sweep::Sweep;
use model::sweep::build::Support;
use model::sweep::runs::{Figure, Series, Survey};
use model::sweep::variant::Conditions;
use std::collections::BTreeSet;
use store::{NewChunk, NewPass};

/// The share of a sweep's progress that its survey stands for.
const SURVEY: f64 = 0.2;

#[derive(Debug, thiserror::Error)]
#[error("the benchmarks report {0} figures, and the limit is {limit}; split the spec", limit = limits::FIGURES)]
struct TooManyFigures(usize);

pub struct Passes {
    /// The runs of each stored chunk.
    stored: Vec<Vec<Series>>,
    wanted: BTreeSet<u32>,
    news: Option<String>,
}

impl Passes {
    pub fn new(sweep: &Sweep, stored: Vec<Vec<Series>>) -> Self {
        let mut passes = Self { stored, wanted: BTreeSet::from([0]), news: None };
        if sweep.survey().is_some() {
            passes.wanted = (passes.stored.len() as u32 + 1..sweep.chunks).collect();
            passes.stop_if_nothing_is_left(sweep);
        }
        passes
    }

    /// The cells that a chunk times. One that has failed in a pass is
    /// not run again, and nor is one that has all the passes that its precision needs.
    fn cells(&self, sweep: &Sweep, number: u32) -> Vec<CellId> {
        let mut cells = match self.stored.last() {
            Some(last) => {
                let mut sound: IndexSet<CellId> = last.iter().map(Series::cell).collect();
                for failed in last.iter().filter(|series| series.runs.is_err()) {
                    sound.shift_remove(&failed.cell());
                }
                sound.into_iter().collect()
            }
            None => sweep.timed_cells(),
        };
        cells.retain(|cell| survey_of(sweep).is_in_chunk(cell.benchmark, number));
        cells
    }

    /// Lets the pilot decide how the passes that follow are timed, and how many there are.
    fn revise(&mut self, sweep: &mut Sweep, last: &Conditions) {
        let mut survey = survey_of(sweep).clone();
        if let Some(outlook) = timing::pilot::revise(sweep, &mut survey, &self.stored, last) {
            self.news = sweep.spec.precision_pct.map(|_| outlook.describe());
        }
        let done = self.stored.len() as u32;
        if done >= survey.schedule.pilot_chunks {
            sweep.chunks = 1 + survey.schedule.chunks;
            self.wanted = (done + 1..sweep.chunks).collect();
        }
        *sweep.survey_mut().expect("it was read above") = survey;
    }

    fn stop_if_nothing_is_left(&mut self, sweep: &Sweep) {
        if self.cells(sweep, self.stored.len() as u32 + 1).is_empty() {
            self.wanted.clear();
        }
    }
}

impl Chunks for Passes {
    fn wanted(&self) -> &BTreeSet<u32> {
        &self.wanted
    }

    fn are_ordered(&self) -> bool {
        true
    }

    /// `versus` runs in the user's own folder. Any other program is copied and built on each host.
    fn share_a_folder(&self, sweep: &Sweep) -> bool {
        sweep.spec.is_versus()
    }

    fn share(&self, sweep: &Sweep, part: f64) -> f64 {
        let Some(survey) = sweep.survey() else { return SURVEY * part };
        let done = self.stored.len() as u32;
        let all = survey.schedule.expected_chunks(done);
        SURVEY + (1.0 - SURVEY) * (f64::from(done) + part) / f64::from(all.max(1))
    }

    fn revised_seconds(&self, sweep: &Sweep) -> Option<f64> {
        let schedule = sweep.survey()?.schedule;
        Some(schedule.seconds() / (1.0 - SURVEY))
    }

    fn take_news(&mut self) -> Option<String> {
        self.news.take()
    }

    fn measure(&self, number: u32, context: Context<'_>) -> Result<Measured> {
        let Context { sweep, id, database, cancel, progress } = context;
        let program = ProgramSweep { sweep, owner: id, database };
        if number == 0 || sweep.survey().is_none() {
            return Ok(Measured::Survey(survey(program, cancel, progress)?));
        }
        let (runs, conditions) =
            pass(program, &self.cells(sweep, number), number - 1, cancel, progress)?;
        Ok(Measured::Pass(runs, conditions))
    }

    fn accept(
        &mut self,
        sweep: &mut Sweep,
        number: u32,
        host: Host,
        measured: Measured,
        more_follow: bool,
    ) -> Result<NewChunk> {
        let mut points = Vec::new();
        let (runs, conditions) = match measured {
            Measured::Survey(surveyed) if sweep.survey().is_none() => {
                points.extend(
                    (0..).zip(surveyed.survey.figures.iter().map(|figure| figure.params.clone())),
                );
                complete(sweep, surveyed)?;
                *self = Self::new(sweep, Vec::new());
                (Vec::new(), Conditions::default())
            }
            Measured::Pass(runs, conditions) if sweep.survey().is_some() => {
                self.stored.push(runs.clone());
                self.wanted.remove(&number);
                amend(sweep, &runs);
                self.revise(sweep, &conditions);
                self.stop_if_nothing_is_left(sweep);
                (runs, conditions)
            }
            _ => return Err(Error::refused(WrongChunk::OtherSubject(number))),
        };
        let is_last = self.wanted.is_empty();
        if is_last {
            let doubts = timing::doubts(sweep, survey_of(sweep), &self.stored);
            sweep.survey_mut().expect("it was read above").doubts = doubts;
        }
        let survey = survey_of(sweep);
        // Rows rest on all passes so far, so making them for each of a backlog would be quadratic.
        // For the same reason, a long sweep's rows are made anew only when its chunks have grown by a sixteenth.
        let is_due = number > 0
            && !more_follow
            && number.is_multiple_of(number.next_power_of_two().div_ceil(32));
        let (variants, details) = if is_last || is_due {
            timing::variants(sweep, survey, &self.stored).into_iter().unzip()
        } else {
            Default::default()
        };
        let variants_done = if is_last {
            sweep.variants()
        } else {
            sweep.variants() * u64::from(number) / u64::from(survey.schedule.chunks)
        };
        let pass = NewPass { sweep: sweep.clone(), runs, variants_done };
        Ok(NewChunk {
            number,
            host,
            conditions,
            points,
            variants: with_estimates(sweep, variants, details),
            pass: Some(pass),
        })
    }
}

/// Keeps what a chunk learnt of the benchmarks for the next, and tells the reader.
fn amend(sweep: &mut Sweep, pass: &[Series]) {
    let survey = sweep.survey_mut().expect("the first chunk brings it");
    let before: Vec<_> = survey.choices.iter().map(|choice| choice.habits.placing).collect();
    survey.amend(pass);
    let after: Vec<_> = survey.choices.iter().map(|choice| choice.habits.placing).collect();
    let benchmarks = sweep.spec.program.benchmarks();
    for ((benchmark, after), before) in benchmarks.zip(after).zip(before) {
        if after != before {
            sweep.notes.extend(after.note(&benchmark.name));
        }
    }
}

fn survey_of(sweep: &Sweep) -> &Survey {
    sweep.survey().expect("the first chunk brings it")
}

/// Fills in what only the survey could tell: the points, their parameters and the passes.
fn complete(sweep: &mut Sweep, Surveyed { survey, sources, notes }: Surveyed) -> Result<()> {
    let figures = &survey.figures;
    if figures.len() > limits::FIGURES {
        return Err(Error::refused(TooManyFigures(figures.len())));
    }
    for (build, note) in notes {
        if let Support::Supported(recipe) = &mut sweep.builds[build].support
            && !recipe.notes.contains(&note)
        {
            recipe.notes.push(note);
        }
    }
    let params: Vec<_> = figures
        .iter()
        .flat_map(|figure| figure.params.keys().cloned())
        .collect::<IndexSet<_>>()
        .into_iter()
        .collect();
    sweep.points = figures.len() as u32;

    // The pilot will show how many passes follow it.
    sweep.chunks = 1 + survey.schedule.pilot_chunks;
    sweep.numeric = params.iter().filter(|name| is_numeric(name, figures)).cloned().collect();
    sweep.params = params;
    let programs = sweep.programs_mut().expect("only programs have a survey");
    programs.sources = sources;
    programs.survey = Some(survey);
    Ok(())
}

fn is_numeric(param: &str, figures: &[Figure]) -> bool {
    let mut values = figures.iter().filter_map(|figure| figure.params.get(param));
    values.all(|value| value.as_int().is_some())
}
