//! Puts an error in the terms of a page, which has fields where a spec has keys and a command has flags.

use crate::problem::Problem;

impl Problem {
    /// For showing beside the field that it is about.
    pub(super) fn beside_its_field(self) -> Self {
        let mut clauses = self.detail.split("; ");
        let fault = clauses.next().unwrap_or_default();
        let key = self.field.as_ref().map(|field| format!("`{field}` "));
        let fault = match key.and_then(|key| fault.strip_prefix(&key)) {
            Some(rest) => format!("this {rest}"),
            None => fault.to_owned(),
        };
        let advice = clauses.filter(|advice| !names_a_flag(advice));
        let detail = std::iter::once(&*fault).chain(advice).collect::<Vec<_>>().join("; ");
        Self { detail: detail.into(), ..self }
    }
}

fn names_a_flag(advice: &str) -> bool {
    advice.split([' ', '(']).any(|word| word.starts_with("--") && !word.starts_with("--allow-code"))
}
