//! What an x86 processor, and Linux, say about it.

/// Whether coalmine was built for a host that it supports.
pub const IS_HOST: bool = cfg!(all(target_os = "linux", target_arch = "x86_64"));

/// `field` looks a name up in `/proc/cpuinfo`.
pub fn processor_name<'a>(field: impl Fn(&str) -> &'a str) -> String {
    format!("{} (family {}, model {})", field("model name"), field("cpu family"), field("model"))
}

/// The hypervisor's name, or `none`. `flags` is that field of `/proc/cpuinfo`.
pub fn virtualisation(flags: &str) -> String {
    let is_guest = flags.split(' ').any(|flag| flag == "hypervisor");
    if is_guest { hypervisor() } else { "none".to_owned() }
}

/// glibc turns the shadow stack on only when asked. Being permissive, it turns it off again, and
/// does not fail, when a program loads a library that lacks the mark.
pub const SHADOW_STACK_TUNABLES: &str = "glibc.cpu.hwcaps=SHSTK:glibc.cpu.x86_shstk=permissive";

/// Whether a process's `/proc/PID/status` shows that CET's shadow stack is enforced.
pub fn has_shadow_stack(status: &str) -> bool {
    status.lines().any(|line| line.starts_with("x86_Thread_features:") && line.contains("shstk"))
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
