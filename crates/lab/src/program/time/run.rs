//! One run of a benchmark: its preparation, its server and the command, and the undoing of its writes.

use crate::harness::launch::Launch;
use crate::os::{cache, clock};
use crate::program::build::copy::BuiltCopy;
use crate::program::shell::{Oversight, Running, Shell, ShellCommand, Tracing, Tried};
use crate::program::time::judge::{Judge, Ran, Report, Served, written};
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
        self.start(false)?.map_or_else(|failure| Ok(Err(failure)), Started::finish)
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
        let order = ShellCommand { stdin, launch, is_held, ..self.order(self.command) };
        let report = self.benchmark.read.as_ref().and_then(Reader::file).map(|name| {
            let path = self.path_of(name);
            // Some tools refuse to write over it.
            if !self.copy.is_user_folder() && path.starts_with(&self.copy.tree) {
                let _ = std::fs::remove_file(&path);
            }
            (path.clone(), written(&path))
        });
        let oversight =
            Oversight { idle_processes: Some(self.habits.idle_processes), tracing: self.tracing };
        let running = self.shell.start(order, oversight)?;
        Ok(Ok(Started { run: self, running, server, report }))
    }

    /// Puts its files back as they were before it, and gives those in its copy.
    fn undo(&self) -> Result<BTreeMap<PathBuf, u64>> {
        if let Some(scratch) = self.scratch
            && !scratch.read_dir().is_ok_and(|mut entries| entries.next().is_none())
        {
            cache::remove(scratch)?;
            std::fs::create_dir(scratch).doing("make a temporary folder")?;
        }
        self.copy.undo_run(&self.habits.writes)
    }

    /// Runs `prepare`, and gives its standard input and its server.
    fn get_ready(&mut self) -> Result<Tried<(Option<File>, Option<Running>)>> {
        let benchmark = self.benchmark;
        if let Some(prepare) = &benchmark.prepare
            && let Some(failure) = self.shell.run(self.order(prepare))?.failure("`prepare`")
        {
            return Ok(Err(failure));
        }
        let open = |name: &String| {
            File::open(self.path_of(name)).map_err(|error| {
                Failure::new(
                    Status::Crashed,
                    format!("`stdin` names the file {name}, which cannot be read: {error}"),
                )
            })
        };
        let stdin = match benchmark.stdin.as_ref().map(open).transpose() {
            Ok(stdin) => stdin,
            Err(failure) => return Ok(Err(failure)),
        };
        let server = match benchmark
            .server
            .as_ref()
            .map(|server| self.serve(server))
            .transpose()?
            .transpose()
        {
            Ok(server) => server,
            Err(failure) => return Ok(Err(failure)),
        };
        Ok(Ok((stdin, server)))
    }

    fn judge(&self) -> Judge<'a> {
        let Self { shell, copy, benchmark, command, cflags, .. } = *self;
        Judge { shell, copy, benchmark, command, cflags }
    }

    /// Our own path for a file that the benchmark names.
    fn path_of(&self, name: &str) -> PathBuf {
        self.shell.outside_name(&self.copy.tree.join(name), &self.copy.tree)
    }

    fn order(&self, command: &'a str) -> ShellCommand<'a> {
        let mut order = self.copy.command(command, self.benchmark.timeout);
        self.environment.iter().for_each(|(name, value)| order.set(name, value));
        if let Some(scratch) = self.scratch {
            order.set("TMPDIR", scratch);
        }
        ShellCommand { cpus: Some(self.benchmark.cpus), ..order }
    }

    /// Starts a server, and waits until it takes connections.
    fn serve(&mut self, server: &'a Server) -> Result<Tried<Running>> {
        // Whatever listens there already is not ours to load.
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
        let order = ShellCommand {
            seconds: patience + self.benchmark.timeout + 1.0,
            launch: self.launch.clone(),
            ..self.order(&server.command)
        };
        let oversight = Oversight { idle_processes: None, tracing: self.tracing };
        let mut running = self.shell.start(order, oversight)?;
        let deadline = clock::now() + Duration::from_secs_f64(patience);
        while TcpStream::connect((Ipv4Addr::LOCALHOST, port)).is_err() {
            cancel.check()?;
            let (status, deed) = match (running.has_ended(), clock::now() > deadline) {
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
            let failure = ended.blame(status, &format!("the server {deed}"));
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
