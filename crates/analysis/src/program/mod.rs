//! What a program's runs show.

mod change;
mod mean;
mod server;
mod suite;

pub use change::changes;
pub use mean::conclude;
pub use server::lead_with_servers;
pub use suite::by_program;
