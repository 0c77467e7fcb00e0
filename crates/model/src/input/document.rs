//! Reads TOML and JSON into one tree that remembers lines, so that one reader serves both.

use crate::input::{InputError, line_at, unknown};
use indexmap::IndexMap;
use serde::de::{Deserialize, Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;
use toml::de::{DeTable, DeValue};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Syntax {
    Toml,
    Json,
}

impl Syntax {
    /// No TOML document starts with a brace or a slash. A comment may come before a JSON spec by mistake.
    pub fn of(text: &str) -> Self {
        let mut lines = text.lines().map(str::trim_start);
        let first = lines.find(|line| !line.is_empty() && !line.starts_with('#'));
        if first.is_some_and(|line| line.starts_with(['{', '/'])) { Self::Json } else { Self::Toml }
    }
}

#[derive(Clone, Debug)]
pub struct Node {
    /// `None` for what came from a flag or a form.
    pub line: Option<usize>,
    pub data: Data,
}

#[derive(Clone, Debug)]
pub enum Data {
    Bool(bool),
    Int(i64),
    Float(f64),
    Text(String),
    List(Vec<Node>),
    Table(IndexMap<String, Node>),
}

impl From<Data> for Node {
    fn from(data: Data) -> Self {
        Self { line: None, data }
    }
}

impl Node {
    fn of_json(value: serde_json::Value) -> Self {
        use serde_json::Value;
        Self::from(match value {
            Value::Null => Data::List(Vec::new()),
            Value::Bool(value) => Data::Bool(value),
            Value::Number(number) => {
                number.as_i64().map_or(Data::Float(number.as_f64().unwrap_or_default()), Data::Int)
            }
            Value::String(text) => Data::Text(text),
            Value::Array(items) => Data::List(items.into_iter().map(Self::of_json).collect()),
            Value::Object(entries) => {
                let given = entries.into_iter().filter(|(_, value)| !value.is_null());
                Data::Table(given.map(|(key, value)| (key, Self::of_json(value))).collect())
            }
        })
    }
}

/// A parsed file.
#[derive(Clone, Debug)]
pub struct Document {
    file: String,
    root: Node,
}

impl Document {
    pub fn empty() -> Self {
        Self { file: String::new(), root: Data::Table(IndexMap::new()).into() }
    }

    /// A value, as if it had been read from a file that has no lines.
    pub fn of(value: &impl serde::Serialize) -> Self {
        let json = serde_json::to_value(value).expect("it can be written as JSON");
        Self { file: String::new(), root: Node::of_json(json) }
    }

    /// A document of flags or form fields, whose values are all text.
    pub fn of_fields<'a>(fields: impl IntoIterator<Item = (&'a str, &'a str)>) -> Self {
        let mut document = Self::empty();
        for (key, text) in fields {
            document.set(&[key], Data::Text(text.to_owned()));
        }
        document
    }

    pub fn parse(file: &str, text: &str, syntax: Syntax) -> Result<Self, InputError> {
        let breaks = text.match_indices('\n').map(|(offset, _)| offset).collect();
        let parser = Parser { file, text, breaks };
        let root = match syntax {
            Syntax::Toml => parser.toml()?,
            Syntax::Json => parser.json()?,
        };
        Ok(Self { file: file.to_owned(), root })
    }

    /// What errors call this document.
    pub fn file(&self) -> &str {
        &self.file
    }

    pub fn root(&self) -> Field<'_> {
        Field { path: String::new(), node: &self.root }
    }

    /// Sets the value at a path, as a flag does that overrides the file.
    pub fn set(&mut self, path: &[&str], data: Data) {
        let mut node = &mut self.root;
        for key in path {
            node = match (&mut node.data, key.parse::<usize>()) {
                (Data::Table(table), _) => table
                    .entry((*key).to_owned())
                    .or_insert_with(|| Data::Table(IndexMap::new()).into()),
                (Data::List(list), Ok(index)) if index < list.len() => &mut list[index],
                _ => return,
            };
        }
        *node = data.into();
    }

    /// Sets a key in each table of the list at a path. One table stands for a list of one.
    pub fn set_in_each(&mut self, path: &[&str], key: &str, text: &str) {
        let found = path.iter().try_fold(&mut self.root, |node, key| match &mut node.data {
            Data::Table(table) => table.get_mut(*key),
            Data::List(list) => list.get_mut(key.parse::<usize>().ok()?),
            _ => None,
        });
        let items = match found {
            Some(Node { data: Data::List(items), .. }) => &mut items[..],
            Some(one) => std::slice::from_mut(one),
            None => &mut [],
        };
        for item in items {
            if let Data::Table(table) = &mut item.data {
                table.insert(key.to_owned(), Data::Text(text.to_owned()).into());
            }
        }
    }

    pub fn remove(&mut self, key: &str) {
        if let Data::Table(table) = &mut self.root.data {
            table.shift_remove(key);
        }
    }

    /// Removes the key or item at a dotted path, as errors name it. False if there is none.
    pub fn remove_at(&mut self, path: &str) -> bool {
        let (parents, last) = path.rsplit_once('.').unwrap_or(("", path));
        let mut parents = parents.split('.').filter(|key| !key.is_empty());
        let parent = parents.try_fold(&mut self.root, |node, key| match &mut node.data {
            Data::Table(table) => table.get_mut(key),
            Data::List(list) => list.get_mut(key.parse::<usize>().ok()?),
            _ => None,
        });
        match parent.map(|node| &mut node.data) {
            Some(Data::Table(table)) => table.shift_remove(last).is_some(),
            Some(Data::List(list)) => {
                let index = last.parse().ok().filter(|&index| index < list.len());
                index.map(|index| list.remove(index)).is_some()
            }
            _ => false,
        }
    }

    /// Adds the file and line of the field that an error names.
    pub fn locate(&self, error: InputError) -> InputError {
        let (Some(field), None) = (&error.field, &error.file) else {
            return error;
        };
        let mut node = &self.root;
        for key in field.split('.') {
            let child = match &node.data {
                Data::Table(table) => table.get(key),
                Data::List(list) => key.parse().ok().and_then(|index: usize| list.get(index)),
                _ => None,
            };
            let Some(child) = child else { break };
            node = child;
        }
        match node.line {
            Some(line) => error.at(&self.file, Some(line)),
            None => error,
        }
    }
}

