//! Reads from compiled code which settings took effect, since a compiler may accept a flag and
//! do nothing.

use crate::elf::{ObjectFile, Unreadable};
use crate::inspect::Code;
use crate::inspect::headers::Headers;
use crate::x86;
use model::jobs::audit::Relro;
use model::profile::setting::{Level, Setting, Settings};

/// The level of each setting that leaves a mark in `runtime/probe.c`'s object file.
pub fn in_object(bytes: &[u8]) -> Result<Settings, Unreadable> {
    let object = ObjectFile::parse(bytes)?;
    let code = |name: &str| Code::of(&object, &format!("witness_{name}"));
    let plain = code("plain")?;
    let ints = code("ints")?;
    let copy = code("copy")?;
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
            plain.refers_to(x86::ENTRY_HOOK) && plain.refers_to(x86::RETURN_HOOK),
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

pub fn in_executable(bytes: &[u8]) -> Result<Linkage, Unreadable> {
    let headers = Headers::read(bytes).map_err(|why| Unreadable::NoExecutable(why.into()))?;
    let relro = match (headers.relro, headers.binds_now) {
        (Relro::None, _) => Level::Off,
        (_, false) => Level::Partial,
        (_, true) => Level::Full,
    };
    let pie = if headers.is_movable { Level::On } else { Level::Off };
    Ok(Linkage {
        settings: [(Setting::Pie, pie), (Setting::Relro, relro)].into(),
        is_static: headers.is_static,
    })
}
