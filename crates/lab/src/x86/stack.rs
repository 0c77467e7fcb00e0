//! Follows the stack pointer along every path of a function, for its frame size and its probes.

use super::registers::Value::{Address, Constant, InFrame, Unknown};
use super::registers::{Registers, Value, for_each_written, immediate, is_sp};
use iced_x86::{
    FlowControl, Instruction, InstructionInfoFactory, Mnemonic, OpAccess, OpKind, Register,
};
use model::units::{Bytes, PAGE};
use std::collections::VecDeque;

const RED_ZONE: i64 = 128;
const PAGE_BYTES: i64 = PAGE.0 as i64;

pub struct Stack {
    /// The part of the frame that the code alone decides.
    pub bytes: Bytes,
    pub probes: u32,
    /// The index of each instruction that probes.
    pub probe_instructions: Vec<usize>,
    pub probe_loops: Vec<ProbeLoop>,
    pub accesses: Vec<Access>,
    pub bulk_writes: Vec<BulkWrite>,
    /// The instructions to watch while the function runs, to learn the rest of the frame. It is
    /// `None` when watching would not tell.
    pub sites: Option<Vec<Site>>,
}

/// A loop of known length that lowers the stack a page at a time, and probes each.
#[derive(Clone, Debug)]
pub struct ProbeLoop {
    /// The indices of its instructions, with those that work out where it ends.
    pub instructions: Vec<usize>,
    /// The one that lowers the stack, if the loop tests at its foot.
    pub step: Option<usize>,
    /// How far it lowers the stack in all.
    pub bytes: u64,
}

/// An instruction's use of a known place on the stack.
#[derive(Clone, Copy, Debug)]
pub struct Access {
    pub instruction: usize,
    /// From the caller's stack pointer.
    pub at: i64,
    pub bytes: i64,
    pub how: Use,
    /// The constant that it puts there, if that is known.
    pub stored: Option<i64>,
    /// How often a loop of known length repeats it, each time further on. It is 1 outside such a loop.
    pub times: u64,
}

/// A `rep stos` into the frame, or a call whose arguments would suit `memset` there.
#[derive(Clone, Copy, Debug)]
pub struct BulkWrite {
    pub instruction: usize,
    pub value: i64,
    pub bytes: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Use {
    Saved,
    /// Its address is taken, or is the base of an index.
    Address,
    Read,
    Written,
}

/// An instruction that lowers or probes the stack by an amount known only at run time.
#[derive(Clone, Copy, Debug)]
pub struct Site {
    /// From the function's start.
    pub offset: u32,
    pub is_probe: bool,
    /// `__chkstk` has just probed what this takes.
    pub is_probed: bool,
    /// The bytes of the frame that lie above the frame pointer.
    pub above_frame_pointer: u64,
}

struct Tracer<'a> {
    instructions: &'a [Instruction],
    word: i64,
    info: InstructionInfoFactory,
    /// Only a 64-bit function that calls nothing may keep things below its stack pointer.
    has_red_zone: bool,
    /// Whether instructions that neither move the stack pointer nor probe are passed over.
    is_hasty: bool,
    lowest: i64,
    stack: Stack,
}

impl Stack {
    /// The probes, and the other instructions of their loops.
    pub fn probing(&self) -> Vec<usize> {
        let loops = self.probe_loops.iter().flat_map(|found| &found.instructions);
        loops.chain(&self.probe_instructions).copied().collect()
    }
    /// Whether the code alone decides the frame's size.
    pub fn is_fixed(&self) -> bool {
        self.sites.as_ref().is_some_and(Vec::is_empty)
    }

    /// Whether the function keeps anything in its frame besides saved registers.
    pub fn has_locals(&self, bitness: u32) -> bool {
        self.accesses
            .iter()
            .any(|access| access.how != Use::Saved && access.at < -i64::from(bitness / 8))
    }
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
    let sets_sp = is_sp(instruction.op0_register());
    match instruction.mnemonic() {
        Mnemonic::Leave | Mnemonic::Enter => true,
        Mnemonic::Add | Mnemonic::Sub => sets_sp && immediate(instruction).is_none(),
        Mnemonic::Mov => sets_sp,
        _ => sets_sp || is_sp(instruction.op1_register()),
    }
}

