//! Finds a function's return address from its stack pointer, by the unwind tables.

use gimli::{
    BaseAddresses, CfaRule, CieOrFde, EhFrame, EhFrameOffset, LittleEndian, UnwindContext,
    UnwindSection, X86, X86_64,
};
use object::{Object, ObjectSection};

#[derive(Default)]
pub struct Unwinder {
    table: Vec<u8>,
    bases: BaseAddresses,
    /// The size of an address.
    pub word: u64,
    /// The first address of each entry, with its offset in the table, in order.
    entries: Vec<(u64, usize)>,
}

impl Unwinder {
    pub fn of(file: &object::File<'_>) -> Self {
        let section = file.section_by_name(".eh_frame");
        let mut unwinder = Self {
            table: section
                .as_ref()
                .and_then(|section| section.data().ok())
                .unwrap_or_default()
                .to_vec(),
            bases: BaseAddresses::default()
                .set_eh_frame(section.map_or(0, |section| section.address())),
            word: if file.is_64() { 8 } else { 4 },
            entries: Vec::new(),
        };
        let table = unwinder.section();
        let mut all = table.entries(&unwinder.bases);
        let mut entries = Vec::new();
        while let Ok(Some(entry)) = all.next() {
            if let CieOrFde::Fde(partial) = entry
                && let Ok(function) = partial.parse(EhFrame::cie_from_offset)
            {
                entries.push((function.initial_address(), function.offset()));
            }
        }
        entries.sort();
        unwinder.entries = entries;
        unwinder
    }

    fn section(&self) -> EhFrame<gimli::EndianSlice<'_, LittleEndian>> {
        let mut table = EhFrame::new(&self.table, LittleEndian);
        table.set_address_size(self.word as u8);
        table
    }

    /// How far above the stack pointer the caller's is at an instruction. The return address lies
    /// just below that. `None` if it takes another register to tell.
    pub fn frame_bytes(&self, address: u64) -> Option<u64> {
        let (_, offset) = self.entries
            [self.entries.partition_point(|(start, _)| *start <= address).checked_sub(1)?];
        let table = self.section();
        let function = table
            .fde_from_offset(&self.bases, EhFrameOffset(offset), EhFrame::cie_from_offset)
            .ok()?;
        let mut context = UnwindContext::new();
        let row =
            function.unwind_info_for_address(&table, &self.bases, &mut context, address).ok()?;
        let stack_pointer = if self.word == 8 { X86_64::RSP } else { X86::ESP };
        match *row.cfa() {
            CfaRule::RegisterAndOffset { register, offset } if register == stack_pointer => {
                offset.try_into().ok()
            }
            _ => None,
        }
    }
}

/// Where a register points in a function's body, from its caller's stack pointer, if it points into the frame.
pub fn frame_register(register: gimli::Register, stack_pointer: i64) -> Option<i64> {
    match register {
        X86_64::RSP => Some(stack_pointer),
        X86_64::RBP => Some(-16),
        _ => None,
    }
}
