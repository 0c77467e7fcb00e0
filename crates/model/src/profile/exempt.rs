//! The protections that single functions or files can go without.

use crate::input::InputError;
use crate::input::document::Field;
use crate::input::fields::name;
use crate::profile::setting::Setting;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use strum::{Display, EnumIter, IntoEnumIterator};
use utoipa::ToSchema;

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    Display,
    EnumIter,
    ToSchema,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
#[schema(as = ExemptProtection)]
pub enum Protection {
    Ssp,
    Clash,
    /// It stands for `pattern-init` too.
    ZeroInit,
    Fortify,
    ZeroRegs,
    FramePointer,
    Retpoline,
    SafeStack,
    Bounds,
    Ubsan,
    Asan,
    Cfi,
    GlibcxxAssertions,
    LibcxxHardening,
}

/// The names of the functions and files that go without each protection.
pub type Exemptions = BTreeMap<Protection, Vec<String>>;

impl Protection {
    pub fn all() -> impl Iterator<Item = Self> {
        Self::iter()
    }

    pub fn setting(self) -> Setting {
        match self {
            Self::Ssp => Setting::Protector,
            Self::Clash => Setting::Clash,
            Self::ZeroInit => Setting::ZeroInit,
            Self::Fortify => Setting::Fortify,
            Self::ZeroRegs => Setting::ZeroRegs,
            Self::FramePointer => Setting::FramePointer,
            Self::Retpoline => Setting::Retpoline,
            Self::SafeStack => Setting::SafeStack,
            Self::Bounds => Setting::Bounds,
            Self::Ubsan => Setting::Ubsan,
            Self::Asan => Setting::Asan,
            Self::Cfi => Setting::Cfi,
            Self::GlibcxxAssertions => Setting::GlibcxxAssertions,
            Self::LibcxxHardening => Setting::LibcxxHardening,
        }
    }

    /// Whether all that the machine code shows of it is checks, which other protections add too.
    pub fn is_a_check(self) -> bool {
        self >= Self::Bounds
    }

    /// What it gives a function, to follow "its" or "their".
    pub fn gift(self) -> &'static str {
        match self {
            Self::Ssp => "canary",
            Self::Clash => "probes",
            Self::ZeroInit => "zeroing",
            Self::Fortify => "fortified calls",
            Self::ZeroRegs => "cleared registers",
            Self::FramePointer => "frame pointer",
            Self::Retpoline => "retpolines",
            Self::SafeStack => "separate stack",
            _ => "checks",
        }
    }
}

pub(crate) fn exemptions(field: &Field<'_>) -> Result<Exemptions, InputError> {
    let keys: Vec<_> = Protection::all().map(|protection| protection.to_string()).collect();
    field.only(&keys.iter().map(String::as_str).collect::<Vec<_>>())?;
    let mut all = Exemptions::new();
    for (protection, key) in Protection::all().zip(&keys) {
        // A C++ name may hold commas, so one string is one name.
        for item in field.get(key).iter().flat_map(Field::items) {
            all.entry(protection).or_default().push(name(&item)?);
        }
    }
    Ok(all)
}

/// Adds to some exemptions those of another profile.
pub fn join(all: &mut Exemptions, more: Exemptions) {
    for (protection, names) in more {
        let own = all.entry(protection).or_default();
        own.extend(names);
        own.sort();
        own.dedup();
    }
}
