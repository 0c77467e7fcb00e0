//! Reads the protections out of anyone's ELF files and archives. Nothing in them is ever run.

use crate::Result;
use crate::elf::{ObjectFile, Unreadable};
use crate::inspect::fortify::is_fortified;
use crate::inspect::functions::Function;
use crate::inspect::headers::Headers;
use crate::inspect::image::Image;
use crate::os::lock::map_beside_measurements;
use crate::os::process::Cancel;
use crate::x86::{self, Disassembly};
use model::jobs::audit::{AuditedFile, AuditedFunction, Cet, FileType, FrameSizes};
use model::units::{Bytes, counted};
use object::read::archive::ArchiveFile;
use std::io::Read;
use std::path::{Path, PathBuf};

const MOST_BYTES: Bytes = Bytes(1 << 30);

/// Files are read in groups of about this size, which bounds the memory.
const GROUP_BYTES: u64 = 256 << 20;
const GROUP_FILES: usize = 256;

/// A thread decodes this many functions at a time.
const BATCH: usize = 1024;

/// What each file shows, in their order. The `path` of each is left empty.
pub fn files(
    paths: &[PathBuf],
    cancel: &Cancel,
    progress: impl Fn(f64),
) -> Result<Vec<Result<AuditedFile, Unreadable>>> {
    let mut audited = Vec::new();
    while audited.len() < paths.len() {
        cancel.check()?;
        progress(audited.len() as f64 / paths.len() as f64);
        let read = map_beside_measurements(next_group(&paths[audited.len()..]), |path| read(path));
        let readable: Vec<&[u8]> = read.iter().flatten().map(Vec::as_slice).collect();
        let mut found = contents(&readable).into_iter();
        audited.extend(
            read.into_iter().map(|bytes| bytes.and_then(|_| found.next().expect("one for each"))),
        );
    }
    Ok(audited)
}

fn next_group(paths: &[PathBuf]) -> &[PathBuf] {
    let mut bytes = 0;
    for (count, path) in paths.iter().enumerate() {
        if count == GROUP_FILES || bytes >= GROUP_BYTES {
            return &paths[..count];
        }
        bytes += path.metadata().map_or(0, |about| about.len());
    }
    paths
}

fn read(path: &Path) -> Result<Vec<u8>, Unreadable> {
    match path.metadata()? {
        about if about.is_dir() => Err(Unreadable::Folder),
        about if !about.is_file() => Err(Unreadable::NotAFile),
        about if about.len() == 0 => Err(Unreadable::Empty),
        about if about.len() > MOST_BYTES.0 => Err(Unreadable::TooLarge(MOST_BYTES)),
        _ if !starts_as_code(path)? => Err(Unreadable::NotElf),
        _ => Ok(std::fs::read(path)?),
    }
}

/// Spares reading all of a large file that is something else.
fn starts_as_code(path: &Path) -> std::io::Result<bool> {
    let mut start = Vec::new();
    std::fs::File::open(path)?.take(8).read_to_end(&mut start)?;
    let magics: [&[u8]; 3] =
        [&object::elf::ELFMAG, &object::archive::MAGIC, &object::archive::THIN_MAGIC];
    Ok(magics.iter().any(|magic| start.starts_with(magic)))
}

/// A file whose headers have been read. If it is linked, its functions are still to be decoded.
struct Opened<'a> {
    file: AuditedFile,
    image: Option<Image<'a>>,
}

/// What some functions show.
#[derive(Default)]
struct Decoded {
    functions: Vec<AuditedFunction>,
    fortifiable: u32,
    fortified: u32,
    has_unnamed_calls: bool,
}

/// Audits files that are in memory. One large library can hold more code than all the other files
/// together, so the threads share one list of batches of functions, and not a list of files.
pub fn contents(files: &[&[u8]]) -> Vec<Result<AuditedFile, Unreadable>> {
    let opened = map_beside_measurements(files, |bytes| open(bytes));
    let images = opened
        .iter()
        .enumerate()
        .filter_map(|(index, opened)| Some((index, opened.as_ref().ok()?.image.as_ref()?)));
    let batches: Vec<_> = images
        .flat_map(|(index, image)| {
            image.functions.chunks(BATCH).map(move |batch| (index, image, batch))
        })
        .collect();
    let decoded =
        map_beside_measurements(&batches, |&(index, image, batch)| (index, decode(image, batch)));
    let mut audited: Vec<_> =
        opened.into_iter().map(|opened| opened.map(|opened| opened.file)).collect();
    for (index, decoded) in decoded {
        decoded.add_to(audited[index].as_mut().expect("it has batches"));
    }
    for file in audited.iter_mut().flatten() {
        let guarded = file.functions.iter().filter(|function| function.canary).count();
        file.guarded_pct = (!file.functions.is_empty())
            .then(|| 100.0 * guarded as f64 / file.functions.len() as f64);
        file.frame_sizes = FrameSizes::of(&file.functions);
    }
    audited
}

impl Decoded {
    fn add_to(self, file: &mut AuditedFile) {
        file.has_unnamed_calls |= self.has_unnamed_calls;
        file.fortifiable += self.fortifiable;
        file.fortified += self.fortified;
        if self.functions.iter().any(|function| function.canary) {
            file.canary = Some(true);
        }
        file.functions.extend(self.functions);
    }
}

