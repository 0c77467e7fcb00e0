//! Makes the spec for a command that is typed in a project's folder.

use crate::args::SpecArgs;
use crate::output::say;
use crate::progress::WAITING;
use crate::signals;
use lab::program::build::fetch;
use lab::program::build::systems::{self, NoSystem};
use model::input::InputError;
use model::input::document::{Data, Document, Syntax};
use model::subject::program::{is_sound_package, is_url, package_of};
use std::path::{Path, PathBuf};

/// Says which build it chose, if the flags give none.
pub fn document(args: &SpecArgs, source: &Path) -> Result<Document, InputError> {
    let is_packed = fetch::is_packed(&source.to_string_lossy());
    let found = if is_packed {
        Some(source.to_owned())
    } else {
        source.canonicalize().ok().filter(|source| source.is_dir())
    };
    let source = found.ok_or_else(|| {
        InputError::new(format!(
            "there is no folder {}; give --source the one that holds the source",
            source.display()
        ))
    })?;
    let command = line(&args.command, &source, args.server_command.is_some());
    let server = args.server_command.as_ref().map(|server| in_copy(server, &source));
    let mut document = Document::empty();

    document.set(&["program", "source"], Data::Text(source.to_string_lossy().into_owned()));
    if let Some(build) = &args.build {
        document.set(&["program", "build"], Data::Text(in_copy(build, &source)));
    } else {
        let folder = if is_packed { unpacked(&source.to_string_lossy())? } else { source.clone() };
        let system = systems::recognise(
            &folder,
            server.as_ref().unwrap_or(&command),
            args.against.is_some(),
        )
        .map_err(|why| {
            let why = match why {
                NoSystem::NotFound(_) => NoSystem::NotFound(source.display().to_string()),
                other => other,
            };
            InputError::new(why.to_string())
        })?;
        say(format!(
            "Found {}. Each build runs this in a copy of the source: {}",
            system.name, system.command
        ));
        document.set(&["program", "build"], Data::Text(system.command.to_owned()));
        document.set(&["program", "optimise"], Data::Bool(true));
    }
    document.set(
        &["program", "benchmark", "name"],
        Data::Text(name(server.as_ref().unwrap_or(&command))),
    );
    if let Some(server) = server {
        document.set(&["program", "benchmark", "server"], Data::Text(server));
    }
    document.set(&["program", "benchmark", "command"], Data::Text(command));
    match &args.read {
        Some(reader) => document.set(&["program", "benchmark", "read"], reader_of(reader)?),
        None => document.set(&["program", "benchmark", "output_may_vary"], Data::Bool(true)),
    }
    Ok(document)
}

/// The folder in the cache that an archive or a package is unpacked in.
fn unpacked(source: &str) -> Result<PathBuf, InputError> {
    if is_url(source) {
        let message = "an archive that is downloaded needs its checksum; give `source` and `sha256` in a spec";
        return Err(InputError::new(message));
    }
    if !package_of(source).is_none_or(is_sound_package) {
        return Err(InputError::new("a package is named as `deb:NAME` or `deb:NAME=VERSION`"));
    }
    say(format!("Unpacking {source}, to see how it is built."));
    fetch::look_inside(source, &signals::flag(), || say(WAITING))
        .map_err(|why| InputError::new(why.to_string()))
}

/// The words as a line for `sh`. One word with a space in it is such a line already, as for `versus`.
fn line(words: &[String], source: &Path, has_server: bool) -> String {
    let quote = if has_server { quoted_around_port } else { quoted };
    match words {
        [only] if only.contains(' ') && !source.join(only).exists() => in_copy(only, source),
        _ => words.iter().map(|word| quote(&in_copy(word, source))).collect::<Vec<_>>().join(" "),
    }
}

/// Makes each path into the source lead into a build's copy instead.
fn in_copy(text: &str, source: &Path) -> String {
    let source = source.to_string_lossy();
    let mut text = text.to_owned();
    for start in text.rmatch_indices(&*source).map(|(start, _)| start).collect::<Vec<_>>() {
        let (before, after) = (&text[..start], &text[start + source.len()..]);
        if is_border(before.chars().next_back())
            && (after.starts_with('/') || is_border(after.chars().next()))
        {
            text.replace_range(start..start + source.len(), ".");
        }
    }
    text
}

/// The name of its program.
fn name(command: &str) -> String {
    let words = shell_words::split(command).unwrap_or_default();
    let program =
        words.iter().find(|word| !word.contains('=')).and_then(|word| Path::new(word).file_name());
    program
        .map_or("benchmark".to_owned(), |name| report::text::shortened(&name.to_string_lossy(), 60))
}

fn reader_of(typed: &str) -> Result<Data, InputError> {
    if !typed.trim_start().starts_with('{') {
        return Ok(Data::Text(typed.to_owned()));
    }
    let table = Document::parse("--read", &format!("read = {typed}"), Syntax::Toml)?;
    Ok(table.root().get("read").expect("it was just written").node.data.clone())
}

/// Leaves `$PORT` to the shell, as the port is known only when the command runs.
fn quoted_around_port(word: &str) -> String {
    let port = regex::Regex::new(r"\$PORT\b|\$\{PORT\}").expect("tested to parse");
    let parts =
        port.split(word).map(|part| if part.is_empty() { String::new() } else { quoted(part) });
    if word.is_empty() { quoted(word) } else { parts.collect::<Vec<_>>().join("${PORT}") }
}

/// A word of a command, quoted for the shell.
fn quoted(word: &str) -> String {
    match word.split_once('=') {
        // Quoted whole, a variable before the command would be taken for the command.
        Some((name, value))
            if name.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c)) =>
        {
            format!("{name}={}", shell_words::quote(value))
        }
        _ => shell_words::quote(word).into_owned(),
    }
}

/// Whether a path in a command ends at this character. `None` is an end of the command.
fn is_border(next: Option<char>) -> bool {
    next.is_none_or(|c| c.is_whitespace() || "='\":;&|<>()".contains(c))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_servers_client_has_its_port_left_to_the_shell() {
        let words = ["get", "a b:$PORT/", "$PORTS", "${PORT}1", ""].map(String::from);
        let lines = [false, true].map(|has_server| line(&words, Path::new("/source"), has_server));
        assert_eq!(lines[0], "get 'a b:$PORT/' '$PORTS' '${PORT}1' ''");
        assert_eq!(lines[1], "get 'a b:'${PORT}/ '$PORTS' ${PORT}1 ''");
    }
}
