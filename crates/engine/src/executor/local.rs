//! Measures chunks on this machine, one after another.

use crate::Result;
use crate::executor::interface::{Arrival, ChunkRequest, Executor};
use model::host::Host;

pub struct Local {
    host: Host,
}

impl Local {
    pub(crate) fn new() -> Self {
        lab::os::temp_dir::clear_abandoned();
        Self { host: lab::os::host::describe() }
    }
}

impl Executor for Local {
    fn next(&mut self, request: ChunkRequest<'_>) -> Result<Arrival> {
        let number = request.first_wanted();
        let measured = request.chunks.measure(number, request.context)?;
        Ok(Arrival::Chunk { number, host: self.host.clone().into(), measured, more_follow: false })
    }
}
