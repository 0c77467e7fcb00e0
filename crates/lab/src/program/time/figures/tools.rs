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

/// A line's second field is the algorithm's place in a table of OpenSSL's.
fn public_key(fields: &[&str], all: &[Vec<&str>]) -> Readings {
    const SIGNING: &[&str] = &["sign", "verify"];
    const EXCHANGE: &[&str] = &["exchange"];
    let sized = |family: &str| {
        let is_alike =
            |other: &&Vec<&str>| other.first() == fields.first() && other.get(2) == fields.get(2);
        if all.iter().filter(is_alike).any(|other| other.get(1) != fields.get(1)) {
            format!("{family}{} #{}", fields[2], fields[1])
        } else {
            format!("{family}{}", fields[2])
        }
    };
    // The lines are numbered differently where OpenSSL has dropped SM2's, so their shapes tell them apart.
    let is_number = |field: &str| field.parse::<f64>().is_ok();
    let (algorithm, operations, rates): (String, &[&str], _) = match fields {
        ["+F2", _, _, rates @ ..] => {
            (sized("rsa"), &["sign", "verify", "encrypt", "decrypt"], rates)
        }
        ["+F3", _, _, rates @ ..] => (sized("dsa"), SIGNING, rates),
        ["+F4", _, _, rates @ ..] => (sized("ecdsa"), SIGNING, rates),
        ["+F5", _, _, rates @ ..] => (sized("ecdh"), EXCHANGE, rates),
        ["+F6" | "+F7", _, _, name, rates @ ..] if !is_number(name) => {
            ((*name).to_owned(), SIGNING, rates)
        }
        ["+F7" | "+F8", _, bits, rates @ ..] if !bits.contains('.') => {
            (sized("ffdh"), EXCHANGE, rates)
        }
        [line @ ("+F8" | "+F9" | "+F10"), place, rates @ ..] => {
            let has = |tag: &str| all.iter().any(|other| other[0] == tag);
            // Where only +F9 is there, it does not tell which of the two it is.
            match *line {
                "+F8" => (format!("kem #{place}"), &["keygen", "encaps", "decaps"], rates),
                "+F9" if has("+F10") => {
                    (format!("kem #{place}"), &["keygen", "encaps", "decaps"], rates)
                }
                "+F9" if !has("+F8") => (
                    format!("kem or signature #{place}"),
                    &["keygen", "encaps or sign", "decaps or verify"],
                    rates,
                ),
                _ => (format!("signature #{place}"), &["keygen", "sign", "verify"], rates),
            }
        }
        _ => return Ok(Vec::new()),
    };
    let reading = |(operation, figure): (&&str, &&str)| {
        Ok(Reading::rate(
            &[("algorithm", &algorithm), ("operation", operation)],
            "op/s",
            number(figure)?,
        ))
    };
    operations.iter().zip(rates).map(reading).collect()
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
    let line = |line: regex::Captures<'_>| {
        Ok(Timing {
            description: line[2].to_owned(),
            num_calls: number(&line[1])?,
            microseconds: number(&line[3])?,
        })
    };
    let from_json =
        json::<Vec<Timing>>(text).map(|lists| Ok(lists?.into_iter().flatten().collect()));
    let timings: Vec<Timing> =
        from_json.unwrap_or_else(|| LINE.captures_iter(text).map(line).collect())?;
    let reading = |timing: &Timing| {
        let algorithm = SIZE.replace(&timing.description, "");
        let per_microsecond = timing.num_calls / timing.microseconds;
        Ok(match SIZE.captures(&timing.description) {
            Some(size) => Reading::rate(
                &[("algorithm", &algorithm), ("bytes", &size[1])],
                "MB/s",
                per_microsecond * number(&size[1])?,
            ),
            None => Reading::rate(&[("algorithm", &algorithm)], "op/s", per_microsecond * 1e6),
        })
    };
    timings.iter().map(reading).collect()
}

pub fn ab(text: &str) -> Readings {
    let field = |name: &str| {
        text.lines().find_map(|line| line.strip_prefix(name)?.split_whitespace().next())
    };
    for name in ["Failed requests:", "Non-2xx responses:", "Write errors:"] {
        if let Some(count) = field(name).filter(|count| *count != "0") {
            return Err(BadOutput::FailedRequests { name, count: count.to_owned() });
        }
    }
    field("Requests per second:")
        .map(|figure| Ok(Reading::rate(&[], "requests/s", number(figure)?)))
        .into_iter()
        .collect()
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
            let drawn = || {
                line[..speeds.get(0)?.start()]
                    .rsplit('\r')
                    .next()?
                    .rsplit_once(':')?
                    .0
                    .split_once('-')
            };
            let input = level.get(2).map(|name| name.as_str()).or(drawn().map(|(_, name)| name));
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
        // With -d nothing is compressed, and that speed is shown as zero.
        let was_done = |operation: &&str| {
            *operation == "decompress" || number(&speeds[*operation]).ok() != Some(0.0)
        };
        for operation in ["compress", "decompress"].into_iter().filter(was_done) {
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
