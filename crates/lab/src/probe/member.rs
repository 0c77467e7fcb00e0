//! Finds the flags that give one setting its level, and confirms them in the machine code.

use crate::Result;
use crate::probe::questions::Questions;
use crate::probe::unsupported::Unsupported;
use crate::toolchain::flags::{self, Flags};
use model::profile::setting::{Level, Setting, Settings};
use model::sweep::build::{Family, Recipe};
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

/// The compile flags of each setting, in the order of the settings.
pub type Spelled = BTreeMap<Setting, Flags>;

pub fn joined(spelled: &Spelled) -> Vec<String> {
    spelled.values().flat_map(|flags| owned(flags)).collect()
}

/// GCC refuses -fomit-frame-pointer beside -pg, though optimised code omits the pointer all the same.
pub fn without_frame_pointer_flag(spelled: &mut Spelled) {
    spelled.remove(&Setting::FramePointer);
}

pub fn owned(flags: Flags) -> Vec<String> {
    flags.iter().map(|flag| (*flag).to_owned()).collect()
}

pub struct Members<'a> {
    pub questions: &'a Questions<'a>,
    pub family: Family,
}

impl Members<'_> {
    /// The flags that give one setting alone its level.
    pub fn flags(
        &self,
        setting: Setting,
        level: Level,
        target: Target,
    ) -> Result<Result<Flags, Unsupported>> {
        let is_on = level != Level::Off;

        match target {
            Target::Functions if is_on && setting.is_for_programs() => {
                return Ok(Err(Unsupported::ProgramsOnly));
            }
            _ if is_on && setting == Setting::Lto => return self.spelling(setting, level, &[]),
            Target::Program if is_on && setting.is_for_cxx() => return self.in_cxx(setting, level),
            _ if setting.is_for_cxx() => return Ok(Ok(self.preferred(setting, level))),
            _ => {}
        }
        let mut spelled = self.off()?;
        if is_on {
            let needed: &[_] = match setting {
                Setting::GlobalGuard => &[(Setting::Protector, Level::Strong)],
                Setting::Cfi => &[(Setting::Lto, Level::On), (Setting::HiddenSymbols, Level::On)],
                _ => &[],
            };
            let needed = needed
                .iter()
                .map(|&(other, level)| (other, self.preferred(other, level)))
                .collect::<Spelled>();
            match self.spelling(setting, level, &joined(&needed))? {
                Ok(flags) => spelled.insert(setting, flags),
                Err(why) => return Ok(Err(why)),
            };
            spelled.extend(needed);
            match setting {
                Setting::ReturnGuard => without_frame_pointer_flag(&mut spelled),
                Setting::Fhardened => spelled.retain(|other, _| !other.is_in_fhardened()),
                _ => {}
            }
        }
        let cflags = [vec!["-O2".to_owned()], joined(&spelled)].concat();
        let shown = self.questions.shown(&Recipe { cflags, ..Recipe::default() })?;
        // Its level of FORTIFY depends on the version of glibc.
        if setting == Setting::Fhardened
            && is_on
            && shown.as_ref().is_ok_and(|shown| shown[&Setting::Fortify] == Level::Off)
        {
            return Ok(Err(Unsupported::CodeShows(Setting::Fortify, Level::Off)));
        }
        let wanted: &[_] = match setting {
            // The four guards differ only in their runtime pieces.
            Setting::ReturnGuard if is_on => &[(setting, Level::On)],
            Setting::Fhardened if is_on => &[
                (Setting::Protector, Level::Strong),
                (Setting::Clash, Level::On),
                (Setting::Cet, Level::On),
                (Setting::ZeroInit, Level::On),
            ],
            _ => &[(setting, level)],
        };
        Ok(shown
            .map_err(Unsupported::Refused)
            .and_then(|shown| confirm(&shown, wanted))
            .map(|()| spelled[&setting]))
    }

    fn preferred(&self, setting: Setting, level: Level) -> Flags {
        flags::spellings(setting, level, self.family)[0]
    }

    fn in_cxx(&self, setting: Setting, level: Level) -> Result<Result<Flags, Unsupported>> {
        let spelling = self.preferred(setting, level);
        let library = match setting {
            Setting::LibcxxHardening => self.preferred(Setting::Libcxx, Level::On),
            _ => &[],
        };
        let cflags = [vec!["-O2".to_owned()], owned(library), owned(spelling)].concat();
        let shown = self.questions.shown_in_cxx(&cflags)?.map_err(Unsupported::Refused);
        Ok(shown.and_then(|shown| confirm(&shown, &[(setting, level)])).map(|()| spelling))
    }

    fn spelling(
        &self,
        setting: Setting,
        level: Level,
        needed: &[String],
    ) -> Result<Result<Flags, Unsupported>> {
        let mut first_refusal = None;
        for flags in flags::spellings(setting, level, self.family) {
            match self.questions.accepts(&[needed, &owned(flags)].concat())? {
                Ok(()) => return Ok(Ok(flags)),
                Err(why) => first_refusal.get_or_insert(why),
            };
        }
        Ok(Err(first_refusal.expect("every setting has a spelling").into()))
    }

    /// Flags that turn everything off. One that the compiler lacks is left out, since what it
    /// would turn off cannot be on.
    pub fn off(&self) -> Result<Spelled> {
        let mut spelled: Spelled =
            Setting::all().map(|setting| (setting, self.preferred(setting, Level::Off))).collect();
        let Err(complaint) = self.questions.accepts(&joined(&spelled))? else { return Ok(spelled) };
        // Asking about each flag takes a compiler run, so try without those that it names first.
        let mut fewer = spelled.clone();
        for flags in fewer.values_mut() {
            if flags.iter().any(|flag| complaint.0.contains(flag)) {
                *flags = &[];
            }
        }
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

fn confirm(shown: &Settings, wanted: &[(Setting, Level)]) -> Result<(), Unsupported> {
    wanted.iter().try_for_each(|(setting, level)| match shown.get(setting) {
        Some(found) if found != level => Err(Unsupported::CodeShows(*setting, *found)),
        _ => Ok(()),
    })
}
