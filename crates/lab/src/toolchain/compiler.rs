//! Finds GCC and Clang, and identifies them.

use crate::os::answers::Answers;
use crate::os::path::{folders, is_executable, locate};
use crate::os::scratch_dir::ScratchDir;
use crate::{BuildLog, Built, Result};
use machine_code::x86;
use model::sweep::build::{Compiler, Family};
use sha2::{Digest, Sha256};
use std::path::{Path, PathBuf};

/// Why a name gives no compiler that can be used.
#[derive(Debug, thiserror::Error)]
pub enum BadCompiler {
    #[error("compiler `{0}` has a quote that is not closed")]
    OpenQuote(String),
    #[error("compiler `{name}` was not found; {}", advice(installed))]
    NotFound { name: String, installed: Vec<String> },
    #[error("`{name}` is not a working GCC or Clang for {} Linux: {fault}", x86::NAME)]
    NotWorking { name: String, fault: Fault },
}

#[derive(Debug, thiserror::Error)]
pub enum Fault {
    #[error(transparent)]
    Fails(BuildLog),
    #[error("it names its target as {0:?}")]
    Target(String),
    #[error("it is of another family")]
    Family,
}

impl Fault {
    fn of(self, compiler: &str) -> BadCompiler {
        BadCompiler::NotWorking { name: compiler.to_owned(), fault: self }
    }
}

fn advice(installed: &[String]) -> String {
    if installed.is_empty() {
        "install GCC or Clang".to_owned()
    } else {
        format!("install it, give its path, or choose from {}", installed.join(", "))
    }
}

/// The compilers that a spec gets when it names none: one GCC and one Clang, where installed.
pub fn default_names() -> Vec<String> {
    let installed = installed_names();
    let mut names = Vec::new();
    for family in ["gcc", "clang"] {
        names.extend(installed.iter().find(|name| name.starts_with(family)).cloned());
    }
    if names.is_empty() && locate("cc").is_some() { vec!["cc".to_owned()] } else { names }
}

/// Every `gcc`, `clang`, `gcc-N` and `clang-N` on `PATH`: the plain name, then the newest first.
pub fn installed_names() -> Vec<String> {
    let files =
        folders().into_iter().filter_map(|folder| folder.read_dir().ok()).flatten().flatten();
    let mut found: Vec<_> = files
        .filter_map(|file| {
            let name = file.file_name().into_string().ok()?;
            let (family, version) = match name.split_once('-') {
                Some((family, version)) => (family, version.parse().ok()?),
                None => (name.as_str(), u32::MAX),
            };
            let rank = ["gcc", "clang"].iter().position(|known| *known == family)?;
            is_executable(&file.path()).then_some((rank, std::cmp::Reverse(version), name))
        })
        .collect();
    found.sort();
    found.dedup();
    found.into_iter().map(|(.., name)| name).collect()
}

/// Splits a name into a program and its arguments. Relative paths start from `base`.
pub fn command_of(name: &str, base: &Path) -> Result<Vec<String>, BadCompiler> {
    // A path with a space in it is one word, quoted or not.
    if let Some(path) = find_program(name, base) {
        return Ok(vec![path]);
    }
    let words = shell_words::split(name).map_err(|_| BadCompiler::OpenQuote(name.to_owned()))?;
    let Some(program) = words.first().and_then(|word| find_program(word, base)) else {
        return Err(BadCompiler::NotFound { name: name.to_owned(), installed: installed_names() });
    };
    let mut command = vec![program];
    for word in &words[1..] {
        let path = if word.contains('/') { find_program(word, base) } else { None };
        command.push(path.unwrap_or_else(|| word.clone()));
    }
    Ok(command)
}

fn find_program(word: &str, base: &Path) -> Option<String> {
    let program = if word.contains('/') { base.join(word) } else { word.into() };
    Some(locate(program.to_str()?)?.to_str()?.to_owned())
}

/// Runs a compiler to learn its family and version, and hashes its files.
pub fn identify(
    name: &str,
    command: Vec<String>,
    scratch_dir: &ScratchDir,
) -> Result<Result<Compiler, BadCompiler>> {
    let version = match run_with(&command, "--version", scratch_dir)? {
        Ok(version) => version,
        Err(log) => return Ok(Err(Fault::Fails(log).of(name))),
    };
    let programs: Vec<PathBuf> = command.iter().filter_map(|word| locate(word)).collect();
    let mut digest = Sha256::new();
    for program in &programs {
        // A compiler that can be run but not read is known by its version alone.
        let _ =
            std::fs::File::open(program).and_then(|mut file| std::io::copy(&mut file, &mut digest));
    }
    let digest = format!("{:.16x}", digest.finalize());
    let known = Answers::under(&(&command, &version, &digest));
    let family = match known.recall(&"family") {
        Some(family) => family,
        None => match checked_family(&command, &programs, scratch_dir)? {
            Ok(family) => {
                known.keep(&"family", &family);
                family
            }
            Err(fault) => return Ok(Err(fault.of(name))),
        },
    };
    let version = version.lines().find(|line| line.contains(|c: char| c.is_ascii_digit()));
    Ok(Ok(Compiler {
        name: name.to_owned(),
        command,
        family,
        version: version.unwrap_or_default().trim().to_owned(),
        digest,
    }))
}

