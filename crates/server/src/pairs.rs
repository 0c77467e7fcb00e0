//! The names and values of a query or a form.

use model::input::{InputError, unknown};
use std::str::FromStr;
use strum::VariantNames;

#[derive(Clone, Debug, Default)]
pub struct Pairs(pub Vec<(String, String)>);

impl Pairs {
    /// As a browser sends them. A field that was left empty counts as absent.
    pub fn of_form(text: &[u8]) -> Self {
        Self(
            form_urlencoded::parse(text)
                .into_owned()
                .filter(|(_, value)| !value.trim().is_empty())
                .collect(),
        )
    }

    pub fn all<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a str> {
        self.0.iter().filter(move |(key, _)| key == name).map(|(_, value)| value.as_str())
    }

    /// The first value, or nothing.
    pub fn get(&self, name: &str) -> &str {
        self.0.iter().find(|(key, _)| key == name).map_or("", |(_, value)| value)
    }

    pub fn has(&self, name: &str, value: &str) -> bool {
        self.all(name).any(|known| known == value)
    }

    pub fn push(&mut self, name: &str, value: impl ToString) {
        self.0.push((name.to_owned(), value.to_string()));
    }

    /// As a query, in which a space is never written as `+`.
    pub fn encoded(&self) -> String {
        form_urlencoded::Serializer::new(String::new())
            .extend_pairs(&self.0)
            .finish()
            .replace('+', "%20")
    }

    pub fn finite(&self, name: &str) -> Result<Option<f64>, InputError> {
        self.one(name, |word| match word.parse::<f64>() {
            Ok(number) if number.is_finite() => Ok(number),
            _ => Err(InputError::new(format!("`{name}` must be a number"))),
        })
    }

    pub fn list<T>(
        &self,
        name: &str,
        read: impl Fn(&str) -> Result<T, InputError>,
    ) -> Result<Option<Vec<T>>, InputError> {
        let words =
            self.0.iter().filter(|(key, _)| key == name).flat_map(|(_, value)| value.split(','));
        let values: Result<Vec<T>, InputError> = words.map(|word| read(word.trim())).collect();
        Ok(Some(values.map_err(|error| error.in_field(name))?).filter(|values| !values.is_empty()))
    }

    pub fn one<T>(
        &self,
        name: &str,
        read: impl Fn(&str) -> Result<T, InputError>,
    ) -> Result<Option<T>, InputError> {
        match self.list(name, read)? {
            Some(values) if values.len() > 1 => {
                Err(InputError::field(name, format!("`{name}` takes one value")))
            }
            values => Ok(values.and_then(|mut values| values.pop())),
        }
    }

    pub fn words<T: FromStr + VariantNames>(
        &self,
        name: &str,
    ) -> Result<Option<Vec<T>>, InputError> {
        self.list(name, |word| {
            word.parse()
                .map_err(|_| InputError::new(unknown(name, word, T::VARIANTS.iter().copied())))
        })
    }

    /// Whether it is the second of two words.
    pub fn switch(&self, name: &str, words: [&str; 2]) -> Result<Option<bool>, InputError> {
        self.one(name, |word| {
            words
                .contains(&word)
                .then(|| word == words[1])
                .ok_or_else(|| InputError::new(unknown(name, word, words)))
        })
    }

    pub fn number<T: FromStr + PartialOrd + std::fmt::Display>(
        &self,
        name: &str,
        most: T,
    ) -> Result<Option<T>, InputError> {
        self.one(name, |word| match word.parse::<T>() {
            Ok(number) if number <= most => Ok(number),
            _ => Err(InputError::new(format!("`{name}` must be a whole number from 0 to {most}"))),
        })
    }
}
