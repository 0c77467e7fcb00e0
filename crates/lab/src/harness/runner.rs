//! Drives one measured process, whose other half is `runtime/runner.c`.

use crate::os::clock;
use crate::os::cores::Cores;
use crate::os::process::{Group, Limits, Waiter};
use crate::os::scratch_dir::{ScratchDir, excerpt};
use crate::os::{load, process};
use crate::{Doing, Result};
use model::limits;
use model::sweep::build::Recipe;
use model::sweep::variant::Status;
use model::units::Bytes;
use std::fs::File;
use std::io::{Read, Write};
use std::os::unix::process::ExitStatusExt;
use std::process::Stdio;
use std::time::Duration;

const MOST_LAYOUTS: usize = 16;
const MEMORY: Bytes = Bytes(4 << 30);
/// Also the most that it can write to its log.
const LARGEST_FILE: Bytes = Bytes(16 << 20);
/// Allowed on top of a call's timeout, for a host that is slow to schedule the process.
const GRACE: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, Default)]
enum Operation {
    #[default]
    Count,
    Calibrate,
    Sample,
    Watch,
    Tamper,
    Events,
}

#[derive(Clone, Copy, Default)]
struct Request<'a> {
    operation: Operation,
    entry: u32,
    stride: u32,
    calls: u32,
    samples: u32,
    code_offset: u32,
    stack_offsets: &'a [u32],
}

#[derive(Clone, Debug, thiserror::Error)]
#[error("the function {detail}")]
pub struct Failure {
    pub status: Status,
    /// What happened, as the rest of a sentence that starts with "the function".
    pub detail: String,
}

pub type Ran<T> = std::result::Result<T, Failure>;

/// One turn: in each layout a warm-up, then samples of `calls` calls each.
#[derive(Clone, Copy, Debug)]
pub struct Turn<'a> {
    /// How many entries lie between one layout of a point and the next.
    pub stride: u32,
    pub calls: u32,
    pub samples: u32,
    /// One for each layout.
    pub stack_offsets: &'a [u32],
}

/// How often a watched instruction ran, and how far below the frame pointer it left the stack.
pub struct Watched {
    pub hits: u32,
    pub depth: u64,
}

/// Starts its process when first asked, and again after a failure.
pub struct Runner<'a> {
    scratch_dir: &'a ScratchDir,
    executable: &'a str,
    entries: u32,
    limits: Limits,
    timeout: Duration,
    log: String,
    /// A program that runs the executable, with its options.
    launcher: Vec<String>,
    recipe: Recipe,
    running: Option<(Group, Waiter)>,
}

impl<'a> Runner<'a> {
    pub fn new(
        scratch_dir: &'a ScratchDir,
        executable: &'a str,
        entries: u32,
        recipe: &Recipe,
        timeout: Duration,
    ) -> Self {
        let is_sanitized =
            recipe.cflags.iter().chain(&recipe.ldflags).any(|flag| flag.starts_with("-fsanitize="));
        let memory = (!is_sanitized).then_some(MEMORY);
        let limits = Limits { memory, file: LARGEST_FILE, stack: Some(limits::STACK), cores: None };
        Self {
            scratch_dir,
            executable,
            entries,
            limits,
            timeout,
            log: scratch_dir.name("runner", ".log"),
            launcher: Vec::new(),
            recipe: recipe.clone(),
            running: None,
        }
    }

    /// Runs it on a lease's timing core. Otherwise it runs on the cores of the thread that starts it.
    pub fn pinned(mut self, cores: &Cores) -> Self {
        self.limits.cores = Some(cores.for_timing());
        self
    }

