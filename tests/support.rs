//! A private place in which to run coalmine, and ways to read what it said.

pub use crate::client::{eventually, items, number, text};
use serde_json::Value;
use std::ffi::OsString;
use std::io::Write;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};
use tempfile::TempDir;

/// Has its own database, scratch space and machine lock, so that tests can run side by side.
pub struct Sandbox {
    folder: TempDir,
    /// Set for every command, after the usual ones.
    variables: Vec<(&'static str, OsString)>,
}

impl Sandbox {
    pub fn new() -> Self {
        let sandbox = Self { folder: tempfile::tempdir().unwrap(), variables: Vec::new() };
        std::fs::create_dir(sandbox.path("tmp")).unwrap();
        std::os::unix::fs::symlink(fixture(""), sandbox.path("fixtures")).unwrap();
        sandbox.share_tools("cache");
        sandbox
    }

    /// Here a chunk has at most three points.
    pub fn with_small_chunks() -> Self {
        let mut sandbox = Self::new();
        sandbox.set_variable("COALMINE_TEST_CHUNK_POINTS", "3");
        sandbox
    }

    pub fn set_variable(&mut self, name: &'static str, value: impl Into<OsString>) {
        self.variables.push((name, value.into()));
    }

    /// Lets a cache use the helpers and compilers' answers of all other tests, which saves most of a short test's time.
    pub fn share_tools(&self, cache: &str) {
        let shared = Path::new(env!("CARGO_TARGET_TMPDIR")).join("cache/tools");
        std::fs::create_dir_all(&shared).unwrap();
        std::fs::create_dir_all(self.path(cache)).unwrap();
        std::os::unix::fs::symlink(shared, self.path(cache).join("tools")).unwrap();
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        std::fs::write(self.path(name), contents).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap_or_default()
    }

    /// Runs a line of shell here, in which `coalmine` is the binary under test.
    pub fn shell(&self, line: &str) -> Command {
        let binary = Path::new(env!("CARGO_BIN_EXE_coalmine"));
        let path =
            format!("{}:{}", binary.parent().unwrap().display(), std::env::var("PATH").unwrap());
        let mut command = Command::new("sh");
        command
            .args(["-c", line])
            .current_dir(self.folder.path())
            .env("PATH", path)
            .env("COALMINE_TEST_FEW_REPEATS", "1")
            .env("COALMINE_TEST_KEEP_OBJECTS", "1")
            // Cargo's folders would be searched for every library of every compiler run.
            .env_remove("LD_LIBRARY_PATH")
            .env_remove("COALMINE_TOKEN")
            .env_remove("COALMINE_SERVER");
        command.env("COALMINE_DB", self.path("test.db")).env("COALMINE_LOCK", self.path("lock"));
        command
            .env("COALMINE_CACHE", self.path("cache"))
            // No test may reach the machine's own cluster.
            .env("SLURM_CONF", self.path("no-slurm.conf"));
        command.env("TMPDIR", self.path("tmp")).env("CCACHE_DIR", self.path("ccache"));
        command.envs(self.variables.iter().cloned());
        // SAFETY: the hook makes one system call, and neither locks nor allocates.
        unsafe { command.pre_exec(end_with_parent) };
        command
    }

    pub fn run(&self, arguments: &str) -> Ran {
        self.sh(&format!("coalmine {arguments}"))
    }

    pub fn sh(&self, line: &str) -> Ran {
        Ran::from(self.shell(line).output().unwrap())
    }

    /// Starts coalmine with its output in `NAME.out` and `NAME.err`.
    pub fn spawn(&self, name: &str, arguments: &str) -> Running {
        self.spawn_line(name, &format!("coalmine {arguments}"))
    }

    pub fn spawn_line(&self, name: &str, line: &str) -> Running {
        let _ = std::fs::remove_file(self.path(&format!("{name}.err")));
        let line = format!("exec {line} >{name}.out 2>{name}.err");
        Running(self.shell(&line).stdin(Stdio::null()).spawn().unwrap())
    }

    /// A quick sweep that must succeed.
    pub fn sweep(&self, arguments: &str) -> Results {
        let seed = if arguments.contains("--seed") { "" } else { "--seed 1" };
        Results(self.run(&format!("run --format json --effort quick {seed} {arguments}")).json())
    }

    pub fn export(&self, id: &str) -> Results {
        Results(self.run(&format!("export {id}")).json())
    }

    /// The newest first.
    pub fn jobs(&self) -> Vec<Value> {
        self.run("list --format json").json().as_array().unwrap().clone()
    }

    /// The name, size and time of everything in some folders, to see whether any of it changes.
    pub fn listing(&self, folders: &str) -> String {
        self.sh(&format!("find {folders} -printf '%p %s %T@\\n' | sort")).ok()
    }

