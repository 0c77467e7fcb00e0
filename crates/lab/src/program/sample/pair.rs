//! Sets the functions of two builds side by side.
//!
//! Where one build inlines a call and the other makes it, the callee's time counts as the caller's on
//! both sides. The callee would otherwise seem to be all cost, and the caller all gain.

use crate::inspect::dwarf::Definition;
use crate::program::code::{Binary, Body, Code};
use crate::program::count::Counts;
use model::jobs::attribution::{ComparedFunction, Listings, Place, Times};
use model::jobs::signs::Signs;
use model::profile::exempt::Protection;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

type Function = Arc<Definition>;

pub struct Pair {
    /// The baseline's code, and then the protected build's.
    pub(super) sides: [Code; 2],
    /// Those that have code of their own on both sides, in order.
    functions: Vec<Function>,
    /// For a callee, the callers that inline it more often on one side than on the other.
    pub(super) folded: HashMap<Function, BTreeSet<Function>>,
    /// Those that the compiler merged into another on some side. Their time counts as that one's on both.
    merged_into: BTreeMap<Function, Function>,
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
        let in_binary = |binary: &'a Binary| {
            let namesakes =
                (0..).map_while(|number| binary.by_symbol.get(&(symbol.clone(), number)));
            let own = namesakes.map(|&index| &binary.bodies[index]).filter(|body| body.is_own);
            own.max_by_key(|body| body.described.source == caller.described.source)
        };
        in_binary(binary).or_else(|| self.sides[side].binaries.iter().find_map(in_binary))
    }

    pub(super) fn index(&self, function: &Function) -> Option<usize> {
        self.functions.binary_search(self.merged_into.get(function).unwrap_or(function)).ok()
    }

    /// A function, and those that were merged into it.
    fn with_merged<'a>(&'a self, function: &'a Function) -> impl Iterator<Item = &'a Function> {
        let merged = self.merged_into.iter().filter(move |(_, original)| *original == function);
        std::iter::once(function).chain(merged.map(|(merged, _)| merged))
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
            let is_its_own = match protection {
                Protection::FramePointer => after.asks_for_frame_pointers,
                _ => !protection.is_a_check() || after.is_on(protection),
            };
            if is_its_own {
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
        let wholes = [0, 1].map(|side| self.with_parts(side, function));
        let bodies =
            |side: usize| wholes[side].iter().flat_map(move |part| self.sides[side].bodies(part));
        let shapes = |side| bodies(side).map(|body| body.summary.shape).collect::<BTreeSet<_>>();
        let signs = |side: usize| {
            wholes[side]
                .iter()
                .fold(Signs::default(), |all, part| all + self.sides[side].signs(part))
        };
        let is_changed = shapes(0) != shapes(1);
        let is_at_work = |protection| {
            after.is_on(protection)
                && (protection != Protection::ZeroInit
                    || wholes[1].iter().any(|part| after.has(part, protection)))
        };
        let added = signs(1).beyond(signs(0)).of_those(is_at_work);
        let names: Vec<String> = self.with_merged(function).map(|one| after.name(one)).collect();
        let on_one_side = |(side, part): &(usize, &Function)| !wholes[1 - side].contains(part);
        let parts = (0..2)
            .flat_map(|side| wholes[side].iter().map(move |part| (side, part)))
            .filter(on_one_side);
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
            signs: signs(1),
            added,
            is_changed,
            exemptions: Vec::new(),
            inlined_on_one_side: parts.map(|(side, part)| self.sides[side].name(part)).collect(),
        }
    }

    /// For each function, from the counts of each of the protected build's binaries. `None` if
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
            let function =
                |symbol| self.index(binary.bodies[*binary.by_symbol.get(symbol)?].definition());
            for (index, count) in
                counts.iter().filter_map(|(symbol, count)| Some((function(symbol)?, count)))
            {
                calls[index] += count;
            }
        }
        Some(calls)
    }

    /// The assembly of a function's largest body on each side.
    pub fn listings(&self, index: usize) -> Listings {
        let [baseline, protected] = self.sides.each_ref().map(|code| {
            let largest = code
                .bodies_in(&self.functions[index])
                .max_by_key(|(_, body)| (!body.is_part, body.size));
            largest.map(|(binary, body)| binary.listing(body)).unwrap_or_default()
        });
        Listings { baseline, protected }
    }
}
