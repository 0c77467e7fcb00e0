//! Answers that are kept between runs, in the cache. They only save time: where the cache cannot
//! be used, nothing fails.

use crate::os::cache;
use serde::Serialize;
use serde::de::DeserializeOwned;
use std::fmt::Debug;
use std::path::{Path, PathBuf};

/// One folder of answers. The default keeps nothing.
#[derive(Default)]
pub struct Answers(Option<PathBuf>);

impl Answers {
    /// `circumstances` is everything besides the question that could change an answer.
    pub fn under(circumstances: &impl Debug) -> Self {
        Self(cache::tool_entry(&cache::key(format!("{circumstances:?}"))).ok())
    }

    fn file(&self, question: &impl Debug) -> Option<PathBuf> {
        Some(self.0.as_ref()?.join(cache::key(format!("{question:?}"))))
    }

    pub fn recall_bytes(&self, question: &impl Debug) -> Option<Vec<u8>> {
        // A crash of the machine can leave a new file empty.
        std::fs::read(self.file(question)?).ok().filter(|bytes| !bytes.is_empty())
    }

    pub fn keep_bytes(&self, question: &impl Debug, answer: &[u8]) {
        if let Some(file) = self.file(question) {
            let _ = write_whole(&file, answer);
        }
    }

    pub fn recall<T: DeserializeOwned>(&self, question: &impl Debug) -> Option<T> {
        serde_json::from_slice(&self.recall_bytes(question)?).ok()
    }

    pub fn keep(&self, question: &impl Debug, answer: &impl Serialize) {
        self.keep_bytes(question, &serde_json::to_vec(answer).expect("an answer is JSON"));
    }
}

/// Another process may read the file at any moment, so it appears whole.
fn write_whole(file: &Path, contents: &[u8]) -> std::io::Result<()> {
    let folder = file.parent().expect("it is in the cache");
    std::fs::create_dir_all(folder)?;
    let draft = tempfile::NamedTempFile::new_in(folder)?;
    std::fs::write(draft.path(), contents)?;
    draft.persist(file)?;
    Ok(())
}
