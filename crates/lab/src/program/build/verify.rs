//! Checks in the binaries that a benchmark uses that a profile's flags took effect.

use crate::os::scratch_dir::ScratchDir;
use crate::program::build::copy::{BuiltCopy, PIECE};
use crate::program::build::file_kind::Compiled;
use crate::program::build::forced::ForcedProtections;
use crate::program::build::parts::{self, Part, Units};
use crate::program::build::reach;
use crate::program::build::records::{Identity, Link, Record};
use crate::program::build::relink::Linker;
use machine_code::inspect::evidence;
use machine_code::inspect::image::Image;

use crate::program::build::sources;
use crate::program::shell::Tried;
use crate::{Doing, Result};
use model::digest::digest;
use model::profile::setting::{Level, Setting, Settings};
use model::sweep::build::Recipe;
use model::sweep::runs::{Coverage, Failure};
use model::sweep::variant::Status;
use model::units::listed;
use object::read::elf::FileHeader;
use object::{Object, ObjectSection};
use std::borrow::Cow;
use std::collections::BTreeSet;
use std::path::Path;
use std::time::Instant;

#[derive(Clone, Default)]
pub struct Verified {
    /// The binaries that the build made, and that can be linked again.
    pub binaries: Vec<String>,
    /// The binaries that the build changed after linking. A new link would lose that, so they keep one layout.
    pub altered: Vec<String>,
    /// C or C++ of the program's that runs and did not get the flags. Equal code then proves nothing.
    pub unreached: Option<String>,
    pub coverage: Coverage,
    /// Equal for two builds when what is loaded, and how, is the same.
    pub fingerprint: String,
    pub is_optimised: bool,
    pub level: Option<model::profile::Opt>,
    pub link_seconds: f64,
    pub notes: Vec<String>,
    /// The protections that the build asks for itself, and that the profile turned off.
    pub overruled: BTreeSet<String>,
    /// The protections that the program turns on or off in spite of the profile.
    pub forced: ForcedProtections,
    against_fhardened: BTreeSet<String>,
}

/// Why a binary is not what its profile asked for. The message follows the binary's name.
#[derive(Debug, thiserror::Error)]
enum WrongBinary {
    #[error("shows {setting}={found}, where {setting}={asked} was asked for")]
    Setting { setting: Setting, found: Level, asked: Level },
    #[error(
        "is 32-bit; if its build needs that, use --baseline m32 and profiles such as m32+ssp-strong"
    )]
    ThirtyTwoBit,
    #[error(transparent)]
    Unreadable(#[from] machine_code::elf::Unreadable),
}

const ADVICE: &str =
    "have the build compile and link with $CC, or with a compiler's bare name such as gcc";

fn refuse<T>(why: String) -> Tried<T> {
    Err(Failure::new(Status::Unsupported, format!("the flags did not apply: {why}")))
}

/// `used` are the binaries in the copy that the benchmark ran or loaded.
pub fn verify(
    copy: &BuiltCopy,
    recipe: &Recipe,
    used: &[String],
    scratch_dir: &ScratchDir,
) -> Result<Tried<Verified>> {
    let records = copy.records().all();
    let units = Units::new(&records, copy.records().start().doing("read the cache")?);
    if units.is_empty() {
        return Ok(refuse(format!("nothing was compiled through coalmine's wrapper; {ADVICE}")));
    }
    let mut verifier = Verifier {
        copy,
        recipe,
        used,
        scratch_dir,
        units,
        linker: Linker::of(copy),
        verified: Verified { forced: ForcedProtections::new(recipe), ..Verified::default() },
        shown: Vec::new(),
        parts: Vec::new(),
    };
    for name in used {
        if let Err(failure) = verifier.check_binary(name)? {
            return Ok(Err(failure));
        }
    }
    verifier.finish(&records)
}

struct Verifier<'a> {
    copy: &'a BuiltCopy,
    recipe: &'a Recipe,
    used: &'a [String],
    scratch_dir: &'a ScratchDir,
    units: Units<'a>,
    linker: Linker,
    verified: Verified,
    /// The protections that the machine code has shown so far.
    shown: Vec<Setting>,
    /// The objects in the binaries that were checked so far.
    parts: Vec<Part<'a>>,
}

