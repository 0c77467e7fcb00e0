//! A generator as a sweep's subject.

mod chunks;
mod findings;
mod planning;

pub use chunks::PointChunks;
pub use findings::findings;
pub use planning::GeneratorPlanner;
