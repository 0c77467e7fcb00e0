//! The operating system: processes, cores, the machine's lock, folders and Slurm's commands.

pub(crate) mod answers;
pub mod cache;
pub mod clock;
pub mod cores;
pub mod cpu_clock;
pub mod disk;
pub mod executable;
pub mod host;
pub mod load;
pub mod lock;
pub mod memo;
pub mod memory;
pub mod path;
pub mod process;
pub mod quota;
mod reaper;
pub mod scratch_dir;
pub mod slurm;
pub(crate) mod stat;
pub mod temp_dir;
