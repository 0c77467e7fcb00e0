//! What a program's runs show.

mod change;
mod check;
mod mean;
mod runs;
mod variants;

pub use change::changes;
pub use check::doubts;
pub use mean::conclude;
pub use variants::variants;
