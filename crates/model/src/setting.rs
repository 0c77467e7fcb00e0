//! The settings that profiles are made of.

use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use strum::{Display, EnumIter};

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    Display,
    EnumIter,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Setting {
    M32,
    Protector,
    GlobalGuard,
    Clash,
    Cet,
    Fortify,
    Pie,
    Relro,
    ZeroInit,
    ZeroRegs,
    FramePointer,
    SafeStack,
    Asan,
    Ubsan,
    Native,
    Lto,
    NoPlt,
    Exceptions,
    StrictFlexArrays,
    /// Overflow wraps, pointers may alias, and null checks stay.
    KeepChecks,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Level {
    Off,
    On,
    Strong,
    All,
    Explicit,
    #[serde(rename = "2")]
    #[strum(serialize = "2")]
    Two,
    #[serde(rename = "3")]
    #[strum(serialize = "3")]
    Three,
    Partial,
    Full,
}

pub type Settings = BTreeMap<Setting, Level>;

impl Setting {
    pub fn all() -> impl Iterator<Item = Self> {
        <Self as strum::IntoEnumIterator>::iter()
    }

    pub fn levels(self) -> &'static [Level] {
        use Level::*;
        match self {
            Self::Protector => &[Off, On, Strong, All, Explicit],
            Self::Fortify => &[Off, Two, Three],
            Self::Relro => &[Off, Partial, Full],
            _ => &[Off, On],
        }
    }

    /// As `clash` or `protector=strong`.
    pub fn describe(self, level: Level) -> String {
        match level {
            Level::On => self.to_string(),
            level => format!("{self}={level}"),
        }
    }
}
