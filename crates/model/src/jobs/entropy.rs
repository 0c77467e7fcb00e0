//! How random a process's addresses and its canary are.

use crate::host::Host;
use crate::input::document::Field;
use crate::input::{InputError, fields};
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

#[derive(Clone, Debug, Default, ToSchema)]
pub struct EntropyRequest {
    pub profile: Option<String>,
    pub compiler: Option<String>,
    #[schema(minimum = 100, maximum = 100000)]
    pub starts: Option<u32>,
}

impl EntropyRequest {
    pub fn read(root: &Field<'_>) -> Result<Self, InputError> {
        root.only(&["kind", "profile", "compiler", "starts"])?;
        Ok(Self {
            profile: root.read("profile", fields::name)?,
            compiler: root.read("compiler", fields::name)?,
            starts: root.read("starts", fields::whole(100..=100_000))?,
        })
    }
}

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
