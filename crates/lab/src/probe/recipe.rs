//! Makes the recipe for a profile out of the flags that a compiler is seen to honour.

use crate::harness::{launch, unit};
use crate::os::scratch_dir::{ScratchDir, excerpt};
use crate::probe::custom_flags;
use crate::probe::member::{Members, Spelled, Target, joined, owned, without_frame_pointer_flag};
use crate::probe::questions::Questions;
use crate::probe::unsupported::Unsupported;
use crate::toolchain::flags;
use crate::{BuildLog, Result};
use model::profile::setting::{Level, Setting, Settings};
use model::profile::{Opt, Profile};
use model::sweep::build::{Compiler, Recipe, Support};

pub struct Prober<'a> {
    compiler: &'a Compiler,
    questions: Questions<'a>,
}

impl<'a> Prober<'a> {
    pub fn new(compiler: &'a Compiler, scratch_dir: &'a ScratchDir) -> Result<Self> {
        Ok(Self { compiler, questions: Questions::new(compiler, scratch_dir)? })
    }

    /// The recipe with which this compiler applies a profile, or why there is none.
    pub fn support(&self, profile: &Profile, opt: Opt, target: Target) -> Result<Support> {
        Ok(match self.recipe(profile, opt, target)? {
            Ok(recipe) => Support::Supported(recipe),
            Err(reason) => Support::Unsupported(reason.to_string()),
        })
    }

    /// The settings that a test program's machine code shows under a recipe.
    pub fn shown(&self, recipe: &Recipe) -> Result<crate::Built<Settings>> {
        let mut cflags = recipe.cflags.clone();
        cflags.retain(|flag| !flag.starts_with("-O") && !recipe.cxx_only.contains(flag));
        cflags.insert(0, "-O2".to_owned());
        self.questions.shown(&Recipe { cflags, ..recipe.clone() })
    }

    fn recipe(
        &self,
        profile: &Profile,
        opt: Opt,
        target: Target,
    ) -> Result<Result<Recipe, Unsupported>> {
        if let Some(why) = ruled_out(profile, target) {
            return Ok(Err(why));
        }
        let mut recipe =
            Recipe { added: profile.added(), exempt: profile.exempt.clone(), ..Recipe::default() };
        if profile.has(Setting::WindowsAbi) {
            return self.windows_recipe(profile, opt, recipe);
        }
        let (mut spelled, levels) = match self.spell(profile, target, &mut recipe)? {
            Ok(both) => both,
            Err(why) => return Ok(Err(why)),
        };
        let common = owned(if target == Target::Functions {
            flags::common(self.compiler.family)
        } else {
            &[]
        });
        if let Err(why) = self.questions.accepts(opt.flag().as_slice())? {
            return Ok(Err(Unsupported::Refused(why).of(format!("-{opt}"))));
        }
        let usual = at_level(Opt::O2, &[&common, &joined(&spelled)]);
        (recipe.c_only, recipe.cxx_only) =
            match custom_flags::check(&self.questions, &usual, &profile.cflags, target)? {
                Ok(only) => (only.c, only.cxx),
                Err(why) => {
                    return Ok(Err(
                        Unsupported::Refused(why).of(shell_words::join(&profile.cflags))
                    ));
                }
            };
        let plain = Recipe { cflags: usual, ..recipe.clone() };
        recipe.cflags = at_level(Opt::O2, &[&common, &joined(&spelled), &profile.cflags]);
        recipe.ldflags.extend(profile.ldflags.clone());
        let has_own_flags = !profile.cflags.is_empty() || !profile.ldflags.is_empty();
        if !has_own_flags {
            recipe.expected = levels.clone();
        }
        match self.try_whole(profile, &levels, &mut recipe)? {
            Ok(()) => {}
            // They may need the program's own files, or not suit the test program, so its build decides.
            Err(why) if target == Target::Program && has_own_flags && why.is_about_the_test() => {
                let ldflags = std::mem::replace(&mut recipe, plain).ldflags;
                if let Err(why) = self.try_whole(profile, &levels, &mut recipe)? {
                    return Ok(Err(why));
                }
                recipe.ldflags = ldflags;
            }
            Err(why) => return Ok(Err(why)),
        }
        if target == Target::Program {
            recipe.notes.extend(profile.shortfalls.clone());
        }
        // Unoptimised code has a frame pointer wherever people build it, so it keeps it here.
        if opt == Opt::O0 && !profile.has(Setting::FramePointer) {
            spelled.remove(&Setting::FramePointer);
        }
        let cflags = at_level(opt, &[&common, &joined(&spelled), &profile.cflags]);
        Ok(Ok(Recipe { cflags, ..recipe }))
    }

