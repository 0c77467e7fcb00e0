//! Optimisation levels.

use crate::input::document::Field;
use crate::input::fields::title;
use crate::input::{InputError, unknown};
use serde::{Deserialize, Serialize};
use strum::{Display, EnumString, VariantNames};
use utoipa::ToSchema;

/// An optimisation level.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Hash,
    Serialize,
    Deserialize,
    ToSchema,
    Display,
    EnumString,
    VariantNames,
)]
#[strum(ascii_case_insensitive)]
pub enum Opt {
    O0,
    O1,
    O2,
    O3,
    Os,
    Oz,
    Og,
    Ofast,
    /// Whatever a program's build asks for.
    #[serde(rename = "own")]
    #[strum(serialize = "own")]
    Own,
}

impl Opt {
    pub fn flag(self) -> Option<String> {
        (self != Self::Own).then(|| format!("-{self}"))
    }

    /// A compiler at this level, as in `gcc -O2`.
    pub fn with(self, compiler: &str) -> String {
        self.flag().map_or(compiler.to_owned(), |flag| format!("{compiler} {flag}"))
    }

    /// Takes `O2`, `-O2`, `o2` and `2` alike.
    pub fn parse(text: &str) -> Result<Self, InputError> {
        let bare = text.trim().trim_start_matches('-');
        bare.parse().or_else(|_| format!("O{bare}").parse()).map_err(|_| {
            InputError::new(unknown("optimisation level", bare, Self::VARIANTS.iter().copied()))
        })
    }
}

pub(crate) fn opt(field: &Field<'_>) -> Result<Opt, InputError> {
    Opt::parse(&title(field)?).map_err(|error| field.error(error.message))
}
