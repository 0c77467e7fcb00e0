//! What a program was built from, and one program of a suite as a sweep of its own.

use crate::ids::BenchmarkId;
use crate::input::{InputError, unknown};
use crate::seed::Seed;
use crate::subject::program::Program;
use crate::subject::suite::{PROGRAM, ProgramList};
use crate::sweep::Sweep;
use crate::sweep::runs::{Figure, Survey};
use crate::sweep::schedule::Schedule;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// The very source that a program was built from. What could not be fetched is null.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Source {
    /// Its program, in a suite.
    pub program: Option<String>,
    /// As the spec names it.
    pub source: Option<String>,
    /// That of a Debian package.
    pub version: Option<String>,
    /// The checksum of an archive, or of a Debian package's `.dsc`, which has those of its parts.
    pub sha256: Option<String>,
    /// A hash of the copy that was built.
    pub digest: Option<String>,
}

impl Sweep {
    /// One program of a suite, as the sweep of a single program. The lab knows no other kind.
    /// A sweep that is no suite gives itself.
    pub fn of_program(&self, place: usize) -> Self {
        let programs = &self.spec.program;
        let mut own = self.clone();
        if !programs.is_suite() {
            return own;
        }
        let program = &programs.0[place];
        own.spec.program = ProgramList(vec![Program { name: None, ..program.clone() }]);
        own.spec.name.clone_from(&program.name);
        own.spec.seed = Some(Seed(self.seed().derive(place as u64).0 % Seed::LIMIT));
        if self.spec.given_seconds().or(self.spec.precision_pct).is_some() {
            own.spec.seconds = Some(Schedule::budget(&self.spec, 0) / programs.0.len() as f64);
        }
        own.sources = self.sources.get(place).cloned().into_iter().collect::<Vec<_>>();
        own.snapshot = own.sources.first().and_then(|source| source.digest.clone());
        own.params.retain(|name| name != PROGRAM);
        own.survey = self.survey.as_ref().map(|survey| survey.of(programs.benchmarks_of(place)));
        let figures = own.survey.as_ref().map(|survey| survey.figures.len());
        own.points = figures.unwrap_or(program.benchmark.len()) as u32;
        own.curve_points = own.points;
        own
    }

    /// The same for the program that a request names. Only a suite needs a name.
    pub fn of_named_program(&self, name: Option<&str>) -> Result<Self, InputError> {
        let names = self.spec.program.names();
        let refuse = |message: String| Err(InputError::field("program", message));
        match (name, names.clone().next()) {
            (None, None) => Ok(self.clone()),
            // A single program's own figures may have a parameter of this name.
            (Some(_), None) if self.params.iter().any(|name| name == PROGRAM) => Ok(self.clone()),
            (Some(_), None) => refuse("this sweep is no suite; leave the program out".to_owned()),
            (None, Some(_)) if self.spec.program.0.len() == 1 => Ok(self.of_program(0)),
            (None, Some(first)) => {
                refuse(format!("this is a suite; choose a program, as with --program {first}"))
            }
            (Some(name), _) => match names.clone().position(|known| known == name) {
                Some(place) => Ok(self.of_program(place)),
                None => refuse(unknown("program", name, names)),
            },
        }
    }
}

impl Survey {
    /// The part that is about some benchmarks, which are numbered anew from 0.
    fn of(&self, benchmarks: std::ops::Range<BenchmarkId>) -> Self {
        let own = |figure: &Figure| {
            let mut params = figure.params.clone();
            params.shift_remove(PROGRAM);
            Figure { benchmark: figure.benchmark - benchmarks.start, params, ..figure.clone() }
        };
        let figures = self.figures.iter().filter(|figure| benchmarks.contains(&figure.benchmark));
        Self {
            figures: figures.map(own).collect(),
            cells: self.cells.iter().map(|cells| cells[benchmarks.clone()].to_vec()).collect(),
            schedule: self.schedule,
            choices: self.choices[benchmarks.clone()].to_vec(),
            doubts: Vec::new(),
        }
    }
}
