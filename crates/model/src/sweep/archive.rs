//! The lines of an archive, and the checks that make a stranger's safe to store.
//!
//! An archive is gzipped JSON Lines: a [`Header`], every [`ChunkLine`], then every [`PointLine`].

use crate::host::Host;
use crate::ids::BuildId;
use crate::input::InputError;
use crate::input::document::{Document, Syntax};
use crate::limits;
use crate::subject::param::Point;
use crate::sweep::Sweep;
use crate::sweep::build::Role;
use crate::sweep::runs::{ProgramDetails, Series};
use crate::sweep::spec::Spec;
use crate::sweep::variant::{Conditions, Outcome, Status, Variant};
use serde::{Deserialize, Serialize};

pub const FORMAT: &str = "coalmine-archive";
pub const VERSION: u32 = 1;

/// The part of a header that every version shares.
#[derive(Serialize, Deserialize)]
pub struct Stamp {
    pub format: String,
    pub archive_version: u32,
}

#[derive(Serialize, Deserialize)]
pub struct Header {
    #[serde(flatten)]
    pub stamp: Stamp,
    pub id: String,
    pub created_at: String,
    pub finished_at: String,
    /// The lines of chunks that follow.
    pub chunks: u32,
    pub sweep: Sweep,
}

#[derive(Serialize, Deserialize)]
pub struct ChunkLine {
    pub number: u32,
    pub host: Host,
    pub conditions: Conditions,
    /// Every run of a program's pass.
    pub runs: Option<Vec<Series>>,
}

#[derive(Serialize, Deserialize)]
pub struct PointLine {
    pub number: u32,
    pub chunk: u32,
    pub params: Point,
    /// One for each build, in their order.
    pub variants: Vec<Variant>,
    /// One for each variant of a program, and none for a generator.
    #[serde(rename = "particulars")]
    pub details: Vec<ProgramDetails>,
}

