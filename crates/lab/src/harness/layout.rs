//! Draws placements of code and data, and makes the padding objects that bring them about.

use fastrand::Rng;
use machine_code::x86::{self, LINE};
use object::{FileFlags, SectionFlags, SectionKind, elf};

const PAGE: u64 = model::units::PAGE.0;

/// The section that `runtime/prelude.h` puts timing loops in. The linker places it after `.text`.
pub const LOOPS_AFTER: &str = "coalmine_loops";
/// A section that the linker places before `.text`, as it does a program's `main`.
pub const LOOPS_BEFORE: &str = ".text.startup";

/// The padding in front of one copy of a chunk's code, in bytes past a cache line's start.
#[derive(Clone, Copy, Debug, Default)]
pub struct Layout {
    pub subjects: u64,
    pub loops: u64,
    pub data: u64,
    pub loops_first: bool,
}

/// The steps in which code may be placed.
#[derive(Clone, Copy, Debug)]
pub struct Alignment {
    pub subjects: u64,
    pub loops: u64,
}

/// One pass: its layouts cover the offsets in a cache line evenly, for subjects and for loops.
pub fn pass(layouts: usize, alignment: Alignment, rng: &mut Rng) -> Vec<Layout> {
    let subjects = offsets(layouts, alignment.subjects, rng);
    let loops = offsets(layouts, alignment.loops, rng);
    let mut order: Vec<bool> = (0..layouts).map(|index| index % 2 == 0).collect();
    rng.shuffle(&mut order);
    (0..layouts)
        .map(|index| Layout {
            subjects: subjects[index] + LINE * rng.u64(..PAGE / LINE),
            loops: loops[index] + LINE * rng.u64(..PAGE / LINE),
            data: rng.u64(..PAGE),
            loops_first: order[index],
        })
        .collect()
}

/// How far down a page to move the stack, in the steps that the ABI allows.
pub fn stack_offset(rng: &mut Rng) -> u32 {
    16 * rng.u32(..PAGE as u32 / 16)
}

/// Moves the layouts' subjects so that they take each offset in a cache line in turn.
pub fn at_each_offset(mut layouts: Vec<Layout>, alignment: u64) -> Vec<Layout> {
    let offsets = (0..LINE).step_by(alignment as usize).cycle();
    for (layout, offset) in layouts.iter_mut().zip(offsets) {
        layout.subjects = layout.subjects / LINE * LINE + offset;
    }
    layouts
}

/// Evenly spaced from a random start, so that each is uniform over what the alignment allows.
fn offsets(count: usize, alignment: u64, rng: &mut Rng) -> Vec<u64> {
    let start = rng.u64(..LINE);
    let mut offsets: Vec<u64> = (0..count as u64)
        .map(|index| (start + index * LINE / count as u64) % LINE / alignment * alignment)
        .collect();
    rng.shuffle(&mut offsets);
    offsets
}

impl Layout {
    pub fn padding_object(&self, is_32_bit: bool) -> Vec<u8> {
        let mut object = x86::empty_object(is_32_bit);
        object.flags = FileFlags::Elf { os_abi: elf::ELFOSABI_GNU, abi_version: 0, e_flags: 0 };
        let loops = if self.loops_first { LOOPS_BEFORE } else { LOOPS_AFTER };
        let sections = [
            (".text", SectionKind::Text, elf::SHF_EXECINSTR, self.subjects),
            (loops, SectionKind::Text, elf::SHF_EXECINSTR, self.loops),
            (".rodata", SectionKind::ReadOnlyData, 0, self.data),
            (".data", SectionKind::Data, elf::SHF_WRITE, self.data),
            (".bss", SectionKind::UninitializedData, elf::SHF_WRITE, self.data),
        ];
        for (name, kind, access, size) in sections {
            let id = object.add_section(Vec::new(), name.into(), kind);
            let section = object.section_mut(id);
            // Retained, or --gc-sections would remove the padding and leave one layout.
            section.flags = SectionFlags::Elf {
                sh_flags: (elf::SHF_ALLOC | elf::SHF_GNU_RETAIN | access).into(),
            };
            match kind {
                SectionKind::UninitializedData => drop(section.append_bss(size, LINE)),
                _ => section.set_data(vec![x86::TRAP; size as usize], LINE),
            }
        }
        // An object without these notes would take the non-executable stack and CET from the rest.
        object.add_section(Vec::new(), b".note.GNU-stack".into(), SectionKind::Other);
        x86::allow_cet(&mut object);
        object.write().expect("the sections are well formed")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn in_line(alignment: u64) -> Vec<u64> {
        let layouts = pass(8, Alignment { subjects: alignment, loops: 1 }, &mut Rng::with_seed(1));
        let mut offsets: Vec<u64> = layouts.iter().map(|layout| layout.subjects % LINE).collect();
        offsets.sort();
        offsets
    }

    #[test]
    fn a_pass_covers_a_cache_line_evenly_in_the_steps_that_alignment_allows() {
        assert_eq!(in_line(16), [0, 0, 16, 16, 32, 32, 48, 48]);
        assert!(in_line(1).windows(2).all(|pair| pair[1] - pair[0] == 8));
        assert_eq!(in_line(128), [0; 8]);
    }
}
