//! Goes from one frame of a stopped thread to its caller's, by the unwind tables.

use gimli::{
    BaseAddresses, CfaRule, EhFrame, LittleEndian, RegisterRule, UnwindContext, UnwindSection,
    X86_64,
};
use object::{Object, ObjectSection};

const WORD: u64 = 8;

#[derive(Clone, Copy, Debug, Default)]
pub struct Registers {
    pub instruction: u64,
    pub stack: u64,
    pub frame: u64,
}

impl Registers {
    /// `address` is where the instruction lies in `file`, and `read` gives a word of the stack.
    /// The caller's instruction is the last byte of its call. `None` for 32-bit code.
    pub fn of_caller(
        self,
        file: &object::File<'_>,
        address: u64,
        read: impl Fn(u64) -> Option<u64>,
    ) -> Option<Self> {
        if !file.is_64() {
            return None;
        }
        let section = file.section_by_name(".eh_frame")?;
        let table = EhFrame::new(section.data().ok()?, LittleEndian);
        let bases = BaseAddresses::default().set_eh_frame(section.address());
        let mut context = UnwindContext::new();
        let row = table
            .unwind_info_for_address(&bases, &mut context, address, EhFrame::cie_from_offset)
            .ok()?;
        let stack = match *row.cfa() {
            CfaRule::RegisterAndOffset { register: X86_64::RSP, offset } => {
                self.stack.wrapping_add_signed(offset)
            }
            CfaRule::RegisterAndOffset { register: X86_64::RBP, offset } => {
                self.frame.wrapping_add_signed(offset)
            }
            _ => return None,
        };
        let frame = match row.register(X86_64::RBP) {
            RegisterRule::Offset(offset) => read(stack.wrapping_add_signed(offset))?,
            _ => self.frame,
        };
        let instruction = read(stack.wrapping_sub(WORD))?.wrapping_sub(1);
        Some(Self { instruction, stack, frame })
    }
}
