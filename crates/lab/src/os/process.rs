//! Starts every child process, with limits and a clean environment, and leaves none running.

use crate::os::{clock, reaper};
use crate::{Doing, Error, Result};
use model::units::Bytes;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::{Mode, OFlags};
use rustix::process::{self as os, Pid, Resource, Rlimit, Signal};
use rustix::time::{
    Itimerspec, TimerfdClockId, TimerfdFlags, TimerfdTimerFlags, timerfd_create, timerfd_settime,
};
use std::ffi::OsStr;
use std::io::{self, Read};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::Path;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

/// Asks running work to stop. Clones share one flag.
#[derive(Clone, Debug, Default)]
pub struct Cancel {
    flag: Arc<AtomicBool>,
    parent: Option<Arc<Cancel>>,
}

impl Cancel {
    pub fn cancel(&self) {
        self.flag.store(true, Ordering::Relaxed);
    }

    /// A flag that is cancelled with this one, and can also be cancelled alone.
    pub fn child(&self) -> Self {
        Self { flag: Arc::default(), parent: Some(Arc::new(self.clone())) }
    }

    pub fn check(&self) -> Result<()> {
        if self.flag.load(Ordering::Relaxed) {
            Err(Error::Cancelled)
        } else {
            self.parent.as_deref().map_or(Ok(()), Self::check)
        }
    }
}

/// How long a wait goes without looking at the cancel flag.
pub(crate) const ATTENTION: Duration = Duration::from_millis(100);

#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// `None` for sanitized programs, which reserve terabytes that they never touch.
    pub memory: Option<Bytes>,
    /// The largest file that it may write.
    pub file: Bytes,
    pub stack: Option<Bytes>,
    /// Where it runs, if not on the cores of the thread that starts it.
    pub cores: Option<rustix::thread::CpuSet>,
}

impl Limits {
    pub const TOOL: Self =
        Self { memory: Some(Bytes(8 << 30)), file: Bytes(2 << 30), stack: None, cores: None };
}

/// What tools need to find their parts. Flags in the environment, such as `CFLAGS`, and secrets
/// stay behind.
fn is_passed_on(name: &OsStr) -> bool {
    name.to_str().is_some_and(|name| {
        ["PATH", "HOME", "LD_LIBRARY_PATH", "PKG_CONFIG_PATH", "XDG_CACHE_HOME"].contains(&name)
            || name.starts_with("CCACHE_")
    })
}

/// The stack that a child can be given, which the hard limit may hold below the wanted size.
pub fn stack_available(wanted: Bytes) -> Bytes {
    os::getrlimit(Resource::Stack).maximum.map_or(wanted, |most| Bytes(most).min(wanted))
}

/// Prepares a child that runs in `folder` and keeps its temporary files there.
pub(crate) fn command(argv: &[impl AsRef<OsStr>], folder: &Path, limits: Limits) -> Command {
    #[expect(clippy::disallowed_methods, reason = "all children are started here")]
    let mut command = Command::new(&argv[0]);
    command.args(&argv[1..]).current_dir(folder).process_group(0).env_clear();
    command.envs(std::env::vars_os().filter(|(name, _)| is_passed_on(name)));
    command.env("LC_ALL", "C").env("TMPDIR", folder);
    // SAFETY: `apply_limits` makes plain system calls, and neither allocates nor takes a lock.
    unsafe { command.pre_exec(move || apply_limits(&limits)) };
    command
}

/// Runs in the child, between `fork` and `exec`.
fn apply_limits(limits: &Limits) -> io::Result<()> {
    os::set_parent_process_death_signal(Some(Signal::KILL))?;
    if let Some(cores) = &limits.cores {
        rustix::thread::sched_setaffinity(None, cores)?;
    }
    let sizes = [
        (Resource::Core, Some(Bytes(0))),
        (Resource::Data, limits.memory),
        (Resource::Fsize, Some(limits.file)),
        (Resource::Stack, limits.stack),
    ];
    for (resource, size) in sizes {
        let Some(Bytes(size)) = size else { continue };
        let size = Some(os::getrlimit(resource).maximum.map_or(size, |most| most.min(size)));
        os::setrlimit(resource, Rlimit { current: size, maximum: size })?;
    }
    Ok(())
}

