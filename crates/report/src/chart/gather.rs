//! Sorts a sweep's rows into panels and curves.

use super::legend::{self, Key};
use super::plot::{Across, Mark, Panel, Plot, Step, WIDE};
use super::scale::{Quantity, Scale, Spacing, extent};
use super::{View, defaults};
use indexmap::{IndexMap, IndexSet};
use model::ids::{BuildId, PerBuild};
use model::input::{InputError, unknown};
use model::jobs::sweep::Summary;
use model::subject::param::{Point, Value, describe};
use model::sweep::Sweep;
use model::sweep::build::Role;
use model::sweep::finding::{Finding, FindingKind};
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
    /// Each has the first of its points.
    groups: IndexMap<String, Point>,
    levels: IndexSet<Value>,
    places: HashMap<u32, Place>,
    /// The findings that mark a place on a curve.
    edges: Vec<&'a Finding>,
    /// By build and group.
    curves: BTreeMap<(BuildId, usize), Vec<Mark>>,
}

impl<'a> Gathering<'a> {
    pub fn new(summary: &'a Summary, sweep: &'a Sweep, view: View) -> Result<Self, InputError> {
        let refuse = |field: &str, kind: &str, name: &str, known: &[String]| {
            Err(InputError::field(field, unknown(kind, name, known.iter().map(String::as_str))))
        };
        if let Some(name) = view.x.as_ref().filter(|name| !sweep.numeric.contains(name)) {
            return refuse("x", "numeric parameter", name, &sweep.numeric);
        }
        let along = view.x.clone().or(sweep.swept().cloned());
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
            _ if along.is_none() || (sweep.curve_points() < 2 && view.is_heat.is_none()) => None,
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
        let is_edge = |finding: &&Finding| {
            finding.place.is_some()
                && matches!(finding.kind, FindingKind::Step | FindingKind::SameCode)
        };
        let edges = summary.conclusions.findings.iter().filter(is_edge).collect();
        Ok(Self {
            summary,
            sweep,
            view,
            along,
            across,
            apart,
            groups,
            levels,
            places,
            edges,
            curves,
        })
    }

    pub fn place(&mut self, number: u32, point: &Point) {
        let others =
            self.apart.iter().filter_map(|name| Some((name.clone(), point.get(name)?.clone())));
        let level = self.across.as_ref().and_then(|name| point.get(name));
        let group = self.groups.entry(describe(&others.collect()));
        let index = group.index();
        group.or_insert_with(|| point.clone());
        let place = Place {
            along: self
                .along
                .as_ref()
                .and_then(|name| point.get(name)?.as_int())
                .unwrap_or_default(),
            group: index,
            level: level.map_or(0, |value| self.levels.insert_full(value.clone()).0 as u32),
        };
        self.places.insert(number, place);
    }

    /// Whether the rows' overheads are to be in nanoseconds.
    pub fn in_ns(&self) -> bool {
        self.view.in_ns.unwrap_or_else(|| defaults::in_ns(&self.summary.conclusions))
    }

