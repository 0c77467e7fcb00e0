//! Reads the protections out of anyone's ELF files and archives. Nothing in them is ever run.

use crate::Result;
use crate::os::lock::map_beside_measurements;
use crate::os::process::Cancel;
use machine_code::audit::{decode, open};
use machine_code::elf::Unreadable;
use model::jobs::audit::{AuditedFile, FrameSizes};
use model::units::Bytes;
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
