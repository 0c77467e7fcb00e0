//! A command while it runs, and what it did.

use crate::os::process::{ATTENTION, Cancel, Group};
use crate::os::{clock, disk, process};
use crate::program::procfs::Thread;
use crate::program::shell::accounts::{Accounts, Report};
use crate::program::shell::stream::{Captured, Stream};
use crate::{Doing, Result};
use model::sweep::runs::{Failure, Usage};
use model::sweep::variant::Status;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Pid, Signal, getpgid, kill_process, kill_process_group};
use std::fs::File;
use std::io::{self, PipeReader, Read, Seek};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

/// How long the stopwatch may take to clear up.
const GRACE: Duration = Duration::from_secs(3);

/// The stopwatch exits with this if it cannot protect the user's folder.
const NOT_CONFINED: i32 = 3;

pub struct Running {
    group: Group,
    /// The stopwatch writes to this when it has nothing else left to do.
    report: PipeReader,
    /// The stopwatch records here how each process ended.
    records: File,
    /// The lock only lets other threads watch the command.
    streams: Mutex<[Receiver<Captured>; 2]>,
    lines: Arc<AtomicUsize>,
    /// All but the main threads, each after its process, as they were last listed.
    threads: Mutex<Vec<(Pid, Pid)>>,
    seconds: f64,
    deadline: Instant,
}

pub struct Ended {
    pub usage: Usage,
    pub accounts: Accounts,
    pub stdout: Stream,
    pub stderr: Stream,
    /// `None` unless it exited by itself.
    pub exit_code: Option<i32>,
    /// If it failed: the status, and what happened, in words that follow the command's name.
    failure: Option<(Status, String)>,
}

impl Running {
    pub(super) fn new(
        group: Group,
        report: PipeReader,
        records: File,
        streams: [Receiver<Captured>; 2],
        lines: Arc<AtomicUsize>,
        seconds: f64,
    ) -> Self {
        let deadline = clock::now() + Duration::from_secs_f64(seconds);
        let (streams, threads) = (Mutex::new(streams), Mutex::default());
        Self { group, report, records, streams, lines, threads, seconds, deadline }
    }

