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
    let figures = match values {
        [] => vec![(None, group_index(&regex, Some("value")).or(group_index(&regex, None)))],
        _ => values
            .iter()
            .map(|name| (Some(name.as_str()), group_index(&regex, Some(name))))
            .collect(),
    };
    let mut readings = Vec::new();
    for found in regex.captures_iter(text) {
        let keys = regex
            .capture_names()
            .flatten()
            .filter(|name| *name != "value" && !values.iter().any(|value| value == name));
        let keys: Vec<_> =
            keys.filter_map(|name| Some((name, found.name(name)?.as_str()))).collect();
        // An optional group may be absent, as from a line that is only half drawn.
        for (name, figure) in
            figures.iter().filter_map(|(name, group)| Some((name, found.get((*group)?)?)))
        {
            check_whole(pattern, text, figure)?;
            let keys: Vec<_> =
                keys.iter().copied().chain(name.map(|name| (FIGURE, name))).collect();
            let reading =
                Reading::new(&keys, quantity(meaning), number(figure.as_str()).map_err(failed));
            // Any other figure may be an exact count.
            let is_rounded = reading.quantity.metric != "cost";
            readings.push(Reading {
                step_pct: if is_rounded { step_pct(figure.as_str()) } else { None },
                ..reading
            });
        }
    }
    if readings.is_empty() {
        Err(BadOutput::NoMatch(pattern.to_owned()))
    } else {
        Ok(picked(readings, meaning.pick))
    }
}

/// The last digit of a printed number, in percent of the number.
fn step_pct(number: &str) -> Option<f64> {
    let digits: String =
        number.split(['e', 'E']).next()?.matches(|c: char| c.is_ascii_digit()).collect();
    Some(100.0 / digits.parse::<f64>().ok()?.max(1.0))
}

/// The number of the first group with this name, or with no name.
fn group_index(regex: &Regex, wanted: Option<&str>) -> Option<usize> {
    regex.capture_names().skip(1).position(|name| name == wanted).map(|index| index + 1)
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
    let longer = NUMBER.find_iter(around).find(|number| {
        number.start() < to && from < number.end() && (number.start() < from || to < number.end())
    });
    let Some(number) = longer else { return Ok(()) };
    let left_out =
        [&around[number.start().min(from)..from], &around[to..number.end().max(to)]].concat();
    let is_meant = left_out.chars().all(|mark| match mark {
        '.' => pattern.contains(r")\.") || pattern.contains(r"\.("),
        ',' => pattern.contains(','),
        '-' => pattern.contains("-("),
        other => other.is_ascii_digit(),
    });
    if is_meant && left_out.contains(['.', ',', '-']) {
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
    let query = json_path(path).map_err(|_| BadOutput::NoMatch(path.to_owned()))?;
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
        match node.node().as_array().filter(|list| !list.is_empty()) {
            Some(list) => {
                let repeats = list.iter().map(|value| json_reading(value, &case, keys, meaning));
                readings.extend(picked(repeats.collect(), meaning.pick.or(Some(Pick::Median))));
            }
            None => readings.push(json_reading(node.node(), &case, keys, meaning)),
        }
    }
    if readings.is_empty() {
        return Err(BadOutput::NoMatch(path.to_owned()));
    }
    Ok(picked(readings, meaning.pick))
}

fn json_reading(value: &Value, case: &str, keys: &[(&str, &str)], meaning: &Meaning) -> Reading {
    let figure = value.as_f64().or_else(|| number(value.as_str()?).ok());
    let figure = figure.ok_or_else(|| failed(format!("{case} is {value}, which is no number")));
    Reading::new(keys, quantity(meaning), figure)
}
