//! Resolves profile names, `+` combinations and a spec's own profiles into settings.

use crate::input::{InputError, unknown};
use crate::profile::exempt::{self, Exemptions};
use crate::profile::setting::{Level, Setting, Settings};
use crate::profile::{Opt, OwnProfile};
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;
use std::sync::LazyLock;
use utoipa::ToSchema;

/// The name in the `profile` field of a control's rows.
pub const CONTROL: &str = "control";
/// The profile that has no meaning until a machine has defined it in a spec.
pub const HOST: &str = "host";

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[schema(as = Profile)]
pub struct BuiltIn {
    #[serde(default)]
    pub name: String,
    #[serde(default)]
    pub about: String,
    /// What an answer calls it, where its name alone says little.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub called: Option<String>,
    #[serde(default)]
    pub bundle: bool,
    /// The dated bundle that this name stands for in this release.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub means: Option<String>,
    /// The flags that a bundle's source has and it does not.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub lacks: Option<String>,
    #[serde(default)]
    #[schema(value_type = std::collections::BTreeMap<String, String>)]
    pub settings: Settings,
}

pub static BUILT_IN: LazyLock<Vec<BuiltIn>> = LazyLock::new(|| {
    let table: IndexMap<String, BuiltIn> =
        toml::from_str(include_str!("profiles.toml")).expect("tested to parse");
    let mut all = Vec::new();
    for (name, profile) in &table {
        let name = name.clone();
        all.push(match &profile.means {
            Some(dated) => BuiltIn {
                name,
                about: format!("The newest of its kind, {dated}"),
                means: Some(dated.clone()),
                ..table[dated].clone()
            },
            None => BuiltIn { name, ..profile.clone() },
        });
    }
    all
});

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Profile {
    pub name: String,
    /// Only the settings that it names.
    pub settings: Settings,
    /// Settings that came with a bundle. One that a compiler lacks is reported and left out,
    /// where any other makes the profile unsupported.
    pub bundled: BTreeSet<Setting>,
    /// What it does not name is left as the compiler has it, and not turned off.
    pub over_default: bool,
    pub cflags: Vec<String>,
    pub ldflags: Vec<String>,
    pub exempt: Exemptions,
    pub opt: Option<Opt>,
    pub baseline: Option<String>,
    /// It holds [`HOST`], which the spec does not define yet.
    pub needs_host: bool,
    /// What the bundles in it lack of their sources, in a sentence each.
    pub shortfalls: Vec<String>,
}

impl Profile {
    /// The level to ask the compiler for, or `None` to leave the setting alone.
    pub fn level(&self, setting: Setting) -> Option<Level> {
        match self.settings.get(&setting) {
            Some(level) => Some(*level),
            None if setting == Setting::Protector && self.has(Setting::GlobalGuard) => {
                Some(Level::Strong)
            }
            None if setting.is_in_fhardened() && self.has(Setting::Fhardened) => match setting {
                // -fhardened drops both from a link that has any flag such as -shared or -pie.
                Setting::Pie => Some(Level::On),
                Setting::Relro => Some(Level::Full),
                // Any other flag about one of its parts would beat it.
                _ => None,
            },
            None => (!self.over_default).then_some(Level::Off),
        }
    }

    pub fn has(&self, setting: Setting) -> bool {
        self.level(setting).is_some_and(|level| level != Level::Off)
    }

    /// Whether it asks for anything of the compiler or the linker.
    pub fn needs_a_build(&self) -> bool {
        Setting::all().any(|setting| self.has(setting) && !setting.is_for_launch())
            || !self.cflags.is_empty()
            || !self.ldflags.is_empty()
            || !self.exempt.is_empty()
            || self.opt.is_some()
            || self.needs_host
    }

    /// Those of its settings that are on and that no compiler flag alone gives.
    pub fn added(&self) -> Settings {
        self.settings
            .iter()
            .filter(|(setting, _)| setting.is_added() && self.has(**setting))
            .map(|(setting, level)| (*setting, *level))
            .collect()
    }

    /// The right side wins.
    fn merge(&mut self, right: Self) {
        self.bundled.retain(|setting| !right.settings.contains_key(setting));
        self.bundled.extend(right.bundled);
        self.settings.extend(right.settings);
        self.over_default |= right.over_default;
        self.needs_host |= right.needs_host;
        self.shortfalls.extend(right.shortfalls);
        self.shortfalls.dedup();
        self.cflags.extend(right.cflags);
        self.ldflags.extend(right.ldflags);
        exempt::join(&mut self.exempt, right.exempt);
        self.opt = right.opt.or(self.opt);
        self.baseline = right.baseline.or(self.baseline.take());
    }
}

/// The built-in profiles, shadowed by a spec's own.
pub struct Catalogue {
    own: IndexMap<String, Profile>,
}

/// More than a command line can usefully hold. It stops profiles that extend each other twice
/// over from doubling without end.
const MOST_FLAGS: usize = 1000;
const MOST_OWN_PROFILES: usize = 1000;

impl Catalogue {
    pub fn built_in() -> Self {
        Self { own: IndexMap::new() }
    }

