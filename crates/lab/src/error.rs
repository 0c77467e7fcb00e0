//! The two ways in which work in the lab fails: as a whole, or for one variant.

use machine_code::elf::Unreadable;
use serde::{Deserialize, Serialize};

/// coalmine itself could not go on. A variant's failure is data, and never one of these.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("stopped")]
    Cancelled,
    /// A spec names something that the program, once it is built, turns out to lack.
    #[error(transparent)]
    Input(model::input::InputError),
    /// Something that the work cannot do without failed. Its type lives beside the code that raises it.
    #[error(transparent)]
    Failed(Box<dyn std::error::Error + Send + Sync>),
    #[error("cannot {action}: {source}")]
    Io { action: String, source: std::io::Error },
}

impl Error {
    pub fn failed(cause: impl std::error::Error + Send + Sync + 'static) -> Self {
        Self::Failed(cause.into())
    }
}

/// The part of a failed tool's output that says why it failed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[error("{0}")]
pub struct BuildLog(pub String);

/// What a compiler or linker made, or its log.
pub type Built<T> = Result<T, BuildLog>;

pub type Result<T, E = Error> = std::result::Result<T, E>;

pub trait Doing<T> {
    /// Names what was being done when I/O failed.
    fn doing(self, action: impl std::fmt::Display) -> Result<T>;
}

impl<T, E: Into<std::io::Error>> Doing<T> for Result<T, E> {
    fn doing(self, action: impl std::fmt::Display) -> Result<T> {
        self.map_err(|source| Error::Io { action: action.to_string(), source: source.into() })
    }
}

/// A build whose output cannot be read has failed like any other.
impl From<Unreadable> for BuildLog {
    fn from(error: Unreadable) -> Self {
        Self(error.to_string())
    }
}
