//! Finds the limit that a container or a service puts on this process's CPU time.

use std::fs;
use std::path::Path;

/// In cores. Past it, the kernel stops all our processes for the rest of a period.
pub fn cores() -> Option<f64> {
    let groups = fs::read_to_string("/proc/self/cgroup").ok()?;
    least(&groups, Path::new("/sys/fs/cgroup"))
}

/// The least quota of our groups and of those above them, in either version of cgroups.
fn least(groups: &str, mounted: &Path) -> Option<f64> {
    let mut quotas = Vec::new();
    for line in groups.lines() {
        let mut fields = line.splitn(3, ':').skip(1);
        let (controllers, group) = (fields.next()?, fields.next()?);
        let top = mounted.join(controllers);
        for above in Path::new(group.trim_start_matches('/')).ancestors() {
            quotas.extend(quota_of(&top.join(above)));
        }
    }
    quotas.into_iter().reduce(f64::min)
}

fn quota_of(group: &Path) -> Option<f64> {
    let files = ["cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us"];
    let text: String =
        files.iter().filter_map(|name| fs::read_to_string(group.join(name)).ok()).collect();
    // No limit is written as `max` or as -1.
    let mut numbers = text.split_whitespace().map(str::parse::<u32>);
    Some(f64::from(numbers.next()?.ok()?) / f64::from(numbers.next()?.ok()?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_tightest_quota_above_a_process_counts_in_both_versions() {
        let mounted = tempfile::tempdir().unwrap();
        for (name, text) in [
            ("pod/cpu.max", "50000 100000\n"),
            ("pod/app/cpu.max", "max 100000\n"),
            ("cpu,cpuacct/cpu.cfs_quota_us", "-1\n"),
            ("cpu,cpuacct/cpu.cfs_period_us", "100000\n"),
            ("cpu,cpuacct/job/cpu.cfs_quota_us", "150000\n"),
            ("cpu,cpuacct/job/cpu.cfs_period_us", "100000\n"),
        ] {
            let file = mounted.path().join(name);
            fs::create_dir_all(file.parent().unwrap()).unwrap();
            fs::write(file, text).unwrap();
        }
        assert_eq!(least("0::/pod/app\n", mounted.path()), Some(0.5));
        assert_eq!(least("4:pids:/\n2:cpu,cpuacct:/job\n", mounted.path()), Some(1.5));
        assert_eq!(least("2:cpu,cpuacct:/\n0::/\n", mounted.path()), None);
    }
}
