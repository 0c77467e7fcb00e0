//! Reads which hardware threads share a physical core, and which cores are of the slower kind.

use std::path::Path;

/// One hardware thread.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cpu {
    pub number: usize,
    /// The same for all threads of one physical core.
    pub core: usize,
    /// `None` unless the processor has two kinds of core.
    pub is_efficient: Option<bool>,
    /// Each physical core has one such thread. The others are used only when no core is left.
    pub is_main: bool,
}

/// Describes the `allowed` threads by the files in `sys`. The best for timing come last.
pub fn read(sys: &Path, allowed: &[usize]) -> Vec<Cpu> {
    let efficient = list(&sys.join("devices/cpu_atom/cpus"));
    let mut cpus = Vec::new();
    for &number in allowed {
        let folder = sys.join(format!("devices/system/cpu/cpu{number}/topology"));
        let siblings = list(&folder.join("thread_siblings_list"));
        cpus.push(Cpu {
            number,
            core: siblings.first().copied().unwrap_or(number),
            is_efficient: (!efficient.is_empty()).then(|| efficient.contains(&number)),
            is_main: !siblings.iter().any(|other| *other > number && allowed.contains(other)),
        });
    }
    // Among equals the highest number is the best, as the first core tends to serve interrupts.
    cpus.sort_by_key(|cpu| (cpu.is_main, cpu.is_efficient != Some(true), cpu.number));
    cpus
}

/// The numbers in a file such as `8-15,20`. There are none if it is missing.
fn list(file: &Path) -> Vec<usize> {
    let mut numbers = Vec::new();
    for range in std::fs::read_to_string(file).unwrap_or_default().trim().split(',') {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        if let (Ok(first), Ok(last)) = (first.parse::<usize>(), last.parse()) {
            numbers.extend(first..=last);
        }
    }
    numbers
}
