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

    let plain = witness(&object, "plain")?;
    let ints = witness(&object, "ints")?;
    let copy = witness(&object, "copy")?;
    let indirect = witness(&object, "indirect")?;
    let initialised = if witness(&object, "unset")?.marks.stores_pattern {
        Some(Level::Pattern)
    } else {
        (ints.marks.stores || ints.bulk_write.is_some() || fills(&object, "ints"))
            .then_some(Level::On)
    };
    let protector = [
        (&plain, Level::All),
        (&ints, Level::Strong),
        (&witness(&object, "chars")?, Level::On),
        (&witness(&object, "marked")?, Level::Explicit),
    ]
    .into_iter()
    .find_map(|(code, level)| code.frame.canary.then_some(level));
    let fortify = [(&witness(&object, "sized_copy")?, Level::Three), (&copy, Level::Two)]
        .into_iter()
        .find_map(|(code, level)| code.refers_to("__strcpy_chk").then_some(level));
    let switches = [
        (Setting::M32, object.bitness == 32),
        (Setting::GlobalGuard, ints.refers_to("__stack_chk_guard")),
        (Setting::Clash, witness(&object, "large")?.frame.probes != Some(0)),
        (Setting::Cet, plain.marks.landing_pad),
        (Setting::ZeroRegs, plain.marks.clears_register),
        (Setting::FramePointer, copy.marks.frame_pointer),
        (Setting::SafeStack, ints.refers_to("__safestack")),
        (
            Setting::ReturnGuard,
            plain.refers_to(x86::ENTRY_HOOK) && plain.refers_to(x86::RETURN_HOOK),
        ),
        (Setting::Asan, plain.refers_to("__asan")),
        (Setting::Ubsan, plain.refers_to("__ubsan")),
        (Setting::Bounds, traps(&object, "index")?),
        (Setting::Cfi, traps(&object, "indirect")?),
        (Setting::Retpoline, x86::RETPOLINES.iter().any(|thunk| indirect.refers_to(thunk))),
    ];
    let levels = switches.map(|(setting, is_on)| (setting, is_on.then_some(Level::On)));
    let graded = [
        (Setting::Protector, protector),
        (Setting::Fortify, fortify),
        (Setting::ZeroInit, initialised),
    ];
    let levels = levels.into_iter().chain(graded);
    Ok(levels.map(|(setting, level)| (setting, level.unwrap_or(Level::Off))).collect())
}

/// The same for `runtime/witnesses.c`, which has a function for each macro that is on.
pub fn in_witnesses(bytes: &[u8]) -> Result<Settings, Unreadable> {
    let object = ObjectFile::parse(bytes)?;
    let mut settings = in_object(bytes)?;
    for setting in [Setting::Fortify, Setting::GlibcxxAssertions, Setting::LibcxxHardening] {
        let shown = setting.levels().iter().find(|level| {
            object.function(&format!("witness_{setting}_{level}").replace('-', "_")).is_some()
        });
        settings.insert(setting, shown.copied().unwrap_or(Level::Off));
    }
    Ok(settings)
}

fn witness(object: &ObjectFile<'_>, name: &str) -> Result<Code, Unreadable> {
    Code::of(object, &format!("witness_{name}"))
}

fn on_if(holds: bool) -> Level {
    if holds { Level::On } else { Level::Off }
}

fn fills(object: &ObjectFile<'_>, witness: &str) -> bool {
    object.function(&format!("witness_{witness}")).is_some_and(|function| {
        let code = x86::Disassembly::new(function.bytes, function.place.1, object.bitness);
        code.fills_its_frame(&code.stack())
    })
}

/// A witness with its cold part, where GCC puts what happens when a check fails.
fn parts(object: &ObjectFile<'_>, witness: &str) -> Result<Vec<Code>, Unreadable> {
    let mut parts = vec![Code::of(object, &format!("witness_{witness}"))?];
    parts.extend(Code::of(object, &format!("witness_{witness}.cold")).ok());
    Ok(parts)
}

fn traps(object: &ObjectFile<'_>, witness: &str) -> Result<bool, Unreadable> {
    Ok(parts(object, witness)?.iter().any(|part| part.marks.traps))
}

/// Whether a witness of `runtime/probe.cc` can trap, or call a routine that reports a failure.
fn checks(object: &ObjectFile<'_>, witness: &str) -> Result<bool, Unreadable> {
    let parts = parts(object, witness)?;
    Ok(parts.iter().any(|part| part.marks.traps || part.refers_to("_Z") || part.refers_to("abort")))
}

/// The same for `runtime/probe.cc`.
pub fn in_cxx_object(bytes: &[u8]) -> Result<Settings, Unreadable> {
    let object = ObjectFile::parse(bytes)?;
    let marker = b"witness_libraryNSt3__";
    let is_libcxx = bytes.windows(marker.len()).any(|window| window == marker);
    let mode = match (is_libcxx && checks(&object, "index")?, checks(&object, "pointer")?) {
        (false, _) => Level::Off,
        (true, false) => Level::Fast,
        (true, true) => Level::Extensive,
    };
    Ok(Settings::from([
        (Setting::Libcxx, on_if(is_libcxx)),
        (Setting::LibcxxHardening, mode),
        (Setting::GlibcxxAssertions, on_if(!is_libcxx && checks(&object, "index")?)),
    ]))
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
    let pie = on_if(headers.is_movable);
    Ok(Linkage {
        settings: [(Setting::Pie, pie), (Setting::Relro, relro)].into(),
        is_static: headers.is_static,
    })
}
