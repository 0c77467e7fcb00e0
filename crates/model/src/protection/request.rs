//! What may be asked about protections, and its limits.

use crate::document::Field;
use crate::input::InputError;
use crate::seed::Seed;
use crate::spec::{self, Opt};
use serde::{Deserialize, Serialize};
use std::ops::RangeInclusive;
use utoipa::ToSchema;

const MOST_FILES: usize = 100_000;

#[derive(Clone, Debug, ToSchema)]
pub struct AuditRequest {
    /// Paths on the daemon's host. It must have been started with `--allow-code`.
    #[schema(min_items = 1)]
    pub files: Vec<String>,
}

#[derive(Clone, Debug, ToSchema)]
pub struct DetectRequest {
    /// By default, every built-in profile that is a protection.
    #[schema(min_items = 1)]
    pub profiles: Option<Vec<String>>,
    #[schema(min_items = 1)]
    pub compilers: Option<Vec<String>>,
    #[schema(min_items = 1)]
    pub opt: Option<Vec<Opt>>,
    /// A sweep that gives the profiles, compilers and levels, and what each costs.
    pub cost: Option<String>,
}

#[derive(Clone, Debug, Default, ToSchema)]
pub struct EntropyRequest {
    pub profile: Option<String>,
    pub compiler: Option<String>,
    #[schema(minimum = 100, maximum = 100000)]
    pub starts: Option<u32>,
}

/// Bits that are not given are measured on this host.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct OddsRequest {
    #[schema(maximum = 64)]
    pub canary_bits: Option<u32>,
    #[schema(maximum = 64)]
    pub address_bits: Option<u32>,
    /// Guesses a second.
    #[schema(minimum = 0.000001, maximum = 1000000000000.0)]
    pub rate: Option<f64>,
    /// The size that a doubling population is to reach.
    #[schema(minimum = 2, maximum = 4000000000.0)]
    pub hosts: Option<u32>,
    /// The profile to measure under.
    pub profile: Option<String>,
    #[schema(value_type = Option<u64>)]
    pub seed: Option<Seed>,
}

fn whole(range: RangeInclusive<u32>) -> impl Fn(&Field<'_>) -> Result<u32, InputError> {
    move |field| {
        let number = field.integer().ok().and_then(|number| u32::try_from(number).ok());
        number.filter(|number| range.contains(number)).ok_or_else(|| {
            field.expected(&format!("a whole number from {} to {}", range.start(), range.end()))
        })
    }
}

fn rate(field: &Field<'_>) -> Result<f64, InputError> {
    let rate = Some(field.number()?).filter(|rate| (1e-6..=1e12).contains(rate));
    rate.ok_or_else(|| field.expected("from 0.000001 to 10^12 guesses a second"))
}

impl AuditRequest {
    pub fn new(files: Vec<String>) -> Result<Self, InputError> {
        match files.len() {
            1..=MOST_FILES => Ok(Self { files }),
            _ => Err(InputError::field("files", format!("name from 1 to {MOST_FILES} files"))),
        }
    }

    pub(crate) fn read(root: &Field<'_>) -> Result<Self, InputError> {
        root.only(&["kind", "files"])?;
        let files = root.read("files", |field| field.items().iter().map(Field::text).collect())?;
        Self::new(files.unwrap_or_default())
    }
}

impl DetectRequest {
    pub(crate) fn read(root: &Field<'_>) -> Result<Self, InputError> {
        root.only(&["kind", "profiles", "compilers", "opt", "cost"])?;
        let asked = Self {
            profiles: root.read("profiles", |field| spec::list(field, spec::name))?,
            compilers: root.read("compilers", spec::compilers)?,
            opt: root.read("opt", |field| spec::list(field, spec::opt))?,
            cost: root.read("cost", Field::text)?,
        };
        let chooses = asked.profiles.is_some() || asked.compilers.is_some() || asked.opt.is_some();
        if asked.cost.is_some() && chooses {
            return Err(InputError::field(
                "cost",
                "the sweep in `cost` gives the profiles, compilers and levels; leave those out",
            ));
        }
        Ok(asked)
    }
}

impl EntropyRequest {
    pub(crate) fn read(root: &Field<'_>) -> Result<Self, InputError> {
        root.only(&["kind", "profile", "compiler", "starts"])?;
        Ok(Self {
            profile: root.read("profile", spec::name)?,
            compiler: root.read("compiler", spec::name)?,
            starts: root.read("starts", whole(100..=100_000))?,
        })
    }
}

impl OddsRequest {
    pub(crate) fn read(root: &Field<'_>) -> Result<Self, InputError> {
        root.only(&["kind", "canary_bits", "address_bits", "rate", "hosts", "profile", "seed"])?;
        Ok(Self {
            canary_bits: root.read("canary_bits", whole(0..=64))?,
            address_bits: root.read("address_bits", whole(0..=64))?,
            rate: root.read("rate", rate)?,
            hosts: root.read("hosts", whole(2..=4_000_000_000))?,
            profile: root.read("profile", spec::name)?,
            seed: root.read("seed", spec::seed)?,
        })
    }
}