struct Parser<'a> {
    file: &'a str,
    text: &'a str,
    breaks: Vec<usize>,
}

/// Deeper than any spec, and shallow enough for the stack.
const DEEPEST: usize = 8;

const TOO_LARGE: &str = "this number is too large; use a smaller one";

impl Parser<'_> {
    fn line(&self, offset: usize) -> usize {
        1 + self.breaks.partition_point(|&at| at < offset)
    }

    fn error(&self, line: Option<usize>, message: impl Into<String>) -> InputError {
        InputError::new(message).at(self.file, line)
    }

    fn toml(&self) -> Result<Node, InputError> {
        let table = DeTable::parse(self.text).map_err(|error| {
            let line = error.span().map(|span| line_at(self.text, span.start));
            self.error(line, format!("this is not valid TOML: {}", error.message().trim()))
        })?;
        self.toml_node(&DeValue::Table(table.into_inner()), 0)
    }

    fn toml_node(&self, value: &DeValue<'_>, offset: usize) -> Result<Node, InputError> {
        let line = Some(self.line(offset));

        let data = match value {
            DeValue::Boolean(value) => Data::Bool(*value),
            DeValue::Integer(value) => Data::Int(
                i64::from_str_radix(value.as_str(), value.radix())
                    .map_err(|_| self.error(line, TOO_LARGE))?,
            ),
            DeValue::Float(value) => {
                Data::Float(value.as_str().parse().map_err(|_| self.error(line, TOO_LARGE))?)
            }
            DeValue::String(value) => Data::Text(value.to_string()),
            DeValue::Datetime(value) => Data::Text(value.to_string()),
            DeValue::Array(items) => Data::List(
                items
                    .iter()
                    .map(|item| self.toml_node(item.get_ref(), item.span().start))
                    .collect::<Result<_, _>>()?,
            ),
            DeValue::Table(entries) => Data::Table(
                entries
                    .iter()
                    .map(|(key, value)| {
                        let node = self.toml_node(value.get_ref(), key.span().start)?;
                        Ok((key.get_ref().to_string(), node))
                    })
                    .collect::<Result<_, _>>()?,
            ),
        };
        Ok(Node { line, data })
    }

    fn json(&self) -> Result<Node, InputError> {
        let raw = serde_json::from_str(self.text).map_err(|error| {
            let line = self.text.lines().nth(error.line().saturating_sub(1)).unwrap_or_default();
            let why = match line.as_bytes().get(error.column().saturating_sub(1)) {
                Some(b'/' | b'#') => {
                    "it allows no comments; remove this one, or write the spec in TOML".to_owned()
                }
                _ => error.to_string(),
            };
            self.error(Some(error.line()), format!("this is not valid JSON: {why}"))
        })?;
        self.json_node(raw, 0)
    }

    fn line_of(&self, raw: &RawValue) -> Option<usize> {
        // A raw value borrows from the text, so its address gives its offset.
        Some(self.line(raw.get().as_ptr() as usize - self.text.as_ptr() as usize))
    }

    fn parse_json<'j, T: serde::Deserialize<'j>>(
        &self,
        raw: &'j RawValue,
    ) -> Result<T, InputError> {
        serde_json::from_str(raw.get()).map_err(|error| {
            self.error(self.line_of(raw), format!("this is not valid JSON: {error}"))
        })
    }

    fn json_node(&self, raw: &RawValue, depth: usize) -> Result<Node, InputError> {
        let text = raw.get();
        let line = self.line_of(raw);

        let data = match text.as_bytes()[0] {
            _ if depth > DEEPEST => return Err(self.error(line, "this is nested too deeply")),
            b'{' => {
                let mut table = IndexMap::new();
                let Entries(entries) = self.parse_json(raw)?;
                for (key, value) in entries.into_iter().filter(|(_, value)| value.get() != "null") {
                    if table.insert(key.clone(), self.json_node(value, depth + 1)?).is_some() {
                        let message = format!("`{key}` is given twice; keep one");
                        return Err(self.error(self.line_of(value), message));
                    }
                }
                Data::Table(table)
            }
            b'[' => {
                let items: Vec<&RawValue> = self.parse_json(raw)?;
                let nodes = items.into_iter().map(|item| self.json_node(item, depth + 1));
                Data::List(nodes.collect::<Result<_, _>>()?)
            }
            b'"' => Data::Text(self.parse_json(raw)?),
            b't' | b'f' => Data::Bool(text == "true"),
            b'n' => return Err(self.error(line, "`null` is not a value here; remove it")),
            _ => match text.parse() {
                Ok(number) => Data::Int(number),
                Err(_) => Data::Float(self.parse_json(raw)?),
            },
        };
        Ok(Node { line, data })
    }
}

