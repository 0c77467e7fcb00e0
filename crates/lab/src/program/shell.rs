//! Runs a program's shell commands under `runtime/stopwatch.c`, and takes in what they print.

use crate::harness::launch::Launch;
use crate::os::process::{ATTENTION, Cancel, Group, Limits};
use crate::os::workshop::Workshop;
use crate::os::{cores, process};
use crate::runtime::piece;
use crate::toolchain::helper::Helper;
use crate::{Doing, Result};
use model::sweep::runs::{Failure, Usage};
use model::sweep::variant::Status;
use model::units::Bytes;
use rustix::process::{Pid, Signal, kill_process};
use sha2::{Digest, Sha256};
use std::fs::File;
use std::io::{self, PipeReader, Read};
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{ExitStatus, Stdio};
use std::sync::mpsc::{Receiver, RecvTimeoutError, channel};
use std::time::{Duration, Instant};

pub const STOPWATCH: Helper =
    Helper { name: "stopwatch", sources: &[piece!("", "stopwatch.c")], flags: &[] };

/// So much of the end of each stream is kept.
const KEPT: usize = 4 << 20;
/// How long the stopwatch may take to clear up.
const GRACE: Duration = Duration::from_secs(3);

/// What a variant gave, or how it failed.
pub type Tried<T> = std::result::Result<T, Failure>;

pub struct Shell {
    pub workshop: Workshop,
    stopwatch: PathBuf,
}

pub struct ShellCommand<'a> {
    pub command: &'a str,
    pub folder: &'a Path,
    pub environment: Vec<(&'static str, String)>,
    pub seconds: f64,
    /// Pins it to so many cores.
    pub cpus: Option<usize>,
    pub stdin: Option<File>,
    pub launch: Launch,
}

pub struct Running {
    group: Group,
    report: PathBuf,
    streams: [Receiver<Stream>; 2],
    seconds: f64,
    deadline: Instant,
}

#[derive(Default)]
pub struct Stream {
    pub text: String,
    pub digest: String,
}

pub struct Ended {
    pub usage: Usage,
    pub stdout: Stream,
    pub stderr: Stream,
    /// The status that it earns, and what it did.
    failure: Option<(Status, String)>,
}

impl Shell {
    pub fn new(workshop: Workshop) -> Result<Self> {
        Ok(Self { workshop, stopwatch: STOPWATCH.path()? })
    }

    pub fn start(&self, order: ShellCommand<'_>) -> Result<Running> {
        let report = self.workshop.path(&self.workshop.name("report", ""));
        let seconds = order.seconds.to_string();
        let timing = [self.stopwatch.clone().into(), report.clone().into(), seconds.into()];
        let argv: Vec<_> = timing
            .into_iter()
            .chain(order.launch.prefix())
            .chain(["/bin/sh", "-c", order.command].map(Into::into))
            .collect();
        let limits = Limits {
            memory: None,
            file: Bytes(16 << 30),
            stack: None,
            cores: order.cpus.map(cores::for_timing),
        };
        let mut command = process::command(&argv, order.folder, limits);
        command.env("TMPDIR", self.workshop.folder()).envs(order.environment);
        order.launch.apply(&mut command, None);
        let start = || {
            let (out, out_end) = io::pipe()?;
            let (err, err_end) = io::pipe()?;
            // A small pipe would make the benchmark wait for us.
            let _ = rustix::pipe::fcntl_setpipe_size(&out, 1 << 20);
            command
                .stdin(order.stdin.map_or(Stdio::null(), Stdio::from))
                .stdout(out_end)
                .stderr(err_end);
            io::Result::Ok(([out, err].map(drain), Group::spawn(command)?))
        };
        let (streams, group) = start().doing("start a command")?;
        let deadline = Instant::now() + Duration::from_secs_f64(order.seconds) + GRACE;
        Ok(Running { group, report, streams, seconds: order.seconds, deadline })
    }

    pub fn run(&self, order: ShellCommand<'_>) -> Result<Ended> {
        self.start(order)?.finish(&self.workshop.cancel)
    }
}

