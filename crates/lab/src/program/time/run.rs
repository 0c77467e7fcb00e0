//! One run of a benchmark: its preparation, its server and the command, and the undoing of its writes.

use crate::harness::launch::Launch;
use crate::os::cache;
use crate::os::cores::Cores;
use crate::program::build::copy::BuiltCopy;
use crate::program::procfs::{self, Mapping};
use crate::program::shell::{Oversight, Running, Shell, ShellCommand, StillClock, Tracing, Tried};
use crate::program::time::judge::{Judge, Ran, Report, Served, modified};
use crate::program::time::lost_time::LostTime;
use crate::program::time::server::Port;
use crate::{Doing, Result};
use model::subject::program::{Benchmark, Server};
use model::subject::reader::Reader;
use model::sweep::habits::Habits;
use model::sweep::runs::Failure;
use model::sweep::variant::Status;
use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::Duration;
use timing::eligibility::needs_still_clock;

/// A server has so many seconds to listen.
const START_SECONDS: f64 = 30.0;
/// One that is still at work so long after that is taken never to rest.
const WARM_UP: Duration = Duration::from_secs(10);

pub struct BenchmarkRun<'a> {
    pub shell: &'a Shell,
    pub copy: &'a BuiltCopy,
    pub benchmark: &'a Benchmark,
    pub command: &'a str,
    pub environment: Vec<(&'static str, OsString)>,
    /// It applies to the server if there is one, and else to the command.
    pub launch: Launch,
    /// Those of its build, which tell what a trap may be.
    pub cflags: &'a [String],
    pub habits: Habits,
    pub cores: Cores,
    pub tracing: Tracing,
    /// Its `TMPDIR`, which is emptied after it.
    pub scratch: Option<&'a Path>,
}

pub struct Started<'a> {
    run: BenchmarkRun<'a>,
    // Fields are dropped in order, and a process that waits for the clock cannot end.
    clock: Option<StillClock>,
    pub running: Running,
    server: Option<Serving>,
    report: Option<Report>,
    lost_time: Option<Mutex<LostTime>>,
}

struct Serving {
    running: Running,
    is_at_rest: bool,
    /// Once it has been asked to end: whether it had done so already.
    has_died: Option<bool>,
    _port: Port,
}

impl Serving {
    /// Asks it to end, and gives whether it had done so unasked.
    fn stop(&mut self) -> bool {
        *self.has_died.get_or_insert_with(|| {
            let has_died = self.running.has_ended();
            self.running.stop();
            has_died
        })
    }
}

impl<'a> BenchmarkRun<'a> {
    pub fn run(self) -> Result<Tried<Ran>> {
        match self.start(false)? {
            Ok(started) => started.finish(),
            Err(failure) => Ok(Err(failure)),
        }
    }

    /// A process can have only one tracer, so a launcher that is one is left out.
    pub fn traced(self, tracing: Tracing) -> Self {
        Self { tracing, launch: self.launch.without_tracer(), ..self }
    }

