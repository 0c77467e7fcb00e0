//! Gathers a sweep's rows into panels and series.

use super::View;
use indexmap::IndexMap;
use model::input::{InputError, unknown};
use model::job::Summary;
use model::param::{Value, describe};
use model::profile::CONTROL;
use model::row::{Interval, Row};
use model::units::Bytes;

/// More would make a picture that nobody can read.
const MOST_PANELS: usize = 12;

#[derive(Clone, Copy, Debug)]
pub struct Mark {
    pub x: f64,
    pub ns: Option<f64>,
    pub overhead: Option<Interval>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Name {
    pub profile: String,
    pub baseline: String,
}

impl Name {
    pub fn is_control(&self) -> bool {
        self.profile == CONTROL
    }

    pub fn is_baseline(&self) -> bool {
        self.profile == self.baseline
    }
}

/// One compiler and level, and one value of each parameter that is not on the x-axis.
pub type Panel = IndexMap<Name, Vec<Mark>>;

/// A sweep's chart. Give it the rows, then draw it.
pub struct Plot {
    pub(super) title: String,
    pub(super) subtitle: String,
    pub(super) view: View,
    pub(super) caches: Vec<Bytes>,
    pub(super) panels: IndexMap<String, Panel>,
    pub(super) has_more_panels: bool,
    /// The parameters that tell panels apart.
    apart: Vec<String>,
}

impl Plot {
    pub fn new(summary: &Summary, view: View) -> Result<Self, InputError> {
        let (sweep, host) = (&summary.sweep, summary.hosts.first());
        let numeric: Vec<&str> = sweep.numeric.iter().map(String::as_str).collect();
        if let Some(name) = view.x.as_ref().filter(|name| !numeric.contains(&name.as_str())) {
            return Err(InputError::field("x", unknown("numeric parameter", name, numeric)));
        }
        let along = view.x.as_ref().or(sweep.swept.as_ref());
        let is_varied =
            |name: &&String| sweep.spec.params.get(*name).is_some_and(|values| values.is_varied());
        let cpu = host.map(|host| format!(" on {}", host.cpu)).unwrap_or_default();
        Ok(Self {
            title: sweep.job.name.clone(),
            subtitle: format!(
                "Sweep {} ({}){cpu}. Bands are 95% intervals.",
                sweep.job.id, sweep.job.state
            ),
            apart: sweep
                .params
                .iter()
                .filter(is_varied)
                .filter(|name| Some(*name) != along)
                .cloned()
                .collect(),
            caches: host.map(|host| host.caches.clone()).unwrap_or_default(),
            view,
            panels: IndexMap::new(),
            has_more_panels: false,
        })
    }

    pub fn add(&mut self, row: &Row) {
        let others = row.params.iter().filter(|(name, _)| self.apart.contains(name));
        let others = describe(&others.map(|(name, value)| (name.clone(), value.clone())).collect());
        let title = format!("{} -{} {others}", row.compiler, row.spec_opt).trim_end().to_owned();
        if self.panels.len() == MOST_PANELS && !self.panels.contains_key(&title) {
            self.has_more_panels = true;
            return;
        }
        let name = Name { profile: row.profile.clone(), baseline: row.baseline.clone() };
        let marks = self.panels.entry(title).or_default().entry(name).or_default();
        let x = match &self.view.x {
            Some(name) => row.params.get(name).and_then(Value::as_int).map(|value| value as f64),
            None => row.baseline_frame_bytes.or(row.frame_bytes).map(|bytes| bytes.0 as f64),
        };
        let overhead = if self.view.in_ns { row.difference() } else { row.pct() };
        marks.extend(x.map(|x| Mark { x, ns: row.ns, overhead }));
    }
}
