//! Escapes and shortens users' text, for terminals, Markdown and spreadsheets.

/// One line with nothing that a terminal would obey or XML would refuse.
pub fn plain(text: &str) -> String {
    text.chars().map(|c| if is_unsafe(c) { ' ' } else { c }).collect()
}

fn is_unsafe(c: char) -> bool {
    c.is_control() || matches!(c, '\u{fffe}' | '\u{ffff}')
}

/// A paragraph for a terminal. Lines break only at spaces, so that names and flags stay whole.
pub fn wrapped(text: &str, later_indent: &str) -> String {
    let options = textwrap::Options::new(100)
        .word_splitter(textwrap::WordSplitter::NoHyphenation)
        .subsequent_indent(later_indent);
    textwrap::fill(&plain(text), options) + "\n"
}

/// At most `most` characters, ending in an ellipsis if some were cut.
pub fn shortened(text: &str, most: usize) -> String {
    if text.chars().count() > most {
        text.chars().take(most.saturating_sub(1)).chain(['…']).collect()
    } else {
        text.to_owned()
    }
}

pub fn markdown(text: &str) -> String {
    let mut escaped = String::new();
    for c in plain(text).chars() {
        if "\\`*_[]<>|&~#@$".contains(c) {
            escaped.push('\\');
        }
        escaped.push(c);
    }
    escaped
}

/// A spreadsheet reads a cell that starts with one of these as a formula, unless `'` comes first.
pub fn spreadsheet(text: &str) -> String {
    if text.trim_start().starts_with(['=', '+', '-', '@']) {
        format!("'{text}")
    } else {
        text.to_owned()
    }
}
