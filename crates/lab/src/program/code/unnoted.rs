//! Finds zeroing that the compiler's notes do not show, by comparing machine code with the baseline's.

use crate::program::code::{Body, Code};
use machine_code::inspect::dwarf::Definition;
use model::jobs::signs::Signs;
use model::jobs::why::Local;
use model::profile::exempt::Protection;
use model::profile::setting::{Level, Setting};
use std::sync::Arc;

/// Two builds of a function may differ by a few zeros that they spill from registers.
const SMALLEST_FILL: u64 = 32;

impl Code {
    /// Whether only the baseline can tell if some fill is zeroing or a function's own work.
    pub fn needs_baseline(&self) -> bool {
        self.functions().any(|function| self.is_in_doubt(function))
    }

    /// From now on, a fill that the baseline lacks counts as zeroing, whatever the notes say.
    pub fn compare_with(&mut self, baseline: &Code) {
        let doubtful = self.functions().filter(|function| self.is_in_doubt(function));
        let found = doubtful.filter(|function| self.fills_more(function, baseline));
        self.zeroed_without_note = found.cloned().collect();
    }

    pub fn is_zeroed_without_note(&self, function: &Definition) -> bool {
        self.zeroed_without_note.contains(function)
    }

    /// Whether a local is large enough to be what such a fill clears. Only a build without its zeroing can confirm that.
    pub fn may_be_zeroed_without_note(&self, body: &Body, local: &Local) -> bool {
        let least = SMALLEST_FILL.min(body.summary.signs.zeroed_bytes);
        self.is_zeroed_without_note(body.definition())
            && !local.is_parameter
            && local.variable.name.is_some()
            && local.variable.bytes.is_none_or(|bytes| bytes >= least)
    }

    fn is_in_doubt(&self, function: &Definition) -> bool {
        self.signs(function).shows(Protection::ZeroInit)
            && !self.bodies(function).any(|body| self.notes_allow_zeroing(body))
            && self.bodies(function).any(|body| self.is_built_to_zero(body))
    }

    /// Whether the notes show a fill in a body, or do not cover it.
    pub(super) fn notes_allow_zeroing(&self, body: &Body) -> bool {
        self.noted(body).is_none_or(|noted| !noted.fills.is_empty())
    }

    pub(super) fn is_built_to_zero(&self, body: &Body) -> bool {
        self.settings_of(body).get(&Setting::ZeroInit).is_some_and(|level| *level != Level::Off)
    }

    fn fills_more(&self, function: &Definition, baseline: &Code) -> bool {
        let mut in_baseline = baseline.signs_where_it_lies(function);
        // A callee that only this build inlines brings its own fills along.
        let mut inlined_in_baseline = baseline.inlined_into(function);
        for callee in self.inlined_into(function) {
            match inlined_in_baseline.iter().position(|other| *other == callee) {
                Some(index) => _ = inlined_in_baseline.swap_remove(index),
                None => in_baseline = in_baseline + baseline.signs(callee),
            }
        }
        let added = self.signs(function).beyond(in_baseline);
        if added.zeroes_at_run_time || added.zeroed_bytes >= SMALLEST_FILL {
            return true;
        }
        // A smaller fill counts if the baseline has none, and there is a local for it to clear.
        !in_baseline.shows(Protection::ZeroInit)
            && self
                .bodies(function)
                .flat_map(|body| self.locals(body))
                .any(|local| !local.is_parameter)
    }

    /// The signs in a function, or in its callers if it is inlined wherever it is used.
    fn signs_where_it_lies(&self, function: &Definition) -> Signs {
        if self.bodies(function).next().is_some() {
            return self.signs(function);
        }
        self.hosts(function).fold(Signs::default(), |all, host| all.or(self.signs_of(host)))
    }

    /// The callee of each inlined call.
    fn inlined_into(&self, function: &Definition) -> Vec<&Arc<Definition>> {
        let wholes = self.bodies(function).filter(|body| !body.is_part);
        wholes.flat_map(|body| &body.described.inlined).map(|call| &call.callee).collect()
    }
}
