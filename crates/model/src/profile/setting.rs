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
    /// Microsoft's calling convention, with its cookie and `__chkstk`.
    WindowsAbi,
    ReturnGuard,
    RenewCanary,
    /// Where the stack, the heap and mappings lie, if not where the kernel puts them.
    Addresses,
    /// An index outside an array's declared size traps.
    Bounds,
    Retpoline,
    Cfi,
    /// Symbols are hidden unless the source exports them, which CFI needs.
    HiddenSymbols,
    GlibcxxAssertions,
    /// LLVM's C++ library, in place of GCC's.
    Libcxx,
    LibcxxHardening,
    /// GCC's own bundle, as its one flag.
    Fhardened,
    /// An initializer also zeroes the padding of a struct, and the rest of a union.
    ZeroPadding,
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
    Fixed,
    Random,
    Crypt,
    Table,
    Pattern,
    Fast,
    Extensive,
}

pub type Settings = BTreeMap<Setting, Level>;

impl Setting {
    pub fn all() -> impl Iterator<Item = Self> {
        <Self as strum::IntoEnumIterator>::iter()
    }

    /// Whether it is applied when a program starts, and needs no rebuild.
    pub fn is_for_launch(self) -> bool {
        matches!(self, Self::RenewCanary | Self::Addresses)
    }

    /// Whether it needs a runtime piece of coalmine's own.
    pub fn is_added(self) -> bool {
        self.is_for_launch() || matches!(self, Self::WindowsAbi | Self::ReturnGuard)
    }

    /// Whether code with it can only be compared with other such code.
    pub fn changes_abi(self) -> bool {
        matches!(self, Self::M32 | Self::WindowsAbi | Self::Libcxx)
    }

    /// Whether it changes only C++.
    pub fn is_for_cxx(self) -> bool {
        matches!(self, Self::GlibcxxAssertions | Self::Libcxx | Self::LibcxxHardening)
    }

    /// Whether a generator, which is one function in C, cannot have it.
    pub fn is_for_programs(self) -> bool {
        use Setting::*;
        matches!(self, Lto | Cfi | HiddenSymbols | Libcxx | LibcxxHardening)
    }

    /// Whether `-fhardened` turns it on.
    pub fn is_in_fhardened(self) -> bool {
        use Setting::*;
        matches!(
            self,
            Protector | Clash | Cet | Fortify | Pie | Relro | ZeroInit | GlibcxxAssertions
        )
    }

    pub fn levels(self) -> &'static [Level] {
        use Level::*;
        match self {
            Self::Protector => &[Off, On, Strong, All, Explicit],
            Self::Fortify => &[Off, Two, Three],
            Self::Relro => &[Off, Partial, Full],
            Self::ReturnGuard => &[Off, Fixed, Random, Crypt, Table],
            Self::Addresses => &[Off, Fixed, Random],
            Self::ZeroInit => &[Off, On, Pattern],
            Self::LibcxxHardening => &[Off, Fast, Extensive],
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
