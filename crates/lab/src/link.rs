//! Links one executable that holds a chunk's code many times over, once for each layout.
//!
//! A link costs far more than a copy does, so this makes layouts nearly free, and each is still
//! placed by the real linker.

use crate::compile::{Tool, Unit};
use crate::layout::{self, Alignment, Layout};
use crate::workshop::Built;
use crate::{Result, unit};
use fastrand::Rng;
use model::spec::Opt;
use std::collections::HashMap;

/// The harness's own C is the same under every profile, but for the ABI.
pub fn harness_cflags(is_32_bit: bool, has_safe_stack: bool, is_windows: bool) -> Vec<String> {
    let always = ["-O1", "-fPIE", "-fno-stack-protector"];
    let optional = [
        is_32_bit.then_some("-m32"),
        has_safe_stack.then_some("-DCOALMINE_SAFE_STACK"),
        is_windows.then_some("-DCOALMINE_WINDOWS"),
    ];
    always.into_iter().chain(optional.into_iter().flatten()).map(String::from).collect()
}

/// Compiles the main program of measured executables.
pub fn harness(tool: &Tool<'_>) -> Result<Built<String>> {
    tool.compile_with(&tool.recipe.harness_cflags, unit::RUNNER)
}

/// A build's objects, made ready to be linked any number of times into one executable.
pub struct Copies {
    /// With loops after the subjects, and with loops before them.
    objects: [Vec<String>; 2],
    /// Each point's place among the entries of one copy.
    slots: HashMap<u32, u32>,
    alignment: Alignment,
}

pub struct Executable {
    pub name: String,
    pub entries: u32,
}

impl Copies {
    pub fn prepare(tool: &Tool<'_>, units: &[Unit], opt: Opt) -> Result<Built<Self>> {
        let unalign = format!("--set-section-alignment={}=1", layout::LOOPS_AFTER);
        let mut objects = [Vec::new(), Vec::new()];
        for (objects, section) in
            objects.iter_mut().zip([layout::LOOPS_AFTER, layout::LOOPS_BEFORE])
        {
            for unit in units {
                let copy = tool.workshop.name("copy", ".o");
                let rename = format!("{}={section}", layout::LOOPS_AFTER);
                // Local names let copies live side by side, and few names link fast. The
                // compiler's thunks are shared.
                let argv = [
                    "objcopy",
                    "--wildcard",
                    "--localize-symbol=!__x86*",
                    "--localize-symbol=!__llvm*",
                    "--localize-symbol=!DW.ref.*",
                    "--localize-symbol=*",
                    "--strip-unneeded",
                    &unalign,
                    "--rename-section",
                    &rename,
                    &unit.object,
                    &copy,
                ];
                if let Err(log) = tool.workshop.run(&argv)? {
                    return Ok(Err(log));
                }
                objects.push(copy);
            }
        }
        Ok(Ok(Self {
            objects,
            slots: units.iter().flat_map(|unit| &unit.points).copied().zip(0..).collect(),
            alignment: Alignment {
                subjects: units.iter().map(|unit| unit.alignment).min().unwrap_or(1),
                loops: layout::loop_alignment(tool.compiler.family, opt),
            },
        }))
    }

    /// The entry that runs a point in the `copy`th layout of an executable.
    pub fn entry(&self, copy: usize, point: u32) -> u32 {
        copy as u32 * self.stride() + self.slots[&point]
    }

    pub fn stride(&self) -> u32 {
        self.slots.len() as u32
    }

    pub fn draw(&self, passes: usize, layouts_per_pass: usize, rng: &mut Rng) -> Vec<Layout> {
        (0..passes).flat_map(|_| layout::pass(layouts_per_pass, self.alignment, rng)).collect()
    }

    pub fn link(
        &self,
        tool: &Tool<'_>,
        harness: &str,
        layouts: &[Layout],
    ) -> Result<Built<Executable>> {
        let is_32_bit = tool.recipe.harness_cflags.iter().any(|flag| flag == "-m32");
        let mut inputs = vec![harness.to_owned()];
        let mut paddings = Vec::new();
        for layout in layouts {
            let padding = tool.workshop.write("padding", ".o", layout.padding_object(is_32_bit))?;
            inputs.push(padding.clone());
            inputs.extend(self.objects[usize::from(layout.loops_first)].iter().cloned());
            paddings.push(padding);
        }
        let linked = tool.link(&inputs)?;
        paddings.iter().for_each(|padding| tool.workshop.remove(padding));
        Ok(linked.map(|(name, _)| Executable {
            name,
            entries: (layouts.len() * self.slots.len()) as u32,
        }))
    }
}
