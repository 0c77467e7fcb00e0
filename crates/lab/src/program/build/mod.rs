//! Copies a program, builds it under a profile, and links it again in other layouts.

pub(super) mod copy;
mod invocation;
pub(super) mod records;
pub(super) mod relink;
pub mod snapshot;
pub(super) mod verify;
pub mod wrapper;
