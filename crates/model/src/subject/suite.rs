//! The programs of a spec: none, one, or a suite of named ones.

use crate::ids::BenchmarkId;
use crate::subject::program::{Benchmark, Program};
use serde::{Deserialize, Serialize};
use std::ops::Range;
use utoipa::ToSchema;

/// The parameter that holds the name of a row's program, in a suite.
pub const PROGRAM: &str = "program";

/// Benchmarks are numbered through all programs, in their order.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(from = "Written", into = "Written")]
pub struct ProgramList(pub Vec<Program>);

/// One program, or a list in which each has a `name`.
#[derive(Serialize, Deserialize, ToSchema)]
#[serde(untagged)]
#[schema(as = Programs)]
pub enum Written {
    Suite(Vec<Program>),
    #[schema(value_type = Program)]
    One(Box<Program>),
}

impl From<Written> for ProgramList {
    fn from(written: Written) -> Self {
        match written {
            Written::Suite(all) => Self(all),
            Written::One(only) => Self(vec![*only]),
        }
    }
}

impl From<ProgramList> for Written {
    fn from(list: ProgramList) -> Self {
        list.single().cloned().map_or(Self::Suite(list.0), |only| Self::One(only.into()))
    }
}

impl ProgramList {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn is_suite(&self) -> bool {
        self.0.iter().any(|program| program.name.is_some())
    }

    /// The program, unless there is none or a suite.
    pub fn single(&self) -> Option<&Program> {
        if self.is_suite() { None } else { self.0.first() }
    }

    /// For a spec that is only planned, and so need fetch nothing.
    pub fn forget_credentials(&mut self) {
        for program in &mut self.0 {
            program.take_credentials();
        }
    }

    /// Whether coalmine builds them, as it does all those of a suite.
    pub fn are_built(&self) -> bool {
        self.0.iter().any(|program| program.build.is_some())
    }

    pub fn benchmarks(&self) -> impl Iterator<Item = &Benchmark> + Clone {
        self.0.iter().flat_map(|program| &program.benchmark)
    }

    pub fn benchmark(&self, benchmark: BenchmarkId) -> &Benchmark {
        let (program, place) = self.locate(benchmark);
        &self.0[program].benchmark[place]
    }

    /// The numbers of one program's benchmarks.
    pub fn benchmarks_of(&self, program: usize) -> Range<BenchmarkId> {
        let first =
            BenchmarkId::new(self.0[..program].iter().map(|program| program.benchmark.len()).sum());
        first..first + self.0[program].benchmark.len()
    }

    /// The place of a benchmark's program, and its own place in that.
    pub fn locate(&self, benchmark: BenchmarkId) -> (usize, BenchmarkId) {
        let program = (0..self.0.len()).find(|&one| self.benchmarks_of(one).contains(&benchmark));
        let program = program.expect("a benchmark belongs to a program");
        (program, benchmark - self.benchmarks_of(program).start)
    }

    /// With its program's name before it, in a suite.
    pub fn benchmark_name(&self, benchmark: BenchmarkId) -> String {
        let (program, place) = self.locate(benchmark);
        let Program { name, benchmark: all, .. } = &self.0[program];
        name.as_ref().map_or(all[place].name.clone(), |name| format!("{name} {}", all[place].name))
    }

    /// Those of a suite.
    pub fn names(&self) -> impl Iterator<Item = &str> + Clone {
        self.0.iter().filter_map(|program| program.name.as_deref())
    }
}
