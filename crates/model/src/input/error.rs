//! Bad input: where it is, what is wrong and the way out.

use crate::limits;
use std::fmt;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub struct InputError {
    pub file: Option<String>,
    pub line: Option<usize>,
    /// The spec's field, as a dotted path such as `params.n` or `profiles.2`.
    pub field: Option<String>,
    pub message: String,
}

impl InputError {
    pub fn new(message: impl Into<String>) -> Self {
        Self { file: None, line: None, field: None, message: with_short_quotes(&message.into()) }
    }

    pub fn field(field: impl Into<String>, message: impl Into<String>) -> Self {
        Self { field: Some(field.into()), ..Self::new(message) }
    }

    /// The same error, blamed on this field.
    pub fn in_field(self, field: impl Into<String>) -> Self {
        Self { field: Some(field.into()), ..self }
    }

    /// The same error, in a document that holds the faulty part under `key`.
    pub fn under(self, key: &str) -> Self {
        Self { field: self.field.map(|field| format!("{key}.{field}")), ..self }
    }

    pub fn at(self, file: &str, line: Option<usize>) -> Self {
        Self { file: Some(file.to_owned()), line, ..self }
    }
}

/// Cuts the middle out of any very long text that a message repeats between backticks or quotes.
fn with_short_quotes(message: &str) -> String {
    const KEPT: usize = 120;
    let mut shortened = String::new();
    for (index, part) in message.split_inclusive(['`', '"']).enumerate() {
        let letters: Vec<_> = part.chars().collect();
        let is_quoted = index % 2 == 1;
        if is_quoted && letters.len() > 3 * KEPT && !part.contains('\n') {
            shortened.extend(&letters[..KEPT]);
            shortened.push('…');
            shortened.extend(&letters[letters.len() - KEPT / 4..]);
        } else {
            shortened.push_str(part);
        }
    }
    shortened
}

impl fmt::Display for InputError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.file, self.line) {
            (Some(file), Some(line)) => write!(f, "{file}:{line}: ")?,
            (Some(file), None) => write!(f, "{file}: ")?,
            (None, _) => {}
        }
        f.write_str(&self.message)
    }
}

/// Says that `name` is not a known `kind`, and offers the nearest name that is, or all of them.
pub fn unknown<'a>(kind: &str, name: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let known: Vec<&str> = known.into_iter().collect();
    match nearest(name, known.iter().copied()) {
        _ if known.is_empty() => format!("unknown {kind} `{name}`; there are none, so remove it"),
        Some(nearest) => format!("unknown {kind} `{name}`; did you mean `{nearest}`?"),
        None => format!("unknown {kind} `{name}`; choose from {}", known.join(", ")),
    }
}

/// The known name that may have been meant.
pub fn nearest<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let typed: String = name.to_lowercase().chars().take(100).collect();
    let (distance, nearest) = known
        .into_iter()
        .map(|other| (strsim::osa_distance(&typed, &other.to_lowercase()), other))
        .min_by_key(|(distance, _)| *distance)?;
    (distance <= (typed.len() / 3).max(2)).then_some(nearest)
}

/// The text of a spec or generator file.
pub fn text(file: &str, bytes: &[u8]) -> Result<String, InputError> {
    if bytes.len() as u64 > limits::SPEC.0 {
        let message = format!(
            "the file is larger than the limit of {}; write long lists as ranges",
            limits::SPEC
        );
        return Err(InputError::new(message).at(file, None));
    }
    let (text, _, malformed) = encoding_rs::UTF_8.decode(bytes);
    if malformed || text.contains('\0') {
        let line = text.find(['\u{fffd}', '\0']).map(|offset| line_at(&text, offset));
        return Err(
            InputError::new("this is not UTF-8 text; save the file as UTF-8").at(file, line)
        );
    }
    Ok(text.replace("\r\n", "\n").replace('\r', "\n"))
}

/// The line, counted from 1, that holds a byte offset.
pub fn line_at(text: &str, offset: usize) -> usize {
    1 + text.bytes().take(offset).filter(|&byte| byte == b'\n').count()
}
