//! The C that is compiled: rendered points, each with its timing loop, in one translation unit.

use model::generator::Generator;
use model::input::InputError;
use model::job::Harness;
use model::param::Point;
use sha2::{Digest, Sha256};

const PRELUDE: &str = include_str!("../runtime/prelude.h");
const LOOP: &str = include_str!("../runtime/loop.c");
pub(crate) const RUNNER: &str = include_str!("../runtime/runner.c");

/// Raise this with any change to layouts or timing that could move a result. `resume` will not mix
/// chunks from both sides of it.
const METHOD_VERSION: u32 = 1;

pub fn harness() -> Harness {
    harness_of(METHOD_VERSION, &[("prelude.h", PRELUDE), ("loop.c", LOOP), ("runner.c", RUNNER)])
}

pub(crate) fn harness_of(method_version: u32, sources: &[(&str, &str)]) -> Harness {
    let sources = [sources, &crate::pieces::all()].concat();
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
