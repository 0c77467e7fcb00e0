//! `generators`, `profiles` and `presets`.

use crate::args::Global;
use crate::exit::Exit;
use crate::{output, source};
use model::profile::{BUILT_IN, BuiltIn};
use model::subject::generator::Generator;
use model::sweep::preset::{PRESETS, Preset};
use report::table::Table;

pub fn generators(global: &Global, name: Option<&str>) -> anyhow::Result<Exit> {
    if let Some(name) = name {
        let generator = Generator::named(name)?;
        return output::json_or(global.format(), &generator, || generator.source.clone());
    }

    let all: Vec<Generator> = Generator::built_in().collect();
    output::table(
        global.format(),
        &all,
        Table::new(["name", "defaults", "about"], all.iter().map(generator_row)),
    )
}

pub fn profiles(global: &Global) -> anyhow::Result<Exit> {
    output::table(
        global.format(),
        &*BUILT_IN,
        Table::new(["name", "about"], BUILT_IN.iter().map(profile_row)),
    )
}

pub fn presets(global: &Global, name: Option<&str>) -> anyhow::Result<Exit> {
    if let Some(name) = name {
        let preset = source::preset(name)?;
        return output::json_or(global.format(), &preset.spec(), || preset.text.to_owned());
    }
    let all: Vec<_> = PRESETS.iter().map(Preset::describe).collect();
    let rows = all.iter().map(|preset| {
        [
            preset.name.to_owned(),
            preset.spec.generator.clone().unwrap_or(
                if preset.spec.program.is_suite() { "(a suite)" } else { "(a program)" }.to_owned(),
            ),
            preset.about.clone(),
        ]
    });
    output::table(global.format(), &all, Table::new(["name", "generator", "about"], rows))
}

fn generator_row(generator: &Generator) -> [String; 3] {
    let defaults: Vec<_> = generator
        .params
        .iter()
        .filter_map(|(name, param)| Some(format!("{name}={}", param.default.as_ref()?)))
        .collect();
    [generator.name.clone(), defaults.join(" "), generator.about.clone().unwrap_or_default()]
}

fn profile_row(profile: &BuiltIn) -> [String; 2] {
    let mut about = profile.about.to_string();
    if profile.bundle {
        let members: Vec<_> =
            profile.settings.iter().map(|(setting, level)| setting.describe(*level)).collect();
        about += &format!(": {}", members.join(" "));
    }
    [profile.name.clone(), about]
}
