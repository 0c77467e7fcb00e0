//! Sets the functions of two builds side by side.
//!
//! Where one build inlines a call and the other makes it, the callee's time counts as the caller's on
//! both sides. The callee would otherwise seem to be all cost, and the caller all gain.

use crate::program::code::{Binary, Body, Code};
use crate::program::count::Counts;
use machine_code::inspect::dwarf::Definition;
use model::jobs::attribution::{ComparedFunction, Listings, Place, Times};
use model::jobs::explain::Line;
use model::jobs::signs::Signs;
use model::profile::exempt::Protection;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::iter;
use std::sync::Arc;

type Function = Arc<Definition>;

pub struct Pair {
    /// The baseline's code, and then the protected build's.
    pub(super) sides: [Code; 2],
    /// The functions that have code of their own on both sides, in order.
    functions: Vec<Function>,
    /// For a callee, the callers that inline it more often on one side than on the other.
    pub(super) folded: HashMap<Function, BTreeSet<Function>>,
    /// The functions that the compiler merged into another on either side. On both, their time counts as that one's.
    merged_into: BTreeMap<Function, Function>,
}

/// The program's body with this symbol. Of several, the one from the caller's source is preferred.
fn body_named<'a>(binary: &'a Binary, symbol: &str, caller: &Body) -> Option<&'a Body> {
    (0..)
        .map_while(|number| binary.by_symbol.get(&(symbol.to_owned(), number)))
        .map(|&index| &binary.bodies[index])
        .filter(|body| body.is_own)
        .max_by_key(|body| body.described.source == caller.described.source)
}

fn shapes(code: &Code, functions: &[Function]) -> BTreeSet<u64> {
    functions
        .iter()
        .flat_map(|function| code.bodies(function))
        .map(|body| body.summary.shape)
        .collect()
}

fn total_signs(code: &Code, functions: &[Function]) -> Signs {
    functions.iter().fold(Signs::default(), |total, function| total + code.signs(function))
}

/// The assembly of a function's largest body.
fn listing(code: &Code, function: &Function) -> Vec<Line> {
    let largest = code.bodies_in(function).max_by_key(|(_, body)| (!body.is_part, body.size));
    largest.map(|(binary, body)| binary.listing(body)).unwrap_or_default()
}

impl Pair {
    pub(super) fn new(sides: [Code; 2]) -> Self {
        let mut copies = HashMap::<_, i64>::new();
        for (code, sign) in sides.iter().zip([1, -1]) {
            for inlined in code
                .own_bodies()
                .filter(|body| !body.is_part)
                .flat_map(|body| &body.described.inlined)
            {
                *copies.entry((&inlined.callee, &inlined.caller)).or_default() += sign;
            }
        }
        let mut folded = HashMap::<Function, BTreeSet<Function>>::new();
        for ((callee, caller), _) in copies
            .into_iter()
            .filter(|((callee, caller), surplus)| *surplus != 0 && callee != caller)
        {
            folded.entry(callee.clone()).or_default().insert(caller.clone());
        }
        let mut merged_into = BTreeMap::new();
        for body in sides.iter().flat_map(Code::own_bodies) {
            let Some(original) = &body.merged_into else { continue };
            let kept =
                merged_into.get(&original.definition).unwrap_or(&original.definition).clone();
            if kept != *body.definition() {
                merged_into.insert(body.definition().clone(), kept.clone());
                for other in merged_into.values_mut().filter(|other| *other == body.definition()) {
                    *other = kept.clone();
                }
            }
        }
        let functions = sides[1]
            .functions()
            .filter(|function| !merged_into.contains_key(*function))
            .filter(|function| sides[0].bodies(function).next().is_some())
            .cloned()
            .collect();
        Self { sides, functions, folded, merged_into }
    }

    /// Whether a call counts as a part of the code that makes it.
    pub(super) fn is_folded(&self, callee: &Function, caller: &Body, returns_to: u64) -> bool {
        // A function's first lines may be inlined, and then call the rest of it.
        let site = caller.inlined_at(returns_to - 1).find(|function| *function != callee);
        site.zip(self.folded.get(callee)).is_some_and(|(site, callers)| callers.contains(site))
    }

