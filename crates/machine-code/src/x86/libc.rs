//! Finds where a statically linked libc starts, so that its functions are not taken for the program's.

use crate::elf::code_at;
use crate::x86::decode;
use iced_x86::{FlowControl, Instruction};
use object::{Object, ObjectSymbol};
use std::collections::BTreeMap;

/// The linker puts the start-up code first, then the program, then libc's code that calls `main`.
pub struct Borders {
    pub own: std::ops::Range<u64>,
    /// It is often placed apart, before the start-up code.
    pub main: Option<u64>,
}

/// `sizes` holds every function, by its address. `None` if libc is not linked in.
pub fn static_libc_borders(file: &object::File<'_>, sizes: &BTreeMap<u64, u64>) -> Option<Borders> {
    if file
        .dynamic_symbols()
        .any(|symbol| symbol.is_undefined() && symbol.name().is_ok_and(|name| !name.is_empty()))
    {
        return None;
    }
    let entry = file.entry();
    let start = function_at(file, sizes, entry);
    // `_start` hands `main` to `__libc_start_main`, and halts should that return.
    let halt =
        start.iter().position(|instruction| instruction.mnemonic() == iced_x86::Mnemonic::Hlt)?;
    let start_main = start[..halt].last().filter(is_call)?.near_branch_target();

    // The helpers in its own file come before it. A stub of a byte or so belongs to `_start`.
    let helpers = function_at(file, sizes, start_main);
    let helpers = helpers
        .iter()
        .filter(is_call)
        .map(Instruction::near_branch_target)
        .chain(helpers.iter().filter_map(|one| function_operand(one, sizes)));
    let first = helpers
        .filter(|address| *address > entry && sizes.get(address).is_some_and(|&size| size > 16))
        .fold(start_main, u64::min);
    let main = start[..halt]
        .iter()
        .rev()
        .filter(|instruction| !is_call(instruction))
        .find_map(|one| function_operand(one, sizes));
    (first > entry).then_some(Borders { own: entry..first, main })
}

fn function_at(
    file: &object::File<'_>,
    sizes: &BTreeMap<u64, u64>,
    address: u64,
) -> Vec<Instruction> {
    let bytes = code_at(file, address)
        .zip(sizes.get(&address))
        .and_then(|(code, &size)| code.get(..size as usize));
    let bitness = if file.is_64() { 64 } else { 32 };
    decode::at(bytes.unwrap_or_default(), address, bitness)
}

fn is_call(instruction: &&Instruction) -> bool {
    instruction.flow_control() == FlowControl::Call
}

/// The function whose address an instruction has as an operand, if any.
fn function_operand(instruction: &Instruction, sizes: &BTreeMap<u64, u64>) -> Option<u64> {
    let operands =
        (0..instruction.op_count()).filter_map(|operand| instruction.try_immediate(operand).ok());
    operands
        .chain([instruction.memory_displacement64()])
        .find(|address| sizes.contains_key(address))
}
