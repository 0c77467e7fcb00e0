//! Makes the recipe for a profile out of the flags that a compiler is seen to honour.

use crate::harness::unit;
use crate::os::workshop::{Workshop, excerpt};
use crate::probe::questions::Questions;
use crate::probe::unsupported::Unsupported;
use crate::toolchain::flags;
use crate::toolchain::flags::Flags;
use crate::{BuildLog, Result};
use model::profile::setting::{Level, Setting, Settings};
use model::profile::{Opt, Profile};
use model::sweep::build::{Compiler, Recipe, Support};
use std::collections::BTreeMap;

/// What is built with a recipe.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Target {
    /// The functions of a generator.
    Functions,
    /// A program, by its own build.
    Program,
    /// A program that is installed already, so that only its launch can change.
    Installed,
}

pub struct Prober<'a> {
    compiler: &'a Compiler,
    questions: Questions<'a>,
}

/// The compile flags of each setting, in the order of the settings.
type Spelled = BTreeMap<Setting, Flags>;

fn joined(spelled: &Spelled) -> Vec<String> {
    spelled.values().flat_map(|flags| owned(flags)).collect()
}

/// GCC refuses -fomit-frame-pointer beside -pg, though optimised code omits the pointer all the same.
fn without_frame_pointer_flag(spelled: &mut Spelled) {
    spelled.remove(&Setting::FramePointer);
}

fn owned(flags: Flags) -> Vec<String> {
    flags.iter().map(|flag| (*flag).to_owned()).collect()
}

impl<'a> Prober<'a> {
    pub fn new(compiler: &'a Compiler, workshop: &'a Workshop) -> Result<Self> {
        Ok(Self { compiler, questions: Questions::new(compiler, workshop)? })
    }

    /// The recipe with which this compiler applies a profile, or why there is none.
    pub fn support(&self, profile: &Profile, opt: Opt, target: Target) -> Result<Support> {
        Ok(match self.recipe(profile, opt, target)? {
            Ok(recipe) => Support::Supported(recipe),
            Err(reason) => Support::Unsupported(reason.to_string()),
        })
    }

