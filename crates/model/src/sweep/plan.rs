//! A spec checked against its generator and profiles: what a sweep will build and compare.

use crate::input::InputError;
use crate::profile::setting::Setting;
use crate::profile::{CONTROL, Catalogue, Opt, Profile};
use crate::seed::Seed;
use crate::subject::generator::Generator;
use crate::subject::grid::Grid;
use crate::subject::program::Program;
use crate::sweep::build::Role;
use crate::sweep::revision;
use crate::sweep::spec::Spec;
use crate::{limits, units};
use std::collections::HashMap;

#[derive(Clone, Debug)]
pub struct Plan {
    pub spec: Spec,
    pub generator: Generator,
    pub grid: Grid,
    pub entries: Vec<Entry>,
}

#[derive(Clone, Debug)]
pub struct Entry {
    pub profile: Profile,
    pub role: Role,
    /// The index of the entry that this one is compared with; its own for a baseline.
    pub baseline: usize,
    /// Whether it builds the revision that a program is compared with.
    pub is_earlier: bool,
}

impl Entry {
    fn new(profile: Profile, role: Role, baseline: usize) -> Self {
        Self { profile, role, baseline, is_earlier: false }
    }
}

impl Plan {
    /// `compilers` is how many the sweep will use, which only the host knows when the spec names none.
    pub fn new(spec: Spec, compilers: usize) -> Result<Self, InputError> {
        let generator = generator_of(&spec)?;
        if spec.opt.contains(&Opt::Own)
            || spec.profile.values().any(|own| own.opt == Some(Opt::Own))
        {
            return Err(InputError::field(
                "opt",
                "only a program has a level of its own; name one, such as O2",
            ));
        }
        if spec.seconds.is_some() && spec.precision_pct.is_none() {
            let message = "a generator's time follows from its effort; `seconds` only limits what --precision (`precision_pct`) may add";
            return Err(InputError::field("seconds", message));
        }
        if spec.budget_pct.is_some() {
            let message =
                "a budget is for a program; to hold a generator to a limit, use --max-overhead";
            return Err(InputError::field("budget_pct", message));
        }
        let entries = entries(&spec)?;
        let builds = (compilers * spec.opt.len() * entries.len()) as u64;
        // Counted before the grid is made, which would take long for a spec far past the limit.
        spec.params.iter().try_fold(builds, |variants, (name, values)| {
            let variants = variants * values.expand().len() as u64;
            Some(variants).filter(|&variants| variants <= limits::VARIANTS).ok_or_else(|| {
                let variants = units::count(variants);
                let limit = units::count(limits::VARIANTS);
                let message = format!(
                    "this makes at least {variants} variants, baselines and controls included, and \
                     the limit is {limit}; use a larger step, or fewer profiles"
                );
                InputError::field(format!("params.{name}"), message)
            })
        })?;
        let grid = Grid::new(&generator, &spec.params)?;
        for corner in grid.corners() {
            generator.render(&grid.point(corner), "subject")?;
        }
        Ok(Self { spec, generator, grid, entries })
    }
}

pub fn generator_of(spec: &Spec) -> Result<Generator, InputError> {
    match (spec.generator.as_deref(), &spec.generator_source) {
        (Some(name), None) => Generator::named(name),
        (Some(name), Some(_)) if !Generator::is_path(name) => Err(InputError::field(
            "generator",
            "both `generator` and `generator_source` are given; keep one",
        )),
        (name, Some(source)) => Generator::parse(name.unwrap_or("generator_source"), source),
        (None, None) => Err(InputError::field(
            "generator",
            "nothing to measure; add a line such as generator = \"fill\", or a [program]",
        )),
    }
}

/// Every rival has a process that stays open during a pass, so their number is bounded.
const MOST_PROFILES: usize = 100;

/// Each setting that changes more than it protects, and what its baseline gets to match it.
const MATCHING: [(Setting, &str); 4] = [
    (Setting::WindowsAbi, "gs-off"),
    (Setting::M32, "m32"),
    (Setting::Libcxx, "libcxx"),
    (Setting::Cfi, "cfi-off"),
];

/// What is built for each compiler and level. A baseline comes before its control.
pub fn entries(spec: &Spec) -> Result<Vec<Entry>, InputError> {
    if spec.profiles.len() > MOST_PROFILES {
        let message = format!("a sweep takes at most {MOST_PROFILES} profiles; split it");
        return Err(InputError::field("profiles", message));
    }
    let catalogue = Catalogue::new(&spec.profile)?;

    let common = resolve(&catalogue, &spec.baseline, "baseline")?;
    if let Some(program) = spec.program.single().filter(|program| program.is_versus()) {
        return commands(spec, program, &common);
    }
    let mut pairs = Vec::new();
    for (index, name) in spec.profiles.iter().enumerate().filter(|(_, name)| *name != CONTROL) {
        let field = format!("profiles.{index}");
        let profile = resolve(&catalogue, name, &field)?;
        let baseline = match &profile.baseline {
            Some(name) => resolve(&catalogue, name, &field)?,
            None if profile.name == common.name => common.clone(),
            None => resolve(&catalogue, &matching_baseline(&profile, &common), &field)?,
        };
        pairs.push((profile, baseline));
    }
    let entries = arrange(common, &pairs, spec.control);
    Ok(match spec.program.single().and_then(|program| program.against.as_ref()) {
        Some(name) => with_revision(entries, name),
        None => entries,
    })
}

