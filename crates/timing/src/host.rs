//! What timing needs from a machine.

use crate::turns::TurnScheduler;
use model::ids::BuildId;
use model::sweep::runs::{Failure, Run};

/// One of the layouts of a pass. Each rival has its own placement for it, the same every time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Layout {
    pub index: usize,
    pub count: usize,
    /// Which link is used by a rival whose layouts only the linker can make.
    pub link: usize,
}

impl Layout {
    /// For runs outside a pass.
    pub const ONLY: Self = Self { index: 0, count: 1, link: 0 };
}

/// One run of each rival, in the order in which they were given.
pub type Runs = Vec<Result<Run, Failure>>;

/// A rival fails while others run too.
#[derive(Clone, Debug, PartialEq)]
pub struct Collision {
    pub build: BuildId,
    /// The first line of its failure.
    pub detail: String,
}

/// Runs one benchmark.
pub trait Host {
    type Error;

    /// Runs the rivals one after the other.
    fn run_alone(&mut self, layout: Layout, rivals: &[BuildId]) -> Result<Runs, Self::Error>;

    /// The same, while other passes run on other cores.
    fn run_beside_others(
        &mut self,
        layout: Layout,
        rivals: &[BuildId],
    ) -> Result<Result<Runs, Collision>, Self::Error>;

    /// Starts the rivals together, and gives them the turns that `scheduler` names.
    fn run_in_turns(
        &mut self,
        layout: Layout,
        rivals: &[BuildId],
        scheduler: &mut TurnScheduler,
    ) -> Result<Result<Runs, Collision>, Self::Error>;
}
