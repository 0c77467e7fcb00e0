//! What every kind of subject provides: a planner, and chunks.

use crate::{Cancel, Result};
use model::ids::PerBuild;

use lab::Progress;
use lab::os::scratch_dir::ScratchDir;
use lab::program::time::survey::Surveyed;
use model::host::Host;
use model::input::InputError;
use model::subject::param::Point;
use model::sweep::build::{Build, Compiler, Recipe, Role};

use model::sweep::runs::Series;
use model::sweep::spec::Spec;
use model::sweep::variant::Conditions;
use model::sweep::{Harness, Sweep};
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;
use std::path::Path;
use store::NewChunk;

pub trait Planner: Sync {
    /// A spec's size. It runs nothing, so it is quick enough to follow someone's typing.
    fn sketch(&self, spec: Spec, compilers: usize) -> Result<Sketch, InputError>;

    /// Checks a spec whose compilers and seed are filled in, and decides all that can be decided
    /// before the first chunk. Relative paths of compilers start from `base`.
    fn plan(&self, spec: Spec, base: &Path, cancel: &Cancel) -> Result<Sweep>;

    /// What each of a spec's profiles means to each of these compilers, on this machine.
    fn builds(
        &self,
        spec: &Spec,
        compilers: &[Compiler],
        scratch_dir: &ScratchDir,
    ) -> Result<PerBuild<Build>>;

    /// `roles` has one entry for each build that will be timed.
    fn expected_seconds(&self, sweep: &Sweep, roles: &[Role]) -> f64;

    /// The code that would do the timing now.
    fn harness(&self) -> Harness;

    /// The lines that compile and link, quoted as for a shell.
    fn commands(&self, compiler: &Compiler, recipe: &Recipe) -> [String; 2];

    fn wording(&self) -> Wording;
}

/// The chunks of one sweep: which are left, how one is measured, and what is stored of it.
pub trait Chunks {
    /// The numbers of the chunks that are still to be stored.
    fn wanted(&self) -> &BTreeSet<u32>;

    /// Whether they must be stored in the order of their numbers, wherever they were measured.
    fn are_ordered(&self) -> bool;

    /// Whether they all work in one folder, and so must be measured on one host.
    fn share_a_folder(&self, _sweep: &Sweep) -> bool {
        false
    }

    /// The share of the sweep that is done, with `part` of the next chunk.
    fn share(&self, sweep: &Sweep, part: f64) -> f64;

    /// How long the whole sweep takes, once its chunks have shown that better than its plan.
    fn revised_seconds(&self, _sweep: &Sweep) -> Option<f64> {
        None
    }

    /// What the last chunk showed that a waiting user should be told at once.
    fn take_news(&mut self) -> Option<String> {
        None
    }

    /// Measures a chunk on this machine.
    fn measure(&self, number: u32, context: Context<'_>) -> Result<Measured>;

    /// Turns a measured chunk into what is stored. `more_follow` says that the next chunk is
    /// measured already, so that work which it would redo can be left out.
    fn accept(
        &mut self,
        sweep: &mut Sweep,
        number: u32,
        host: Host,
        measured: Measured,
        more_follow: bool,
    ) -> Result<NewChunk>;
}

/// What is in the database of a sweep's chunks.
#[derive(Default)]
pub struct Stored {
    pub numbers: BTreeSet<u32>,
    /// The runs of each chunk of a program.
    pub passes: Vec<Vec<Series>>,
}

/// What measuring a chunk needs.
#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub sweep: &'a Sweep,
    /// The sweep's id.
    pub id: &'a str,
    pub database: &'a Path,
    pub cancel: &'a Cancel,
    pub progress: &'a dyn Fn(Progress),
}

/// What measuring a chunk gives. A cluster's nodes send it as JSON.
#[derive(Serialize, Deserialize)]
pub enum Measured {
    /// Some points of a generator, with all their variants.
    #[serde(rename = "Chunk")]
    Points(Vec<(u32, Point)>, lab::generator::work::Measured),
    /// A program's first chunk.
    Survey(Surveyed),
    /// Any later chunk of a program.
    Pass(Vec<Series>, Conditions),
}

#[derive(Debug, thiserror::Error)]
pub(super) enum WrongChunk {
    #[error("there is no chunk {0}")]
    Missing(u32),
    #[error("the result of chunk {0} belongs to another kind of sweep")]
    OtherSubject(u32),
}

/// A spec's size, before any compiler is asked what it supports.
#[derive(Clone, Copy, Debug)]
pub struct Sketch {
    pub points: u64,
    pub variants: u64,
    pub expected_seconds: f64,
}

/// What a forecast of its time leaves out, in words for the terminal.
pub struct Wording {
    /// It ends the sentence "about 20 s".
    pub after_time: &'static str,
    pub caveat: &'static str,
}