    /// The compile flags of each setting, and the level that it gets. The rest goes into `recipe`.
    fn spell(
        &self,
        profile: &Profile,
        target: Target,
        recipe: &mut Recipe,
    ) -> Result<Result<(Spelled, Settings), Unsupported>> {
        let members = Members { questions: &self.questions, family: self.compiler.family };
        let mut spelled = Spelled::new();
        let mut levels = Settings::new();
        for (setting, level) in Setting::all().filter_map(|s| Some((s, profile.level(s)?))) {
            if level == Level::Off && needs_no_off_flag(setting, profile, target) {
                continue;
            }
            let (level, flags) = match members.flags(setting, level, target)? {
                Ok(flags) => (level, flags),
                Err(why) if profile.bundled.contains(&setting) => {
                    recipe.left_out.push(format!("{} ({why})", setting.describe(level)));
                    (Level::Off, members.off()?[&setting])
                }
                Err(why) => return Ok(Err(why.of(setting.describe(level)))),
            };
            spelled.insert(setting, flags);
            // Some compilers add `-z now` themselves, as Ubuntu's GCC does, and their default stays.
            if profile.over_default && (setting, level) == (Setting::Relro, Level::Partial) {
                recipe.ldflags.push(flags::AT_LEAST_PARTIAL_RELRO.to_owned());
                continue;
            }
            levels.insert(setting, level);
            recipe.ldflags.extend(owned(flags::for_linking(setting, level)));
            recipe
                .off
                .extend((level == Level::Off && target == Target::Program).then_some(setting));
        }
        if levels.get(&Setting::Fhardened) == Some(&Level::On) {
            levels.entry(Setting::Cet).or_insert(Level::On);
        }
        if profile.has(Setting::ReturnGuard) && !profile.has(Setting::FramePointer) {
            without_frame_pointer_flag(&mut spelled);
        }
        // Our -Wp flags would overrule the user's own plain -D, wherever that stood.
        for (setting, clearing) in flags::MACROS {
            if profile.cflags.iter().any(|flag| flag.contains(&clearing[0]["-U".len()..])) {
                spelled.insert(setting, clearing);
            }
        }
        Ok(Ok((spelled, levels)))
    }

    /// The Windows target takes few of the usual flags, and has none of the usual protections on.
    fn windows_recipe(
        &self,
        profile: &Profile,
        opt: Opt,
        mut recipe: Recipe,
    ) -> Result<Result<Recipe, Unsupported>> {
        if self.compiler.family != model::sweep::build::Family::Clang {
            return Ok(Err(Unsupported::ClangOnly));
        }
        let levels = Settings::from([
            (Setting::Pie, profile.level(Setting::Pie).unwrap_or(Level::Off)),
            (Setting::Relro, profile.level(Setting::Relro).unwrap_or(Level::Off)),
        ]);
        let protector = profile.level(Setting::Protector).unwrap_or(Level::Off);
        let protector_flags =
            flags::spellings(Setting::Protector, protector, self.compiler.family)[0];
        let cflags =
            [owned(flags::WINDOWS), owned(protector_flags), profile.cflags.clone()].concat();
        recipe.ldflags = levels
            .iter()
            .flat_map(|(setting, level)| owned(flags::for_linking(*setting, *level)))
            .chain(profile.ldflags.clone())
            .collect();
        recipe.cflags = at_level(Opt::O2, &[&cflags]);
        if let Ok(shown) = self.questions.shown(&recipe)?
            && shown[&Setting::Protector] != protector
            && profile.cflags.is_empty()
        {
            return Ok(Err(Unsupported::CodeShows(Setting::Protector, shown[&Setting::Protector])));
        }
        Ok(self
            .try_whole(profile, &levels, &mut recipe)?
            .map(|()| Recipe { cflags: at_level(opt, &[&cflags]), ..recipe }))
    }

