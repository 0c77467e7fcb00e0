//! What a program's runs show.

mod change;
mod mean;
mod suite;

pub use change::changes;
pub use mean::conclude;
pub use suite::by_program;
