//! Finds the work of each protection in a function of a linked file.

use crate::x86::accesses::{Access, Use};
use crate::x86::callees::Callees;
use crate::x86::marks::{self, is_filler};
use crate::x86::registers::{immediate, is_sp};
use crate::x86::stack::Stack;
use crate::x86::toolchain::is_retpoline;
use iced_x86::{FlowControl, Instruction, Mnemonic, OpKind, Register};
use model::jobs::explain::Mark;
use model::jobs::signs::Signs;
use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};

/// What the names of the routines that report a failed check start with.
const REPORTERS: [&str; 6] = [
    "__ubsan_handle",
    "__asan_report",
    "__cfi_slowpath",
    "_ZSt21__glibcxx_assert_fail",
    "_ZSt20__replacement_assert",
    "_ZNSt3__122__libcpp_verbose_abort",
];
/// An executable that is not position-independent lies from here on.
const FIRST_ADDRESS: u64 = 0x40_0000;

pub struct Reading<'a> {
    pub instructions: &'a [Instruction],
    pub stack: &'a Stack,
    /// For each instruction, the function that it calls or jumps to.
    pub callees: Vec<Option<&'a str>>,
}

impl<'a> Reading<'a> {
    pub fn new(instructions: &'a [Instruction], stack: &'a Stack, callees: &Callees<'a>) -> Self {
        let callees = instructions.iter().map(|one| callees.of_call(one)).collect();
        Self { instructions, stack, callees }
    }

    pub fn signs(&self, canary: bool) -> Signs {
        let fills = self.fills();

        let is_fixed = self.stack.is_fixed();
        Signs {
            canary,
            probes: self.stack.probes.into(),
            probes_at_run_time: !is_fixed
                && self.stack.probe_instructions.len() > self.stack.probes.min(1) as usize,
            zeroed_bytes: fills.values().flatten().sum(),
            zeroes_at_run_time: fills.values().any(Option::is_none),
            fortified_calls: self.count_calls(is_checked_routine),
            checks: self.failures().count() as u64,
            cleared_registers: self.cleared_before_returns(),
            retpolines: self.count_calls(is_retpoline),
            // A frame that is sized at run time has one under any profile.
            frame_pointer: is_fixed && self.sets_a_frame_pointer(),
            landing_pad: self.instructions.first().is_some_and(marks::is_landing_pad),
            // Its pointer is the only thread-local variable that such a function both loads and stores twice.
            separate_stack: self
                .instructions
                .iter()
                .filter(|i| marks::stores_thread_local(i))
                .count()
                >= 2,
        }
    }

    fn count_calls(&self, is_wanted: fn(&str) -> bool) -> u64 {
        self.callees.iter().flatten().filter(|name| is_wanted(name)).count() as u64
    }

    /// Whether the code at an address runs into one of `failures` before any branch.
    fn leads_to(&self, failures: &[usize], address: u64) -> bool {
        let Ok(start) = self.instructions.binary_search_by_key(&address, Instruction::ip) else {
            return false;
        };
        let end = (start..self.instructions.len())
            .find(|&index| self.instructions[index].flow_control() != FlowControl::Next);
        end.is_some_and(|end| failures.contains(&end))
    }

    /// The instructions that zero, fortify or check, by their indices.
    pub fn marks(&self) -> BTreeMap<usize, Mark> {
        let failures: Vec<_> = self.failures().collect();

        let tests = self.instructions.iter().enumerate().filter(|(_, branch)| {
            branch.flow_control() == FlowControl::ConditionalBranch
                && (self.leads_to(&failures, branch.near_branch_target())
                    || self.leads_to(&failures, branch.next_ip()))
        });
        let checks: Vec<_> = tests.map(|(index, _)| index).collect();
        let fortified = (0..self.callees.len())
            .filter(|&index| self.callees[index].is_some_and(is_checked_routine));
        let mut all: BTreeMap<_, _> =
            self.fills().into_keys().map(|index| (index, Mark::Zeroing)).collect();
        all.extend(fortified.map(|index| (index, Mark::Fortify)));
        all.extend(checks.into_iter().chain(failures).map(|index| (index, Mark::Check)));
        all
    }

    fn failures(&self) -> impl Iterator<Item = usize> {
        (0..self.instructions.len()).filter(|&index| {
            marks::is_trap(&self.instructions[index])
                || self.callees[index]
                    .is_some_and(|name| REPORTERS.iter().any(|start| name.starts_with(start)))
        })
    }

    /// The instructions that fill a part of the frame, with its bytes if the code decides those.
    pub(super) fn fills(&self) -> BTreeMap<usize, Option<u64>> {
        let in_bulk = self.stack.bulk_writes.iter().filter(|write| {
            is_filler(write.value)
                && (self.instructions[write.instruction].has_rep_prefix()
                    || self.callees[write.instruction] == Some("memset"))
        });
        let single = self.stack.accesses.iter().filter(|access| self.is_fill(access));
        let single = single.map(|access| {
            (access.instruction, Some((access.bytes as u64).saturating_mul(access.times)))
        });
        in_bulk.map(|write| (write.instruction, write.bytes)).chain(single).collect()
    }

    fn is_fill(&self, access: &Access) -> bool {
        access.how != Use::Saved
            && self.instructions[access.instruction].op0_kind() == OpKind::Memory
            && !self.stack.probe_instructions.contains(&access.instruction)
            && (access.stored.is_some_and(is_filler)
                || self.stores_a_constant_vector(access.instruction))
    }

