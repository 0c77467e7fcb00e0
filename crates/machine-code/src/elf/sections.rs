//! Finds machine code by its address in a linked file.

use object::{Object, ObjectSection, SectionKind};

/// The prefix of the sections of code that the compiler expects never to run.
pub const COLD: &str = ".text.unlikely";

/// The bytes from an address to the end of its section of code.
pub fn code_at<'a>(file: &object::File<'a>, address: u64) -> Option<&'a [u8]> {
    let mut code = file.sections().filter(|section| section.kind() == SectionKind::Text);
    let section = code.find(|section| {
        address.checked_sub(section.address()).is_some_and(|offset| offset < section.size())
    })?;
    section.data().ok()?.get((address - section.address()) as usize..)
}
