//! Says which check stopped a program, and in which of its functions.

use crate::Result;
use crate::program::build::copy::BuiltCopy;
use crate::program::build::relink::Linker;
use crate::program::procfs::Mapping;
use crate::program::shell::{Crash, Shell};
use machine_code::inspect::image::Image;
use machine_code::inspect::names;
use model::sweep::blame::FOUND_A_BUG;
use object::{Object, ObjectSegment};
use std::fs;
use std::path::Path;

const DEEPEST: usize = 40;

/// Each check that aborts: its name, the start of its functions' names, and what it prints.
const ABORTING: [(&str, &str, &str); 5] = [
    ("the stack canary", "__stack_chk_fail", "*** stack smashing detected ***"),
    ("FORTIFY", "__chk_fail", "*** buffer overflow detected ***"),
    ("an assertion of libstdc++", "_ZSt21__glibcxx_assert_fail", ": Assertion '"),
    ("an assertion of libc++", "_ZNSt3__122__libcpp_verbose_abort", "libc++ Hardening assertion"),
    ("AddressSanitizer", "__asan_report", "ERROR: AddressSanitizer"),
];
/// Each check that only traps, by the start of the flag that adds it.
const TRAPPING: [(&str, &str); 5] = [
    ("the bounds check", "-fsanitize=bounds"),
    ("the bounds check", "-fsanitize=array-bounds"),
    ("CFI", "-fsanitize=cfi"),
    ("libc++'s hardening", "-D_LIBCPP_HARDENING_MODE=_LIBCPP_HARDENING_MODE_FAST"),
    ("libc++'s hardening", "-D_LIBCPP_HARDENING_MODE=_LIBCPP_HARDENING_MODE_EXTENSIVE"),
];

/// A process that met a fault, and all that is known of it.
pub struct Evidence<'a> {
    pub name: &'a str,
    pub signal: i32,
    pub executable: Option<&'a Path>,
    /// Only a traced run has one.
    pub crash: Option<&'a Crash>,
    pub errors: &'a str,
    pub cflags: &'a [String],
    pub copy: &'a BuiltCopy,
    pub shell: &'a Shell,
}

/// The functions on a crashed thread's stack, as far as the program's own.
#[derive(Default)]
struct Backtrace {
    /// The symbols of libraries and runtimes, the innermost first.
    callees: Vec<String>,
    /// The program's function, by its name for display.
    function: Option<String>,
}

