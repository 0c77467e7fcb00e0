//! Captures one of a command's output streams, without slowing the command down.

use crate::os::cores::Cores;
use std::io::{self, PipeWriter, Read};
use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;
use twox_hash::XxHash3_128;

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

/// The end that the command writes to, and what arrives once every writer has closed it.
pub fn open(cores: Cores) -> io::Result<(PipeWriter, Receiver<Stream>)> {
    let (mut pipe, end) = io::pipe()?;
    let is_enlarged = rustix::pipe::fcntl_setpipe_size(&pipe, PIPE_BYTES).is_ok();
    let (sender, receiver) = channel();
    std::thread::spawn(move || {
        cores.leave_timing_core();
        // This hash is quicker than the pipe itself.
        let mut digest = XxHash3_128::new();
        let mut kept = Vec::new();
        let mut block = vec![0; BLOCK_BYTES];
        while let Ok(read @ 1..) = pipe.read(&mut block) {
            digest.write(&block[..read]);
            kept.extend_from_slice(&block[..read]);
            if kept.len() > 2 * KEPT {
                kept.drain(..kept.len() - KEPT);
            }
            if is_enlarged && read < BLOCK_BYTES / 4 {
                std::thread::sleep(PAUSE);
            }
        }
        sender.send(Stream {
            text: String::from_utf8_lossy(&kept).into_owned(),
            digest: format!("{:x}", digest.finish_128()),
        })
    });
    Ok((end, receiver))
}
