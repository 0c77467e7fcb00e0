//! Keeps the object files of coalmine's own C between runs, as every chunk needs the same ones.

use crate::os::answers::Answers;
use crate::os::host;
use crate::os::scratch_dir::ScratchDir;
use crate::{Built, Result};
use machine_code::elf::ObjectFile;
use model::sweep::build::Compiler;
use std::fmt::Debug;

/// Gives the name of the object that `compile` makes, or made before. `input` is its flags and all
/// its text, so it must not include a header that a user could edit.
pub fn object(
    compiler: &Compiler,
    input: &impl Debug,
    scratch_dir: &ScratchDir,
    compile: impl FnOnce() -> Result<Built<String>>,
) -> Result<Built<String>> {
    let Compiler { command, version, digest, .. } = compiler;
    let objects = Answers::under(&("objects", command, version, digest, host::processor()));
    if let Some(bytes) =
        objects.recall_bytes(input).filter(|bytes| ObjectFile::parse(bytes).is_ok())
    {
        return scratch_dir.write("unit", ".o", bytes).map(Ok);
    }
    let made = compile()?;
    if let Some(bytes) = made.as_ref().ok().and_then(|name| scratch_dir.read(name).ok()) {
        objects.keep_bytes(input, &bytes);
    }
    Ok(made)
}

/// Has `link` make an executable, unless the same link was done before and printed nothing.
#[cfg(feature = "testing")]
pub fn executable(
    compiler: &Compiler,
    recipe: &model::sweep::build::Recipe,
    objects: &[String],
    name: &str,
    scratch_dir: &ScratchDir,
    link: impl FnOnce() -> Result<Built<String>>,
) -> Result<Built<String>> {
    use crate::os::cache;
    let contents: Vec<String> = objects
        .iter()
        .map(|object| model::digest::digest(&scratch_dir.read(object).unwrap_or_default()))
        .collect();
    let key = cache::key(format!("{:?}", (compiler, &recipe.cflags, &recipe.ldflags, contents)));
    let folder = cache::tool_entry(&key)?;
    let kept = folder.join("executable");
    if std::fs::hard_link(&kept, scratch_dir.path(name)).is_ok() {
        return Ok(Ok(String::new()));
    }
    let linked = link()?;
    if linked.as_ref().is_ok_and(String::is_empty) {
        let _ =
            std::fs::create_dir_all(folder).and(std::fs::hard_link(scratch_dir.path(name), kept));
    }
    Ok(linked)
}