impl Verifier<'_> {
    fn check_binary(&mut self, name: &str) -> Result<Tried<()>> {
        let original = self.copy.original(name);
        let Some(link) = self.linker.link_of(&original).cloned() else {
            return Ok(self.check_without_link(name, &original));
        };
        if let Some(library) = unused_library(self.copy, &original, self.used, &self.linker) {
            let path = Path::new(".").join(&library);
            let folder = path.parent().unwrap_or(Path::new(".")).display().to_string();
            return Ok(refuse(format!(
                "{name} loads the system's library in place of the build's {library}; put LD_LIBRARY_PATH={} before the command",
                shell_words::quote(&folder)
            )));
        }
        if link.has_lto() && self.recipe.added.contains_key(&Setting::ReturnGuard) {
            return Ok(refuse(format!(
                "{name} is built with LTO, which loses the hooks; add `no-lto` to the profile and its baseline"
            )));
        }
        // It is linked again for its symbols, which the build may have stripped.
        let start = Instant::now();
        let output = self.scratch_dir.path(&self.scratch_dir.name("binary", ""));
        let trace = link.again(&output, self.scratch_dir)?;
        self.verified.link_seconds += start.elapsed().as_secs_f64();
        match trace {
            Ok(trace) => self.parts.extend(self.units.parts(&trace, &link.folder.path())),
            Err(log) => {
                let detail = format!(
                    "{name} cannot be linked again; have the build keep what this names: {log}"
                );
                return Ok(Err(Failure::new(Status::BuildFailed, detail)));
            }
        }
        let relinked = std::fs::read(&output).doing("read what was linked")?;
        let _ = std::fs::remove_file(output);
        let built = std::fs::read(&original).doing("read what was built")?;
        Ok(self.check_code(name, &link, built, relinked))
    }

    /// Checks a binary whose link the wrapper did not see.
    fn check_without_link(&mut self, name: &str, path: &Path) -> Tried<()> {
        if self.units.is_made_by_the_build(path) && is_from_c(path) {
            if name.contains(".so") {
                return refuse(format!(
                    "{name} was not linked through coalmine's wrapper; {ADVICE}"
                ));
            }
            // It may be a tool that is meant to stay as it is, such as a server's client.
            self.verified.unreached.get_or_insert_with(|| name.to_owned());
        }
        self.verified.notes.push(format!("{name} is used, but was not linked through coalmine's wrapper, so the flags may not have reached it."));
        Ok(())
    }

    fn check_code(
        &mut self,
        name: &str,
        link: &Link,
        mut built: Vec<u8>,
        mut relinked: Vec<u8>,
    ) -> Tried<()> {
        let verified = &mut self.verified;
        let is_altered = is_altered(&built, &relinked);
        erase_key(&mut relinked, &self.copy.key);
        let expected = if link.is_left_alone { &Settings::new() } else { &self.recipe.expected };
        match inspect(&relinked, expected, link.is_library, verified) {
            Ok(settings) => self.shown.extend(settings),
            Err(why) => return refuse(format!("{name} {why}")),
        }
        if !link.is_left_alone
            && let Ok(image) = Image::parse(&relinked)
        {
            verified.forced.add_code(&image, &self.parts, self.recipe);
            verified.against_fhardened.extend(link.against_fhardened.clone());
        }
        if is_altered {
            erase_key(&mut built, &self.copy.key);
            verified.fingerprint += &digest(&built);
            verified.notes.push(format!("The build changes {name} after its link, so it is timed in one layout, which alone can move a program by several percent."));
            verified.altered.push(name.to_owned());
        } else {
            verified.binaries.push(name.to_owned());
        }
        verified.overruled.extend(link.overruled.clone());
        Ok(())
    }

    /// Makes the checks that concern all binaries together.
    fn finish(self, records: &[Record]) -> Result<Tried<Verified>> {
        let Self { copy, recipe, used, scratch_dir, mut verified, shown, mut parts, .. } = self;
        parts.retain(|part| !part.name.starts_with(PIECE));
        if let Some(names) = reach::bypassed(&parts) {
            return Ok(refuse(format!("{names} did not go through coalmine's wrapper; {ADVICE}")));
        }
        if verified.binaries.is_empty() && verified.altered.is_empty() {
            return Ok(refuse(match used.first() {
                Some(name) => format!("{name} was not linked through coalmine's wrapper; {ADVICE}"),
                None => "the benchmark ran nothing that the build made; name the program by its path in the copy, as in ./program".to_owned(),
            }));
        }
        if let Err(why) = verified.forced.add_flags(&parts) {
            return Ok(refuse(why.to_string()));
        }
        verified.forced.add_requests(sources::requests(copy, &parts, scratch_dir)?, recipe);
        for (&setting, &level) in &recipe.expected {
            if must_show(recipe, setting, level) && !shown.contains(&setting) {
                return Ok(refuse(format!(
                    "no function shows {}; {ADVICE}",
                    setting.describe(level)
                )));
            }
        }
        describe(&mut verified, recipe, &parts, records);
        Ok(Ok(verified))
    }
}

