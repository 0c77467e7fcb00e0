//! What the stopwatch reports of a command: its figures, and how each of its processes ended.

use machine_code::x86::backtrace::Registers;
use model::sweep::runs::Usage;
use std::collections::HashMap;
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::ExitStatus;

#[derive(Clone, Debug, Default)]
pub struct Accounts {
    /// If not, `processes` has only the command and the orphans, without their executables.
    pub is_traced: bool,
    /// Whether the command, or its server, started any other.
    pub has_several_processes: bool,
    /// In the order in which they ended.
    pub processes: Vec<Process>,
    /// The processes that outlived the command, and were killed.
    pub left: Vec<Leftover>,
    /// The first process to get each kind of fault, and the signal. It may have caught that.
    pub faults: Vec<(String, i32)>,
    pub crash: Option<Crash>,
    /// The part of its CPU time that went to the kernel.
    pub system_ns: f64,
    /// The part that only tracing found, as no parent waited for those processes.
    pub unwaited_ns: f64,
    /// The part that the stopwatch stole.
    pub stolen_ns: f64,
    /// The stopwatch's own CPU time, which is no part of it.
    pub stopwatch_ns: f64,
    pub bytes_read: i64,
    /// The CPU time of its server, from when that had come to rest until it was told to end.
    pub server_ns: f64,
}

#[derive(Clone, Debug)]
pub struct Process {
    /// The first 15 bytes of its program's file name.
    pub name: String,
    pub status: ExitStatus,
    pub executable: Option<PathBuf>,
    pub lacks_aslr: bool,
}

#[derive(Clone, Debug)]
pub struct Leftover {
    pub name: String,
    pub has_socket: bool,
}

/// The state of the first thread that was killed for a fault, or else of the last in `faults`.
#[derive(Clone, Debug, Default)]
pub struct Crash {
    pub signal: i32,
    pub registers: Registers,
    /// As in `/proc/PID/maps`.
    pub maps: String,
    /// From the stack pointer up.
    pub stack: Vec<u8>,
}

pub struct Report {
    pub usage: Usage,
    /// `None` if the command was told to stop.
    pub status: Option<ExitStatus>,
    pub accounts: Accounts,
}

impl Report {
    /// `runtime/stopwatch/main.c` writes the figures, and `accounts.c` the records.
    pub fn read(figures: &str, records: &str) -> Option<Self> {
        let numbers: Vec<i64> =
            figures.split_whitespace().filter_map(|word| word.parse().ok()).collect();
        let (&[was_stopped, is_traced, status], rest) = numbers.split_first_chunk()?;
        let (&[wall, user, system, traced, stopwatch, stolen], rest) = rest.split_first_chunk()?;
        let &[peak, instructions, bytes_read, server] = rest else { return None };
        let waited = user + system;
        let mut accounts = Accounts {
            is_traced: is_traced != 0,
            system_ns: system as f64,
            unwaited_ns: (traced - waited).max(0) as f64,
            stolen_ns: stolen as f64,
            stopwatch_ns: stopwatch as f64,
            bytes_read,
            server_ns: server as f64,
            ..Accounts::default()
        };
        let mut images = HashMap::new();
        for record in records.split_terminator('\0') {
            accounts.add_record(record, &mut images)?;
        }
        let all = records.split('\0').filter_map(|record| record.split_once(' '));
        accounts.has_several_processes =
            all.filter(|(kind, _)| ["end", "left", "stopped"].contains(kind)).count() > 1;
        let usage = Usage {
            wall_ns: wall as f64,
            cpu_ns: waited.max(traced) as f64,
            peak_bytes: peak as f64,
            instructions: (instructions > 0).then_some(instructions as f64),
        };
        let status = (was_stopped == 0).then(|| ExitStatus::from_raw(status as i32));
        Some(Self { usage, status, accounts })
    }
}

impl Accounts {
    /// `images` has the personality and executable of each process that is about to end.
    fn add_record<'a>(
        &mut self,
        record: &'a str,
        images: &mut HashMap<&'a str, (u64, &'a str)>,
    ) -> Option<()> {
        let (kind, text) = record.split_once(' ')?;
        let mut fields = text.splitn(3, ' ');
        match kind {
            "image" => {
                let id = fields.next()?;
                images.insert(id, (hexadecimal(fields.next()?).unwrap_or(0), fields.next()?));
            }
            "end" => {
                let image = images.remove(fields.next()?);
                let no_aslr = libc::ADDR_NO_RANDOMIZE as u64;
                self.processes.push(Process {
                    status: ExitStatus::from_raw(fields.next()?.parse().ok()?),
                    name: fields.next()?.trim_end().to_owned(),
                    executable: image.map(|(_, path)| path.into()),
                    lacks_aslr: image.is_some_and(|(personality, _)| personality & no_aslr != 0),
                });
            }
            "left" => {
                let (has_socket, name) = text.trim_end_matches('\n').split_once(' ')?;
                self.left.push(Leftover { name: name.to_owned(), has_socket: has_socket == "1" });
            }
            "signal" => {
                let (signal, name) = text.trim_end_matches('\n').split_once(' ')?;
                self.faults.push((name.to_owned(), signal.parse().ok()?));
            }
            "stopped" => {}
            "crash" => {
                let mut fields = text.split(' ');
                let signal = fields.next()?.parse().ok()?;
                let registers = Registers {
                    instruction: hexadecimal(fields.next()?)?,
                    stack: hexadecimal(fields.next()?)?,
                    frame: hexadecimal(fields.next()?)?,
                };
                self.crash = Some(Crash { signal, registers, ..Crash::default() });
            }
            "maps" => text.clone_into(&mut self.crash.as_mut()?.maps),
            "stack" => {
                let pairs = (0..text.len()).step_by(2).map(|start| text.get(start..start + 2));
                let bytes = pairs.map(|pair| u8::from_str_radix(pair?, 16).ok());
                self.crash.as_mut()?.stack = bytes.collect::<Option<_>>()?;
            }
            _ => return None,
        }
        Some(())
    }

    /// Adds a server's processes to its client's.
    pub fn add(&mut self, server: Self) {
        self.has_several_processes |= server.has_several_processes;
        self.processes.extend(server.processes);
        self.faults.extend(server.faults);
        self.crash = self.crash.take().or(server.crash);
        self.system_ns += server.system_ns;
        self.unwaited_ns += server.unwaited_ns;
        self.stolen_ns += server.stolen_ns;
        self.stopwatch_ns += server.stopwatch_ns;
        self.bytes_read += server.bytes_read;
        self.server_ns = server.server_ns;
    }
}

fn hexadecimal(digits: &str) -> Option<u64> {
    u64::from_str_radix(digits, 16).ok()
}