    /// The program's function that a call names. It need not be on the stack, as it may have left by a jump.
    pub(super) fn callee<'a>(
        &'a self,
        side: usize,
        binary: &'a Binary,
        caller: &Body,
        returns_to: u64,
    ) -> Option<&'a Body> {
        let symbol = caller.call_before(returns_to)?.callee.as_ref()?;
        iter::once(binary)
            .chain(&self.sides[side].binaries)
            .find_map(|binary| body_named(binary, symbol, caller))
    }

    pub(super) fn index(&self, function: &Function) -> Option<usize> {
        self.functions.binary_search(self.merged_into.get(function).unwrap_or(function)).ok()
    }

    /// A function, and those that were merged into it.
    fn with_merged<'a>(&'a self, function: &'a Function) -> impl Iterator<Item = &'a Function> {
        let merged = self.merged_into.iter().filter(move |(_, original)| *original == function);
        iter::once(function).chain(merged.map(|(merged, _)| merged))
    }

    /// Each protection that the profile adds to a function's time, with the function that has it.
    pub(in crate::program) fn protections(
        &self,
        index: usize,
        added: Signs,
    ) -> Vec<(Protection, Function)> {
        let after = &self.sides[1];
        let parts: BTreeSet<Function> = self
            .with_merged(&self.functions[index])
            .flat_map(|function| self.with_parts(1, function))
            .collect();
        let mut found = Vec::new();
        for protection in Protection::all().filter(|&protection| added.shows(protection)) {
            // Another protection may have brought the signs, as ASan brings a frame pointer to align a frame.
            let is_asked_for = match protection {
                Protection::FramePointer => after.asks_for_frame_pointers,
                _ => !protection.is_a_check() || after.is_on(protection),
            };
            if is_asked_for {
                let holders = parts.iter().filter(|part| after.has(part, protection));
                found.extend(holders.map(|part| (protection, part.clone())));
            }
        }
        found
    }

    /// A function, and then those that count as parts of it on one side.
    fn with_parts(&self, side: usize, function: &Function) -> Vec<Function> {
        let mut all = vec![function.clone()];
        let mut next = 0;
        while let Some(function) = all.get(next).cloned() {
            for (binary, body) in self.sides[side].bodies_in(&function) {
                for call in &body.summary.calls {
                    let callee =
                        self.callee(side, binary, body, call.returns_to).map(Body::definition);
                    let part = callee.filter(|callee| {
                        !all.contains(callee) && self.is_folded(callee, body, call.returns_to)
                    });
                    all.extend(part.cloned());
                }
            }
            next += 1;
        }
        all
    }

    /// In the order of the indices in a sample's place.
    pub fn functions(&self) -> Vec<ComparedFunction> {
        self.functions.iter().map(|function| self.compare(function)).collect()
    }

    fn compare(&self, function: &Function) -> ComparedFunction {
        let [before, after] = &self.sides;
        let parts_before = self.with_parts(0, function);
        let parts_after = self.with_parts(1, function);
        let is_changed = shapes(before, &parts_before) != shapes(after, &parts_after);
        let signs = total_signs(after, &parts_after);
        let added = signs.beyond(total_signs(before, &parts_before)).of_those(|protection| {
            after.is_on(protection)
                && (protection != Protection::ZeroInit
                    || parts_after.iter().any(|part| after.has(part, protection)))
        });
        let names: Vec<String> =
            self.with_merged(function).map(|merged| after.name(merged)).collect();
        let only_before = parts_before.iter().filter(|part| !parts_after.contains(part));
        let only_after = parts_after.iter().filter(|part| !parts_before.contains(part));
        let inlined_on_one_side = only_before
            .map(|part| before.name(part))
            .chain(only_after.map(|part| after.name(part)))
            .collect();
        let frame = before
            .bodies(function)
            .filter(|body| !body.is_part)
            .map(|body| &body.summary)
            .max_by_key(|summary| summary.frame);
        ComparedFunction {
            name: names.join(" or "),
            origin: function.origin.clone(),
            binary: after
                .bodies_in(function)
                .map(|(binary, _)| binary.name.clone())
                .next()
                .unwrap_or_default(),
            frame_bytes: frame
                .filter(|summary| summary.is_frame_fixed)
                .map(|summary| summary.frame),
            signs,
            added,
            is_changed,
            exemptions: Vec::new(),
            inlined_on_one_side,
        }
    }

    /// The calls of each function, from the counts of each of the protected build's binaries. `None` if
    /// nothing was counted in a binary that was seen to run.
    pub(super) fn calls(&self, counts: &[Counts], passes: &[[Times; 2]]) -> Option<Vec<u64>> {
        let mut ran = BTreeSet::new();
        for place in passes.iter().flat_map(|[_, protected]| protected.ns.keys()) {
            if let Place::Function(index) = place {
                let copies = self.sides[1].bodies_in(&self.functions[*index]);
                let binaries: BTreeSet<_> = copies.map(|(binary, _)| &binary.name).collect();
                if binaries.len() == 1 {
                    ran.extend(binaries);
                }
            }
        }
        let mut calls = vec![0; self.functions.len()];
        for (binary, counts) in self.sides[1].binaries.iter().zip(counts) {
            if counts.is_empty() && ran.contains(&binary.name) {
                return None;
            }
            for (symbol, count) in counts {
                if let Some(&body) = binary.by_symbol.get(symbol)
                    && let Some(index) = self.index(binary.bodies[body].definition())
                {
                    calls[index] += count;
                }
            }
        }
        Some(calls)
    }

    /// The assembly of a function's largest body on each side.
    pub fn listings(&self, index: usize) -> Listings {
        let [before, after] = &self.sides;
        let function = &self.functions[index];
        Listings { baseline: listing(before, function), protected: listing(after, function) }
    }
}
