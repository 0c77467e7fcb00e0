//! What a program's runs show.

mod check;
mod mean;
mod runs;
mod variants;

pub use check::doubts;
pub use mean::conclude;
pub use variants::variants;
