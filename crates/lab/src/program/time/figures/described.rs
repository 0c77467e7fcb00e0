//! Figures that a user describes, by a regex or by a path into JSON.

use crate::program::time::figures::reading::{
    BadOutput, Reading, Readings, failed, json, number, picked, quantity,
};
use model::subject::reader::{FIGURE, Meaning, Pick, json_path};
use regex::{Match, Regex, RegexBuilder};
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
        let keys: Vec<_> =
            keys.filter_map(|name| Some((name, found.name(name)?.as_str()))).collect();
        // An optional group may be absent, as from a line that is only half drawn.
        for (name, figure) in
            figures.iter().filter_map(|(name, group)| Some((name, found.get((*group)?)?)))
        {
            check_whole(pattern, text, figure)?;
            let keys: Vec<_> =
                keys.iter().copied().chain(name.map(|name| (FIGURE, name))).collect();
            readings.push(Reading::new(
                &keys,
                quantity(meaning),
                number(figure.as_str()).map_err(failed),
            ));
        }
    }
    if readings.is_empty() {
        Err(BadOutput::NoMatch(pattern.to_owned()))
    } else {
        Ok(picked(readings, meaning.pick))
    }
}

/// Refuses a figure that is part of a longer number. A point or comma that the regex itself names is meant to end it.
fn check_whole(pattern: &str, text: &str, figure: Match<'_>) -> Result<(), BadOutput> {
    static NUMBER: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(\B-)?(\b\d{1,3}(,\d{3})+\b|\d+)(\.\d+)?([eE][-+]?\d+)?")
            .expect("tested to parse")
    });
    let start = text.floor_char_boundary(figure.start().saturating_sub(40));
    let around = &text[start..text.ceil_char_boundary(figure.end() + 40)];
    let (from, to) = (figure.start() - start, figure.end() - start);
    let is_longer = |number: &Match<'_>| {
        number.start() < to && from < number.end() && (number.start() < from || to < number.end())
    };
    let Some(number) = NUMBER.find_iter(around).find(is_longer) else { return Ok(()) };
    let left_out =
        [&around[number.start().min(from)..from], &around[to..number.end().max(to)]].concat();
    let is_meant = |mark: char| match mark {
        '.' => pattern.contains(r")\.") || pattern.contains(r"\.("),
        ',' => pattern.contains(','),
        '-' => pattern.contains("-("),
        other => other.is_ascii_digit(),
    };
    if left_out.chars().all(is_meant) && left_out.contains(['.', ',', '-']) {
        Ok(())
    } else {
        Err(BadOutput::CutShort {
            part: figure.as_str().to_owned(),
            whole: number.as_str().to_owned(),
        })
    }
}

/// A list of numbers holds the repeats of one figure.
pub fn at_path(path: &str, name: Option<&str>, meaning: &Meaning, text: &str) -> Readings {
    let roots: Vec<Value> = json(text).ok_or(BadOutput::OtherFormat("JSON"))??;
    let no_match = || BadOutput::NoMatch(path.to_owned());
    let query = json_path(path).map_err(|_| no_match())?;
    let is_one_figure = name.is_none()
        && (meaning.pick.is_some() || !path.contains(['*', '?', ':', ',']) && !path.contains(".."));
    let mut readings = Vec::new();
    for (root, node) in roots
        .iter()
        .flat_map(|root| query.query_located(root).into_iter().map(move |node| (root, node)))
    {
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
