//! Carries each field that was changed into the spec.

use super::Errors;
use super::fields::{self, BENCHMARK_KEYS, BENCHMARKS, Holds, LISTS, PLAIN, PROFILE_KEYS, PROGRAM};
use super::text::{SpecText, items, number};
use crate::pairs::Pairs;
use indexmap::IndexSet;
use model::input::document::Data;
use model::subject::param::Values;
use toml_edit::{Array, InlineTable, Item, Table, Value};

pub struct Edit<'a> {
    pub spec: &'a mut SpecText,
    /// What the fields were filled with, and what they hold now.
    pub shown: Pairs,
    pub typed: &'a Pairs,
    pub refused: Errors,
}

fn plain(text: &str, holds: Holds) -> Option<Value> {
    let text = Some(text.trim()).filter(|text| !text.is_empty())?;
    Some(if holds == Holds::Number {
        number(text.trim_end_matches('%').trim())
    } else {
        text.into()
    })
}

/// Takes what [`Values::from_flag`] gives.
fn param_value(data: &Data) -> Value {
    match data {
        Data::List(items) => {
            items.iter().map(|item| param_value(&item.data)).collect::<Array>().into()
        }
        Data::Table(parts) => parts
            .iter()
            .map(|(key, part)| (key.as_str(), param_value(&part.data)))
            .collect::<InlineTable>()
            .into(),
        Data::Text(text) => number(text),
        _ => unreachable!("a flag holds only text"),
    }
}

impl<'a> Edit<'a> {
    pub fn new(spec: &'a mut SpecText, shown: Pairs, typed: &'a Pairs) -> Self {
        Self { spec, shown, typed, refused: Errors::new() }
    }

    /// Whether what was typed into a field, or ticked in it, is not what it showed.
    pub fn has_changed(&self, field: &str) -> bool {
        let given = |pairs: &Pairs| pairs.all(field).flat_map(items).collect::<IndexSet<String>>();
        given(&self.shown) != given(self.typed)
    }

    /// Sets a key if its field now means something else, however it is written.
    fn carry(&mut self, path: &[&str], value: impl Fn(&Pairs) -> Option<Value>) {
        let [before, now] = [&self.shown, self.typed].map(value);
        if before.map(|value| value.to_string()) != now.as_ref().map(Value::to_string) {
            self.spec.set(path, now.map(Item::Value));
        }
    }

    pub fn apply_fields(&mut self) {
        let subject = fields::subject(self.spec);
        // The fields of a subject that was just left are still on the page.
        let is_same_subject =
            !self.has_changed("generator") || self.shown.get("generator").is_empty();
        for (field, path, holds) in PLAIN {
            let is_in_use = match path[0] {
                "program" | "budget_pct" => subject == PROGRAM && is_same_subject,
                "generator_source" => subject == fields::OWN && is_same_subject,
                _ => true,
            };
            // C that is emptied is still the subject.
            let kept = (field == "source").then(|| Value::from(""));
            if is_in_use {
                self.carry(path, |pairs| plain(pairs.get(field), holds).or(kept.clone()));
            }
        }
        self.carry(&["control"], |pairs| Some(pairs.has("control", "on").into()));
        for (key, others) in LISTS {
            self.list(key, others);
        }
        self.own_profiles();
        match subject == PROGRAM {
            true if is_same_subject => self.benchmarks(),
            true => {}
            false => self.params(is_same_subject),
        }
    }

    fn list(&mut self, key: &str, others: &str) {
        let all = |pairs: &Pairs| {
            let ticked = pairs.all(key).map(str::to_owned);
            ticked.chain(items(pairs.get(others))).collect::<IndexSet<String>>()
        };
        let (before, now) = (all(&self.shown), all(self.typed));
        if before != now {
            let kept = fields::list(self.spec, key)
                .into_iter()
                .filter(|item| now.contains(item) || !before.contains(item));
            let added = now.difference(&before).cloned();
            self.set_list(key, kept.chain(added).collect::<IndexSet<String>>());
        }
    }