    pub fn scratch_folders(&self) -> usize {
        self.path("tmp").read_dir().unwrap().count()
    }
}

/// A child is killed when the thread that started it ends, and so even when the tests are killed.
fn end_with_parent() -> std::io::Result<()> {
    Ok(rustix::process::set_parent_process_death_signal(Some(rustix::process::Signal::KILL))?)
}

#[derive(Debug)]
pub struct Ran {
    pub code: Option<i32>,
    pub out: String,
    pub err: String,
}

impl From<Output> for Ran {
    fn from(output: Output) -> Self {
        Self {
            code: output.status.code(),
            out: String::from_utf8_lossy(&output.stdout).into_owned(),
            err: String::from_utf8_lossy(&output.stderr).into_owned(),
        }
    }
}

impl Ran {
    #[track_caller]
    pub fn ok(self) -> String {
        assert_eq!(
            self.code,
            Some(0),
            "{}\n{}",
            self.err,
            self.out.chars().take(3000).collect::<String>()
        );
        self.out
    }

    #[track_caller]
    pub fn json(self) -> Value {
        serde_json::from_str(&self.ok()).unwrap()
    }

    #[track_caller]
    pub fn fails(&self, code: i32, words: &str) {
        assert!(
            self.code == Some(code) && self.err.contains(words),
            "wanted {code} and {words:?}, got {self:#?}"
        );
    }
}

/// Killed when dropped, so that a failing test leaves nothing running.
pub struct Running(Child);

impl Running {
    pub fn id(&self) -> u32 {
        self.0.id()
    }

    pub fn signal(&self, signal: i32) {
        // SAFETY: sending a signal touches no memory, and the child is not reaped yet.
        assert_eq!(unsafe { libc::kill(self.id() as i32, signal) }, 0);
    }

    pub fn wait(&mut self) -> Option<i32> {
        eventually("the process ends", || self.0.try_wait().unwrap()).code()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// A sweep's JSON.
pub struct Results(pub Value);

impl Results {
    pub fn id(&self) -> &str {
        text(&self.0["sweep"]["id"])
    }

    pub fn rows(&self) -> &[Value] {
        self.0["results"].as_array().unwrap()
    }

    /// The rows of a profile; there must be some.
    #[track_caller]
    pub fn of(&self, profile: &str) -> Vec<&Value> {
        let rows: Vec<&Value> =
            self.rows().iter().filter(|row| row["profile"] == profile).collect();
        assert!(!rows.is_empty(), "no row of {profile}");
        rows
    }

    #[track_caller]
    pub fn assert_all(&self, profile: &str, field: &str, expected: impl Into<Value>) {
        let expected = expected.into();
        for row in self.of(profile) {
            assert_eq!(row[field], expected, "{field} of {row:#}");
        }
    }

    pub fn warnings(&self) -> String {
        self.0["warnings"].to_string()
    }
}

#[track_caller]
pub fn whole(value: &Value) -> i64 {
    value.as_i64().unwrap_or_else(|| panic!("{value} is not a whole number"))
}

pub fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures").join(name)
}

/// A line of shell that succeeds if a compiler, with its flags, makes a program that runs.
fn compiles(compiler: &str) -> String {
    format!(
        "echo '#include <stdio.h>\nint main(void) {{}}' | {compiler} -x c - -o check && ./check"
    )
}

/// Whether an extra tool works. A missing one skips what needs it, and says so; in CI it fails.
pub fn has(tool: &str) -> bool {
    let check = match tool {
        "gcc-multilib" => compiles("gcc -m32"),
        "gcc's sanitizers" => compiles("gcc -fsanitize=address,undefined"),
        "clang's sanitizers" => compiles("clang -fsanitize=safe-stack"),
        "libc++ 19" => {
            "echo '#include <array>' | clang++-19 -stdlib=libc++ -fsyntax-only -x c++ -".to_owned()
        }
        "GCC 15" => compiles(&format!("{} -fzero-init-padding-bits=all", new_gcc_name())),
        "a recent Clang" => format!("test -x '{}/clang-scan-deps'", new_clang_folder()),
        "axe-core" => format!("test -f '{}'", crate::accessibility::AXE),
        "user namespaces" => "unshare -Urm mount -t tmpfs tmpfs tmp".to_owned(),
        program => format!("command -v {program}"),
    };
    let is_there = Sandbox::new().sh(&check).code == Some(0);
    if !is_there {
        assert!(std::env::var("CI").as_deref() != Ok("true"), "{tool} is missing");
        // Past the test harness, which hides what a passing test prints.
        let test = std::thread::current().name().unwrap_or_default().to_owned();
        let _ = writeln!(
            std::io::stderr(),
            "skipped, in whole or in part, as {tool} is missing: {test}"
        );
    }
    is_there
}

/// For `--compilers`.
pub fn compilers() -> &'static str {
    if has("clang") { "gcc,clang" } else { "gcc" }
}

fn new_gcc_name() -> String {
    std::env::var("COALMINE_TEST_NEW_GCC").unwrap_or("gcc".to_owned())
}

/// GCC 15 or later.
pub fn new_gcc() -> Option<String> {
    has("GCC 15").then(new_gcc_name)
}

/// It holds a recent `clang`, with its `clang-scan-deps`, lld and libc++, and CMake 3.28 or later.
pub fn new_clang_folder() -> String {
    std::env::var("COALMINE_TEST_NEW_CLANG_FOLDER").unwrap_or_default()
}

pub fn new_clang() -> Option<String> {
    has("a recent Clang").then(|| format!("{}/clang", new_clang_folder()))
}
