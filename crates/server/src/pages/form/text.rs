//! A spec's TOML, which is changed a key at a time and keeps its comments and order.

use model::input::InputError;
use model::input::document::{Document, Syntax};
use toml_edit::{ArrayOfTables, DocumentMut, Item, Table, Value};

/// The field that holds the whole spec, and what errors call that text.
pub const SPEC: &str = "spec";

#[derive(Clone, Default)]
pub struct SpecText(DocumentMut);

impl std::fmt::Display for SpecText {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0.fmt(f)
    }
}

/// A number in a path is a place in a list. One table stands for a list of one.
fn child<'a>(item: &'a Item, key: &str) -> Option<&'a Item> {
    match key.parse::<usize>() {
        Ok(index) if !item.is_table_like() => item.get(index),
        Ok(0) if item.get(key).is_none() && item.get("command").is_some() => Some(item),
        _ => item.get(key),
    }
}

/// The same, made where it is missing.
fn child_mut<'a>(item: &'a mut Item, key: &str) -> Option<&'a mut Item> {
    if item.is_none() {
        let mut table = Table::new();
        table.set_implicit(true);
        *item = Item::Table(table);
    }
    match key.parse::<usize>() {
        Ok(index) if !item.is_table_like() => item.get_mut(index),
        _ => item.get_mut(key),
    }
}

impl SpecText {
    pub fn parse(text: &str) -> Result<Self, InputError> {
        text.parse().map(Self).map_err(|error: toml_edit::TomlError| {
            // The spec's own reader has the line, and words it as it does for a file.
            let read = Document::parse(SPEC, text, Syntax::Toml);
            read.err().unwrap_or_else(|| InputError::new(error.message()))
        })
    }

    pub fn get(&self, path: &[&str]) -> Option<&Item> {
        path.iter().try_fold(self.0.as_item(), |item, key| child(item, key))
    }

    fn place(&mut self, path: &[&str]) -> Option<&mut Item> {
        path.iter().try_fold(self.0.as_item_mut(), |item, key| child_mut(item, key))
    }

    /// A value as a field shows it, or nothing.
    pub fn text(&self, path: &[&str]) -> String {
        self.get(path).and_then(Item::as_value).map(plain).unwrap_or_default()
    }

    /// The items of a list, or of text with commas in it. `None` if the key is missing.
    pub fn list(&self, path: &[&str]) -> Option<Vec<String>> {
        Some(match self.get(path)?.as_array() {
            Some(items) => items.iter().map(plain).collect(),
            None => items(&self.text(path)),
        })
    }

    pub fn keys(&self, path: &[&str]) -> Vec<String> {
        let table = self.get(path).and_then(Item::as_table_like);
        table.iter().flat_map(|table| table.iter()).map(|(key, _)| key.to_owned()).collect()
    }

    /// How many tables a list has.
    pub fn count(&self, path: &[&str]) -> usize {
        let Some(list) = self.get(path) else { return 0 };
        (0usize..).take_while(|index| child(list, &index.to_string()).is_some()).count()
    }

    /// `None` removes the key.
    pub fn set(&mut self, path: &[&str], item: Option<Item>) {
        let Some(item) = item else {
            self.take(path);
            return;
        };
        if let Some(place) = self.place(path) {
            *place = item;
        }
    }

    pub fn take(&mut self, path: &[&str]) -> Option<Item> {
        let (key, parents) = path.split_last()?;
        self.get(path)?;
        self.place(parents)?.as_table_like_mut()?.remove(key)
    }

    /// Gives a key of a table another name, in the same place.
    pub fn rename(&mut self, table: &str, from: &str, to: &str) {
        for key in self.keys(&[table]) {
            let item = self.take(&[table, &key]);
            self.set(&[table, if key == from { to } else { &key }], item);
        }
    }

    /// A list of tables, in the one form that can be added to and removed from.
    pub fn tables(&mut self, path: &[&str]) -> Option<&mut ArrayOfTables> {
        let place = self.place(path)?;
        if !place.is_array_of_tables() {
            let tables = std::mem::take(place).into_array_of_tables();
            *place = Item::ArrayOfTables(
                tables.unwrap_or_else(|one| one.into_table().into_iter().collect()),
            );
        }
        place.as_array_of_tables_mut()
    }
}

fn plain(value: &Value) -> String {
    value.as_str().map_or_else(|| value.clone().decorated("", "").to_string(), str::to_owned)
}

pub fn items(text: &str) -> Vec<String> {
    text.split(',').map(str::trim).filter(|item| !item.is_empty()).map(str::to_owned).collect()
}

/// A number if it reads as one, and else the text, which the spec's reader then refuses.
pub fn number(text: &str) -> Value {
    if let Ok(integer) = text.parse::<i64>() {
        return integer.into();
    }
    match text.parse::<f64>() {
        Ok(number) if number.is_finite() => number.into(),
        _ => text.into(),
    }
}
