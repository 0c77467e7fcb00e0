//! A parameter's values: one, a list or a range.

use crate::input::InputError;
use crate::input::document::{Data, Field, Node};
use crate::{limits, units};
use indexmap::{IndexMap, IndexSet};
use serde::{Deserialize, Serialize};
use std::fmt;
use utoipa::ToSchema;

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, ToSchema)]
#[serde(untagged)]
#[schema(as = ParamValue)]
pub enum Value {
    Int(i64),
    Text(String),
}

impl Value {
    pub fn as_int(&self) -> Option<i64> {
        match self {
            Self::Int(value) => Some(*value),
            Self::Text(_) => None,
        }
    }

    pub(crate) fn read(field: &Field<'_>) -> Result<Self, InputError> {
        match (field.integer(), &field.node.data) {
            (Ok(value), _) => Ok(Self::Int(value)),
            (Err(_), Data::Text(_)) => Ok(Self::Text(field.text()?.trim().to_owned())),
            (Err(_), _) => Err(field.expected("a whole number that fits in 64 bits, or text")),
        }
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Int(value) => value.fmt(f),
            Self::Text(value) => value.fmt(f),
        }
    }
}

/// One value for each parameter.
pub type Point = IndexMap<String, Value>;

/// A point as `n=8 type=int`.
pub fn describe(point: &Point) -> String {
    point.iter().map(|(name, value)| format!("{name}={value}")).collect::<Vec<_>>().join(" ")
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(untagged)]
#[schema(as = ParamValues)]
pub enum Values {
    List(Vec<Value>),
    Stepped { from: i64, to: i64, step: i64 },
    Scaled { from: i64, to: i64, factor: f64 },
}

/// Nearer to 1, a range would take too long to walk.
const SMALLEST_FACTOR: f64 = 1.000_01;

impl Values {
    pub(crate) fn read(field: &Field<'_>) -> Result<Self, InputError> {
        let values = match &field.node.data {
            Data::Table(_) => Self::read_range(field)?,
            _ => Self::List(field.items().iter().map(Value::read).collect::<Result<_, _>>()?),
        };
        match values.walk().take(limits::VARIANTS as usize + 1).count() as u64 {
            0 => Err(field.error("the list is empty; give at least one value")),
            1..=limits::VARIANTS => Ok(values),
            _ => Err(field.error(format!(
                "this range alone is past the limit of {} variants; use a larger `step`, or `factor`",
                units::count(limits::VARIANTS)
            ))),
        }
    }

    fn read_range(field: &Field<'_>) -> Result<Self, InputError> {
        field.only(&["from", "to", "step", "factor"])?;

        let from = range_end(field, "from")?;
        let to = range_end(field, "to")?;
        let problem =
            match (field.read("step", Field::integer)?, field.read("factor", Field::number)?) {
                _ if from > to => format!("the range is reversed: {from} is above {to}; swap them"),
                (Some(_), Some(_)) => "a range takes `step` or `factor`; remove one".to_owned(),
                (Some(step @ ..1), _) => {
                    format!("a step of {step} never reaches {to}; use 1 or more")
                }
                (step, None) => return Ok(Self::Stepped { from, to, step: step.unwrap_or(1) }),
                (None, Some(_)) if from < 1 => {
                    format!("a factor never grows from {from}; start the range at 1 or more")
                }
                (None, Some(factor @ ..SMALLEST_FACTOR)) => {
                    format!(
                        "a factor of {factor} does not reach {to}; use {SMALLEST_FACTOR} or more"
                    )
                }
                (None, Some(factor)) => return Ok(Self::Scaled { from, to, factor }),
            };
        Err(field.error(problem))
    }

    /// Every value, in order and once.
    pub fn expand(&self) -> Vec<Value> {
        self.walk().collect()
    }

    pub fn has_several(&self) -> bool {
        self.walk().nth(1).is_some()
    }

    fn walk(&self) -> Box<dyn Iterator<Item = Value> + '_> {
        match *self {
            Self::List(ref values) => {
                Box::new(values.iter().collect::<IndexSet<_>>().into_iter().cloned())
            }
            Self::Stepped { from, to, step } => {
                let values = std::iter::successors(Some(from), move |at| at.checked_add(step));
                Box::new(values.take_while(move |&at| at <= to).map(Value::Int))
            }
            Self::Scaled { from, to, factor } => {
                // Each value is rounded from its own power, so that rounding does not build up.
                let scaled =
                    (1..).map(move |power| (from as f64 * factor.powi(power)).round() as i128);
                let mut last = None;
                let values = std::iter::once(i128::from(from))
                    .chain(scaled)
                    .take_while(move |&at| at <= i128::from(to))
                    .filter(move |&at| last.replace(at) != Some(at));
                Box::new(values.map(|at| Value::Int(at as i64)))
            }
        }
    }

    /// Turns a flag's `512..3499:10`, `1..4096:x2`, `char,int` or `20` into what a spec would say.
    pub fn from_flag(text: &str) -> Data {
        let Some((from, rest)) = text.split_once("..") else {
            return Data::List(
                text.split(',').filter(|v| !v.trim().is_empty()).map(text_node).collect(),
            );
        };
        let (to, stride) = rest.split_once(':').unwrap_or((rest, "1"));
        let stride = match stride.trim().strip_prefix(['x', '*']) {
            Some(factor) => ("factor", factor),
            None => ("step", stride),
        };
        let entries = [("from", from), ("to", to.trim_start_matches('=')), stride];
        Data::Table(
            entries.into_iter().map(|(key, text)| (key.to_owned(), text_node(text))).collect(),
        )
    }
}

/// Written as the flag that gives these values.
impl fmt::Display for Values {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::List(values) => {
                f.write_str(&values.iter().map(Value::to_string).collect::<Vec<_>>().join(","))
            }
            Self::Stepped { from, to, step: 1 } => write!(f, "{from}..{to}"),
            Self::Stepped { from, to, step } => write!(f, "{from}..{to}:{step}"),
            Self::Scaled { from, to, factor } => write!(f, "{from}..{to}:x{factor}"),
        }
    }
}

fn range_end(range: &Field<'_>, key: &str) -> Result<i64, InputError> {
    range
        .read(key, Field::integer)?
        .ok_or_else(|| range.error(format!("a range needs `from` and `to`; add `{key}`")))
}

fn text_node(text: &str) -> Node {
    Data::Text(text.trim().to_owned()).into()
}
