//! Sorts a sweep's rows into panels and curves.

use super::View;
use super::legend::{self, Key};
use super::plot::{Across, Mark, Panel, Plot, WIDE};
use super::scale::{Quantity, Scale, Spacing, extent};
use indexmap::{IndexMap, IndexSet};
use model::input::{InputError, unknown};
use model::jobs::sweep::Summary;
use model::subject::param::{Point, Value, describe};
use model::sweep::Sweep;
use model::sweep::row::Plotted;
use std::collections::{BTreeMap, HashMap};

/// More on one screen would make a picture that nobody can read, and a page that is slow.
const MOST_PANELS: usize = 12;
const MOST_CURVES: usize = 100;
const MOST_MAPS: usize = 8;

/// Where a point's variants go.
#[derive(Clone, Copy)]
struct Place {
    along: i64,
    group: usize,
    level: u32,
}

/// Give it the points, then the rows, and it makes the plot.
pub struct Gathering<'a> {
    summary: &'a Summary,
    sweep: &'a Sweep,
    view: View,
    along: Option<String>,
    across: Option<String>,
    /// The parameters that tell panels apart.
    apart: Vec<String>,
    groups: IndexSet<String>,
    levels: IndexSet<Value>,
    places: HashMap<u32, Place>,
    /// By build and group.
    curves: BTreeMap<(usize, usize), Vec<Mark>>,
}

impl<'a> Gathering<'a> {
    pub fn new(summary: &'a Summary, sweep: &'a Sweep, view: View) -> Result<Self, InputError> {
        let refuse = |field: &str, kind: &str, name: &str, known: &[String]| {
            Err(InputError::field(field, unknown(kind, name, known.iter().map(String::as_str))))
        };
        if let Some(name) = view.x.as_ref().filter(|name| !sweep.numeric.contains(name)) {
            return refuse("x", "numeric parameter", name, &sweep.numeric);
        }
        let along = view.x.clone().or(sweep.swept.clone());
        let mut apart = sweep.changing();
        apart.retain(|name| Some(name) != along.as_ref());
        if let Some(name) = view.y.as_ref().filter(|name| !apart.contains(name)) {
            return refuse("y", "second swept parameter", name, &apart);
        }
        let suits_heat = |name: &&String| {
            sweep.numeric.contains(name) || sweep.spec.params[*name].expand().len() > 3
        };
        let suited = view.y.as_ref().or(apart.iter().find(suits_heat));
        let across = match view.is_heat {
            _ if along.is_none() || (sweep.curve_points < 2 && view.is_heat.is_none()) => None,
            Some(false) => None,
            Some(true) => suited.or(apart.first()).cloned(),
            None => suited.cloned(),
        };
        if view.is_heat == Some(true) && across.is_none() {
            return Err(InputError::field(
                "kind",
                "a heat map needs two swept parameters; draw curves",
            ));
        }
        apart.retain(|name| Some(name) != across.as_ref());
        let (groups, levels, places, curves) = Default::default();
        Ok(Self { summary, sweep, view, along, across, apart, groups, levels, places, curves })
    }

    pub fn place(&mut self, number: u32, point: &Point) {
        let others =
            self.apart.iter().filter_map(|name| Some((name.clone(), point.get(name)?.clone())));
        let level = self.across.as_ref().and_then(|name| point.get(name));
        let place = Place {
            along: self
                .along
                .as_ref()
                .and_then(|name| point.get(name)?.as_int())
                .unwrap_or_default(),
            group: self.groups.insert_full(describe(&others.collect())).0,
            level: level.map_or(0, |value| self.levels.insert_full(value.clone()).0 as u32),
        };
        self.places.insert(number, place);
    }

    fn is_by_frame(&self) -> bool {
        self.view.x.is_none() && self.across.is_none()
    }

    pub fn add(&mut self, row: Plotted) {
        let (point, build) = self.sweep.locate(row.number);
        let Some(&Place { along, group, level }) = self.places.get(&point) else { return };
        let x = if self.is_by_frame() {
            row.frame.map(|bytes| bytes.0 as f64)
        } else {
            Some(along as f64)
        };
        let is_in_view = |x: &f64| {
            self.view.from.is_none_or(|from| from <= *x) && self.view.to.is_none_or(|to| *x <= to)
        };
        let mark = x.filter(is_in_view).map(|x| Mark::new(row, level, x, along));
        self.curves.entry((build, group)).or_default().extend(mark);
    }

    pub fn finish(mut self) -> Plot {
        let (mut legend, keys) = legend::of(self.sweep, &self.view);
        let x = self.x_scale();
        let across = self.across();
        let kept = self.keep_keys(&mut legend, &keys);
        let mut screens =
            screens(self.panels(&legend, |build| kept[&keys[build]]), across.is_some());
        let job = &self.summary.sweep.job;
        let host = self.summary.hosts.first();
        let cpu = host.map(|host| format!(" on {}", host.cpu)).unwrap_or_default();
        Plot {
            legend,
            screens: screens.len(),
            panels: screens.swap_remove(self.view.screen.min(screens.len() - 1)),
            title: job.name.clone(),
            subtitle: format!("Sweep {} ({}){cpu}.", job.id, job.state),
            caches: host.map(|host| host.caches.clone()).unwrap_or_default(),
            x,
            is_by_frame: self.is_by_frame(),
            along: self.along,
            across,
            view: self.view,
        }
    }

