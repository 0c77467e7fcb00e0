//! Names the function that a call reaches, directly or through the PLT and the GOT.

use iced_x86::{Decoder, DecoderOptions, FlowControl, Instruction, OpKind, Register};
use object::{Object, ObjectSection, ObjectSymbol, ObjectSymbolTable, RelocationTarget};
use rustc_hash::FxHashMap as HashMap;

pub struct Callees<'a> {
    /// By the address of a function, or of its stub.
    code: HashMap<u64, &'a str>,
    /// By the address of a slot in the GOT.
    slots: HashMap<u64, &'a str>,
    /// What 32-bit code keeps in a register to reach the slots.
    got: u64,
}

impl<'a> Callees<'a> {
    /// `code` holds the name of each of the file's functions, by its address.
    pub fn of(file: &object::File<'a>, code: HashMap<u64, &'a str>, bitness: u32) -> Self {
        let mut slots = HashMap::default();
        for (slot, relocation) in file.dynamic_relocations().into_iter().flatten() {
            let name = match relocation.target() {
                RelocationTarget::Symbol(index) => dynamic_symbol_name(file, index),
                _ => code.get(&(relocation.addend() as u64)).copied(),
            };
            if let Some(name) = name {
                slots.insert(slot, name);
            }
        }
        let got = file
            .section_by_name(".got.plt")
            .or(file.section_by_name(".got"))
            .map_or(0, |got| got.address());
        let mut callees = Self { code, slots, got };
        for stubs in file.sections().filter(|section| section.name().is_ok_and(is_plt)) {
            // Linkers put different things before a stub's jump, so all that leads to it counts.
            let mut leading = Vec::new();
            for jump in Decoder::with_ip(
                bitness,
                stubs.data().unwrap_or_default(),
                stubs.address(),
                DecoderOptions::NONE,
            ) {
                leading.push(jump.ip());
                if let Some(name) = callees.through_slot(&jump) {
                    callees.code.extend(leading.iter().map(|&address| (address, name)));
                }
                if jump.flow_control() != FlowControl::Next {
                    leading.clear();
                }
            }
        }
        callees
    }

    /// A jump to the start of a function is a call too.
    pub(super) fn of_call(&self, instruction: &Instruction) -> Option<&'a str> {
        match instruction.flow_control() {
            FlowControl::Call
            | FlowControl::UnconditionalBranch
            | FlowControl::ConditionalBranch => {
                self.code.get(&instruction.near_branch_target()).copied()
            }
            _ => self.through_slot(instruction),
        }
    }

    fn through_slot(&self, instruction: &Instruction) -> Option<&'a str> {
        let is_indirect = matches!(
            instruction.flow_control(),
            FlowControl::IndirectCall | FlowControl::IndirectBranch
        );
        let slot = match instruction.memory_base() {
            _ if !is_indirect || instruction.op0_kind() != OpKind::Memory => return None,
            Register::RIP | Register::None => instruction.memory_displacement64(),
            Register::EBX => {
                u64::from((self.got as u32).wrapping_add(instruction.memory_displacement32()))
            }
            _ => return None,
        };
        self.slots.get(&slot).copied()
    }
}

fn dynamic_symbol_name<'a>(file: &object::File<'a>, index: object::SymbolIndex) -> Option<&'a str> {
    file.dynamic_symbol_table()?.symbol_by_index(index).ok()?.name().ok()
}

fn is_plt(section: &str) -> bool {
    section.contains("plt") && !section.starts_with(".rel") && !section.starts_with(".got")
}