    fn recipe(
        &self,
        profile: &Profile,
        opt: Opt,
        target: Target,
    ) -> Result<Result<Recipe, Unsupported>> {
        if target == Target::Installed && profile.needs_a_build() {
            return Ok(Err(Unsupported::NeedsABuild));
        }
        let mut spelled = Spelled::new();
        let mut recipe = Recipe { added: profile.added(), ..Recipe::default() };
        if let Some(conflict) = flags::conflict(profile) {
            return Ok(Err(conflict.into()));
        }
        if profile.level(Setting::Addresses) == Some(Level::Fixed)
            && let Err(error) = crate::harness::launch::can_fix_addresses()
        {
            return Ok(Err(Unsupported::AslrStaysOn(error.into())));
        }
        if profile.has(Setting::WindowsAbi) {
            return match target {
                Target::Functions => self.windows_recipe(profile, opt, recipe),
                Target::Program | Target::Installed => Ok(Err(Unsupported::GeneratorsOnly)),
            };
        }
        let mut levels = Settings::new();
        for (setting, level) in Setting::all().filter_map(|s| Some((s, profile.level(s)?))) {
            let (level, flags) = match self.member(setting, level, target)? {
                Ok(flags) => (level, flags),
                Err(why) if profile.bundled.contains(&setting) => {
                    recipe.left_out.push(format!("{} ({why})", setting.describe(level)));
                    (Level::Off, self.off()?[&setting])
                }
                Err(why) => {
                    return Ok(Err(why.of(setting.describe(level))));
                }
            };
            spelled.insert(setting, flags);
            levels.insert(setting, level);
            recipe.ldflags.extend(owned(flags::for_linking(setting, level)));
        }
        if profile.has(Setting::ReturnGuard) && !profile.has(Setting::FramePointer) {
            without_frame_pointer_flag(&mut spelled);
        }
        // Our -Wp flags would overrule the user's own plain -D, wherever that stood.
        if profile.cflags.iter().any(|flag| flag.contains("_FORTIFY_SOURCE")) {
            spelled.insert(Setting::Fortify, &["-U_FORTIFY_SOURCE"]);
        }
        let cflags = |opt: Opt, spelled: &Spelled| {
            let common = owned(if target == Target::Functions {
                flags::common(self.compiler.family)
            } else {
                &[]
            });
            [Vec::from_iter(opt.flag()), common, joined(spelled), profile.cflags.clone()].concat()
        };
        for flags in [&profile.cflags, &Vec::from_iter(opt.flag())] {
            if let Err(why) = self.questions.accepts(flags)? {
                return Ok(Err(Unsupported::Refused(why).of(shell_words::join(flags))));
            }
        }
        recipe.ldflags.extend(profile.ldflags.clone());
        // With -flto an object holds no machine code to check the other settings in.
        let without_lto = spelled
            .iter()
            .filter(|(setting, _)| **setting != Setting::Lto || !profile.has(Setting::Lto));
        recipe.cflags =
            cflags(Opt::O2, &without_lto.map(|(setting, flags)| (*setting, *flags)).collect());
        if profile.cflags.is_empty() && profile.ldflags.is_empty() {
            recipe.expected = levels.clone();
        }
        if let Err(why) = self.try_whole(profile, &levels, &mut recipe)? {
            return Ok(Err(why));
        }
        // Unoptimised code has a frame pointer wherever people build it, so it keeps it here.
        if opt == Opt::O0 && !profile.has(Setting::FramePointer) {
            spelled.remove(&Setting::FramePointer);
        }
        Ok(Ok(Recipe { cflags: cflags(opt, &spelled), ..recipe }))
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
        let level = |setting| (setting, profile.level(setting).unwrap_or(Level::Off));
        let levels = Settings::from([Setting::Pie, Setting::Relro].map(level));
        let (_, protector) = level(Setting::Protector);
        let target = owned(flags::WINDOWS);
        let cflags = |opt: Opt| {
            [
                &Vec::from_iter(opt.flag()),
                &target[..],
                &owned(flags::spellings(Setting::Protector, protector, self.compiler.family)[0]),
                &profile.cflags,
            ]
            .concat()
        };
        recipe.ldflags = levels
            .iter()
            .flat_map(|(setting, level)| owned(flags::for_linking(*setting, *level)))
            .chain(profile.ldflags.clone())
            .collect();
        recipe.cflags = cflags(Opt::O2);
        if let Ok(shown) = self.questions.shown(&recipe)?
            && shown[&Setting::Protector] != protector
            && profile.cflags.is_empty()
        {
            return Ok(Err(Unsupported::CodeShows(Setting::Protector, shown[&Setting::Protector])));
        }
        Ok(self
            .try_whole(profile, &levels, &mut recipe)?
            .map(|()| Recipe { cflags: cflags(opt), ..recipe }))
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
        let is_on = |setting| shown[&setting] != Level::Off;
        recipe.harness_cflags = unit::harness_cflags(
            is_on(Setting::M32),
            is_on(Setting::SafeStack),
            profile.has(Setting::WindowsAbi),
        );
        let added: Vec<String> =
            recipe.added.iter().map(|(setting, level)| setting.describe(*level)).collect();
        let trial = match self.questions.trial(recipe)? {
            Ok(trial) => trial,
            Err(why) => return Ok(Err(why)),
        };
        if !profile.ldflags.is_empty() && trial.linker_said.contains("ignored") {
            return Ok(Err(Unsupported::LinkerDropped(BuildLog(excerpt(&trial.linker_said)))));
        }
        // A user's own flags may change on purpose what the settings asked for.
        let has_own_flags = !profile.cflags.is_empty() || !profile.ldflags.is_empty();
        let is_wrong = |(setting, found): &(&Setting, &Level)| {
            levels.get(setting).is_some_and(|asked| asked != *found)
        };
        if let Some((setting, found)) =
            trial.linked.iter().find(is_wrong).filter(|_| !has_own_flags)
        {
            return Ok(Err(Unsupported::ExecutableShows(*setting, *found)
                .of(setting.describe(levels[setting]))));
        }
        if trial.is_static && profile.has(Setting::RenewCanary) {
            return Ok(Err(Unsupported::StaticExecutable));
        }
        let linked = trial.linked.iter().map(|(setting, level)| format!("{setting}={level}"));
        let brought = [Setting::M32, Setting::SafeStack, Setting::Asan, Setting::Ubsan]
            .into_iter()
            .filter(|&s| is_on(s));
        let own = profile
            .cflags
            .iter()
            .filter(|flag| flag.starts_with("-fsanitize") || flag.starts_with("-Wl,"));
        let runtime: Vec<String> = linked
            .chain(brought.map(|setting| setting.to_string()))
            .chain(added)
            .chain(trial.is_static.then(|| "static".to_owned()))
            .chain(own.chain(&profile.ldflags).cloned())
            .collect();
        recipe.runtime = runtime.join(" ");
        if is_on(Setting::Cet) {
            recipe.notes.push(match trial.has_shadow_stack {
                true => "CET's shadow stack was enforced while timing.".to_owned(),
                false => {
                    "This host does not enforce CET, so only its marker instructions were timed."
                        .to_owned()
                }
            });
        }
        Ok(Ok(()))
    }

