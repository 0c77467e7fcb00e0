//! Links a program's binaries again, from the objects that its build made.

use crate::harness::layout::{self, Alignment, Layout};
use crate::os::process::{self, Limits};
use crate::os::scratch_dir::ScratchDir;
use crate::program::build::compiler_arg::{CommandLine, CompilerArg};
use crate::program::build::copy::BuiltCopy;
use crate::program::build::records::{Identity, Link, Record};
use crate::toolchain::recognise;
use crate::{BuildLog, Built, Doing, Result};
use fastrand::Rng;
use machine_code::movable::{GAP_BYTES, ROOM};
use std::collections::BTreeSet;
use std::path::Path;
use std::time::Duration;

const LINK_TIME: Duration = Duration::from_secs(3600);
const LONGEST_TRACE: usize = 64 << 20;
/// A linker's time grows with the square of the names in its script.
const MOST_PLACED: usize = 5000;

/// What the wrapper saw of one copy's build.
pub struct Linker {
    links: Vec<Link>,
    /// The names of the sections of the functions that were compiled.
    sections: Vec<String>,
}

/// Where the linker puts the code in one layout.
pub struct Placement {
    padding: Layout,
    /// Sections in their order, each with the gap before it.
    sections: Vec<(String, usize)>,
}

impl Linker {
    pub fn of(copy: &BuiltCopy) -> Self {
        let mut links = Vec::new();
        let mut all = BTreeSet::new();
        for record in copy.records().all() {
            match record {
                Record::Linked(link) => links.push(link),
                Record::Compiled(unit) => {
                    all.extend(unit.code.into_iter().flat_map(|code| code.sections));
                }
            }
        }
        let sections = all.into_iter().filter(|name| is_safe_in_script(name)).collect();
        Self { links, sections }
    }

    /// The link that made a file, if the wrapper saw it.
    pub fn link_of(&self, file: &Path) -> Option<&Link> {
        let identity = Identity::of(file)?;
        let exact = self.links.iter().find(|link| link.identity == identity);
        exact.or_else(|| self.links.iter().find(|link| link.identity.code == identity.code))
    }

    /// After this, layouts only shift all the code together.
    pub fn keep_order(&mut self) {
        self.sections.clear();
    }

    /// The layouts of one pass.
    pub fn draw(&self, layouts: usize, rng: &mut Rng) -> Vec<Placement> {
        let mut placements = Vec::new();
        for padding in layout::pass(layouts, Alignment { subjects: 1, loops: 1 }, rng) {
            let mut names = self.sections.clone();
            rng.shuffle(&mut names);
            names.truncate(MOST_PLACED);
            let widest = 2 * GAP_BYTES as usize / names.len().max(1);
            let sections = names.into_iter().map(|name| (name, rng.usize(..=widest))).collect();
            placements
                .push(Placement { padding: Layout { loops_first: true, ..padding }, sections });
        }
        placements
    }
}

fn is_safe_in_script(section: &str) -> bool {
    section.chars().all(|c| c.is_ascii_alphanumeric() || "._".contains(c))
}

impl Placement {
    /// Moves code alone, so that the order of constructors and of symbol look-up stays as it was.
    fn script(&self) -> String {
        let lines: String =
            self.sections.iter().map(|(name, gap)| format!(". += {gap}; *({name})\n")).collect();
        format!(
            "SECTIONS {{ .text.placed : {{\n. += {};\n{lines}}} }} INSERT BEFORE .text;\n",
            self.padding.subjects
        )
    }

    fn order(&self) -> String {
        self.sections.iter().map(|(name, _)| format!("{name}\n")).collect()
    }
}

fn file(scratch_dir: &ScratchDir, extension: &str, contents: impl AsRef<[u8]>) -> Result<String> {
    let name = scratch_dir.write("placement", extension, contents)?;
    Ok(scratch_dir.path(&name).to_string_lossy().into_owned())
}

impl Link {
    /// Repeats the link, keeping the symbols. Returns the linker's list of the files that it used.
    pub fn again(&self, output: &Path, scratch_dir: &ScratchDir) -> Result<Built<String>> {
        // GNU ld lists the members of archives only when it is asked twice.
        self.run(&["-Wl,--trace,--trace"], output, scratch_dir)
    }