    fn stores_a_constant_vector(&self, index: usize) -> bool {
        let source = self.instructions[index].op1_register();
        // Unoptimised code stores the last few bytes by way of a general register.
        let is_from_a_vector = source.is_gpr()
            && self.instructions[..index].last().is_some_and(|before| {
                before.op0_register() == source && before.op1_register().is_vector_register()
            });
        (source.is_vector_register() || is_from_a_vector)
            && self.holds_a_filler(source, index)
            && !self.spills_a_float(index)
    }

    /// Whether it stores one floating-point number that another path has put in its register.
    fn spills_a_float(&self, index: usize) -> bool {
        use Mnemonic::{Movsd, Movss, Vmovsd, Vmovss};
        let store = &self.instructions[index];
        matches!(store.mnemonic(), Movsd | Movss | Vmovsd | Vmovss)
            && self.writer(store.op1_register(), index).is_some_and(|writer| {
                self.instructions[writer..index].iter().any(|one| {
                    matches!(
                        one.flow_control(),
                        FlowControl::UnconditionalBranch | FlowControl::Return
                    )
                })
            })
    }

    /// The index of the last instruction before `index` that has a register as its first operand.
    fn writer(&self, register: Register, index: usize) -> Option<usize> {
        (0..index).rev().take(500).find(|&before| {
            self.instructions[before].op0_register().full_register() == register.full_register()
        })
    }

    /// Zero is made in the register. A pattern is loaded from among the constants, spread from a
    /// general register, or made by doubling each byte of all ones.
    fn holds_a_filler(&self, mut register: Register, mut index: usize) -> bool {
        use Mnemonic::*;
        while let Some(found) = self.writer(register, index) {
            let writer = &self.instructions[found];
            match writer.mnemonic() {
                _ if marks::clears_register(writer) => return register.is_vector_register(),
                _ if writer.is_ip_rel_memory_operand() => return writer.memory_size().size() >= 16,
                Mov => {
                    return immediate(writer)
                        .is_some_and(|value| value != 0 && is_filler(value as i64));
                }
                Paddb | Vpaddb if has_one_source(writer) => {
                    return self.writer(writer.op1_register(), found).is_some_and(|ones| {
                        let ones = &self.instructions[ones];
                        matches!(ones.mnemonic(), Pcmpeqd | Vpcmpeqd) && has_one_source(ones)
                    });
                }
                Punpcklqdq | Vpunpcklqdq if has_one_source(writer) => {}
                Movd | Movq | Movdqa | Movaps | Pshufd | Vmovd | Vmovq | Vmovdqa | Vmovaps
                | Vpbroadcastb | Vpbroadcastd | Vpbroadcastq
                    if writer.op1_kind() == OpKind::Register => {}
                _ => return false,
            }
            (register, index) = (writer.op1_register(), found);
        }
        false
    }

    /// Whether it has `push %rbp` and then `mov %rsp, %rbp`, with no use of the stack between them.
    pub fn sets_a_frame_pointer(&self) -> bool {
        let steps: Vec<_> = self
            .instructions
            .iter()
            .filter(|i| {
                i.is_stack_instruction() || is_sp(i.op0_register()) || is_sp(i.op1_register())
            })
            .collect();
        steps.windows(2).any(|two| {
            two.iter().all(|i| i.op0_register().full_register() == Register::RBP)
                && [two[0].mnemonic(), two[1].mnemonic()] == [Mnemonic::Push, Mnemonic::Mov]
        })
    }

    fn cleared_before_returns(&self) -> u64 {
        let mut most = 0;
        let mut in_a_row = 0;
        for instruction in self.instructions {
            if instruction.flow_control() == FlowControl::Return {
                most = most.max(in_a_row);
            }
            in_a_row = if marks::clears_register(instruction) { in_a_row + 1 } else { 0 };
        }
        most
    }

    /// Equal for two functions whose instructions differ only in addresses and padding.
    pub fn shape(&self) -> u64 {
        let mut hasher = DefaultHasher::new();

        for (one, callee) in
            self.instructions.iter().zip(&self.callees).filter(|(one, _)| !marks::is_padding(one))
        {
            let has_displacement = one.op_kinds().any(|kind| kind == OpKind::Memory)
                && !one.is_ip_rel_memory_operand();
            let displacement =
                if has_displacement { unless_address(one.memory_displacement64()) } else { None };
            (one.mnemonic(), one.memory_base(), one.memory_index(), displacement, callee)
                .hash(&mut hasher);
            for operand in 0..one.op_count() {
                let constant = one.try_immediate(operand).ok().and_then(unless_address);
                (one.op_register(operand), constant).hash(&mut hasher);
            }
        }
        hasher.finish()
    }
}

fn is_checked_routine(name: &str) -> bool {
    name.starts_with("__") && name.ends_with("_chk")
}

/// Whether an instruction with two inputs takes both from one register.
fn has_one_source(instruction: &Instruction) -> bool {
    let last = instruction.op_count() - 1;
    instruction.op_kind(last) == OpKind::Register
        && instruction.op_register(last) == instruction.op_register(last - 1)
}

/// Drops a number that may be an address in an executable that is not position-independent.
fn unless_address(number: u64) -> Option<u64> {
    (!(FIRST_ADDRESS..1 << 28).contains(&number)).then_some(number)
}
