//! One run of a benchmark: its preparation, its server, the command and its figures.

use crate::harness::launch::Launch;
use crate::os::{cache, clock};
use crate::program::build::copy::BuiltCopy;
use crate::program::shell::{
    Accounts, Ended, Oversight, Running, Shell, ShellCommand, Tracing, Tried,
};
use crate::program::time::crash;
use crate::program::time::ends::{self, Ends};
use crate::program::time::figures;
use crate::program::time::figures::{BadOutput, Reading};
use crate::{Doing, Result};
use model::subject::program::{Benchmark, Server};
use model::subject::reader::{Reader, Tool};
use model::sweep::habits::Habits;
use model::sweep::runs::{Failure, Usage};
use model::sweep::variant::Status;
use regex::Regex;
use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs::File;
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::{Duration, SystemTime};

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

/// The file that holds a run's figures, and when that was last written before the run.
type Report = (PathBuf, Option<SystemTime>);

#[derive(Clone, Default)]
pub struct Ran {
    pub usage: Usage,
    pub accounts: Accounts,
    /// What went otherwise than well, though the command succeeded.
    pub unusual_ends: BTreeSet<String>,
    /// The paths in its copy that it changed, and that were put back.
    pub written: Vec<PathBuf>,
    /// A digest of its standard output.
    pub output: String,
    /// Both of its streams, if they are as short as a report.
    pub printed: String,
    /// Whether that output seems to hold timings. It is looked at only where it may vary.
    pub prints_times: bool,
    /// The last line of its standard error.
    pub last_words: String,
    pub readings: Vec<Reading>,
}

impl Ran {
    /// Whether some of its CPU time would be lost without tracing.
    pub fn has_unwaited_work(&self) -> bool {
        /// Less than this share is the rounding of two clocks.
        const LEAST: f64 = 0.01;
        self.accounts.unwaited_ns > LEAST * self.usage.cpu_ns
    }
}

