//! Finds compilers, and builds, inspects and times variants. No SQL, no HTTP and no async.

pub mod cache;
pub mod chunk;
pub mod compile;
pub mod compiler;
pub mod cores;
mod evidence;
pub mod explain;
mod flags;
pub mod host;
pub mod inspect;
pub mod launch;
mod layout;
pub mod link;
mod load;
pub mod lock;
mod memo;
pub mod observe;
mod panel;
mod pieces;
pub mod probe;
pub mod process;
pub mod program;
mod reaper;
mod runner;
pub mod scratch;
pub mod slurm;
mod survival;
mod timing;
pub mod unit;
pub mod workshop;

/// coalmine itself could not go on. A variant's failure is data, and never one of these.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("stopped")]
    Cancelled,
    /// A variant that was measured once cannot be built or run again.
    #[error("{0}")]
    Variant(String),
    #[error("cannot {action}: {source}")]
    Io { action: String, source: std::io::Error },
}

pub type Result<T, E = Error> = std::result::Result<T, E>;

trait Doing<T> {
    /// Names what was being done when I/O failed.
    fn doing(self, action: impl std::fmt::Display) -> Result<T>;
}

impl<T, E: Into<std::io::Error>> Doing<T> for Result<T, E> {
    fn doing(self, action: impl std::fmt::Display) -> Result<T> {
        self.map_err(|source| Error::Io { action: action.to_string(), source: source.into() })
    }
}
