//! Finds out, for each object that a linker took, whether it was compiled under the profile.

use crate::program::build::file_kind::is_bitcode;
use crate::program::build::records::{ObjectCode, Record, Treatment, Unit};
use crate::program::build::snapshot::STALE;
use object::read::archive::ArchiveFile;
use object::{Object, ObjectKind, ObjectSection, ObjectSymbol, SymbolKind};
use regex::Regex;
use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::SystemTime;

/// What every program gets from its toolchain, however it is built.
static TOOLCHAIN: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^([SMgr]*crt\w*\.o|clang_rt.*|lib(clang_rt.*|gcc\w*|gcov|\w+_nonshared|\w+san(_preinit)?)\.[ao])$")
        .expect("tested to parse")
});

/// One object in a binary.
pub struct Part<'a> {
    /// As `work.o`, `libz.a(crc32.o)`, or just `libz.a` if the build did not make it.
    pub name: String,
    pub origin: Origin<'a>,
    /// The functions that it defines, if they were not compiled under the profile.
    pub foreign_functions: Vec<String>,
}

pub enum Origin<'a> {
    Wrapper(&'a Unit),
    /// The build compiled this C or C++ with a compiler that is not the wrapper.
    Bypassed,
    /// The build made it from assembly or another language.
    OtherTool,
    /// It came compiled with the source, as an object or as a compiler's assembly.
    InSource,
    /// It is from elsewhere, and older than the build.
    Prebuilt,
    /// Start-up code, or a runtime of the compiler's.
    Toolchain,
}

impl<'a> Origin<'a> {
    /// Its unit, if that was compiled under the profile.
    pub fn profiled(&self) -> Option<&'a Unit> {
        match self {
            Self::Wrapper(unit) if unit.treatment <= Treatment::AllButPie => Some(unit),
            _ => None,
        }
    }
}

/// The units of one build.
pub struct Units<'a> {
    by_code: HashMap<&'a str, &'a Unit>,
    /// By the source's file name, which is all that identifies an object after `ld -r`.
    by_source: HashMap<String, &'a Unit>,
    /// The names of the sources that were compiled with `-S`.
    to_assembly: HashSet<String>,
    start: SystemTime,
}

impl<'a> Units<'a> {
    pub fn new(records: &'a [Record], start: SystemTime) -> Self {
        let mut units = Self {
            by_code: HashMap::new(),
            by_source: HashMap::new(),
            to_assembly: HashSet::new(),
            start,
        };
        for record in records {
            let Record::Compiled(unit) = record else { continue };
            if let Some(code) = &unit.code {
                let known = units.by_code.entry(&code.digest).or_insert(unit);
                // Assembly that the wrapper compiled itself has the flags.
                if known.treatment == Treatment::Assembly {
                    *known = unit;
                }
                if unit.stops_at_assembly {
                    units.to_assembly.insert(unit.source.file_name());
                }
            }
            units.by_source.insert(unit.source.file_name(), unit);
        }
        units
    }

    pub fn is_empty(&self) -> bool {
        self.by_source.is_empty()
    }

    pub fn is_made_by_the_build(&self, file: &Path) -> bool {
        modified(file).is_some_and(|modified| modified >= self.start)
    }

