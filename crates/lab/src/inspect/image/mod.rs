//! The functions of a linked executable or library, stripped or not.

mod callees;
mod functions;
mod libc;

pub(super) use callees::is_fortified;

use super::{marks, stack};
use crate::workshop::Built;
use callees::Callees;
use iced_x86::{Decoder, DecoderOptions, FlowControl, Instruction};
use model::program::runs::Coverage;
use model::units::Bytes;
use model::variant::Frame;
use object::{Object, ObjectSection, ObjectSegment, ObjectSymbol, SectionKind};

pub struct Image<'a> {
    file: object::File<'a>,
    pub bitness: u32,
    /// In the order of their addresses.
    pub functions: Vec<Function<'a>>,
    callees: Callees<'a>,
}

pub struct Function<'a> {
    /// `None` in a stripped file.
    pub name: Option<&'a str>,
    pub address: u64,
    pub bytes: &'a [u8],
    /// False for what the toolchain adds: start-up code, a sanitizer's runtime, a static libc.
    pub is_own: bool,
    /// It is the cold part of another function, and has that one's frame.
    pub is_part: bool,
}

impl<'a> Image<'a> {
    pub fn parse(bytes: &'a [u8]) -> Built<Self> {
        let file = object::File::parse(bytes)
            .map_err(|error| format!("it is not a sound ELF file: {error}"))?;
        let bitness = if file.is_64() { 64 } else { 32 };
        let functions = functions::of(&file);
        Ok(Self { callees: Callees::of(&file, &functions, bitness), file, bitness, functions })
    }

    pub(super) fn callee(&self, call: &Instruction) -> Option<&'a str> {
        self.callees.of_call(call)
    }

    /// Whether the functions that were found hold at least half of the code. A file with next to
    /// no code holds only the toolchain's start-up routines.
    pub(super) fn is_mostly_known(&self) -> bool {
        const START_UP: u64 = 256;
        let text =
            self.file.section_by_name(".text").map(|text| text.size().saturating_sub(START_UP));
        let known: u64 = self.functions.iter().map(|function| function.bytes.len() as u64).sum();
        text.is_some_and(|text| 2 * known >= text)
    }

    pub fn own_functions(&self) -> impl Iterator<Item = &Function<'a>> {
        self.functions.iter().filter(|function| function.is_own)
    }

    /// The address at which the file's first byte is loaded.
    pub fn base(&self) -> u64 {
        self.file.segments().map(|segment| segment.address()).min().unwrap_or(0)
    }

    /// Whether it defines or imports a name that starts so.
    pub fn mentions(&self, prefix: &str) -> bool {
        let mut symbols = self.file.symbols().chain(self.file.dynamic_symbols());
        symbols.any(|symbol| symbol.name().is_ok_and(|name| name.starts_with(prefix)))
    }

    pub(super) fn decode(&self, function: &Function<'_>) -> Vec<Instruction> {
        Decoder::with_ip(self.bitness, function.bytes, function.address, DecoderOptions::NONE)
            .into_iter()
            .collect()
    }

    pub(super) fn has_canary(&self, code: &[Instruction]) -> bool {
        let fails = |name: &str| name.starts_with("__stack_chk_fail");
        // A stub that only passes the failure on compares nothing.
        let compares = || code.iter().any(|i| i.flow_control() == FlowControl::ConditionalBranch);
        code.iter().any(|instruction| {
            marks::reads_guard(instruction)
                || self.callees.of_call(instruction).is_some_and(fails) && compares()
        })
    }

    pub fn has_landing_pads(&self) -> bool {
        self.own_functions()
            .any(|function| self.decode(function).first().is_some_and(marks::is_landing_pad))
    }

    pub fn frame(&self, function: &Function<'_>) -> Frame {
        let code = self.decode(function);
        let stack = stack::trace(&code, self.bitness);
        let is_fixed = stack.sites.as_ref().is_some_and(Vec::is_empty);
        Frame {
            bytes: is_fixed.then_some(stack.bytes),
            canary: self.has_canary(&code),
            probes: is_fixed.then_some(stack.probes),
            code_bytes: Bytes(function.bytes.len() as u64),
        }
    }

    /// Adds this file's own functions to a count.
    pub fn count_into(&self, coverage: &mut Coverage) {
        for function in self.own_functions() {
            let code = self.decode(function);
            coverage.code_bytes.0 += function.bytes.len() as u64;
            // A function's cold part has calls of its own, but no frame.
            if !function.is_part {
                coverage.functions += 1;
                coverage.with_canary += u32::from(self.has_canary(&code));
            }
            for is_checked in code.iter().filter_map(|call| is_fortified(self.callee(call)?)) {
                coverage.fortifiable += 1;
                coverage.fortified += u32::from(is_checked);
            }
        }
    }
}

/// The bytes from an address to the end of its section of code.
fn code_at<'a>(file: &object::File<'a>, address: u64) -> Option<&'a [u8]> {
    let mut code = file.sections().filter(|section| section.kind() == SectionKind::Text);
    let section = code.find(|section| {
        address.checked_sub(section.address()).is_some_and(|offset| offset < section.size())
    })?;
    section.data().ok()?.get((address - section.address()) as usize..)
}
