//! Everything that decides what one build produces, and the cache key made from it.

use crate::os::cache;
use crate::program::build::build_mode::BuildMode;
use crate::program::version::METHOD_VERSION;
use crate::runtime::{self, Piece};
use crate::toolchain::pieces;
use model::subject::program::Program;
use model::sweep::build::{Compiler, Recipe};
use std::collections::BTreeMap;

#[derive(Clone, Copy)]
pub struct BuildPlan<'a> {
    pub snapshot: &'a str,
    pub program: &'a Program,
    pub compiler: &'a Compiler,
    pub recipe: &'a Recipe,
    pub mode: BuildMode,
}

/// The edits and flags that exempt parts of a source from a protection. Paths are relative to its top.
#[derive(Default, serde::Serialize, serde::Deserialize)]
pub struct Changes {
    pub files: BTreeMap<String, Vec<u8>>,
    pub file_flags: BTreeMap<String, Vec<String>>,
}

impl BuildPlan<'_> {
    /// The runtime pieces that the build must link.
    pub(super) fn pieces(&self) -> Vec<Piece> {
        let mut needed = Vec::new();
        if self.recipe.cflags.iter().any(|flag| flag == "-mstack-protector-guard=global") {
            needed.push(pieces::GLOBAL_GUARD);
        }
        if self.mode == BuildMode::Counting {
            needed.push(runtime::x86::CALL_COUNTER);
        }
        needed.extend(pieces::of(self.recipe));
        needed
    }

    /// Whether the cache has a finished build for this plan. It may still be out of date.
    pub fn is_built(&self) -> bool {
        cache::entry(&self.key()).is_ok_and(|folder| folder.join("manifest.json").exists())
    }

    /// Changes with anything that could change what is built.
    pub fn key(&self) -> String {
        let Self { snapshot, program, compiler, recipe, .. } = self;
        let tools =
            (&compiler.command, &compiler.version, &compiler.digest, std::env::var_os("PATH"));
        let inputs = (
            METHOD_VERSION,
            snapshot,
            &program.build,
            (program.optimise, program.against.is_some()),
            &program.files,
            tools,
            &recipe.cflags,
            &recipe.ldflags,
            (&recipe.exempt, self.mode),
            self.pieces(),
        );
        cache::key(format!("{inputs:?}"))
    }
}
