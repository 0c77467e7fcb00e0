//! Describes this machine.

use crate::os::process::Cancel;
use crate::os::{cores, process};
use machine_code::x86;
use model::host::Host;
use model::units::Bytes;
use std::path::Path;
use std::time::Duration;

pub fn describe() -> Host {
    let uname = rustix::system::uname();
    let timing_core = cores::Cores::of_machine().timing_core();
    let core = format!("/sys/devices/system/cpu/cpu{timing_core}");
    let cpuinfo = read("/proc/cpuinfo").unwrap_or_default();

    Host {
        name: uname.nodename().to_string_lossy().into_owned(),
        cpu: x86::processor_name(|name| cpu_field(&cpuinfo, name)),
        cores: cores::count(),
        core_kind: cores::Cores::of_machine().timing_kind().map(str::to_owned),
        caches: (0..8)
            .filter_map(|index| data_cache(&format!("{core}/cache/index{index}")))
            .collect(),
        kernel: uname.release().to_string_lossy().into_owned(),
        libc: libc(),
        governor: read(&format!("{core}/cpufreq/scaling_governor")),
        aslr: read("/proc/sys/kernel/randomize_va_space").and_then(|level| level.parse().ok()),
        virtualisation: x86::virtualisation(cpu_field(&cpuinfo, "flags")),
    }
}

/// The `cpu` of [`describe`], which needs no child process.
pub fn processor() -> String {
    let cpuinfo = read("/proc/cpuinfo").unwrap_or_default();
    x86::processor_name(|name| cpu_field(&cpuinfo, name))
}

fn cpu_field<'a>(cpuinfo: &'a str, name: &str) -> &'a str {
    let mut pairs = cpuinfo.lines().filter_map(|line| line.split_once(':'));
    pairs.find(|(key, _)| key.trim() == name).map_or("unknown", |(_, value)| value.trim())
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
    output_of(["getconf", "GNU_LIBC_VERSION"])
}

/// What this host lacks, besides a compiler, for anything to be measured.
pub fn lacks() -> Vec<&'static str> {
    let binutils = output_of(["objcopy", "--version"]).and_then(|output| {
        let version = output.lines().next()?.split(' ').rfind(|word| word.contains('.'))?;
        let mut numbers = version.split(['.', '-']).map(|number| number.parse::<u32>().ok());
        numbers.next()?.zip(numbers.next()?)
    });
    let may_be_glibc = libc().is_some() || crate::os::path::locate("getconf").is_none();
    let needs = [
        ("glibc as its C library", may_be_glibc),
        ("binutils 2.33 or later", binutils >= Some((2, 33))),
    ];
    needs.into_iter().filter(|(_, is_met)| !is_met).map(|(need, _)| need).collect()
}

fn output_of(argv: [&str; 2]) -> Option<String> {
    let finished =
        process::run(&argv, Path::new("/"), Duration::from_secs(10), &Cancel::default()).ok()?;
    finished.failure.is_none().then(|| finished.output.trim().to_owned())
}