    /// Runs it under a simulator, which takes far more time and address space.
    pub fn under<'b>(mut self, launcher: impl IntoIterator<Item = &'b str>) -> Self {
        self.launcher = launcher.into_iter().map(String::from).collect();
        // A simulator places everything itself.
        self.recipe = Recipe::default();
        self.timeout *= 20;
        self.limits.memory = None;
        self
    }

    /// Lets the process end by itself, as a launcher needs for writing its results.
    pub fn finish(&mut self) -> Result<()> {
        let Some((mut group, _)) = self.running.take() else { return Ok(()) };
        drop(group.child.stdin.take());
        group.finish(clock::now() + self.timeout, &self.scratch_dir.cancel).map(drop)
    }

    /// Makes one call while the stack guard keeps changing, which a working canary cannot survive.
    pub fn tamper(&mut self, entry: u32) -> Result<Ran<()>> {
        Ok(self
            .ask(Request { operation: Operation::Tamper, entry, samples: 3, ..Request::default() })?
            .map(drop))
    }

    /// Instructions, first-level data misses and last-level misses for one call, where the
    /// hardware counts them.
    pub fn events(&mut self, entry: u32, calls: u32) -> Result<Ran<[Option<f64>; 3]>> {
        let answer = self.ask(Request {
            operation: Operation::Events,
            entry,
            calls,
            samples: 3,
            ..Request::default()
        })?;
        Ok(answer.map(|[a, b, c, ..]| [a, b, c].map(|count| (count >= 0.0).then_some(count))))
    }

    /// A rough time for one call, in nanoseconds.
    pub fn calibrate(&mut self, entry: u32) -> Result<Ran<f64>> {
        Ok(self
            .ask(Request { operation: Operation::Calibrate, entry, ..Request::default() })?
            .map(|answer| answer[0]))
    }

    /// The median time for one call in each layout of a turn, in nanoseconds.
    pub fn sample(&mut self, entry: u32, turn: Turn<'_>) -> Result<Ran<Vec<f64>>> {
        let Turn { stride, calls, samples, stack_offsets } = turn;
        let request = Request {
            operation: Operation::Sample,
            entry,
            stride,
            calls,
            samples,
            code_offset: 0,
            stack_offsets,
        };
        Ok(self.ask(request)?.map(|answer| answer[..stack_offsets.len()].to_vec()))
    }

    /// `None` where the host does not let a process set a breakpoint in itself.
    pub fn watch(&mut self, entry: u32, code_offset: u32) -> Result<Ran<Option<Watched>>> {
        let answer = self.ask(Request {
            operation: Operation::Watch,
            entry,
            code_offset,
            ..Request::default()
        })?;
        Ok(answer.map(|[hits, depth, ..]| {
            (hits >= 0.0).then_some(Watched { hits: hits as u32, depth: depth as u64 })
        }))
    }

    pub fn cpu_seconds(&self) -> f64 {
        self.running.as_ref().map_or(0.0, |(group, _)| load::family_seconds(group.child.id()))
    }

    pub fn has_shadow_stack(&self) -> bool {
        let status = self.running.as_ref().and_then(|(group, _)| {
            std::fs::read_to_string(format!("/proc/{}/status", group.child.id())).ok()
        });
        status.is_some_and(|status| machine_code::x86::has_shadow_stack(&status))
    }

    fn ask(&mut self, request: Request<'_>) -> Result<Ran<[f64; MOST_LAYOUTS]>> {
        if self.running.is_none()
            && let Err(failure) = self.start()?
        {
            return Ok(Err(failure));
        }
        let runs = (request.samples + 1) * request.stack_offsets.len().max(1) as u32;
        self.exchange(request, self.timeout * runs + GRACE)
    }

    fn start(&mut self) -> Result<Ran<()>> {
        let path = self.scratch_dir.path(self.executable);
        let action =
            format!("run {} (if its file system forbids that, set TMPDIR)", path.display());
        let launch = crate::harness::launch::Launch::of_recipe(&self.recipe)?;
        let argv: Vec<_> = launch
            .prefix()
            .chain(self.launcher.iter().map(Into::into))
            .chain([path.into()])
            .collect();
        let mut command = process::command(&argv, self.scratch_dir.folder(), self.limits);
        process::confine_measured(&mut command);
        launch.apply(&mut command, None);
        let log = File::create(self.scratch_dir.path(&self.log)).doing(&action)?;
        // Copies of one object hold equal globals, which ASan would take for a mistake.
        let options = format!(
            "detect_odr_violation=0:detect_leaks=0:symbolize=0:hard_rss_limit_mb={}",
            MEMORY.0 >> 20
        );
        command.env("ASAN_OPTIONS", options).env("UBSAN_OPTIONS", "halt_on_error=1");
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(log);
        self.running = Some((Group::spawn(command).doing(&action)?, Waiter::new()?));
        let counted = self.exchange(Request::default(), Duration::from_secs(30))?;
        Ok(counted.and_then(|[entries, ..]| {
            if entries == f64::from(self.entries) {
                return Ok(());
            }
            self.running = None;
            let detail = format!("holds {entries} functions where {} were linked", self.entries);
            Err(Failure { status: Status::BuildFailed, detail })
        }))
    }

    fn exchange(
        &mut self,
        request: Request<'_>,
        timeout: Duration,
    ) -> Result<Ran<[f64; MOST_LAYOUTS]>> {
        let Request { operation, entry, stride, calls, samples, code_offset, stack_offsets } =
            request;
        let mut words = vec![
            operation as u32,
            entry,
            stride,
            stack_offsets.len().max(1) as u32,
            calls,
            samples,
            code_offset,
        ];
        words.extend(stack_offsets.iter().copied().chain(std::iter::repeat(0)).take(MOST_LAYOUTS));
        let words: Vec<[u8; 4]> = words.into_iter().map(u32::to_le_bytes).collect();
        let (Group { child, .. }, waiter) = self.running.as_mut().expect("started");
        let requests = child.stdin.as_mut().expect("piped");
        let answers = child.stdout.as_mut().expect("piped");
        let mut answer = [[0; 8]; MOST_LAYOUTS];
        if requests.write_all(words.as_flattened()).is_ok() {
            if !waiter.readable(answers, clock::now() + timeout, &self.scratch_dir.cancel)? {
                self.running = None;
                let seconds = self.timeout.as_secs_f64();
                let detail = format!(
                    "did not return within {seconds} s; if it is only slow, raise `timeout` in the spec"
                );
                return Ok(Err(Failure { status: Status::TimedOut, detail }));
            }
            if answers.read_exact(answer.as_flattened_mut()).is_ok() {
                return Ok(Ok(answer.map(f64::from_le_bytes)));
            }
        }
        self.describe_crash().map(Err)
    }

    fn describe_crash(&mut self) -> Result<Failure> {
        let (mut group, _) = self.running.take().expect("started");
        let status = group.finish(clock::now() + GRACE, &self.scratch_dir.cancel)?;
        let mut detail = status.map_or("stopped answering".to_owned(), process::describe);
        if status.and_then(|status| status.signal()) == Some(libc::SIGSEGV) {
            detail += &format!(" on a stack of {}", process::stack_available(limits::STACK));
        }
        let log = self.scratch_dir.read(&self.log).unwrap_or_default();
        let last_output = excerpt(&String::from_utf8_lossy(&log[log.len().saturating_sub(8192)..]));
        if !last_output.is_empty() {
            detail += &format!(": {last_output}");
        }
        Ok(Failure { status: Status::Crashed, detail })
    }
}

impl Drop for Runner<'_> {
    fn drop(&mut self) {
        self.scratch_dir.remove(&self.log);
    }
}