fn resolve(catalogue: &Catalogue, name: &str, field: &str) -> Result<Profile, InputError> {
    catalogue.resolve(name).map_err(|error| error.in_field(field))
}

/// The name of the spec's baseline, with what it needs from [`MATCHING`] to be compared with a profile.
fn matching_baseline(profile: &Profile, common: &Profile) -> String {
    let mut parts = Vec::new();
    for (setting, name) in MATCHING {
        if profile.has(setting) && !common.has(setting) && common.name != name {
            parts.push(name);
        }
    }
    if parts.is_empty() || common.name != "none" {
        parts.push(&common.name);
    }
    parts.join("+")
}

/// Adds each profile twice more: once at the revision, and once as it is now and compared with that.
fn with_revision(mut entries: Vec<Entry>, name: &str) -> Vec<Entry> {
    let now = entries.clone();
    let repeated: Vec<_> =
        (0..now.len()).filter(|&index| now[index].role != Role::Control).collect();
    // For the index of each repeated entry, the index of the same at the revision.
    let earlier: HashMap<usize, usize> = repeated.iter().copied().zip(now.len()..).collect();
    for &index in &repeated {
        let Entry { profile, role, baseline, .. } = &now[index];
        let profile = Profile { name: revision::earlier(&profile.name, name), ..profile.clone() };
        entries.push(Entry { is_earlier: true, ..Entry::new(profile, *role, earlier[baseline]) });
    }
    for &index in &repeated {
        let profile = &now[index].profile;
        let profile = Profile { name: revision::change(&profile.name), ..profile.clone() };
        entries.push(Entry::new(profile, Role::Compared, earlier[&index]));
    }
    entries
}

/// Each command of `versus` stands where a profile would, and changes no setting.
fn commands(spec: &Spec, program: &Program, none: &Profile) -> Result<Vec<Entry>, InputError> {
    if spec.baseline != "none" || spec.profiles != ["none"] || spec.opt != [Opt::Own] {
        let message =
            "`versus` compares commands as they are built; remove `profiles`, `baseline` and `opt`";
        return Err(InputError::field("program.versus", message));
    }
    let named = program.named_commands().into_keys();
    let profiles: Vec<Profile> = named.map(|name| Profile { name, ..none.clone() }).collect();
    let pairs: Vec<_> =
        profiles.iter().map(|profile| (profile.clone(), profiles[0].clone())).collect();
    Ok(arrange(profiles[0].clone(), &pairs, spec.control))
}

/// Orders the baselines with their controls first, then the other profiles as they were listed.
fn arrange(common: Profile, pairs: &[(Profile, Profile)], control: bool) -> Vec<Entry> {
    let mut entries: Vec<Entry> = Vec::new();

    for profile in std::iter::once(&common).chain(pairs.iter().map(|(_, baseline)| baseline)) {
        if find(&entries, &profile.name).is_none() {
            let baseline = entries.len();
            entries.push(Entry::new(profile.clone(), Role::Baseline, baseline));
            if control {
                let profile = Profile { name: CONTROL.to_owned(), ..profile.clone() };
                entries.push(Entry::new(profile, Role::Control, baseline));
            }
        }
    }
    for (profile, baseline) in
        pairs.iter().filter(|(profile, baseline)| profile.name != baseline.name)
    {
        let baseline = find(&entries, &baseline.name).expect("added above");
        let entry = Entry::new(profile.clone(), Role::Compared, baseline);
        match find(&entries, &profile.name) {
            // It is another's baseline, and is compared with its own too.
            Some(index) => entries[index] = entry,
            None => entries.push(entry),
        }
    }
    entries
}

fn find(entries: &[Entry], profile: &str) -> Option<usize> {
    entries.iter().position(|entry| entry.profile.name == profile)
}

/// Few enough that a chunk takes seconds, enough to spread the cost of starting compilers.
const CHUNK_POINTS: usize = 300;
const CHUNK_VARIANTS: usize = 4000;

pub fn chunk_count(points: u32, builds: usize) -> u32 {
    points.div_ceil((CHUNK_VARIANTS / builds).clamp(8, CHUNK_POINTS) as u32)
}

/// Deals points to chunks by a seeded shuffle, so that no chunk border lies inside a curve.
pub fn deal(points: u32, chunks: u32, seed: Seed) -> Vec<Vec<u32>> {
    let mut shuffled: Vec<u32> = (0..points).collect();
    shuffled.sort_by_cached_key(|&point| seed.derive(u64::from(point)));
    let chunks = chunks as usize;
    (0..chunks)
        .map(|chunk| shuffled.iter().skip(chunk).step_by(chunks).copied().collect())
        .collect()
}
