//! What a compiler noted about one function.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Noted {
    /// Whether Clang remarked that it gave the function a canary.
    pub is_remarked: bool,
    pub fills: Vec<Fill>,
    /// Only GCC reports these.
    pub attributes: String,
    /// The locals that are still in memory after optimisation. Only GCC reports these.
    pub locals: Option<Vec<NotedLocal>>,
    /// The lines at which the function allocates stack at run time.
    pub alloca_lines: Vec<u64>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct NotedLocal {
    pub name: Option<String>,
    pub type_name: String,
    pub is_array: bool,
    pub is_parameter: bool,
    pub is_address_taken: bool,
    pub takes_a_result: bool,
}

/// The automatic initialisation of a local that the source leaves uninitialised.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Fill {
    pub name: Option<String>,
    pub line: Option<u64>,
    pub bytes: Option<u64>,
}

pub(super) fn pattern(text: &str) -> regex::Regex {
    regex::Regex::new(text).expect("tested to parse")
}
