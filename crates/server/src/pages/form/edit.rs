//! Carries each field that was changed into the spec.

use super::fields::{
    self, BENCHMARK_KEYS, BENCHMARKS, Errors, Holds, LISTS, PLAIN, PROFILE_KEYS, PROGRAM,
};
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

/// The items of a field, whether they were ticked or typed with commas between them.
fn items_of(pairs: &Pairs, field: &str) -> IndexSet<String> {
    pairs.all(field).flat_map(items).collect()
}

/// The items of a list: those ticked in `key`, and those typed into `others`.
fn list_items(pairs: &Pairs, key: &str, others: &str) -> IndexSet<String> {
    pairs.all(key).map(str::to_owned).chain(items(pairs.get(others))).collect()
}

fn benchmark_field(index: usize, key: &str) -> String {
    format!("benchmark.{index}.{key}")
}

fn profile_field(index: usize, key: &str) -> String {
    format!("profile.{index}.{key}")
}

impl<'a> Edit<'a> {
    pub fn new(spec: &'a mut SpecText, shown: Pairs, typed: &'a Pairs) -> Self {
        Self { spec, shown, typed, refused: Errors::new() }
    }

    /// Whether what was typed into a field, or ticked in it, is not what it showed.
    pub fn has_changed(&self, field: &str) -> bool {
        items_of(&self.shown, field) != items_of(self.typed, field)
    }

    /// Sets a key if its field now means something else, however it is written.
    fn carry(&mut self, path: &[&str], value: impl Fn(&Pairs) -> Option<Value>) {
        let before = value(&self.shown);
        let now = value(self.typed);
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
        if subject != PROGRAM {
            self.params(is_same_subject);
        } else if is_same_subject {
            self.benchmarks();
        }
    }

    fn list(&mut self, key: &str, others: &str) {
        let before = list_items(&self.shown, key, others);
        let now = list_items(self.typed, key, others);
        if before != now {
            let kept = fields::list(self.spec, key)
                .into_iter()
                .filter(|item| now.contains(item) || !before.contains(item));
            let added = now.difference(&before).cloned();
            let items: IndexSet<String> = kept.chain(added).collect();
            self.set_list(key, items);
        }
    }

    pub fn set_list(&mut self, key: &str, items: impl IntoIterator<Item = String>) {
        let array: Array = items.into_iter().collect();
        self.spec.set(&[key], Some(Item::Value(array.into())));
    }

    fn params(&mut self, is_same_subject: bool) {
        let generator = fields::generator(self.spec);
        for name in fields::param_names(self.spec) {
            let field = format!("params.{name}");
            let is_undeclared =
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
                    (!is_undeclared || !text.is_empty())
                        .then(|| param_value(&Values::from_flag(&text)))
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
            let is_removed = self.typed.has(&benchmark_field(index, "remove"), "on");
            if !is_removed
                && !BENCHMARK_KEYS.iter().any(|key| {
                    self.typed.get(&benchmark_field(index, key)).trim()
                        != self.shown.get(&benchmark_field(index, key)).trim()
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
                self.carry(&path, |pairs| {
                    Some(pairs.get(&benchmark_field(index, key)).trim().into())
                });
            }
        }
    }

    fn own_profiles(&mut self) {
        for index in 0..=self.rows("profile") {
            let is_new = self.shown.all(&profile_field(index, "name")).next().is_none();
            let before = self.shown.get(&profile_field(index, "name")).to_owned();
            let mut name = self.typed.get(&profile_field(index, "name")).trim().to_owned();
            let listed = fields::list(self.spec, "profiles").into_iter();
            if self.typed.has(&profile_field(index, "remove"), "on") {
                self.spec.take(&["profile", &before]);
                self.set_list("profiles", listed.filter(|item| *item != before));
                continue;
            }
            if is_new && name.is_empty() {
                if PROFILE_KEYS
                    .iter()
                    .all(|key| self.typed.get(&profile_field(index, key)).is_empty())
                {
                    continue;
                }
                name = format!("mine-{}", index + 1);
            }
            if name != before && (name.is_empty() || self.spec.get(&["profile", &name]).is_some()) {
                self.refused.insert(
                    profile_field(index, "name"),
                    "each profile needs a name of its own".to_owned(),
                );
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
            if name.is_empty() {
                continue;
            }
            for key in PROFILE_KEYS {
                self.carry(&["profile", &name, key], |pairs| {
                    plain(pairs.get(&profile_field(index, key)), Holds::Text)
                });
            }
        }
    }
}
