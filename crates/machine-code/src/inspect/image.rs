//! The functions of a linked executable or library, stripped or not.

use crate::elf::Unreadable;
use crate::inspect::fortify::is_fortified;
use crate::inspect::functions::{self, Function};
use crate::x86::{Callees, Disassembly, Exit, is_retpoline};
use model::sweep::runs::Coverage;
use object::{Object, ObjectSection, ObjectSegment, ObjectSymbol};
use std::ops::Range;

pub struct Image<'a> {
    pub file: object::File<'a>,
    pub bitness: u32,
    /// In the order of their addresses.
    pub functions: Vec<Function<'a>>,
    pub callees: Callees<'a>,
    own_code: Vec<Range<u64>>,
}

/// What the calls of one function show.
#[derive(Clone, Copy, Default)]
pub struct Calls {
    /// Calls of a libc function that has a checked form, in either form.
    pub fortifiable: u32,
    pub fortified: u32,
    /// It calls something without a name outside the file's own functions, as it does in a libc
    /// that is linked in and stripped.
    pub has_unnamed: bool,
    pub has_canary: bool,
}

impl<'a> Image<'a> {
    pub fn parse(bytes: &'a [u8]) -> Result<Self, Unreadable> {
        let file = object::File::parse(bytes).map_err(Unreadable::Unsound)?;
        let bitness = if file.is_64() { 64 } else { 32 };
        let functions = functions::of(&file);
        let names =
            functions.iter().filter_map(|function| Some((function.address, function.name?)));
        // GCC gives its thunks no size, so they are not among the functions.
        let thunks = file.symbols().filter_map(|symbol| {
            Some((symbol.address(), symbol.name().ok().filter(|name| is_retpoline(name))?))
        });
        let names = names.chain(thunks).collect();
        let callees = Callees::of(&file, names, bitness);
        Ok(Self { own_code: own_code(&functions), callees, file, bitness, functions })
    }

    pub fn calls(&self, code: &Disassembly) -> Calls {
        let mut calls = Calls::default();
        let mut can_fail = false;
        for exit in code.exits(&self.callees) {
            match exit {
                Exit::Named(name) => {
                    can_fail |= name.starts_with("__stack_chk_fail");
                    let is_checked = is_fortified(name);
                    calls.fortifiable += u32::from(is_checked.is_some());
                    calls.fortified += u32::from(is_checked == Some(true));
                }
                Exit::Unnamed(address) => {
                    calls.has_unnamed = calls.has_unnamed || !self.is_own(address);
                }
            }
        }
        // A stub that only passes the failure on compares nothing.
        calls.has_canary = code.reads_guard() || can_fail && code.has_conditional_branch();
        calls
    }

    /// Whether the functions that were found hold at least half of the code, and the rest shows no
    /// canary or large frame. A file with next to no code holds only the toolchain's start-up routines.
    pub fn is_mostly_known(&self) -> bool {
        const START_UP: u64 = 256;
        let text =
            self.file.section_by_name(".text").map(|text| text.size().saturating_sub(START_UP));
        let known: u64 = self.functions.iter().map(|function| function.bytes.len() as u64).sum();
        text.is_some_and(|text| 2 * known >= text)
            && !self.gaps().any(|code| code.reads_guard() || code.takes_a_page())
    }

    /// The code in `.text` that lies in none of the functions.
    fn gaps(&self) -> impl Iterator<Item = Disassembly> {
        /// Anything shorter is padding.
        const SHORTEST: usize = 16;
        let text = self.file.section_by_name(".text");
        let (first, bytes) =
            text.map_or((0, &[][..]), |text| (text.address(), text.data().unwrap_or_default()));
        let size = bytes.len() as u64;
        let ends = self
            .functions
            .iter()
            .map(move |one| one.end().saturating_sub(first).min(size) as usize);
        let starts = self
            .functions
            .iter()
            .map(move |one| one.address.saturating_sub(first).min(size) as usize);
        let gaps = [0].into_iter().chain(ends).zip(starts.chain([bytes.len()]));
        gaps.filter(|(from, to)| from + SHORTEST <= *to).map(move |(from, to)| {
            Disassembly::new(&bytes[from..to], first.wrapping_add(from as u64), self.bitness)
        })
    }

    /// Whether an address lies in one of the file's own functions.
    fn is_own(&self, address: u64) -> bool {
        let after = self.own_code.partition_point(|stretch| stretch.start <= address);
        self.own_code[..after].last().is_some_and(|stretch| stretch.contains(&address))
    }

    pub fn is_stripped(&self) -> bool {
        self.file.symbol_table().is_none()
    }

    pub fn own_functions(&self) -> impl Iterator<Item = &Function<'a>> {
        self.functions.iter().filter(|function| function.is_own)
    }

    /// The address at which the file's first byte is loaded.
    pub fn base(&self) -> u64 {
        self.file.segments().map(|segment| segment.address()).min().unwrap_or(0)
    }

    /// Whether it defines or imports a name with this prefix.
    pub fn mentions(&self, prefix: &str) -> bool {
        let mut symbols = self.file.symbols().chain(self.file.dynamic_symbols());
        symbols.any(|symbol| symbol.name().is_ok_and(|name| name.starts_with(prefix)))
    }

    pub fn decode(&self, function: &Function<'_>) -> Disassembly {
        Disassembly::new(function.bytes, function.address, self.bitness)
    }

    pub fn has_canary(&self, code: &Disassembly) -> bool {
        self.calls(code).has_canary
    }

    pub fn has_landing_pads(&self) -> bool {
        self.own_functions().any(|function| self.decode(function).starts_with_landing_pad())
    }

    /// Adds this file's own functions to a count.
    pub fn count_into(&self, coverage: &mut Coverage) {
        for function in self.own_functions() {
            let calls = self.calls(&self.decode(function));
            coverage.code_bytes.0 += function.bytes.len() as u64;
            // A function's cold part has calls of its own, but no frame.
            if !function.is_part {
                coverage.functions += 1;
                coverage.with_canary += u32::from(calls.has_canary);
            }
            coverage.fortifiable += calls.fortifiable;
            coverage.fortified += calls.fortified;
        }
    }
}

/// Joins each run of own functions into one stretch, so that a search among them is short.
fn own_code(functions: &[Function<'_>]) -> Vec<Range<u64>> {
    /// Anything longer between two functions may be code that was not found.
    const PADDING: u64 = 16;

    let runs = functions
        .chunk_by(|a, b| a.is_own == b.is_own && b.address.saturating_sub(a.end()) < PADDING);
    runs.filter(|run| run[0].is_own).map(|run| run[0].address..run[run.len() - 1].end()).collect()
}
