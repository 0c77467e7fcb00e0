//! Fits a profile's flags to one call of the compiler.

use crate::program::build::build_mode::BuildMode;
use crate::program::build::compiler_arg::CompilerArg;
use crate::program::build::records::Treatment;
use crate::program::build::wrapper::driver::Driver;
use crate::program::build::wrapper::invocation::{Argument, Goal, Invocation, Language};
use crate::toolchain::{flags, pieces, recognise};
use machine_code::x86;
use model::profile::Opt;
use model::profile::setting::{Level, Setting};
use model::sweep::build::{Family, Recipe};
use std::path::Path;

/// Every build takes this for the time, in seconds since 1970, so that `__TIME__` is no difference.
pub const BUILD_DATE: &str = "1704067200";
/// The same, for Clang before 16, which ignores `SOURCE_DATE_EPOCH`.
const DATE_MACROS: [&str; 3] =
    ["-Wno-builtin-macro-redefined", r#"-D__DATE__="Jan  1 2024""#, r#"-D__TIME__="00:00:00""#];

const PIE_FLAGS: [&str; 7] =
    ["-fno-pie", "-fno-PIE", "-fpie", "-fPIE", "-pie", "-no-pie", "-static-pie"];
const PIC_FLAGS: [&str; 4] = ["-fPIC", "-fpic", "-fno-PIC", "-fno-pic"];
const NO_PROTECTOR: &str = "-fno-stack-protector";
const OMIT_FRAME_POINTER: &str = "-fomit-frame-pointer";

/// A call as the compiler gets it.
pub struct Fitted {
    /// The profile's flags go last, so that they win.
    pub args: Vec<CompilerArg>,
    pub is_optimised: bool,
    /// `None` for one that coalmine has no name for.
    pub level: Option<Opt>,
    pub got_default_level: bool,
}

impl Fitted {
    pub fn with_output(&self, output: &Path) -> Vec<CompilerArg> {
        let mut args = self.args.clone();
        args.extend([CompilerArg::of("-o"), CompilerArg::of(output)]);
        args
    }
}

fn starts_with_any(flag: &str, prefixes: &[&str]) -> bool {
    prefixes.iter().any(|prefix| flag.starts_with(prefix))
}

/// Whether a flag also goes into `CFLAGS` or `LDFLAGS`, for builds that act on what they see there.
///
/// Those that the wrapper must be able to tell from the build's own stay out.
pub fn is_passed_in_variables(flag: &str) -> bool {
    starts_with_any(flag, &["-f", "-O", "-m", "-Wl,-z,"])
        && flag.chars().all(|c| c.is_ascii_alphanumeric() || "-=,_.+".contains(c))
        && !PIE_FLAGS.contains(&flag)
        && ![NO_PROTECTOR, OMIT_FRAME_POINTER, "-mllvm"].contains(&flag)
        // Clang before 16 takes the first only together with a flag that is not plain.
        && !starts_with_any(flag, &["-ftrivial", "-fvisibility", "-fsanitize=cfi", "-fhardened"])
}

/// How much of a profile a call can take, going by that call alone.
pub fn treatment(call: &Invocation) -> Treatment {
    // libtool links C++ with -nostdlib, and then names the libraries itself.
    let lacks_libc = call.has(&["-nostdlib", "-nodefaultlibs", "-nolibc"]) && !call.has(&["-lc"]);
    match call.goal() {
        _ if call.has(&["-ffreestanding"]) && call.has(&[NO_PROTECTOR]) => Treatment::LeftAlone,
        Goal::Executable if lacks_libc => Treatment::LeftAlone,
        Goal::Library if lacks_libc && call.linker_has(&["--no-undefined", "defs"]) => {
            Treatment::LeftAlone
        }
        Goal::Library => Treatment::AllButPie,
        _ => Treatment::Whole,
    }
}

pub fn is_position_independent(call: &Invocation) -> bool {
    call.last_of(&PIC_FLAGS).is_some_and(|flag| !flag.starts_with("-fno"))
}

pub fn fit(driver: &Driver<'_>, call: &Invocation, treatment: Treatment) -> Fitted {
    let wrapper = driver.wrapper;
    let mut call = call.clone();
    let goal = call.goal();
    let links = matches!(goal, Goal::Library | Goal::Executable);
    let mut added = wrapper.recipe.cflags.clone();
    let has_cxx = call.sources().any(|source| source.language == Language::Cxx);
    let recipe = &wrapper.recipe;
    let for_other_language =
        if has_cxx || links && driver.is_cxx { &recipe.c_only } else { &recipe.cxx_only };
    added.retain(|flag| !for_other_language.contains(flag));
    // The flags that turn its parts off would each draw a warning.
    call.remove(|flag| flag == flags::FHARDENED && recipe.off.contains(&Setting::Fhardened));
    if treatment != Treatment::LeftAlone {
        call.0.retain(|argument| !would_override(recipe, argument));
    }
    if links {
        added.retain(|flag| !pieces::is_only_for_compiling(flag));
        added.extend(wrapper.recipe.ldflags.clone());
    }
    if treatment == Treatment::LeftAlone || goal == Goal::Merge {
        // What came by way of CFLAGS goes too.
        call.remove(|flag| {
            added.iter().any(|added| added == flag) && recognise::protection(flag).is_some()
        });
        added.retain(|flag| flag.starts_with("-O") || flag == x86::FLAG_32_BIT);
    }
    fit_pie(&mut call, &mut added, treatment);
    let named = call.flags().map(|flag| flag.to_string()).chain(added.iter().cloned());
    let level = named.filter(|flag| flag.starts_with("-O")).last();
    let got_default_level = level.is_none() && wrapper.optimises;
    let is_optimised = got_default_level || level.as_ref().is_some_and(|level| level != "-O0");
    let level = match level {
        Some(flag) => Opt::parse(&flag).ok(),
        None => Some(if got_default_level { Opt::O2 } else { Opt::O0 }),
    };
    if got_default_level {
        added.push("-O2".to_owned());
    }
    // Unoptimised code has a frame pointer wherever people build it, so it keeps it here.
    added.retain(|flag| is_optimised || flag != OMIT_FRAME_POINTER);
    if treatment != Treatment::LeftAlone {
        fit_hooks(driver, &mut call, &mut added);
    }
    if wrapper.mode == BuildMode::Describing {
        fit_debugging(&mut call, &mut added);
    }
    let file_flags =
        call.sources().filter_map(|source| wrapper.file_flags.get(&driver.name_of(source)));
    added.extend(file_flags.flatten().cloned());
    added.extend(common_flags(driver).into_iter().map(String::from));
    Fitted {
        args: [call.args(), CompilerArg::all(added)].concat(),
        is_optimised,
        level,
        got_default_level,
    }
}

/// A flag, or what it has the driver pass on unread.
fn inner_flag(argument: &Argument) -> Option<CompilerArg> {
    match argument {
        Argument::Flag(flag, Some(value)) if ["-Xclang", "-Xpreprocessor"].contains(&&**flag) => {
            Some(value.clone())
        }
        _ => argument.flag(),
    }
}

/// Whether a flag of the build's would win over the profile's, though those come last. The driver
/// puts what it passes on unread after them, and `-fhardened` gives way to any flag.
fn would_override(recipe: &Recipe, argument: &Argument) -> bool {
    let Some(flag) = inner_flag(argument) else { return false };
    let Some(setting) = recognise::subject(&flag) else { return false };
    let is_passed_on = flag.starts_with("-Wp,") || argument.flag().as_ref() != Some(&flag);
    is_passed_on && recognise::decides(recipe, setting)
        || has_fhardened(recipe) && setting.is_in_fhardened()
}

fn has_fhardened(recipe: &Recipe) -> bool {
    recipe.cflags.iter().any(|flag| flag == flags::FHARDENED)
}

fn is_pie_flag(flag: &str) -> bool {
    PIE_FLAGS.contains(&flag)
}

/// Keeps the position independence and the visible symbols that a shared library needs.
fn fit_pie(call: &mut Invocation, added: &mut Vec<String>, treatment: Treatment) {
    let is_for_library = is_position_independent(call) || treatment == Treatment::AllButPie;
    if is_for_library {
        let hides_itself = call.has(&[flags::HIDDEN]);
        for flag in added.iter_mut().filter(|flag| *flag == flags::HIDDEN && !hides_itself) {
            "-fvisibility=default".clone_into(flag);
        }
    }
    if treatment == Treatment::AllButPie {
        added.retain(|flag| !is_pie_flag(flag));
    }
    if !added.iter().any(|flag| is_pie_flag(flag)) {
        return;
    }
    let is_static = call.has(&["-static", "-static-pie"]) && call.goal() == Goal::Executable;
    call.remove(|flag| is_pie_flag(flag) || is_static && flag == "-static");
    // A later -fno-pie or -fPIE would cancel -fPIC.
    added.retain(|flag| !(is_for_library && is_pie_flag(flag) && flag.starts_with("-f")));
    if is_static {
        let kind = if added.iter().any(|flag| flag == "-pie") { "-static-pie" } else { "-static" };
        added.retain(|flag| flag != "-pie" && flag != "-no-pie");
        added.push(kind.to_owned());
    }
}

/// The calls at each function's entry that guard returns or count calls, and what they rule out.
fn fit_hooks(driver: &Driver<'_>, call: &mut Invocation, added: &mut Vec<String>) {
    let wrapper = driver.wrapper;
    let guards_returns = wrapper.recipe.cflags.iter().any(|flag| flag == "-pg");
    // GCC refuses it beside -pg, though an optimised build omits the pointer all the same.
    if wrapper.mode == BuildMode::Counting || guards_returns {
        call.remove(|flag| flag == OMIT_FRAME_POINTER);
        added.retain(|flag| flag != OMIT_FRAME_POINTER);
    }
    // It would bring back the unwind tables. C does without it, and C++ is refused later.
    call.remove(|flag| guards_returns && flag == "-fexceptions");
    match call.goal() {
        Goal::Library | Goal::Executable => {
            for piece in &wrapper.pieces {
                call.0.push(Argument::File(CompilerArg::of(piece)));
            }
        }
        Goal::Merge => {}
        _ if wrapper.mode == BuildMode::Counting => {
            added.extend(x86::ENTRY_HOOK_FLAGS.map(String::from));
        }
        _ => {}
    }
}

/// Debug information must be whole, in the binary, and name the files as they are.
fn fit_debugging(call: &mut Invocation, added: &mut Vec<String>) {
    let maps: Vec<_> = call.flags().filter_map(|flag| flag.after("-ffile-prefix-map=")).collect();
    call.remove(is_debug_flag);
    added.retain(|flag| !is_debug_flag(flag));
    // `__FILE__` stays as the build wants it.
    for map in maps {
        call.0.push(Argument::Flag(map.prefixed("-fmacro-prefix-map="), None));
    }
    added.push("-g".to_owned());
}

fn is_debug_flag(flag: &str) -> bool {
    flag.starts_with("-g") && flag != "-gcc-toolchain"
        || starts_with_any(
            flag,
            &["-fdebug-prefix-map", "-ffile-prefix-map", "-fdebug-compilation-dir"],
        )
}

/// What every call gets, whatever its profile.
fn common_flags(driver: &Driver<'_>) -> Vec<&'static str> {
    let compiler = &driver.wrapper.compiler;
    // Layouts can then move each function by itself.
    let mut all = vec!["-ffunction-sections"];
    if compiler.family == Family::Clang {
        all.push("-Qunused-arguments");
        if compiler.major_version() < Some(16) {
            all.extend(DATE_MACROS);
        }
    } else {
        // GCC would call readlink for each folder of each header's path, and the tracer stops at every call.
        all.push("-fno-canonical-system-headers");
    }
    all
}

/// The protections that a build asks for itself, and that the profile turns off.
pub fn overruled(driver: &Driver<'_>, call: &Invocation) -> Vec<String> {
    let off = &driver.wrapper.recipe.off;
    let mut overruled = Vec::new();
    for flag in call.0.iter().filter_map(inner_flag) {
        if recognise::setting(&flag).is_some_and(|setting| off.contains(&setting)) {
            overruled.push(flag.to_string());
        }
    }
    if off.contains(&Setting::Relro)
        && let Some(level) = recognise::relro(call.for_linker().map(|arg| &**arg))
    {
        overruled.push(if level == Level::Full { "-z now" } else { "-z relro" }.to_owned());
    }
    overruled
}

/// The build's own flags for which `-fhardened` alone would leave a part out.
pub fn against_fhardened(driver: &Driver<'_>, call: &Invocation) -> Vec<String> {
    const FOR_LINKING: [&str; 5] = ["-pie", "-no-pie", "-shared", "-static", "-static-pie"];
    let recipe = &driver.wrapper.recipe;
    if !has_fhardened(recipe) {
        return Vec::new();
    }
    let flags = call.flags().map(|flag| flag.to_string());
    let against = flags.filter(|flag| !recipe.cflags.contains(flag)).filter(|flag| {
        FOR_LINKING.contains(&flag.as_str())
            || recognise::subject(flag).is_some_and(Setting::is_in_fhardened)
    });
    against.collect()
}