/// A JSON object's entries with repeated keys kept, which a map would drop in silence.
struct Entries<'a>(Vec<(String, &'a RawValue)>);

impl<'de> Deserialize<'de> for Entries<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Entries(Vec::new()))
    }
}

impl<'de> Visitor<'de> for Entries<'de> {
    type Value = Self;

    fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(entry) = map.next_entry()? {
            self.0.push(entry);
        }
        Ok(self)
    }
}

/// A node with the path that leads to it, for errors that name their field.
#[derive(Clone, Debug)]
pub struct Field<'a> {
    path: String,
    pub node: &'a Node,
}

impl<'a> Field<'a> {
    pub fn error(&self, message: impl Into<String>) -> InputError {
        InputError::field(&self.path, message)
    }

    pub fn expected(&self, what: &str) -> InputError {
        let found = match &self.node.data {
            Data::Bool(value) => value.to_string(),
            Data::Int(value) => value.to_string(),
            Data::Float(value) => format!("{value:?}"),
            Data::Text(value) => format!("{value:?}"),
            Data::List(_) => "a list".to_owned(),
            Data::Table(_) => "a table".to_owned(),
        };
        let name = match self.path.as_str() {
            "" => "the document".to_owned(),
            path => format!("`{path}`"),
        };
        self.error(format!("{name} must be {what}, not {found}"))
    }