    /// The flags that give one setting alone its level, as the machine code confirms.
    fn member(
        &self,
        setting: Setting,
        level: Level,
        target: Target,
    ) -> Result<Result<Flags, Unsupported>> {
        if setting == Setting::Lto && level != Level::Off {
            return match target {
                Target::Functions => Ok(Err(Unsupported::ProgramsOnly)),
                Target::Program | Target::Installed => self.spelling(setting, level),
            };
        }
        let mut spelled = self.off()?;
        if level != Level::Off {
            match self.spelling(setting, level)? {
                Ok(flags) => spelled.insert(setting, flags),
                Err(why) => return Ok(Err(why)),
            };
            if setting == Setting::ReturnGuard {
                without_frame_pointer_flag(&mut spelled);
            }
            if setting == Setting::GlobalGuard {
                let strong =
                    flags::spellings(Setting::Protector, Level::Strong, self.compiler.family);
                spelled.insert(Setting::Protector, strong[0]);
            }
        }
        let shown = self.questions.shown(&Recipe {
            cflags: [vec!["-O2".to_owned()], joined(&spelled)].concat(),
            ..Recipe::default()
        })?;
        // The four guards differ only in their runtime pieces.
        let level =
            if setting == Setting::ReturnGuard && level != Level::Off { Level::On } else { level };
        Ok(shown.map_err(Unsupported::Refused).and_then(|shown| match shown.get(&setting) {
            Some(found) if *found != level => Err(Unsupported::CodeShows(setting, *found)),
            _ => Ok(spelled[&setting]),
        }))
    }

    fn spelling(&self, setting: Setting, level: Level) -> Result<Result<Flags, Unsupported>> {
        let mut first_refusal = None;
        for flags in flags::spellings(setting, level, self.compiler.family) {
            match self.questions.accepts(&owned(flags))? {
                Ok(()) => return Ok(Ok(flags)),
                Err(why) => first_refusal.get_or_insert(why),
            };
        }
        Ok(Err(first_refusal.expect("every setting has a spelling").into()))
    }

    /// Flags that turn everything off. One that the compiler lacks is left out, since what it
    /// would turn off cannot be on.
    fn off(&self) -> Result<Spelled> {
        let spelling =
            |setting| (setting, flags::spellings(setting, Level::Off, self.compiler.family)[0]);
        let mut spelled: Spelled = Setting::all().map(spelling).collect();
        let Err(complaint) = self.questions.accepts(&joined(&spelled))? else { return Ok(spelled) };
        // Asking about each flag takes a compiler run, so try without those that it names first.
        let is_named = |flags: Flags| flags.iter().any(|flag| complaint.0.contains(flag));
        let fewer: Spelled =
            spelled.iter().map(|(&s, &f)| (s, if is_named(f) { &[] } else { f })).collect();
        if self.questions.accepts(&joined(&fewer))?.is_ok() {
            return Ok(fewer);
        }
        for flags in spelled.values_mut() {
            if self.questions.accepts(&owned(flags))?.is_err() {
                *flags = &[];
            }
        }
        Ok(spelled)
    }
}
