//! Reads frame size, guards and identity out of compiled functions.

pub mod audit;
mod file;
mod fingerprint;
pub(crate) mod headers;
pub mod image;
mod marks;
pub mod placebo;
mod protection;
mod stack;
mod view;

pub use file::ObjectFile;
pub use marks::Marks;
pub use stack::Site;
pub use view::side;

use crate::workshop::Built;
use model::units::Bytes;
use model::variant::Frame;

/// What one function's machine code shows.
#[derive(Clone, Debug)]
pub struct Code {
    pub frame: Frame,
    /// How to finish `frame` by running the function, when its size is decided at run time.
    pub run_time: Option<RunTime>,
    pub marks: Marks,
    /// `memset` or `rep stos`, when the function writes through one.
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
    pub fn of(object: &ObjectFile<'_>, name: &str) -> Built<Self> {
        let function = object.function(name).ok_or_else(|| {
            format!("the object file has no machine code for `{name}`; is it compiled with -flto?")
        })?;
        let instructions = function.decode(object.bitness);
        let stack = stack::trace(&instructions, object.bitness);
        let references: Vec<String> =
            function.references.iter().map(|reference| reference.name.clone()).collect();
        let refers_to = |name: &str| references.iter().any(|other| other.starts_with(name));
        let marks = Marks::of(&instructions, stack.has_locals(object.bitness));
        let cold_bytes =
            object.function(&format!("{name}.cold")).map_or(0, |cold| cold.bytes.len());
        let is_fixed = stack.sites.as_ref().is_some_and(Vec::is_empty);
        let uses_memset = refers_to("memset") || refers_to("__memset_chk");
        Ok(Self {
            frame: Frame {
                bytes: is_fixed.then_some(stack.bytes),
                canary: marks.reads_guard
                    || refers_to("__stack_chk_")
                    || refers_to("__security_cookie"),
                probes: is_fixed.then_some(stack.probes),
                code_bytes: Bytes((function.bytes.len() + cold_bytes) as u64),
            },
            run_time: stack.sites.filter(|_| !is_fixed).map(|sites| RunTime {
                fixed_bytes: stack.bytes,
                fixed_probes: stack.probes,
                sites,
            }),
            bulk_write: uses_memset.then_some("memset").or(marks.rep_stos.then_some("rep stos")),
            fingerprint: fingerprint::of(object, name),
            marks,
            references,
        })
    }

    /// Whether it uses a symbol whose name starts so.
    pub fn refers_to(&self, prefix: &str) -> bool {
        self.references.iter().any(|name| name.starts_with(prefix))
    }
}
