//! Describes this machine.

use crate::cores;
use crate::process::{self, Cancel};
use model::host::Host;
use model::units::Bytes;
use std::path::Path;
use std::time::Duration;

pub fn describe() -> Host {
    let uname = rustix::system::uname();
    let core = format!("/sys/devices/system/cpu/cpu{}", cores::timing_core());
    let cpuinfo = read("/proc/cpuinfo").unwrap_or_default();
    let field = |name: &str| {
        let mut pairs = cpuinfo.lines().filter_map(|line| line.split_once(':'));
        pairs.find(|(key, _)| key.trim() == name).map_or("unknown", |(_, value)| value.trim())
    };
    let is_guest = field("flags").split(' ').any(|flag| flag == "hypervisor");
    Host {
        name: uname.nodename().to_string_lossy().into_owned(),
        cpu: format!(
            "{} (family {}, model {})",
            field("model name"),
            field("cpu family"),
            field("model")
        ),
        cores: cores::count(),
        caches: (0..8)
            .filter_map(|index| data_cache(&format!("{core}/cache/index{index}")))
            .collect(),
        kernel: uname.release().to_string_lossy().into_owned(),
        libc: libc(),
        governor: read(&format!("{core}/cpufreq/scaling_governor")),
        aslr: read("/proc/sys/kernel/randomize_va_space").and_then(|level| level.parse().ok()),
        virtualisation: if is_guest { hypervisor() } else { "none".to_owned() },
    }
}

fn read(path: &str) -> Option<String> {
    std::fs::read_to_string(path).ok().map(|text| text.trim().to_owned())
}

fn data_cache(folder: &str) -> Option<Bytes> {
    read(&format!("{folder}/type")).filter(|kind| kind != "Instruction")?;
    let kibibytes: u64 = read(&format!("{folder}/size"))?.strip_suffix('K')?.parse().ok()?;
    Some(Bytes(kibibytes << 10))
}

fn libc() -> Option<String> {
    let argv = ["getconf", "GNU_LIBC_VERSION"];
    let finished =
        process::run(&argv, Path::new("/"), Duration::from_secs(10), &Cancel::default()).ok()?;
    finished.failure.is_none().then(|| finished.output.trim().to_owned())
}

#[cfg(target_arch = "x86_64")]
fn hypervisor() -> String {
    #[allow(unused_unsafe, reason = "older Rust versions need it")]
    // SAFETY: every x86-64 processor has CPUID.
    let leaf = unsafe { std::arch::x86_64::__cpuid(0x4000_0000) };
    let name = [leaf.ebx, leaf.ecx, leaf.edx].map(u32::to_le_bytes).concat();
    match String::from_utf8_lossy(&name).trim_end_matches('\0') {
        "KVMKVMKVM" => "KVM".to_owned(),
        other => other.to_owned(),
    }
}

#[cfg(not(target_arch = "x86_64"))]
fn hypervisor() -> String {
    "unknown".to_owned()
}
