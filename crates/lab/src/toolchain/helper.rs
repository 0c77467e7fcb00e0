//! Builds coalmine's own small programs and libraries when they are first needed.

use crate::os::cache;
use crate::os::process::Cancel;
use crate::os::scratch_dir::ScratchDir;
use crate::runtime::Piece;
use crate::toolchain::compiler;
use crate::{BuildLog, Doing, Error, Result};
use std::path::PathBuf;

/// A program or library of coalmine's own, which is built on first use and then cached.
pub(crate) struct Helper {
    pub name: &'static str,
    pub sources: &'static [Piece],
    pub flags: &'static [&'static str],
}

impl Helper {
    pub fn path(&self) -> Result<PathBuf> {
        let folder = cache::tool_entry(&cache::key(format!("{:?}", (self.sources, self.flags))))?;
        let path = folder.join(self.name);
        if path.exists() {
            return Ok(path);
        }
        let Some(compiler) = compiler::default_names().into_iter().next() else {
            return Err(Error::failed(HelperError::NoCompiler(self.name)));
        };
        let scratch_dir = ScratchDir::new(&Cancel::default())?;
        scratch_dir.lay_out(".", self.sources)?;
        std::fs::create_dir_all(&folder).doing("write in the cache")?;
        // Others may be building it too, and each puts a whole file in place.
        let partial = tempfile::tempdir_in(&folder).doing("write in the cache")?;
        let built = partial.path().join(self.name).to_string_lossy().into_owned();
        let sources =
            self.sources.iter().map(|(name, _)| *name).filter(|name| name.ends_with(".c"));
        let mut argv = vec![compiler.as_str(), "-O2", "-fno-stack-protector", "-o", &built];
        argv.extend(self.flags);
        argv.extend(sources);
        let outcome = scratch_dir.run(&argv)?;
        outcome.map_err(|log| {
            Error::failed(HelperError::Build { compiler, helper: self.name, log })
        })?;
        std::fs::rename(built, &path).doing("write in the cache").map(|()| path)
    }
}

#[derive(Debug, thiserror::Error)]
enum HelperError {
    #[error("coalmine builds its {0} with GCC or Clang, and found neither on PATH")]
    NoCompiler(&'static str),
    #[error("`{compiler}` cannot build coalmine's {helper}: {log}")]
    Build { compiler: String, helper: &'static str, log: BuildLog },
}
