//! Finds what the sources of a build's binaries ask of the compiler about protections.

use crate::Result;
use crate::os::scratch_dir::ScratchDir;
use crate::os::{cache, cores};
use crate::program::build::copy::BuiltCopy;
use crate::program::build::opened::Opened;
use crate::program::build::parts::Part;
use crate::program::build::records::Unit;
use crate::program::build::wrapper;
use crate::toolchain::requests::{self, Keywords, Request};
use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use walkdir::{DirEntry, WalkDir};

/// Each request, with the name of a file that makes it.
///
/// Only the preprocessor can tell which requests are in force. It is slow, so it runs only if the
/// files that the build read contain the keywords of one, and its answer is kept with the build.
pub fn requests(
    copy: &BuiltCopy,
    parts: &[Part<'_>],
    scratch_dir: &ScratchDir,
) -> Result<BTreeMap<Request, String>> {
    let mut units: Vec<&Unit> = parts.iter().filter_map(|part| part.origin.profiled()).collect();
    units.sort_by_key(|unit| (&unit.again.folder, &unit.again.arguments));
    units.dedup_by_key(|unit| (&unit.again.folder, &unit.again.arguments));
    let calls: Vec<_> =
        units.iter().map(|unit| (&unit.again.folder, &unit.again.arguments)).collect();
    let name = format!("requests-{}.json", cache::key(format!("{calls:?}")));
    if let Some(known) = copy.load::<Vec<(Request, String)>>(&name) {
        return Ok(known.into_iter().collect());
    }
    let (found, is_exact) = search(copy, &units, scratch_dir)?;
    if is_exact {
        copy.store(&name, &found.iter().collect::<Vec<_>>())?;
    }
    Ok(found)
}

/// Also gives whether the preprocessor worked wherever it was needed. Another try may do better.
fn search(
    copy: &BuiltCopy,
    units: &[&Unit],
    scratch_dir: &ScratchDir,
) -> Result<(BTreeMap<Request, String>, bool)> {
    let mut keywords = Keywords::default();
    for argument in units.iter().flat_map(|unit| &unit.again.arguments) {
        if argument.contains('(') {
            keywords.add(argument.as_bytes());
        }
    }
    let mut suspects = files_read(copy);
    suspects.retain(|file| keywords.add(&text_of(file).unwrap_or_default()));
    let (mut found, mut is_exact) = (BTreeMap::new(), true);
    if !keywords.may_make_a_request() {
        return Ok((found, is_exact));
    }
    for in_unit in cores::map(units, |unit| {
        let text = wrapper::preprocess(unit, &copy.records(), scratch_dir);
        text.map(|text| text.map(|text| requests::in_preprocessed(&text)))
    }) {
        if let Some(requests) = in_unit? {
            found.extend(requests);
            continue;
        }
        // The build may have removed a file that it needs. Then any file may have been part of it.
        is_exact = false;
        for file in std::mem::take(&mut suspects) {
            let name = file.file_name().unwrap_or_default().to_string_lossy();
            for request in requests::in_source(&text_of(&file).unwrap_or_default()) {
                found.entry(request).or_insert_with(|| name.to_string());
            }
        }
    }
    Ok((found, is_exact))
}

/// The files that the build read, except the toolchain's headers and coalmine's files. Without a
/// trace of the build, this is every file in the tree.
fn files_read(copy: &BuiltCopy) -> BTreeSet<PathBuf> {
    let mut files = match Opened::of(&copy.records()) {
        Some(opened) => opened.read,
        None => WalkDir::new(&copy.tree).into_iter().flatten().map(DirEntry::into_path).collect(),
    };
    let cache_entry = copy.tree.parent().unwrap_or(&copy.tree);
    files.retain(|file| {
        file.starts_with(&copy.tree)
            || !file.starts_with(cache_entry)
                && !requests::is_toolchain_header(&file.to_string_lossy())
    });
    files
}

/// `None` for programs, objects and other files that are not text.
fn text_of(path: &Path) -> Option<Vec<u8>> {
    if !path.is_file() {
        return None;
    }
    let mut file = File::open(path).ok()?;
    let mut text = Vec::new();
    file.by_ref().take(512).read_to_end(&mut text).ok()?;
    if text.contains(&0) {
        return None;
    }
    file.read_to_end(&mut text).ok()?;
    Some(text)
}
