//! Reads frame size, guards and identity out of compiled functions.

use crate::elf::{ObjectFile, Unreadable};
use crate::inspect::fortify;
use crate::x86::{self, Disassembly, Marks, Site};
use model::sweep::variant::Frame;
use model::units::Bytes;

/// What one function's machine code shows.
#[derive(Clone, Debug)]
pub struct Code {
    pub frame: Frame,
    /// How to finish `frame` by running the function, when its size is decided at run time.
    pub run_time: Option<RunTime>,
    pub marks: Marks,
    /// The routine or instruction through which it fills memory in bulk, if there is one.
    pub bulk_write: Option<&'static str>,
    /// Equal for two functions when they, and all that they reach, are the same code and data.
    pub fingerprint: [u8; 32],
    references: Vec<String>,
}

#[derive(Clone, Debug)]
pub struct RunTime {
    pub fixed_bytes: Bytes,
    pub fixed_probes: u32,
    pub sites: Vec<Site>,
}

impl Code {
    pub fn of(object: &ObjectFile<'_>, name: &str) -> Result<Self, Unreadable> {
        let function =
            object.function(name).ok_or_else(|| Unreadable::NoFunction(name.to_owned()))?;
        let code = Disassembly::new(function.bytes, function.place.1, object.bitness);
        let stack = code.stack();
        let references: Vec<String> =
            function.references.iter().map(|reference| reference.name.clone()).collect();

        let marks = code.marks(&stack);
        let cold_bytes =
            object.function(&format!("{name}.cold")).map_or(0, |cold| cold.bytes.len());
        let is_fixed = stack.is_fixed();
        let uses_memset =
            refers_to(&references, "memset") || refers_to(&references, "__memset_chk");
        Ok(Self {
            frame: Frame {
                bytes: is_fixed.then_some(stack.bytes),
                canary: marks.reads_guard
                    || refers_to(&references, "__stack_chk_")
                    || refers_to(&references, "__security_cookie"),
                probes: is_fixed.then_some(stack.probes),
                code_bytes: Bytes((function.bytes.len() + cold_bytes) as u64),
            },
            run_time: stack.sites.filter(|sites| !sites.is_empty()).map(|sites| RunTime {
                fixed_bytes: stack.bytes,
                fixed_probes: stack.probes,
                sites,
            }),
            bulk_write: uses_memset.then_some("memset").or(marks.bulk_store),
            fingerprint: x86::fingerprint(object, name),
            marks,
            references,
        })
    }

    /// Whether it calls the checked form of a libc function.
    pub fn is_fortified(&self) -> bool {
        self.references.iter().any(|name| fortify::is_fortified(name) == Some(true))
    }

    /// Whether it uses a symbol whose name has this prefix.
    pub fn refers_to(&self, prefix: &str) -> bool {
        refers_to(&self.references, prefix)
    }
}

fn refers_to(references: &[String], prefix: &str) -> bool {
    references.iter().any(|name| name.starts_with(prefix))
}
