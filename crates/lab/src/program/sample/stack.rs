//! Walks up the stack of a stopped thread, only as far as it is asked to.

use crate::program::code::{Binary, Body};
use crate::program::procfs::Position;
use crate::program::sample::places::{Files, Located, Places, Process};

/// What the toolchain links into the program: start-up code, stubs, and any static library of its own.
const RUNTIME: &str = "the linked-in runtime";
const DEEPEST: usize = 40;
/// Where the unwind tables do not help, this many bytes of the stack are searched for a return address.
const SEARCHED: usize = 8 << 10;

pub enum Frame<'a> {
    /// In a body of the program's own, at this address. In all but the first frame that is a return address.
    Own(&'a Binary, &'a Body, u64),
    /// In the file of this name.
    Outside(String),
}

pub struct Walk<'a, 'b> {
    places: &'b Places<'a>,
    files: &'b mut Files,
    process: &'b mut Process,
    /// The last frame that was given, or else the one to start with.
    address: u64,
    stack_pointer: u64,
    located: Option<Located<'a>>,
    depth: usize,
}

impl<'a, 'b> Walk<'a, 'b> {
    pub fn new(
        places: &'b Places<'a>,
        files: &'b mut Files,
        process: &'b mut Process,
        position: &Position,
    ) -> Self {
        let Position { address, stack_pointer, .. } = *position;
        process.refresh_if_stale();
        Self { places, files, process, address, stack_pointer, located: None, depth: 0 }
    }

    /// Goes on to the caller of the frame that was given last.
    fn unwind(&mut self, located: Located<'a>) -> Option<()> {
        let (frame_bytes, word) = match &located {
            Located::Body(binary, _, address) => {
                (binary.unwinder.frame_bytes(*address), binary.unwinder.word)
            }
            Located::Stub(binary) => (None, binary.unwinder.word),
            Located::ExternalFile(file, address) => {
                (file.unwinder.frame_bytes(*address), file.unwinder.word.max(4))
            }
        };
        let slot = match frame_bytes {
            Some(bytes) => (self.stack_pointer + bytes).checked_sub(word)?,
            None => self.search(word as usize)?,
        };
        let mut bytes = [0; 8];
        self.process.read(slot, &mut bytes[..word as usize]);
        self.address = u64::from_le_bytes(bytes);
        self.stack_pointer = slot + word;
        Some(())
    }

    /// The nearest place on the stack that holds the address after one of the program's calls.
    fn search(&mut self, word: usize) -> Option<u64> {
        let mut stack = vec![0; SEARCHED];
        let length = self.process.read(self.stack_pointer, &mut stack);
        for (index, bytes) in stack[..length].chunks_exact(word).enumerate() {
            let address =
                bytes.iter().rev().fold(0, |address, byte| address << 8 | u64::from(*byte));
            if let Some(Located::Body(_, body, call)) =
                self.places.locate(self.process, address.wrapping_sub(1), self.files)
                && body.call_before(call + 1).is_some()
            {
                return Some(self.stack_pointer + (index * word) as u64);
            }
        }
        None
    }
}

impl<'a> Iterator for Walk<'a, '_> {
    type Item = Frame<'a>;

    fn next(&mut self) -> Option<Frame<'a>> {
        if self.depth >= DEEPEST {
            return None;
        }
        if self.depth > 0 {
            let located = self.located.take()?;
            self.unwind(located)?;
        }
        // A call may be a function's last instruction, so a return address is looked up by the byte before it.
        let back = u64::from(self.depth > 0);
        let address = self.address.checked_sub(back)?;
        self.depth += 1;
        self.located = self.places.locate(self.process, address, self.files).or_else(|| {
            self.process.refresh();
            self.places.locate(self.process, address, self.files)
        });
        Some(match self.located.as_ref()? {
            Located::Body(binary, body, address) if body.is_own => {
                Frame::Own(binary, body, address + back)
            }
            Located::Body(..) | Located::Stub(_) => Frame::Outside(RUNTIME.to_owned()),
            Located::ExternalFile(file, _) => Frame::Outside(file.name.clone()),
        })
    }
}
