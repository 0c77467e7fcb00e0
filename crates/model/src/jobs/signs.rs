//! What a function's machine code shows of protections, and where the function is in the source.

use crate::profile::exempt::Protection;
use crate::units::{count, counted};
use serde::{Deserialize, Serialize};
use std::ops::Add;
use utoipa::ToSchema;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Signs {
    pub canary: bool,
    /// The pages of its fixed frame that it probes.
    pub probes: u64,
    /// It probes a part of its frame whose size is decided at run time.
    pub probes_at_run_time: bool,
    /// The bytes of its frame that it fills with zeros or a pattern, counting each place in the code once.
    pub zeroed_bytes: u64,
    pub zeroes_at_run_time: bool,
    pub fortified_calls: u64,
    /// Traps, and calls that report a failed check.
    pub checks: u64,
    pub cleared_registers: u64,
    pub retpolines: u64,
    pub frame_pointer: bool,
    pub landing_pad: bool,
    pub separate_stack: bool,
}

impl Signs {
    fn combine(
        self,
        other: Self,
        flag: fn(bool, bool) -> bool,
        number: fn(u64, u64) -> u64,
    ) -> Self {
        Self {
            canary: flag(self.canary, other.canary),
            probes: number(self.probes, other.probes),
            probes_at_run_time: flag(self.probes_at_run_time, other.probes_at_run_time),
            zeroed_bytes: number(self.zeroed_bytes, other.zeroed_bytes),
            zeroes_at_run_time: flag(self.zeroes_at_run_time, other.zeroes_at_run_time),
            fortified_calls: number(self.fortified_calls, other.fortified_calls),
            checks: number(self.checks, other.checks),
            cleared_registers: number(self.cleared_registers, other.cleared_registers),
            retpolines: number(self.retpolines, other.retpolines),
            frame_pointer: flag(self.frame_pointer, other.frame_pointer),
            landing_pad: flag(self.landing_pad, other.landing_pad),
            separate_stack: flag(self.separate_stack, other.separate_stack),
        }
    }

    /// The most that either has of each.
    pub fn or(self, other: Self) -> Self {
        self.combine(other, |own, other| own || other, u64::max)
    }

    /// What these have and the baseline's lack.
    pub fn beyond(self, baseline: Self) -> Self {
        self.combine(baseline, |own, other| own && !other, u64::saturating_sub)
    }

    /// Those that can be the work of the protections for which `is_on` holds. A function's own code
    /// also clears memory and registers, and a little more or less of that is no protection.
    pub fn of_those(self, is_on: impl Fn(Protection) -> bool) -> Self {
        let zeroes = is_on(Protection::ZeroInit);
        let checks =
            Protection::all().any(|protection| protection.is_a_check() && is_on(protection));
        Self {
            zeroed_bytes: self.zeroed_bytes * u64::from(zeroes),
            zeroes_at_run_time: self.zeroes_at_run_time && zeroes,
            cleared_registers: self.cleared_registers * u64::from(is_on(Protection::ZeroRegs)),
            checks: self.checks * u64::from(checks),
            ..self
        }
    }

    /// How much of a protection they show, in no unit. It is 0 for none.
    pub fn amount(&self, protection: Protection) -> u64 {
        match protection {
            Protection::Ssp => self.canary.into(),
            Protection::Clash => self.probes + u64::from(self.probes_at_run_time),
            Protection::ZeroInit => self.zeroed_bytes + u64::from(self.zeroes_at_run_time),
            Protection::Fortify => self.fortified_calls,
            Protection::ZeroRegs => self.cleared_registers,
            Protection::FramePointer => self.frame_pointer.into(),
            Protection::Retpoline => self.retpolines,
            Protection::SafeStack => self.separate_stack.into(),
            _ => self.checks,
        }
    }

    pub fn shows(&self, protection: Protection) -> bool {
        self.amount(protection) > 0
    }

    /// A few words for each.
    pub fn describe(&self) -> Vec<String> {
        let all = [
            words_if(self.canary, "a canary"),
            counted_if_any(self.probes, "probe"),
            words_if(self.probes_at_run_time, "probes at run time"),
            (self.zeroed_bytes > 0).then(|| format!("{} B zeroed", count(self.zeroed_bytes))),
            words_if(self.zeroes_at_run_time, "zeroing at run time"),
            counted_if_any(self.fortified_calls, "fortified call"),
            counted_if_any(self.checks, "check"),
            counted_if_any(self.cleared_registers, "cleared register"),
            counted_if_any(self.retpolines, "retpoline"),
            words_if(self.frame_pointer, "a frame pointer"),
            words_if(self.landing_pad, "a landing pad"),
            words_if(self.separate_stack, "a separate stack"),
        ];
        all.into_iter().flatten().collect()
    }
}

/// The signs of two pieces of code together.
impl Add for Signs {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        self.combine(other, |own, other| own || other, u64::saturating_add)
    }
}

/// Where something is defined. Both are null without debug information.
#[derive(
    Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, ToSchema,
)]
#[serde(default)]
pub struct Origin {
    /// From the top of the source, or absolute if it lies outside.
    pub file: Option<String>,
    pub line: Option<u64>,
}

impl std::fmt::Display for Origin {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match (&self.file, self.line) {
            (Some(file), Some(line)) => write!(f, "{file}:{line}"),
            (file, _) => f.write_str(file.as_deref().unwrap_or_default()),
        }
    }
}

/// A local that lies in its function's frame.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Variable {
    /// Null for what the compiler made up, such as a temporary or the room that `alloca` gives.
    pub name: Option<String>,
    #[serde(rename = "type")]
    pub type_name: String,
    /// Null where it is decided at run time, or is not known.
    pub bytes: Option<u64>,
    #[serde(flatten)]
    pub origin: Origin,
    /// The function that declares it, if that was inlined into this one.
    pub inlined_from: Option<String>,
}

impl std::fmt::Display for Variable {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let facts = [
            Some(self.type_name.clone()),
            self.bytes.map(|bytes| format!("{} B", count(bytes))),
            Some(self.origin.to_string()),
            self.inlined_from.as_ref().map(|function| format!("inlined from {function}")),
        ];
        let facts: Vec<_> = facts.into_iter().flatten().filter(|fact| !fact.is_empty()).collect();
        match &self.name {
            Some(name) => write!(f, "`{name}` ({})", facts.join(", ")),
            None if facts.is_empty() => f.write_str("a temporary"),
            None => write!(f, "a temporary ({})", facts.join(", ")),
        }
    }
}

fn words_if(is_set: bool, words: &str) -> Option<String> {
    is_set.then(|| words.to_owned())
}

fn counted_if_any(number: u64, noun: &str) -> Option<String> {
    (number > 0).then(|| counted(number, noun))
}
