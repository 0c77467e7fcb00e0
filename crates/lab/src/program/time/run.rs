//! One run of a benchmark: its preparation, its server, the command and its figures.

use crate::harness::launch::Launch;
use crate::os::clock;
use crate::os::process::Cancel;
use crate::program::build::copy::BuiltCopy;
use crate::program::shell::{Running, Shell, ShellCommand, Tried};
use crate::program::time::figures;
use crate::program::time::figures::{BadOutput, Reading};
use crate::{Doing, Result};
use model::subject::program::{Benchmark, Server};
use model::subject::reader::{Reader, Tool};
use model::sweep::runs::{Failure, Usage};
use model::sweep::variant::Status;
use regex::Regex;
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
    pub launch: &'a Launch,
}

pub struct Started<'a> {
    benchmark: &'a Benchmark,
    cancel: &'a Cancel,
    pub running: Running,
    pub server: Option<Running>,
    /// The file that holds its figures, and when that was last written before this run.
    report: Option<(PathBuf, Option<SystemTime>)>,
}

#[derive(Clone)]
pub struct Ran {
    pub usage: Usage,
    /// A digest of its standard output.
    pub output: String,
    /// Whether that output seems to hold timings. It is looked at only where it may vary.
    pub prints_times: bool,
    /// The last line of its standard error.
    pub last_words: String,
    pub readings: Vec<Reading>,
}

impl<'a> BenchmarkRun<'a> {
    pub fn run(self) -> Result<Tried<Ran>> {
        self.start(false)?.map_or_else(|failure| Ok(Err(failure)), Started::finish)
    }

    /// A command that `is_held` does not begin until it is resumed.
    pub fn start(mut self, is_held: bool) -> Result<Tried<Started<'a>>> {
        let benchmark = self.benchmark;
        let cancel = &self.shell.workshop.cancel;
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
        let launch = if server.is_some() { Launch::default() } else { self.launch.clone() };
        let order = ShellCommand { stdin, launch, is_held, ..self.order(self.command) };
        let report = benchmark.read.as_ref().and_then(Reader::file).map(|name| {
            let path = self.copy.tree.join(name);
            // Some tools refuse to write over it.
            if !self.copy.is_users_own() {
                let _ = std::fs::remove_file(&path);
            }
            (path.clone(), written(&path))
        });
        Ok(Ok(Started { benchmark, cancel, running: self.shell.start(order)?, server, report }))
    }

    fn order(&self, command: &'a str) -> ShellCommand<'a> {
        let mut order = self.copy.order(command, self.benchmark.timeout);
        self.environment.iter().for_each(|(name, value)| order.set(name, value));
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
        let mut running = self.shell.start(ShellCommand {
            seconds: patience + self.benchmark.timeout + 1.0,
            launch: self.launch.clone(),
            ..self.order(&server.command)
        })?;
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
            return Ok(Err(running.finish(cancel)?.blame(status, &format!("the server {deed}"))));
        }
        Ok(Ok(running))
    }
}

impl Started<'_> {
    pub fn finish(self) -> Result<Tried<Ran>> {
        let Self { benchmark, cancel, running, server, report } = self;
        let ended = running.finish(cancel)?;
        let mut usage = ended.usage;
        if let Some(mut server) = server {
            let has_died = server.has_ended();
            server.stop();
            let served = server.finish(cancel)?;
            if let Some(failure) = served.failure("the server").filter(|_| has_died) {
                return Ok(Err(failure));
            }
            usage.cpu_ns += served.usage.cpu_ns;
            usage.peak_bytes = served.usage.peak_bytes;
            usage.instructions = usage
                .instructions
                .zip(served.usage.instructions)
                .map(|(client, server)| client + server);
        }
        let readings = match &report {
            None => figures::read(benchmark, usage, [&ended.stdout.text, &ended.stderr.text]),
            Some((path, before)) => read_report(path, *before)
                .and_then(|text| figures::read(benchmark, usage, [&text, ""])),
        };
        // Catch2's exit code counts the cases that failed.
        let is_explained = benchmark.tool() == Some(Tool::Catch2)
            && ended.exit_code.is_some()
            && readings.iter().flatten().any(|reading| reading.value.is_err());
        if let Some(failure) = ended.failure("the benchmark").filter(|_| !is_explained) {
            return Ok(Err(failure));
        }
        Ok(match readings {
            Ok(readings) => {
                let prints_times = benchmark.output_may_vary && holds_times(&ended.stdout.text);
                let last_words = ended
                    .stderr
                    .text
                    .lines()
                    .last()
                    .unwrap_or_default()
                    .chars()
                    .take(200)
                    .collect();
                Ok(Ran { usage, output: ended.stdout.digest, prints_times, last_words, readings })
            }
            Err(why) if benchmark.read.is_none() => {
                Err(Failure::new(Status::Unsupported, why.to_string()))
            }
            Err(why) => Err(ended.blame(Status::WrongOutput, &why.to_string())),
        })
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
    /// A report is short, and anything longer is the program's product.
    const LONGEST: usize = 64 << 10;
    static TIME: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?i)\d ?([nuµm]?s|[nuµm]?secs?|\w*seconds?|cycles)\b|\w/s(ec)?\b|\b(elapsed|time|took)\W+\d")
            .expect("tested to parse")
    });
    output.len() < LONGEST && !output.contains(char::REPLACEMENT_CHARACTER) && TIME.is_match(output)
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
