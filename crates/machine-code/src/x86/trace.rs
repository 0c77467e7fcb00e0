//! Follows the stack pointer along every path of a function, for its frame size and its probes.

use crate::x86::execute::execute;
use crate::x86::probes::{is_chkstk, is_probe, lowers_by_a_page};
use crate::x86::registers::Value::{Address, Constant, Unknown};
use crate::x86::registers::{Registers, immediate, is_sp};
use crate::x86::stack::{ProbeLoop, Site, Stack};
use crate::x86::{accesses, marks};
use iced_x86::{FlowControl, Instruction, InstructionInfoFactory, Mnemonic, OpKind, Register};
use model::units::{Bytes, PAGE};
use std::collections::VecDeque;

const RED_ZONE: i64 = 128;

struct Tracer<'a> {
    instructions: &'a [Instruction],
    word: i64,
    info: InstructionInfoFactory,
    /// Only a 64-bit function that calls nothing may keep things below its stack pointer.
    has_red_zone: bool,
    /// Whether instructions that neither move the stack pointer nor probe are skipped, for speed.
    is_frame_only: bool,
    lowest: i64,
    stack: Stack,
}

pub fn trace(instructions: &[Instruction], bitness: u32) -> Stack {
    follow(instructions, bitness, false)
}

/// Gives the same frame and probes sooner, but `accesses` and `bulk_writes` may have gaps.
pub fn trace_frame(instructions: &[Instruction], bitness: u32) -> Stack {
    follow(instructions, bitness, !instructions.iter().any(ties_sp_to_a_register))
}

/// Whether the stack pointer cannot be followed past it without knowing the other registers.
fn ties_sp_to_a_register(instruction: &Instruction) -> bool {
    let (sets_sp, reads_sp) =
        (is_sp(instruction.op0_register()), is_sp(instruction.op1_register()));
    // Most instructions end here, which spares a branch on the mnemonic that is hard to predict.
    if !sets_sp && !reads_sp {
        return matches!(instruction.mnemonic(), Mnemonic::Leave | Mnemonic::Enter);
    }
    match instruction.mnemonic() {
        Mnemonic::Add | Mnemonic::Sub => sets_sp && immediate(instruction).is_none(),
        Mnemonic::Mov => sets_sp,
        _ => true,
    }
}

fn follow(instructions: &[Instruction], bitness: u32, may_skip: bool) -> Stack {
    let word = i64::from(bitness / 8);
    // A call before the prologue is a hook, which leaves a leaf function its red zone.
    let hook = 1 + usize::from(instructions.first().is_some_and(marks::is_landing_pad));
    let calls = instructions
        .iter()
        .skip(hook)
        .any(|i| matches!(i.flow_control(), FlowControl::Call | FlowControl::IndirectCall));
    let stack = Stack {
        bytes: Bytes(0),
        probes: 0,
        probe_instructions: Vec::new(),
        probe_loops: Vec::new(),
        accesses: Vec::new(),
        bulk_writes: Vec::new(),
        sites: Some(Vec::new()),
    };
    let info = InstructionInfoFactory::new();
    let has_red_zone = bitness == 64 && !calls;
    let mut tracer = Tracer {
        instructions,
        word,
        info,
        has_red_zone,
        is_frame_only: may_skip && !has_red_zone,
        lowest: -word,
        stack,
    };
    let mut entry = Registers::UNKNOWN;
    entry.set(Register::RSP, Address(-word));
    tracer.walk(entry);
    Stack { bytes: Bytes(tracer.lowest.unsigned_abs()), ..tracer.stack }
}