    pub fn has_lto(&self) -> bool {
        recognise::has_lto(self.arguments.iter().map(|arg| &**arg))
    }

    /// Links with each function in a section of its own, with all relocations kept, and with spare
    /// room to move functions into. The data lies at a random offset. Only GNU ld can do this.
    pub fn movable(
        &self,
        rng: &mut Rng,
        output: &Path,
        scratch_dir: &ScratchDir,
    ) -> Result<Built<()>> {
        let data = rng.u64(..model::units::PAGE.0);
        let padding = Layout { subjects: ROOM, loops: 0, data, loops_first: true };
        let padding = file(scratch_dir, ".o", padding.padding_object(self.identity.is_32_bit))?;
        self.link_with(
            &[&padding, "-Wl,--unique=.text*,--emit-relocs,--strip-debug"],
            output,
            scratch_dir,
        )
    }

    pub fn placed(
        &self,
        placement: &Placement,
        output: &Path,
        scratch_dir: &ScratchDir,
    ) -> Result<Built<()>> {
        let padding =
            file(scratch_dir, ".o", placement.padding.padding_object(self.identity.is_32_bit))?;
        let script = file(scratch_dir, ".ld", placement.script())?;
        let order =
            format!("-Wl,--section-ordering-file={}", file(scratch_dir, "", placement.order())?);
        let seed = format!("-Wl,--shuffle-sections={}", placement.padding.subjects);
        // GNU ld and lld take the first, gold the second and mold the third.
        let attempts: [&[&str]; 3] =
            [&[&padding, "-T", &script], &[&padding, &order], &[&padding, &seed]];
        for attempt in attempts {
            if self.link_with(attempt, output, scratch_dir)?.is_ok() {
                return Ok(Ok(()));
            }
        }
        self.link_with(&[&padding], output, scratch_dir)
    }

    fn link_with(
        &self,
        first: &[&str],
        output: &Path,
        scratch_dir: &ScratchDir,
    ) -> Result<Built<()>> {
        Ok(self.run(first, output, scratch_dir)?.map(drop))
    }

    fn run(
        &self,
        first: &[&str],
        output: &Path,
        scratch_dir: &ScratchDir,
    ) -> Result<Built<String>> {
        let last = vec![CompilerArg::of("-o"), CompilerArg::of(output)];
        let args = [CompilerArg::all(first), self.arguments.clone(), last].concat();
        let line = CommandLine::new(&self.compiler, &args, scratch_dir.folder())
            .doing("write a response file")?;
        // The build may have removed the folder, and then only what was kept is needed.
        let original = self.folder.path();
        let folder = if original.is_dir() { &original } else { scratch_dir.folder() };
        let mut command = process::command(&line.argv, folder, Limits::TOOL);
        command.env("TMPDIR", scratch_dir.folder());
        let finished = process::keeping(LONGEST_TRACE, command, LINK_TIME, &scratch_dir.cancel)?;
        Ok(match finished.failure {
            None => Ok(finished.output),
            Some(failure) => {
                Err(BuildLog(format!("the linker {failure}: {}", errors_in(&finished.output))))
            }
        })
    }
}

