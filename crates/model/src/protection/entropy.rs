//! How random a process's addresses and its canary are.

use crate::host::Host;
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// An address in each region, by the region's name.
pub type Map = IndexMap<String, u64>;

/// What one start of the probe showed.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Start {
    pub canary: u64,
    pub map: Map,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Entropy {
    pub profile: String,
    pub compiler: String,
    pub host: Host,
    pub starts: u32,
    pub regions: IndexMap<String, Randomness>,
    pub distances: Vec<Distance>,
    pub canary: Randomness,
    pub fork: Inheritance,
    /// The addresses of the first few starts.
    #[schema(value_type = Vec<IndexMap<String, u64>>)]
    pub maps: Vec<Map>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize, ToSchema)]
pub struct Randomness {
    /// Shannon entropy, to a tenth of a bit.
    pub bits: f64,
}

/// The randomness of one region's address less another's.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Distance {
    pub from: String,
    pub to: String,
    pub bits: f64,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize, ToSchema)]
pub struct Inheritance {
    pub shares_canary: bool,
    pub shares_layout: bool,
}
