//! One side of an explanation, compiled and ready to be linked in any layout.

use crate::generator::compile::Unit;
use crate::generator::link::Copies;
use crate::generator::{compile, link};
use crate::harness::runner::{Failure, Runner};
use crate::harness::unit::Source;
use crate::harness::{layout, unit};
use crate::os::scratch_dir::ScratchDir;
use crate::toolchain::tool::Tool;
use crate::{Built, Error, Result};
use machine_code::elf::ObjectFile;
use model::jobs::explain::Side;
use model::seed::Seed;
use model::sweep::build::{Build, Compiler};
use std::time::Duration;

/// One point under a profile and its baseline.
pub struct Case<'a> {
    pub source: &'a Source,
    pub compiler: &'a Compiler,
    pub baseline: &'a Build,
    pub protected: &'a Build,
    pub timeout: Duration,
    pub seed: Seed,
}

/// One side's code, ready to be linked.
pub struct BuiltSide<'a> {
    pub tool: Tool<'a>,
    harness: String,
    pub unit: Unit,
    pub copies: Copies,
    pub side: Side,
    timeout: Duration,
}

/// A build that fails here ends the job, as the sweep built the same variant before.
pub fn needed<T>(built: Built<T>) -> Result<T> {
    built.map_err(Error::failed)
}

/// A run that fails ends the job too.
pub fn ran<T>(ran: Result<T, Failure>) -> Result<T> {
    ran.map_err(Error::failed)
}

#[derive(Debug, thiserror::Error)]
#[error("`{0}` is unsupported")]
struct UnsupportedProfile(String);

impl<'a> BuiltSide<'a> {
    pub fn build(case: &Case<'a>, build: &'a Build, scratch_dir: &'a ScratchDir) -> Result<Self> {
        let recipe = build
            .recipe()
            .ok_or_else(|| Error::failed(UnsupportedProfile(build.profile.clone())))?;
        let tool = Tool { compiler: case.compiler, recipe, scratch_dir };
        let mut compiled = compile::compile_all(&[(tool, vec![case.source], None)])?.remove(0);
        needed(compiled.code.remove(&case.source.point).expect("it was compiled"))?;
        Self::of(case, tool, build, compiled.units.remove(0))
    }

    pub fn of(case: &Case<'_>, tool: Tool<'a>, build: &Build, unit: Unit) -> Result<Self> {
        let bytes = needed(tool.scratch_dir.read(&unit.object))?;
        let object = ObjectFile::parse(&bytes).map_err(Error::failed)?;
        let function =
            object.function(&unit::subject_name(case.source.point)).expect("it was inspected");
        Ok(Self {
            side: machine_code::x86::side(&object, function),
            copies: needed(Copies::prepare(&tool, std::slice::from_ref(&unit), build.opt)?)?,
            harness: needed(unit::compile_runner(&tool)?)?,
            tool,
            unit,
            timeout: case.timeout,
        })
    }

    pub fn object(&self) -> Result<Vec<u8>> {
        needed(self.tool.scratch_dir.read(&self.unit.object))
    }

    pub fn link(&self, layouts: &[layout::Layout]) -> Result<link::Executable> {
        needed(self.copies.link(&self.tool, &self.harness, layouts)?)
    }

    pub fn runner<'b>(&'b self, executable: &'b link::Executable) -> Runner<'b> {
        Runner::new(
            self.tool.scratch_dir,
            &executable.name,
            executable.entries,
            self.tool.recipe,
            self.timeout,
        )
    }

    /// A program in any one layout.
    pub fn program(&self) -> Result<link::Executable> {
        self.link(&[layout::Layout::default()])
    }
}
