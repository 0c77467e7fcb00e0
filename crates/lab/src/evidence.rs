//! Reads from the compiled probe which settings really took effect. A flag proves nothing.

use crate::inspect::{Code, ObjectFile};
use crate::workshop::Built;
use model::setting::{Level, Setting, Settings};
use object::elf;
use object::read::elf::{Dyn, FileHeader, ProgramHeader};
use object::{Endianness, FileKind};

/// The level of each setting that leaves a mark in `runtime/probe.c`'s object file.
pub fn in_object(bytes: &[u8]) -> Built<Settings> {
    let object = ObjectFile::parse(bytes)?;
    let code = |name: &str| Code::of(&object, &format!("witness_{name}"));
    let (plain, ints, copy) = (code("plain")?, code("ints")?, code("copy")?);
    let protector = [
        (&plain, Level::All),
        (&ints, Level::Strong),
        (&code("chars")?, Level::On),
        (&code("marked")?, Level::Explicit),
    ]
    .into_iter()
    .find_map(|(code, level)| code.frame.canary.then_some(level));
    let fortify = [(&code("sized_copy")?, Level::Three), (&copy, Level::Two)]
        .into_iter()
        .find_map(|(code, level)| code.refers_to("__strcpy_chk").then_some(level));
    let switches = [
        (Setting::M32, object.bitness == 32),
        (Setting::GlobalGuard, ints.refers_to("__stack_chk_guard")),
        (Setting::Clash, code("large")?.frame.probes != Some(0)),
        (Setting::Cet, plain.marks.landing_pad),
        (Setting::ZeroInit, ints.marks.stores || ints.bulk_write.is_some()),
        (Setting::ZeroRegs, plain.marks.clears_register),
        (Setting::FramePointer, copy.marks.frame_pointer),
        (Setting::SafeStack, ints.refers_to("__safestack")),
        (
            Setting::ReturnGuard,
            plain.refers_to("__fentry__") && plain.refers_to("__x86_return_thunk"),
        ),
        (Setting::Asan, plain.refers_to("__asan")),
        (Setting::Ubsan, plain.refers_to("__ubsan")),
    ];
    let levels = switches.map(|(setting, is_on)| (setting, is_on.then_some(Level::On)));
    let levels =
        levels.into_iter().chain([(Setting::Protector, protector), (Setting::Fortify, fortify)]);
    Ok(levels.map(|(setting, level)| (setting, level.unwrap_or(Level::Off))).collect())
}

/// How an executable is linked.
#[derive(Debug)]
pub struct Linkage {
    pub settings: Settings,
    pub is_static: bool,
}

pub fn in_executable(bytes: &[u8]) -> Built<Linkage> {
    let linkage = match FileKind::parse(bytes) {
        Ok(FileKind::Elf32) => linkage::<elf::FileHeader32<Endianness>>(bytes),
        _ => linkage::<elf::FileHeader64<Endianness>>(bytes),
    };
    linkage.map_err(|error| format!("the linker made no ELF executable: {error}"))
}

fn linkage<Header: FileHeader<Endian = Endianness>>(bytes: &[u8]) -> object::Result<Linkage> {
    let header = Header::parse(bytes)?;
    let endian = header.endian()?;
    let segments = header.program_headers(endian, bytes)?;
    let has = |kind| segments.iter().any(|segment| segment.p_type(endian) == kind);
    let is_static = !has(elf::PT_INTERP);
    let mut binds_now = false;
    for segment in segments {
        binds_now |= segment.dynamic(endian, bytes)?.unwrap_or_default().iter().any(|entry| {
            let value = entry.val32(endian).unwrap_or(0);
            match entry.tag32(endian) {
                Some(elf::DT_FLAGS) => value & elf::DF_BIND_NOW != 0,
                Some(elf::DT_FLAGS_1) => value & elf::DF_1_NOW != 0,
                tag => tag == Some(elf::DT_BIND_NOW),
            }
        });
    }
    let relro = match (has(elf::PT_GNU_RELRO), binds_now) {
        (false, _) => Level::Off,
        (true, false) => Level::Partial,
        (true, true) => Level::Full,
    };
    let pie = if header.e_type(endian) == elf::ET_DYN { Level::On } else { Level::Off };
    Ok(Linkage { settings: [(Setting::Pie, pie), (Setting::Relro, relro)].into(), is_static })
}