/// What is wrong with a line of an archive.
#[derive(Debug, thiserror::Error)]
pub enum Damage {
    #[error("its id is not an id")]
    Id,
    #[error("its dates are not dates")]
    Dates,
    #[error("it has too many chunks")]
    TooManyChunks,
    #[error("its points do not make whole curves")]
    BrokenCurves,
    #[error("a build has no baseline")]
    NoBaseline,
    #[error("a build has no compiler")]
    NoCompiler,
    #[error("it sweeps a parameter that it lacks")]
    UnknownSweptParameter,
    #[error("it has no seed")]
    NoSeed,
    #[error("its chunks are from different processors")]
    MixedProcessors,
    #[error("a point is missing or doubled")]
    PointOutOfOrder,
    #[error("a point has an unknown parameter")]
    UnknownParameter,
    #[error("a point lacks a number")]
    MissingNumber,
    #[error("a point lacks some of its variants")]
    MissingVariants,
    #[error("a variant is out of place")]
    VariantOutOfPlace,
    #[error("a variant both failed and did not")]
    FailedYetOk,
    #[error("a variant has an impossible size")]
    ImpossibleSize,
    #[error("a variant's samples do not make whole passes")]
    BrokenPasses,
    #[error("a sample is not a time")]
    NotATime,
    #[error("a chunk is doubled")]
    DoubledChunk,
    #[error("a point has no chunk")]
    NoChunk,
    #[error("the file is cut short")]
    CutShort,
    #[error("it goes on past its last point")]
    TrailingLines,
    #[error("it must hold from 1 to {} variants", crate::units::count(limits::VARIANTS))]
    VariantCount,
    #[error("it is past the limit of {}", limits::ARCHIVE_LINE)]
    LongLine,
    #[error("its spec is wrong: {}", .0.message)]
    Spec(#[from] InputError),
    #[error(transparent)]
    Json(#[from] serde_json::Error),
    #[error(transparent)]
    Gzip(std::io::Error),
}

pub fn require(holds: bool, otherwise: Damage) -> Result<(), Damage> {
    if holds { Ok(()) } else { Err(otherwise) }
}

fn is_time(text: &str) -> bool {
    let shape = text.chars().map(|c| if c.is_ascii_digit() { '0' } else { c });
    shape.eq("0000-00-00T00:00:00Z".chars())
}

impl Header {
    pub fn check(&self) -> Result<(), Damage> {
        let Self { id, sweep, .. } = self;
        let is_id = (1..=32).contains(&id.len())
            && id.bytes().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit());
        require(is_id && id != "new", Damage::Id)?;
        require(is_time(&self.created_at) && is_time(&self.finished_at), Damage::Dates)?;

        require(
            sweep.variants() <= limits::VARIANTS && !sweep.builds.is_empty(),
            Damage::VariantCount,
        )?;
        require(u64::from(self.chunks) <= limits::VARIANTS, Damage::TooManyChunks)?;
        require(
            sweep.points.checked_rem(sweep.curve_points()).unwrap_or(sweep.points) == 0,
            Damage::BrokenCurves,
        )?;
        for (index, build) in sweep.builds.iter_enumerated() {
            let baseline = sweep
                .builds
                .get(build.baseline)
                .filter(|baseline| baseline.compiler_and_level() == build.compiler_and_level());
            require(
                baseline.is_some() && (build.baseline == index) == (build.role == Role::Baseline),
                Damage::NoBaseline,
            )?;
            let has_compiler = build.compiler.is_some_and(|id| id < sweep.compilers.len());
            require(has_compiler || sweep.spec.is_versus(), Damage::NoCompiler)?;
        }
        let mut named = sweep.swept().into_iter().chain(sweep.varied()).chain(&sweep.numeric);
        require(named.all(|name| sweep.params.contains(name)), Damage::UnknownSweptParameter)?;
        require(sweep.spec.seed.is_some(), Damage::NoSeed)?;
        let spec = serde_json::to_string(&sweep.spec)?;
        Spec::read(&Document::parse("spec", &spec, Syntax::Json)?)?;
        Ok(())
    }
}

impl ChunkLine {
    /// `first` is the host of the first chunk.
    pub fn check(&self, first: &Host) -> Result<(), Damage> {
        require(self.host.cpu == first.cpu, Damage::MixedProcessors)
    }
}

impl PointLine {
    pub fn check(&self, number: u32, sweep: &Sweep) -> Result<(), Damage> {
        require(self.number == number, Damage::PointOutOfOrder)?;
        require(
            self.params.keys().all(|name| sweep.params.contains(name)),
            Damage::UnknownParameter,
        )?;
        for name in sweep.numeric.iter().chain(sweep.swept()) {
            // The figures of a program need not all have the same parameters.
            let is_valid = self
                .params
                .get(name)
                .map_or(sweep.spec.is_program(), |value| value.as_int().is_some());
            require(is_valid, Damage::MissingNumber)?;
        }
        let details = if sweep.spec.is_program() { sweep.builds.len() } else { 0 };
        require(
            self.variants.len() == sweep.builds.len() && self.details.len() == details,
            Damage::MissingVariants,
        )?;
        for (build, variant) in self.variants.iter().enumerate() {
            require(
                (variant.point, variant.build) == (number, BuildId::new(build)),
                Damage::VariantOutOfPlace,
            )?;
            require(variant.outcome != Outcome::Failed(Status::Ok), Damage::FailedYetOk)?;
            let mut sizes = variant
                .frame
                .iter()
                .flat_map(|frame| frame.bytes.into_iter().chain([frame.code_bytes]));
            require(sizes.all(|size| size.0 < 1 << 40), Damage::ImpossibleSize)?;
            let Some(samples) = variant.samples() else { continue };
            require(samples.layouts_per_pass <= limits::LAYOUTS_PER_PASS, Damage::BrokenPasses)?;
            let passes = samples.ns.len().checked_div(samples.layouts_per_pass);
            let are_whole = passes.is_some_and(|passes| {
                passes * samples.layouts_per_pass == samples.ns.len()
                    && samples.pilot_passes <= passes
            });
            require(are_whole, Damage::BrokenPasses)?;
            require(samples.ns.iter().all(|ns| ns.is_finite() && *ns > 0.0), Damage::NotATime)?;
        }
        Ok(())
    }
}
