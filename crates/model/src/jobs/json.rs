//! The result of a job other than a sweep, as JSON.

use crate::jobs::job::{Answered, Labelled};
use crate::jobs::{attribution, audit, detect, entropy, explain, odds, split, study, trim, why};
use serde::Serialize;
use serde::de::DeserializeOwned;

const IS_JSON: &str = "a result is JSON";

pub trait JobResult: Serialize + DeserializeOwned {
    fn from_json(json: &str) -> serde_json::Result<Self> {
        serde_json::from_str(json)
    }

    fn to_json(&self) -> String {
        serde_json::to_string(self).expect(IS_JSON)
    }

    /// Laid out for people.
    fn to_pretty_json(labelled: &Labelled<'_, Self>) -> String {
        serde_json::to_string_pretty(labelled).expect(IS_JSON)
    }

    fn to_raw_json(answered: &Answered<'_, Self>) -> Box<serde_json::value::RawValue> {
        serde_json::value::to_raw_value(answered).expect(IS_JSON)
    }
}

/// A default method is compiled in the crate that calls it, which is not optimised. An audit can
/// list a million functions, so its methods are written out, to have them compiled in this one.
impl JobResult for audit::Audit {
    fn from_json(json: &str) -> serde_json::Result<Self> {
        serde_json::from_str(json)
    }

    fn to_json(&self) -> String {
        serde_json::to_string(self).expect(IS_JSON)
    }

    fn to_pretty_json(labelled: &Labelled<'_, Self>) -> String {
        serde_json::to_string_pretty(labelled).expect(IS_JSON)
    }

    fn to_raw_json(answered: &Answered<'_, Self>) -> Box<serde_json::value::RawValue> {
        serde_json::value::to_raw_value(answered).expect(IS_JSON)
    }
}

impl JobResult for attribution::Attribution {}
impl JobResult for detect::Detection {}
impl JobResult for entropy::Entropy {}
impl JobResult for explain::Explanation {}
impl JobResult for odds::Odds {}
impl JobResult for split::Split {}
impl JobResult for study::Study {}
impl JobResult for trim::Trim {}
impl JobResult for why::Why {}
