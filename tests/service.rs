//! A program that many tests share, such as Slurm or ChromeDriver. It ends with the test process.

use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::{Mutex, Once};

/// The shell that runs each service.
static SUPERVISORS: Mutex<Vec<Child>> = Mutex::new(Vec::new());

/// Starts a line of shell in a new folder, with its output in the file `log` there. Gives the folder.
///
/// A static value is never dropped, and a killed process runs no code. So `fixtures/supervise` stops
/// the service when its input closes, which happens however this process ends.
pub fn start(line: &str) -> PathBuf {
    static AT_EXIT: Once = Once::new();
    // SAFETY: `stop_all` is a plain function, which stays valid until the process ends.
    AT_EXIT.call_once(|| assert_eq!(unsafe { libc::atexit(stop_all) }, 0));

    let folder = tempfile::tempdir().unwrap().keep();
    let log = std::fs::File::create(folder.join("log")).unwrap();
    let supervisor = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures/supervise"))
        .arg(&folder)
        .arg(line)
        .env_remove("LD_LIBRARY_PATH")
        .stdin(Stdio::piped())
        .stdout(log.try_clone().unwrap())
        .stderr(log)
        // Ctrl-C must not reach it, or it could not clean up.
        .process_group(0)
        .spawn()
        .unwrap();
    SUPERVISORS.lock().unwrap().push(supervisor);
    folder
}

/// Makes a normal exit wait until the services are gone.
extern "C" fn stop_all() {
    let Ok(mut supervisors) = SUPERVISORS.lock() else { return };
    for supervisor in supervisors.iter_mut() {
        // This closes its input first.
        let _ = supervisor.wait();
    }
}

/// A port that is free now. It lies below those that Linux gives to other tests' sockets.
pub fn free_port() -> u16 {
    static TRIED: Mutex<Vec<u16>> = Mutex::new(Vec::new());
    let mut tried = TRIED.lock().unwrap();
    loop {
        let port = fastrand::u16(10_000..32_000);
        if !tried.contains(&port) && std::net::TcpListener::bind(("127.0.0.1", port)).is_ok() {
            tried.push(port);
            return port;
        }
    }
}
