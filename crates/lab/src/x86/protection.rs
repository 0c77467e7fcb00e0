//! Finds the instructions that belong to a protection, and not to the function's own work.

use crate::elf::Function;
use crate::x86::marks;
use iced_x86::{FlowControl, Instruction, Mnemonic, OpKind, Register};
use model::jobs::explain::Mark;
use std::collections::BTreeMap;

/// A function's instructions, with the symbols that they refer to.
pub struct Listing<'a> {
    pub instructions: &'a [Instruction],
    pub symbols: Vec<Option<&'a str>>,
}

#[derive(Debug, Default)]
pub struct Protection {
    /// By the instruction's index.
    pub marks: BTreeMap<usize, Mark>,
    /// Guard branches that are taken when all is well, to somewhere that cannot be fallen through to.
    pub always_taken: Vec<usize>,
    /// The instruction that puts the canary in the frame.
    pub canary_store: Option<usize>,
}

pub fn is_guard_variable(name: &str) -> bool {
    name == "__stack_chk_guard" || name == "__security_cookie"
}

impl<'a> Listing<'a> {
    /// For a function of an object file, whose relocations name the symbols.
    pub fn of(function: &'a Function<'a>, instructions: &'a [Instruction]) -> Self {
        let symbol = |instruction: &Instruction| {
            let within = instruction.ip()..instruction.next_ip();
            let reference = function
                .references
                .iter()
                .find(|reference| within.contains(&reference.field.start));
            reference.map(|reference| &*reference.name)
        };
        Self { instructions, symbols: instructions.iter().map(symbol).collect() }
    }

    pub fn symbol(&self, index: usize) -> Option<&str> {
        self.symbols[index]
    }

    fn reads_guard(&self, index: usize) -> bool {
        marks::reads_guard(&self.instructions[index])
            || self.symbol(index).is_some_and(is_guard_variable)
    }

    /// The call of `__stack_chk_fail` that `index` leads straight to.
    fn failure_from(&self, index: usize) -> Option<usize> {
        let mut next = (index..self.instructions.len()).take(3);
        let first_jump =
            next.find(|&index| self.instructions[index].flow_control() != FlowControl::Next)?;
        self.symbol(first_jump)
            .is_some_and(|name| name.starts_with("__stack_chk_fail"))
            .then_some(first_jump)
    }

    pub fn protection(&self, probes: &[usize]) -> Protection {
        let mut found = Protection::default();
        found.marks.extend(probes.iter().map(|&index| (index, Mark::Probe)));
        found.marks.extend(
            self.instructions
                .first()
                .filter(|first| marks::is_landing_pad(first))
                .map(|_| (0, Mark::Cet)),
        );
        let mut guard: Vec<usize> =
            (0..self.instructions.len()).filter(|&index| self.reads_guard(index)).collect();
        if let Some(&load) = guard.first() {
            found.canary_store = self.follow_to_store(load, &mut guard);
        }
        for (index, branch) in self
            .instructions
            .iter()
            .enumerate()
            .filter(|(_, i)| i.flow_control() == FlowControl::ConditionalBranch)
        {
            let target = self
                .instructions
                .binary_search_by_key(&branch.near_branch_target(), Instruction::ip)
                .ok();
            match (
                self.failure_from(index + 1),
                target.and_then(|target| self.failure_from(target)),
            ) {
                (Some(call), _) if target == Some(call + 1) => guard.extend(index + 1..=call),
                (Some(_), _) => found.always_taken.push(index),
                (None, Some(_)) => {}
                (None, None) => continue,
            }
            guard.push(index);
            guard.extend(self.comparison_before(index));
        }
        guard.extend(self.cookie_steps());
        found.marks.extend(guard.into_iter().map(|index| (index, Mark::Guard)));
        found
    }

    /// What /GS does besides loading and storing its cookie: it mixes the frame's address in, and
    /// later loads the cookie, takes the address out and calls the check.
    fn cookie_steps(&self) -> Vec<usize> {
        let named = |name| {
            (0..self.instructions.len()).filter(move |&index| self.symbol(index) == Some(name))
        };
        let mixes = |index: &usize| {
            self.instructions[*index].mnemonic() == Mnemonic::Xor
                && matches!(self.instructions[*index].op1_register(), Register::RSP | Register::RBP)
                && self.instructions[*index].op0_register()
                    != self.instructions[*index].op1_register()
        };
        let mut steps: Vec<usize> = named("__security_cookie")
            .filter_map(|load| (load..self.instructions.len()).take(8).find(mixes))
            .collect();
        for call in named("__security_check_cookie") {
            let mix = (0..call).rev().take(8).find(mixes);
            let load = mix.and_then(|mix| {
                (0..mix).rev().take(8).find(|&index| {
                    self.instructions[index].op0_register() == self.instructions[mix].op0_register()
                })
            });
            steps.extend([Some(call), mix, load].into_iter().flatten());
        }
        steps
    }

    /// From the guard's load to its store, by way of any load through its address.
    fn follow_to_store(&self, load: usize, guard: &mut Vec<usize>) -> Option<usize> {
        let mut holder = self.instructions[load].op0_register();
        for (index, instruction) in self
            .instructions
            .iter()
            .enumerate()
            .skip(load + 1)
            .take(12)
            .filter(|(_, i)| i.mnemonic() == Mnemonic::Mov)
        {
            if instruction.op0_kind() == OpKind::Memory && instruction.op1_register() == holder {
                guard.push(index);
                return Some(index);
            }
            if instruction.op1_kind() == OpKind::Memory
                && instruction.memory_base() == holder
                && !self.reads_guard(index)
            {
                guard.push(index);
                holder = instruction.op0_register();
            }
        }
        None
    }

    /// The comparison that a branch acts on, and the loads of its operands.
    fn comparison_before(&self, branch: usize) -> Vec<usize> {
        let before = |index: usize| (index.saturating_sub(8)..index).rev();
        let compares = |index: &usize| {
            matches!(
                self.instructions[*index].mnemonic(),
                Mnemonic::Cmp | Mnemonic::Sub | Mnemonic::Xor
            )
        };
        let Some(compare) = before(branch).find(compares) else { return Vec::new() };
        let mut found = vec![compare];
        let operands = &self.instructions[compare];
        for register in [operands.op0_register(), operands.op1_register()]
            .into_iter()
            .filter(|&register| register != Register::None)
        {
            let writer =
                before(compare).find(|&index| self.instructions[index].op0_register() == register);
            found.extend(writer.filter(|&index| {
                self.instructions[index].mnemonic() == Mnemonic::Mov
                    && self.instructions[index].op1_kind() == OpKind::Memory
            }));
        }
        found
    }
}
