//! The figures of programs that measure their own speed.

use crate::program::time::figures::reading::{BadOutput, Reading, Readings, json, number, picked};
use model::subject::reader::Pick;
use regex::Regex;
use serde::Deserialize;
use std::sync::LazyLock;

/// The `+H` and `+F` lines of `openssl speed -mr`.
pub fn openssl(text: &str) -> Readings {
    let lines: Vec<_> =
        text.lines().map(|line| line.trim().split(':').collect::<Vec<_>>()).collect();
    let mut sizes: &[&str] = &[];
    let mut readings = Vec::new();
    for fields in &lines {
        match &fields[..] {
            ["+H", named @ ..] => sizes = named,
            ["+F", _, algorithm, rates @ ..] if rates.len() == sizes.len() => {
                for (bytes, figure) in sizes.iter().zip(rates) {
                    let keys = [("algorithm", *algorithm), ("bytes", bytes)];
                    readings.push(Reading::rate(&keys, "MB/s", number(figure)? / 1e6));
                }
            }
            ["+F", ..] => return Err(BadOutput::MissingRate(fields.join(":"))),
            _ => readings.extend(public_key(fields, &lines)?),
        }
    }
    Ok(readings)
}

/// The name of an algorithm with its key size. A line's second field is the algorithm's index in a
/// table of OpenSSL's, which is added where several have the same size.
fn sized_name(family: &str, fields: &[&str], all: &[Vec<&str>]) -> String {
    let is_ambiguous = all.iter().any(|other| {
        other.first() == fields.first()
            && other.get(2) == fields.get(2)
            && other.get(1) != fields.get(1)
    });
    if is_ambiguous {
        format!("{family}{} #{}", fields[2], fields[1])
    } else {
        format!("{family}{}", fields[2])
    }
}

fn has_line(all: &[Vec<&str>], tag: &str) -> bool {
    all.iter().any(|fields| fields[0] == tag)
}

fn public_key(fields: &[&str], all: &[Vec<&str>]) -> Readings {
    const SIGNING: &[&str] = &["sign", "verify"];
    const EXCHANGE: &[&str] = &["exchange"];
    // The lines are numbered differently where OpenSSL has dropped SM2's, so their shapes tell them apart.

    let (algorithm, operations, rates): (String, &[&str], _) = match fields {
        ["+F2", _, _, rates @ ..] => {
            (sized_name("rsa", fields, all), &["sign", "verify", "encrypt", "decrypt"], rates)
        }
        ["+F3", _, _, rates @ ..] => (sized_name("dsa", fields, all), SIGNING, rates),
        ["+F4", _, _, rates @ ..] => (sized_name("ecdsa", fields, all), SIGNING, rates),
        ["+F5", _, _, rates @ ..] => (sized_name("ecdh", fields, all), EXCHANGE, rates),
        ["+F6" | "+F7", _, _, name, rates @ ..] if name.parse::<f64>().is_err() => {
            ((*name).to_owned(), SIGNING, rates)
        }
        ["+F7" | "+F8", _, bits, rates @ ..] if !bits.contains('.') => {
            (sized_name("ffdh", fields, all), EXCHANGE, rates)
        }
        [line @ ("+F8" | "+F9" | "+F10"), place, rates @ ..] => {
            // Where only +F9 is there, it does not tell which of the two it is.
            match *line {
                "+F8" => (format!("kem #{place}"), &["keygen", "encaps", "decaps"], rates),
                "+F9" if has_line(all, "+F10") => {
                    (format!("kem #{place}"), &["keygen", "encaps", "decaps"], rates)
                }
                "+F9" if !has_line(all, "+F8") => (
                    format!("kem or signature #{place}"),
                    &["keygen", "encaps or sign", "decaps or verify"],
                    rates,
                ),
                _ => (format!("signature #{place}"), &["keygen", "sign", "verify"], rates),
            }
        }
        _ => return Ok(Vec::new()),
    };
    let mut readings = Vec::new();
    for (operation, figure) in operations.iter().zip(rates) {
        let keys = [("algorithm", &*algorithm), ("operation", operation)];
        readings.push(Reading::rate(&keys, "op/s", number(figure)?));
    }
    Ok(readings)
}

/// `bssl speed`, with or without `-json`.
pub fn bssl(text: &str) -> Readings {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Timing {
        description: String,
        num_calls: f64,
        microseconds: f64,
    }
    static LINE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"Did (\d+) (.+) operations in (\d+)us").expect("tested to parse")
    });
    static SIZE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r" \((\d+) bytes?\)").expect("tested to parse"));
    let mut timings = Vec::new();
    if let Some(lists) = json::<Vec<Timing>>(text) {
        timings.extend(lists?.into_iter().flatten());
    } else {
        for line in LINE.captures_iter(text) {
            timings.push(Timing {
                description: line[2].to_owned(),
                num_calls: number(&line[1])?,
                microseconds: number(&line[3])?,
            });
        }
    }
    let mut readings = Vec::new();
    for timing in &timings {
        let algorithm = SIZE.replace(&timing.description, "");
        let per_microsecond = timing.num_calls / timing.microseconds;
        readings.push(match SIZE.captures(&timing.description) {
            Some(size) => Reading::rate(
                &[("algorithm", &algorithm), ("bytes", &size[1])],
                "MB/s",
                per_microsecond * number(&size[1])?,
            ),
            None => Reading::rate(&[("algorithm", &algorithm)], "op/s", per_microsecond * 1e6),
        });
    }
    Ok(readings)
}

/// The input's name in a compressor's progress line, given the text before the speeds.
fn input_in_progress_line(text: &str) -> Option<&str> {
    let (label, _) = text.rsplit('\r').next()?.rsplit_once(':')?;
    Some(label.split_once('-')?.1)
}

/// `zstd -b` and `lz4 -b`. They redraw one line with the best speeds so far, and then add the level.
/// With `-q` they print each level's line once.
pub fn compressor(text: &str) -> Readings {
    static SPEEDS: LazyLock<Regex> = LazyLock::new(|| {
        let ratio_and_speeds =
            r"\(x?[0-9.]+\),? *(?<compress>[0-9.]+) MB/s *,? *(?<decompress>[0-9.]+) MB/s";
        Regex::new(ratio_and_speeds).expect("tested to parse")
    });
    static LEVEL: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"^-(-?\d+) .*MB/s +(.*)|\r *(-?\d+)#").expect("tested to parse")
    });
    let lines: Vec<_> = text
        .lines()
        .filter_map(|line| {
            let speeds = SPEEDS.captures_iter(line).last()?;
            let level = LEVEL.captures_iter(line).last()?;
            let drawn = input_in_progress_line(&line[..speeds.get(0)?.start()]);
            let input = level.get(2).map(|name| name.as_str()).or(drawn);
            Some((
                level.get(1).or(level.get(3))?.as_str(),
                input.unwrap_or_default().trim(),
                speeds,
            ))
        })
        .collect();
    let has_one_input = lines.iter().all(|(_, input, _)| *input == lines[0].1);
    let mut readings = Vec::new();
    for (level, input, speeds) in &lines {
        for operation in ["compress", "decompress"] {
            // With -d nothing is compressed, and that speed is shown as zero.
            if operation == "compress" && number(&speeds[operation]).ok() == Some(0.0) {
                continue;
            }
            let keys = [("input", *input), ("level", level), ("operation", operation)];
            readings.push(Reading::rate(
                &keys[usize::from(has_one_input)..],
                "MB/s",
                number(&speeds[operation])?,
            ));
        }
    }
    Ok(picked(readings, Some(Pick::Last)))
}
