//! Kills the children's process groups when coalmine dies without the chance to do so itself.

use crate::runtime::piece;
use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::sync::{LazyLock, Mutex};

/// The variable that measured code carries, and its value for this process. Whatever still has
/// them when coalmine ends is killed too.
pub const MARK: &str = "COALMINE_OWNER";
pub static OWNER: LazyLock<String> =
    LazyLock::new(|| format!("{:08x}{:08x}", std::process::id(), fastrand::u32(..)));

static REAPER: Mutex<Option<Child>> = Mutex::new(None);

pub fn add(group: u32) -> io::Result<()> {
    send(&format!("add {group}\n"))
}

pub fn remove(group: u32) -> io::Result<()> {
    send(&format!("drop {group}\n"))
}

fn send(line: &str) -> io::Result<()> {
    let mut reaper = REAPER.lock().expect("nothing panics with the lock");
    let child = match reaper.as_mut().map(Child::try_wait) {
        Some(Ok(None)) => reaper.as_mut().expect("it is running"),
        _ => reaper.insert(start()?),
    };
    child.stdin.as_mut().expect("piped").write_all(line.as_bytes())
}

#[expect(clippy::disallowed_methods, reason = "the one child that must outlive coalmine")]
fn start() -> io::Result<Child> {
    Command::new("/bin/sh")
        .args(["-c", piece!("", "reaper.sh").1, "coalmine-reaper"])
        .arg(format!("{MARK}={}", *OWNER))
        .env_clear()
        .current_dir("/")
        .process_group(0)
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
}
