//! A profile that a spec defines for itself.

use crate::input::document::{Data, Field};
use crate::input::fields::{name, title};
use crate::input::{InputError, unknown};
use crate::profile::Opt;
use crate::profile::exempt::{Exemptions, exemptions};
use crate::profile::opt::opt;
use crate::profile::setting::{Level, Setting, Settings};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// A profile that a spec defines.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct OwnProfile {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub extends: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub baseline: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub opt: Option<Opt>,
    #[serde(skip_serializing_if = "Settings::is_empty")]
    #[schema(value_type = std::collections::BTreeMap<String, String>)]
    pub settings: Settings,
    pub cflags: Vec<String>,
    pub ldflags: Vec<String>,
    /// The functions and files of a program that go without a protection.
    #[serde(skip_serializing_if = "Exemptions::is_empty")]
    #[schema(value_type = std::collections::BTreeMap<String, Vec<String>>)]
    pub exempt: Exemptions,
}

pub(crate) fn own_profile(field: &Field<'_>) -> Result<OwnProfile, InputError> {
    field.only(&["extends", "baseline", "opt", "settings", "cflags", "ldflags", "exempt"])?;
    Ok(OwnProfile {
        extends: field.read("extends", name)?,
        baseline: field.read("baseline", name)?,
        opt: field.read("opt", opt)?,
        settings: field.read("settings", settings)?.unwrap_or_default(),
        cflags: field.read("cflags", flags)?.unwrap_or_default(),
        ldflags: field.read("ldflags", flags)?.unwrap_or_default(),
        exempt: field.read("exempt", exemptions)?.unwrap_or_default(),
    })
}

fn settings(field: &Field<'_>) -> Result<Settings, InputError> {
    let names: Vec<String> = Setting::all().map(|setting| setting.to_string()).collect();
    field.only(&names.iter().map(String::as_str).collect::<Vec<_>>())?;
    let given =
        Setting::all().filter_map(|setting| Some((setting, field.get(&setting.to_string())?)));
    given
        .map(|(setting, field)| {
            let typed = title(&field)?.to_lowercase();
            let levels = setting.levels();
            let known: Vec<String> = levels.iter().map(Level::to_string).collect();
            let place = known.iter().position(|level| *level == typed);
            place.map(|place| (setting, levels[place])).ok_or_else(|| {
                field.error(unknown("level", &typed, known.iter().map(String::as_str)))
            })
        })
        .collect()
}

fn flags(field: &Field<'_>) -> Result<Vec<String>, InputError> {
    match &field.node.data {
        Data::List(_) => field.items().iter().map(Field::text).collect(),
        _ => shell_words::split(&field.text()?).map_err(|_| {
            field.error("a quote is not closed; close it, or give the flags as a list")
        }),
    }
}
