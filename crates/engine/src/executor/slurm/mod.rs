//! Runs a sweep's chunks on a Slurm cluster. Only the submitter opens the database.

mod dispatch;
mod error;
mod folder;
mod intake;
pub mod task;

pub(crate) use intake::Cluster;
