//! Takes what is private out of results before they are shown or shared.

use crate::subject::param::Value;
use crate::subject::program::is_url;
use crate::subject::suite::ProgramList;
use crate::subject::url;
use crate::sweep::diagnostic;
use crate::sweep::row::Row;
use regex::Regex;
use serde::Serialize;
use serde::de::DeserializeOwned;
use std::borrow::Cow;
use std::sync::LazyLock;

const SHORTEST_SECRET: usize = 12;

/// The first line of a failure's detail, where the log of a build or a set-up follows.
static LOG: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^(?:[^\n]*[:,] )?the (build|set-up) (?:exited|was|did|killed) [^\n]*\n")
        .expect("tested to parse")
});
static JSON_STRING: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#""(?:[^"\\]|\\.)*""#).expect("tested to parse"));

/// Always removes passwords from URLs and command lines from logs, which older databases hold.
#[derive(Clone, Debug, Default)]
pub struct Redactor {
    /// The longest first, and none with a `/` at its end.
    homes: Vec<String>,
    /// Each with the text that takes its place.
    secrets: Vec<(String, String)>,
}

impl Redactor {
    /// Also writes `~` for a home folder.
    pub fn hide_home(&mut self, home: &str) {
        let home = home.trim_end_matches('/');
        if home.starts_with('/') {
            self.homes.push(home.to_owned());
            self.homes.sort_by_key(|home| std::cmp::Reverse(home.len()));
        }
    }

    /// Also hides the credentials of these programs' sources.
    pub fn hide_sources(&mut self, programs: &ProgramList) {
        for source in programs.0.iter().filter_map(|program| program.source.as_deref()) {
            let public = url::without_credentials(source);
            if !is_url(source) || public == source {
                continue;
            }
            self.secrets.push((source.to_owned(), public.clone()));
            // A sweep is named after the end of its source. A short end of a query could be any word.
            let name = file_name(source);
            if name.contains(['?', '#']) || source.contains('?') && name.len() >= SHORTEST_SECRET {
                self.secrets.push((name.to_owned(), file_name(&public).to_owned()));
            }
        }
    }

    /// A quick look, which also holds for a text that is written as JSON.
    fn may_change(&self, text: &str) -> bool {
        !self.secrets.is_empty()
            || ["://", "the build ", "the set-up "].iter().any(|sign| text.contains(sign))
            || self.homes.iter().any(|home| text.contains(last_word(home)))
    }

    pub fn text(&self, text: &mut String) {
        if !self.may_change(text) {
            return;
        }
        if let Some(start) = LOG.captures(text) {
            let log = &text[start[0].len()..];
            let kept = match &start[1] {
                "build" => diagnostic::of_build(log),
                _ => diagnostic::without_commands(log),
            };
            *text = format!("{}{kept}", &start[0]).trim_end().to_owned();
        }
        for (secret, public) in &self.secrets {
            *text = text.replace(secret, public);
        }
        *text = url::hide_passwords(text).into_owned();
        for home in &self.homes {
            *text = without_home(text, home);
        }
    }

    /// Redacts every string of compact JSON but a `patch`, which must still apply to its source.
    pub fn json<'a>(&self, json: &'a str) -> Cow<'a, str> {
        if !self.may_change(json) {
            return Cow::Borrowed(json);
        }
        let mut redacted = String::with_capacity(json.len());
        let mut done = 0;
        for found in JSON_STRING.find_iter(json) {
            if self.may_change(found.as_str())
                && !json[..found.start()].ends_with(r#""patch":"#)
                && let Ok(mut text) = serde_json::from_str(found.as_str())
            {
                self.text(&mut text);
                redacted += &json[done..found.start()];
                redacted += &serde_json::Value::String(text).to_string();
                done = found.end();
            }
        }
        Cow::Owned(redacted + &json[done..])
    }

    /// Redacts every string of a value. Fields that are not serialised may lose their values.
    pub fn value<T: Serialize + DeserializeOwned>(&self, value: T) -> serde_json::Result<T> {
        let json = serde_json::to_string(&value)?;
        let redacted = self.json(&json);
        if redacted == json { Ok(value) } else { serde_json::from_str(&redacted) }
    }

    /// Goes field by field, as a sweep may have a million rows.
    pub fn row(&self, row: &mut Row) {
        let names = [&mut row.compiler, &mut row.profile, &mut row.baseline, &mut row.metric];
        let reason = row.program.as_mut().and_then(|fields| fields.timing_reason.as_mut());
        for text in names.into_iter().chain(&mut row.detail).chain(&mut row.flags).chain(reason) {
            self.text(text);
        }
        for value in row.params.values_mut() {
            if let Value::Text(text) = value {
                self.text(text);
            }
        }
    }
}

fn file_name(url: &str) -> &str {
    url.rsplit('/').next().unwrap_or(url)
}

/// The end of a path that JSON does not escape.
fn last_word(path: &str) -> &str {
    path.rsplit(|c: char| c == '"' || c == '\\' || c.is_control()).next().unwrap_or(path)
}

fn is_in_name(c: char) -> bool {
    c.is_alphanumeric() || c == '_' || c == '-'
}

fn without_home(text: &str, home: &str) -> String {
    let mut redacted = String::new();
    let mut done = 0;
    for (start, _) in text.match_indices(home) {
        let end = start + home.len();
        if text[end..].trim_start_matches('.').starts_with(is_in_name) {
            continue;
        }
        let mut words = text[..start].rsplit(|c: char| !is_in_name(c) && c != '.' && c != '/');
        let before = words.next().unwrap_or_default();
        // As after `-I` or `file://`.
        let is_start =
            ["", "//"].contains(&before) || before.starts_with('-') && !before.contains('/');
        // Inside a path, `../home/me` names the user, but `src/root` is any folder.
        if is_start || home.matches('/').count() > 1 {
            redacted += &text[done..start];
            redacted += if is_start { "~" } else { "/~" };
            done = end;
        }
    }
    redacted + &text[done..]
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn a_home_becomes_a_tilde_wherever_it_is_named_and_other_paths_stay() {
        let mut redactor = Redactor::default();
        for home in ["/home/al/", "/root", "/"] {
            redactor.hide_home(home);
        }
        let value = json!({
            "/home/al/a": ["-I/home/al/b -Wl,-rpath,/root", "x\n/root/a.c", "in /home/al.", "../../home/al/c"],
            "others": ["/home/alice", "/home/al.b", "src/root/a.c", "/rooted"],
            "patch": " puts(\"/home/al\");",
        });
        let mut expected = value.clone();
        expected.as_object_mut().unwrap().remove("/home/al/a");
        expected["~/a"] = json!(["-I~/b -Wl,-rpath,~", "x\n~/a.c", "in ~.", "../../~/c"]);
        assert_eq!(redactor.value(value).unwrap(), expected);
    }

    #[test]
    fn a_stored_log_loses_its_command_lines_and_other_text_keeps_its_lines() {
        let redacted = Redactor::default().value(json!([
            "not tried, as its baseline failed: the build exited with status 2\ncc -DK=v a.c\na.c:1:1: error: no",
            "the set-up exited with status 1\n+ fetch key\ngave up on https://me:pw@host/a",
            "# the build runs this\ncc -DK=v a.c",
        ]));
        let expected = json!([
            "not tried, as its baseline failed: the build exited with status 2\na.c:1:1: error: no",
            "the set-up exited with status 1\ngave up on https://***@host/a",
            "# the build runs this\ncc -DK=v a.c",
        ]);
        assert_eq!(redacted.unwrap(), expected);
    }
}
