//! Finds out what a compiler can really do with a profile, and makes the recipe for it.

use crate::compile::Tool;
use crate::flags::{self, Flags};
use crate::memo::Memo;
use crate::pieces;
use crate::runner::{Failure, Runner};
use crate::workshop::{Built, Workshop, excerpt};
use crate::{Result, evidence, link, unit};
use model::build::{Compiler, Recipe, Support};
use model::generator::Generator;
use model::param::Point;
use model::profile::Profile;
use model::setting::{Level, Setting, Settings};
use model::spec::Opt;
use std::collections::BTreeMap;
use std::time::Duration;

pub struct Prober<'a> {
    compiler: &'a Compiler,
    workshop: &'a Workshop,
    probe: unit::Source,
    is_for_program: bool,
    /// What the compiler prints for an empty file, given some flags.
    remarks: Memo<Vec<String>, Built<String>>,
    shown: Memo<Vec<String>, Built<Settings>>,
    harnesses: Memo<Vec<String>, Built<String>>,
    /// The runtime and notes of a recipe that was built and run.
    trials: Memo<Vec<String>, Built<Trial>>,
}

#[derive(Clone)]
struct Trial {
    linked: Settings,
    is_static: bool,
    linker_said: String,
    has_shadow_stack: bool,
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
    pub fn new(compiler: &'a Compiler, workshop: &'a Workshop) -> Self {
        let generator = Generator::parse("probe.c", include_str!("../runtime/probe.c"))
            .expect("tested to parse");
        Self {
            compiler,
            workshop,
            probe: unit::Source::render(&generator, 0, &Point::new()).expect("tested to render"),
            is_for_program: false,
            remarks: Memo::new(),
            shown: Memo::new(),
            harnesses: Memo::new(),
            trials: Memo::new(),
        }
    }

    pub fn for_program(self, is_for_program: bool) -> Self {
        Self { is_for_program, ..self }
    }

    pub fn support(&self, profile: &Profile, opt: Opt) -> Result<Support> {
        Ok(match self.recipe(profile, opt)? {
            Ok(recipe) => Support::Supported(recipe),
            Err(reason) => Support::Unsupported(reason),
        })
    }