    /// A command that `is_held` does not begin until it is resumed.
    pub fn start(mut self, is_held: bool) -> Result<Tried<Started<'a>>> {
        let clock = (is_held && needs_still_clock(self.benchmark, &self.habits)).then(|| {
            StillClock::new(self.shell.scratch_dir.folder(), self.benchmark.read.is_some())
        });
        let mut clock = clock.transpose()?;
        let mut lost_time = None;
        if is_held && self.habits.fills_cores {
            match (self.habits.cpus.unwrap_or(1), &mut clock) {
                (1, Some(clock)) => clock.skip_lost_time(),
                (cpus, _) => lost_time = Some(Mutex::new(LostTime::new(cpus))),
            }
        }
        let (stdin, server) = match self.get_ready(clock.as_ref())? {
            Ok(ready) => ready,
            Err(failure) => return self.undo().map(|_| Err(failure)),
        };
        let launch = if server.is_some() { Launch::default() } else { self.launch.clone() };
        if let (Some(server), true) = (&server, is_held) {
            server.running.pause();
        }
        // Giving way would change how soon threads, or a client and its server, wake each other.
        let gives_way = is_held && !self.habits.is_timed_by_wall;
        let request = ShellCommand {
            stdin,
            launch,
            is_held,
            gives_way,
            clock: clock.as_ref(),
            cores: self.parted_cores().0,
            ..self.request(self.command)
        };
        let report = self.benchmark.read.as_ref().and_then(Reader::file).map(|name| {
            let path = self.path_of(name);
            // Some tools refuse to write over it.
            if !self.copy.is_user_folder() && path.starts_with(&self.copy.tree) {
                let _ = std::fs::remove_file(&path);
            }
            (path.clone(), modified(&path))
        });
        let oversight =
            Oversight { idle_processes: Some(self.habits.idle_processes), tracing: self.tracing };
        let running = self.shell.start(request, oversight)?;
        if let Some(clock) = &clock {
            clock.stop();
        }
        Ok(Ok(Started { run: self, running, server, clock, report, lost_time }))
    }

    /// Undoes the run's writes. Returns the paths that it had changed in its copy.
    fn undo(&self) -> Result<BTreeMap<PathBuf, u64>> {
        if let Some(scratch) = self.scratch
            && !scratch.read_dir().is_ok_and(|mut entries| entries.next().is_none())
        {
            cache::remove(scratch)?;
            std::fs::create_dir(scratch).doing("make a temporary folder")?;
        }
        self.copy.undo_run(&self.habits.writes)
    }

    /// Runs `prepare`, opens the standard input and starts the server.
    fn get_ready(
        &mut self,
        clock: Option<&StillClock>,
    ) -> Result<Tried<(Option<File>, Option<Serving>)>> {
        let benchmark = self.benchmark;
        if let Some(prepare) = &benchmark.prepare
            && let Some(failure) = self.shell.run(self.request(prepare))?.failure("`prepare`")
        {
            return Ok(Err(failure));
        }
        let stdin = match benchmark.stdin.as_ref().map(|name| self.open_stdin(name)).transpose() {
            Ok(stdin) => stdin,
            Err(failure) => return Ok(Err(failure)),
        };
        match &benchmark.server {
            Some(server) => Ok(self.serve(server, clock)?.map(|serving| (stdin, Some(serving)))),
            None => Ok(Ok((stdin, None))),
        }
    }

    fn open_stdin(&self, name: &str) -> Tried<File> {
        File::open(self.path_of(name)).map_err(|error| {
            let why = format!("`stdin` names the file {name}, which cannot be read: {error}");
            Failure::new(Status::Crashed, why)
        })
    }

    fn judge(&self) -> Judge<'a> {
        let Self { shell, copy, benchmark, command, cflags, .. } = *self;
        Judge { shell, copy, benchmark, command, cflags }
    }

    /// Our own path for a file that the benchmark names.
    fn path_of(&self, name: &str) -> PathBuf {
        self.shell.outside_name(&self.copy.tree.join(name), &self.copy.tree)
    }

    /// Those of the command, and those of its server.
    fn parted_cores(&self) -> (Option<Cores>, Option<Cores>) {
        let parts = self.habits.client_cpus.and_then(|count| self.cores.split(count));
        let [client, server] = parts.unwrap_or_else(|| [self.cores.clone(), self.cores.clone()]);
        (Some(client), Some(server))
    }

    fn request(&self, command: &'a str) -> ShellCommand<'a> {
        let mut request = self.copy.command(command, self.benchmark.timeout);
        for (name, value) in &self.environment {
            request.set(name, value);
        }
        if let Some(scratch) = self.scratch {
            request.set("TMPDIR", scratch);
        }
        ShellCommand { cores: Some(self.cores.clone()), ..request }
    }

    /// Starts a server, and waits until it takes connections and has come to rest.
    fn serve(&mut self, server: &'a Server, clock: Option<&StillClock>) -> Result<Tried<Serving>> {
        let port = match Port::take(server.port)? {
            Ok(port) => port,
            Err(failure) => return Ok(Err(failure)),
        };
        self.environment.push(("PORT", port.0.to_string().into()));
        let cancel = &self.shell.scratch_dir.cancel;
        let patience = self.benchmark.timeout.min(START_SECONDS);
        let request = ShellCommand {
            launch: self.launch.clone(),
            clock,
            cores: self.parted_cores().1,
            ..self.request(&server.command)
        };
        let oversight = Oversight { idle_processes: None, tracing: self.tracing };
        let mut running = self.shell.start(request, oversight)?;
        if let Err((status, event)) = port.await_server(&running, patience, cancel)? {
            running.stop();
            let ended = running.finish(cancel)?;
            let failure = ended.blame(status, &format!("the server {event}"));
            return Ok(Err(self.judge().crash(&ended)?.unwrap_or(failure)));
        }
        let patience = if self.habits.server_spins { Duration::ZERO } else { WARM_UP };
        let is_at_rest = running.mark_start_of_work(patience, cancel)?;
        Ok(Ok(Serving { running, is_at_rest, has_died: None, _port: port }))
    }
}

