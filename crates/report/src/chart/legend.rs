//! The names and colours of a sweep's series.

use super::palette;
use super::view::View;
use indexmap::{IndexMap, IndexSet};
use model::ids::PerBuild;
use model::profile::CONTROL;
use model::sweep::Sweep;
use plotters::style::RGBColor;

pub struct Key {
    /// What a view calls it to hide it: a profile, or a compiler and level.
    pub name: String,
    pub label: String,
    pub is_control: bool,
    pub is_hidden: bool,
    pub is_baseline: bool,
    pub(super) colour: RGBColor,
}

impl Key {
    pub fn hex(&self) -> String {
        palette::hex(self.colour)
    }
}

/// The keys, and the index of each build's. Colours are assigned over the whole sweep, so that no
/// filter changes them.
pub fn of(sweep: &Sweep, view: &View) -> (Vec<Key>, PerBuild<usize>) {
    let pairs =
        sweep.builds.iter().map(|build| (&*build.profile, &*sweep.builds[build.baseline].profile));
    let mut names: IndexSet<(&str, &str)> = IndexSet::new();
    let indices = pairs.map(|name| names.insert_full(name).0).collect();
    let baselines = names.iter().filter(|(profile, baseline)| profile == baseline).count();
    let coloured: Vec<&str> = names
        .iter()
        .skip(1)
        .map(|(profile, _)| *profile)
        .filter(|&profile| profile != CONTROL)
        .collect();
    let colours: IndexMap<&str, usize> =
        coloured.iter().copied().zip(palette::assign(&coloured)).collect();
    let mut keys = Vec::new();
    for (profile, baseline) in names {
        let is_control = profile == CONTROL;
        let is_baseline = profile == baseline;
        let plain = if is_control { view.theme.muted() } else { view.theme.ink() };
        let label = if is_control && baselines > 1 {
            format!("control of {baseline}")
        } else if is_control {
            "control (noise)".to_owned()
        } else if is_baseline {
            format!("{profile} (baseline)")
        } else {
            profile.to_owned()
        };
        keys.push(Key {
            name: profile.to_owned(),
            label,
            is_control,
            is_baseline,
            is_hidden: view.hidden.iter().any(|hidden| hidden == profile),
            colour: colours.get(profile).map_or(plain, |&index| view.theme.series(index)),
        });
    }
    (keys, indices)
}

/// The same, where a series is a compiler and level.
pub fn of_builds(sweep: &Sweep, view: &View) -> (Vec<Key>, PerBuild<usize>) {
    let mut names = IndexSet::new();
    let builds = sweep.builds.indices();
    let indices =
        builds.map(|build| names.insert_full(sweep.compiler_and_level(build)).0).collect();
    let keys = names.into_iter().enumerate().map(|(index, name)| Key {
        label: name.clone(),
        is_control: false,
        is_baseline: false,
        is_hidden: view.hidden.contains(&name),
        colour: view.theme.series(index),
        name,
    });
    (keys.collect(), indices)
}
