//! Unpacks a source that is an archive or a Debian package into the cache, with the user's own tools.

use crate::os::cache_lock::CacheLock;
use crate::os::lease::Lease;
use crate::os::process::{self, Cancel, Group, Limits, Waiter};
use crate::os::{cache, clock};
use crate::program::build::download::{self, checksum, run};
use crate::program::build::snapshot::{self, BadSource};
use crate::program::shell::Shell;
use crate::runtime::piece;
use crate::{Doing, Error, Result};
use model::input::InputError;
use model::limits;
use model::subject::program::{Program, is_remote, is_url, package_of};
use model::subject::url;
use serde::{Deserialize, Serialize};
use std::fs;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::Stdio;

/// This leaves out the files that macOS adds. With one of them beside it, the top folder would not
/// be recognised, and a build could mistake `._main.c` for a source.
const UNPACK: &str = r#"mkdir tree && tar --extract --no-same-owner --directory tree \
    --exclude='._*' --exclude=.DS_Store --exclude=__MACOSX --file "$ARCHIVE""#;
const UNPACK_PACKAGE: &str = r#"dpkg-source --extract "$CONTROL" tree"#;

#[derive(Serialize, Deserialize)]
pub struct Fetched {
    /// The top of the source.
    #[serde(skip)]
    pub folder: PathBuf,
    pub version: Option<String>,
    pub sha256: String,
}

/// Whether a source must be fetched or unpacked, and is not a folder to copy.
pub fn is_packed(source: &str) -> bool {
    is_remote(source) || Path::new(source).is_file()
}

/// `None` for a source that is a folder. A sweep that has begun passes the version that it must stay with.
pub fn fetch(program: &Program, begun: Option<&str>, shell: &Shell) -> Result<Option<Fetched>> {
    let Some(source) = program.source.as_deref().filter(|source| is_packed(source)) else {
        return Ok(None);
    };
    let cancel = &shell.scratch_dir.cancel;
    let latest = unpack(source, program.sha256.as_deref(), cancel)?;
    match package_of(source).zip(begun) {
        Some((package, version))
            if latest.version.as_deref() != Some(version) && !package.contains('=') =>
        {
            debian(&format!("{package}={version}"), cancel).map(Some)
        }
        _ => Ok(Some(latest)),
    }
}

/// The top folder of a package or of an archive on this machine, to look at before a sweep begins.
/// `waiting` is called if a measurement holds the machine's lock.
pub fn look_inside(source: &str, cancel: &Cancel, waiting: impl FnOnce()) -> Result<PathBuf> {
    let _lease = Lease::take(cancel, waiting)?;
    let _sources = CacheLock::for_sources(cancel)?;
    Ok(unpack(source, None, cancel)?.folder)
}

fn unpack(source: &str, sha256: Option<&str>, cancel: &Cancel) -> Result<Fetched> {
    cache::prune()?;
    match package_of(source) {
        Some(package) => debian(package, cancel),
        None => archive(source, sha256, cancel),
    }
}

fn debian(package: &str, cancel: &Cancel) -> Result<Fetched> {
    let name = format!("deb:{package}");
    cached_or_fill(&name, &name, |folder| {
        let (_, script) = piece!("", "debian.sh");
        let lists = cache::entry(&cache::key("apt"))?;
        cache::make_private(&lists)?;
        let variables = [("PACKAGE", package.as_ref()), ("APT", &*lists)];
        run(script, folder, &variables, &format!("fetching {name}"), cancel)?;
        let entries = folder.read_dir().doing("read the cache")?;
        let files: Vec<PathBuf> = entries.flatten().map(|file| file.path()).collect();
        for file in &files {
            check_size(file, &name, cancel)?;
        }
        let control = files.iter().find(|file| file.extension().is_some_and(|end| end == "dsc"));
        let control = control.ok_or(std::io::ErrorKind::NotFound).doing("find the .dsc")?;
        run(UNPACK_PACKAGE, folder, &[("CONTROL", control)], &format!("unpacking {name}"), cancel)?;
        let text = fs::read(control).doing("read the cache")?;
        let text = String::from_utf8_lossy(&text);
        let version = text.lines().find_map(|line| line.strip_prefix("Version:"));
        Ok((version.map(|version| version.trim().to_owned()), checksum(control, &name, None)?))
    })
}

