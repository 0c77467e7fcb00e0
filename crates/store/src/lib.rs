//! All SQL: jobs, chunks, variants and their estimates, in one SQLite file.

mod archive;
mod chunks;
mod claim;
mod error;
mod jobs;
mod network;
mod open;
mod plotted;
mod queue;
mod rows;
mod sorted;
mod store;
mod variants;
mod writer;

pub use archive::Import;
pub use chunks::{NewChunk, NewPass, NewVariant};
pub use claim::Claim;
pub use error::{Error, Result};
pub use jobs::NewJob;
pub use queue::{Idempotency, Obstacle};
pub use store::Store;
pub use variants::StoredVariant;
pub use writer::Writer;

use error::parse;
