//! Captures one of a command's output streams, without slowing the command down.

use crate::os::cores::Cores;
use model::digest::StreamDigest;
use std::io::{self, PipeWriter, Read};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;

/// At least this many bytes are kept from the end of each stream.
const KEPT: usize = 4 << 20;
/// A small pipe would make the benchmark wait for us.
const PIPE_BYTES: usize = 1 << 20;
const BLOCK_BYTES: usize = 64 << 10;
/// Waking a reader costs the writer microseconds, so after a small read the reader sleeps for this long.
const PAUSE: Duration = Duration::from_micros(200);

#[derive(Default)]
pub struct Stream {
    pub text: String,
    pub digest: String,
}

/// A stream as it was read. Making text of it must wait until no rival needs the core.
#[derive(Default)]
pub struct Captured {
    kept: Vec<u8>,
    digest: String,
}

impl From<Captured> for Stream {
    fn from(Captured { kept, digest }: Captured) -> Self {
        Self { text: String::from_utf8_lossy(&kept).into_owned(), digest }
    }
}

/// The end that the command writes to, and what arrives once every writer has closed it. Lines
/// are added to `lines` as they come.
pub fn open(cores: Cores, lines: Arc<AtomicUsize>) -> io::Result<(PipeWriter, Receiver<Captured>)> {
    let (mut pipe, end) = io::pipe()?;
    let is_enlarged = rustix::pipe::fcntl_setpipe_size(&pipe, PIPE_BYTES).is_ok();
    let (sender, receiver) = channel();
    std::thread::spawn(move || {
        cores.leave_timing_core();
        let mut digest = StreamDigest::default();
        let mut kept = Vec::new();
        let mut block = vec![0; BLOCK_BYTES];
        while let Ok(read @ 1..) = pipe.read(&mut block) {
            lines.fetch_add(digest.add(&block[..read]), Ordering::Relaxed);
            kept.extend_from_slice(&block[..read]);
            if kept.len() > 2 * KEPT {
                kept.drain(..kept.len() - KEPT);
            }
            if is_enlarged && read < BLOCK_BYTES / 4 {
                std::thread::sleep(PAUSE);
            }
        }
        sender.send(Captured { kept, digest: digest.finish() })
    });
    Ok((end, receiver))
}
