//! Starts a command under the stopwatch.

use crate::harness::launch::Launch;
use crate::os::cores::Cores;
use crate::os::lease::Lease;
use crate::os::process::{Group, Limits};
use crate::os::scratch_dir::ScratchDir;
use crate::os::{cores, process};
use crate::program::shell::guard::Guard;
use crate::program::shell::running::{Ended, Running};
use crate::program::shell::still_clock::{self, StillClock};
use crate::program::shell::{stream, words};
use crate::runtime::{self, piece};
use crate::toolchain::helper::Helper;
use crate::{Doing, Result};
use model::units::Bytes;
use rustix::fs::{MemfdFlags, memfd_create};
use rustix::io::{FdFlags, fcntl_setfd};
use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::Arc;

pub const STOPWATCH: Helper = Helper {
    name: "stopwatch",
    sources: &[
        piece!("stopwatch/", "stopwatch.h"),
        piece!("stopwatch/", "main.c"),
        piece!("stopwatch/", "accounts.c"),
        piece!("stopwatch/", "confine.c"),
        piece!("stopwatch/", "descendants.c"),
        piece!("stopwatch/", "trace.c"),
        still_clock::HEADER,
        runtime::x86::REGISTERS,
    ],
    flags: &[],
};

/// Builds the stopwatch, unless the cache has it.
pub fn build_stopwatch() -> Result<()> {
    STOPWATCH.path().map(drop)
}

/// LeakSanitizer traces its own process, which fails if that is traced already. An abort shows the
/// tracer where a sanitizer stopped the program.
const SANITIZERS_WHEN_TRACED: &str = "detect_leaks=0:abort_on_error=1";

pub struct Shell {
    /// The lease's scratch folder.
    pub scratch_dir: Arc<ScratchDir>,
    stopwatch: PathBuf,
    guard: Option<Guard>,
    pub lease: Lease,
}

/// How closely the processes of a command are followed.
#[derive(Clone, Copy, Default)]
pub struct Oversight {
    /// With `Some(n)`, the processes that the command leaves behind are waited for, until at most
    /// `n` sleeping ones remain. With `None` they are killed at once.
    pub idle_processes: Option<usize>,
    pub tracing: Tracing,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Tracing {
    #[default]
    Off,
    On,
    /// As `On`, and the stopwatch also steals half of the command's CPU time.
    Stealing,
}

pub struct ShellCommand<'a> {
    pub command: &'a str,
    pub folder: &'a Path,
    pub environment: Vec<(OsString, OsString)>,
    pub seconds: f64,
    /// It is pinned to those that they time on.
    pub cores: Option<Cores>,
    pub stdin: Option<File>,
    pub launch: Launch,
    /// It does not begin until it is resumed.
    pub is_held: bool,
    /// Whether it leaves the core to the thread that gives turns, even when it has just woken.
    pub gives_way: bool,
    pub clock: Option<&'a StillClock>,
}

impl ShellCommand<'_> {
    pub fn set(&mut self, name: &str, value: impl Into<OsString>) {
        self.environment.push((name.into(), value.into()));
    }
}

impl Shell {
    pub fn new(lease: Lease) -> Result<Self> {
        let scratch_dir = lease.scratch_dir.clone();
        Ok(Self { scratch_dir, stopwatch: STOPWATCH.path()?, guard: None, lease })
    }

    /// Keeps all later commands from changing a folder. Each must run at the top of a copy of it.
    pub fn guard(&mut self, folder: &Path, database: &Path) -> Result<()> {
        self.guard = Some(Guard::new(folder, database, &self.stopwatch, &self.scratch_dir)?);
        Ok(())
    }

    /// Fails if the guarded folder has changed, where the kernel could not prevent that.
    pub fn check_guarded(&self) -> Result<()> {
        self.guard.as_ref().map_or(Ok(()), Guard::check)
    }

