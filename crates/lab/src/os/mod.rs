//! The operating system: processes, cores, leases, locks, folders and Slurm's commands.

pub(crate) mod answers;
pub mod cache;
pub(crate) mod cache_lock;
pub mod clock;
pub mod cores;
pub mod cpu_clock;
pub mod disk;
pub mod executable;
pub mod host;
pub mod lease;
pub mod load;
pub mod lock;
pub mod memo;
pub mod memory;
pub mod path;
pub mod process;
pub mod quota;
mod reaper;
pub(crate) mod schedstat;
pub mod scratch_dir;
pub mod slurm;
pub(crate) mod stat;
pub mod temp_dir;
mod topology;
