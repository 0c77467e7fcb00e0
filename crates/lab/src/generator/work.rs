//! What the lab is given to measure a chunk of a generator, and what it gives back.

use model::ids::{PerBuild, PerCompiler};
use model::seed::Seed;
use model::subject::generator::Generator;
use model::subject::param::Point;
use model::sweep::build::{Build, Compiler};
use model::sweep::method::Method;
use model::sweep::variant::{Conditions, Samples, Variant};
use std::time::Duration;

/// Some points with all their profiles.
#[derive(Clone, Copy)]
pub struct Chunk<'a> {
    pub generator: &'a Generator,
    pub points: &'a [(u32, Point)],
    pub compilers: &'a PerCompiler<Compiler>,
    pub builds: &'a PerBuild<Build>,
    pub method: Method,
    pub timeout: Duration,
    pub seed: Seed,
    /// How long its timing may take, where a precision was asked for.
    pub seconds: Option<f64>,
    /// The most timings that may run side by side, if the spec says.
    pub jobs: Option<usize>,
    /// A change of a cost that is smaller than this is negligible.
    pub margin_pct: f64,
    /// How many passes a variant needs in all, given its pilot and its baseline's.
    pub passes_needed: &'a (dyn Fn(&Samples, &Samples) -> usize + Sync),
}

#[derive(serde::Serialize, serde::Deserialize)]
pub struct Measured {
    pub variants: Vec<Variant>,
    pub conditions: Conditions,
}