    fn recipe(&self, profile: &Profile, opt: Opt) -> Result<Built<Recipe>> {
        let mut spelled = Spelled::new();
        let mut recipe = Recipe { added: profile.added(), ..Recipe::default() };
        if let Some(why) = flags::conflict(profile) {
            return Ok(Err(why));
        }
        if profile.level(Setting::Addresses) == Some(Level::Fixed)
            && let Err(error) = crate::launch::can_fix_addresses()
        {
            return Ok(Err(format!("this host does not let a process turn ASLR off: {error}")));
        }
        if profile.has(Setting::WindowsAbi) {
            return self.windows_recipe(profile, opt, recipe);
        }
        let mut levels = Settings::new();
        for (setting, level) in Setting::all().filter_map(|s| Some((s, profile.level(s)?))) {
            let (level, flags) = match self.member(setting, level)? {
                Ok(flags) => (level, flags),
                Err(why) if profile.bundled.contains(&setting) => {
                    recipe.left_out.push(format!("{} ({why})", setting.describe(level)));
                    (Level::Off, self.off()?[&setting])
                }
                Err(why) => {
                    return Ok(Err(format!("cannot apply {}: {why}", setting.describe(level))));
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
            let common =
                owned(if self.is_for_program { &[] } else { flags::common(self.compiler.family) });
            [Vec::from_iter(opt.flag()), common, joined(spelled), profile.cflags.clone()].concat()
        };
        for flags in [&profile.cflags, &Vec::from_iter(opt.flag())] {
            if let Err(why) = self.accepts(flags)? {
                return Ok(Err(format!("cannot apply {}: {why}", shell_words::join(flags))));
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

    /// That target takes few of the usual flags, and has none of the usual protections on.
    fn windows_recipe(
        &self,
        profile: &Profile,
        opt: Opt,
        mut recipe: Recipe,
    ) -> Result<Built<Recipe>> {
        if self.is_for_program {
            return Ok(Err(
                "it is for generators only, as a program would need a Windows libc".to_owned()
            ));
        }
        if self.compiler.family != model::build::Family::Clang {
            return Ok(Err("only Clang builds for the Windows ABI here".to_owned()));
        }
        let level = |setting| (setting, profile.level(setting).unwrap_or(Level::Off));
        let levels = Settings::from([Setting::Pie, Setting::Relro].map(level));
        let (_, protector) = level(Setting::Protector);
        let target = [pieces::WINDOWS_TARGET.to_owned(), format!("-I{}", pieces::WINDOWS_HEADERS)];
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
        if let Ok(shown) = self.shown(&recipe)?
            && shown[&Setting::Protector] != protector
            && profile.cflags.is_empty()
        {
            return Ok(Err(format!(
                "the machine code shows protector={} whatever the flags say",
                shown[&Setting::Protector]
            )));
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
    ) -> Result<Built<()>> {
        let shown = match self.shown(recipe)? {
            Ok(shown) => shown,
            Err(log) => return Ok(Err(format!("the flags do not compile together: {log}"))),
        };
        let is_on = |setting| shown[&setting] != Level::Off;
        recipe.harness_cflags = link::harness_cflags(
            is_on(Setting::M32),
            is_on(Setting::SafeStack),
            profile.has(Setting::WindowsAbi),
        );
        let added: Vec<String> =
            recipe.added.iter().map(|(setting, level)| setting.describe(*level)).collect();
        let key = [&recipe.cflags[..], &recipe.ldflags, &added].concat();
        let trial = match self.trials.get(key, || self.trial(recipe))? {
            Ok(trial) => trial,
            Err(why) => return Ok(Err(why)),
        };
        if !profile.ldflags.is_empty() && trial.linker_said.contains("ignored") {
            return Ok(Err(format!("the linker dropped a flag: {}", excerpt(&trial.linker_said))));
        }
        // A user's own flags may change on purpose what the settings asked for.
        let has_own_flags = !profile.cflags.is_empty() || !profile.ldflags.is_empty();
        let is_wrong = |(setting, found): &(&Setting, &Level)| {
            levels.get(setting).is_some_and(|asked| asked != *found)
        };
        if let Some((setting, found)) =
            trial.linked.iter().find(is_wrong).filter(|_| !has_own_flags)
        {
            return Ok(Err(format!(
                "cannot apply {}: the executable shows {setting}={found}",
                setting.describe(levels[setting])
            )));
        }
        if trial.is_static && profile.has(Setting::RenewCanary) {
            return Ok(Err(
                "a static executable preloads no library, so its canary cannot be renewed"
                    .to_owned(),
            ));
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

    fn trial(&self, recipe: &Recipe) -> Result<Built<Trial>> {
        let tool = Tool { compiler: self.compiler, recipe, workshop: self.workshop };
        let harness = self.harnesses.get(recipe.harness_cflags.clone(), || link::harness(&tool))?;
        let objects = match (harness, tool.compile(&unit::text(&[&self.probe]))?) {
            (Ok(harness), Ok(probe)) => [harness, probe],
            (Err(log), _) | (_, Err(log)) => {
                return Ok(Err(format!("a test program does not compile: {log}")));
            }
        };
        let (executable, linker_said) = match tool.link(&objects)? {
            Ok(linked) => linked,
            Err(log) => return Ok(Err(format!("a test program does not link: {log}"))),
        };
        let mut runner =
            Runner::new(self.workshop, &executable, 1, recipe, Duration::from_secs(30)).unpinned();
        if let Err(Failure { detail, .. }) = runner.calibrate(0)? {
            return Ok(Err(format!("a test program {detail}")));
        }
        let linkage =
            self.workshop.read(&executable).and_then(|bytes| evidence::in_executable(&bytes));
        Ok(linkage.map(|linkage| Trial {
            linked: linkage.settings,
            is_static: linkage.is_static,
            linker_said,
            has_shadow_stack: runner.has_shadow_stack(),
        }))
    }

    /// The flags that give one setting alone its level, as the machine code confirms.
    fn member(&self, setting: Setting, level: Level) -> Result<Built<Flags>> {
        if setting == Setting::Lto && level != Level::Off {
            return match self.is_for_program {
                true => self.spelling(setting, level),
                false => {
                    Ok(Err("it is for programs only, and a generator is one function".to_owned()))
                }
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
        let shown = self.shown(&Recipe {
            cflags: [vec!["-O2".to_owned()], joined(&spelled)].concat(),
            ..Recipe::default()
        })?;
        // The four guards differ only in their runtime pieces.
        let level =
            if setting == Setting::ReturnGuard && level != Level::Off { Level::On } else { level };
        Ok(shown.and_then(|shown| match shown.get(&setting) {
            Some(found) if *found != level => {
                Err(format!("the machine code shows {setting}={found} whatever the flags say"))
            }
            _ => Ok(spelled[&setting]),
        }))
    }

    fn spelling(&self, setting: Setting, level: Level) -> Result<Built<Flags>> {
        let mut first_refusal = None;
        for flags in flags::spellings(setting, level, self.compiler.family) {
            match self.accepts(&owned(flags))? {
                Ok(()) => return Ok(Ok(flags)),
                Err(why) => first_refusal.get_or_insert(why),
            };
        }
        Ok(Err(first_refusal.expect("every setting has a spelling")))
    }

    /// Flags that turn everything off. One that the compiler lacks is left out, since what it
    /// would turn off cannot be on.
    fn off(&self) -> Result<Spelled> {
        let spelling =
            |setting| (setting, flags::spellings(setting, Level::Off, self.compiler.family)[0]);
        let mut spelled: Spelled = Setting::all().map(spelling).collect();
        let Err(complaint) = self.accepts(&joined(&spelled))? else { return Ok(spelled) };
        // Asking about each flag takes a compiler run, so try without those that it names first.
        let is_named = |flags: Flags| flags.iter().any(|flag| complaint.contains(flag));
        let fewer: Spelled =
            spelled.iter().map(|(&s, &f)| (s, if is_named(f) { &[] } else { f })).collect();
        if self.accepts(&joined(&fewer))?.is_ok() {
            return Ok(fewer);
        }
        for flags in spelled.values_mut() {
            if self.accepts(&owned(flags))?.is_err() {
                *flags = &[];
            }
        }
        Ok(spelled)
    }

    /// A flag that draws any remark was not taken as meant, even if the compiler exits 0.
    fn accepts(&self, flags: &[String]) -> Result<Built<()>> {
        let usual = self.remarks(&[])?.unwrap_or_default();
        Ok(self.remarks(flags)?.and_then(|remarks| {
            let new: Vec<&str> = remarks.lines().filter(|line| !usual.contains(line)).collect();
            if new.is_empty() { Ok(()) } else { Err(excerpt(&new.join("\n"))) }
        }))
    }

    fn remarks(&self, flags: &[String]) -> Result<Built<String>> {
        self.remarks.get(flags.to_vec(), || {
            let source = self.workshop.write("empty", ".c", "typedef int nothing;\n")?;
            let files =
                ["-c".to_owned(), source, "-o".to_owned(), self.workshop.name("empty", ".o")];
            self.workshop.run(&[&self.compiler.command, flags, &files].concat())
        })
    }

    fn shown(&self, recipe: &Recipe) -> Result<Built<Settings>> {
        self.shown.get(recipe.cflags.clone(), || {
            let tool = Tool { compiler: self.compiler, recipe, workshop: self.workshop };
            let object = tool.compile(&unit::text(&[&self.probe]))?;
            Ok(object
                .and_then(|name| self.workshop.read(&name))
                .and_then(|bytes| evidence::in_object(&bytes)))
        })
    }
}