/// The first messages in a linker's output, without its trace.
fn errors_in(output: &str) -> String {
    let lines = output.lines().filter(|line| line.contains(": ") && !line.starts_with("trace: "));
    let first: Vec<&str> = lines.take(12).collect();
    first.join("\n").chars().take(1500).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use machine_code::movable::{Movable, Slot};
    use model::seed::Seed;

    const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../fixtures/movable");

    fn link(flags: &str, scratch_dir: &ScratchDir) -> Link {
        let flags = flags.replace('@', &format!("{FIXTURES}/"));
        Link {
            folder: CompilerArg::of(scratch_dir.folder()),
            compiler: vec!["gcc".to_owned()],
            arguments: CompilerArg::all(format!("-ffunction-sections {flags}").split(' ')),
            output: CompilerArg::default(),
            is_library: false,
            is_left_alone: false,
            overruled: Vec::new(),
            against_fhardened: Vec::new(),
            identity: Identity { code: String::new(), loaded: String::new(), is_32_bit: false },
        }
    }

    /// Returns the sum and the distance that it prints.
    fn run(scratch_dir: &ScratchDir) -> (String, String) {
        let output = scratch_dir.run(&[scratch_dir.path("app")]).unwrap().unwrap();
        let (sum, distance) = output.split_once(' ').unwrap();
        (sum.to_owned(), distance.to_owned())
    }

    #[test]
    fn a_program_works_as_before_wherever_its_functions_are_moved() {
        let library = "-O2 -shared -fPIC @library.c @lookalikes.c";
        let other_library = "-O0 -shared -fPIC -mtls-dialect=gnu2 @library.c @lookalikes.c";
        let builds = [
            (None, "-O2 -fno-pie -no-pie @main.c @library.c @lookalikes.c"),
            (None, "-O0 -fPIC -pie -fno-plt -Wl,-z,now @main.c @library.c @lookalikes.c"),
            (None, "-O2 -static -flto -Wl,--gc-sections @main.c @library.c @lookalikes.c"),
            (None, "-O2 -fPIC -no-pie -Wl,--no-relax @main.c @library.c @lookalikes.c"),
            (Some(library), "-O2 -fPIC -fcf-protection -rdynamic @main.c ./library.so"),
            (Some(other_library), "-O2 -fPIC -Wl,-z,pack-relative-relocs @main.c ./library.so"),
            (Some("-O0 -shared -fPIC @library.c @lookalikes.c"), "-O2 @main.c ./library.so"),
        ];
        for (library, app) in builds {
            let scratch_dir = &ScratchDir::new(&Default::default()).unwrap();
            let rng = &mut Rng::with_seed(1);
            let links =
                library.map(|flags| ("library.so", flags)).into_iter().chain([("app", app)]);
            let movables: Vec<_> = links
                .map(|(name, flags)| {
                    link(flags, scratch_dir)
                        .movable(rng, &scratch_dir.path(name), scratch_dir)
                        .unwrap()
                        .unwrap();
                    (name, Movable::read(&scratch_dir.read(name).unwrap()).expect(flags))
                })
                .collect();
            let (expected, _) = run(scratch_dir);
            let mut distances = BTreeSet::new();
            for _ in 0..12 {
                for (name, movable) in &movables {
                    let (bytes, _) =
                        movable.shuffled(Slot { seed: Seed(rng.u64(..)), index: 0, count: 1 }, rng);
                    // Another test's child could hold a file open that this process had written.
                    let layout = scratch_dir.write("layout", "", bytes).unwrap();
                    scratch_dir.run(&["install", &layout, name]).unwrap().unwrap();
                }
                let (sum, distance) = run(scratch_dir);
                assert_eq!(sum, expected, "{app}");
                distances.insert(distance);
            }
            assert!(distances.len() >= 10, "{app}: {distances:?}");
        }
    }

    #[test]
    fn a_binary_with_anything_that_is_not_understood_is_not_movable() {
        let scratch_dir = &ScratchDir::new(&Default::default()).unwrap();
        // The second makes a constant that cannot be told from an address among the functions.
        for flags in ["-mcmodel=large", "-Wl,--defsym=constant=50000"] {
            let link = link(&format!("-shared -fPIC {flags} @lookalikes.c"), scratch_dir);
            link.movable(&mut Rng::with_seed(1), &scratch_dir.path("app"), scratch_dir)
                .unwrap()
                .unwrap();
            assert!(Movable::read(&scratch_dir.read("app").unwrap()).is_none(), "{flags}");
        }
    }

    #[test]
    fn the_linker_moves_single_functions_too() {
        let scratch_dir = &ScratchDir::new(&Default::default()).unwrap();
        let sections = [".text.by_table", ".text.by_label"].map(String::from).to_vec();
        let placements = Linker { links: Vec::new(), sections }.draw(3, &mut Rng::with_seed(1));
        let link = link("-O0 @main.c @library.c @lookalikes.c", scratch_dir);
        let mut distances = BTreeSet::new();
        for placement in &placements {
            link.placed(placement, &scratch_dir.path("app"), scratch_dir).unwrap().unwrap();
            distances.insert(run(scratch_dir).1);
        }
        assert_eq!(distances.len(), 3);
    }
}
