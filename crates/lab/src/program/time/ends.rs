//! Judges how the processes of a run ended, where the command went on as if all were well.

use crate::os::process::describe;
use crate::program::shell::{Accounts, Leftover, Process};
use regex::Regex;
use std::collections::BTreeSet;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::ExitStatus;
use std::sync::LazyLock;

/// Processes are ended by these on purpose, or because their reader has had enough.
const ORDERLY: [i32; 4] = [libc::SIGPIPE, libc::SIGTERM, libc::SIGINT, libc::SIGHUP];
/// No command means to die of these.
const FAULTS: [i32; 8] = [
    libc::SIGABRT,
    libc::SIGSEGV,
    libc::SIGBUS,
    libc::SIGILL,
    libc::SIGFPE,
    libc::SIGTRAP,
    libc::SIGSYS,
    libc::SIGXFSZ,
];
/// These exit with 1 to say no.
const PREDICATES: [&str; 7] = ["grep", "egrep", "fgrep", "cmp", "diff", "test", "expr"];
/// The kernel keeps this many bytes of a program's name.
const NAME_BYTES: usize = 15;

pub struct Ends<'a> {
    pub accounts: &'a Accounts,
    pub command: &'a str,
    /// Whether an executable is the program's own.
    pub is_own: &'a dyn Fn(&Path) -> bool,
}

/// Whether a command says that a part of it may fail.
pub fn expects_failure(command: &str) -> bool {
    static OR_TRUE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\|\|\s*(true\b|:)").expect("tested to parse"));
    OR_TRUE.is_match(command)
}

/// The first process that died of a fault. Where a command expects failure, a program that
/// succeeds may have children that crash, as those of a death test do.
pub fn crashed<'a>(accounts: &'a Accounts, command: &str) -> Option<&'a Process> {
    let all = &accounts.processes;
    let mut faulty = all
        .iter()
        .filter(|process| process.status.signal().is_some_and(|signal| FAULTS.contains(&signal)));
    faulty.find(|dead| !expects_failure(command) || !has_survivor(accounts, dead))
}

/// Whether another process of the same program succeeded.
pub fn has_survivor(accounts: &Accounts, dead: &Process) -> bool {
    accounts.processes.iter().any(|process| process.name == dead.name && process.status.success())
}

/// A process that was killed while it may have had work to come. A server has none, nor has a bare `sleep`.
pub fn unfinished(accounts: &Accounts) -> Option<&Leftover> {
    accounts.left.iter().find(|left| !left.has_socket && left.name != "sleep")
}

/// The faults that were caught or survived, which rivals must agree in too.
pub fn faults(accounts: &Accounts) -> impl Iterator<Item = String> {
    accounts.faults.iter().map(|(name, signal)| format!("`{name}` got {}", signal_name(*signal)))
}

pub fn signal_name(signal: i32) -> String {
    ExitStatus::from_raw(signal).to_string().replace("signal: ", "signal ")
}

/// What became of a process, as in "`grep` exited with status 1".
pub fn fate(process: &Process) -> String {
    format!("`{}` {}", process.name, describe(process.status))
}

/// Every end that was not a success, for a server, which does not end until it is stopped.
pub fn failures(accounts: &Accounts) -> impl Iterator<Item = String> {
    accounts.processes.iter().filter(|process| !is_orderly(process)).map(fate)
}

fn is_orderly(process: &Process) -> bool {
    let status = process.status;
    status.success()
        || status.signal().is_some_and(|signal| ORDERLY.contains(&signal))
        || status.code() == Some(1) && PREDICATES.contains(&process.name.as_str())
}

impl Ends<'_> {
    /// Why a run does not count under any build. `errors` is its standard error.
    pub fn hidden_failure(&self, errors: &str) -> Option<String> {
        /// A shell starts no process for a command that it cannot find.
        static NOT_STARTED: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"(?m)^\S*sh: (?:line )?\d+: (.+: (?:(?:command )?not found|Permission denied|No such file.*|Read-only file system))$")
                .expect("tested to parse")
        });
        if expects_failure(self.command) {
            return None;
        }
        let what = match NOT_STARTED.captures(errors) {
            Some(found) => format!("the shell said `{}`", &found[1]),
            None => fate(self.failing().find(|process| self.must_succeed(process))?),
        };
        Some(format!("{what}, and the command went on; if that is meant, add `|| true` to it"))
    }

    /// The ends that were not successes. Rivals do the same work only if these agree.
    pub fn unusual(&self) -> BTreeSet<String> {
        let mut unusual: BTreeSet<String> = self.failing().map(fate).collect();
        // Scripts may retry a tool until it works, so a single failure counts only for the program
        // itself, and for a command that the shell could not start (status 127).
        for process in self.traced() {
            let is_cut_off = process.status.signal().is_some_and(|signal| signal != libc::SIGPIPE);
            if self.is_own(process) && (is_cut_off || !is_orderly(process))
                || process.status.code() == Some(127)
            {
                unusual.insert(fate(process));
            }
        }
        let left = self.accounts.left.iter();
        unusual.extend(left.map(|left| format!("`{}` was left running", left.name)));
        unusual
    }

    /// Without tracing too few ends are known to judge any but a crash.
    fn traced(&self) -> impl Iterator<Item = &Process> {
        let all = &self.accounts.processes;
        if self.accounts.is_traced { all.iter() } else { all[..0].iter() }
    }

    /// The processes of programs that never ended well.
    fn failing(&self) -> impl Iterator<Item = &Process> {
        let working: BTreeSet<&str> = self
            .traced()
            .filter(|process| is_orderly(process))
            .map(|process| process.name.as_str())
            .collect();
        self.traced().filter(move |process| !working.contains(process.name.as_str()))
    }

    fn must_succeed(&self, process: &Process) -> bool {
        let mut words = self.command.split(|c: char| c.is_whitespace() || "/|&;()`'\"".contains(c));
        let is_named = words
            .any(|word| word.as_bytes()[..word.len().min(NAME_BYTES)] == *process.name.as_bytes());
        if process.status.signal() == Some(libc::SIGKILL) {
            // That is for lack of memory, unless the command stops a server of its own so.
            return is_named && !self.command.contains("kill");
        }
        is_named || self.is_own(process)
    }

    fn is_own(&self, process: &Process) -> bool {
        process.executable.as_deref().is_some_and(self.is_own)
    }
}
