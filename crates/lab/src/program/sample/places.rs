//! Tells what lies at an address of a running process.

use crate::os::stat;
use crate::program::build::layouts::Placed;
use crate::program::code::{Binary, Body, Code, symbols};
use crate::program::procfs::{self, Mapping};
use crate::{Doing, Error, Result};
use machine_code::x86::Unwinder;
use object::{Object, ObjectSegment};
use std::collections::HashMap;
use std::fs::{self, File};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// The files that have been read so far.
#[derive(Default)]
pub struct Files {
    /// The latest link of each of the program's binaries, by the binary's path.
    links: HashMap<PathBuf, Arc<Link>>,
    externals: HashMap<PathBuf, Arc<ExternalFile>>,
}

/// The offsets of each loaded part of a file, with the address of the first.
#[derive(Default)]
struct Segments(Vec<(Range<u64>, u64)>);

struct Link {
    path: PathBuf,
    segments: Segments,
    /// The address of each body, with its index.
    bodies: Vec<(u64, usize)>,
}

/// A file that is not the program's, such as libc.
#[derive(Default)]
pub struct ExternalFile {
    pub name: String,
    segments: Segments,
    pub unwinder: Unwinder,
}

/// The program's binaries as they are laid out for one run, by their paths.
pub struct Places<'a>(HashMap<PathBuf, Arc<LaidOut<'a>>>);

struct LaidOut<'a> {
    binary: &'a Binary,
    link: Arc<Link>,
    /// As in the link, but moved, and in the order of their addresses.
    bodies: Vec<(u64, usize)>,
}

pub enum Located<'a> {
    /// With the address that the instruction has in the binary that was read.
    Body(&'a Binary, &'a Body, u64),
    /// Between the functions of the program's binary lie retpolines, and the stubs that lead to libraries.
    Stub(&'a Binary),
    /// With its address in that file.
    ExternalFile(Arc<ExternalFile>, u64),
}

pub struct Process {
    folder: PathBuf,
    memory: Option<File>,
    stat: Option<File>,
    /// Its minor and major page faults when its mappings were read.
    faults: Option<[u64; 2]>,
    /// Only the mappings of code.
    mappings: Vec<Mapping>,
}

impl Segments {
    fn of(file: &object::File<'_>) -> Self {
        let mut segments = Vec::new();
        for segment in file.segments() {
            let (start, size) = segment.file_range();
            segments.push((start..start + size, segment.address()));
        }
        Self(segments)
    }

    fn address(&self, offset: u64) -> u64 {
        let segment = self.0.iter().find(|(offsets, _)| offsets.contains(&offset));
        segment.map_or(0, |(offsets, address)| address + offset - offsets.start)
    }
}

impl Files {
    fn link(&mut self, path: &Path, binary: &Binary, linked: PathBuf) -> Result<Arc<Link>> {
        if let Some(link) = self.links.get(path).filter(|link| link.path == linked) {
            return Ok(link.clone());
        }
        let bytes = fs::read(&linked).doing("read what was linked")?;
        let file = object::File::parse(&*bytes).map_err(Error::failed)?;
        let bodies = symbols(&file)
            .filter_map(|(symbol, address)| Some((address, *binary.by_symbol.get(&symbol)?)));
        let link = Arc::new(Link {
            path: linked,
            segments: Segments::of(&file),
            bodies: bodies.collect(),
        });
        self.links.insert(path.to_owned(), link.clone());
        Ok(link)
    }

    fn external(&mut self, mapping: &Mapping) -> Arc<ExternalFile> {
        let known = self.externals.entry(mapping.file.clone());
        known.or_insert_with(|| Arc::new(ExternalFile::read(mapping))).clone()
    }
}

impl ExternalFile {
    fn read(mapping: &Mapping) -> Self {
        let (name, path) = (mapping.name(), &mapping.file);
        if path.is_absolute()
            && path.is_file()
            && let Ok(bytes) = fs::read(path)
            && let Ok(file) = object::File::parse(&*bytes)
        {
            return Self { name, segments: Segments::of(&file), unwinder: Unwinder::of(&file) };
        }
        Self { name, ..Self::default() }
    }
}

impl<'a> Places<'a> {
    /// `covered` is another path by which a run may reach `tree`.
    pub fn new<'b>(
        code: &'a Code,
        tree: &Path,
        covered: Option<&Path>,
        placed: impl Iterator<Item = (&'b String, Option<Placed>)>,
        files: &mut Files,
    ) -> Result<Self> {
        let mut all = HashMap::new();
        for (name, placed) in placed {
            let placed = placed.expect("each binary of a rival has layouts");
            let binary =
                code.binaries.iter().find(|binary| binary.name == *name).expect("all were read");
            let path = tree.join(name);
            let link = files.link(&path, binary, placed.linked.clone())?;
            let mut bodies: Vec<_> =
                link.bodies.iter().map(|&(address, index)| (placed.now(address), index)).collect();
            bodies.sort_unstable();
            let laid_out = Arc::new(LaidOut { binary, link, bodies });
            all.extend(covered.map(|folder| (folder.join(name), laid_out.clone())));
            all.insert(path, laid_out);
        }
        Ok(Self(all))
    }

    /// `None` for an address that holds no code.
    pub fn locate(
        &self,
        process: &Process,
        address: u64,
        files: &mut Files,
    ) -> Option<Located<'a>> {
        let mapping = Mapping::find(&process.mappings, address)?;
        let offset = mapping.file_offset(address);
        let Some(LaidOut { binary, link, bodies }) = self.0.get(&mapping.file).map(Arc::as_ref)
        else {
            let external = files.external(mapping);
            let address = external.segments.address(offset);
            return Some(Located::ExternalFile(external, address));
        };
        let address = link.segments.address(offset);
        let below = bodies.partition_point(|(start, _)| *start <= address).checked_sub(1);
        let within =
            below.map(|place| (&binary.bodies[bodies[place].1], address - bodies[place].0));
        Some(match within.filter(|(body, offset)| *offset < body.size) {
            Some((body, offset)) => Located::Body(binary, body, body.address + offset),
            None => Located::Stub(binary),
        })
    }
}

impl Process {
    /// Nothing is known of it until it is refreshed.
    pub fn new(folder: &Path) -> Self {
        let stat = File::open(folder.join("stat")).ok();
        Self { folder: folder.to_owned(), memory: None, stat, faults: None, mappings: Vec::new() }
    }

    /// A library may lie where another was unloaded, so an address that is known proves nothing. But no
    /// new code runs without a page fault, and counting those is far cheaper than reading the mappings.
    pub fn refresh_if_stale(&mut self) {
        let faults = self.count_faults();
        if faults.is_none() || faults != self.faults {
            self.refresh();
            self.faults = faults;
        }
    }

    fn count_faults(&self) -> Option<[u64; 2]> {
        let line = procfs::reread(self.stat.as_ref()?)?;
        // They are fields 10 and 12.
        let mut fields = stat::fields_from(&line, 10);
        Some([fields.next()?.parse().ok()?, fields.nth(1)?.parse().ok()?])
    }

    /// It may have loaded a library since, or become another program.
    pub fn refresh(&mut self) {
        self.memory = File::open(self.folder.join("mem")).ok();
        self.mappings = Mapping::all_of(&self.folder).unwrap_or_default();
        self.mappings.retain(|mapping| mapping.is_code);
    }

    /// Returns how many of the bytes could be read.
    pub fn read(&self, address: u64, bytes: &mut [u8]) -> usize {
        self.memory.as_ref().and_then(|memory| memory.read_at(bytes, address).ok()).unwrap_or(0)
    }
}
