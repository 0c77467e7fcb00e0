//! What a sweep measures, with the facts that only that kind of sweep has.

use crate::input::InputError;
use crate::subject::generator::Generator;
use crate::sweep::revision::Revision;
use crate::sweep::runs::Survey;
use crate::sweep::source::Source;

#[derive(Clone, Debug, PartialEq)]
pub enum Subject {
    Generator(GeneratorSubject),
    /// The programs of the spec. A single program is a suite of one.
    Programs(ProgramSubject),
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct GeneratorSubject {
    pub name: String,
    /// The C template.
    pub source: String,
    /// The parameter that curves run along.
    pub swept: Option<String>,
    /// How many values the swept parameter has.
    pub curve_points: u32,
    /// The other parameters that take several values.
    pub varied: Vec<String>,
}

impl GeneratorSubject {
    pub fn parse(&self) -> Result<Generator, InputError> {
        Generator::parse(&self.name, &self.source)
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct ProgramSubject {
    /// One for each program, once they have been copied.
    pub sources: Vec<Source>,
    /// The git revision that the program is compared with.
    pub revision: Option<Revision>,
    /// What the first chunk found. Until then each benchmark counts as one point.
    pub survey: Option<Survey>,
}
