//! Sorts a sweep's rows into panels and curves.

use super::defaults;
use super::legend::{self, Key};
use super::plot::{Across, Mark, Panel, Plot, Step, WIDE};
use super::scale::{Quantity, Scale, Spacing, extent};
use super::view::View;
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
pub struct PlotBuilder<'a> {
    summary: &'a Summary,
    sweep: &'a Sweep,
    view: View,
    /// The parameter that curves run along.
    along: Option<String>,
    /// The parameter up the side of heat maps.
    across: Option<String>,
    /// The parameters that have a panel for each of their values.
    panel_params: Vec<String>,
    /// Each has the first of its points.
    groups: IndexMap<String, Point>,
    levels: IndexSet<Value>,
    places: HashMap<u32, Place>,
    /// The findings that mark a place on a curve.
    edges: Vec<&'a Finding>,
    /// By build and group.
    curves: BTreeMap<(BuildId, usize), Vec<Mark>>,
}

/// What the curves of one key of the legend hold.
#[derive(Default)]
struct Contents {
    has_marks: bool,
    has_times: bool,
    /// Whether any point's code differs from the baseline's.
    has_other_code: bool,
}

impl Contents {
    /// Why no line is drawn.
    fn remark(&self, is_zoomed: bool) -> Option<&'static str> {
        if self.has_times || (!self.has_marks && is_zoomed) {
            None
        } else if self.has_marks && !self.has_other_code {
            Some("same code")
        } else {
            Some("not timed")
        }
    }
}

fn unknown_param(field: &str, kind: &str, name: &str, known: &[String]) -> InputError {
    InputError::field(field, unknown(kind, name, known.iter().map(String::as_str)))
}

fn suits_heat_map(sweep: &Sweep, param: &String) -> bool {
    sweep.numeric.contains(param) || sweep.spec.params[param].expand().len() > 3
}

fn is_edge(finding: &Finding) -> bool {
    finding.place.is_some() && matches!(finding.kind, FindingKind::Step | FindingKind::SameCode)
}

impl<'a> PlotBuilder<'a> {
    pub fn new(summary: &'a Summary, sweep: &'a Sweep, view: View) -> Result<Self, InputError> {
        if let Some(name) = view.x.as_ref().filter(|name| !sweep.numeric.contains(name)) {
            return Err(unknown_param("x", "numeric parameter", name, &sweep.numeric));
        }
        let along = view.x.clone().or(sweep.swept().cloned());
        let mut panel_params = sweep.changing();
        panel_params.retain(|name| Some(name) != along.as_ref());
        if let Some(name) = view.y.as_ref().filter(|name| !panel_params.contains(name)) {
            return Err(unknown_param("y", "second swept parameter", name, &panel_params));
        }
        let suited =
            view.y.as_ref().or(panel_params.iter().find(|name| suits_heat_map(sweep, name)));
        let across = match view.is_heat {
            _ if along.is_none() || (sweep.curve_points() < 2 && view.is_heat.is_none()) => None,
            Some(false) => None,
            Some(true) => suited.or(panel_params.first()).cloned(),
            None => suited.cloned(),
        };
        if view.is_heat == Some(true) && across.is_none() {
            return Err(InputError::field(
                "kind",
                "a heat map needs two swept parameters; draw curves",
            ));
        }
        panel_params.retain(|name| Some(name) != across.as_ref());
        let edges =
            summary.conclusions.findings.iter().filter(|finding| is_edge(finding)).collect();
        Ok(Self {
            summary,
            sweep,
            view,
            along,
            across,
            panel_params,
            groups: IndexMap::new(),
            levels: IndexSet::new(),
            places: HashMap::new(),
            edges,
            curves: BTreeMap::new(),
        })
    }