/// For code that is measured. What it starts can be found even after leaving its process group,
/// and when memory runs out the kernel ends it before coalmine.
pub(crate) fn confine_measured(command: &mut Command) {
    command.env(reaper::MARK, &*reaper::OWNER);
    // SAFETY: `mark_as_measured` makes plain system calls, and neither allocates nor takes a lock.
    unsafe { command.pre_exec(mark_as_measured) };
}

/// Runs in the child, between `fork` and `exec`.
fn mark_as_measured() -> io::Result<()> {
    os::set_child_subreaper(Some(os::getpid()))?;
    let score = rustix::fs::open(c"/proc/self/oom_score_adj", OFlags::WRONLY, Mode::empty());
    // Some sandboxes forbid this. The kernel may then end coalmine first when memory runs out.
    let _ = score.and_then(|score| rustix::io::write(score, b"1000"));
    Ok(())
}

/// Each is stopped before its children are listed, so that none can slip away.
fn kill_with_descendants(process: Pid) {
    let _ = os::kill_process(process, Signal::STOP);
    let threads = std::fs::read_dir(format!("/proc/{}/task", process.as_raw_nonzero()));
    for thread in threads.into_iter().flatten().flatten() {
        let children = std::fs::read_to_string(thread.path().join("children")).unwrap_or_default();
        for child in children.split_whitespace().filter_map(|id| Pid::from_raw(id.parse().ok()?)) {
            kill_with_descendants(child);
        }
    }
    let _ = os::kill_process(process, Signal::KILL);
}

/// A child and all that it starts. Dropping it kills them.
pub(crate) struct Group {
    pub child: Child,
    ended: bool,
}

impl Group {
    pub fn spawn(mut command: Command) -> io::Result<Self> {
        let group = Self { child: command.spawn()?, ended: false };
        reaper::add(group.child.id())?;
        Ok(group)
    }

    pub fn has_exited(&self) -> io::Result<bool> {
        if self.ended {
            return Ok(true);
        }
        // Not reaped yet, so that its id cannot go to another process before the group is killed.
        let options =
            os::WaitIdOptions::EXITED | os::WaitIdOptions::NOHANG | os::WaitIdOptions::NOWAIT;
        Ok(os::waitid(os::WaitId::Pid(Pid::from_child(&self.child)), options)?.is_some())
    }

    pub fn has_stopped_or_exited(&self) -> io::Result<bool> {
        let options = os::WaitIdOptions::STOPPED | os::WaitIdOptions::EXITED;
        let options = options | os::WaitIdOptions::NOHANG | os::WaitIdOptions::NOWAIT;
        Ok(os::waitid(os::WaitId::Pid(Pid::from_child(&self.child)), options)?.is_some())
    }

    /// Waits until the child has stopped itself, or has exited.
    pub fn await_stop(&self) -> io::Result<()> {
        let options =
            os::WaitIdOptions::STOPPED | os::WaitIdOptions::EXITED | os::WaitIdOptions::NOWAIT;
        let child = Pid::from_child(&self.child);
        Ok(rustix::io::retry_on_intr(|| os::waitid(os::WaitId::Pid(child), options)).map(drop)?)
    }

    /// Gives the child until `deadline` to exit, then kills the group. `None` if it had not exited.
    pub fn finish(&mut self, deadline: Instant, cancel: &Cancel) -> Result<Option<ExitStatus>> {
        let mut pause = Duration::from_micros(50);
        while !self.has_exited().doing("wait for a child")? {
            cancel.check()?;
            if clock::now() > deadline {
                return self.kill().map(|_| None).doing("stop a child");
            }
            std::thread::sleep(pause);
            pause = (pause * 2).min(ATTENTION);
        }
        self.kill().map(Some).doing("wait for a child")
    }

    fn kill(&mut self) -> io::Result<ExitStatus> {
        let is_running = !self.has_exited().unwrap_or(true);
        if !std::mem::replace(&mut self.ended, true) {
            if is_running {
                kill_with_descendants(Pid::from_child(&self.child));
            }
            let _ = os::kill_process_group(Pid::from_child(&self.child), Signal::KILL);
            let _ = reaper::remove(self.child.id());
        }
        self.child.wait()
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        let _ = self.kill();
    }
}

