//! All the points of a sweep, numbered without being listed.

use crate::input::{InputError, unknown};
use crate::subject::generator::Generator;
use crate::subject::param::{Point, Value, Values};
use indexmap::{IndexMap, IndexSet};

#[derive(Clone, Debug)]
pub struct Grid {
    values: IndexMap<String, Vec<Value>>,
    /// The parameter that curves run along: the numeric one with the most values.
    swept: Option<usize>,
}

impl Grid {
    /// Checks a spec's parameters against a generator's, and fills in its defaults.
    pub fn new(
        generator: &Generator,
        given: &IndexMap<String, Values>,
    ) -> Result<Self, InputError> {
        if let Some(name) = given.keys().find(|name| !generator.params.contains_key(*name)) {
            let message = unknown("parameter", name, generator.params.keys().map(String::as_str));
            return Err(InputError::field(format!("params.{name}"), message));
        }
        let mut values = IndexMap::new();
        for (name, parameter) in &generator.params {
            let listed = match (given.get(name), &parameter.default) {
                (Some(values), _) => values.expand(),
                (None, Some(default)) => vec![default.clone()],
                (None, None) => {
                    let message = format!(
                        "`{name}` has no value; add it to [params], or pass --param {name}=…"
                    );
                    let error = InputError::field(format!("params.{name}"), message);
                    return Err(error.at(&generator.name, generator.line_of(name)));
                }
            };
            let admitted = listed.into_iter().map(|value| parameter.admit(name, value));
            let mut admitted: Vec<_> =
                admitted.collect::<Result<IndexSet<_>, _>>()?.into_iter().collect();
            if is_numeric(&admitted) {
                admitted.sort_by_key(Value::as_int);
            }
            values.insert(name.clone(), admitted);
        }
        let numeric = (0..values.len()).filter(|&index| is_numeric(&values[index]));
        let swept = numeric.rev().max_by_key(|&index| values[index].len());
        Ok(Self { values, swept })
    }

    /// How many points there are; `u64::MAX` if even more.
    pub fn points(&self) -> u64 {
        self.values.values().fold(1, |total: u64, values| total.saturating_mul(values.len() as u64))
    }

    pub fn swept(&self) -> Option<&str> {
        self.swept.and_then(|index| self.values.get_index(index)).map(|(name, _)| name.as_str())
    }

    /// The points of one curve have consecutive numbers; this is how many.
    pub fn curve_points(&self) -> u32 {
        self.swept.map_or(1, |index| self.values[index].len() as u32)
    }

    pub fn numeric(&self) -> impl Iterator<Item = &String> {
        self.values.iter().filter(|(_, values)| is_numeric(values)).map(|(name, _)| name)
    }

    pub fn values(&self) -> &IndexMap<String, Vec<Value>> {
        &self.values
    }

    pub fn point(&self, number: u32) -> Point {
        let along = (number % self.curve_points()) as usize;
        let mut across = (number / self.curve_points()) as usize;
        let mut point = Point::new();
        for (index, (name, values)) in self.values.iter().enumerate() {
            if Some(index) == self.swept {
                point.insert(name.clone(), values[along].clone());
            } else {
                point.insert(name.clone(), values[across % values.len()].clone());
                across /= values.len();
            }
        }
        point
    }

    /// The ends of the first and last curves, where a limit is most likely to be passed.
    pub fn corners(&self) -> Vec<u32> {
        const CURVES_AT_EACH_END: u32 = 8;
        let length = self.curve_points();
        let curves = self.points() as u32 / length;
        let outer =
            (0..curves).filter(|curve| *curve.min(&(curves - 1 - curve)) < CURVES_AT_EACH_END);
        let mut ends: Vec<u32> = outer.flat_map(|c| [c * length, (c + 1) * length - 1]).collect();
        ends.dedup();
        ends
    }
}

fn is_numeric(values: &[Value]) -> bool {
    values.iter().all(|value| value.as_int().is_some())
}
