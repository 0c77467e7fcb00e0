//! Lists the smallest ways to take a protection off a function, and what each gives up in all binaries.

use crate::program::build::copy::BuildPlan;
use crate::program::code::Code;
use crate::program::exempt::choose::{attributes, zeroed};
use crate::program::exempt::edits::Source;
use machine_code::inspect::dwarf::Definition;
use model::jobs::attribution::{Exemption, Risk};
use model::jobs::signs::Signs;
use model::profile::exempt::Protection;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

pub struct Options<'a> {
    /// The code of all binaries, without exemptions.
    pub code: &'a Code,
    pub plan: &'a BuildPlan<'a>,
    pub source: Source<'a>,
}

impl Options<'_> {
    pub fn of(&self, function: &Definition, protection: Protection) -> Vec<Exemption> {
        let (name, matches) = self.code.exact_name(function);
        let mut variables = BTreeMap::new();
        if protection == Protection::ZeroInit {
            variables = self.zeroed_variables(function).unwrap_or_default();
        }
        if variables.len() < 2 {
            let (change, risk) = self.change(&matches, protection, None);
            return vec![Exemption {
                protection,
                name,
                change,
                signs: self.code.signs(function),
                risk,
            }];
        }
        let mut all = Vec::new();
        for (variable, bytes) in variables {
            let (change, risk) = self.change(&matches, protection, Some(&variable));
            let signs = Signs {
                zeroed_bytes: bytes.unwrap_or(0),
                zeroes_at_run_time: bytes.is_none(),
                ..Signs::default()
            };
            let name = format!("{variable} in {name}");
            all.push(Exemption { protection, name, change, signs, risk });
        }
        all
    }

    /// The size of each cleared variable, by its name. `None` if one has no name.
    fn zeroed_variables(&self, function: &Definition) -> Option<BTreeMap<String, Option<u64>>> {
        let mut locals: Vec<_> = self
            .code
            .bodies(function)
            .flat_map(|body| zeroed(self.code, body, function, None))
            .collect();
        // Of several with one name, the largest stays.
        locals.sort_by_key(|local| local.variable.bytes.unwrap_or(u64::MAX));
        locals.into_iter().map(|local| Some((local.variable.name?, local.variable.bytes))).collect()
    }

    /// What exempting some functions changes, and what that risks.
    fn change(
        &self,
        functions: &[&Arc<Definition>],
        protection: Protection,
        variable: Option<&str>,
    ) -> (String, Risk) {
        let mut edits = BTreeSet::new();
        let mut files = BTreeSet::new();
        for function in functions {
            match attributes(self.code, self.plan, &self.source, function, protection, variable) {
                (holders, None) => files.extend(holders.iter().map(|body| &body.described.source)),
                (_, Some(needed)) => edits.extend(needed),
            }
        }
        let risk = if !files.is_empty() {
            Risk::WholeFile
        } else if protection != Protection::Ssp || functions.iter().any(|other| self.exposes(other))
        {
            Risk::Exposed
        } else {
            Risk::Harmless
        };
        (format!("{protection} {edits:?} {files:?}"), risk)
    }

    /// An attribute holds for all that is compiled from its line, such as every instance of a template.
    fn exposes(&self, function: &Definition) -> bool {
        let mut reached =
            self.code.namesakes(function).filter(|other| other.origin == function.origin);
        reached.any(|other| self.code.exposure_of(other).is_some())
    }
}