    /// The parameter on the x-axis, unless that is the frame's size.
    pub fn x_param(&self) -> Option<String> {
        self.along.clone().filter(|_| !self.is_by_frame())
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
        let is_by_profile = self.across.is_none()
            && self
                .view
                .by_profile
                .unwrap_or_else(|| defaults::by_profile(&self.summary.conclusions));
        let keys_of = if is_by_profile { legend::of_builds } else { legend::of };
        let (mut legend, keys) = keys_of(self.sweep, &self.view);
        let x = self.x_scale();
        let across = self.across();
        let kept = self.keep_keys(&mut legend, &keys);
        let panels = self.panels(&legend, |build| kept[&keys[build]], is_by_profile);
        let mut screens =
            if self.view.is_whole { vec![panels] } else { screens(panels, across.is_some()) };
        let screen = self.view.screen.min(screens.len() - 1);
        let job = &self.summary.sweep.job;
        let host = self.summary.hosts.first();
        let cpu = host.map(|host| format!(" on {}", host.cpu)).unwrap_or_default();
        Plot {
            legend,
            screens: screens.len(),
            screen,
            panels: screens.swap_remove(screen),
            in_ns: self.in_ns(),
            is_by_profile,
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
    fn keep_keys(&self, legend: &mut Vec<Key>, keys: &PerBuild<usize>) -> HashMap<usize, usize> {
        // For each key, whether it has any mark, any time, and any code but the baseline's.
        let mut seen: BTreeMap<usize, [bool; 3]> = BTreeMap::new();
        for ((build, _), marks) in &self.curves {
            let [has_marks, has_times, has_code] = seen.entry(keys[*build]).or_default();
            *has_marks |= !marks.is_empty();
            *has_times |= marks.iter().any(|mark| mark.ns().is_some());
            *has_code |= marks.iter().any(|mark| !mark.is_same_code);
        }
        let is_zoomed = self.view.from.or(self.view.to).is_some();
        let all = std::mem::take(legend).into_iter().enumerate();
        let keep = |(index, mut key): (usize, Key)| {
            let remark = match *seen.get(&index)? {
                [_, true, _] => None,
                [false, ..] if is_zoomed => None,
                [true, _, false] => Some("same code"),
                _ => Some("not timed"),
            };
            if let Some(remark) = remark.filter(|_| !key.is_control) {
                key.label = format!("{} ({remark})", key.name);
            }
            legend.push(key);
            Some((index, legend.len() - 1))
        };
        all.filter_map(keep).collect()
    }

    fn panels(
        &mut self,
        legend: &[Key],
        key_of: impl Fn(BuildId) -> usize,
        is_by_profile: bool,
    ) -> Vec<Panel> {
        let is_heat = self.across.is_some();
        let (profiles, profile_of) = legend::of(self.sweep, &self.view);
        let mut panels: IndexMap<String, (u8, Panel)> = IndexMap::new();
        for ((index, group), mut marks) in std::mem::take(&mut self.curves) {
            let key = &legend[key_of(index)];
            let profile = &profiles[profile_of[index]];
            if (is_heat || is_by_profile) && profile.is_hidden || is_heat && key.is_baseline {
                continue;
            }
            let build = self.sweep.compiler_and_level(index);
            let (group, point) = self.groups.get_index(group).expect("it was placed");
            let words: [&str; 3] = match () {
                () if is_heat => [&build, &key.label, group],
                () if is_by_profile => [&profile.label, "", group],
                () => [&build, "", group],
            };
            let title =
                words.into_iter().filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ");
            // A panel of nothing but noise is a check on the others, and follows them.
            let rank = match self.sweep.builds[index].role {
                Role::Control if is_heat || is_by_profile => 1,
                Role::Baseline if is_by_profile => 2,
                _ => 0,
            };
            let new = || {
                (rank, Panel { title: title.clone(), is_baseline: rank == 2, ..Panel::default() })
            };
            let (_, panel) = panels.entry(title.clone()).or_insert_with(new);
            if !key.is_hidden {
                marks.sort_by(|a, b| a.x.total_cmp(&b.x));
                panel.curves.push((key_of(index), marks));
                panel.steps.extend(self.steps(index, point, key_of(index)));
            }
        }
        panels.sort_by(|_, (a, _), _, (b, _)| a.cmp(b));
        panels.into_values().map(|(_, panel)| panel).collect()
    }

    /// Those of the curve on which a point lies, if they were found along the x-axis that is drawn.
    fn steps(&self, build: BuildId, point: &Point, key: usize) -> Vec<Step> {
        let axis = self.along.as_deref().filter(|_| !self.is_by_frame()).unwrap_or("frame_bytes");
        let curve = self.sweep.curve(build, point);
        let all =
            self.edges.iter().filter(|finding| finding.curve == curve && finding.axis == axis);
        let step = |finding: &&Finding| {
            let cause = finding.cause.clone().unwrap_or("step, cause unknown".to_owned());
            Some(Step { key, x: finding.place?.value, cause })
        };
        all.filter_map(step).collect()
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
                screens.push(vec![panel]);
            }
            _ => last.push(panel),
        }
    }
    screens
}
