//! How much more memory this process and its children can have.

use model::units::Bytes;
use std::fs::read_to_string;
use std::path::Path;

/// The least of what the machine has free, and of what each control group above us still allows.
pub fn available() -> Option<Bytes> {
    let machine = field(&read_to_string("/proc/meminfo").ok()?, "MemAvailable:")? * 1024;
    let groups = read_to_string("/proc/self/cgroup").unwrap_or_default();
    let group = groups.lines().find_map(|line| line.strip_prefix("0::/")).unwrap_or_default();
    Some(Bytes(Path::new(group).ancestors().filter_map(left_in).fold(machine, u64::min)))
}

/// The bytes that a control group still allows. `None` if it has no limit.
fn left_in(group: &Path) -> Option<u64> {
    let folder = Path::new("/sys/fs/cgroup").join(group);
    let limit: u64 = read_to_string(folder.join("memory.max")).ok()?.trim().parse().ok()?;
    // Cached files count as used too, but the kernel gives those up.
    let used = field(&read_to_string(folder.join("memory.stat")).ok()?, "anon ")?;
    Some(limit.saturating_sub(used))
}

fn field(text: &str, name: &str) -> Option<u64> {
    text.lines().find_map(|line| line.strip_prefix(name)?.split_whitespace().next()?.parse().ok())
}