fn open(bytes: &[u8]) -> Result<Opened<'_>, Unreadable> {
    match bytes {
        _ if bytes.starts_with(&object::archive::THIN_MAGIC) => Err(Unreadable::ThinArchive),
        _ if bytes.starts_with(&object::archive::MAGIC) => {
            Ok(Opened { file: archive(bytes)?, image: None })
        }
        _ => open_elf(bytes),
    }
}

fn open_elf(bytes: &[u8]) -> Result<Opened<'_>, Unreadable> {
    let headers = Headers::read(bytes)?;
    let is_linked = headers.file_type != FileType::Object;
    let image = is_linked.then(|| Image::parse(bytes)).transpose()?;
    let (decoded, is_mostly_known) = match &image {
        Some(image) => (Decoded::default(), image.is_mostly_known()),
        None => decode_object(bytes)?,
    };
    let unknown = "Code of its own has neither symbols nor unwind tables, so its functions are not all known.";
    let mut file = AuditedFile {
        path: String::new(),
        file_type: headers.file_type,
        bits: headers.bits,
        relro: is_linked.then_some(headers.relro),
        nx: headers.nx,
        pie: is_linked.then_some(headers.is_movable),
        rpath: headers.rpath,
        runpath: headers.runpath,
        cet: headers.cet,
        canary: is_mostly_known.then_some(false),
        fortified: 0,
        fortifiable: 0,
        has_unnamed_calls: headers.file_type == FileType::Executable
            && headers.is_static
            && image.as_ref().is_some_and(Image::is_stripped),
        guarded_pct: None,
        frame_sizes: Vec::new(),
        notes: if is_mostly_known { Vec::new() } else { vec![unknown.to_owned()] },
        functions: Vec::new(),
    };
    decoded.add_to(&mut file);
    Ok(Opened { file, image })
}

fn decode(image: &Image<'_>, functions: &[Function<'_>]) -> Decoded {
    let mut decoded = Decoded::default();
    for function in functions.iter().filter(|function| function.is_own) {
        let code = image.decode(function);
        let calls = image.calls(&code);
        decoded.fortifiable += calls.fortifiable;
        decoded.fortified += calls.fortified;
        decoded.has_unnamed_calls |= calls.has_unnamed;
        if !function.is_part {
            let name =
                function.name.map_or_else(|| format!("{:#x}", function.address), str::to_owned);
            decoded.functions.push(code.audit(name, calls.has_canary));
        }
    }
    decoded
}

/// Also tells whether most of the object's code lies in the functions that were found.
fn decode_object(bytes: &[u8]) -> Result<(Decoded, bool), Unreadable> {
    let object = ObjectFile::read(bytes)?;
    if object.awaits_lto {
        return Err(Unreadable::AwaitsLto);
    }
    let mut decoded = Decoded::default();
    let mut known_bytes = 0;
    for function in object.functions().filter(|function| !function.bytes.is_empty()) {
        known_bytes += function.bytes.len() as u64;
        let mut names = function.references.iter().map(|reference| reference.name.as_str());
        for is_checked in names.clone().filter_map(is_fortified) {
            decoded.fortifiable += 1;
            decoded.fortified += u32::from(is_checked);
        }
        if !function.name.contains(".cold") && !function.name.starts_with(x86::ADDRESS_THUNK) {
            let code = Disassembly::new(function.bytes, function.place.1, object.bitness);
            let canary = code.reads_guard()
                || names.any(|name| {
                    x86::is_guard_variable(name) || name.starts_with("__stack_chk_fail")
                });
            decoded.functions.push(code.audit(function.name.to_owned(), canary));
        }
    }
    Ok((decoded, 2 * known_bytes >= object.code_bytes))
}

fn archive_member(bytes: &[u8]) -> Result<AuditedFile, Unreadable> {
    let Opened { mut file, image } = open_elf(bytes)?;
    if let Some(image) = image {
        decode(&image, &image.functions).add_to(&mut file);
    }
    Ok(file)
}

/// A link takes the weakest marks of its objects, and so does this.
fn archive(bytes: &[u8]) -> Result<AuditedFile, Unreadable> {
    let mut whole: Option<AuditedFile> = None;
    let mut skipped: Vec<String> = Vec::new();
    for member in ArchiveFile::parse(bytes)?.members() {
        let member = member?;
        let name = String::from_utf8_lossy(member.name());
        let mut part = match archive_member(member.data(bytes)?) {
            Ok(part) => part,
            Err(why) => {
                skipped.push(format!("{name}: {why}"));
                continue;
            }
        };
        for function in &mut part.functions {
            function.member = Some(name.to_string());
        }
        let Some(whole) = &mut whole else {
            whole = Some(AuditedFile { file_type: FileType::Archive, ..part });
            continue;
        };
        whole.nx &= part.nx;
        whole.cet =
            Cet { ibt: whole.cet.ibt && part.cet.ibt, shstk: whole.cet.shstk && part.cet.shstk };
        whole.canary = match (whole.canary, part.canary) {
            (Some(true), _) | (_, Some(true)) => Some(true),
            (Some(false), Some(false)) => Some(false),
            _ => None,
        };
        whole.has_unnamed_calls |= part.has_unnamed_calls;
        whole.fortified += part.fortified;
        whole.fortifiable += part.fortifiable;
        whole.functions.append(&mut part.functions);
    }
    let first = skipped.first().map(|first| format!(" ({first})")).unwrap_or_default();
    let mut whole = whole.ok_or_else(|| Unreadable::NoMembers(first.clone()))?;
    if !skipped.is_empty() {
        whole
            .notes
            .push(format!("{} could not be read{first}.", counted(skipped.len() as u64, "member")));
    }
    Ok(whole)
}