fn follow(instructions: &[Instruction], bitness: u32, may_be_hasty: bool) -> Stack {
    let word = i64::from(bitness / 8);
    // A call before the prologue is a hook, which leaves a leaf function its red zone.
    let hook = 1 + instructions
        .iter()
        .take(1)
        .filter(|first| crate::x86::marks::is_landing_pad(first))
        .count();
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
        is_hasty: may_be_hasty && !has_red_zone,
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
                // What nothing else reaches is a case of a jump table.
                let unreached = || {
                    let registers = at_switch?;
                    Some((unseen.find(|&index| !visited[index])?, registers))
                };
                let Some(path) = waiting.pop_front().or_else(unreached) else { return };
                (next, registers) = (Some(path.0), path.1);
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
            let moves_sp =
                || instruction.is_stack_instruction() || is_sp(instruction.op0_register());
            if !self.is_hasty || moves_sp() || self.is_probe(index) {
                self.step(index, &mut registers);
            }
            match instruction.flow_control() {
                FlowControl::Return | FlowControl::Exception | FlowControl::Interrupt => {}
                FlowControl::IndirectBranch => _ = at_switch.get_or_insert(registers),
                FlowControl::UnconditionalBranch => next = self.target(index),
                FlowControl::ConditionalBranch => {
                    if !self.is_hasty {
                        self.finish_store_loop(index, &mut registers);
                    }
                    if let Some(target) = self.target(index).filter(|&target| !visited[target]) {
                        waiting.push_front((target, registers));
                    }
                    next = Some(index + 1);
                }
                // Last, since what follows a call that never returns belongs to another path.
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
        let target = self
            .instructions
            .get(index + 1)
            .and_then(|_| self.target(index + 1))
            .filter(|_| to <= from)?;
        self.count_probes(from.abs_diff(to).div_ceil(PAGE.0));
        let head = target.min(index);
        let sets_limit = |&index: &usize| self.instructions[index].op0_register() == limit;
        let step = Some(head).filter(|&head| lowers_by_a_page(&self.instructions[head]));
        self.stack.probe_loops.push(ProbeLoop {
            instructions: (head.saturating_sub(6)..head)
                .filter(sets_limit)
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
        if self.is_chkstk(index) {
            self.stack.probe_instructions.push(index);
            if let Constant(size) = registers.get(Register::RAX) {
                self.count_probes(size.unsigned_abs().div_ceil(PAGE.0));
            }
            return;
        }
        let is_probe = self.is_probe(index);
        let is_probed = index.checked_sub(1).is_some_and(|call| self.is_chkstk(call));
        self.note_memory(index, registers);
        self.note_bulk_write(index, registers);
        self.stack.probe_instructions.extend(is_probe.then_some(index));
        let writes_sp = self.execute(instruction, registers);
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
                    // The frame is being taken down, and has no more to tell.
                    _ if instruction.stack_pointer_increment() > 0 => {}
                    _ => self.stack.sites = None,
                }
            }
            _ => {}
        }
    }

    /// Applies an instruction to the registers. True if it may have moved the stack pointer.
    fn execute(&mut self, instruction: &Instruction, registers: &mut Registers) -> bool {
        let first = instruction.op0_register();
        let (sp, bp, old) = (registers.sp(), registers.get(Register::RBP), registers.get(first));
        if matches!(instruction.flow_control(), FlowControl::Call | FlowControl::IndirectCall) {
            // 32-bit code finds its own address by calling the next instruction.
            let pushes =
                self.word == 4 && instruction.near_branch_target() == instruction.next_ip();
            registers.set(Register::RSP, sp.plus(Constant(if pushes { -4 } else { 0 })));
            use Register::{R8, R9, R10, R11, RAX, RCX, RDI, RDX, RSI};
            for r in [RAX, RCX, RDX, RSI, RDI, R8, R9, R10, R11] {
                registers.set(r, Unknown);
            }
            return false;
        }
        let second = match (immediate(instruction), instruction.op1_kind()) {
            (Some(value), _) if first.size() == 4 => Constant((value as i32).into()),
            (Some(value), _) => Constant(value as i64),
            (_, OpKind::Register) => registers.get(instruction.op1_register()),
            _ if instruction.mnemonic() == Mnemonic::Lea => self.address(instruction, registers),
            _ => Unknown,
        };
        let mut writes_sp = false;
        for_each_written(instruction, &mut self.info, |register| {
            registers.set(register, Unknown);
            writes_sp |= is_sp(register);
        });

        match (instruction.mnemonic(), old, second) {
            (Mnemonic::Leave, ..) => registers.set(Register::RSP, bp.plus(Constant(self.word))),
            _ if instruction.is_stack_instruction() => {
                registers.set(
                    Register::RSP,
                    sp.plus(Constant(instruction.stack_pointer_increment().into())),
                );
            }
            (Mnemonic::Mov | Mnemonic::Lea, _, value) => registers.set(first, value),
            (Mnemonic::Add, a, b) => registers.set(first, a.plus(b)),
            (Mnemonic::Sub, Address(a), Address(b)) => {
                registers.set(first, Constant(a.wrapping_sub(b)));
            }
            (Mnemonic::Shr, Constant(a @ 0..), Constant(by @ 0..64)) => {
                registers.set(first, Constant(a >> by));
            }
            (Mnemonic::Sub, a, b) => registers.set(first, a.plus(b.times(-1))),
            (Mnemonic::Xor, ..) if first == instruction.op1_register() => {
                registers.set(first, Constant(0));
            }
            (Mnemonic::And, Constant(a), Constant(b)) => registers.set(first, Constant(a & b)),
            // The caller's stack is aligned to 16 bytes. Aligning further is counted at its worst.
            (Mnemonic::And, Address(at), Constant(mask @ -4096..0)) => {
                registers
                    .set(first, Address((at & mask.max(-16)).wrapping_add((mask + 16).min(0))));
            }
            _ => {}
        }
        writes_sp
    }

    fn displacement(&self, instruction: &Instruction) -> Value {
        let raw = instruction.memory_displacement64();
        Constant(if self.word == 4 { (raw as i32).into() } else { raw as i64 })
    }

    fn address(&self, instruction: &Instruction, registers: &Registers) -> Value {
        let index = registers
            .get(instruction.memory_index())
            .times(instruction.memory_index_scale().into());
        registers.get(instruction.memory_base()).plus(index).plus(self.displacement(instruction))
    }

    fn note_memory(&mut self, index: usize, registers: &Registers) {
        let instruction = &self.instructions[index];
        let first = instruction.op0_register();
        let second = instruction.op1_register();
        let is_frame =
            |register: Register| is_sp(register) || register.full_register() == Register::RBP;

        let (place, how) = match instruction.mnemonic() {
            Mnemonic::Mov if is_sp(second) && !is_frame(first) => (registers.sp(), Use::Address),
            Mnemonic::Push if instruction.op0_kind() == OpKind::Register => {
                (registers.sp().plus(Constant(-self.word)), Use::Saved)
            }
            // An operand with neither a base nor an index is at a fixed address, or is not in memory.
            _ if instruction.memory_base() == Register::None
                && instruction.memory_index() == Register::None =>
            {
                return;
            }
            _ if instruction.is_ip_rel_memory_operand()
                || !instruction.op_kinds().any(|kind| kind == OpKind::Memory)
                || is_sp(first) =>
            {
                return;
            }
            mnemonic => {
                let place = match self.address(instruction, registers) {
                    Unknown | InFrame => registers
                        .get(instruction.memory_base())
                        .plus(self.displacement(instruction)),
                    exact => exact,
                };
                // Most operands are not on the stack, and asking how one is used is slow.
                let Address(_) = place else { return };
                let is_indexed = instruction.memory_index() != Register::None
                    || !is_frame(instruction.memory_base());
                let is_store = instruction.op0_kind() == OpKind::Memory
                    && (mnemonic == Mnemonic::Mov
                        || self.info.info(instruction).op0_access() == OpAccess::Write);
                let how = match (is_indexed || mnemonic == Mnemonic::Lea, is_store) {
                    (true, _) => Use::Address,
                    (false, true) => Use::Written,
                    (false, false) => Use::Read,
                };
                (place, how)
            }
        };
        let Address(at) = place else { return };
        let stored = match (immediate(instruction), registers.get(second)) {
            _ if instruction.mnemonic() != Mnemonic::Mov => None,
            (Some(value), _) => Some(value as i64),
            (_, Constant(value)) if second.is_gpr() => Some(value),
            _ => None,
        };
        let bytes =
            if how == Use::Saved { self.word } else { instruction.memory_size().size() as i64 };
        self.stack.accesses.push(Access { instruction: index, at, bytes, how, stored, times: 1 });
        if let (true, Address(sp)) = (self.has_red_zone, registers.sp()) {
            self.lowest = self.lowest.min(at.max(sp.saturating_sub(RED_ZONE)));
        }
    }

    fn note_bulk_write(&mut self, index: usize, registers: &Registers) {
        let instruction = &self.instructions[index];
        let (value, count, width) = match instruction.flow_control() {
            FlowControl::Call | FlowControl::IndirectCall => (Register::RSI, Register::RDX, 1),
            _ if crate::x86::marks::is_bulk_store(instruction) => {
                (Register::RAX, Register::RCX, instruction.memory_size().size() as u64)
            }
            _ => return,
        };
        let bytes = match registers.get(count) {
            Constant(count) => Some(count.unsigned_abs().saturating_mul(width)),
            _ => None,
        };
        // What lies in a part of the frame that is sized at run time has no known address.
        let may_be_there = registers.sp() == Unknown && bytes.is_none();
        if let Constant(value) = registers.get(value)
            && (may_be_there || matches!(registers.get(Register::RDI), Address(_) | InFrame))
        {
            self.stack.bulk_writes.push(BulkWrite { instruction: index, value, bytes });
        }
    }

    /// The Windows ABI's call that probes the bytes in `rax`, and keeps every register.
    fn is_chkstk(&self, index: usize) -> bool {
        let takes_them = |next: &Instruction| {
            next.mnemonic() == Mnemonic::Sub
                && is_sp(next.op0_register())
                && next.op1_register() == Register::RAX
        };
        let is_given_a_size = || {
            self.instructions[index.saturating_sub(4)..index]
                .iter()
                .any(|before| before.op0_register().full_register() == Register::RAX)
        };
        self.instructions[index].flow_control() == FlowControl::Call
            && self.instructions.get(index + 1).is_some_and(takes_them)
            && is_given_a_size()
    }

    fn is_probe(&self, index: usize) -> bool {
        let instruction = &self.instructions[index];
        if instruction.op0_kind() != OpKind::Memory || immediate(instruction) != Some(0) {
            return false;
        }
        match instruction.mnemonic() {
            // Writing back what is there has one other use: with a lock, it is a memory fence.
            Mnemonic::Or | Mnemonic::Xor => !instruction.has_lock_prefix(),
            // Clang's probe is a plain store, between two steps of the stack pointer.
            Mnemonic::Mov => {
                let steps_on = |next: &Instruction| {
                    is_sp(next.op0_register()) || next.mnemonic() == Mnemonic::Push
                };
                is_sp(instruction.memory_base())
                    && instruction.memory_displacement64() == 0
                    && index
                        .checked_sub(1)
                        .is_some_and(|before| lowers_by_a_page(&self.instructions[before]))
                    && self
                        .instructions
                        .get(index + 1)
                        .is_some_and(|next| steps_on(next) && next.mnemonic() != Mnemonic::Add)
            }
            _ => false,
        }
    }
}

/// After aligning the stack, Clang's first step is a page less the alignment.
fn lowers_by_a_page(instruction: &Instruction) -> bool {
    instruction.mnemonic() == Mnemonic::Sub
        && is_sp(instruction.op0_register())
        && immediate(instruction)
            .is_some_and(|size| (PAGE_BYTES - 256..=PAGE_BYTES).contains(&(size as i64)))
}
