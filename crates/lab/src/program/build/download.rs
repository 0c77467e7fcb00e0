//! Downloads archives into the cache. They are filed by checksum, so no URL is stored.
//!
//! Each is renamed into place when it is complete, so no lock is needed.

use crate::os::cache;
use crate::os::process::{self, Cancel, Limits};
use crate::runtime::piece;
use crate::{Doing, Error, Result};
use model::subject::url;
use sha2::{Digest, Sha256};
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

/// The time limit for each step of fetching and unpacking.
pub(super) const TIME_LIMIT: Duration = Duration::from_secs(1800);
/// What apt and curl need of the user's environment to reach a server.
const PASSED_ON: [&str; 8] = [
    "http_proxy",
    "https_proxy",
    "HTTPS_PROXY",
    "no_proxy",
    "NO_PROXY",
    "CURL_CA_BUNDLE",
    "SSL_CERT_FILE",
    "APT_CONFIG",
];

#[derive(Debug, thiserror::Error)]
enum NotFetched {
    #[error("{0}")]
    ToolFailed(String),
    #[error(
        "{archive} has the checksum {found}, and not {wanted}; check the archive, or correct `sha256`"
    )]
    WrongChecksum { archive: String, found: String, wanted: String },
    #[error("cannot read {path}: {1}", path = .0.display())]
    Unreadable(PathBuf, std::io::Error),
    #[error(
        "{0} is not in the cache, and its password and query are never stored; run a spec that has the whole URL"
    )]
    NoCredentials(String),
}

fn cache_path(sha256: &str) -> Result<PathBuf> {
    Ok(cache::entry(&cache::key(format!("download {sha256}")))?.join("archive"))
}

/// The archive with this checksum, if the cache has it.
pub fn cached(sha256: &str) -> Result<Option<PathBuf>> {
    let file = cache_path(sha256)?;
    Ok(file.exists().then_some(file))
}

/// Downloads an archive unless the cache has it.
pub fn get(source: &str, sha256: &str, cancel: &Cancel) -> Result<PathBuf> {
    let public = url::without_credentials(source);
    store(sha256, &public, |file| {
        if url::lacks_credentials(source) {
            return Err(Error::failed(NotFetched::NoCredentials(public.clone())));
        }
        let (_, script) = piece!("", "download.sh");
        let quoted = source.replace('\\', r"\\").replace('"', r#"\""#);
        let variables = [("URL", quoted.as_ref()), ("FILE", file)];
        let folder = file.parent().expect("it is in the cache");
        run(script, folder, &variables, &format!("fetching {public}"), cancel)
    })
}

/// Copies into the cache an archive that another machine has downloaded.
pub fn adopt(archive: &Path, sha256: &str) -> Result<PathBuf> {
    store(sha256, &archive.to_string_lossy(), |file| {
        fs::copy(archive, file).map(drop).doing("write in the cache")
    })
}

pub(super) fn forget(sha256: &str) -> Result<()> {
    cache::remove(cache_path(sha256)?.parent().expect("it is in the cache"))
}

fn store(sha256: &str, name: &str, write: impl FnOnce(&Path) -> Result<()>) -> Result<PathBuf> {
    let file = cache_path(sha256)?;
    if !file.exists() {
        let folder = file.parent().expect("it is in the cache");
        cache::make_private(folder)?;
        let draft = tempfile::NamedTempFile::new_in(folder).doing("write in the cache")?;
        write(draft.path())?;
        checksum(draft.path(), name, Some(sha256))?;
        draft.persist(&file).doing("write in the cache")?;
    }
    Ok(file)
}

/// The SHA-256 of a file, which must be the one that is wanted. `name` is for the error.
pub(super) fn checksum(file: &Path, name: &str, wanted: Option<&str>) -> Result<String> {
    let mut digest = Sha256::new();
    fs::File::open(file)
        .and_then(|mut bytes| std::io::copy(&mut bytes, &mut digest))
        .map_err(|error| Error::failed(NotFetched::Unreadable(file.to_owned(), error)))?;
    let found = format!("{:x}", digest.finalize());
    match wanted {
        Some(wanted) if wanted != found => Err(Error::failed(NotFetched::WrongChecksum {
            archive: name.to_owned(),
            found,
            wanted: wanted.to_owned(),
        })),
        _ => Ok(found),
    }
}

/// Runs one step of fetching or unpacking. The user's input reaches the script only in variables.
pub(super) fn run(
    script: &str,
    folder: &Path,
    variables: &[(&str, &Path)],
    step: &str,
    cancel: &Cancel,
) -> Result<()> {
    const LINES: usize = 20;
    let mut command = process::command(&["sh", "-c", script], folder, Limits::TOOL);
    command.envs(PASSED_ON.iter().filter_map(|name| Some((name, std::env::var_os(name)?))));
    command.envs(variables.iter().copied());
    let finished = process::to_its_end(command, TIME_LIMIT, cancel)?;
    let Some(failure) = finished.failure else { return Ok(()) };
    crate::os::disk::check_tool_log(
        &finished.output,
        "write in the cache (set COALMINE_CACHE to use another disk)",
    )?;
    let lines: Vec<&str> = finished.output.lines().collect();
    let log = lines[lines.len().saturating_sub(LINES)..].join("\n");
    let message = format!("{step} {failure}\n{}", url::hide_passwords(&log));
    Err(Error::failed(NotFetched::ToolFailed(message.trim_end().to_owned())))
}
