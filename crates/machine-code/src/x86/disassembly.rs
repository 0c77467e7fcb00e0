//! Answers questions about one function's machine code, so that no caller sees an instruction.

use crate::x86::accesses::Use;
use crate::x86::callees::Callees;
use crate::x86::decode;
use crate::x86::marks::{self, Marks};
use crate::x86::protection::Listing;
use crate::x86::registers::is_sp;
use crate::x86::signs::Reading;
use crate::x86::stack::Stack;
use crate::x86::trace;
use crate::x86::view;
use iced_x86::{FlowControl, Instruction, Mnemonic, OpKind, Register};
use model::jobs::audit::AuditedFunction;
use model::jobs::explain::Line;
use model::jobs::signs::Signs;
use model::units::{Bytes, PAGE};

pub struct Disassembly {
    instructions: Vec<Instruction>,
    bitness: u32,
}

/// What is needed to set a function beside another build's, and to find it on a stack.
#[derive(Default)]
pub struct Summary {
    pub signs: Signs,
    /// The part of its frame that the code alone decides, and whether that is all of it.
    pub frame: Bytes,
    pub is_frame_fixed: bool,
    /// Equal for two functions whose instructions differ only in addresses and padding.
    pub shape: u64,
    /// In the order of their addresses.
    pub calls: Vec<Call>,
    /// The functions that it jumps to, where it would otherwise call them and return.
    pub tail_calls: Vec<String>,
    pub returns: bool,
    /// Whether it puts a whole word of constant in its frame, into which a few zeros can be merged.
    pub stores_a_wide_constant: bool,
    /// The places in its frame whose addresses it takes, from its caller's stack pointer.
    pub addressed: Vec<i64>,
    /// Where its stack pointer stands between prologue and epilogue, from the same place.
    pub stack_pointer: i64,
}

pub struct Call {
    pub returns_to: u64,
    /// `None` for a call through a pointer.
    pub callee: Option<String>,
}

pub enum Exit<'a> {
    Named(&'a str),
    Unnamed(u64),
}

impl Disassembly {
    pub fn new(bytes: &[u8], address: u64, bitness: u32) -> Self {
        Self { instructions: decode::at(bytes, address, bitness), bitness }
    }

    pub fn stack(&self) -> Stack {
        trace::trace(&self.instructions, self.bitness)
    }

    pub fn marks(&self, stack: &Stack) -> Marks {
        Marks::of(&self.instructions, stack.has_locals(self.bitness))
    }

    /// Whether it stores zeros or a pattern in its frame, by instructions of its own.
    pub fn fills_its_frame(&self, stack: &Stack) -> bool {
        let callees = vec![None; self.instructions.len()];
        !Reading { instructions: &self.instructions, stack, callees }.fills().is_empty()
    }

    /// Whether it loads the canary from thread-local storage.
    pub fn reads_guard(&self) -> bool {
        self.instructions.iter().any(marks::reads_guard)
    }

    pub fn takes_a_page(&self) -> bool {
        self.instructions.iter().any(marks::takes_a_page)
    }

