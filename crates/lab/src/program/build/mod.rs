//! Copies a program, builds it under a profile, and links it again in other layouts.

pub(super) mod copy;
mod invocation;
pub(super) mod layouts;
pub(super) mod movable;
pub(super) mod records;
pub(super) mod relink;
mod relocate;
pub mod snapshot;
pub(super) mod verify;
pub mod wrapper;
