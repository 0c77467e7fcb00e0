//! The files through which a submitter and its tasks talk. Each appears whole or not at all.

use crate::Result;
use crate::subject::Measured;
use lab::program::build::download;
use model::host::Host;
use model::ids::PerBuild;
use model::subject::url;
use model::sweep::Sweep;
use model::sweep::build::{Build, Compiler};
use model::sweep::slurm::Slurm;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;
use std::fs::{self, DirBuilder, File};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Path, PathBuf};
use tempfile::NamedTempFile;

const PROGRAM: &str = "coalmine";
const INSTRUCTIONS: &str = "order.json";
const FIRST_NODE: &str = "standard.json";
const RESULTS: &str = "results";
const LOGS: &str = "logs";

/// What the tasks are to measure.
#[derive(Serialize, Deserialize)]
pub struct Instructions {
    pub id: String,
    pub sweep: Sweep,
    /// Tasks never open it. They only leave it out of the copy of a program's source.
    pub database: PathBuf,
}

/// The first node to start a task. Every other node must have the same processor, libc and compilers.
#[derive(Serialize, Deserialize)]
pub struct FirstNode {
    pub host: Host,
    pub compilers: Vec<Compiler>,
    pub builds: PerBuild<Build>,
}

/// What a task leaves for the submitter.
#[derive(Serialize, Deserialize)]
pub struct Delivery {
    pub host: Host,
    #[serde(rename = "load")]
    pub outcome: Outcome,
}

#[derive(Serialize, Deserialize)]
pub enum Outcome {
    /// The node measured nothing, for this reason.
    Declined(String),
    #[serde(untagged)]
    Measured(Measured),
}

/// The checksums of the sources whose URLs had credentials.
fn private_archives(sweep: &Sweep) -> impl Iterator<Item = &str> {
    let programs = sweep.spec.program.0.iter();
    programs
        .filter(|program| program.source.as_deref().is_some_and(url::lacks_credentials))
        .filter_map(|program| program.sha256.as_deref())
}

#[derive(Clone)]
pub struct Folder(pub PathBuf);

impl Folder {
    pub fn of(settings: &Slurm, id: &str) -> Self {
        Self(settings.shared_dir.join(id))
    }

    fn with_context<T>(&self, done: io::Result<T>) -> Result<T> {
        Ok(done.map_err(|source| lab::Error::Io {
            action: format!("use the shared folder {}", self.0.display()),
            source,
        })?)
    }

    /// Tasks run a copy of this very program, so an upgrade does not change them halfway.
    pub fn create(&self) -> Result<()> {
        for inner in [RESULTS, LOGS] {
            self.with_context(
                DirBuilder::new().recursive(true).mode(0o700).create(self.0.join(inner)),
            )?;
        }
        if self.program().exists() {
            return Ok(());
        }
        let copy = self.temp_file(|file| {
            io::copy(&mut File::open("/proc/self/exe")?, file)?;
            file.set_permissions(fs::Permissions::from_mode(0o700))
        })?;
        self.with_context(copy.persist(self.program()).map(drop).map_err(Into::into))
    }

    pub fn remove(&self) {
        let _ = fs::remove_dir_all(&self.0);
    }

    pub fn program(&self) -> PathBuf {
        self.0.join(PROGRAM)
    }

    /// Where Slurm puts the messages of a task, by the first chunk of its array and its index.
    pub fn log(first: u32, index: impl std::fmt::Display) -> String {
        format!("{LOGS}/{first}+{index}.log")
    }

    fn temp_file(&self, fill: impl FnOnce(&mut File) -> io::Result<()>) -> Result<NamedTempFile> {
        let mut temp_file = self.with_context(NamedTempFile::new_in(&self.0))?;
        self.with_context(
            fill(temp_file.as_file_mut()).and_then(|()| temp_file.as_file().sync_all()),
        )?;
        Ok(temp_file)
    }

    fn json(&self, contents: &impl Serialize) -> Result<NamedTempFile> {
        self.temp_file(|file| file.write_all(serde_json::to_string(contents)?.as_bytes()))
    }

    fn write(&self, path: &Path, contents: &impl Serialize) -> Result<()> {
        self.with_context(self.json(contents)?.persist(path).map(drop).map_err(Into::into))
    }

    fn read<T: DeserializeOwned>(&self, name: &str) -> Result<T> {
        self.with_context(
            fs::read_to_string(self.0.join(name)).and_then(|json| Ok(serde_json::from_str(&json)?)),
        )
    }

    pub fn set_instructions(&self, instructions: &Instructions) -> Result<()> {
        self.write(&self.0.join(INSTRUCTIONS), instructions)
    }

    pub fn instructions(&self) -> Result<Instructions> {
        self.read(INSTRUCTIONS)
    }

    fn archive(&self, sha256: &str) -> PathBuf {
        self.0.join(format!("{sha256}.archive"))
    }

    /// Leaves the archives that the nodes cannot download, since no credentials are passed on.
    pub fn offer_archives(&self, sweep: &Sweep) -> Result<()> {
        for sha256 in private_archives(sweep).filter(|sha256| !self.archive(sha256).exists()) {
            let Some(cached) = download::cached(sha256)? else { continue };
            let copy = self.temp_file(|file| io::copy(&mut File::open(cached)?, file).map(drop))?;
            self.with_context(copy.persist(self.archive(sha256)).map(drop).map_err(Into::into))?;
        }
        Ok(())
    }

    /// Puts those in this node's cache.
    pub fn take_archives(&self, sweep: &Sweep) -> Result<()> {
        for sha256 in private_archives(sweep).filter(|sha256| self.archive(sha256).exists()) {
            download::adopt(&self.archive(sha256), sha256)?;
        }
        Ok(())
    }

    pub fn has_first_node(&self) -> bool {
        self.0.join(FIRST_NODE).exists()
    }

    /// If several nodes propose at once, the first to write wins.
    pub fn propose(&self, first_node: &FirstNode) -> Result<()> {
        match self.json(first_node)?.persist_noclobber(self.0.join(FIRST_NODE)) {
            Err(lost) if lost.error.kind() != ErrorKind::AlreadyExists => {
                self.with_context(Err(lost.error))
            }
            _ => Ok(()),
        }
    }

    pub fn first_node(&self) -> Result<FirstNode> {
        self.read(FIRST_NODE)
    }

    fn result(&self, chunk: u32) -> PathBuf {
        self.0.join(RESULTS).join(format!("{chunk}.json"))
    }

    pub fn deliver(&self, chunk: u32, delivery: &Delivery) -> Result<()> {
        self.write(&self.result(chunk), delivery)
    }

    pub fn has_result(&self, chunk: u32) -> bool {
        self.result(chunk).exists()
    }

    /// The chunks whose results wait here.
    pub fn delivered(&self) -> Result<BTreeSet<u32>> {
        let names = self
            .with_context(self.0.join(RESULTS).read_dir())?
            .flatten()
            .map(|entry| entry.file_name());
        Ok(names.filter_map(|name| name.to_str()?.strip_suffix(".json")?.parse().ok()).collect())
    }

    /// `None` if the file is damaged.
    pub fn delivery(&self, chunk: u32) -> Result<Option<Delivery>> {
        let bytes = self.with_context(fs::read(self.result(chunk)))?;
        Ok(str::from_utf8(&bytes).ok().and_then(|json| serde_json::from_str(json).ok()))
    }

    pub fn discard(&self, chunk: u32) -> Result<()> {
        self.with_context(fs::remove_file(self.result(chunk)))
    }
}
