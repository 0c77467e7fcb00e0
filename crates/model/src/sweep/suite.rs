//! One program of a sweep, as a sweep of its own.

use crate::ids::BenchmarkId;
use crate::input::{InputError, unknown};
use crate::seed::Seed;
use crate::subject::program::Program;
use crate::subject::suite::{PROGRAM, ProgramList};
use crate::sweep::runs::{Figure, Survey};
use crate::sweep::schedule::Schedule;
use crate::sweep::source::Source;
use crate::sweep::stored::Sweep;
use crate::sweep::subject::{ProgramSubject, Subject};
use std::ops::Range;

impl Sweep {
    /// The sweep of the program at `place` alone. The lab works on one program at a time.
    pub fn of_program(&self, place: usize) -> Self {
        let programs = &self.spec.program;
        let program = &programs.0[place];
        let mut single = self.clone();
        single.spec.program = ProgramList(vec![Program { name: None, ..program.clone() }]);
        if programs.0.len() > 1 {
            // Each program gets its own seed, and an equal part of the time.
            single.spec.seed = Some(Seed(self.seed().derive(place as u64).0 % Seed::LIMIT));
            if self.spec.given_seconds().or(self.spec.precision_pct).is_some() {
                single.spec.seconds =
                    Some(Schedule::budget(&self.spec, 0) / programs.0.len() as f64);
            }
        }
        let mut survey = self.survey().map(|survey| part_of(survey, programs.benchmarks_of(place)));
        if let Some(name) = &program.name {
            single.spec.name = Some(name.clone());
            single.params.retain(|param| param != PROGRAM);
            for figure in survey.iter_mut().flat_map(|survey| &mut survey.figures) {
                figure.params.shift_remove(PROGRAM);
            }
        }
        let figures = survey.as_ref().map(|survey| survey.figures.len());
        single.points = figures.unwrap_or(program.benchmark.len()) as u32;
        let source =
            self.sources().get(place).map(|source| Source { program: None, ..source.clone() });
        single.subject = Subject::Programs(ProgramSubject {
            sources: source.into_iter().collect(),
            revision: self.revision().cloned(),
            survey,
        });
        single
    }

    /// The same for the program that a request names. Only a suite needs a name.
    pub fn of_named_program(&self, name: Option<&str>) -> Result<Self, InputError> {
        let names = self.spec.program.names();
        let refusal = match (name, names.clone().next()) {
            (None, None) => return Ok(self.clone()),
            // A single program's own figures may have a parameter of this name.
            (Some(_), None) if self.params.iter().any(|name| name == PROGRAM) => {
                return Ok(self.clone());
            }
            (Some(_), None) => "this sweep is no suite; leave the program out".to_owned(),
            (None, Some(_)) if self.spec.program.0.len() == 1 => return Ok(self.of_program(0)),
            (None, Some(first)) => {
                format!("this is a suite; choose a program, as with --program {first}")
            }
            (Some(name), _) => match names.clone().position(|known| known == name) {
                Some(place) => return Ok(self.of_program(place)),
                None => unknown("program", name, names),
            },
        };
        Err(InputError::field("program", refusal))
    }
}

/// The part of a survey that is about some benchmarks, which are numbered again from 0.
fn part_of(survey: &Survey, benchmarks: Range<BenchmarkId>) -> Survey {
    let figures =
        survey.figures.iter().filter(|figure| benchmarks.contains(&figure.benchmark)).map(
            |figure| Figure { benchmark: figure.benchmark - benchmarks.start, ..figure.clone() },
        );
    Survey {
        figures: figures.collect(),
        cells: survey.cells.iter().map(|cells| cells[benchmarks.clone()].to_vec()).collect(),
        schedule: survey.schedule,
        // The first release stored no choices.
        choices: survey.choices.get(benchmarks.clone()).unwrap_or_default().to_vec(),
        doubts: Vec::new(),
    }
}
