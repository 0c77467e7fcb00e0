//! What a sweep measures. Each kind of subject plans its sweeps, divides them into chunks and
//! measures those. The functions here choose the kind, so that the rest of the engine need not.

pub(crate) mod builds;
mod estimates;
mod generator;
mod interface;
mod program;
pub mod recorded;

pub(crate) use estimates::with_estimates;
pub use interface::{Chunks, Context, Measured, Planner, Sketch, Stored, Wording};

use crate::Result;
use analysis::curve::CurvePoint;
use model::ids::BuildId;
use model::sweep::finding::{CurveSummary, Finding};
use model::sweep::spec::Spec;
use model::sweep::{Subject, Sweep};
use model::units::Bytes;

pub fn planner(spec: &Spec) -> &'static dyn Planner {
    match spec.program.0.first() {
        Some(program) => program::ProgramPlanner::of(program),
        None => &generator::GeneratorPlanner,
    }
}

/// A sweep's chunks, which go on from those that are stored.
pub fn chunks(sweep: &Sweep, stored: Stored) -> Result<Box<dyn Chunks>> {
    Ok(match &sweep.subject {
        Subject::Generator(subject) => {
            Box::new(generator::PointChunks::new(sweep, subject, &stored.numbers)?)
        }
        Subject::Programs(_) => Box::new(program::Passes::new(sweep, stored.passes)),
    })
}

/// What one curve of a build shows. This also completes its summary and its points.
/// `caches` are the sizes of the host's caches.
pub(crate) fn findings(
    sweep: &Sweep,
    build: BuildId,
    summary: &mut CurveSummary,
    points: &mut [CurvePoint],
    caches: &[Bytes],
) -> Vec<Finding> {
    match &sweep.subject {
        Subject::Generator(subject) => {
            generator::findings(subject, summary, points, sweep.spec.margin_pct, caches)
        }
        Subject::Programs(_) => program::findings(sweep, build, summary, points),
    }
}
