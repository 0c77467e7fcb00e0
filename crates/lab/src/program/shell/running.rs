//! A command while it runs, and what it did.

use crate::os::process::{ATTENTION, Cancel, Group};
use crate::os::{cache, clock, process};
use crate::program::shell::stream::Stream;
use crate::{Doing, Result};
use model::sweep::runs::{Failure, Usage};
use model::sweep::variant::Status;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Pid, Signal, kill_process, kill_process_group};
use std::io::{self, PipeReader};
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::sync::Mutex;
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

/// How long the stopwatch may take to clear up.
const GRACE: Duration = Duration::from_secs(3);

pub struct Running {
    group: Group,
    /// The stopwatch writes to this when it has nothing else left to do.
    report: PipeReader,
    /// The lock only lets other threads watch the command.
    streams: Mutex<[Receiver<Stream>; 2]>,
    seconds: f64,
    deadline: Instant,
}

pub struct Ended {
    pub usage: Usage,
    pub stdout: Stream,
    pub stderr: Stream,
    /// `None` unless it exited by itself.
    pub exit_code: Option<i32>,
    /// The status that it earns, and what it did.
    failure: Option<(Status, String)>,
}

impl Running {
    pub(super) fn new(
        group: Group,
        report: PipeReader,
        streams: [Receiver<Stream>; 2],
        seconds: f64,
    ) -> Self {
        let deadline = clock::now() + Duration::from_secs_f64(seconds);
        Self { group, report, streams: Mutex::new(streams), seconds, deadline }
    }

    /// The stopwatch's process, which is also the command's process group.
    pub fn id(&self) -> Pid {
        Pid::from_child(&self.group.child)
    }

    pub fn ends_within(&self, time: Duration) -> bool {
        let time = Timespec::try_from(time).expect("a short time");
        poll(&mut [PollFd::new(&self.report, PollFlags::IN)], Some(&time))
            .is_ok_and(|ready| ready > 0)
    }

    pub fn has_ended(&self) -> bool {
        self.ends_within(Duration::ZERO)
    }

    pub fn is_late(&self) -> bool {
        clock::now() >= self.deadline
    }

    /// Makes it late now.
    pub fn give_up(&mut self) {
        self.deadline = clock::now();
    }

    /// Stops all its processes and threads.
    pub fn pause(&self) {
        let _ = kill_process_group(self.id(), Signal::STOP);
    }

    pub fn resume(&self) {
        let _ = kill_process_group(self.id(), Signal::CONT);
    }

    /// Asks the command to end, and gives it a second before it is killed.
    pub fn stop(&mut self) {
        if !self.group.has_exited().unwrap_or(true) {
            let _ = kill_process(self.id(), Signal::TERM);
            self.resume();
        }
        self.deadline = clock::now() + GRACE;
    }

    pub fn finish(mut self, cancel: &Cancel) -> Result<Ended> {
        while !self.is_late() && !self.ends_within(ATTENTION) {
            cancel.check()?;
        }
        let is_late = !self.has_ended();
        self.stop();
        self.group.finish(self.deadline, cancel)?;
        let deadline = clock::now() + GRACE;
        let receive = |stream: &Receiver<Stream>| loop {
            match stream.recv_timeout(ATTENTION) {
                Err(RecvTimeoutError::Timeout) if clock::now() < deadline => {}
                received => return received.unwrap_or_default(),
            }
        };
        let [stdout, stderr] =
            self.streams.get_mut().expect("it is never locked").each_ref().map(receive);
        let report = read_report(&io::read_to_string(&self.report).unwrap_or_default());
        let crashed = |deed: &str| Some((Status::Crashed, deed.to_owned()));
        let failure = match report {
            _ if is_late => {
                Some((Status::TimedOut, format!("did not finish in {} s", self.seconds)))
            }
            None => crashed("killed the process that timed it"),
            Some((_, None)) => crashed("was stopped by a signal"),
            Some((_, Some(status))) if status.success() => None,
            Some((_, Some(status))) => crashed(&process::describe(status)),
        };
        // A full disk is no property of a variant, and must not be stored as one.
        let says_so =
            [&stdout, &stderr].iter().any(|stream| stream.text.contains("No space left on device"));
        if failure.is_some() && says_so && is_disk_full() {
            return Err(io::ErrorKind::StorageFull)
                .doing("run a command (set COALMINE_CACHE and TMPDIR to use another disk)");
        }
        let exit_code = report.and_then(|(_, status)| status?.code()).filter(|_| !is_late);
        Ok(Ended { exit_code, usage: report.unwrap_or_default().0, stdout, stderr, failure })
    }
}

fn is_disk_full() -> bool {
    /// A tool that fails removes its temporary files, which frees some room again.
    const LITTLE: u64 = 256 << 20;
    let folders = cache::root().into_iter().chain([std::env::temp_dir()]);
    let mut disks = folders.filter_map(|folder| rustix::fs::statvfs(folder).ok());
    disks.any(|disk| {
        disk.f_bavail * disk.f_frsize < LITTLE || disk.f_files > 0 && disk.f_favail == 0
    })
}

/// What a run took, and its status unless it was told to stop.
fn read_report(report: &str) -> Option<(Usage, Option<ExitStatus>)> {
    let numbers: Vec<i64> =
        report.split_whitespace().filter_map(|word| word.parse().ok()).collect();
    let [was_stopped, status, wall, cpu, peak, instructions] = numbers[..] else { return None };
    let usage = Usage {
        wall_ns: wall as f64,
        cpu_ns: cpu as f64,
        peak_bytes: peak as f64,
        instructions: (instructions > 0).then_some(instructions as f64),
    };
    Some((usage, (was_stopped == 0).then(|| ExitStatus::from_raw(status as i32))))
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
        // Figures may be on either stream, and a complaint is mostly on the second.
        let [out, err] = [&self.stdout.text, &self.stderr.text].map(|text| text.trim());
        let log = match status {
            Status::WrongOutput => &format!("{out}\n{err}"),
            _ if err.is_empty() => out,
            _ => err,
        };
        let clean =
            |line: &str| line.chars().filter(|c| !c.is_control()).take(WIDTH).collect::<String>();
        let mut lines: Vec<String> = log
            .split(['\n', '\r'])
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
