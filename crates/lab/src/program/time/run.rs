//! One run of a benchmark: its preparation, its server and the command, and the undoing of its writes.

use crate::harness::launch::Launch;
use crate::os::{cache, clock};
use crate::program::build::copy::BuiltCopy;
use crate::program::shell::{Oversight, Running, Shell, ShellCommand, Tracing, Tried};
use crate::program::time::judge::{Judge, Ran, Report, Served, modified};
use crate::{Doing, Result};
use model::subject::program::{Benchmark, Server};
use model::subject::reader::Reader;
use model::sweep::habits::Habits;
use model::sweep::runs::Failure;
use model::sweep::variant::Status;
use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::File;
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::time::Duration;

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
    pub tracing: Tracing,
    /// Its `TMPDIR`, which is emptied after it.
    pub scratch: Option<&'a Path>,
}

pub struct Started<'a> {
    run: BenchmarkRun<'a>,
    pub running: Running,
    pub server: Option<Running>,
    report: Option<Report>,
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
        let (stdin, server) = match self.get_ready()? {
            Ok(ready) => ready,
            Err(failure) => return self.undo().map(|_| Err(failure)),
        };
        let launch = if server.is_some() { Launch::default() } else { self.launch.clone() };
        let request = ShellCommand { stdin, launch, is_held, ..self.request(self.command) };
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
        Ok(Ok(Started { run: self, running, server, report }))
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
    fn get_ready(&mut self) -> Result<Tried<(Option<File>, Option<Running>)>> {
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
            Some(server) => Ok(self.serve(server)?.map(|running| (stdin, Some(running)))),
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

    fn request(&self, command: &'a str) -> ShellCommand<'a> {
        let mut request = self.copy.command(command, self.benchmark.timeout);
        for (name, value) in &self.environment {
            request.set(name, value);
        }
        if let Some(scratch) = self.scratch {
            request.set("TMPDIR", scratch);
        }
        ShellCommand { cpus: Some(self.benchmark.cpus), ..request }
    }

    /// Starts a server, and waits until it takes connections.
    fn serve(&mut self, server: &'a Server) -> Result<Tried<Running>> {
        // The benchmark must not load another program that already listens on the port.
        let port = match TcpListener::bind((Ipv4Addr::LOCALHOST, server.port.unwrap_or(0))) {
            Ok(free) => free.local_addr().doing("find a free port")?.port(),
            Err(error) => {
                return Ok(Err(Failure::new(
                    Status::Crashed,
                    format!(
                        "the server cannot have its port: {error}; leave `port` out and use $PORT"
                    ),
                )));
            }
        };
        self.environment.push(("PORT", port.to_string().into()));
        let cancel = &self.shell.scratch_dir.cancel;
        let patience = self.benchmark.timeout.min(30.0);
        let request = ShellCommand {
            seconds: patience + self.benchmark.timeout + 1.0,
            launch: self.launch.clone(),
            ..self.request(&server.command)
        };
        let oversight = Oversight { idle_processes: None, tracing: self.tracing };
        let mut running = self.shell.start(request, oversight)?;
        let deadline = clock::now() + Duration::from_secs_f64(patience);
        while TcpStream::connect((Ipv4Addr::LOCALHOST, port)).is_err() {
            cancel.check()?;
            let (status, event) = match (running.has_ended(), clock::now() > deadline) {
                (true, _) => (
                    Status::Crashed,
                    "ended before it listened; it must stay in the foreground".to_owned(),
                ),
                (_, true) => (
                    Status::TimedOut,
                    format!("did not listen on 127.0.0.1:{port} within {patience} s"),
                ),
                _ => {
                    std::thread::sleep(Duration::from_millis(2));
                    continue;
                }
            };
            running.stop();
            let ended = running.finish(cancel)?;
            let failure = ended.blame(status, &format!("the server {event}"));
            return Ok(Err(self.judge().crash(&ended)?.unwrap_or(failure)));
        }
        Ok(Ok(running))
    }
}

impl Started<'_> {
    pub fn finish(self) -> Result<Tried<Ran>> {
        let Self { run, running, server, report } = self;
        let cancel = &run.shell.scratch_dir.cancel;
        let ended = running.finish(cancel)?;
        let mut served = None;
        if let Some(mut server) = server {
            let has_died = server.has_ended();
            server.stop();
            served = Some(Served { ended: server.finish(cancel)?, has_died });
        }
        let ran = run.judge().run(ended, served, report)?;
        let written = run.undo()?;
        Ok(ran.map(|ran| Ran { written, ..ran }))
    }
}