fn archive(source: &str, wanted: Option<&str>, cancel: &Cancel) -> Result<Fetched> {
    let name = url::without_credentials(source);
    let sha256 = match wanted {
        Some(wanted) if is_url(source) => wanted.to_owned(),
        _ => checksum(source.as_ref(), &name, wanted)?,
    };
    let fetched = cached_or_fill(&format!("tar {sha256}"), &name, |folder| {
        let file = if is_url(source) {
            download::get(source, &sha256, cancel)?
        } else {
            std::path::absolute(source).doing(format!("find {source}"))?
        };
        check_size(&file, &name, cancel)?;
        let step = format!("unpacking {name} as a tar archive");
        run(UNPACK, folder, &[("ARCHIVE", &file)], &step, cancel)?;
        Ok((None, sha256.clone()))
    });
    if let Err(Error::Input(_)) = fetched {
        download::forget(&sha256)?;
    }
    fetched
}

fn too_large(name: &str) -> Error {
    Error::Input(InputError::new(format!(
        "{name} unpacks to more than the limit of {} or {} files; name a smaller source",
        limits::SOURCE,
        model::units::count(limits::SOURCE_FILES)
    )))
}

/// Adds up an archive's listing, so that one which is too large is refused before any of it is written.
/// A file that is not an archive passes here, and fails when it is unpacked.
fn check_size(archive: &Path, name: &str, cancel: &Cancel) -> Result<()> {
    let action = format!("list {name} with tar");
    let argv = ["tar", "--list", "--verbose", "--numeric-owner", "--file"];
    let mut command = process::command(&argv, Path::new("/"), Limits::TOOL);
    command.arg(archive).stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null());
    let mut tar = Group::spawn(command).doing(&action)?;
    let mut listing = BufReader::new(tar.child.stdout.take().expect("it is piped"));
    let waiter = Waiter::new()?;
    let deadline = clock::now() + download::TIME_LIMIT;
    let mut bytes = 0u64;
    for _ in 0..=limits::SOURCE_FILES {
        if listing.buffer().is_empty() && !waiter.readable(listing.get_ref(), deadline, cancel)? {
            return Err(std::io::ErrorKind::TimedOut).doing(&action);
        }
        let mut line = Vec::new();
        if listing.read_until(b'\n', &mut line).doing(&action)? == 0 {
            return Ok(());
        }
        // The size follows the mode and the owner.
        let line = String::from_utf8_lossy(&line);
        let size = line.split_whitespace().nth(2).and_then(|size| size.parse().ok());
        bytes = bytes.saturating_add(size.unwrap_or(0));
        if bytes > limits::SOURCE.0 {
            break;
        }
    }
    Err(too_large(name))
}

/// Returns the source that the cache has under `key`. If there is none, `fill` must create `tree` in
/// the folder that it is given, and return the version and the checksum. A failure leaves nothing behind.
fn cached_or_fill(
    key: &str,
    name: &str,
    fill: impl FnOnce(&Path) -> Result<(Option<String>, String)>,
) -> Result<Fetched> {
    let entry = cache::entry(&cache::key(format!("source {key}")))?;
    let record = entry.join("fetched.json");
    let tree = entry.join("tree");
    if let Some(known) = fs::read(&record).ok().and_then(|json| serde_json::from_slice(&json).ok())
    {
        return Ok(Fetched { folder: top_folder(tree), ..known });
    }
    cache::remove(&entry)?;
    cache::make_private(&entry)?;
    let filled = fill(&entry).and_then(|(version, sha256)| {
        // Links take no room in an archive, and do in a copy.
        if let Err(BadSource::TooLarge(_)) = snapshot::check(&tree, false, true) {
            return Err(too_large(name));
        }
        let fetched = Fetched { folder: top_folder(tree), version, sha256 };
        let json = serde_json::to_vec(&fetched).doing("write in the cache")?;
        fs::write(&record, json).doing("write in the cache")?;
        Ok(fetched)
    });
    if filled.is_err() {
        cache::remove(&entry)?;
    }
    filled
}

/// Most archives hold one folder, and the source is in that.
fn top_folder(tree: PathBuf) -> PathBuf {
    let entries: Vec<fs::DirEntry> = tree.read_dir().into_iter().flatten().flatten().collect();
    match &entries[..] {
        [only] if only.file_type().is_ok_and(|kind| kind.is_dir()) => only.path(),
        _ => tree,
    }
}
