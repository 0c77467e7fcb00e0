//! Makes a copy of a build in which the linker has not folded identical functions, so that each has
//! its own samples and calls.

use crate::os::executable;
use crate::program::build::copy::BuiltCopy;
use crate::program::build::records::Record;
use crate::program::build::relink::Linker;
use crate::program::code::unfold::{folds, unfolded};
use crate::program::session::Session;
use crate::{Doing, Error, Result};
use std::path::Path;
use std::sync::Arc;
use std::{fs, io};

/// Far more than a sweep has rivals, whose replicas are numbered from 1.
const REPLICA_NUMBER: usize = 1_000_000;

/// A replica of a copy in which `binaries` are unfolded, as is every later link of them. `None` if they
/// were not folded.
pub fn unfolded_copy(
    session: &Session<'_>,
    copy: &BuiltCopy,
    binaries: &[String],
) -> Result<Option<Arc<BuiltCopy>>> {
    let linker = Linker::of(copy);
    if !binaries.iter().any(|name| linker.link_of(&copy.original(name)).is_some_and(folds)) {
        return Ok(None);
    }
    let replica = Arc::new(copy.replica(
        REPLICA_NUMBER,
        session.task.owner,
        &session.shell.scratch_dir.cancel,
    )?);
    unfold_records(&replica.records().0).doing("write in the cache")?;
    let linker = Linker::of(&replica);
    let scratch_dir = &session.shell.scratch_dir;
    for name in binaries {
        let Some(link) = linker.link_of(&replica.original(name)) else { continue };
        let output = scratch_dir.path(&scratch_dir.name("binary", ""));
        link.again(&output, scratch_dir)?.map_err(Error::failed)?;
        replica.place(name, |path| executable::write(path, fs::File::open(&output)?))?;
    }
    Ok(Some(replica))
}

fn unfold_records(folder: &Path) -> io::Result<()> {
    for entry in folder.read_dir()? {
        let file = entry?.path();
        let bytes = fs::read(&file).unwrap_or_default();
        if let Ok(Record::Linked(link)) = serde_json::from_slice(&bytes) {
            // It may be a hard link to the file of the copy itself.
            fs::remove_file(&file)?;
            fs::write(&file, serde_json::to_vec(&Record::Linked(unfolded(&link)))?)?;
        }
    }
    Ok(())
}
