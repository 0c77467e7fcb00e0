//! A bundle taken apart: what each member costs alone, and what leaving it out saves.

use crate::input::document::Field;
use crate::input::fields::{budget, missing};
use crate::input::{InputError, unknown};
use crate::profile::Profile;
use crate::profile::exempt::Protection;
use crate::profile::setting::{Level, Setting};
use crate::profile::{BUILT_IN, Catalogue, Opt, OwnProfile};
use crate::sweep::Sweep;
use crate::sweep::finding::Warning;
use crate::sweep::row::Interval;
use crate::sweep::source::SourcesJson;
use crate::sweep::spec::Spec;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// Takes a bundle apart on a spec's benchmarks.
#[derive(Clone, Debug, ToSchema)]
pub struct SplitRequest {
    pub spec: Spec,
    /// A stored sweep of the spec's programs. Its copy of their source is then used, and not their folders.
    pub sweep: Option<String>,
    pub profile: String,
    /// In percent. By default, the spec's `budget_pct`.
    #[schema(minimum = 0)]
    pub budget: Option<f64>,
    /// Members to take first.
    pub priority: Option<Vec<String>>,
}

impl SplitRequest {
    pub fn read(root: &Field<'_>) -> Result<Self, InputError> {
        root.only(&["kind", "spec", "sweep", "profile", "budget", "priority"])?;
        Ok(Self {
            spec: root.read("spec", Spec::read_root)?.ok_or_else(|| missing("spec"))?,
            sweep: root.read("sweep", Field::text)?,
            profile: root.read("profile", Field::text)?.ok_or_else(|| missing("profile"))?,
            budget: root.read("budget", budget)?,
            priority: root
                .read("priority", |field| field.items().iter().map(Field::text).collect())?,
        })
    }
}

/// The input of a `split` job: the bundle, already divided into its members.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SplitPlan {
    pub spec: Spec,
    pub profile: String,
    pub budget_pct: Option<f64>,
    /// In the order of their priority.
    pub members: Vec<Member>,
    /// What every set of members starts from.
    base: OwnProfile,
    #[serde(default)]
    pub copied: Option<CopiedSource>,
}

/// The source of a spec's programs as a stored sweep copied it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CopiedSource {
    pub sweep_id: String,
    #[serde(flatten)]
    pub sources: SourcesJson,
}