    pub fn new(defined: &IndexMap<String, OwnProfile>) -> Result<Self, InputError> {
        if defined.len() > MOST_OWN_PROFILES {
            let message =
                format!("a spec may define at most {MOST_OWN_PROFILES} profiles; split it");
            return Err(InputError::field("profile", message));
        }
        let mut catalogue = Self::built_in();
        let mut waiting: IndexMap<&String, &OwnProfile> = defined.iter().collect();
        while let Some((first, _)) = waiting.first() {
            // A profile that extends its own name means the built-in that it shadows.
            let ready = waiting.iter().position(|(name, own)| {
                let mut parts = parts(own.extends.as_deref().unwrap_or_default());
                parts.all(|part| part == *name || !waiting.contains_key(&part.to_owned()))
            });
            let Some(index) = ready else {
                let message = format!(
                    "`{first}` extends profiles that extend each other in a circle; break it"
                );
                return Err(InputError::field(format!("profile.{first}.extends"), message));
            };
            let (name, own) = waiting.shift_remove_index(index).expect("just found");
            let profile = catalogue.define(name, own)?;
            catalogue.own.insert(name.clone(), profile);
        }
        for (name, own) in defined {
            if let Some(Err(error)) = own.baseline.as_ref().map(|name| catalogue.resolve(name)) {
                return Err(error.in_field(format!("profile.{name}.baseline")));
            }
        }
        Ok(catalogue)
    }

    fn define(&self, name: &str, own: &OwnProfile) -> Result<Profile, InputError> {
        let field = format!("profile.{name}");
        let has_bad_character = name.contains(|c: char| c.is_control() || "+,".contains(c));
        if name == CONTROL || name.is_empty() || name.trim() != name || has_bad_character {
            let rule = "it must not be `control`, hold `+` or `,`, or start or end with a space";
            return Err(InputError::field(
                field,
                format!("{name:?} cannot name a profile: {rule}"),
            ));
        }
        if let Some(flag) = own.cflags.iter().find(|flag| flag.starts_with("-O")) {
            let message = format!(
                "{flag} here would make the `opt` of its rows untrue; write opt = \"{}\" in this profile instead",
                &flag[1..]
            );
            return Err(InputError::field(format!("{field}.cflags"), message));
        }
        let extended = own.extends.as_deref().map(|extends| self.resolve(extends)).transpose();
        let mut profile = extended
            .map_err(|unknown| InputError::field(format!("{field}.extends"), unknown.message))?
            .unwrap_or_default();
        let (hardening, cflags): (Vec<_>, _) =
            own.cflags.iter().cloned().partition(|flag| flag == "-fhardened");
        let hardening = hardening.first().map(|_| (Setting::Fhardened, Level::On));
        profile.merge(Profile {
            settings: own.settings.clone().into_iter().chain(hardening).collect(),
            cflags,
            ldflags: own.ldflags.clone(),
            exempt: own.exempt.clone(),
            opt: own.opt,
            baseline: own.baseline.clone(),
            ..Profile::default()
        });
        if profile.cflags.len() + profile.ldflags.len() > MOST_FLAGS {
            return Err(InputError::field(
                field,
                format!("`{name}` has more than {MOST_FLAGS} flags; remove some"),
            ));
        }
        Ok(Profile { name: name.to_owned(), ..profile })
    }

    /// The profile that a name stands for. Names joined by `+` are merged from left to right.
    pub fn resolve(&self, name: &str) -> Result<Profile, InputError> {
        let mut profile = Profile::default();
        let mut names = Vec::new();
        for part in parts(name) {
            let part = self.part(part)?;
            names.push(part.name.clone());
            profile.merge(part);
        }
        Ok(Profile { name: names.join("+"), ..profile })
    }

    fn part(&self, typed: &str) -> Result<Profile, InputError> {
        let name = typed.to_lowercase().replace('_', "-");
        if let Some(own) = self.own.get(typed).or_else(|| self.own.get(&name)) {
            return Ok(own.clone());
        }
        if let Some(built_in) = BUILT_IN.iter().find(|profile| profile.name == name) {
            let settings = built_in.settings.clone();
            let bundled = if built_in.bundle {
                settings.keys().copied().collect()
            } else {
                Default::default()
            };
            let shortfalls = built_in
                .lacks
                .iter()
                .map(|flags| format!("Unlike its source, `{name}` lacks {flags}."))
                .collect();
            return Ok(Profile {
                over_default: name == "default",
                needs_host: name == HOST,
                shortfalls,
                name,
                settings,
                bundled,
                ..Profile::default()
            });
        }
        if let Some(settings) = name.strip_prefix("no-").and_then(turned_off) {
            return Ok(Profile { name, settings, ..Profile::default() });
        }
        let mut removals = Vec::new();
        if name.starts_with("no-") {
            removals.extend(Setting::all().map(|setting| format!("no-{setting}")));
        }
        let known =
            self.own.keys().chain(BUILT_IN.iter().map(|profile| &profile.name)).chain(&removals);
        Err(InputError::new(unknown("profile", typed, known.map(String::as_str))))
    }
}

fn parts(name: &str) -> impl Iterator<Item = &str> {
    name.split('+').map(str::trim)
}

/// What `no-NAME` turns off: a profile's settings, or one setting by its own name.
fn turned_off(name: &str) -> Option<Settings> {
    let named: Vec<Setting> = match BUILT_IN.iter().find(|profile| profile.name == name) {
        Some(profile) => profile.settings.keys().copied().collect(),
        None => Setting::all().filter(|setting| setting.to_string() == name).collect(),
    };
    (!named.is_empty()).then(|| named.into_iter().map(|setting| (setting, Level::Off)).collect())
}
