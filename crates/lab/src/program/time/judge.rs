//! Judges a run that has ended: how its processes fared, and what figures it gave.

use crate::Result;
use crate::os::cache;
use crate::program::build::copy::BuiltCopy;
use crate::program::shell::{Accounts, Ended, Leftover, Shell, Tried};
use crate::program::time::crash;
use crate::program::time::ends::{self, Ends};
use crate::program::time::figures::{self, BadOutput, Reading};
use model::subject::program::Benchmark;
use model::subject::reader::Tool;
use model::sweep::blame::FOUND_A_BUG;
use model::sweep::runs::{Failure, Usage};
use model::sweep::variant::Status;
use regex::Regex;
use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::SystemTime;

pub struct Judge<'a> {
    pub shell: &'a Shell,
    pub copy: &'a BuiltCopy,
    pub benchmark: &'a Benchmark,
    pub command: &'a str,
    pub cflags: &'a [String],
}

pub struct Served {
    pub ended: Ended,
    /// Whether it ended before it was told to.
    pub has_died: bool,
    /// Whether it had come to rest when the command began.
    pub is_at_rest: bool,
}

/// The file that holds a run's figures, and when that was last written before the run.
pub type Report = (PathBuf, Option<SystemTime>);

#[derive(Clone, Default)]
pub struct Ran {
    pub usage: Usage,
    pub accounts: Accounts,
    /// The processes that did not end well, though the command succeeded.
    pub unusual_ends: BTreeSet<String>,
    /// If a protection's check fired and the run went on: the first line of a failure that names it.
    pub caught: Option<String>,
    /// The paths in its copy that it changed, with the bytes that it left there. They were put back.
    pub written: BTreeMap<PathBuf, u64>,
    /// A digest of its standard output.
    pub output: String,
    /// Both of its streams, if they are as short as a report.
    pub printed: String,
    /// Whether that output seems to hold timings. It is looked at only where it may vary.
    pub prints_times: bool,
    /// The last line of its standard error.
    pub last_error_line: String,
    pub readings: Vec<Reading>,
    pub server_spins: bool,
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

impl Judge<'_> {
    pub fn run(
        &self,
        mut ended: Ended,
        served: Option<Served>,
        report: Option<Report>,
    ) -> Result<Tried<Ran>> {
        let benchmark = self.benchmark;
        if let Some(Served { ended: server, has_died, .. }) = &served {
            if let Some(failure) = self.crash(server)? {
                return Ok(Err(failure));
            }
            if *has_died {
                let early = server.blame(Status::Crashed, "the server ended before its client did");
                // A client may well tell its server to shut down, once all its work is done.
                let failure = server.failure("the server").or(ended.failure("").and(Some(early)));
                if let Some(failure) = failure {
                    return Ok(Err(failure));
                }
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
        let mut caught = self.caught(&ended)?;
        let unusual_ends = match ended.failure("the benchmark") {
            _ if is_explained => Ok(BTreeSet::new()),
            Some(failure) => Err(failure),
            None => self.judge_ends(&ended),
        };
        let (mut unusual_ends, mut readings) = match (unusual_ends, readings) {
            (Ok(unusual_ends), Ok(readings)) => (unusual_ends, readings),
            (Err(failure), _) => {
                return Ok(Err(caught.map_or(failure, |line| ended.blame(Status::Crashed, &line))));
            }
            (_, Err(why)) if benchmark.read.is_none() => {
                return Ok(Err(Failure::new(Status::Unsupported, why.to_string())));
            }
            (_, Err(why)) => return Ok(Err(ended.blame(Status::WrongOutput, &why.to_string()))),
        };
        let complaint = crash::complaining(err);
        unusual_ends.extend(complaint.map(|check| format!("{check} complained")));
        let mut accounts = ended.accounts;
        let server_spins = served.as_ref().is_some_and(|served| !served.is_at_rest);
        if let Some(Served { ended: server, .. }) = served {
            unusual_ends.extend(ends::failures(&server.accounts));
            caught = caught.or(self.caught(&server)?);
            accounts.add(server.accounts);
        }
        if benchmark.times_server() {
            readings.push(figures::of_server(benchmark, accounts.server_ns, out));
        }
        unusual_ends.extend(ends::faults(&accounts));
        for executable in
            accounts.processes.iter_mut().filter_map(|process| process.executable.as_mut())
        {
            *executable = self.shell.outside_name(executable, &self.copy.tree);
        }
        let is_report = out.len() + err.len() < LONGEST_REPORT;
        Ok(Ok(Ran {
            usage,
            accounts,
            unusual_ends,
            caught,
            written: BTreeMap::new(),
            printed: if is_report { format!("{out}{err}") } else { String::new() },
            prints_times: benchmark.output_may_vary && holds_times(out),
            last_error_line: err.lines().last().unwrap_or_default().chars().take(200).collect(),
            output: self.without_own_path(out).unwrap_or(ended.stdout.digest),
            readings,
            server_spins,
        }))
    }

    /// The digest of an output that holds the copy's path, which differs between rivals.
    fn without_own_path(&self, output: &str) -> Option<String> {
        let key = &self.copy.key;
        let has_key = memchr::memmem::find(output.as_bytes(), key.as_bytes()).is_some();
        (!key.is_empty() && has_key).then(|| cache::key(output.replace(key, "")))
    }

    /// A fault of any process fails a run, whatever the command made of it.
    pub fn crash(&self, ended: &Ended) -> Result<Option<Failure>> {
        let Some(process) = ends::crashed(&ended.accounts, self.command) else { return Ok(None) };
        let signal = process.status.signal().unwrap_or_default();
        let evidence = self.evidence(ended, &process.name, signal);
        let mut reason = evidence.describe(&ends::fate(process))?;
        if ends::has_survivor(&ended.accounts, process) && !reason.starts_with(FOUND_A_BUG) {
            reason += "; if that is meant, as in a death test, add `|| true` to the command";
        }
        Ok(Some(ended.blame(Status::Crashed, &reason)))
    }

    /// The check that fired in a run that went on, if one did.
    fn caught(&self, ended: &Ended) -> Result<Option<String>> {
        let Some((name, signal)) = ended.accounts.faults.last() else {
            let check = crash::complaining(&ended.stderr.text);
            return Ok(check.map(|check| format!("{FOUND_A_BUG}{check} fired")));
        };
        let line = self.evidence(ended, name, *signal).describe("")?;
        Ok(line.starts_with(FOUND_A_BUG).then_some(line))
    }

    fn evidence<'a>(&'a self, ended: &'a Ended, name: &'a str, signal: i32) -> crash::Evidence<'a> {
        let process = ended.accounts.processes.iter().find(|process| process.name == name);
        crash::Evidence {
            name,
            signal,
            executable: process.and_then(|process| process.executable.as_deref()),
            crash: ended.accounts.crash.as_ref(),
            errors: &ended.stderr.text,
            cflags: self.cflags,
            copy: self.copy,
            shell: self.shell,
        }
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
        // Two commands may leave different things behind, while two builds of one leave the same.
        let left = &ended.accounts.left;
        let refused = if self.copy.is_user_folder() {
            left.first()
        } else {
            ends::unfinished(&ended.accounts)
        };
        if let Some(Leftover { name, .. }) = refused {
            let why = format!(
                "the command left `{name}` running in the background, unfinished; have it wait for that, or end it"
            );
            return Err(ended.blame(Status::Unsupported, &why));
        }
        Ok(ends.unusual())
    }
}

pub fn modified(file: &Path) -> Option<SystemTime> {
    file.metadata().and_then(|metadata| metadata.modified()).ok()
}

fn read_report(file: &Path, before: Option<SystemTime>) -> Result<String, BadOutput> {
    if file.is_file()
        && modified(file) != before
        && let Ok(bytes) = std::fs::read(file)
    {
        return Ok(String::from_utf8_lossy(&bytes).into_owned());
    }
    Err(BadOutput::NoFile(file.file_name().unwrap_or_default().to_string_lossy().into_owned()))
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
