//! Finds where a benchmark spends its time under a profile and under its baseline.
//!
//! It stops a run thousands of times a second and reads from `/proc` where each thread stood, which
//! needs no privilege, no counter and no change to the program.

mod owner;
mod pair;
mod passes;
mod places;
mod stack;
mod threads;
mod unfolded;

pub use pair::Pair;

use crate::os::process::Cancel;
use crate::program::build::build_mode::BuildMode;
use crate::program::build::copy::{BuildPlan, BuiltCopy};
use crate::program::code::Code;
use crate::program::sample::unfolded::unfolded_copy;
use crate::program::session::{ProgramSweep, Session, required};
use crate::program::{count, why};
use crate::{Error, Progress, Result};
use model::ids::{BenchmarkId, BuildId};
use model::jobs::attribution::Sampled;
use model::sweep::build::Recipe;
use object::Object;

/// The share of the work that building is taken to be.
const BUILDING: f64 = 0.2;

const UNFOLDED: &str = "The linker folds identical functions into one, so the program was linked again with --icf=none, in which each has its own time.";

/// What to sample, and for how long in all.
pub struct SamplingRequest<'a> {
    pub build: BuildId,
    pub benchmarks: &'a [BenchmarkId],
    pub seconds: f64,
}

pub struct Profiled {
    pub pair: Pair,
    /// One for each benchmark.
    pub sampled: Vec<Sampled>,
    pub notes: Vec<String>,
}

pub fn sample(
    task: ProgramSweep<'_>,
    request: &SamplingRequest<'_>,
    cancel: &Cancel,
    progress: &dyn Fn(Progress),
) -> Result<Profiled> {
    let session = Session::open(task, cancel, progress)?;
    let builds = [task.sweep.builds[request.build].baseline, request.build];
    let plans = [required(session.described(builds[0]))?, required(session.described(builds[1]))?];
    let recipe = Recipe { exempt: Default::default(), ..plans[1].recipe.clone() };
    let counting = count::is_possible(&recipe).then_some(BuildPlan {
        recipe: &recipe,
        mode: BuildMode::Counting,
        ..plans[1]
    });
    let all: Vec<_> = plans.into_iter().chain(counting).map(Ok).collect();
    let mut opened =
        session.open_all(&all, &|share| progress(Progress::Working(BUILDING * share)))?.into_iter();
    let baseline = required(opened.next().expect("one for each plan"))?;
    let protected = required(opened.next().expect("one for each plan"))?;
    let mut copies = [baseline, protected];
    let mut counting = opened.next().and_then(|copy| copy.ok());

    let scratch_dir = &session.shell.scratch_dir;
    let binaries = session.binaries(request.build);
    let before = Code::read(&copies[0], &plans[0], &session.binaries(builds[0]), scratch_dir)?;
    let mut after = Code::read(&copies[1], &plans[1], &binaries, scratch_dir)?;
    after.compare_with(&before);
    let pair = Pair::new([before, after]);
    if pair.sides[1].is_stripped() {
        return Err(Error::failed(why::Stripped));
    }
    let stripped = binaries.iter().find_map(|name| note_if_stripped(&copies[1], name));
    let mut notes: Vec<String> = stripped.into_iter().collect();
    if copies[0].key == copies[1].key {
        // The two differ only in how they are started.
        copies[1] = copies[1].replica(1, task.owner, cancel)?.into();
    }
    let mut was_folded = false;
    for copy in copies.iter_mut().chain(&mut counting) {
        if let Some(unfolded) = unfolded_copy(&session, copy, &binaries)? {
            (*copy, was_folded) = (unfolded, true);
        }
    }
    if was_folded {
        notes.push(UNFOLDED.to_owned());
    }
    let mut sampled = Vec::new();
    for &benchmark in request.benchmarks {
        let count = request.benchmarks.len() as f64;
        let before = sampled.len() as f64;

        let sampler =
            passes::Sampler { session: &session, pair: &pair, builds, copies: &copies, benchmark };
        let passes = sampler.passes(request.seconds / count, &|share| {
            progress(Progress::Working(BUILDING + (1.0 - BUILDING) * (before + share) / count));
        })?;
        let counts = counting
            .as_ref()
            .map(|copy| count::count(&session, copy, benchmark, &binaries))
            .transpose()?;
        let calls = counts.flatten().and_then(|counts| pair.calls(&counts, &passes));
        sampled.push(Sampled { passes, calls });
    }
    Ok(Profiled { pair, sampled, notes })
}

fn note_if_stripped(copy: &BuiltCopy, binary: &str) -> Option<String> {
    let bytes = std::fs::read(copy.original(binary)).ok()?;
    object::File::parse(&*bytes).ok()?.symbol_table().is_none().then(|| {
        format!("The build strips {binary}, so it was linked again with its symbols. To see the same names in other tools, build it without -s or strip.")
    })
}