fn run_with(command: &[String], flag: &str, scratch_dir: &ScratchDir) -> Result<Built<String>> {
    scratch_dir.run(&[command, &[flag.to_owned()]].concat())
}

/// A compiler's family, if it builds for this architecture. `programs` are those that its command names.
fn checked_family(
    command: &[String],
    programs: &[PathBuf],
    scratch_dir: &ScratchDir,
) -> Result<Result<Family, Fault>> {
    let machine = match run_with(command, "-dumpmachine", scratch_dir)? {
        Ok(machine) => machine,
        Err(log) => return Ok(Err(Fault::Fails(log))),
    };
    if !machine.lines().any(x86::is_target) {
        return Ok(Err(Fault::Target(machine.lines().next().unwrap_or_default().to_owned())));
    }
    // After a launcher such as ccache, the compiler is the last program named.
    let family = programs.last().and_then(|program| family(program, scratch_dir.folder()));
    Ok(family.ok_or(Fault::Family))
}

/// The name of the C++ driver that goes with a C compiler's.
pub fn cxx_name(name: &str) -> Option<String> {
    let pairs = [("clang", "clang++"), ("gcc", "g++"), ("cc", "c++")];
    pairs.into_iter().find_map(|(c, cxx)| {
        name.rsplit_once(c).map(|(before, after)| format!("{before}{cxx}{after}"))
    })
}

/// The C++ driver that is installed beside a C compiler.
pub fn cxx_command(command: &[String]) -> Option<Vec<String>> {
    let place = command.iter().rposition(|word| locate(word).is_some())?;
    let program = Path::new(&command[place]);
    let driver = program.with_file_name(cxx_name(program.file_name()?.to_str()?)?);
    let mut command = command.to_vec();
    command[place] = locate(driver.to_str()?)?.to_str()?.to_owned();
    Some(command)
}

/// A compiler's command from the compiler on, without a launcher such as ccache.
pub fn without_launcher(command: &[String]) -> &[String] {
    &command[command.iter().rposition(|word| locate(word).is_some()).unwrap_or(0)..]
}

/// The compiler's own file, beside which its tools are installed.
fn real_file(compiler: &Compiler) -> Option<PathBuf> {
    locate(without_launcher(&compiler.command).first()?)?.canonicalize().ok()
}

/// A Clang's own `clang-scan-deps`, if that is installed.
pub fn module_scanner(compiler: &Compiler) -> Option<PathBuf> {
    let scanner = real_file(compiler)?.with_file_name("clang-scan-deps");
    (compiler.family == Family::Clang && is_executable(&scanner)).then_some(scanner)
}

/// The tools that read a compiler's LTO objects and profiles: the usual name of each, and its command.
/// Those on `PATH` may be of another version, which cannot.
pub fn own_tools(compiler: &Compiler) -> Vec<(String, Vec<PathBuf>)> {
    let Some(program) = real_file(compiler) else { return Vec::new() };
    let tools = ["ar", "ranlib", "nm", "profdata"].into_iter();
    match compiler.family {
        Family::Gcc => tools.filter_map(|tool| gcc_tool(&program, tool)).collect(),
        Family::Clang => tools.filter_map(|tool| llvm_tool(&program, tool)).collect(),
    }
}

fn gcc_tool(gcc: &Path, tool: &str) -> Option<(String, Vec<PathBuf>)> {
    let (before, after) = gcc.file_name()?.to_str()?.rsplit_once("gcc")?;
    let path = gcc.with_file_name(format!("{before}gcc-{tool}{after}"));
    is_executable(&path).then(|| (format!("gcc-{tool}"), vec![path]))
}

fn llvm_tool(clang: &Path, tool: &str) -> Option<(String, Vec<PathBuf>)> {
    let name = format!("llvm-{tool}");
    let path = clang.with_file_name(&name);
    if is_executable(&path) {
        return Some((name, vec![path]));
    }
    // Clang is often installed without its tools, and binutils then does their work with its plugin.
    let plugin = clang.with_file_name("../lib/LLVMgold.so");
    let binutils = locate(tool)?;
    plugin.exists().then(|| (name, vec![binutils, "--plugin".into(), plugin]))
}

/// `cc` only tells the family. Its command lines carry flags of its own and from `CFLAGS`, so
/// none of them is used.
fn family(program: &Path, folder: &Path) -> Option<Family> {
    let tool = cc::Build::new()
        .compiler(program)
        .target(x86::TARGET)
        .host(x86::TARGET)
        .opt_level(0)
        .debug(false)
        .out_dir(folder)
        .cargo_metadata(false)
        .cargo_warnings(false)
        .cargo_output(false)
        .emit_rerun_if_env_changed(false)
        .try_get_compiler()
        .ok()?;
    if tool.is_like_clang() {
        Some(Family::Clang)
    } else {
        tool.is_like_gnu().then_some(Family::Gcc)
    }
}
