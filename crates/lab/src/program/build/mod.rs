//! Copies a program, builds it under a profile, and links it again in other layouts.

pub(super) mod build_mode;
pub(super) mod compiler_arg;
pub(super) mod copy;
pub mod download;
pub mod fetch;
pub(super) mod file_kind;
mod forced;
pub mod git;

pub(super) mod layouts;
mod libtool;
mod mirror;
pub(super) mod notes;
mod opened;
mod parts;
mod reach;
pub(super) mod records;
pub(super) mod relink;
mod relocate;
pub mod snapshot;
mod sources;
mod stamp;
mod strays;
pub mod systems;
pub(super) mod verify;
pub mod wrapper;