/// Waits for children's output, and wakes now and then to look at the time and the cancel flag.
///
/// It has one periodic timer. A timeout on each wait would set a timer for each turn, which was
/// measured to raise a canary's overhead by over a point in a virtual machine.
pub(crate) struct Waiter(OwnedFd);

impl Waiter {
    pub fn new() -> Result<Self> {
        let period = Timespec::try_from(ATTENTION).expect("a short time");
        let periodic = Itimerspec { it_interval: period, it_value: period };
        let timer = timerfd_create(TimerfdClockId::Monotonic, TimerfdFlags::CLOEXEC)
            .doing("make a timer")?;
        timerfd_settime(&timer, TimerfdTimerFlags::empty(), &periodic).doing("set a timer")?;
        Ok(Self(timer))
    }

    /// False if the deadline came before there was something to read.
    pub fn readable(&self, source: &impl AsFd, deadline: Instant, cancel: &Cancel) -> Result<bool> {
        loop {
            cancel.check()?;
            let mut both =
                [PollFd::new(source, PollFlags::IN), PollFd::new(&self.0, PollFlags::IN)];
            rustix::io::retry_on_intr(|| poll(&mut both, None)).doing("wait for a child")?;
            if !both[0].revents().is_empty() {
                return Ok(true);
            }
            rustix::io::read(&self.0, &mut [0; 8]).doing("read a timer")?;
            if clock::now() >= deadline {
                return Ok(false);
            }
        }
    }
}

/// Output past this is read and thrown away.
const MOST_OUTPUT: usize = 64 << 10;

#[derive(Debug)]
pub struct Finished {
    /// Standard output and standard error together.
    pub output: String,
    /// How it failed, if it did.
    pub failure: Option<String>,
    /// `None` if it ran out of time.
    pub status: Option<ExitStatus>,
}

/// Runs a tool to its end.
pub fn run(
    argv: &[impl AsRef<OsStr>],
    folder: &Path,
    wall: Duration,
    cancel: &Cancel,
) -> Result<Finished> {
    to_its_end(command(argv, folder, Limits::TOOL), wall, cancel)
}

pub(crate) fn to_its_end(command: Command, wall: Duration, cancel: &Cancel) -> Result<Finished> {
    keeping(MOST_OUTPUT, command, wall, cancel)
}

/// Output past `most` bytes is dropped.
pub(crate) fn keeping(
    most: usize,
    mut command: Command,
    wall: Duration,
    cancel: &Cancel,
) -> Result<Finished> {
    let starting = format!("run {}", command.get_program().display());
    let (mut reader, writer) = io::pipe().doing(&starting)?;

    command.stdin(Stdio::null()).stdout(writer.try_clone().doing(&starting)?).stderr(writer);
    let mut group = Group::spawn(command).doing(&starting)?;
    let deadline = clock::now() + wall;
    let mut output = Vec::new();
    let mut block = [0; 8192];
    let waiter = Waiter::new()?;
    while clock::now() < deadline {
        // Something that the tool left running may hold the pipe open after it has gone.
        let has_exited = group.has_exited().doing(&starting)?;
        if waiter.readable(&reader, clock::now(), cancel)? {
            match reader.read(&mut block).doing(&starting)? {
                0 => break,
                read => output.extend(block[..read].iter().take(most - output.len())),
            }
        } else if has_exited {
            break;
        }
    }
    let status = group.finish(deadline, cancel)?;
    let failure = match status {
        Some(status) if status.success() => None,
        Some(status) => Some(describe(status)),
        None => Some(format!("did not finish in {} s", wall.as_secs())),
    };
    Ok(Finished { output: String::from_utf8_lossy(&output).into_owned(), failure, status })
}

pub(crate) fn describe(status: ExitStatus) -> String {
    match (status.code(), status.signal()) {
        (Some(code), _) => format!("exited with status {code}"),
        _ => format!("was killed by {status}").replace("signal: ", "signal "),
    }
}
