//! Reads from `/proc` which threads a running command has, and what each of them is doing.

use crate::os::stat;
use rustix::process::Pid;
use std::fs::{self, File};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

/// The usual time from a stop signal until the thread has stopped.
pub const TIME_TO_STOP: Duration = Duration::from_micros(8);

/// The longest wait for that. A thread must first get a core, and finish any system call.
const PATIENCE: Duration = Duration::from_millis(200);

/// The paths in a folder. There are none if its process has ended.
pub fn entries(folder: &Path) -> Vec<PathBuf> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()).collect()
}

/// The folders of a process and then of all its descendants.
pub fn processes(first: i32) -> Vec<PathBuf> {
    let mut all = vec![Path::new("/proc").join(first.to_string())];
    let mut next = 0;
    while let Some(process) = all.get(next) {
        for thread in Thread::all_in(process) {
            let children = fs::read_to_string(thread.folder.join("children")).unwrap_or_default();
            all.extend(children.split_whitespace().map(|id| Path::new("/proc").join(id)));
        }
        next += 1;
    }
    all
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Thread {
    pub process: PathBuf,
    pub folder: PathBuf,
}

impl Thread {
    /// The threads of one process, starting with its main thread.
    pub fn all_in(process: &Path) -> Vec<Self> {
        let folders = entries(&process.join("task")).into_iter();
        folders.map(|folder| Self { process: process.to_owned(), folder }).collect()
    }

    /// The threads of all descendants of a process, such as those of a command under its stopwatch.
    pub fn all_below(parent: i32) -> Vec<Self> {
        processes(parent).iter().skip(1).flat_map(|process| Self::all_in(process)).collect()
    }

    /// Its process's id, and its own.
    pub fn ids(&self) -> Option<(Pid, Pid)> {
        let [process, thread] = [&self.process, &self.folder]
            .map(|folder| Pid::from_raw(folder.file_name()?.to_str()?.parse().ok()?));
        process.zip(thread)
    }

    pub fn stat(&self) -> Option<Stat> {
        let bytes = fs::read(self.folder.join("stat")).ok()?;
        let text = String::from_utf8_lossy(&bytes);
        let fields: Vec<_> = stat::fields_from(&text, 3).collect();
        Some(Stat {
            can_run: *fields.first()? == "R",
            group: fields.get(2)?.parse().ok()?,
            resident_pages: fields.get(21)?.parse().ok()?,
        })
    }

    pub fn open_position(&self) -> Option<PositionReader> {
        File::open(self.folder.join("syscall")).ok().map(PositionReader)
    }
}

/// Some fields of `/proc/PID/stat`.
pub struct Stat {
    pub can_run: bool,
    pub group: i32,
    pub resident_pages: f64,
}

/// Where a thread stopped.
#[derive(Debug, PartialEq)]
pub struct Position {
    pub is_in_system_call: bool,
    pub stack_pointer: u64,
    pub address: u64,
}

pub struct PositionReader(File);

impl PositionReader {
    /// Waits for a thread that was sent a stop signal. `None` if it has ended, or does not stop in time.
    pub fn when_stopped(&self) -> Option<Position> {
        let start = Instant::now();
        let mut line = reread(&self.0)?;
        while line.starts_with("running") && start.elapsed() < PATIENCE {
            std::thread::sleep(TIME_TO_STOP + start.elapsed() / 4);
            line = reread(&self.0)?;
        }
        Position::parse(&line)
    }
}

impl Position {
    /// The line starts with the number of the system call or -1, and ends with the two registers.
    fn parse(line: &str) -> Option<Self> {
        let mut fields = line.split_whitespace().rev();
        let address = hexadecimal(fields.next()?).filter(|address| *address > 0)?;
        let stack_pointer = hexadecimal(fields.next()?)?;
        Some(Self { is_in_system_call: !line.starts_with("-1"), stack_pointer, address })
    }
}

/// A line of `/proc/PID/maps`.
pub struct Mapping {
    pub addresses: Range<u64>,
    pub is_code: bool,
    /// The offset in the file of the first address.
    offset: u64,
    pub file: PathBuf,
}

impl Mapping {
    /// The mappings of the process or thread with this folder.
    pub fn all_of(folder: &Path) -> Option<Vec<Self>> {
        let maps = fs::read(folder.join("maps")).ok()?;
        Some(Self::parse_all(&String::from_utf8_lossy(&maps)))
    }

    pub fn parse_all(maps: &str) -> Vec<Self> {
        maps.lines().filter_map(Self::parse).collect()
    }

    fn parse(line: &str) -> Option<Self> {
        let mut fields = line.splitn(6, ' ');
        let (start, end) = fields.next()?.split_once('-')?;
        Some(Self {
            addresses: hexadecimal(start)?..hexadecimal(end)?,
            is_code: fields.next()?.contains('x'),
            offset: hexadecimal(fields.next()?)?,
            file: fields.nth(2).unwrap_or_default().trim_start().into(),
        })
    }

    pub fn find(mappings: &[Self], address: u64) -> Option<&Self> {
        mappings.iter().find(|mapping| mapping.addresses.contains(&address))
    }

    /// The offset in the file of one of its addresses.
    pub fn file_offset(&self, address: u64) -> u64 {
        address - self.addresses.start + self.offset
    }

    /// The name of its file, for display.
    pub fn name(&self) -> String {
        self.file.file_name().map_or("generated code".into(), |name| name.to_string_lossy()).into()
    }
}

/// Reads a short file again from its start.
pub fn reread(file: &File) -> Option<String> {
    let mut bytes = [0; 512];
    let length = file.read_at(&mut bytes, 0).ok()?;
    Some(String::from_utf8_lossy(&bytes[..length]).into_owned())
}

fn hexadecimal(text: &str) -> Option<u64> {
    u64::from_str_radix(text.trim_start_matches("0x"), 16).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_stopped_thread_has_a_position() {
        let in_code = Position { is_in_system_call: false, stack_pointer: 0x7f00, address: 0x40 };
        assert_eq!(Position::parse("-1 0x7f00 0x40\n").unwrap(), in_code);
        assert_eq!(
            Position::parse("0 0x3 0x1 0x2 0x0 0x0 0x0 0x7f00 0x40\n").unwrap(),
            Position { is_in_system_call: true, ..in_code }
        );
        assert_eq!(Position::parse("running\n"), None);
        assert_eq!(Position::parse("-1 0x0 0x0\n"), None);
    }

    #[test]
    fn an_address_leads_to_its_file_and_offset() {
        let maps =
            "1000-3000 r-xp 00000500 08:01 77    /my lib/a.so\n3000-4000 rw-p 00000000 00:00 0 \n";
        let mappings = Mapping::parse_all(maps);
        let code = Mapping::find(&mappings, 0x1010).unwrap();
        assert_eq!((code.is_code, code.file_offset(0x1010)), (true, 0x510));
        assert_eq!(code.file, Path::new("/my lib/a.so"));
        assert_eq!(Mapping::find(&mappings, 0x3000).unwrap().name(), "generated code");
        assert!(Mapping::find(&mappings, 0x4000).is_none());
    }
}
