//! How much more memory this process and its children can have.

use model::units::Bytes;
use std::fs::read_to_string;
use std::path::Path;

/// The least of what the machine has free, and of what each control group above us still allows.
pub fn available() -> Option<Bytes> {
    let machine = field(&read_to_string("/proc/meminfo").ok()?, "MemAvailable:")? * 1024;
    let groups = read_to_string("/proc/self/cgroup").unwrap_or_default();
    let own = groups.lines().find_map(|line| line.strip_prefix("0::/")).unwrap_or_default();
    let left_in = |group: &Path| {
        let read = |name| read_to_string(Path::new("/sys/fs/cgroup").join(group).join(name)).ok();
        let limit: u64 = read("memory.max")?.trim().parse().ok()?;
        // Cached files count as used too, but the kernel gives those up.
        Some(limit.saturating_sub(field(&read("memory.stat")?, "anon ")?))
    };
    Some(Bytes(Path::new(own).ancestors().filter_map(left_in).fold(machine, u64::min)))
}

fn field(text: &str, name: &str) -> Option<u64> {
    text.lines().find_map(|line| line.strip_prefix(name)?.split_whitespace().next()?.parse().ok())
}
