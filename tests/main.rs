//! Tests of the `coalmine` binary, with real compilers, SQLite and HTTP.

#![expect(clippy::disallowed_methods, reason = "tests start programs as a user would")]

mod access;
mod accessibility;
mod answers;
mod api;
mod audit;
mod bad_input;
mod benchmarks;
mod browser;
mod builds;
mod charts;
#[path = "../crates/server/tests/http/client.rs"]
mod client;
mod cluster;
mod compare;
mod compilers;
mod daemon;
mod dashboard;
mod decisions;
mod durability;
mod explain;
mod exports;
mod failures;
mod forms;
mod functions;
mod generators;
mod hardening;
mod inspection;
mod launch;
mod layout;
mod lifecycle;
mod lockstep;
mod pages;
mod privacy;
mod program;
mod projects;
mod protection;
mod redraws;
mod released;
mod returns;
mod sharing;
mod shipping;
mod slurm;
mod storage;
mod submit;
mod suite;
mod support;
mod sweeps;
mod toolchains;
mod trimming;
mod truth;
mod views;
mod windows;
mod wrapper;
