//! `fixtures/turns/busy.c` runs for a given CPU time, so its costs are known on any machine.

use crate::support::{Sandbox, fixture, number};
use serde_json::Value;

pub const PLANTED: &str = "profiles = 'planted'\n[profile.planted]\ncflags = '-DPERCENT=120'";
pub const BUILD: &str = "cc -O2 -pthread busy.c -o busy";
pub const TOOK: &str = "read = { regex = 'took (.+)', unit = 'ms', direction = 'lower' }";

pub fn sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.sh(&format!("cp -r '{}' source", fixture("turns").display())).ok();
    sandbox
}

/// With `busy` built in its folder.
pub fn prebuilt() -> Sandbox {
    let sandbox = sandbox();
    sandbox.sh("cc -O2 -pthread source/busy.c -o busy").ok();
    sandbox
}

/// Starting and ending a process takes a little CPU time that no flag changes, and a busy host
/// adds the noise that the interval shows. However noisy it is, half of a cost must be found.
#[track_caller]
pub fn assert_costs(row: &Value, pct: f64) {
    let [found, high] = ["overhead_pct", "high_pct"].map(|name| number(&row[name]));
    let tolerance = 2.0 + pct / 10.0 + (high - found);
    assert!(row["timing"] == "lockstep" && (found - pct).abs() < tolerance, "{row:#}");
    assert!(pct == 0.0 || found > pct / 2.0, "{row:#}");
}
