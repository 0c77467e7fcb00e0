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
        let symbols = instructions.iter().map(|instruction| {
            let within = instruction.ip()..instruction.next_ip();
            let reference = function
                .references
                .iter()
                .find(|reference| within.contains(&reference.field.start));
            reference.map(|reference| &*reference.name)
        });
        Self { instructions, symbols: symbols.collect() }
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
        if self.instructions.first().is_some_and(marks::is_landing_pad) {
            found.marks.insert(0, Mark::Cet);
        }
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
        let mut steps = Vec::new();
        for load in self.uses_of("__security_cookie") {
            steps.extend(
                (load..self.instructions.len()).take(8).find(|&index| self.mixes_in_frame(index)),
            );
        }
        for call in self.uses_of("__security_check_cookie") {
            steps.push(call);
            if let Some(mix) = shortly_before(call).find(|&index| self.mixes_in_frame(index)) {
                steps.push(mix);
                steps.extend(self.writer_before(mix, self.instructions[mix].op0_register()));
            }
        }
        steps
    }

    fn uses_of(&self, symbol: &str) -> impl Iterator<Item = usize> {
        (0..self.instructions.len()).filter(move |&index| self.symbol(index) == Some(symbol))
    }

    /// Whether it is an `xor` of the stack pointer or the frame pointer into another register.
    fn mixes_in_frame(&self, index: usize) -> bool {
        let instruction = &self.instructions[index];
        instruction.mnemonic() == Mnemonic::Xor
            && matches!(instruction.op1_register(), Register::RSP | Register::RBP)
            && instruction.op0_register() != instruction.op1_register()
    }

    fn writer_before(&self, index: usize, register: Register) -> Option<usize> {
        shortly_before(index).find(|&before| self.instructions[before].op0_register() == register)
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
        let compare = shortly_before(branch).find(|&index| {
            matches!(
                self.instructions[index].mnemonic(),
                Mnemonic::Cmp | Mnemonic::Sub | Mnemonic::Xor
            )
        });
        let Some(compare) = compare else { return Vec::new() };
        let mut found = vec![compare];
        let operands = &self.instructions[compare];
        for register in [operands.op0_register(), operands.op1_register()]
            .into_iter()
            .filter(|&register| register != Register::None)
        {
            let writer = self.writer_before(compare, register);
            found.extend(writer.filter(|&index| {
                self.instructions[index].mnemonic() == Mnemonic::Mov
                    && self.instructions[index].op1_kind() == OpKind::Memory
            }));
        }
        found
    }
}

/// The indices of the few instructions before one, nearest first.
fn shortly_before(index: usize) -> impl Iterator<Item = usize> {
    (index.saturating_sub(8)..index).rev()
}
