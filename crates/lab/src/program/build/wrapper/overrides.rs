//! Finds out whether a build's own flags override its profile.
//!
//! A flag can reach the compiler in more ways than can be listed: `-Xclang`, a specs or
//! configuration file, a forced header, the environment. So a test file is compiled with the
//! build's flags and without, and its machine code is compared.

use crate::os::scratch_dir::excerpt;
use crate::program::build::build_mode::BuildMode;
use crate::program::build::compiler_arg::CompilerArg;
use crate::program::build::records::{Override, Treatment};
use crate::program::build::wrapper::driver::Driver;
use crate::program::build::wrapper::invocation::{Argument, Invocation, Language, Source};
use crate::program::build::wrapper::profile;
use crate::runtime::{self, piece, with_headers};
use crate::toolchain::recognise;
use machine_code::inspect::evidence;
use model::profile::setting::Settings;
use model::sweep::build::Family;
use std::{fs, io};

/// Flags with these prefixes cannot turn a protection on or off, unless they name a macro below.
const HARMLESS: &str = "-D -I -L -O -U -W -fPIC -fdiagnostics- -fpic -fvisibility -g -isystem -l \
    -m32 -m64 -march= -mavx -msse -mtune= -pedantic -pipe -pthread -shared -std=";
const MACROS: [&str; 3] = ["_FORTIFY_", "_GLIBCXX_", "_LIBCPP_"];

/// Flags with these prefixes write files of the build's, or would keep the test from giving plain machine code.
const UNWANTED: &str = "--coverage --serialize-diagnostics -M -S -Wp,-M -aux-info -c -dump \
    -emit-llvm -fcoverage- -fcs-profile- -fdeps- -fdirectives-only -fdump- -fmodule-output \
    -fopt-info -fpreprocessed -fprofile- -fsave-optimization-record -fstack-usage -ftest-coverage \
    -ftime-trace -fvirtual-function-elimination -fwhole-program -save-temps";

/// Variables with these prefixes add flags to a compiler, or change the tools that it runs.
const COMPILER_VARIABLES: [&str; 5] = ["CCC_", "CLANG_", "COMPILER_PATH", "GCC_", "LIBRARY_PATH"];

/// `call` compiles one source. The error is what the compiler said of the test.
pub fn of(
    driver: &Driver<'_>,
    call: &Invocation,
    treatment: Treatment,
) -> io::Result<Result<Vec<Override>, String>> {
    let language = call.sources().next().expect("it has one").language;
    let build_flags = without_unwanted(call);
    let mut harmless = build_flags.clone();
    harmless.0.retain(|argument| is_harmless(driver, argument));
    let variables: Vec<_> = std::env::vars_os()
        .map(|(name, value)| (CompilerArg::of(name), value))
        .filter(|(name, _)| COMPILER_VARIABLES.iter().any(|prefix| name.starts_with(prefix)))
        .collect();
    let takes_the_profile = language != Language::Assembly && treatment != Treatment::LeftAlone;
    let is_plain = build_flags.0 == harmless.0 && variables.is_empty();
    if is_plain || !takes_the_profile || driver.wrapper.mode == BuildMode::Counting {
        return Ok(Ok(Vec::new()));
    }
    let test = Test { driver, language, treatment };
    let unset: Vec<CompilerArg> = variables.iter().map(|(name, _)| name.clone()).collect();
    let question =
        format!("{:?}", (&driver.folder, driver.is_cxx, language, &build_flags, &variables));
    driver.wrapper.records.memoised(&question, || {
        Ok(match (test.settings_with(&harmless, &unset)?, test.settings_with(&build_flags, &[])?) {
            (Ok(asked), Ok(found)) => Ok(differences(driver, &asked, &found)),
            (Err(log), _) | (_, Err(log)) => Err(log),
        })
    })
}

fn differences(driver: &Driver<'_>, asked: &Settings, found: &Settings) -> Vec<Override> {
    asked
        .iter()
        .map(|(&setting, &asked)| Override { setting, asked, found: found[&setting] })
        .filter(|change| change.asked != change.found)
        .filter(|change| recognise::decides(&driver.wrapper.recipe, change.setting))
        .collect()
}

fn starts_with_any(flag: &str, prefixes: &str) -> bool {
    prefixes.split(' ').any(|prefix| flag.starts_with(prefix))
}

/// The flags of a call, less those that write files of the build's.
pub fn without_unwanted(call: &Invocation) -> Invocation {
    let mut wanted = Vec::new();
    let mut arguments = call.without_files().0.into_iter();
    while let Some(argument) = arguments.next() {
        match &argument {
            Argument::Flag(_, Some(value)) if &**value == "-stack-usage-file" => {
                arguments.next();
            }
            Argument::Flag(flag, _) if starts_with_any(flag, UNWANTED) => {}
            _ => wanted.push(argument),
        }
    }
    Invocation(wanted)
}

/// The profile's own flags are harmless too. They come back by way of `CFLAGS`.
fn is_harmless(driver: &Driver<'_>, argument: &Argument) -> bool {
    let Some(flag) = argument.flag() else { return true };
    driver.wrapper.recipe.cflags.iter().any(|cflag| *cflag == *flag)
        || starts_with_any(&flag, HARMLESS)
            && !flag.starts_with("-Wp,")
            && !MACROS.iter().any(|name| flag.contains(name))
}

/// Compiles `runtime/witnesses.c` as one of the build's sources would be.
struct Test<'a> {
    driver: &'a Driver<'a>,
    language: Language,
    treatment: Treatment,
}

impl Test<'_> {
    /// `unset` names the variables that the compiler does not get.
    fn settings_with(
        &self,
        flags: &Invocation,
        unset: &[CompilerArg],
    ) -> io::Result<Result<Settings, String>> {
        let Self { driver, language, treatment } = *self;
        let folder = tempfile::tempdir_in(&driver.wrapper.records.0)?;
        let (name, text) = piece!("", "witnesses.c");
        let source = folder.path().join(name);
        let object = source.with_extension("o");
        fs::write(&source, with_headers(text, &[runtime::WITNESSES]))?;

        let mut call = flags.clone();
        let declared = Some(CompilerArg::of(if language == Language::Cxx { "c++" } else { "c" }));
        let source = Source { path: CompilerArg::of(source), declared, language, is_header: false };
        call.0.extend([
            Argument::Flag(CompilerArg::of("-c"), None),
            Argument::Source(source),
            Argument::Output(CompilerArg::of(&object)),
        ]);
        let mut args = profile::fit(driver, &call, treatment).args;
        // Under LTO an object holds no machine code, and CFI needs LTO.
        args.extend(CompilerArg::all(["-w", "-fno-lto"]));
        if driver.wrapper.compiler.family == Family::Clang {
            args.push(CompilerArg::of("-fno-sanitize=cfi"));
        }
        let output = driver.quietly_without(unset, &args)?;
        if !output.status.success() {
            return Ok(Err(excerpt(&String::from_utf8_lossy(&output.stderr))));
        }
        let bytes = fs::read(object).unwrap_or_default();
        Ok(evidence::in_witnesses(&bytes).map_err(|error| error.to_string()))
    }
}