impl Started<'_> {
    /// Its server if it has one, and its command.
    pub fn groups(&self) -> impl Iterator<Item = &Running> {
        self.server.iter().map(|server| &server.running).chain([&self.running])
    }

    /// A suite prints as it goes from one figure to the next, so its lines tell how far it has come.
    pub fn stage(&self) -> usize {
        let is_suite = self.run.benchmark.read.is_some() && self.server.is_none();
        if is_suite { self.running.lines() } else { 0 }
    }

    /// Whether it has a server, and no process of that has mapped a file of its copy.
    pub fn has_foreign_server(&self) -> bool {
        let BenchmarkRun { shell, copy, .. } = self.run;
        self.server.as_ref().is_some_and(|server| {
            let processes = procfs::processes(server.running.id().as_raw_pid());
            let mut files = processes.iter().flat_map(|process| Mapping::all_of(process)).flatten();
            !files.any(|mapping| {
                shell.outside_name(&mapping.file, &copy.tree).starts_with(&copy.tree)
            })
        })
    }

    pub fn cores(&self) -> &Cores {
        &self.run.cores
    }

    /// The clock stops last and goes on first, so that no work is done while it stands still.
    pub fn pause(&self) {
        for group in self.groups() {
            group.pause();
        }
        if let Some(clock) = &self.clock {
            clock.stop();
        }
        self.with_lost_time(LostTime::end_turn);
    }

    fn with_lost_time(&self, change: impl FnOnce(&mut LostTime)) {
        if let Some(lost_time) = &self.lost_time {
            change(&mut lost_time.lock().expect("nothing panics with the lock"));
        }
    }

    /// For a run that is paused, so that the time which this takes counts in no figure.
    pub fn list_threads(&self) {
        if self.run.habits.has_threads || self.lost_time.is_some() {
            let threads = self.groups().flat_map(Running::list_threads).collect();
            self.with_lost_time(|lost_time| lost_time.watch(threads));
        }
    }

    pub fn resume(&self) {
        self.with_lost_time(LostTime::start_turn);
        if let Some(clock) = &self.clock {
            clock.go_on();
        }
        for group in self.groups() {
            group.resume();
        }
    }

    /// Once its command has ended, its server must not work on in the turns of others.
    pub fn pause_server(&self) {
        if let Some(server) = &self.server {
            server.running.pause();
        }
    }

    /// It gets no more turns. A server may be slow to end, so all of a round's are asked before any is awaited.
    pub fn leave_turns(&mut self) {
        self.running.give_up();
        if let Some(clock) = &self.clock {
            clock.go_on();
        }
        if let Some(server) = &mut self.server {
            server.stop();
        }
    }

    pub fn finish(self) -> Result<Tried<Ran>> {
        let Self { run, running, server, clock, report, lost_time } = self;
        if let Some(clock) = &clock {
            clock.go_on();
        }
        let cancel = &run.shell.scratch_dir.cancel;
        let mut ended = running.finish(cancel)?;
        if let Some(lost_time) = lost_time {
            let lost_time = lost_time.into_inner().expect("nothing panics with the lock");
            ended.usage.wall_ns = lost_time.deducted(ended.usage.wall_ns, ended.usage.cpu_ns);
        }
        let mut served = None;
        if let Some(mut server) = server {
            let has_died = server.stop();
            let Serving { running, is_at_rest, _port, .. } = server;
            served = Some(Served { ended: running.finish(cancel)?, has_died, is_at_rest });
        }
        let ran = run.judge().run(ended, served, report)?;
        let written = run.undo()?;
        Ok(ran.map(|ran| Ran { written, ..ran }))
    }
}