impl Tracer<'_> {
    /// Visits each instruction once. Compilers keep the stack pointer equal wherever paths join,
    /// but for probe loops, which are stepped over whole.
    fn walk(&mut self, entry: Registers) {
        let mut visited = vec![false; self.instructions.len()];
        let mut waiting = VecDeque::new();
        let mut at_switch = None;
        let mut unseen = 0..visited.len();
        // Copying the registers for every instruction would take most of the time.
        let (mut next, mut registers) = (Some(0), entry);
        loop {
            let Some(index) = next.take() else {
                if let Some((index, saved)) = waiting.pop_front() {
                    (next, registers) = (Some(index), saved);
                } else if let Some(saved) = at_switch
                    && let Some(case) = unseen.find(|&index| !visited[index])
                {
                    // What nothing else reaches is a case of a jump table.
                    (next, registers) = (Some(case), saved);
                } else {
                    return;
                }
                continue;
            };
            if visited.get_mut(index).is_none_or(|visited| std::mem::replace(visited, true)) {
                continue;
            }
            let instruction = &self.instructions[index];
            if instruction.mnemonic() == Mnemonic::Cmp
                && let Some(exit) = self.probe_loop(index, &mut registers)
            {
                next = Some(exit);
                continue;
            }
            if !self.is_frame_only
                || instruction.is_stack_instruction()
                || is_sp(instruction.op0_register())
                || is_probe(self.instructions, index)
            {
                self.step(index, &mut registers);
            }
            match instruction.flow_control() {
                FlowControl::Return | FlowControl::Exception | FlowControl::Interrupt => {}
                FlowControl::IndirectBranch => _ = at_switch.get_or_insert(registers),
                FlowControl::UnconditionalBranch => next = self.target(index),
                FlowControl::ConditionalBranch => {
                    if !self.is_frame_only {
                        self.finish_store_loop(index, &mut registers);
                    }
                    if let Some(target) = self.target(index).filter(|&target| !visited[target]) {
                        waiting.push_front((target, registers));
                    }
                    next = Some(index + 1);
                }
                // Last, since what follows a call that never returns belongs to another path.
                FlowControl::Call | FlowControl::IndirectCall if waiting.is_empty() => {
                    next = Some(index + 1);
                }
                FlowControl::Call | FlowControl::IndirectCall => {
                    waiting.push_back((index + 1, registers));
                }
                _ => next = Some(index + 1),
            }
        }
    }

    /// Where a branch leads inside the function. One that awaits the linker leads to its own end.
    fn target(&self, index: usize) -> Option<usize> {
        let instruction = &self.instructions[index];
        let target = Some(instruction.near_branch_target())
            .filter(|&target| target != instruction.next_ip())?;
        // Each instruction takes a byte or more, and most branches are short.
        let most = usize::try_from(target.abs_diff(instruction.ip())).ok()?;
        let near = if target < instruction.ip() {
            index.saturating_sub(most)..index
        } else {
            index..self.instructions.len().min(index.saturating_add(most).saturating_add(1))
        };
        let found = self.instructions[near.clone()].binary_search_by_key(&target, Instruction::ip);
        Some(near.start + found.ok()?)
    }

    /// At the comparison that ends a probe loop of known length: counts its probes, and gives the
    /// instruction after it.
    fn probe_loop(&mut self, index: usize, registers: &mut Registers) -> Option<usize> {
        let compare = &self.instructions[index];
        let operands = [compare.op0_register(), compare.op1_register()];
        let nearby =
            &self.instructions[index.saturating_sub(3)..self.instructions.len().min(index + 5)];
        if !operands.iter().any(|&r| is_sp(r)) || !nearby.iter().any(lowers_by_a_page) {
            return None;
        }
        let limit = operands
            .into_iter()
            .find(|&register| !is_sp(register) && register != Register::None)?;
        let (Address(from), Address(to)) = (registers.sp(), registers.get(limit)) else {
            registers.set(Register::RSP, Unknown);
            return None;
        };
        if to > from || index + 1 >= self.instructions.len() {
            return None;
        }
        let target = self.target(index + 1)?;
        self.count_probes(from.abs_diff(to).div_ceil(PAGE.0));
        let head = target.min(index);

        let step = Some(head).filter(|&head| lowers_by_a_page(&self.instructions[head]));
        self.stack.probe_loops.push(ProbeLoop {
            instructions: (head.saturating_sub(6)..head)
                .filter(|&before| self.instructions[before].op0_register() == limit)
                .chain(head..=index + 1)
                .collect(),
            step,
            bytes: from.abs_diff(to) + PAGE.0,
        });
        registers.set(Register::RSP, Address(to));
        self.lowest = self.lowest.min(to);
        Some(if target > index { target } else { index + 2 })
    }

    /// At the branch that ends the first round of a loop which only stores into the frame, by a
    /// counter with a known limit: counts the other rounds, and leaves the counter at its limit.
    fn finish_store_loop(&mut self, branch: usize, registers: &mut Registers) -> Option<()> {
        const LONGEST: usize = 16;
        if !matches!(self.instructions[branch].mnemonic(), Mnemonic::Jb | Mnemonic::Jne) {
            return None;
        }
        let head = self.target(branch).filter(|&head| head < branch && branch - head <= LONGEST)?;
        let (compare, body) = self.instructions[head..branch].split_last()?;
        let counter = compare.op0_register();
        if compare.mnemonic() != Mnemonic::Cmp || !counter.is_gpr() {
            return None;
        }
        let limit = match immediate(compare) {
            Some(limit) => Constant(limit as i64),
            None if compare.op1_register().is_gpr() => registers.get(compare.op1_register()),
            None => Unknown,
        };
        let (Constant(reached), Constant(limit)) = (registers.get(counter), limit) else {
            return None;
        };
        let addition = body
            .iter()
            .find(|one| one.mnemonic() == Mnemonic::Add && one.op0_register() == counter)?;
        let step = immediate(addition)?;
        let left = u64::try_from(limit.checked_sub(reached)?).ok()?;
        let stores = body.iter().filter(|one| one.op0_kind() == OpKind::Memory);
        let stored: usize = stores.map(|store| store.memory_size().size()).sum();
        let is_straight = body.iter().all(|one| one.flow_control() == FlowControl::Next);
        if !is_straight || stored as u64 != step || left.checked_rem(step)? != 0 {
            return None;
        }
        let latest_first = self.stack.accesses.iter_mut().rev();
        for access in latest_first.take_while(|access| (head..branch).contains(&access.instruction))
        {
            access.times = 1 + left / step;
        }
        registers.set(counter, Constant(limit));
        Some(())
    }

    fn count_probes(&mut self, pages: u64) {
        self.stack.probes = self.stack.probes.saturating_add(pages.try_into().unwrap_or(u32::MAX));
    }

    fn step(&mut self, index: usize, registers: &mut Registers) {
        let instruction = &self.instructions[index];
        if is_chkstk(self.instructions, index) {
            self.stack.probe_instructions.push(index);
            if let Constant(size) = registers.get(Register::RAX) {
                self.count_probes(size.unsigned_abs().div_ceil(PAGE.0));
            }
            return;
        }
        let is_probe = is_probe(self.instructions, index);
        let is_probed = index.checked_sub(1).is_some_and(|call| is_chkstk(self.instructions, call));
        if let Some(access) =
            accesses::access(instruction, index, registers, self.word, &mut self.info)
        {
            self.stack.accesses.push(access);
            if self.has_red_zone
                && let Address(sp) = registers.sp()
            {
                self.lowest = self.lowest.min(access.at.max(sp.saturating_sub(RED_ZONE)));
            }
        }
        if let Some(write) = accesses::bulk_write(instruction, index, registers) {
            self.stack.bulk_writes.push(write);
        }
        self.stack.probe_instructions.extend(is_probe.then_some(index));
        let writes_sp = execute(instruction, registers, self.word, &mut self.info);
        match registers.sp() {
            Address(sp) => {
                self.lowest = self.lowest.min(sp);
                self.count_probes(is_probe.into());
            }
            // A probe loop may overshoot, and then sets the stack pointer to where it belongs.
            _ if lowers_by_a_page(instruction) => {}
            _ if writes_sp || is_probe => {
                let offset = instruction.ip().wrapping_sub(self.instructions[0].ip()) as u32;
                match (registers.get(Register::RBP), &mut self.stack.sites) {
                    (Address(bp), Some(sites)) => sites.push(Site {
                        offset,
                        is_probe,
                        is_probed,
                        above_frame_pointer: bp.unsigned_abs(),
                    }),
                    // The frame is being taken down, so its size is known already.
                    _ if instruction.stack_pointer_increment() > 0 => {}
                    _ => self.stack.sites = None,
                }
            }
            _ => {}
        }
    }
}
