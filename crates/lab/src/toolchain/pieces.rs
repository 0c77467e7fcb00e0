//! The runtime pieces that are linked in for protections that flags alone do not give.

use crate::os::scratch_dir::ScratchDir;
use crate::runtime::{self, Piece, piece};
use crate::toolchain::kept;
use crate::{Built, Result};
use machine_code::x86;
use model::profile::setting::Setting;
use model::sweep::build::{Compiler, Recipe};

const HEADERS: [Piece; 2] = [runtime::x86::HOOKS_HEADER, runtime::x86::WINDOWS_LIBC];
pub const GLOBAL_GUARD: Piece = piece!("", "guard.c");
const SECRETS: Piece = piece!("", "secrets.c");
const WINDOWS: [Piece; 3] =
    [runtime::x86::WINDOWS_RUNTIME[0], runtime::x86::WINDOWS_RUNTIME[1], SECRETS];

/// The folder of a scratch folder in which the Windows ABI's flags look for headers.
const WINDOWS_HEADERS: &str = "windows";

/// The pieces that a recipe's executables need.
pub fn of(recipe: &Recipe) -> Vec<Piece> {
    let mut pieces = Vec::new();
    for (level, hooks) in runtime::x86::RETURN_GUARDS {
        if recipe.added.get(&Setting::ReturnGuard) == Some(&level) {
            pieces.extend([hooks, SECRETS]);
        }
    }
    if recipe.added.contains_key(&Setting::WindowsAbi) {
        pieces.extend(WINDOWS);
    }
    pieces
}

/// Everything that a profile may add to what is timed.
pub fn all() -> Vec<Piece> {
    let launchers = [runtime::x86::RENEW_CANARY, runtime::x86::PERMUTE].concat();
    [&HEADERS[..], &WINDOWS, &runtime::x86::RETURN_GUARDS.map(|(_, piece)| piece), &launchers]
        .concat()
}

/// Whether a flag must be left out when linking: -pg would bring in the profiler.
pub fn is_only_for_compiling(flag: &str) -> bool {
    flag == "-pg" || flag == x86::WINDOWS_TARGET
}

/// Gives the name of a piece's object file, which is compiled when first asked for.
pub fn object(
    piece: Piece,
    compiler: &Compiler,
    recipe: &Recipe,
    scratch_dir: &ScratchDir,
) -> Result<Built<String>> {
    let cflags = &recipe.harness_cflags;
    let key = format!("{} {:?} {cflags:?}", piece.0, compiler.command);
    scratch_dir.once(key, || {
        kept::object(compiler, &(piece, HEADERS, cflags), scratch_dir, || {
            compile(piece, compiler, cflags, scratch_dir)
        })
    })
}

fn compile(
    piece: Piece,
    compiler: &Compiler,
    cflags: &[String],
    scratch_dir: &ScratchDir,
) -> Result<Built<String>> {
    let folder = scratch_dir.name("piece", "");
    scratch_dir.lay_out(&folder, &[&HEADERS[..], &[piece]].concat())?;
    let source = format!("{folder}/{}", piece.0);
    let object = format!("{folder}.o");
    let rest =
        ["-fPIC", x86::CET_ON, "-U_FORTIFY_SOURCE", "-c", &source, "-o", &object].map(String::from);
    let argv = [&compiler.command[..], cflags, &rest].concat();
    Ok(scratch_dir.run(&argv)?.map(|_| object))
}

pub fn write_windows_headers(scratch_dir: &ScratchDir) -> Result<()> {
    let headers =
        [("string.h", runtime::x86::WINDOWS_LIBC.1), ("stdlib.h", runtime::x86::WINDOWS_LIBC.1)];
    let written = scratch_dir.once(WINDOWS_HEADERS.to_owned(), || {
        scratch_dir.lay_out(WINDOWS_HEADERS, &headers)?;
        Ok(Ok(String::new()))
    });
    written.map(drop)
}

/// Sends the calls that an object for the Windows ABI makes of libc to `runtime/x86/windows/bridges.c`.
pub fn bridge(object: &str, scratch_dir: &ScratchDir) -> Result<Built<()>> {
    use object::{Object, ObjectSymbol};
    let bytes = scratch_dir.read(object).unwrap_or_default();
    let Ok(file) = object::File::parse(&*bytes) else { return Ok(Ok(())) };
    let foreign = file
        .symbols()
        .filter(|symbol| symbol.is_undefined())
        .filter_map(|symbol| symbol.name().ok());
    let foreign = foreign.filter(|name| {
        !name.is_empty()
            && !name.starts_with("__security_")
            && !["__chkstk", "_GLOBAL_OFFSET_TABLE_"].contains(name)
    });
    let renames: Vec<String> =
        foreign.map(|name| format!("--redefine-sym={name}={name}.ms_abi")).collect();
    if renames.is_empty() {
        Ok(Ok(()))
    } else {
        Ok(scratch_dir
            .run(&[vec!["objcopy".to_owned(), object.to_owned()], renames].concat())?
            .map(drop))
    }
}