/// A report is short, and anything longer is the program's product.
const LONGEST_REPORT: usize = 64 << 10;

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
            let path = self.copy.tree.join(name);
            // Some tools refuse to write over it.
            if !self.copy.is_users_own() {
                let _ = std::fs::remove_file(&path);
            }
            (path.clone(), written(&path))
        });
        let oversight =
            Oversight { idle_processes: Some(self.habits.idle_processes), tracing: self.tracing };
        let running = self.shell.start(order, oversight)?;
        Ok(Ok(Started { run: self, running, server, report }))
    }

    /// Puts its files back as they were before it, and gives the paths of those in its copy.
    fn undo(&self) -> Result<Vec<PathBuf>> {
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
            File::open(self.copy.tree.join(name)).map_err(|error| {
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

    fn order(&self, command: &'a str) -> ShellCommand<'a> {
        let mut order = self.copy.order(command, self.benchmark.timeout);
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
        let cancel = &self.shell.workshop.cancel;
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
            return Ok(Err(self.crash(&ended)?.unwrap_or(failure)));
        }
        Ok(Ok(running))
    }

    /// A fault of any process fails a run, whatever the command made of it.
    fn crash(&self, ended: &Ended) -> Result<Option<Failure>> {
        let Some(process) = ends::crashed(&ended.accounts) else { return Ok(None) };
        let evidence = crash::Evidence {
            process,
            crash: ended.accounts.crash.as_ref(),
            errors: &ended.stderr.text,
            cflags: self.cflags,
            copy: self.copy,
            shell: self.shell,
        };
        Ok(Some(ended.blame(Status::Crashed, &evidence.describe()?)))
    }

    /// The unusual ends of a command's processes, or the failure that the command hid.
    fn judge_ends(&self, ended: &Ended) -> Tried<BTreeSet<String>> {
        let tree = &self.copy.tree;
        let ends = Ends {
            accounts: &ended.accounts,
            command: self.command,
            is_own: &|executable| self.shell.outside_name(executable, tree).starts_with(tree),
        };
        if let Some(why) = ends.hidden_failure(&ended.stderr.text) {
            return Err(ended.blame(Status::Crashed, &why));
        }
        // Two commands may leave different work undone, while two builds of one leave the same.
        if let Some(name) = ended.accounts.left.first()
            && self.copy.is_users_own()
        {
            let why = format!(
                "the command left `{name}` running in the background, unfinished; have it wait for that, or end it"
            );
            return Err(ended.blame(Status::Unsupported, &why));
        }
        Ok(ends.unusual())
    }
}

impl Started<'_> {
    pub fn finish(self) -> Result<Tried<Ran>> {
        let Self { run, running, server, report } = self;
        let cancel = &run.shell.workshop.cancel;
        let ended = running.finish(cancel)?;
        let mut served = None;
        if let Some(mut server) = server {
            let has_died = server.has_ended();
            server.stop();
            served = Some(Served { ended: server.finish(cancel)?, has_died });
        }
        let ran = run.judge(ended, served, report)?;
        let written = run.undo()?;
        Ok(ran.map(|ran| Ran { written, ..ran }))
    }
}

struct Served {
    ended: Ended,
    /// Whether it ended before it was told to.
    has_died: bool,
}

impl BenchmarkRun<'_> {
    fn judge(
        &self,
        mut ended: Ended,
        served: Option<Served>,
        report: Option<Report>,
    ) -> Result<Tried<Ran>> {
        let benchmark = self.benchmark;
        if let Some(Served { ended: server, has_died }) = &served {
            if let Some(failure) = self.crash(server)? {
                return Ok(Err(failure));
            }
            if *has_died && let Some(failure) = server.failure("the server") {
                return Ok(Err(failure));
            }
            let (usage, servers) = (&mut ended.usage, server.usage);
            usage.cpu_ns += servers.cpu_ns;
            usage.peak_bytes = servers.peak_bytes;
            usage.instructions = usage.instructions.zip(servers.instructions).map(|(a, b)| a + b);
        }
        if let Some(failure) = self.crash(&ended)? {
            return Ok(Err(failure));
        }
        let (usage, out, err) = (ended.usage, &ended.stdout.text, &ended.stderr.text);
        let readings = match &report {
            None => figures::read(benchmark, usage, [out, err]),
            Some((path, before)) => read_report(path, *before)
                .and_then(|text| figures::read(benchmark, usage, [&text, ""])),
        };
        // Catch2's exit code counts the cases that failed.
        let is_explained = benchmark.tool() == Some(Tool::Catch2)
            && ended.exit_code.is_some()
            && readings.iter().flatten().any(|reading| reading.value.is_err());
        let unusual_ends = match ended.failure("the benchmark") {
            _ if is_explained => Ok(BTreeSet::new()),
            Some(failure) => Err(failure),
            None => self.judge_ends(&ended),
        };
        let (mut unusual_ends, readings) = match (unusual_ends, readings) {
            (Ok(unusual_ends), Ok(readings)) => (unusual_ends, readings),
            (Err(failure), _) => return Ok(Err(failure)),
            (_, Err(why)) if benchmark.read.is_none() => {
                return Ok(Err(Failure::new(Status::Unsupported, why.to_string())));
            }
            (_, Err(why)) => return Ok(Err(ended.blame(Status::WrongOutput, &why.to_string()))),
        };
        let mut accounts = ended.accounts;
        if let Some(Served { ended: server, .. }) = served {
            unusual_ends.extend(ends::failures(&server.accounts));
            accounts.add(server.accounts);
        }
        let is_report = out.len() + err.len() < LONGEST_REPORT;
        Ok(Ok(Ran {
            usage,
            accounts,
            unusual_ends,
            written: Vec::new(),
            printed: if is_report { format!("{out}{err}") } else { String::new() },
            prints_times: benchmark.output_may_vary && holds_times(out),
            last_words: err.lines().last().unwrap_or_default().chars().take(200).collect(),
            output: ended.stdout.digest,
            readings,
        }))
    }
}

fn written(file: &Path) -> Option<SystemTime> {
    file.metadata().and_then(|about| about.modified()).ok()
}

fn read_report(file: &Path, before: Option<SystemTime>) -> Result<String, BadOutput> {
    let bytes = Some(file)
        .filter(|file| file.is_file() && written(file) != before)
        .and_then(|file| std::fs::read(file).ok());
    let missing =
        || BadOutput::NoFile(file.file_name().unwrap_or_default().to_string_lossy().into_owned());
    Ok(String::from_utf8_lossy(&bytes.ok_or_else(missing)?).into_owned())
}

/// A rounded time can be the same in a few runs and then differ, so waiting for a difference is not enough.
fn holds_times(output: &str) -> bool {
    static TIME: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?i)\d ?([nuµm]?s|[nuµm]?secs?|\w*seconds?|cycles)\b|\w/s(ec)?\b|\b(elapsed|time|took)\W+\d")
            .expect("tested to parse")
    });
    output.len() < LONGEST_REPORT
        && !output.contains(char::REPLACEMENT_CHARACTER)
        && TIME.is_match(output)
}

#[cfg(test)]
mod tests {
    use super::holds_times;

    #[test]
    fn timings_are_told_from_results() {
        assert!(
            ["0.05 s", "12ms", "3 microseconds", "80 MB/s", "Time: 4"].into_iter().all(holds_times)
        );
        assert!(!["sum 1234", "3 sums", "a/src", "at the time of"].into_iter().any(holds_times));
    }
}
