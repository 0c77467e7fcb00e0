//! The machine on which something was measured.

use crate::units::Bytes;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Host {
    /// What a row's `host` refers to.
    pub name: String,
    pub cpu: String,
    pub cores: usize,
    /// On a hybrid processor, the kind of core that timed: `performance` or `efficiency`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub core_kind: Option<String>,
    /// The data caches, from the first level up.
    pub caches: Vec<Bytes>,
    pub kernel: String,
    pub libc: Option<String>,
    pub governor: Option<String>,
    /// The kernel's `randomize_va_space`: 0 is off and 2 is full.
    pub aslr: Option<u8>,
    /// The hypervisor, or `none`.
    pub virtualisation: String,
}

impl Host {
    /// Named lines for people to read.
    pub fn facts(&self) -> Vec<(&'static str, String)> {
        let caches = (1..).zip(&self.caches).map(|(level, size)| format!("L{level} {size}"));
        let aslr = self.aslr.map(|level| ["off", "partial", "full"][usize::from(level.min(2))]);
        let cores = crate::units::counted(self.cores as u64, "core");
        let kind = self.core_kind.as_ref().map(|kind| format!(", timed on its {kind} cores"));
        vec![
            ("host", self.name.clone()),
            ("CPU", format!("{}, {cores}{}", self.cpu, kind.unwrap_or_default())),
            ("data caches", caches.collect::<Vec<_>>().join(", ")),
            ("governor", or_unknown(self.governor.as_deref())),
            ("virtualisation", self.virtualisation.clone()),
            ("kernel", self.kernel.clone()),
            ("libc", or_unknown(self.libc.as_deref())),
            ("ASLR", or_unknown(aslr)),
        ]
    }
}

fn or_unknown(fact: Option<&str>) -> String {
    fact.unwrap_or("unknown").to_owned()
}