fn drain(mut pipe: PipeReader) -> Receiver<Stream> {
    let (sender, receiver) = channel();
    std::thread::spawn(move || {
        let mut digest = Sha256::new();
        let mut kept = Vec::new();
        let mut block = vec![0; 1 << 16];
        while let Ok(read @ 1..) = pipe.read(&mut block) {
            digest.update(&block[..read]);
            kept.extend_from_slice(&block[..read]);
            if kept.len() > 2 * KEPT {
                kept.drain(..kept.len() - KEPT);
            }
        }
        sender.send(Stream {
            text: String::from_utf8_lossy(&kept).into_owned(),
            digest: format!("{:.24x}", digest.finalize()),
        })
    });
    receiver
}

impl Running {
    pub fn has_ended(&self) -> bool {
        self.group.has_exited().unwrap_or(true)
    }

    /// Asks the command to end, and gives it a second before it is killed.
    pub fn stop(&mut self) {
        if !self.has_ended() {
            let _ = kill_process(Pid::from_child(&self.group.child), Signal::TERM);
        }
        self.deadline = Instant::now() + GRACE;
    }

    pub fn finish(mut self, cancel: &Cancel) -> Result<Ended> {
        let receive = |stream: &Receiver<Stream>| loop {
            cancel.check()?;
            match stream.recv_timeout(ATTENTION) {
                Err(RecvTimeoutError::Timeout) if Instant::now() < self.deadline => {}
                received => return Result::Ok(received.unwrap_or_default()),
            }
        };
        let stdout = receive(&self.streams[0])?;
        let stderr = receive(&self.streams[1])?;
        self.group.finish(self.deadline, cancel)?;
        if [&stdout, &stderr].iter().any(|stream| stream.text.contains("No space left on device")) {
            return Err(io::ErrorKind::StorageFull)
                .doing("run a command (set COALMINE_CACHE and TMPDIR to use another disk)");
        }
        let report = std::fs::read_to_string(&self.report).unwrap_or_default();
        let _ = std::fs::remove_file(&self.report);
        let numbers: Vec<i64> =
            report.split_whitespace().filter_map(|word| word.parse().ok()).collect();
        let [ending, status, wall, cpu, peak, instructions] = numbers[..] else {
            let failure = Some((Status::Crashed, "killed the process that timed it".to_owned()));
            return Ok(Ended { usage: Usage::default(), stdout, stderr, failure });
        };
        let failure = match (ending, status) {
            (0, 0) => None,
            (0, status) => {
                Some((Status::Crashed, process::describe(ExitStatus::from_raw(status as i32))))
            }
            (1, _) => Some((Status::TimedOut, format!("did not finish in {} s", self.seconds))),
            _ => Some((Status::Crashed, "was stopped by a signal".to_owned())),
        };
        let usage = Usage {
            wall_ns: wall as f64,
            cpu_ns: cpu as f64,
            peak_bytes: peak as f64,
            instructions: (instructions > 0).then_some(instructions as f64),
        };
        Ok(Ended { usage, stdout, stderr, failure })
    }
}

impl Drop for Running {
    /// The stopwatch also ends what has left the process group, so it gets the chance to.
    fn drop(&mut self) {
        self.stop();
        let _ = self.group.finish(self.deadline, &Cancel::default());
    }
}

impl Ended {
    /// How it failed, if it did, with the end of its log. `what` names the command.
    pub fn failure(&self, what: &str) -> Option<Failure> {
        let (status, deed) = self.failure.as_ref()?;
        Some(self.blame(*status, &format!("{what} {deed}")))
    }

    pub fn blame(&self, status: Status, reason: &str) -> Failure {
        const LINES: usize = 20;
        const WIDTH: usize = 200;
        let log =
            if self.stderr.text.trim().is_empty() { &self.stdout.text } else { &self.stderr.text };
        let clean =
            |line: &str| line.chars().filter(|c| !c.is_control()).take(WIDTH).collect::<String>();
        let mut lines: Vec<String> = log
            .lines()
            .rev()
            .filter(|line| !line.trim().is_empty())
            .take(LINES)
            .map(clean)
            .collect();
        lines.push(reason.to_owned());
        lines.reverse();
        Failure::new(status, lines.join("\n"))
    }
}
