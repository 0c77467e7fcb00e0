//! Reads the files of an audit.

use super::Tell;
use crate::{Cancel, Result};
use model::protection::AuditRequest;
use model::protection::audit::{Audit, Unread};
use serde::{Deserialize, Serialize};
use std::path::PathBuf;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Files {
    /// Where relative paths start.
    folder: String,
    paths: Vec<String>,
}

impl Files {
    pub(super) fn new(asked: AuditRequest) -> Self {
        let folder = std::env::current_dir().unwrap_or_default().to_string_lossy().into_owned();
        Self { folder, paths: asked.files }
    }

    pub(super) fn name(&self) -> String {
        match &self.paths[..] {
            [only] => format!("Audit of {only}"),
            all => format!("Audit of {}", model::units::counted(all.len() as u64, "file")),
        }
    }

    pub(super) fn read(&self, cancel: &Cancel, tell: Tell<'_>) -> Result<Audit> {
        let mut audit = Audit::default();
        let folder = PathBuf::from(&self.folder);
        for batch in self.paths.chunks(64) {
            tell((audit.files.len() + audit.errors.len()) as f64 / self.paths.len() as f64);
            let read = |path: &String| {
                cancel.check().map(|()| lab::inspect::audit::file(&folder.join(path), path))
            };
            for (path, read) in batch.iter().zip(lab::cores::map(batch, read)) {
                match read? {
                    Ok(file) => audit.files.push(file),
                    Err(message) => audit.errors.push(Unread { path: path.clone(), message }),
                }
            }
        }
        Ok(audit)
    }
}