    pub fn set_list(&mut self, key: &str, items: impl IntoIterator<Item = String>) {
        self.spec.set(&[key], Some(Item::Value(Array::from_iter(items).into())));
    }

    fn params(&mut self, is_same_subject: bool) {
        let generator = fields::generator(self.spec);
        for name in fields::param_names(self.spec) {
            let field = format!("params.{name}");
            let is_stray =
                generator.as_ref().is_some_and(|known| !known.params.contains_key(&name));
            let is_on_the_page =
                self.shown.all(&field).chain(self.typed.all(&field)).next().is_some();
            if is_on_the_page && (self.has_changed(&field) || is_same_subject) {
                self.carry(&["params", &name], |pairs| {
                    let text = pairs
                        .all(&field)
                        .filter(|text| !text.is_empty())
                        .collect::<Vec<_>>()
                        .join(",");
                    (!is_stray || !text.is_empty()).then(|| param_value(&Values::from_flag(&text)))
                });
            }
        }
    }

    /// How many rows of fields the page had, without the empty one at its end.
    fn rows(&self, kind: &str) -> usize {
        (0..)
            .take_while(|index| self.shown.all(&format!("{kind}.{index}.name")).next().is_some())
            .count()
    }

    fn benchmarks(&mut self) {
        let rows = self.rows("benchmark");
        for index in (0..=rows).rev() {
            let field = |key: &str| format!("benchmark.{index}.{key}");
            let is_removed = self.typed.has(&field("remove"), "on");
            if !is_removed
                && !BENCHMARK_KEYS.iter().any(|key| {
                    self.typed.get(&field(key)).trim() != self.shown.get(&field(key)).trim()
                })
            {
                continue;
            }
            let Some(tables) = self.spec.tables(&BENCHMARKS) else { return };
            let place = if index == rows { tables.len() } else { index };
            if is_removed && index < tables.len() {
                tables.remove(index);
                continue;
            }
            if index == rows {
                let mut new = Table::new();
                new["name"] = format!("benchmark {}", place + 1).into();
                new["command"] = "".into();
                // As on the command line, output that holds timings is no mistake.
                new["output_may_vary"] = true.into();
                tables.push(new);
            }
            for key in BENCHMARK_KEYS {
                let path = ["program", "benchmark", &place.to_string(), key];
                self.carry(&path, |pairs| Some(pairs.get(&field(key)).trim().into()));
            }
        }
    }

    fn own_profiles(&mut self) {
        for index in 0..=self.rows("profile") {
            let field = |key: &str| format!("profile.{index}.{key}");
            let is_new = self.shown.all(&field("name")).next().is_none();
            let before = self.shown.get(&field("name")).to_owned();
            let mut name = self.typed.get(&field("name")).trim().to_owned();
            let listed = fields::list(self.spec, "profiles").into_iter();
            if self.typed.has(&field("remove"), "on") {
                self.spec.take(&["profile", &before]);
                self.set_list("profiles", listed.filter(|item| *item != before));
                continue;
            }
            if is_new && name.is_empty() {
                if PROFILE_KEYS.iter().all(|key| self.typed.get(&field(key)).is_empty()) {
                    continue;
                }
                name = format!("mine-{}", index + 1);
            }
            if name != before && (name.is_empty() || self.spec.get(&["profile", &name]).is_some()) {
                self.refused
                    .insert(field("name"), "each profile needs a name of its own".to_owned());
                name.clone_from(&before);
            } else if is_new {
                self.spec.set(&["profile", &name], Some(Item::Table(Table::new())));
                self.set_list("profiles", listed.chain([name.clone()]));
            } else if name != before {
                self.spec.rename("profile", &before, &name);
                self.set_list(
                    "profiles",
                    listed.map(|item| if item == before { name.clone() } else { item }),
                );
            }
            for key in PROFILE_KEYS.into_iter().filter(|_| !name.is_empty()) {
                self.carry(&["profile", &name, key], |pairs| {
                    plain(pairs.get(&field(key)), Holds::Text)
                });
            }
        }
    }
}
