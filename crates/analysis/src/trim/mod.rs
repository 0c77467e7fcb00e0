//! Chooses the exemptions that win back a profile's cost, and says what they did.

mod candidates;
mod give_back;
mod headline;
mod search;

pub use candidates::{Candidate, candidates, exemptions};
pub use headline::headline;
pub use search::Search;
