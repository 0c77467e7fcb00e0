//! Chooses the exemptions that win back a profile's cost, and says what they did.

mod candidates;
mod headline;
mod search;

pub use candidates::{Candidate, candidates};
pub use headline::headline;
pub use search::Search;
