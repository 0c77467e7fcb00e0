//! What the form holds, and how a post changes it.

use super::edit::Edit;
use super::fields::{self, Errors, PROGRAM, with_line};
use super::subject;
use super::text::{SPEC, SpecText};
use crate::pairs::Pairs;
use model::input::document::{Document, Syntax};
use model::input::{self, InputError};
use model::subject::generator::Generator;

pub struct Form {
    /// What each field shows.
    pub values: Pairs,
    /// The spec that the fields show. Its field has other text while that is not valid TOML.
    pub(super) spec: SpecText,
    /// The keys of other subjects, which come back when their subject is chosen again.
    aside: SpecText,
    /// What was typed and could not go into the spec, by its field.
    pub(super) refused: Errors,
}

impl Form {
    /// Takes a spec's TOML.
    pub fn of(text: &str) -> Self {
        let spec = SpecText::parse(text).unwrap_or_default();
        Self::showing(spec, SpecText::default(), Errors::new())
    }

    fn showing(spec: SpecText, aside: SpecText, refused: Errors) -> Self {
        let mut values = fields::values(&spec);
        values.push(SPEC, &spec);
        Self { values, spec, aside, refused }
    }

    /// `may_read_files` lets it look into a program's folder, to fill in the build.
    pub fn read(posted: &Pairs, may_read_files: bool) -> Self {
        let typed = Pairs(
            posted
                .0
                .iter()
                .map(|(name, value)| (name.clone(), value.replace("\r\n", "\n")))
                .collect(),
        );
        let base = SpecText::parse(typed.get("base")).unwrap_or_default();
        let mut aside = SpecText::parse(typed.get("aside")).unwrap_or_default();
        let mut spec = match SpecText::parse(typed.get(SPEC)) {
            Ok(spec) => spec,
            // The fields' edits wait until the text is mended.
            Err(error) => {
                let refused = [(SPEC.to_owned(), with_line(error.line, &error.message))].into();
                return Self { values: typed, spec: base, aside, refused };
            }
        };
        let mut edit = Edit::new(&mut spec, fields::values(&base), &typed);
        subject::switch(&mut edit, &mut aside);
        edit.apply_fields();
        if may_read_files {
            subject::fill_in_build(&mut edit);
        }
        subject::drop_outdated_name(&mut edit);
        let refused = edit.refused;
        let mut form = Self::showing(spec, aside, refused);
        for field in form.refused.keys() {
            form.values.0.retain(|(name, _)| name != field);
            form.values.push(field, typed.get(field));
        }
        form
    }

    pub fn base(&self) -> String {
        self.spec.to_string()
    }

    pub fn aside(&self) -> String {
        self.aside.to_string()
    }

    pub fn is_program(&self) -> bool {
        self.values.has("generator", PROGRAM)
    }

    /// The names of a suite's programs, which have no fields of their own.
    pub fn suite(&self) -> Vec<String> {
        let listed = (0..self.spec.count(&["program"]))
            .map(|index| self.spec.text(&["program", &index.to_string(), "name"]));
        listed.collect()
    }

    pub fn generator(&self) -> Option<Generator> {
        fields::generator(&self.spec)
    }

    /// Those of the generator, and any others that the spec has.
    pub fn param_names(&self) -> Vec<String> {
        fields::param_names(&self.spec)
    }

    pub fn own_profiles(&self) -> Vec<String> {
        self.spec.keys(&["profile"])
    }

    pub fn benchmark_count(&self) -> usize {
        self.spec.count(&fields::BENCHMARKS)
    }

    pub(super) fn document(&self) -> Result<Document, InputError> {
        Document::parse(SPEC, &input::text(SPEC, self.base().as_bytes())?, Syntax::Toml)
    }
}