    /// `trace` is what a linker that ran in `folder` printed for `--trace`.
    pub fn parts(&self, trace: &str, folder: &Path) -> Vec<Part<'a>> {
        let mut members = indexmap::IndexMap::<PathBuf, HashSet<&str>>::new();
        for (file, member) in trace.lines().map(parse_trace_line) {
            members.entry(folder.join(file)).or_default().extend(member);
        }
        members.iter().flat_map(|(file, members)| self.in_file(file, members, folder)).collect()
    }

    fn in_file(&self, file: &Path, taken: &HashSet<&str>, folder: &Path) -> Vec<Part<'a>> {
        let name = file.file_name().unwrap_or_default().to_string_lossy().into_owned();
        if name.contains(".so") || name.ends_with(".a") && taken.is_empty() {
            return Vec::new();
        }
        let Ok(bytes) = std::fs::read(file) else { return Vec::new() };
        let Ok(archive) = ArchiveFile::parse(&*bytes) else {
            return self.part(name, &bytes, file).into_iter().collect();
        };
        let mut parts = Vec::new();
        if archive.is_thin() {
            for member in taken {
                let beside_archive = std::fs::read(file.with_file_name(member));
                if let Ok(data) = beside_archive.or_else(|_| std::fs::read(folder.join(member))) {
                    parts.extend(self.member(file, member, &data));
                }
            }
        } else {
            for member in archive.members().flatten() {
                let name = String::from_utf8_lossy(member.name());
                if taken.contains(&*name)
                    && let Ok(data) = member.data(&*bytes)
                {
                    parts.extend(self.member(file, &name, data));
                }
            }
        }
        parts
    }

    fn member(&self, archive: &Path, member: &str, bytes: &[u8]) -> Option<Part<'a>> {
        let mut name = archive.file_name()?.to_string_lossy().into_owned();
        if self.is_made_by_the_build(archive) {
            name = format!("{name}({member})");
        }
        self.part(name, bytes, archive)
    }

    fn part(&self, name: String, bytes: &[u8], path: &Path) -> Option<Part<'a>> {
        let origin = if TOOLCHAIN.is_match(&path.file_name()?.to_string_lossy()) {
            Origin::Toolchain
        } else {
            self.origin(bytes, path)?
        };
        let foreign_functions =
            if origin.profiled().is_some() { Vec::new() } else { defined_functions(bytes) };
        Some(Part { name, origin, foreign_functions })
    }

    /// `None` if the file is not an object, or has no code.
    fn origin(&self, bytes: &[u8], path: &Path) -> Option<Origin<'a>> {
        let file = object::File::parse(bytes).ok();
        if file.as_ref().is_some_and(|file| file.kind() != ObjectKind::Relocatable) {
            return None;
        }
        let known = self.by_code.get(&*ObjectCode::of(bytes)?.digest).copied();
        let sources = file.as_ref().map(sources).unwrap_or_default();
        let is_signed = is_bitcode(bytes) || file.as_ref().is_some_and(is_from_c);
        let is_compiler_output =
            is_signed && !sources.iter().all(|name| self.to_assembly.contains(name));
        Some(match known.or_else(|| self.merged(file.as_ref()?, &sources)) {
            Some(unit) if unit.treatment == Treatment::Assembly && is_compiler_output => {
                let assembly = unit.again.folder.path().join(unit.source.path());
                let is_old = assembly.exists() && !self.is_made_by_the_build(&assembly);
                if is_old { Origin::InSource } else { Origin::Bypassed }
            }
            Some(unit) => Origin::Wrapper(unit),
            None if modified(path) == Some(STALE) => Origin::InSource,
            None if !self.is_made_by_the_build(path) => Origin::Prebuilt,
            None if is_signed || !sources.is_empty() => Origin::Bypassed,
            None => Origin::OtherTool,
        })
    }

    /// One of the units in an object that `ld -r` made, if all of its code can be theirs.
    fn merged(&self, file: &object::File<'_>, sources: &[String]) -> Option<&'a Unit> {
        // The wrapper gives each function a section of its own, so only assembly stays in this one.
        let has_plain_code = file.section_by_name(".text").is_some_and(|text| text.size() > 0);
        let has_assembly =
            self.by_source.values().any(|unit| unit.treatment == Treatment::Assembly);

        let is_merged =
            file.symbols().filter(|symbol| symbol.kind() == SymbolKind::File).count() > 1;
        let are_all_known = sources.iter().all(|name| self.by_source.contains_key(name));
        if !is_merged || !are_all_known || has_plain_code && !has_assembly {
            return None;
        }
        self.by_source.get(sources.first()?).copied()
    }
}

fn defined_functions(object: &[u8]) -> Vec<String> {
    let Ok(file) = object::File::parse(object) else { return Vec::new() };
    file.symbols()
        .filter(|symbol| symbol.kind() == SymbolKind::Text && !symbol.is_undefined())
        .filter_map(|symbol| Some(symbol.name().ok()?.to_owned()))
        .collect()
}

fn modified(file: &Path) -> Option<SystemTime> {
    file.metadata().and_then(|metadata| metadata.modified()).ok()
}

/// The file that a line of a trace names, and the member of it. Each linker has its own form.
fn parse_trace_line(line: &str) -> (&str, Option<&str>) {
    let line = line.trim_start_matches("trace: ");
    // GNU ld writes `(archive)member`, and the others `archive(member)`.
    let in_archive = line
        .strip_prefix('(')
        .and_then(|line| line.rsplit_once(')'))
        .or_else(|| line.strip_suffix(')')?.rsplit_once('('));
    in_archive.map_or((line, None), |(file, member)| (file, Some(member)))
}

/// The names of the C and C++ files that an object says it was made from.
fn sources(file: &object::File<'_>) -> Vec<String> {
    let named = file.symbols().filter(|symbol| symbol.kind() == SymbolKind::File);
    let names = named.filter_map(|symbol| symbol.name().ok()?.rsplit('/').next());
    names.filter(|name| is_c_or_cxx(name)).map(str::to_owned).collect()
}

fn is_c_or_cxx(name: &str) -> bool {
    [".c", ".cc", ".cpp", ".cxx", ".C"].iter().any(|extension| name.ends_with(extension))
}

/// Whether a file's `.comment` section names GCC or Clang, and not rustc.
pub fn is_from_c(file: &object::File<'_>) -> bool {
    let comment = file.section_by_name(".comment").and_then(|section| section.data().ok());
    let comment = String::from_utf8_lossy(comment.unwrap_or_default());
    (comment.contains("GCC:") || comment.contains("clang version")) && !comment.contains("rustc")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_linkers_trace_is_read() {
        for line in ["(my (old) lib.a)w.o", "my (old) lib.a(w.o)", "trace: my (old) lib.a(w.o)"] {
            assert_eq!(parse_trace_line(line), ("my (old) lib.a", Some("w.o")));
        }
        assert_eq!(parse_trace_line("trace: m.o"), ("m.o", None));
    }

    #[test]
    fn only_the_toolchains_own_files_are_passed_over() {
        let toolchain = "Scrt1.o crtbeginS.o libgcc_eh.a libc_nonshared.a libasan_preinit.o libclang_rt.asan-x86_64.a";
        assert!(toolchain.split(' ').all(|name| TOOLCHAIN.is_match(name)));
        assert!(
            !"libc.a libstdc++.a libz.a work.o".split(' ').any(|name| TOOLCHAIN.is_match(name))
        );
    }
}
