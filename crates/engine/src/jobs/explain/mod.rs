//! The `explain` job: why one variant of a stored sweep is slower or faster.

mod generator;
mod job;
mod program;
mod variant;

pub use generator::look;
pub use program::usual_seconds;
pub(crate) use variant::OneBuild;