    fn child(&self, key: &str, node: &'a Node) -> Self {
        let dot = if self.path.is_empty() { "" } else { "." };
        Self { path: format!("{}{dot}{key}", self.path), node }
    }

    /// The same field with another value, such as one item of a string that stands for a list.
    pub fn holding<'b>(&self, node: &'b Node) -> Field<'b> {
        Field { path: self.path.clone(), node }
    }

    pub fn get(&self, key: &str) -> Option<Self> {
        let Data::Table(table) = &self.node.data else { return None };
        table.get(key).map(|node| self.child(key, node))
    }

    /// Reads a key, if it is there.
    pub fn read<T>(
        &self,
        key: &str,
        reader: impl FnOnce(&Self) -> Result<T, InputError>,
    ) -> Result<Option<T>, InputError> {
        self.get(key).map(|field| reader(&field)).transpose()
    }

    /// Reads every entry of a table.
    pub fn entries<T>(
        &self,
        reader: impl Fn(&Self) -> Result<T, InputError>,
    ) -> Result<IndexMap<String, T>, InputError> {
        let Data::Table(table) = &self.node.data else { return Err(self.expected("a table")) };
        table.iter().map(|(key, node)| Ok((key.clone(), reader(&self.child(key, node))?))).collect()
    }

    /// Refuses anything but a table with some of these keys.
    pub fn only(&self, keys: &[&str]) -> Result<(), InputError> {
        let Data::Table(table) = &self.node.data else { return Err(self.expected("a table")) };
        match table.iter().find(|(key, _)| !keys.contains(&key.as_str())) {
            Some((key, node)) => {
                Err(self.child(key, node).error(unknown("key", key, keys.iter().copied())))
            }
            None => Ok(()),
        }
    }

    /// The items of a list. One value stands for a list of one.
    pub fn items(&self) -> Vec<Self> {
        let Data::List(list) = &self.node.data else { return vec![self.clone()] };
        list.iter().enumerate().map(|(index, node)| self.child(&index.to_string(), node)).collect()
    }

    pub fn text(&self) -> Result<String, InputError> {
        match &self.node.data {
            Data::Text(text) if text.contains('\0') => Err(self.expected("text with no NUL")),
            Data::Text(text) => Ok(text.clone()),
            _ => Err(self.expected("text in quotes")),
        }
    }

    pub fn boolean(&self) -> Result<bool, InputError> {
        match &self.node.data {
            Data::Bool(value) => Ok(*value),
            _ => Err(self.expected("true or false")),
        }
    }

    pub fn number(&self) -> Result<f64, InputError> {
        let number = match &self.node.data {
            Data::Int(value) => Some(*value as f64),
            Data::Float(value) => Some(*value),
            Data::Text(text) => text.trim().parse().ok(),
            _ => None,
        };
        number.filter(|number| number.is_finite()).ok_or_else(|| self.expected("a number"))
    }

    /// A number, which may be typed with `%` after it.
    pub fn percentage(&self) -> Result<f64, InputError> {
        let Data::Text(text) = &self.node.data else { return self.number() };
        let bare = Data::Text(text.trim().trim_end_matches('%').to_owned()).into();
        self.holding(&bare).number().map_err(|_| self.expected("a percentage, such as 2 or 0.5%"))
    }

    pub fn integer(&self) -> Result<i64, InputError> {
        let exact = match &self.node.data {
            Data::Int(value) => Some(*value),
            Data::Text(text) => text.trim().replace('_', "").parse().ok(),
            _ => None,
        };

        exact
            .or_else(|| {
                self.number()
                    .ok()
                    .filter(|&number| is_exact_integer(number))
                    .map(|number| number as i64)
            })
            .ok_or_else(|| self.expected("a whole number that fits in 64 bits"))
    }
}

fn is_exact_integer(number: f64) -> bool {
    number.fract() == 0.0 && number.abs() < 2f64.powi(53)
}
