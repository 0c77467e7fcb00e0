//! Figures that a user describes, by a regex or by a path into JSON.

use crate::program::time::figures::reading::{
    BadOutput, Reading, Readings, failed, json, number, picked, quantity,
};
use model::subject::reader::{FIGURE, Meaning, Pick, json_path};
use regex::{Captures, Match, Regex, RegexBuilder};
use serde_json::Value;
use std::sync::LazyLock;

pub fn pattern(pattern: &str, values: &[String], meaning: &Meaning, text: &str) -> Readings {
    let regex = RegexBuilder::new(pattern)
        .multi_line(true)
        .crlf(true)
        .build()
        .map_err(BadOutput::Pattern)?;
    let group = |wanted| {
        regex.capture_names().skip(1).position(|name| name == wanted).map(|place| place + 1)
    };
    let figures = match values {
        [] => vec![(None, group(Some("value")).or(group(None)))],
        _ => values.iter().map(|name| (Some(name.as_str()), group(Some(name)))).collect(),
    };
    let is_key = |name: &&str| *name != "value" && !values.iter().any(|value| value == name);
    let mut readings = Vec::new();
    for found in regex.captures_iter(text) {
        let keys = regex.capture_names().flatten().filter(is_key);
        let keys = Vec::from_iter(keys.filter_map(|name| Some((name, found.name(name)?.as_str()))));
        // An optional group may be absent, as from a line that is only half drawn.
        for (name, figure) in
            figures.iter().filter_map(|(name, group)| Some((name, found.get((*group)?)?)))
        {
            check_whole(text, &found, figure)?;
            let keys = Vec::from_iter(keys.iter().copied().chain(name.map(|name| (FIGURE, name))));
            readings.push(Reading::new(
                &keys,
                quantity(meaning),
                number(figure.as_str()).map_err(failed),
            ));
        }
    }
    match readings.is_empty() {
        true => Err(BadOutput::NoMatch(pattern.to_owned())),
        false => Ok(picked(readings, meaning.pick)),
    }
}

/// Refuses a figure that is part of a longer number, unless the regex itself goes on to take the rest.
fn check_whole(text: &str, found: &Captures<'_>, figure: Match<'_>) -> Result<(), BadOutput> {
    static FRONT: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(\d*\.?\d+[eE][-+]?|\d+\.)$").expect("tested to parse"));
    static BACK: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"^(\.\d+)?([eE][-+]?\d+)?").expect("tested to parse"));
    let whole = found.get(0).expect("it matched");
    let before = &text[text.floor_char_boundary(figure.start().saturating_sub(40))..figure.start()];
    let front = FRONT.find(before).filter(|_| whole.start() == figure.start());
    let back = BACK
        .find(&text[figure.end()..])
        .filter(|back| whole.end() == figure.end() && !back.is_empty());
    let [front, back] = [front, back].map(|part| part.map_or("", |part| part.as_str()));
    match (front, figure.as_str(), back) {
        ("", _, "") => Ok(()),
        (_, part, _) => {
            Err(BadOutput::CutShort { part: part.to_owned(), whole: [front, part, back].concat() })
        }
    }
}

/// A list of numbers holds the repeats of one figure.
pub fn at_path(path: &str, name: Option<&str>, meaning: &Meaning, text: &str) -> Readings {
    let root: Value = json(text).ok_or(BadOutput::OtherFormat("JSON"))??;
    let no_match = || BadOutput::NoMatch(path.to_owned());
    let found = json_path(path).map_err(|_| no_match())?.query_located(&root);
    let is_one_figure = name.is_none()
        && (meaning.pick.is_some() || !path.contains(['*', '?', ':', ',']) && found.len() == 1);
    let mut readings = Vec::new();
    for node in found.iter() {
        let place = node.location().to_json_pointer();
        // The nearest object above it that has the field names it.
        let mut above =
            place.rmatch_indices('/').filter_map(|(end, _)| root.pointer(&place[..end]));
        let case = match name.and_then(|name| above.find_map(|object| object.get(name))) {
            Some(Value::String(text)) => text.clone(),
            Some(other) => other.to_string(),
            None => place.trim_start_matches('/').to_owned(),
        };
        let keys: &[_] = if is_one_figure { &[] } else { &[("case", case.as_str())] };
        let reading = |value: &Value| {
            let figure = value.as_f64().or_else(|| number(value.as_str()?).ok());
            Reading::new(
                keys,
                quantity(meaning),
                figure.ok_or_else(|| failed(format!("{case} is {value}, which is no number"))),
            )
        };
        match node.node().as_array().filter(|list| !list.is_empty()) {
            Some(list) => readings.extend(picked(
                list.iter().map(reading).collect(),
                meaning.pick.or(Some(Pick::Median)),
            )),
            None => readings.push(reading(node.node())),
        }
    }
    if readings.is_empty() { Err(no_match()) } else { Ok(picked(readings, meaning.pick)) }
}
