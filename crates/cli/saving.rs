//! Writes the files that the user names. A failed write leaves the old file as it was.

use crate::exit::Exit;
use crate::output::say;
use model::input::InputError;
use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use tempfile::NamedTempFile;

/// So that a mistyped folder is noticed before minutes of measuring, and not after.
pub fn check_folder(file: &Path) -> Result<(), InputError> {
    match file.parent().filter(|folder| !folder.as_os_str().is_empty() && !folder.is_dir()) {
        Some(folder) => Err(InputError::new(format!(
            "there is no folder {}; create it, or choose another",
            folder.display()
        ))),
        None => Ok(()),
    }
}

/// A file that takes another's place once it is whole. In a folder that cannot be written to, it is
/// made elsewhere and copied over the old one.
pub struct Draft<'a> {
    named: &'a Path,
    /// Where the name leads, so that a link stays one.
    real: PathBuf,
    draft: NamedTempFile,
}

fn unwritable(file: &Path) -> impl Fn(io::Error) -> anyhow::Error {
    move |error| anyhow::anyhow!("cannot write {}: {error}", file.display())
}

impl<'a> Draft<'a> {
    pub fn of(named: &'a Path) -> anyhow::Result<Self> {
        check_folder(named)?;
        let real = named.canonicalize().unwrap_or(named.to_owned());
        let mode =
            real.metadata().map_or(PermissionsExt::from_mode(0o666), |old| old.permissions());
        let folder = real.parent().unwrap_or(Path::new("."));
        let draft = match tempfile::Builder::new().permissions(mode).tempfile_in(folder) {
            Err(_) if is_closed(folder) && real.is_file() => NamedTempFile::new(),
            beside => beside,
        };
        Ok(Self { named, draft: draft.map_err(unwritable(named))?, real })
    }

    pub fn file(&self) -> &File {
        self.draft.as_file()
    }

    pub fn finish(self) -> anyhow::Result<Exit> {
        let named = self.named;
        self.put_in_place().map_err(unwritable(named))?;
        Ok(wrote(named))
    }

    fn put_in_place(self) -> io::Result<()> {
        if self.real.parent().is_some_and(is_closed) {
            return io::copy(&mut self.draft.reopen()?, &mut File::create(&self.real)?).map(drop);
        }
        self.draft.as_file().sync_all()?;
        Ok(self.draft.persist(&self.real).map(drop)?)
    }
}

fn is_closed(folder: &Path) -> bool {
    use rustix::{fs, io::Errno};
    matches!(fs::access(folder, fs::Access::WRITE_OK), Err(Errno::ACCESS | Errno::ROFS))
}

fn wrote(file: &Path) -> Exit {
    say(format!("Wrote {}.", file.display()));
    Exit::Done
}

pub fn save(file: &Path, contents: Vec<u8>) -> anyhow::Result<Exit> {
    // A pipe or a device cannot be replaced, and neither can what `/dev/stdout` leads to.
    let is_descriptor = file.starts_with("/dev/fd") || file == Path::new("/dev/stdout");
    if is_descriptor || file.metadata().is_ok_and(|about| !about.is_file()) {
        return std::fs::write(file, contents).map(|()| wrote(file)).map_err(unwritable(file));
    }
    let draft = Draft::of(file)?;
    draft.file().write_all(&contents).map_err(unwritable(file))?;
    draft.finish()
}
