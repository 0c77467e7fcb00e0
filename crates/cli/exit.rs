//! Exit codes, and which errors get which.

use model::input::InputError;
use std::process::ExitCode;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Done = 0,
    /// It could not be done, or nothing could be measured.
    NotDone = 1,
    BadInput = 2,
    GateFailed = 3,
    GateCannotTell = 4,
}

impl From<Exit> for ExitCode {
    fn from(exit: Exit) -> Self {
        Self::from(exit as u8)
    }
}

impl Exit {
    /// Of two sweeps' codes, the one that a gate gives first.
    pub fn worse(self, other: Self) -> Self {
        [Self::GateFailed, Self::BadInput, Self::NotDone, Self::GateCannotTell]
            .into_iter()
            .find(|exit| [self, other].contains(exit))
            .unwrap_or(Self::Done)
    }

    pub fn of_error(error: &anyhow::Error) -> Self {
        match error.downcast_ref() {
            Some(engine::Error::Input(_) | engine::Error::NotFound { .. }) => Self::BadInput,
            Some(engine::Error::Store(
                store::Error::Foreign(_) | store::Error::Newer(_) | store::Error::OnNetwork { .. },
            )) => Self::BadInput,
            _ if error.is::<InputError>() => Self::BadInput,
            _ => Self::NotDone,
        }
    }
}
