//! What every executor provides.

use crate::Result;
use crate::subject::{Chunks, Context, Measured};
use model::host::Host;
use model::ids::PerBuild;
use model::sweep::build::{Build, Compiler};

/// Gets one sweep's chunks measured. It never touches the database, and its methods block.
pub trait Executor {
    /// Waits for the next thing to store. It is called only while some chunk is wanted, and only
    /// once the last arrival is stored.
    fn next(&mut self, request: ChunkRequest<'_>) -> Result<Arrival>;

    fn close(&mut self, _ending: Ending) {}
}

/// What an executor is asked for.
#[derive(Clone, Copy)]
pub struct ChunkRequest<'a> {
    pub chunks: &'a dyn Chunks,
    pub context: Context<'a>,
    /// Tells the user something that is not worth storing.
    pub notice: &'a dyn Fn(String),
}

impl ChunkRequest<'_> {
    pub fn first_wanted(&self) -> u32 {
        *self.chunks.wanted().first().expect("an executor is asked only while a chunk is wanted")
    }
}

pub enum Arrival {
    Chunk {
        number: u32,
        host: Box<Host>,
        measured: Measured,
        /// Whether the next chunk is measured already.
        more_follow: bool,
    },
    /// The compilers and builds where the chunks run, which replace those that were planned.
    Toolchain { compilers: Vec<Compiler>, builds: PerBuild<Build> },
    /// Something that readers of the results must know.
    Note(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    Done,
    /// The sweep was cancelled or refused, so work that is under way must stop.
    GivenUp,
    /// The sweep may be taken up again, so work that is under way may go on.
    Paused,
}