    /// Drops the keys that have no rows, and gives the new index of each of the rest.
    fn keep_keys(&self, legend: &mut Vec<Key>, keys: &[usize]) -> HashMap<usize, usize> {
        let mut timed: BTreeMap<usize, bool> = BTreeMap::new();
        for ((build, _), marks) in &self.curves {
            *timed.entry(keys[*build]).or_default() |= marks.iter().any(|mark| mark.ns().is_some());
        }
        let all = std::mem::take(legend).into_iter().enumerate();
        let keep = |(index, mut key): (usize, Key)| {
            if !*timed.get(&index)? && !key.is_control {
                key.label = format!("{} (not timed)", key.profile);
            }
            legend.push(key);
            Some((index, legend.len() - 1))
        };
        all.filter_map(keep).collect()
    }

    fn panels(&mut self, legend: &[Key], key_of: impl Fn(usize) -> usize) -> Vec<Panel> {
        let mut panels: IndexMap<String, Vec<_>> = IndexMap::new();
        for ((index, group), mut marks) in std::mem::take(&mut self.curves) {
            let build = &self.sweep.builds[index];
            let key = &legend[key_of(index)];
            let is_heat = self.across.is_some();
            if is_heat && (key.is_hidden || key.is_baseline) {
                continue;
            }
            let compiler = &self.sweep.compilers[build.compiler].name;
            let profile = if is_heat { &*key.label } else { "" };
            let words = [compiler, &format!("-{}", build.spec_opt), profile, &self.groups[group]];
            let title =
                words.into_iter().filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ");
            marks.sort_by(|a, b| a.x.total_cmp(&b.x));
            panels
                .entry(title)
                .or_default()
                .extend((!key.is_hidden).then_some((key_of(index), marks)));
        }
        let mut panels: Vec<Panel> =
            panels.into_iter().map(|(title, curves)| Panel { title, curves }).collect();
        // A map of nothing but noise is a check on the others, and follows them.
        panels.sort_by_key(|panel| self.across.is_some() && legend[panel.curves[0].0].is_control);
        panels
    }

    /// Puts numeric levels in order, which chunks that are still missing may have upset.
    fn across(&mut self) -> Option<Across> {
        let mut sorted = self.levels.clone();
        sorted.sort_by_cached_key(Value::as_int);
        let ranks: Vec<u32> = self
            .levels
            .iter()
            .filter_map(|level| Some(sorted.get_index_of(level)? as u32))
            .collect();
        let name = self.across.clone()?;
        self.curves.values_mut().flatten().for_each(|mark| mark.level = ranks[mark.level as usize]);
        Some(Across { name, levels: sorted.iter().map(Value::to_string).collect() })
    }

    fn x_scale(&self) -> Scale {
        let places = || self.curves.values().flatten().map(|mark| mark.x);
        let asked = self.view.from.into_iter().chain(self.view.to);
        let (low, high) = extent(places()).or(extent(asked)).unwrap_or((1.0, 1.0));
        // Evenly spaced points stay on a linear axis, however wide their range.
        let is_crowded =
            || 2 * places().filter(|&x| x < low + (high - low) / 4.0).count() > places().count();
        let is_log = low > 0.0
            && high > low
            && self.view.log_x.unwrap_or_else(|| high / low > WIDE && is_crowded());
        // A heat map's outermost cells reach half a step past their points.
        let margin = match self.across {
            Some(_) => {
                0.5 / (places().map(f64::to_bits).collect::<IndexSet<_>>().len().max(2) - 1) as f64
            }
            None => 0.02,
        };
        let quantity = if self.is_by_frame() { Quantity::Bytes } else { Quantity::Number };
        Scale::covering(
            (low, high),
            margin,
            if is_log { Spacing::Log } else { Spacing::Linear },
            quantity,
        )
    }
}

/// There is always at least one.
fn screens(panels: Vec<Panel>, is_heat: bool) -> Vec<Vec<Panel>> {
    let mut screens: Vec<Vec<Panel>> = vec![Vec::new()];
    for panel in panels {
        let last = screens.last_mut().expect("it starts with one");
        let curves: usize = last.iter().chain([&panel]).map(|panel| panel.curves.len()).sum();
        match last.len() {
            count
                if count > 0
                    && (curves > MOST_CURVES
                        || count == if is_heat { MOST_MAPS } else { MOST_PANELS }) =>
            {
                screens.push(vec![panel])
            }
            _ => last.push(panel),
        }
    }
    screens
}
