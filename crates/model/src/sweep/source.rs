//! What a program was built from.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// The exact source that a program was built from. What could not be fetched is null.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Source {
    /// Its program, in a suite.
    pub program: Option<String>,
    /// As the spec names it.
    pub source: Option<String>,
    /// That of a Debian package.
    pub version: Option<String>,
    /// The checksum of an archive, or of a Debian package's `.dsc`, which has those of its parts.
    pub sha256: Option<String>,
    /// A hash of the copy that was built.
    pub digest: Option<String>,
}

/// A sweep's sources as JSON has them. A suite lists them all. A single program has its digest in
/// `snapshot`, and is listed only if it came as an archive or a package.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SourcesJson {
    #[serde(default)]
    pub snapshot: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub sources: Vec<Source>,
}

impl From<Vec<Source>> for SourcesJson {
    fn from(mut sources: Vec<Source>) -> Self {
        let single = sources.first().filter(|source| source.program.is_none());
        let snapshot = single.and_then(|source| source.digest.clone());
        sources.retain(|source| source.program.is_some() || source.sha256.is_some());
        Self { snapshot, sources }
    }
}

impl From<SourcesJson> for Vec<Source> {
    fn from(SourcesJson { snapshot, sources }: SourcesJson) -> Self {
        if sources.is_empty() && snapshot.is_some() {
            return vec![Source { digest: snapshot, ..Source::default() }];
        }
        sources
    }
}
