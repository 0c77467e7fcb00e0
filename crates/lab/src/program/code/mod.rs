//! The functions of a build that was made with debug information: their source, code and locals.

mod binary;
pub mod jumps;
mod locals;
mod lookup;
pub mod unfold;
mod unnoted;

pub use binary::{Binary, Body, symbols};

use crate::os::scratch_dir::ScratchDir;
use crate::probe::Prober;
use crate::program::build::copy::{BuildPlan, BuiltCopy};
use crate::program::build::notes::Notes;
use crate::program::build::relink::Linker;
use crate::toolchain::recognise;
use crate::{Doing, Error, Result};
use machine_code::inspect::dwarf::Definition;
use model::jobs::signs::Signs;
use model::profile::exempt::Protection;
use model::profile::setting::{Level, Setting, Settings};
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

#[derive(Debug, thiserror::Error)]
#[error("the build no longer makes {0}; run the spec afresh")]
pub struct BinaryGone(pub String);

pub struct Code {
    pub binaries: Vec<Binary>,
    /// The binary and the index of each copy of a function's code, cold parts included.
    places: BTreeMap<Arc<Definition>, Vec<(usize, usize)>>,
    /// This includes the functions that are inlined wherever they are used.
    all_functions: BTreeSet<Arc<Definition>>,
    notes: HashMap<String, Notes>,
    /// What the compiler does under the profile to a file that asks for nothing else.
    settings: Settings,
    pub asks_for_frame_pointers: bool,
    /// It is empty until [`Code::compare_with`] is called.
    zeroed_without_note: BTreeSet<Arc<Definition>>,
}

impl Code {
    /// Links each binary again, as the build may have stripped it or folded its functions.
    pub fn read(
        copy: &BuiltCopy,
        plan: &BuildPlan<'_>,
        names: &[String],
        scratch_dir: &ScratchDir,
    ) -> Result<Self> {
        let linker = Linker::of(copy);
        let mut binaries = Vec::new();
        for name in names {
            let link = linker
                .link_of(&copy.original(name))
                .ok_or_else(|| Error::failed(BinaryGone(name.clone())))?;
            let output = scratch_dir.name("binary", "");
            unfold::unfolded(link)
                .again(&scratch_dir.path(&output), scratch_dir)?
                .map_err(Error::failed)?;
            let bytes = std::fs::read(scratch_dir.path(&output)).doing("read what was linked")?;
            scratch_dir.remove(&output);
            binaries.push(Binary::read(name, bytes, &copy.tree).map_err(Error::failed)?);
        }
        let mut places = BTreeMap::<_, Vec<_>>::new();
        let mut all_functions = BTreeSet::new();
        for (number, binary) in binaries.iter().enumerate() {
            for (index, body) in binary.bodies.iter().enumerate().filter(|(_, body)| body.is_own) {
                places.entry(body.definition().clone()).or_default().push((number, index));
                all_functions.insert(body.definition().clone());
                all_functions.extend(body.described.inlined.iter().map(|call| call.callee.clone()));
            }
        }
        let mut settings =
            Prober::new(plan.compiler, scratch_dir)?.shown(plan.recipe)?.unwrap_or_default();
        // The test program is in C, and so cannot show these.
        let for_cxx = Protection::all()
            .map(Protection::setting)
            .filter(|setting| setting.is_for_cxx() && !plan.recipe.off.contains(setting));
        settings.extend(for_cxx.map(|setting| (setting, Level::On)));
        let mut asked = plan.recipe.cflags.iter().filter_map(|flag| recognise::setting(flag));
        let asks_for_frame_pointers = asked.any(|setting| setting == Setting::FramePointer);
        let notes = Notes::all(&copy.records());
        Ok(Self {
            binaries,
            places,
            all_functions,
            notes,
            settings,
            asks_for_frame_pointers,
            zeroed_without_note: BTreeSet::new(),
        })
    }

    /// The functions that have code of their own.
    pub fn functions(&self) -> impl Iterator<Item = &Arc<Definition>> {
        self.places.keys()
    }

    pub fn own_bodies(&self) -> impl Iterator<Item = &Body> {
        self.binaries.iter().flat_map(|binary| &binary.bodies).filter(|body| body.is_own)
    }

    pub fn bodies_in(
        &self,
        function: &Definition,
    ) -> impl Iterator<Item = (&Binary, &Body)> + use<'_> {
        let places = self.places.get(function).into_iter().flatten();
        places.map(|&(binary, body)| (&self.binaries[binary], &self.binaries[binary].bodies[body]))
    }

    pub fn bodies(&self, function: &Definition) -> impl Iterator<Item = &Body> + use<'_> {
        self.bodies_in(function).map(|(_, body)| body)
    }

    /// The code that a function is inlined into.
    pub fn hosts<'a>(&'a self, function: &Definition) -> impl Iterator<Item = &'a Body> {
        self.own_bodies().filter(move |body| {
            !body.is_part
                && **body.definition() != *function
                && body.described.inlined.iter().any(|inlined| *inlined.callee == *function)
        })
    }

    /// A function's name for display. For C++, the symbol can say more than the debug information.
    pub fn name(&self, function: &Definition) -> String {
        self.bodies(function).next().map_or_else(
            || function.name(),
            |body| machine_code::inspect::names::demangled(&body.symbol),
        )
    }

    pub fn settings_of(&self, body: &Body) -> Settings {
        let mut settings = self.settings.clone();
        if let Some(notes) = self.notes.get(&body.described.source) {
            settings.extend(notes.settings.clone());
        }
        settings
    }

    pub fn is_on(&self, protection: Protection) -> bool {
        self.settings.get(&protection.setting()).is_some_and(|level| *level != Level::Off)
    }

    /// The signs of protections in one copy of a function's code, with its cold part.
    pub fn signs_of(&self, body: &Body) -> Signs {
        let parts = self
            .bodies(body.definition())
            .filter(|part| Arc::ptr_eq(&part.described, &body.described));
        parts.fold(Signs::default(), |all, part| all + part.summary.signs)
    }

    /// The most that any copy of a function's code shows.
    pub fn signs(&self, function: &Definition) -> Signs {
        self.bodies(function).fold(Signs::default(), |all, body| all.or(self.signs_of(body)))
    }

    /// Whether a function has a protection. Its own code may clear memory too, so for that
    /// the compiler's notes or the baseline must confirm what the machine code shows.
    pub fn has(&self, function: &Definition, protection: Protection) -> bool {
        self.signs(function).shows(protection)
            && (protection != Protection::ZeroInit
                || self.is_zeroed_without_note(function)
                || self.bodies(function).any(|body| self.notes_allow_zeroing(body)))
    }

    /// Why some copy of a function needs a canary, if any does.
    pub fn exposure_of(&self, function: &Definition) -> Option<String> {
        self.bodies(function).find_map(|body| self.exposure(body))
    }
}
