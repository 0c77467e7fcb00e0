//! A program as a sweep's subject.

mod chunks;
mod findings;
mod planning;

pub use chunks::Passes;
pub use findings::findings;
pub use planning::ProgramPlanner;