    /// The user's folder, if commands find their copy in its place.
    pub fn covered(&self) -> Option<&Path> {
        self.guard.as_ref()?.covered()
    }

    /// Translates a path as a command in `copy` sees it to the path that coalmine sees.
    pub fn outside_name(&self, path: &Path, copy: &Path) -> PathBuf {
        match self.covered().and_then(|folder| path.strip_prefix(folder).ok()) {
            Some(inner) => copy.join(inner),
            None => path.to_owned(),
        }
    }

    pub fn start(&self, request: ShellCommand<'_>, oversight: Oversight) -> Result<Running> {
        self.spawn(request, oversight).doing("start a command")
    }

    pub fn run(&self, request: ShellCommand<'_>) -> Result<Ended> {
        self.start(request, Oversight::default())?.finish(&self.scratch_dir.cancel)
    }

    fn options(&self, request: &ShellCommand<'_>, oversight: Oversight) -> Vec<OsString> {
        let mut options = self.guard.as_ref().map(Guard::options).unwrap_or_default();
        if request.is_held {
            options.push("-h".into());
        }
        if let Some(library) = request.clock.and_then(|clock| clock.library.as_ref()) {
            options.extend(["-p".into(), library.into()]);
        }
        if let Some(idle) = oversight.idle_processes {
            options.push(format!("-w{idle}").into());
        }
        match oversight.tracing {
            Tracing::Off => {}
            Tracing::On => options.push("-t".into()),
            Tracing::Stealing => options.push("-ts".into()),
        }
        options
    }

    fn spawn(&self, request: ShellCommand<'_>, oversight: Oversight) -> io::Result<Running> {
        let (report, report_end) = io::pipe()?;
        let records = File::from(memfd_create("accounts", MemfdFlags::CLOEXEC)?);
        let inherited = [OwnedFd::from(report_end), records.try_clone()?.into()];
        let mut argv = vec![OsString::from(&self.stopwatch)];
        argv.extend(self.options(&request, oversight));
        argv.extend(inherited.iter().map(|file| file.as_raw_fd().to_string().into()));
        argv.extend(request.launch.prefix());
        argv.extend(words::argv(request.command).into_iter().map(OsString::from));
        let limits = Limits {
            memory: None,
            file: Bytes(16 << 30),
            stack: None,
            cores: request.cores.as_ref().map(Cores::for_timing),
        };
        let mut command = process::command(&argv, request.folder, limits);
        command.env("TMPDIR", self.scratch_dir.folder()).envs(request.environment);
        command.env("PWD", request.folder);
        match request.clock {
            Some(clock) => command.env(still_clock::VARIABLE, clock.path()),
            None => command.env_remove(still_clock::VARIABLE),
        };
        process::confine_measured(&mut command);
        request.launch.apply(&mut command, None);
        if oversight.tracing != Tracing::Off {
            command.env("LSAN_OPTIONS", SANITIZERS_WHEN_TRACED);
        }
        // SAFETY: this makes plain system calls, and neither allocates nor takes a lock.
        unsafe {
            command.pre_exec(move || {
                Ok(inherited.iter().try_for_each(|file| fcntl_setfd(file, FdFlags::empty()))?)
            })
        };
        if request.gives_way {
            // SAFETY: this too only makes plain system calls.
            unsafe { command.pre_exec(cores::give_way) };
        }

        let cores = request.cores.as_ref().unwrap_or(&self.lease.cores);
        let lines = Arc::default();
        let (out_end, out) = stream::open(cores.clone(), Arc::clone(&lines))?;
        let (err_end, err) = stream::open(cores.clone(), Arc::clone(&lines))?;
        command.stdin(request.stdin.map_or(Stdio::null(), Stdio::from));

        command.stdout(out_end).stderr(err_end);
        let group = Group::spawn(command)?;
        if request.is_held {
            group.await_stop()?;
        }
        Ok(Running::new(group, report, records, [out, err], lines, request.seconds))
    }
}
