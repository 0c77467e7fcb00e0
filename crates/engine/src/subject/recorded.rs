//! Gives names such as `openssf` the meaning that they had when a stored sweep was measured.

use lab::toolchain::flags;
use model::profile::setting::{Level, Setting};
use model::profile::{BUILT_IN, Catalogue, OwnProfile, Profile};
use model::sweep::Sweep;
use model::sweep::build::{Compiler, Family, Recipe};
use model::sweep::spec::Spec;

/// A sweep's spec, for work that must agree with its rows. Where such a name has moved on to a
/// newer bundle, the spec defines it as the recorded flags show it.
pub fn spec_as_measured(sweep: &Sweep) -> Spec {
    let mut spec = sweep.spec.clone();
    for build in &sweep.builds {
        let Some(recipe) = build.recipe() else { continue };
        let Some(profile) = resolve(&spec, &build.profile) else { continue };
        let Some(&Compiler { family, .. }) = sweep.compiler(build) else { continue };
        for &setting in &profile.bundled {
            let level = profile.settings[&setting];
            let left_out = format!("{} (", setting.describe(level));
            if has_flags(recipe, family, setting, level)
                || recipe.left_out.iter().any(|member| member.starts_with(&left_out))
            {
                continue;
            }
            let mut levels = setting.levels().iter().copied().rev();
            let recorded = levels.find(|&level| has_flags(recipe, family, setting, level));
            redefine(&mut spec, &build.profile, setting, recorded.unwrap_or(Level::Off));
        }
    }
    spec
}

fn resolve(spec: &Spec, name: &str) -> Option<Profile> {
    Catalogue::new(&spec.profile).ok()?.resolve(name).ok()
}

fn has_flags(recipe: &Recipe, family: Family, setting: Setting, level: Level) -> bool {
    flags::spellings(setting, level, family).iter().any(|flags| has_all(&recipe.cflags, flags))
        && has_all(&recipe.ldflags, flags::for_linking(setting, level))
}

fn has_all(recorded: &[String], flags: &[&str]) -> bool {
    flags.iter().all(|flag| recorded.iter().any(|word| word == flag))
}

/// Sets a level in the moving name from which a profile takes that setting, if there is one.
fn redefine(spec: &mut Spec, profile: &str, setting: Setting, level: Level) {
    for moving in BUILT_IN.iter().filter(|built_in| built_in.means.is_some()) {
        let mut changed = spec.clone();
        let definition = changed.profile.entry(moving.name.clone()).or_insert_with(|| OwnProfile {
            extends: Some(moving.name.clone()),
            ..OwnProfile::default()
        });
        definition.settings.insert(setting, level);
        if moving.settings.contains_key(&setting)
            && resolve(&changed, profile).is_some_and(|now| now.level(setting) == Some(level))
        {
            *spec = changed;
            return;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sweep::plan;

    #[test]
    fn a_name_keeps_the_meaning_that_its_recorded_flags_show() {
        let then = ["openssf-2025+no-glibcxx-assertions", "ubuntu-24.04+no-clash", "fedora-41"];
        let spec = Spec {
            generator: Some("leaf".to_owned()),
            compilers: vec!["gcc".to_owned()],
            profiles: then.map(String::from).to_vec(),
            control: false,
            ..Spec::default()
        };
        let mut sweep = plan::prepare(spec, "".as_ref(), &Default::default()).unwrap();
        assert_eq!(spec_as_measured(&sweep), sweep.spec);

        let names = ["openssf", "ubuntu+no-clash", "fedora"];
        for (build, name) in sweep.builds.iter_mut().skip(1).zip(names) {
            build.profile = name.to_owned();
        }
        let measured = spec_as_measured(&sweep);
        assert_eq!(measured.profile.keys().collect::<Vec<_>>(), ["openssf"]);
        let [now, then] = [names[0], then[0]].map(|name| resolve(&measured, name).unwrap());
        assert!(Setting::all().all(|setting| now.level(setting) == then.level(setting)));
    }
}
