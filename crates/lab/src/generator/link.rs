//! Links one executable that holds a chunk's code many times over, once for each layout.
//!
//! A link costs far more than a copy does, so this makes layouts nearly free, and each is still
//! placed by the real linker.

use crate::generator::compile::Unit;
use crate::harness::layout;
use crate::harness::layout::{Alignment, Layout};
use crate::toolchain::tool::Tool;
use crate::{Built, Result};
use fastrand::Rng;
use machine_code::x86;
use model::profile::Opt;
use std::collections::HashMap;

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
        let keep_thunks = format!("--localize-symbol=!{}*", x86::THUNK_PREFIX);
        let mut objects = [Vec::new(), Vec::new()];
        for (objects, section) in
            objects.iter_mut().zip([layout::LOOPS_AFTER, layout::LOOPS_BEFORE])
        {
            for unit in units {
                let copy = tool.scratch_dir.name("copy", ".o");
                let rename = format!("{}={section}", layout::LOOPS_AFTER);
                // Local names let copies live side by side, and few names link fast. The
                // compiler's thunks are shared.
                let argv = [
                    "objcopy",
                    "--wildcard",
                    &keep_thunks,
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
                if let Err(log) = tool.scratch_dir.run(&argv)? {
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
                loops: x86::loop_alignment(tool.compiler.family, opt),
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
        let is_32_bit = tool.recipe.harness_cflags.iter().any(|flag| flag == x86::FLAG_32_BIT);
        let mut inputs = vec![harness.to_owned()];
        let mut paddings = Vec::new();
        for layout in layouts {
            let padding =
                tool.scratch_dir.write("padding", ".o", layout.padding_object(is_32_bit))?;
            inputs.push(padding.clone());
            inputs.extend(self.objects[usize::from(layout.loops_first)].iter().cloned());
            paddings.push(padding);
        }
        let linked = tool.link(&inputs)?;
        for padding in paddings.iter() {
            tool.scratch_dir.remove(padding);
        }
        Ok(linked.map(|(name, _)| Executable {
            name,
            entries: (layouts.len() * self.slots.len()) as u32,
        }))
    }
}