    /// Builds and runs the whole combination, as members that work alone may clash.
    fn try_whole(
        &self,
        profile: &Profile,
        levels: &Settings,
        recipe: &mut Recipe,
    ) -> Result<Result<(), Unsupported>> {
        let shown = match self.questions.shown(recipe)? {
            Ok(shown) => shown,
            Err(log) => return Ok(Err(Unsupported::NotTogether(log))),
        };
        let has_cet = shown[&Setting::Cet] != Level::Off;
        recipe.harness_cflags = unit::harness_cflags(
            shown[&Setting::M32] != Level::Off,
            shown[&Setting::SafeStack] != Level::Off,
            profile.has(Setting::WindowsAbi),
        );
        let added: Vec<String> =
            recipe.added.iter().map(|(setting, level)| setting.describe(*level)).collect();
        recipe.enforces_cet = has_cet;
        let trial = match self.questions.trial(recipe)? {
            Ok(trial) => trial,
            Err(why) => return Ok(Err(why)),
        };
        recipe.enforces_cet &= trial.has_shadow_stack;
        if !profile.ldflags.is_empty() && trial.linker_output.contains("ignored") {
            return Ok(Err(Unsupported::LinkerDropped(BuildLog(excerpt(&trial.linker_output)))));
        }
        // A user's own flags may change on purpose what the settings asked for.
        let has_own_flags = !profile.cflags.is_empty() || !profile.ldflags.is_empty();
        let mismatch = trial
            .linked
            .iter()
            .find(|(setting, found)| levels.get(setting).is_some_and(|asked| asked != *found));
        if !has_own_flags && let Some((setting, found)) = mismatch {
            return Ok(Err(Unsupported::ExecutableShows(*setting, *found)
                .of(setting.describe(levels[setting]))));
        }
        if trial.is_static && profile.has(Setting::RenewCanary) {
            return Ok(Err(Unsupported::StaticExecutable));
        }
        let linked = trial.linked.iter().map(|(setting, level)| format!("{setting}={level}"));
        let brought = [Setting::M32, Setting::SafeStack, Setting::Asan, Setting::Ubsan]
            .into_iter()
            .filter(|setting| shown[setting] != Level::Off);
        let custom = profile
            .cflags
            .iter()
            .filter(|flag| flag.starts_with("-fsanitize") || flag.starts_with("-Wl,"));
        let runtime: Vec<String> = linked
            .chain(brought.map(|setting| setting.to_string()))
            .chain(added)
            .chain(trial.is_static.then(|| "static".to_owned()))
            .chain(custom.chain(&profile.ldflags).cloned())
            .collect();
        recipe.runtime = runtime.join(" ");
        if has_cet {
            let note = if trial.has_shadow_stack {
                "This host enforces CET's shadow stack, in each process whose libraries are all marked for it."
            } else {
                "This host does not enforce CET, so `cet` costs only its marker instructions here."
            };
            recipe.notes.push(note.to_owned());
        }
        Ok(Ok(()))
    }
}

/// The flag for an optimisation level, followed by some groups of flags.
fn at_level(opt: Opt, groups: &[&[String]]) -> Vec<String> {
    opt.flag().into_iter().chain(groups.concat()).collect()
}

/// Why a profile is unsupported whatever the compiler.
fn ruled_out(profile: &Profile, target: Target) -> Option<Unsupported> {
    let has_lto = profile.cflags.iter().any(|flag| flag.starts_with("-flto"));
    let has_fat_objects = profile.cflags.iter().any(|flag| flag.starts_with("-ffat-lto-objects"));
    match target {
        Target::Installed if profile.needs_a_build() => return Some(Unsupported::NeedsABuild),
        Target::Functions if has_lto && !has_fat_objects => {
            return Some(Unsupported::ProgramsOnly.of("-flto".to_owned()));
        }
        Target::Functions if !profile.exempt.is_empty() => {
            return Some(Unsupported::ProgramsOnly.of("`exempt`".to_owned()));
        }
        Target::Program if profile.has(Setting::WindowsAbi) => {
            return Some(Unsupported::GeneratorsOnly);
        }
        _ if profile.needs_host => return Some(Unsupported::HostUnknown),
        _ => {}
    }
    if let Some(conflict) = flags::conflict(profile) {
        return Some(conflict.into());
    }
    if profile.level(Setting::Addresses) == Some(Level::Fixed)
        && let Err(error) = launch::can_fix_addresses()
    {
        return Some(Unsupported::AslrStaysOn(error.into()));
    }
    None
}

/// Whether a setting that is off needs no flag to say so.
fn needs_no_off_flag(setting: Setting, profile: &Profile, target: Target) -> bool {
    match target {
        // Only a program's own build could have turned these on.
        Target::Functions => {
            setting.is_for_cxx() || matches!(setting, Setting::Retpoline | Setting::Cfi)
        }
        // A build's own LTO stays, as its level does, unless the profile says `no-lto`.
        Target::Program | Target::Installed => {
            setting == Setting::Lto && !profile.settings.contains_key(&setting)
        }
    }
}