/// Whether a setting leaves a mark in the machine code of every program.
fn must_show(recipe: &Recipe, setting: Setting, level: Level) -> bool {
    recipe.exempt.keys().all(|protection| protection.setting() != setting)
        && matches!(
            (setting, level),
            (Setting::Protector, Level::All) | (Setting::Cet | Setting::Asan, Level::On)
        )
}

/// A library that the build made and a binary needs, but that the benchmark did not load.
fn unused_library(
    copy: &BuiltCopy,
    binary: &Path,
    used: &[String],
    linker: &Linker,
) -> Option<String> {
    let bytes = std::fs::read(binary).ok()?;
    let names = object::File::parse(&*bytes).ok()?.section_by_name(".dynstr")?.data().ok()?;
    let names = names.split(|byte| *byte == 0).map(String::from_utf8_lossy);
    let needed: Vec<_> =
        names.filter(|name| name.starts_with("lib") && name.contains(".so")).collect();
    copy.compiled(Compiled::Linked).into_iter().find(|path| {
        let Some(name) = provided_name(path, &needed) else { return false };
        let is_loaded = used.iter().any(|used| provided_name(used, &needed) == Some(name));
        !is_loaded && linker.link_of(&copy.original(path)).is_some()
    })
}

/// Which of the `needed` names a library provides. Such a name is mostly that of a link, with
/// fewer parts of the version than the file has.
fn provided_name<'a>(library: &str, needed: &'a [Cow<'_, str>]) -> Option<&'a str> {
    let file = library.rsplit('/').next().unwrap_or(library);
    let mut names = needed.iter().map(|name| &**name);
    names.find(|name| file == *name || file.starts_with(&format!("{name}.")))
}

fn is_from_c(path: &Path) -> bool {
    std::fs::read(path)
        .is_ok_and(|bytes| object::File::parse(&*bytes).is_ok_and(|file| parts::is_from_c(&file)))
}

/// Whether a binary has sections that its link did not give it, or bytes past its end.
fn is_altered(binary: &[u8], linked: &[u8]) -> bool {
    let (Ok(built), Ok(linked)) = (object::File::parse(binary), object::File::parse(linked)) else {
        return false;
    };

    let table_end = match &built {
        object::File::Elf64(file) => {
            file.elf_header().e_shoff(file.endian()) + 64 * file.elf_section_table().len() as u64
        }
        object::File::Elf32(file) => {
            u64::from(file.elf_header().e_shoff(file.endian()))
                + 40 * file.elf_section_table().len() as u64
        }
        _ => return false,
    };
    let ends = built
        .sections()
        .filter_map(|section| section.file_range())
        .map(|(start, size)| start + size);
    // A linker may round the file's size up.
    let tail = binary.get(ends.fold(table_end, u64::max) as usize..).unwrap_or_default();
    tail.iter().any(|byte| *byte != 0)
        || built.sections().filter_map(|section| section.name().ok()).any(|name| {
            !name.is_empty() && !name.starts_with(".gnu") && linked.section_by_name(name).is_none()
        })
}

/// Adds what a reader must know of binaries that passed.
fn describe(verified: &mut Verified, recipe: &Recipe, parts: &[Part<'_>], records: &[Record]) {
    verified.overruled.extend(reach::overruled(parts));
    verified.unreached = verified.unreached.take().or(reach::stale(parts));
    verified.is_optimised = reach::is_optimised(parts);
    verified.level = reach::level(parts);
    let notes = &mut verified.notes;
    notes.extend(reach::notes(parts));
    notes.extend(verified.forced.notes());
    let units = parts.iter().filter_map(|part| part.origin.profiled());
    verified.against_fhardened.extend(units.flat_map(|unit| unit.against_fhardened.clone()));
    if !verified.against_fhardened.is_empty() {
        notes.push(format!(
            "-fhardened alone would leave a part out for the build's own {}. Every part was measured. To ship that, remove the build's flags about those parts, and link with -Wl,-z,relro,-z,now.",
            listed(verified.against_fhardened.clone())
        ));
    }
    if !verified.is_optimised && !recipe.cflags.iter().any(|flag| flag.starts_with("-O")) {
        notes.push(
            "The build asks for no optimisation. If a release does, set `opt` to its level."
                .to_owned(),
        );
    }
    let left_alone = records.iter().filter_map(|record| match record {
        // A file that is gone was only a test of the compiler.
        Record::Linked(link)
            if link.is_left_alone && link.folder.path().join(link.output.path()).exists() =>
        {
            Some(link.output.file_name())
        }
        _ => None,
    });
    let left_alone: BTreeSet<_> = left_alone.collect();
    if !left_alone.is_empty() {
        notes.push(format!(
            "What is linked without libc cannot take a protection, and was left alone: {}.",
            listed(left_alone)
        ));
    }
}

/// Why a protection that is added at run time cannot work on these binaries, if it cannot.
pub fn runtime_conflict(copy: &BuiltCopy, recipe: &Recipe, used: &[String]) -> Option<Failure> {
    let guards_returns = recipe.added.contains_key(&Setting::ReturnGuard);
    let renews_canary = recipe.added.contains_key(&Setting::RenewCanary);
    if !guards_returns && !renews_canary {
        return None;
    }
    used.iter().find_map(|name| {
        let bytes = std::fs::read(copy.original(name)).ok()?;
        let image = Image::parse(&bytes).ok()?;
        let linkage = evidence::in_executable(&bytes).ok()?;
        let throws = image.mentions("__gxx_personality") || image.mentions("__cxa_throw");
        let why = if guards_returns && throws {
            "uses C++ exceptions, which cannot unwind past a guarded return address"
        } else if renews_canary && linkage.is_static && !name.contains(".so") {
            "is static, so no library can be preloaded to renew its canary"
        } else {
            return None;
        };
        Some(Failure::new(Status::Unsupported, format!("{name} {why}")))
    })
}

/// Takes the name of the copy's folder out of a binary, where `__FILE__` or a library path put it.
fn erase_key(bytes: &mut [u8], name: &str) {
    let pattern = regex::bytes::Regex::new(name).expect("a key is hexadecimal");
    let places: Vec<_> = pattern.find_iter(bytes).map(|found| found.range()).collect();
    for place in places {
        bytes[place].fill(b'0');
    }
}

/// Checks one binary's settings and adds it to `verified`. Returns the protections that its code shows.
fn inspect(
    bytes: &[u8],
    expected: &Settings,
    is_library: bool,
    verified: &mut Verified,
) -> Result<Vec<Setting>, WrongBinary> {
    let image = Image::parse(bytes)?;
    let mut linked = evidence::in_executable(bytes)?;
    linked.settings.insert(Setting::M32, if image.bitness == 32 { Level::On } else { Level::Off });
    // A library is always position-independent, and a static executable has nothing to bind.
    linked.settings.retain(|setting, _| {
        !(is_library && *setting == Setting::Pie
            || !is_library && linked.is_static && *setting == Setting::Relro)
    });
    for (setting, found) in &linked.settings {
        if let Some(asked) = expected.get(setting).filter(|asked| *asked != found) {
            return Err(match (*setting, *found) {
                (Setting::M32, Level::On) => WrongBinary::ThirtyTwoBit,
                (setting, found) => WrongBinary::Setting { setting, found, asked: *asked },
            });
        }
    }
    image.count_into(&mut verified.coverage);
    verified.fingerprint += &format!(
        "{:?} {:?}",
        Identity::of_bytes(bytes).map(|identity| identity.loaded),
        linked.settings
    );
    let marks = [
        (Setting::Protector, verified.coverage.with_canary > 0),
        (Setting::Cet, image.has_landing_pads()),
        (Setting::Asan, image.mentions("__asan_")),
    ];
    Ok(marks.into_iter().filter_map(|(setting, is_shown)| is_shown.then_some(setting)).collect())
}
