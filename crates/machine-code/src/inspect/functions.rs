//! Finds functions by their symbols, or by the unwind tables that stripping leaves.

use crate::elf::code_at;
use crate::x86;
use gimli::{BaseAddresses, CallFrameInstruction, CieOrFde, EhFrame, LittleEndian, UnwindSection};
use object::{Object, ObjectSection, ObjectSymbol, SymbolKind};
use std::collections::{BTreeMap, HashSet};
use std::ops::{Bound, RangeInclusive};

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

pub fn of<'a>(file: &object::File<'a>) -> Vec<Function<'a>> {
    let mut found: BTreeMap<u64, (u64, Option<&str>)> = BTreeMap::new();
    let mut parts = HashSet::new();
    if file.symbol_table().is_none() {
        for Unwound { address, size, starts_in_a_frame } in unwound(file).into_iter().flatten() {
            found.insert(address, (size, None));
            parts.extend(starts_in_a_frame.then_some(address));
        }
    }

    for symbol in code_symbols(file).filter(|symbol| symbol.size() > 0) {
        let (size, name) = found.entry(symbol.address()).or_insert((symbol.size(), None));
        // Of several names for one function, the shortest is its own and the rest are aliases.
        *name = name.iter().copied().chain(symbol.name().ok()).min_by_key(|name| name.len());
        *size = symbol.size();
    }
    let sizes: BTreeMap<u64, u64> =
        found.iter().map(|(&address, &(size, _))| (address, size)).collect();
    let (own, main) = x86::static_libc_borders(file, &sizes)
        .map_or((0..u64::MAX, None), |found| (found.own, found.main));
    let runtime = sanitizer_runtime(file);
    let mut functions = Vec::new();
    for (address, (size, name)) in found {
        let is_own = name == Some("main")
            || Some(address) == main
            || own.contains(&address)
                && !runtime.as_ref().is_some_and(|runtime| runtime.contains(&address))
                && address != file.entry()
                && !name.is_some_and(is_toolchain_symbol);
        // Functions that claim to overlap would have the same bytes read again and again.
        let size = sizes
            .range((Bound::Excluded(address), Bound::Unbounded))
            .next()
            .map_or(size, |(next, _)| size.min(next - address));
        let is_part = parts.contains(&address) || name.is_some_and(|name| name.contains(".cold"));
        if let Some(bytes) = code_at(file, address).and_then(|code| code.get(..size as usize)) {
            functions.push(Function { name, address, bytes, is_own, is_part });
        }
    }
    functions
}

fn code_symbols<'a, 'file>(
    file: &'file object::File<'a>,
) -> impl Iterator<Item = object::Symbol<'a, 'file>> {
    file.symbols()
        .chain(file.dynamic_symbols())
        .filter(|symbol| symbol.kind() == SymbolKind::Text && !symbol.is_undefined())
}

/// Clang links a sanitizer's runtime in as one range of addresses, with helpers that have ordinary names.
fn sanitizer_runtime(file: &object::File<'_>) -> Option<RangeInclusive<u64>> {
    let mut addresses = code_symbols(file)
        .filter(|symbol| symbol.name().is_ok_and(is_sanitizer_symbol))
        .map(|symbol| symbol.address());
    let first = addresses.next()?;
    let (low, high) = addresses.fold((first, first), |(low, high), at| (low.min(at), high.max(at)));
    Some(low..=high)
}

fn is_sanitizer_symbol(name: &str) -> bool {
    [
        "__interceptor_",
        "_ZN11__sanitizer",
        "_ZN6__asan",
        "_ZN7__ubsan",
        "__asan_report",
        "__ubsan_handle",
    ]
    .iter()
    .any(|start| name.starts_with(start))
}

fn is_toolchain_symbol(name: &str) -> bool {
    const NAMES: [&str; 7] = [
        "_init",
        "_fini",
        "_dl_relocate_static_pie",
        "__stack_chk_fail_local",
        "atexit",
        x86::ENTRY_HOOK,
        x86::RETURN_HOOK,
    ];
    const PARTS: [&str; 4] = [x86::ADDRESS_THUNK, "__libc_csu", "san.module_", "coalmine_"];
    NAMES.contains(&name) || PARTS.iter().any(|part| name.contains(part))
}

/// The address and size of each function that `.eh_frame` describes, without the linker's stubs.
fn unwound(file: &object::File<'_>) -> Option<Vec<Unwound>> {
    let section = file.section_by_name(".eh_frame")?;
    let mut table = EhFrame::new(section.data().ok()?, LittleEndian);
    table.set_address_size(if file.is_64() { 8 } else { 4 });
    let stubs =
        file.sections().filter(|section| section.name().is_ok_and(|name| name.starts_with(".plt")));
    let stubs: Vec<u64> = stubs.map(|section| section.address()).collect();
    let bases = BaseAddresses::default().set_eh_frame(section.address());
    let mut entries = table.entries(&bases);
    let mut found = Vec::new();
    while let Ok(Some(entry)) = entries.next() {
        if let CieOrFde::Fde(partial) = entry
            && let Ok(function) = partial.parse(EhFrame::cie_from_offset)
            && !stubs.contains(&function.initial_address())
        {
            let first = function.instructions(&table, &bases).next();
            let starts_in_a_frame = matches!(
                first,
                Ok(Some(
                    CallFrameInstruction::DefCfa { .. }
                        | CallFrameInstruction::DefCfaOffset { .. }
                        | CallFrameInstruction::DefCfaExpression { .. }
                ))
            );
            found.push(Unwound {
                address: function.initial_address(),
                size: function.len(),
                starts_in_a_frame,
            });
        }
    }
    Some(found)
}

struct Unwound {
    address: u64,
    size: u64,
    starts_in_a_frame: bool,
}

impl Function<'_> {
    /// The address just after its code.
    pub fn end(&self) -> u64 {
        self.address.saturating_add(self.bytes.len() as u64)
    }
}
