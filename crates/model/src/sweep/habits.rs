//! What a benchmark was seen to do, and so how all its rivals are run.

use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;

/// The untimed runs find these, and a pass that learns better amends them and starts again.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Habits {
    /// Whether timed runs are traced, as some processes would otherwise go unaccounted for.
    pub is_traced: bool,
    /// How many sleeping processes a run leaves, which are not waited for.
    pub idle_processes: usize,
    pub writes: Writes,
    pub placing: Placing,
    /// The cores that a run gets, once that is known.
    pub cpus: Option<usize>,
    /// How many of those its client has to itself, while its server has the rest.
    pub client_cpus: Option<usize>,
    /// Whether its CPU time does not stand for its speed, as it has several cores or a server.
    pub is_timed_by_wall: bool,
    /// Whether its figures in turns leave out the time that other work took from its cores. That
    /// can be told only if it keeps them busy nearly throughout.
    pub fills_cores: bool,
    pub has_threads: bool,
    /// Whether its server never comes to rest, so that there is no use in waiting for that.
    pub server_spins: bool,
}

/// Where in its copy a run changes files, which are put back after it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Writes {
    #[default]
    Anywhere,
    /// Directly in these folders, by their paths in the copy.
    In(BTreeSet<String>),
}

/// How far layouts may move a program's code without breaking it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Placing {
    #[default]
    Shuffled,
    /// The linker shifts all the code together.
    InOrder,
    AsBuilt,
}

impl Placing {
    /// The next thing to try when this breaks a program.
    pub fn stricter(self) -> Option<Self> {
        match self {
            Self::Shuffled => Some(Self::InOrder),
            Self::InOrder => Some(Self::AsBuilt),
            Self::AsBuilt => None,
        }
    }

    /// What a reader must know of a benchmark that was timed so.
    pub fn note(self, benchmark: &str) -> Option<String> {
        match self {
            Self::Shuffled => None,
            Self::InOrder => Some(format!(
                "`{benchmark}` runs a program that breaks when its functions change their order, so it was timed in the linker's layouts, which keep it. \
                 Intervals do not cover the luck of that order."
            )),
            Self::AsBuilt => Some(format!(
                "`{benchmark}` runs a program that breaks when its code is moved, so it was timed in the linker's one layout. \
                 That alone can move a program by several percent, which intervals do not cover."
            )),
        }
    }
}