impl CopiedSource {
    /// `None` if the spec has a program or a source that the sweep has not.
    pub fn of(sweep_id: String, sweep: &Sweep, spec: &Spec) -> Option<Self> {
        let mut sources = Vec::new();
        for program in &spec.program.0 {
            let place = sweep.spec.program.0.iter().position(|stored| {
                (&stored.name, &stored.source) == (&program.name, &program.source)
            })?;
            sources.extend(sweep.sources().get(place).cloned());
        }
        Some(Self { sweep_id, sources: sources.into() })
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Member {
    pub name: String,
    adds: OwnProfile,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Split {
    pub profile: String,
    pub budget_pct: Option<f64>,
    /// One for each compiler and level.
    pub panels: Vec<BundleCosts>,
    pub headline: String,
    /// The parts of the headline: one for each panel, and one about a suite.
    #[serde(default)]
    pub sentences: Vec<String>,
    pub warnings: Vec<Warning>,
}

/// What a bundle and its members cost with one compiler and level.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[schema(as = SplitPanel)]
pub struct BundleCosts {
    pub compiler: String,
    pub opt: Opt,
    /// The sweep that has each benchmark's rows.
    pub sweep: String,
    /// All the members that the compiler can apply, over the baseline.
    pub whole: Cost,
    pub members: Vec<MemberCost>,
    pub choice: Option<Choice>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct MemberCost {
    pub name: String,
    /// Over the baseline.
    pub alone: Cost,
    /// The rest of the bundle over the whole of it, so a saving is negative.
    pub left_out: Cost,
    /// Each of its flags alone, where it clearly costs and they can be had apart.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub flags: Vec<FlagCost>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct FlagCost {
    pub flag: String,
    pub alone: Cost,
}

/// A mean overhead in percent, or why there is none.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Cost {
    pub pct: Option<Interval>,
    pub is_same_code: bool,
    pub failure: Option<String>,
}

/// The members that were tried within a budget, and what they cost together.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Choice {
    /// Those to take. There are none unless they were shown to fit.
    pub members: Vec<String>,
    /// Those that were measured together, whether they fit or not.
    #[serde(default)]
    pub tried: Vec<String>,
    /// The sum of their costs alone, by which they were chosen.
    pub expected_pct: f64,
    /// From a sweep of its own, as the measurements that chose them are biased low.
    pub measured: Cost,
    pub sweep: Option<String>,
    /// Null when the interval holds the budget, or there is none.
    pub fits: Option<bool>,
    /// What to add to a build: all of it, and then for compiling and for linking. Null unless they fit.
    pub flags: Option<String>,
    #[serde(default)]
    pub cflags: Option<String>,
    #[serde(default)]
    pub ldflags: Option<String>,
}

impl Choice {
    pub fn is_recommended(&self) -> bool {
        self.fits == Some(true)
    }
}

impl Cost {
    /// Its interval, if that lies above zero.
    pub fn clear(&self) -> Option<Interval> {
        self.pct.filter(|pct| pct.low > 0.0)
    }

    pub fn describe(&self) -> String {
        match (self.pct, &self.failure) {
            (Some(pct), _) => pct.describe("%"),
            (None, Some(failure)) => failure.clone(),
            (None, None) => "same-code".to_owned(),
        }
    }
}

/// Each member costs two builds, and a sweep takes a hundred.
const MOST_MEMBERS: usize = 40;

impl Spec {
    /// Whether a profile has the several members that a split needs.
    pub fn can_split(&self, profile: &str) -> bool {
        let is_one_revision = self.program.single().is_none_or(|program| program.against.is_none());
        is_one_revision && SplitPlan::new(self.clone(), profile, None, &[]).is_ok()
    }

    /// Whether a profile has a protection that functions can be exempted from.
    pub fn can_trim(&self, profile: &str) -> bool {
        let resolved =
            Catalogue::new(&self.profile).and_then(|catalogue| catalogue.resolve(profile));
        resolved.is_ok_and(|own| Protection::all().any(|protection| own.has(protection.setting())))
    }
}

impl SplitPlan {
    pub fn new(
        mut spec: Spec,
        profile: &str,
        budget_pct: Option<f64>,
        priority: &[String],
    ) -> Result<Self, InputError> {
        let budget_pct = budget_pct.or(spec.budget_pct);
        spec.budget_pct = None;
        let catalogue = Catalogue::new(&spec.profile)?;

        let whole = resolve(&catalogue, profile)?;

        let mut settings = indexmap::IndexSet::new();
        for part in profile.split('+') {
            settings.extend(resolve(&catalogue, part)?.settings.into_keys());
        }
        let wanted = settings.into_iter().map(|setting| (setting, whole.settings[&setting]));
        let mut members: Vec<Member> = wanted
            .filter(|&(setting, level)| level != Level::Off && !is_common(setting, &whole))
            .map(Member::of_setting)
            .collect();
        // What the compiler does unasked is a member too, unless the baseline has it already.
        if whole.over_default && !resolve(&catalogue, &spec.baseline)?.over_default {
            let adds = OwnProfile { extends: Some("default".to_owned()), ..OwnProfile::default() };
            members.insert(0, Member { name: "default".to_owned(), adds });
        }
        members.extend(
            options(&whole.cflags)
                .map(|cflags| Member::of_flags(OwnProfile { cflags, ..OwnProfile::default() })),
        );
        members.extend(
            options(&whole.ldflags)
                .map(|ldflags| Member::of_flags(OwnProfile { ldflags, ..OwnProfile::default() })),
        );
        if !(2..=MOST_MEMBERS).contains(&members.len()) {
            let message = format!(
                "`{profile}` has {}, and a split takes from 2 to {MOST_MEMBERS}; name a bundle such as openssf, or join profiles with +",
                crate::units::counted(members.len() as u64, "member")
            );
            return Err(InputError::field("profile", message));
        }
        for name in priority.iter().rev() {
            let Some(place) = members.iter().position(|member| is_named(member, name.trim()))
            else {
                let known = members.iter().map(|member| &*member.name);
                return Err(InputError::field("priority", unknown("member", name, known)));
            };
            members[..=place].rotate_right(1);
        }
        let with_lto = whole.has(Setting::Cfi).then(|| format!("{}+cfi-off", spec.baseline));
        let baseline = whole.baseline.clone().or(with_lto);
        let base = OwnProfile {
            extends: Some(baseline.clone().unwrap_or(spec.baseline.clone())),
            baseline,
            opt: whole.opt,
            exempt: whole.exempt.clone(),
            settings: whole
                .settings
                .iter()
                .filter(|(setting, level)| {
                    is_common(**setting, &whole) || whole.over_default && **level == Level::Off
                })
                .map(|(setting, level)| (*setting, *level))
                .collect(),
            ..OwnProfile::default()
        };
        Ok(Self { spec, profile: whole.name, budget_pct, members, base, copied: None })
    }

    /// The spec, with one compiler and level, that measures some named sets of members. A set is
    /// compared with the set that it names, or else with the baseline.
    pub fn sweep(
        &self,
        name: String,
        (compiler, opt): (&str, Opt),
        sets: Vec<(String, Vec<&Member>, Option<&str>)>,
    ) -> Spec {
        let mut spec = Spec {
            name: Some(name),
            compilers: vec![compiler.to_owned()],
            opt: vec![opt],
            profiles: Vec::new(),
            ..self.spec.clone()
        };
        for (name, members, baseline) in sets {
            let mut own = OwnProfile {
                baseline: baseline.map(str::to_owned).or(self.base.baseline.clone()),
                ..self.base.clone()
            };
            for OwnProfile { extends, settings, cflags, ldflags, .. } in
                members.iter().map(|member| member.adds.clone())
            {
                own.extends =
                    own.extends.into_iter().chain(extends).reduce(|a, b| format!("{a}+{b}"));
                own.settings.extend(settings);
                own.cflags.extend(cflags);
                own.ldflags.extend(ldflags);
            }
            spec.profiles.push(name.clone());
            spec.profile.insert(name, own);
        }
        spec
    }
}

/// Each option, with the words that follow it.
pub fn options(flags: &[String]) -> impl Iterator<Item = Vec<String>> {
    flags
        .chunk_by(|before, word| !word.starts_with('-') || takes_an_option(before))
        .map(<[String]>::to_vec)
}

impl Member {
    fn of_setting((setting, level): (Setting, Level)) -> Self {
        let settings = [(setting, level)].into();
        let built_in = BUILT_IN.iter().find(|profile| profile.settings == settings);
        Self {
            name: built_in.map_or(setting.describe(level), |profile| profile.name.clone()),
            adds: OwnProfile { settings, ..OwnProfile::default() },
        }
    }

    /// Its flags as members, where it has several and each works without the others.
    pub fn parts(&self, flags_of: impl Fn(Setting) -> &'static [&'static str]) -> Vec<Self> {
        let flags = self.adds.settings.keys().flat_map(|setting| flags_of(*setting));
        flags
            .map(|flag| {
                Self::of_flags(OwnProfile {
                    cflags: vec![(*flag).to_owned()],
                    ..OwnProfile::default()
                })
            })
            .collect()
    }

    fn of_flags(adds: OwnProfile) -> Self {
        Self { name: [&adds.cflags[..], &adds.ldflags].concat().join(" "), adds }
    }

    /// The name of a profile that is about this member.
    pub fn profile(&self, word: &str) -> String {
        format!(
            "{word} {}",
            self.name.replace(|c: char| c.is_control() || "+,".contains(c), " ").trim()
        )
    }
}

fn resolve(catalogue: &Catalogue, name: &str) -> Result<Profile, InputError> {
    catalogue.resolve(name).map_err(|error| error.in_field("profile"))
}

/// Whether every set of a bundle, and its baseline, has a setting. CFI needs LTO and hidden symbols.
fn is_common(setting: Setting, bundle: &Profile) -> bool {
    setting.changes_abi()
        || bundle.has(Setting::Cfi) && matches!(setting, Setting::Lto | Setting::HiddenSymbols)
}

/// A member may be named by one of its settings too.
fn is_named(member: &Member, name: &str) -> bool {
    member.name == name || member.adds.settings.keys().any(|setting| setting.to_string() == name)
}

fn takes_an_option(flag: &str) -> bool {
    flag.starts_with("-X") || flag == "-mllvm"
}
