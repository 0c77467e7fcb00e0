//! Links a program's binaries again, from the objects that its build made, with their code moved.

use crate::harness::layout::Layout;
use crate::os::process;
use crate::os::workshop::{Workshop, excerpt};
use crate::program::build::copy::BuiltCopy;
use crate::program::build::records::{Identity, Link, Record};
use crate::x86::LINE;
use crate::{BuildLog, Built, Result};
use fastrand::Rng;
use std::collections::BTreeSet;
use std::path::Path;
use std::time::Duration;

const LINK_TIME: Duration = Duration::from_secs(3600);

/// What the wrapper saw of one copy's build.
pub struct Linker {
    links: Vec<Link>,
    /// The names of the objects that were compiled.
    objects: Vec<String>,
}

/// Where one layout puts the code.
pub struct Placement {
    padding: Layout,
    /// Objects in the order of their code, each with its offset in a cache line.
    objects: Vec<(String, u64)>,
}

impl Linker {
    pub fn of(copy: &BuiltCopy) -> Self {
        let mut links = Vec::new();
        let mut objects = BTreeSet::new();
        let is_plain = |name: &String| {
            !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c))
        };
        for record in copy.records() {
            match record {
                Record::Linked(link) => links.push(link),
                Record::Compiled { object, .. } => objects.extend(Some(object).filter(is_plain)),
            }
        }
        Self { links, objects: objects.into_iter().collect() }
    }

    /// The link that made a file, if the wrapper saw it.
    pub fn link_of(&self, file: &Path) -> Option<&Link> {
        let identity = Identity::of(file)?;
        let same_code = || self.links.iter().filter(|link| link.identity.code == identity.code);
        same_code().find(|link| link.identity == identity).or(same_code().next())
    }

    /// One pass. Over its layouts, each object takes evenly spaced offsets in a cache line.
    pub fn draw(&self, layouts: usize, rng: &mut Rng) -> Vec<Placement> {
        let starts: Vec<u64> = self.objects.iter().map(|_| rng.u64(..LINE)).collect();
        let paddings = crate::harness::layout::pass(
            layouts,
            crate::harness::layout::Alignment { subjects: 1, loops: 1 },
            rng,
        );
        let place = |padding: Layout| {
            let offsets = starts.iter().map(|start| (start + padding.subjects) % LINE);
            let mut objects: Vec<_> = self.objects.iter().cloned().zip(offsets).collect();
            rng.shuffle(&mut objects);
            Placement { padding: Layout { loops_first: true, ..padding }, objects }
        };
        paddings.into_iter().map(place).collect()
    }
}

impl Placement {
    /// Moves code alone, so that the order of constructors and of symbol look-up stays as it was.
    fn script(&self) -> String {
        let lines = self.objects.iter().map(|(name, offset)| format!(". = ALIGN({LINE}) + {offset}; *:{name}(.text .text.[!u]*) */{name}(.text .text.[!u]*)\n"));
        format!(
            "SECTIONS {{ .text.placed : {{\n. += {};\n{}}} }} INSERT BEFORE .text;\n",
            self.padding.subjects,
            lines.collect::<String>()
        )
    }
}

impl Link {
    /// Without a placement it is linked as it was, but with its symbols.
    pub fn again(
        &self,
        placement: Option<&Placement>,
        output: &Path,
        workshop: &Workshop,
    ) -> Result<Built<()>> {
        let run = |first: Vec<String>| {
            let own = self
                .arguments
                .iter()
                .filter(|word| !["-s", "-Wl,-s", "-Wl,--strip-all"].contains(&word.as_str()))
                .cloned();
            let last = ["-o".to_owned(), output.to_string_lossy().into_owned()];
            let argv: Vec<String> =
                self.compiler.iter().cloned().chain(first).chain(own).chain(last).collect();
            let finished = process::run(&argv, &self.folder, LINK_TIME, &workshop.cancel)?;
            Ok(finished.failure.map_or(Ok(()), |failure| {
                Err(BuildLog(format!("the linker {failure}: {}", excerpt(&finished.output))))
            }))
        };
        let Some(placement) = placement else { return run(Vec::new()) };
        let file = |name: String| workshop.path(&name).to_string_lossy().into_owned();
        let padding = file(workshop.write(
            "padding",
            ".o",
            placement.padding.padding_object(self.identity.is_32_bit),
        )?);
        let script = file(workshop.write("placement", ".ld", placement.script())?);
        match run(vec![padding.clone(), "-T".to_owned(), script])? {
            Ok(()) => Ok(Ok(())),
            // gold and mold take no such script. The padding alone moves all the code together.
            Err(_) => run(vec![padding]),
        }
    }
}
