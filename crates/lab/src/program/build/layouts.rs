//! The layouts of one build's binaries, ready to be put in place before a run.

use crate::os::scratch_dir::ScratchDir;
use crate::os::{cache, executable};
use crate::program::build::copy::BuiltCopy;
use crate::program::build::relink::Linker;
use crate::program::shell::Tried;
use crate::{BuildLog, Built, Doing, Result};
use fastrand::Rng;
use machine_code::movable::{Movable, Slot};
use model::sweep::habits::Placing;
use model::sweep::runs::Failure;
use model::sweep::variant::Status;
use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::ops::Range;
use std::path::{Path, PathBuf};

/// The key is a binary's path in the copy. A binary that is not listed stays as it is.
#[derive(Default)]
pub struct Layouts(BTreeMap<String, Source>);

enum Source {
    /// One link, at this path, from which any number of layouts can be made.
    Movable(Movable, PathBuf),
    /// The linker made each of these.
    Linked(Vec<PathBuf>),
    AsBuilt,
}

/// Where the functions of a binary lie in one layout.
pub struct Placed {
    /// The link that it came from, which has its symbols.
    pub linked: PathBuf,
    /// Each piece's address range in that link and its start in this layout, sorted by the range.
    moves: Vec<(Range<u64>, u64)>,
}

impl Placed {
    /// Translates an address in the link to this layout. Code in a section with a custom name does not move.
    pub fn now(&self, address: u64) -> u64 {
        let index = self.moves.partition_point(|(from, _)| from.end <= address);
        let piece = self.moves.get(index).filter(|(from, _)| from.contains(&address));
        piece.map_or(address, |(from, to)| address - from.start + to)
    }
}

/// What to link, and where.
pub struct LayoutRequest<'a> {
    pub copy: &'a BuiltCopy,
    pub binaries: BTreeSet<&'a String>,
    /// Links that are there already are used again.
    pub folder: &'a Path,
    pub scratch_dir: &'a ScratchDir,
}

impl Layouts {
    /// The most varied layouts that `placing` allows. If the linker must make them, it makes `count`.
    pub fn of(
        request: &LayoutRequest<'_>,
        placing: Placing,
        is_movable: bool,
        count: usize,
        rng: &mut Rng,
    ) -> Result<Tried<Self>> {
        if placing == Placing::AsBuilt {
            let all = request.binaries.iter().map(|&name| (name.clone(), Source::AsBuilt));
            return Ok(Ok(Self(all.collect())));
        }
        if placing == Placing::Shuffled
            && is_movable
            && let Some(layouts) = Self::movable(request, rng)?
        {
            return Ok(Ok(layouts));
        }
        Self::linked(request, placing, count, rng)
    }

    pub fn extend(&mut self, more: Self) {
        self.0.extend(more.0);
    }

    /// `None` if the functions of some binary cannot be moved.
    pub fn movable(request: &LayoutRequest<'_>, rng: &mut Rng) -> Result<Option<Self>> {
        let linker = std::cell::LazyCell::new(|| Linker::of(request.copy));
        let mut all = Self::default();
        for &name in &request.binaries {
            let path = request.folder.join(cache::key(name));
            if !path.exists() {
                let Some(link) = linker.link_of(&request.copy.original(name)) else {
                    return Ok(None);
                };
                let draft = path.with_extension("draft");
                if link.movable(rng, &draft, request.scratch_dir)?.is_err() {
                    return Ok(None);
                }
                fs::rename(draft, &path).doing("write in the cache")?;
            }
            match Movable::read(&fs::read(&path).doing("read what was linked")?) {
                Some(movable) => all.0.insert(name.clone(), Source::Movable(movable, path)),
                None => return Ok(None),
            };
        }
        Ok(Some(all))
    }

    fn linked(
        request: &LayoutRequest<'_>,
        placing: Placing,
        count: usize,
        rng: &mut Rng,
    ) -> Result<Tried<Self>> {
        let mut linker = Linker::of(request.copy);
        if placing == Placing::InOrder {
            linker.keep_order();
        }
        let placements = linker.draw(count, rng);
        let mut all = Self::default();
        for &name in &request.binaries {
            let link = linker.link_of(&request.copy.original(name));
            let mut files = Vec::new();
            for placement in &placements {
                let output = request.folder.join(format!("{}-{}", cache::key(name), files.len()));
                let linked: Built<()> = match link {
                    Some(link) => link.placed(placement, &output, request.scratch_dir)?,
                    None => Err(BuildLog("the build no longer makes it".to_owned())),
                };
                if let Err(log) = linked {
                    let detail = format!("{name} cannot be linked again: {log}");
                    return Ok(Err(Failure::new(Status::BuildFailed, detail)));
                }
                files.push(output);
            }
            all.0.insert(name.clone(), Source::Linked(files));
        }
        Ok(Ok(all))
    }

    /// `linked` chooses among the linker's layouts, and `slot` and `rng` draw any other.
    pub fn place(
        &self,
        copy: &BuiltCopy,
        binary: &str,
        linked: usize,
        slot: Slot,
        rng: &mut Rng,
    ) -> Result<Option<Placed>> {
        Ok(Some(match self.0.get(binary) {
            None => return Ok(None),
            Some(Source::AsBuilt) => {
                // Another benchmark may have left a layout of its own in this copy.
                copy.restore()?;
                Placed { linked: copy.original(binary), moves: Vec::new() }
            }
            Some(Source::Linked(files)) => {
                copy.place(binary, |path| fs::hard_link(&files[linked], path))?;
                Placed { linked: files[linked].clone(), moves: Vec::new() }
            }
            Some(Source::Movable(movable, linked)) => {
                let (bytes, moves) = movable.shuffled(slot, rng);
                copy.place(binary, |path| executable::write(path, bytes.as_slice()))?;
                Placed { linked: linked.clone(), moves }
            }
        }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_lies_in_a_piece_moves_with_it() {
        let placed = Placed { linked: PathBuf::new(), moves: vec![(10..20, 50), (20..30, 10)] };
        for (before, after) in [(9, 9), (10, 50), (19, 59), (20, 10), (29, 19), (30, 30), (99, 99)]
        {
            assert_eq!(placed.now(before), after);
        }
    }
}