    /// The lines that it has printed so far, on either stream.
    pub fn lines(&self) -> usize {
        self.lines.load(Ordering::Relaxed)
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

    /// Moves the deadline to now.
    pub fn give_up(&mut self) {
        self.deadline = clock::now();
    }

    /// Stops all its processes and threads.
    pub fn pause(&self) {
        let _ = kill_process_group(self.id(), Signal::STOP);
        // The kernel gives a process's signal to its main thread, and the others would work on until
        // that one gets a core.
        for &(process, thread) in self.threads.lock().expect("nothing panics with the lock").iter()
        {
            // Only the group is resumed.
            if getpgid(Some(process)) == Ok(self.id()) {
                let [process, thread] = [process, thread].map(Pid::as_raw_pid);
                // SAFETY: sending a signal touches no memory.
                unsafe { libc::syscall(libc::SYS_tgkill, process, thread, libc::SIGSTOP) };
            }
        }
    }

    /// Finds the threads for [`Self::pause`]. It takes too long to be done for every turn.
    pub fn list_threads(&self) -> Vec<Thread> {
        let all = Thread::all_below(self.id().as_raw_pid());
        let ids = all.iter().filter_map(Thread::ids);
        *self.threads.lock().expect("nothing panics with the lock") =
            ids.filter(|(process, thread)| process != thread).collect();
        all
    }

    pub fn resume(&self) {
        let _ = kill_process_group(self.id(), Signal::CONT);
    }

    /// For a server. Waits until it is at rest, for at most `patience`, and counts its work from
    /// then on. Returns whether it came to rest.
    pub fn mark_start_of_work(&self, patience: Duration, cancel: &Cancel) -> Result<bool> {
        let start = clock::now();
        let _ = kill_process(self.id(), Signal::USR1);
        let mut is_at_rest = true;
        while !self.group.has_stopped_or_exited().doing("wait for a server")? {
            cancel.check()?;
            std::thread::sleep(Duration::from_micros(300));
            if clock::now() > start + patience {
                let _ = kill_process(self.id(), Signal::USR1);
                is_at_rest = false;
            }
        }
        self.resume();
        Ok(is_at_rest)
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
        let stopwatch_status = self.group.finish(self.deadline, cancel)?;
        let deadline = clock::now() + GRACE;
        let [stdout, stderr] = self.streams.get_mut().expect("it is never locked");
        let (stdout, stderr) = (receive(stdout, deadline), receive(stderr, deadline));
        if stopwatch_status.and_then(|status| status.code()) == Some(NOT_CONFINED) {
            let why = io::Error::other(stderr.text.trim().to_owned());
            return Err(why).doing("protect the source's folder (resume to try another way)");
        }
        let report = self.read_report().doing("read what a command did")?;
        let failure = self.failure(report.as_ref(), is_late);
        if failure.is_some() {
            disk::rule_out(&format!("{}{}", stdout.text, stderr.text))?;
        }
        let exit_code = report.as_ref().and_then(|report| report.status?.code());
        let (usage, accounts) =
            report.map(|report| (report.usage, report.accounts)).unwrap_or_default();
        Ok(Ended { exit_code, usage, accounts, stdout, stderr, failure })
    }

    fn read_report(&mut self) -> io::Result<Option<Report>> {
        let mut records = Vec::new();
        self.records.rewind()?;
        self.records.read_to_end(&mut records)?;
        Ok(Report::read(&io::read_to_string(&self.report)?, &String::from_utf8_lossy(&records)))
    }

    fn failure(&self, report: Option<&Report>, is_late: bool) -> Option<(Status, String)> {
        if is_late {
            let mut event = format!("did not finish in {} s", self.seconds);
            if let Some(left) = report.and_then(|report| report.accounts.left.first()) {
                event += &format!(", as `{}` was still at work in the background", left.name);
            }
            return Some((Status::TimedOut, event));
        }
        let event = match report.map(|report| report.status) {
            None => "killed the process that timed it".to_owned(),
            Some(None) => "was stopped by a signal".to_owned(),
            Some(Some(status)) if status.success() => return None,
            Some(Some(status)) => process::describe(status),
        };
        Some((Status::Crashed, event))
    }
}

/// Waits for a stream to be closed. It counts as empty if that has not happened by the deadline.
fn receive(stream: &Receiver<Captured>, deadline: Instant) -> Stream {
    loop {
        match stream.recv_timeout(ATTENTION) {
            Err(RecvTimeoutError::Timeout) if clock::now() < deadline => {}
            received => return received.unwrap_or_default().into(),
        }
    }
}

impl Drop for Running {
    /// Gives the stopwatch time to exit, as only it can kill processes that left the process group.
    fn drop(&mut self) {
        self.stop();
        let _ = self.group.finish(self.deadline, &Cancel::default());
    }
}

impl Ended {
    /// How it failed, if it did, with the end of its log. `what` names the command.
    pub fn failure(&self, what: &str) -> Option<Failure> {
        let (status, event) = self.failure.as_ref()?;
        Some(self.blame(*status, &format!("{what} {event}")))
    }

    /// A failure that gives `reason`, followed by the end of the command's output.
    pub fn blame(&self, status: Status, reason: &str) -> Failure {
        const LINES: usize = 20;
        const WIDTH: usize = 200;
        // Figures may be on either stream, and a complaint is mostly on the second.
        let (out, err) = (self.stdout.text.trim(), self.stderr.text.trim());
        let log = match status {
            Status::WrongOutput => &format!("{out}\n{err}"),
            _ if err.is_empty() => out,
            _ => err,
        };

        let mut lines: Vec<String> = log
            .split(['\n', '\r'])
            .rev()
            .filter(|line| !line.trim().is_empty())
            .take(LINES)
            .map(|line| line.chars().filter(|c| !c.is_control()).take(WIDTH).collect())
            .collect();
        lines.push(reason.to_owned());
        lines.reverse();
        Failure::new(status, lines.join("\n"))
    }
}
