//! Finds functions by their symbols, or by the unwind tables that stripping leaves.

use super::{Function, code_at};
use gimli::{BaseAddresses, CieOrFde, EhFrame, LittleEndian, UnwindSection};
use object::{Object, ObjectSection, ObjectSymbol, SymbolKind};
use std::collections::BTreeMap;

pub fn of<'a>(file: &object::File<'a>) -> Vec<Function<'a>> {
    let mut found: BTreeMap<u64, (u64, Option<&str>)> = BTreeMap::new();
    if file.symbol_table().is_none() {
        found.extend(
            unwound(file).into_iter().flatten().map(|(address, size)| (address, (size, None))),
        );
    }
    let symbols = || {
        file.symbols()
            .chain(file.dynamic_symbols())
            .filter(|symbol| symbol.kind() == SymbolKind::Text && !symbol.is_undefined())
    };
    for symbol in symbols().filter(|symbol| symbol.size() > 0) {
        let (size, name) = found.entry(symbol.address()).or_insert((symbol.size(), None));
        // Of several names for one function, the shortest is its own and the rest are aliases.
        *name = name.iter().copied().chain(symbol.name().ok()).min_by_key(|name| name.len());
        *size = symbol.size();
    }
    // A static libc is linked after the program, starting with the code that calls `main`.
    let address_of = |name: &str| {
        symbols().find(|symbol| symbol.name() == Ok(name)).map(|symbol| symbol.address())
    };
    let in_its_file = file
        .symbols()
        .skip_while(|symbol| symbol.name() != Ok("libc-start.o"))
        .skip(1)
        .take_while(|symbol| symbol.kind() != SymbolKind::File);
    let start = address_of("frame_dummy").unwrap_or(0);
    let libc = in_its_file
        .filter(|symbol| symbol.kind() == SymbolKind::Text)
        .map(|symbol| symbol.address())
        .chain(address_of("__libc_start_main"))
        .filter(|&address| address > start)
        .min();
    let own = libc.map_or(0..u64::MAX, |libc| start..libc);
    // Clang links a sanitizer's runtime in as one stretch, with helpers that have ordinary names.
    let runtime = || {
        symbols()
            .filter(|symbol| symbol.name().is_ok_and(is_a_sanitizers))
            .map(|symbol| symbol.address())
    };
    let runtime = runtime().min().zip(runtime().max());
    let is_runtime =
        |address| runtime.is_some_and(|(first, last)| (first..=last).contains(&address));
    let function = |(address, (size, name)): (u64, (u64, Option<&'a str>))| {
        let is_own = name == Some("main")
            || own.contains(&address)
                && !is_runtime(address)
                && address != file.entry()
                && !name.is_some_and(is_the_toolchains);
        Some(Function {
            name,
            address,
            bytes: code_at(file, address)?.get(..size as usize)?,
            is_own,
        })
    };
    found.into_iter().filter_map(function).collect()
}

fn is_a_sanitizers(name: &str) -> bool {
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

fn is_the_toolchains(name: &str) -> bool {
    const NAMES: [&str; 7] = [
        "_init",
        "_fini",
        "_dl_relocate_static_pie",
        "__stack_chk_fail_local",
        "atexit",
        "__fentry__",
        "__x86_return_thunk",
    ];
    const PARTS: [&str; 4] = ["__x86.get_pc_thunk", "__libc_csu", "san.module_", "coalmine_"];
    NAMES.contains(&name) || PARTS.iter().any(|part| name.contains(part))
}

/// The address and size of each function that `.eh_frame` describes, without the linker's stubs.
fn unwound(file: &object::File<'_>) -> Option<Vec<(u64, u64)>> {
    let section = file.section_by_name(".eh_frame")?;
    let mut table = EhFrame::new(section.data().ok()?, LittleEndian);
    table.set_address_size(if file.is_64() { 8 } else { 4 });
    let stubs =
        file.sections().filter(|section| section.name().is_ok_and(|name| name.starts_with(".plt")));
    let stubs: Vec<u64> = stubs.map(|section| section.address()).collect();
    let bases = BaseAddresses::default().set_eh_frame(section.address());
    let (mut entries, mut found) = (table.entries(&bases), Vec::new());
    while let Ok(Some(entry)) = entries.next() {
        if let CieOrFde::Fde(partial) = entry
            && let Ok(function) = partial.parse(EhFrame::cie_from_offset)
            && !stubs.contains(&function.initial_address())
        {
            found.push((function.initial_address(), function.len()));
        }
    }
    Some(found)
}
