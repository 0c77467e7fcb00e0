//! The C that is compiled: rendered points, each with its timing loop, in one translation unit.

use crate::runtime::{self, piece};
use crate::toolchain::tool::Tool;
use crate::{Built, Result};
use machine_code::x86;
use model::input::InputError;
use model::subject::generator::Generator;
use model::subject::param::Point;
use model::sweep::Harness;
use sha2::{Digest, Sha256};

const PRELUDE: &str = piece!("", "prelude.h").1;
const LOOP: &str = piece!("", "loop.c").1;

/// The main program of every measured executable.
pub fn runner_source() -> String {
    runtime::with_headers(piece!("", "runner.c").1, &runtime::x86::HEADERS)
}

/// Raise this with any change to layouts or timing that could move a result. `resume` will not mix
/// chunks from both sides of it.
const METHOD_VERSION: u32 = 2;

pub fn harness() -> Harness {
    harness_of(
        METHOD_VERSION,
        &[("prelude.h", PRELUDE), ("loop.c", LOOP), ("runner.c", &runner_source())],
    )
}

pub(crate) fn harness_of(method_version: u32, sources: &[(&str, &str)]) -> Harness {
    let sources = [sources, &crate::toolchain::pieces::all()].concat();
    let digest = Sha256::digest(format!("{method_version}{sources:?}"));
    Harness {
        coalmine_version: env!("CARGO_PKG_VERSION").to_owned(),
        digest: format!("{digest:.16x}"),
        sources: sources
            .iter()
            .map(|(name, text)| ((*name).to_owned(), (*text).to_owned()))
            .collect(),
    }
}

pub fn subject_name(point: u32) -> String {
    format!("subject_{point}")
}

/// One point's part of a translation unit.
#[derive(Clone, Debug)]
pub struct Source {
    pub point: u32,
    pub text: String,
}

impl Source {
    pub fn render(generator: &Generator, number: u32, point: &Point) -> Result<Self, InputError> {
        let subject = subject_name(number);
        let rendered = generator.render(point, &subject)?;
        let setup = if rendered.has_setup { format!("{subject}_setup") } else { subject.clone() };
        let timing_loop = LOOP
            .replace("@subject@", &subject)
            .replace("@setup@", &setup)
            .replace("@call@", &rendered.call);
        // Errors then name the generator's own lines, or say that they are lines of its output.
        let file: String = generator
            .name
            .chars()
            .map(|c| if "\"\\".contains(c) || c.is_control() { '_' } else { c })
            .collect();
        let form = if generator.keeps_lines() { "" } else { " (expanded)" };
        let text = format!(
            "#line 1 \"{file}{form}\"\n{}\n#line 1 \"the timing loop\"{timing_loop}",
            rendered.body
        );
        Ok(Self { point: number, text })
    }
}

pub fn text(sources: &[&Source]) -> String {
    std::iter::once(PRELUDE).chain(sources.iter().map(|source| source.text.as_str())).collect()
}

/// The harness's own C is the same under every profile, but for the ABI.
pub fn harness_cflags(is_32_bit: bool, has_safe_stack: bool, is_windows: bool) -> Vec<String> {
    let always = ["-O1", "-fPIE", "-fno-stack-protector"];
    let optional = [
        is_32_bit.then_some(x86::FLAG_32_BIT),
        has_safe_stack.then_some("-DCOALMINE_SAFE_STACK"),
        is_windows.then_some("-DCOALMINE_WINDOWS"),
    ];
    always.into_iter().chain(optional.into_iter().flatten()).map(String::from).collect()
}

/// Compiles the main program of measured executables, once for all recipes that can share it.
pub fn compile_runner(tool: &Tool<'_>) -> Result<Built<String>> {
    let cflags = &tool.recipe.harness_cflags;
    let key = format!("runner {:?} {cflags:?}", tool.compiler.command);
    tool.scratch_dir.once(key, || tool.compile_own(cflags, &runner_source()))
}