impl Evidence<'_> {
    /// The first line of its failure. If no check fired, that is `fate` and the function.
    pub fn describe(&self, fate: &str) -> Result<String> {
        let crash = self.crash.filter(|crash| crash.signal == self.signal);
        let backtrace = crash.map(|crash| self.unwind(crash)).transpose()?.unwrap_or_default();
        let place = backtrace.function.as_ref().map(|name| format!(" in `{name}`"));
        let place = place.unwrap_or_default();
        Ok(match self.check(&backtrace) {
            Some(check) => format!("{FOUND_A_BUG}{check} fired{place}, in `{}`", self.name),
            None => format!("{fate}{place}"),
        })
    }

    fn check(&self, backtrace: &Backtrace) -> Option<String> {
        match self.signal {
            libc::SIGABRT => self.aborting_check(&backtrace.callees),
            libc::SIGILL | libc::SIGTRAP if backtrace.callees.is_empty() => {
                let applied = TRAPPING
                    .iter()
                    .filter(|(_, flag)| self.cflags.iter().any(|cflag| cflag.starts_with(flag)));
                let names: Vec<&str> = applied.map(|(name, _)| *name).collect();
                // A check leaves no mark on its trap.
                (!names.is_empty())
                    .then(|| format!("{}, or a trap of the program's own,", names.join(" or ")))
            }
            _ => None,
        }
    }

    fn aborting_check(&self, callees: &[String]) -> Option<String> {
        let fortified =
            callees.iter().rev().find_map(|symbol| symbol.strip_prefix("__")?.strip_suffix("_chk"));
        if let Some(function) = fortified {
            return Some(format!("FORTIFY's check of `{function}`"));
        }
        let by_symbol = ABORTING
            .iter()
            .find(|(_, start, _)| callees.iter().any(|symbol| symbol.starts_with(start)));
        by_symbol.map(|(name, ..)| *name).or(complaining(self.errors)).map(str::to_owned)
    }

    fn unwind(&self, crash: &Crash) -> Result<Backtrace> {
        let mappings = Mapping::parse_all(&crash.maps);
        let mut backtrace = Backtrace::default();
        let mut registers = crash.registers;
        for _ in 0..DEEPEST {
            let instruction = registers.instruction;
            let Some(mapping) = Mapping::find(&mappings, instruction) else {
                break;
            };
            let path = self.shell.outside_name(&mapping.file, &self.copy.tree);
            let bytes = self.with_symbols(&path)?;
            let offset = mapping.file_offset(instruction);
            let Ok(image) = Image::parse(&bytes) else { break };
            let Some(address) = address_of(&image, offset) else { break };
            let function = image.functions.iter().find(|function| {
                (function.address..function.address + function.bytes.len() as u64)
                    .contains(&address)
            });
            let is_program =
                path.starts_with(&self.copy.tree) || self.executable == Some(&mapping.file);
            let symbol = function.and_then(|function| function.name).unwrap_or_default();
            if is_program && function.is_some_and(|function| function.is_own) && !is_library(symbol)
            {
                backtrace.function =
                    (!symbol.is_empty()).then(|| names::without_parameters(symbol));
                break;
            }
            // What a header of the C++ library put into the program traps as the program does.
            if !(is_program && is_library(symbol) && backtrace.callees.is_empty()) {
                backtrace.callees.push(symbol.to_owned());
            }
            match registers.of_caller(&image.file, address, |address| word(crash, address)) {
                Some(caller) => registers = caller,
                None => break,
            }
        }
        Ok(backtrace)
    }

    /// A binary that its build stripped is linked again.
    fn with_symbols(&self, path: &Path) -> Result<Vec<u8>> {
        let bytes = fs::read(path).unwrap_or_default();
        let is_stripped =
            object::File::parse(&*bytes).is_ok_and(|file| file.symbol_table().is_none());
        if !is_stripped || !path.starts_with(&self.copy.tree) {
            return Ok(bytes);
        }
        let scratch_dir = &self.shell.scratch_dir;
        let output = scratch_dir.name("crashed", "");
        if let Some(link) = Linker::of(self.copy).link_of(path)
            && link.again(&scratch_dir.path(&output), scratch_dir)?.is_ok()
        {
            let linked = scratch_dir.read(&output).unwrap_or(bytes);
            scratch_dir.remove(&output);
            return Ok(linked);
        }
        Ok(bytes)
    }
}

/// The check whose message is in a standard error.
pub fn complaining(errors: &str) -> Option<&'static str> {
    ABORTING.iter().find(|(.., message)| errors.contains(message)).map(|(name, ..)| *name)
}

fn is_library(symbol: &str) -> bool {
    ["_ZSt", "_ZNSt", "_ZNKSt", "_ZN9__gnu_cxx"].iter().any(|start| symbol.starts_with(start))
}

fn address_of(image: &Image<'_>, offset: u64) -> Option<u64> {
    image.file.segments().find_map(|segment| {
        let (start, size) = segment.file_range();
        (start..start + size).contains(&offset).then(|| segment.address() + offset - start)
    })
}

fn word(crash: &Crash, address: u64) -> Option<u64> {
    let offset = usize::try_from(address.checked_sub(crash.registers.stack)?).ok()?;
    Some(u64::from_le_bytes(*crash.stack.get(offset..)?.first_chunk()?))
}