    /// Where each call or jump that leaves it leads, in a linked file. Those through a pointer
    /// that has no name are left out.
    pub fn exits<'a>(&self, callees: &Callees<'a>) -> impl Iterator<Item = Exit<'a>> {
        let first = self.instructions.first().map_or(0, Instruction::next_ip);
        let inside = first..self.instructions.last().map_or(0, Instruction::next_ip);
        self.instructions.iter().filter_map(move |one| match one.flow_control() {
            FlowControl::Next | FlowControl::Return => None,
            _ if inside.contains(&one.near_branch_target()) => None,
            FlowControl::Call | FlowControl::UnconditionalBranch => Some(
                callees.of_call(one).map_or(Exit::Unnamed(one.near_branch_target()), Exit::Named),
            ),
            _ => callees.of_call(one).map(Exit::Named),
        })
    }

    pub fn has_conditional_branch(&self) -> bool {
        self.instructions.iter().any(|i| i.flow_control() == FlowControl::ConditionalBranch)
    }

    pub fn starts_with_landing_pad(&self) -> bool {
        self.instructions.first().is_some_and(marks::is_landing_pad)
    }

    /// The name of the function that each of its calls reaches, in a linked file.
    pub fn calls<'a>(&self, callees: &Callees<'a>) -> impl Iterator<Item = &'a str> {
        self.instructions.iter().filter_map(|instruction| callees.of_call(instruction))
    }

    pub fn summary(&self, callees: &Callees<'_>, canary: bool) -> Summary {
        let stack = self.stack();
        let reading = Reading::new(&self.instructions, &stack, callees);
        let mut calls = Vec::new();
        let mut tail_calls = Vec::new();
        let mut has_return = false;
        for (instruction, &callee) in self.instructions.iter().zip(&reading.callees) {
            match instruction.flow_control() {
                FlowControl::Call | FlowControl::IndirectCall => {
                    calls.push(Call {
                        returns_to: instruction.next_ip(),
                        callee: callee.map(str::to_owned),
                    });
                }
                FlowControl::Return => has_return = true,
                _ => tail_calls
                    .extend(callee.filter(|name| !name.contains(".cold")).map(str::to_owned)),
            }
        }
        let signs = reading.signs(canary);
        let addressed =
            stack.accesses.iter().filter(|access| access.how == Use::Address && access.at < 0);
        let stack_pointer = self.usual_stack_pointer(&stack);
        // Without a frame pointer, that register may hold a local's address like any other.
        let rbp_points_at_a_local =
            !reading.sets_a_frame_pointer() && Marks::of(&self.instructions, false).frame_pointer;
        Summary {
            signs,
            frame: stack.bytes,
            is_frame_fixed: stack.is_fixed(),
            shape: reading.shape(),
            calls,
            returns: has_return || !tail_calls.is_empty(),
            tail_calls,
            stores_a_wide_constant: stack
                .accesses
                .iter()
                .any(|access| access.stored.is_some() && access.bytes == 8),
            addressed: addressed
                .map(|access| access.at)
                .chain(rbp_points_at_a_local.then_some(stack_pointer))
                .collect(),
            stack_pointer,
        }
    }

    /// Pushing a call's arguments lowers it for a moment, so the frame's size does not tell.
    fn usual_stack_pointer(&self, stack: &Stack) -> i64 {
        let mut all = Vec::new();
        for access in &stack.accesses {
            let instruction = &self.instructions[access.instruction];
            if is_sp(instruction.memory_base()) {
                all.push(access.at - i64::from(instruction.memory_displacement32() as i32));
            }
        }
        all.sort_unstable();
        all.chunk_by(|a, b| a == b)
            .max_by_key(|alike| alike.len())
            .map_or(-(stack.bytes.0 as i64), |alike| alike[0])
    }

    /// Its assembly in a linked file, with the instructions of protections marked.
    pub fn listing(&self, callees: &Callees<'_>) -> Vec<Line> {
        let stack = self.stack();
        let reading = Reading::new(&self.instructions, &stack, callees);
        let listing =
            Listing { instructions: &self.instructions, symbols: reading.callees.clone() };
        let mut protection = listing.protection(&stack.probing());
        protection.marks = reading.marks().into_iter().chain(protection.marks).collect();
        view::assembly(&listing, &protection)
    }

    /// Its frame and probes, as an audit gives them.
    pub fn audit(&self, name: String, canary: bool) -> AuditedFunction {
        let stack = trace::trace_frame(&self.instructions, self.bitness);
        let grows = !stack.is_fixed() && grows_at_run_time(&self.instructions);
        // 32-bit code that realigns its stack restores it from memory, when its frame is done with.
        let is_fixed = stack.is_fixed() || self.bitness == 32 && !grows;
        let is_probed = stack.probes > 0 || !stack.probe_instructions.is_empty();
        AuditedFunction {
            name,
            member: None,
            canary,
            frame_bytes: is_fixed.then_some(stack.bytes),
            probes: is_fixed.then_some(stack.probes),
            lacks_probes: (grows || stack.bytes > NEEDS_PROBES) && !is_probed,
        }
    }
}

/// Compilers probe from a page of locals on. Saved registers and the red zone come on top of those.
const NEEDS_PROBES: Bytes = Bytes(PAGE.0 + 256);

/// GCC subtracts a register from the stack pointer, and Clang does so in a copy.
fn grows_at_run_time(code: &[Instruction]) -> bool {
    code.iter().enumerate().any(|(index, one)| {
        let nearby = &code[index.saturating_sub(12)..index];
        is_sp(one.op0_register())
            && (subtracts_a_register(one, one.op0_register())
                || one.mnemonic() == Mnemonic::Mov
                    && nearby.iter().any(|before| subtracts_a_register(before, one.op1_register())))
    })
}

fn subtracts_a_register(instruction: &Instruction, from: Register) -> bool {
    instruction.mnemonic() == Mnemonic::Sub
        && instruction.op0_register() == from
        && instruction.op1_kind() == OpKind::Register
}