    pub fn place(&mut self, number: u32, point: &Point) {
        let others = self
            .panel_params
            .iter()
            .filter_map(|name| Some((name.clone(), point.get(name)?.clone())));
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
        if self.is_by_frame() { None } else { self.along.clone() }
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
        let mark = x.filter(|&x| self.view.shows(x)).map(|x| Mark::new(row, level, x, along));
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
        let mut seen: BTreeMap<usize, Contents> = BTreeMap::new();
        for ((build, _), marks) in &self.curves {
            let contents = seen.entry(keys[*build]).or_default();
            contents.has_marks |= !marks.is_empty();
            contents.has_times |= marks.iter().any(|mark| mark.ns().is_some());
            contents.has_other_code |= marks.iter().any(|mark| !mark.is_same_code);
        }
        let mut new_indices = HashMap::new();
        for (index, mut key) in std::mem::take(legend).into_iter().enumerate() {
            let Some(contents) = seen.get(&index) else { continue };
            if !key.is_control
                && let Some(remark) = contents.remark(self.view.is_zoomed())
            {
                key.label = format!("{} ({remark})", key.name);
            }
            new_indices.insert(index, legend.len());
            legend.push(key);
        }
        new_indices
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
            let mut words: Vec<&str> = if is_heat {
                vec![&build, &key.label, group]
            } else if is_by_profile {
                vec![&profile.label, group]
            } else {
                vec![&build, group]
            };
            words.retain(|word| !word.is_empty());
            let title = words.join(" ");
            // A panel of nothing but noise is a check on the others, and follows them.
            let rank = match self.sweep.builds[index].role {
                Role::Control if is_heat || is_by_profile => 1,
                Role::Baseline if is_by_profile => 2,
                _ => 0,
            };
            let empty = Panel { title: title.clone(), is_baseline: rank == 2, ..Panel::default() };
            let (_, panel) = panels.entry(title).or_insert((rank, empty));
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
        let axis = self.x_param().unwrap_or("frame_bytes".to_owned());
        let curve = self.sweep.curve(build, point);
        let mut steps = Vec::new();
        for finding in &self.edges {
            if finding.curve == curve
                && finding.axis == axis
                && let Some(place) = finding.place
            {
                let cause = finding.cause.clone().unwrap_or("step, cause unknown".to_owned());
                steps.push(Step { key, x: place.value, cause });
            }
        }
        steps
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
        for mark in self.curves.values_mut().flatten() {
            mark.level = ranks[mark.level as usize];
        }
        Some(Across { name, levels: sorted.iter().map(Value::to_string).collect() })
    }

    fn xs(&self) -> impl Iterator<Item = f64> {
        self.curves.values().flatten().map(|mark| mark.x)
    }

    /// Whether most points lie in the first quarter of the range.
    fn is_crowded(&self, low: f64, high: f64) -> bool {
        2 * self.xs().filter(|&x| x < low + (high - low) / 4.0).count() > self.xs().count()
    }

    fn x_scale(&self) -> Scale {
        let asked = self.view.from.into_iter().chain(self.view.to);
        let (low, high) = extent(self.xs()).or(extent(asked)).unwrap_or((1.0, 1.0));
        // Evenly spaced points stay on a linear axis, however wide their range.
        let is_log = low > 0.0
            && high > low
            && self.view.log_x.unwrap_or_else(|| high / low > WIDE && self.is_crowded(low, high));
        // A heat map's outermost cells reach half a step past their points.
        let margin = match self.across {
            Some(_) => {
                let distinct: IndexSet<_> = self.xs().map(f64::to_bits).collect();
                0.5 / (distinct.len().max(2) - 1) as f64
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

/// Splits panels into screenfuls. There is always at least one.
fn screens(panels: Vec<Panel>, is_heat: bool) -> Vec<Vec<Panel>> {
    let most_panels = if is_heat { MOST_MAPS } else { MOST_PANELS };
    let mut screens: Vec<Vec<Panel>> = vec![Vec::new()];
    for panel in panels {
        let last = screens.last_mut().expect("it starts with one");
        let curves: usize = last.iter().chain([&panel]).map(|panel| panel.curves.len()).sum();
        if !last.is_empty() && (curves > MOST_CURVES || last.len() == most_panels) {
            screens.push(vec![panel]);
        } else {
            last.push(panel);
        }
    }
    screens
}
