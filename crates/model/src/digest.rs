//! A quick hash, which tells files and outputs apart.
//!
//! It must not be inlined into `lab`, which is compiled without optimisation.

use twox_hash::XxHash3_128;

#[inline(never)]
pub fn digest(bytes: &[u8]) -> String {
    format!("{:032x}", XxHash3_128::oneshot(bytes))
}

/// The digest of a stream so far.
#[derive(Default)]
pub struct StreamDigest(XxHash3_128);

impl StreamDigest {
    /// Gives the number of lines that end in these bytes.
    #[inline(never)]
    pub fn add(&mut self, bytes: &[u8]) -> usize {
        self.0.write(bytes);
        memchr::memchr_iter(b'\n', bytes).count()
    }

    pub fn finish(&self) -> String {
        format!("{:x}", self.0.finish_128())
    }
}
