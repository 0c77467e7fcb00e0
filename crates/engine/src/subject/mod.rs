//! What a sweep measures. Each kind of subject plans its sweeps, divides them into chunks and
//! measures those, and the rest of the engine need not ask which kind it has.

pub(crate) mod builds;
mod estimates;
mod generator;
mod interface;
mod program;
pub mod recorded;

pub(crate) use estimates::with_estimates;
pub use interface::{Chunks, Context, Measured, Sketch, Stored, Subject, Wording};

pub fn of(spec: &model::sweep::spec::Spec) -> &'static dyn Subject {
    match spec.program.0.first() {
        Some(program) => program::Programs::of(program),
        None => &generator::Generators,
    }
}
