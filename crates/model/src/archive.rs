//! The lines of an archive, and the checks that make a stranger's safe to store.
//!
//! An archive is gzipped JSON Lines: a [`Header`], every [`ChunkLine`], then every [`PointLine`].

use crate::document::{Document, Syntax};
use crate::host::Host;
use crate::job::Sweep;
use crate::limits;
use crate::param::Point;
use crate::plan::Role;
use crate::program::runs::{Particulars, Series};
use crate::spec::Spec;
use crate::variant::{Conditions, Outcome, Status, Variant};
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
    pub particulars: Vec<Particulars>,
}

pub type Checked = Result<(), String>;

fn require(holds: bool, fault: &str) -> Checked {
    if holds { Ok(()) } else { Err(fault.to_owned()) }
}

fn is_time(text: &str) -> bool {
    let shape = text.chars().map(|c| if c.is_ascii_digit() { '0' } else { c });
    shape.eq("0000-00-00T00:00:00Z".chars())
}

impl Header {
    pub fn check(&self) -> Checked {
        let Self { id, sweep, .. } = self;
        let is_id = (1..=32).contains(&id.len())
            && id.bytes().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit());
        require(is_id && id != "new", "its id is not an id")?;
        require(
            is_time(&self.created_at) && is_time(&self.finished_at),
            "its dates are not dates",
        )?;
        let size =
            format!("it must hold from 1 to {} variants", crate::units::count(limits::VARIANTS));
        require(sweep.variants() <= limits::VARIANTS && !sweep.builds.is_empty(), &size)?;
        require(u64::from(self.chunks) <= limits::VARIANTS, "it has too many chunks")?;
        require(
            sweep.points.checked_rem(sweep.curve_points).unwrap_or(sweep.points) == 0,
            "its points do not make whole curves",
        )?;
        for (index, build) in sweep.builds.iter().enumerate() {
            let baseline = sweep
                .builds
                .get(build.baseline)
                .filter(|baseline| baseline.panel() == build.panel());
            require(
                baseline.is_some() && (build.baseline == index) == (build.role == Role::Baseline),
                "a build has no baseline",
            )?;
            require(build.compiler < sweep.compilers.len(), "a build has no compiler")?;
        }
        let mut named = sweep.swept.iter().chain(&sweep.varied).chain(&sweep.numeric);
        require(
            named.all(|name| sweep.params.contains(name)),
            "it sweeps a parameter that it lacks",
        )?;
        require(sweep.spec.seed.is_some(), "it has no seed")?;
        let spec = serde_json::to_string(&sweep.spec).map_err(|error| error.to_string())?;
        let read =
            Document::parse("spec", &spec, Syntax::Json).and_then(|document| Spec::read(&document));
        read.map(drop).map_err(|error| format!("its spec is wrong: {}", error.message))
    }
}

impl ChunkLine {
    /// `first` is the host of the first chunk.
    pub fn check(&self, first: &Host) -> Checked {
        require(self.host.cpu == first.cpu, "its chunks are from different processors")
    }
}

impl PointLine {
    pub fn check(&self, number: u32, sweep: &Sweep) -> Checked {
        require(self.number == number, "a point is missing or doubled")?;
        require(
            self.params.keys().all(|name| sweep.params.contains(name)),
            "a point has an unknown parameter",
        )?;
        let is_whole = |name: &String| {
            self.params
                .get(name)
                .map_or(sweep.spec.program.is_some(), |value| value.as_int().is_some())
        };
        require(sweep.numeric.iter().chain(&sweep.swept).all(is_whole), "a point lacks a number")?;
        let particulars = if sweep.spec.program.is_some() { sweep.builds.len() } else { 0 };
        require(
            self.variants.len() == sweep.builds.len() && self.particulars.len() == particulars,
            "a point lacks some of its variants",
        )?;
        for (build, variant) in self.variants.iter().enumerate() {
            require(
                (variant.point, variant.build) == (number, build),
                "a variant is out of place",
            )?;
            require(
                variant.outcome != Outcome::Failed(Status::Ok),
                "a variant both failed and did not",
            )?;
            let mut sizes = variant
                .frame
                .iter()
                .flat_map(|frame| frame.bytes.into_iter().chain([frame.code_bytes]));
            require(sizes.all(|size| size.0 < 1 << 40), "a variant has an impossible size")?;
            let Some(samples) = variant.samples() else { continue };
            let passes = samples
                .ns
                .len()
                .checked_div(samples.layouts_per_pass)
                .filter(|_| samples.layouts_per_pass <= 1024);
            let are_whole = passes.is_some_and(|passes| {
                passes * samples.layouts_per_pass == samples.ns.len()
                    && samples.pilot_passes <= passes
            });
            require(are_whole, "a variant's samples do not make whole passes")?;
            require(
                samples.ns.iter().all(|ns| ns.is_finite() && *ns > 0.0),
                "a sample is not a time",
            )?;
        }
        Ok(())
    }
}
