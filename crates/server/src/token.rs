//! The secret that opens the daemon, and the file that keeps it.

use sha2::{Digest, Sha256};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use subtle::ConstantTimeEq;

pub struct Token(String);

/// Beside the database.
pub fn file_for(database: &Path) -> PathBuf {
    let mut path = database.to_owned().into_os_string();
    path.push("-token");
    path.into()
}

/// 128 random bits, in hexadecimal.
pub fn random() -> io::Result<String> {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes).map_err(|error| io::Error::other(error.to_string()))?;
    Ok(format!("{:032x}", u128::from_le_bytes(bytes)))
}

impl Token {
    pub fn from_environment() -> Option<Self> {
        Self::new(&std::env::var("COALMINE_TOKEN").ok()?)
    }

    fn new(text: &str) -> Option<Self> {
        Some(text.trim()).filter(|text| !text.is_empty()).map(|text| Self(text.to_owned()))
    }

    pub fn read(file: &Path) -> io::Result<Self> {
        if file.metadata()?.permissions().mode() & 0o077 != 0 {
            return Err(io::Error::other(
                "others can read it; delete it to get a new token, or chmod it to 600",
            ));
        }
        Self::new(&std::fs::read_to_string(file)?)
            .ok_or_else(|| io::Error::other("it is empty; delete it to get a new token"))
    }

    /// The file appears whole and private, or not at all, even if two daemons start at once.
    pub fn read_or_create(file: &Path) -> io::Result<Self> {
        if !file.exists() {
            let mut new = tempfile::NamedTempFile::new_in(file.parent().unwrap_or(Path::new(".")))?;
            writeln!(new, "{}", random()?)?;
            new.as_file().sync_all()?;
            match new.persist_noclobber(file) {
                Err(lost) if lost.error.kind() != ErrorKind::AlreadyExists => {
                    return Err(lost.error);
                }
                _ => {}
            }
        }
        Self::read(file)
    }

    pub fn reveal(&self) -> &str {
        &self.0
    }

    /// The query of a sign-in link.
    pub fn query(&self) -> String {
        form_urlencoded::Serializer::new(String::new()).append_pair("token", &self.0).finish()
    }

    pub(crate) fn is(&self, offered: &str) -> bool {
        same(&self.0, offered)
    }

    /// What a browser keeps. Cookies go to every port of a host, so it is not the token itself.
    pub(crate) fn cookie(&self) -> String {
        format!("{:x}", Sha256::digest(format!("cookie {}", self.0)))
    }

    pub(crate) fn is_cookie(&self, offered: &str) -> bool {
        same(&self.cookie(), offered)
    }
}

/// In constant time. Comparing hashes hides the length too.
fn same(secret: &str, offered: &str) -> bool {
    Sha256::digest(secret).ct_eq(&Sha256::digest(offered)).into()
}
