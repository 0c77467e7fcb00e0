//! How a request to the engine fails.

use model::input::InputError;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Input(#[from] InputError),
    #[error("there is no {kind} `{id}`; `coalmine list` shows what is stored")]
    NotFound { kind: &'static str, id: String },
    /// The request is valid, but the state of the job or the host does not allow it.
    /// Its type lives beside the code that raises it.
    #[error(transparent)]
    Refused(Box<dyn std::error::Error + Send + Sync>),
    #[error(transparent)]
    NotAllowed(#[from] NotAllowed),
    #[error(
        "the queue holds {} jobs, which is the limit; try again when some are done",
        model::limits::QUEUE
    )]
    QueueFull,
    #[error("this Idempotency-Key came with another request before; use a new one")]
    KeyReused,
    #[error(transparent)]
    Lab(lab::Error),
    #[error(transparent)]
    Store(#[from] store::Error),
    #[error(transparent)]
    Report(#[from] report::html::Error),
}

impl From<lab::Error> for Error {
    fn from(error: lab::Error) -> Self {
        match error {
            lab::Error::Input(error) => Self::Input(error),
            other => Self::Lab(other),
        }
    }
}

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A request that this daemon's owner has not allowed.
#[derive(Debug, thiserror::Error)]
#[error("{why}")]
pub struct NotAllowed {
    pub field: String,
    pub why: String,
}

impl Error {
    pub(crate) fn refused(why: impl std::error::Error + Send + Sync + 'static) -> Self {
        Self::Refused(why.into())
    }

    /// The same error, for a request that holds the faulty part under `key`.
    pub(crate) fn under(self, key: &str) -> Self {
        match self {
            Self::Input(error) => error.under(key).into(),
            Self::NotAllowed(NotAllowed { field, why }) => {
                NotAllowed { field: format!("{key}.{field}"), why }.into()
            }
            other => other,
        }
    }
}
