//! The list of commands.

use crate::args::{
    Chart, Exec, FilterArgs, GateArgs, Global, Run, Serve, SpecArgs, Split, Study, Submit, Versus,
};
use clap::{Parser, Subcommand};
use std::path::PathBuf;

/// Measures what stack protections and other hardening cost.
#[derive(Parser)]
#[command(
    version,
    after_help = "Start with: coalmine run --serve\nIn your own project: coalmine run --profiles openssf -- ./build/bench"
)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    #[command(flatten)]
    pub global: Global,
}

#[derive(Subcommand)]
pub enum Command {
    /// Measure a sweep, store it and print what it found
    Run(Run),
    /// Compare commands that are already built, such as two builds of a package
    Versus(Versus),
    /// Say what a sweep would do, without measuring
    #[command(mut_arg("profiles", |arg| arg.alias("profile")))]
    Plan(SpecArgs),
    /// Find out why one variant is slower or faster, or which of a program's functions pay
    Explain(crate::functions::Explain),
    /// Find a few functions to exempt so that a profile fits a budget, and write that as a patch
    Trim(crate::functions::Trim),
    /// Say why a program's function got a canary, probes or zeroing under each profile, or why not
    Why(crate::functions::Why),
    /// Measure each member of a bundle alone and left out, and choose those that fit a budget
    Split(Split),
    /// Test the hypotheses about speed-ups on this machine, and write a report
    Study(Study),
    /// Write a job's result as one self-contained HTML file
    Report {
        id: String,
        #[arg(short, long, value_name = "FILE.html")]
        output: PathBuf,
    },
    /// Finish a job that was stopped
    Resume { id: String },
    /// List what is stored
    List,
    /// Print what a sweep found
    Show {
        id: String,
        /// Every curve, finding and warning, however many
        #[arg(long)]
        all: bool,
        #[command(flatten)]
        gate: GateArgs,
    },
    /// Write every row of a sweep
    Export {
        id: String,
        #[command(flatten)]
        filter: FilterArgs,
        /// Write the whole sweep, with its samples and provenance, for `import`
        #[arg(long, value_name = "FILE", conflicts_with_all = ["compilers", "opt", "profiles", "at"])]
        archive: Option<PathBuf>,
        /// Write the patch of a trim
        #[arg(long, value_name = "FILE", conflicts_with = "archive")]
        patch: Option<PathBuf>,
        /// Write the binaries that a program's benchmarks ran, in a folder for each build
        #[arg(long, value_name = "DIR", conflicts_with_all = ["archive", "patch", "at"])]
        binaries: Option<PathBuf>,
    },
    /// Store the sweep in an archive. Nothing in it is ever run
    Import { file: PathBuf },
    /// Set two sweeps side by side, with B's overheads less A's
    Compare { a: String, b: String },
    /// Draw overhead against frame size, or a program's forest plot and heat maps
    Chart(Chart),
    /// Remove a sweep and its results
    Delete { id: String },
    /// Run the daemon: the dashboard, the REST API and the queue
    Serve(Serve),
    /// Queue a sweep on a daemon
    Submit(Submit),
    /// Stop a job, and keep what it has finished
    Cancel {
        id: String,
        /// The daemon that has it [default: whoever runs it from the database]
        #[arg(long, env = "COALMINE_SERVER", value_name = "URL")]
        server: Option<String>,
    },
    /// Run a command under renew-canary, aslr-off or permute
    Exec(Exec),
    /// Read the protections out of ELF files and archives, without running them
    Audit(crate::inquire::Audit),
    /// Run small bugs under each profile, and see which it stops
    Detect(crate::inquire::Detect),
    /// Measure how random the layout of a process is
    Entropy(crate::inquire::Entropy),
    /// Work out how many guesses a canary and an address withstand
    Odds(crate::inquire::Odds),
    /// List the built-in generators, or print one's C
    Generators { name: Option<String> },
    /// List the built-in profiles
    Profiles,
    /// List the built-in specs, or print one
    Presets { name: Option<String> },
    /// Describe this host and its compilers, and measure how small a difference it can resolve
    Doctor,
    /// Print a shell's completions
    Completions { shell: clap_complete::Shell },
    /// Write the man pages into a folder
    #[command(hide = true)]
    Man { folder: PathBuf },
    /// Measure one chunk, as a task of Slurm's
    #[command(hide = true)]
    Task { folder: PathBuf, chunk: u32 },
}

impl Command {
    pub fn spec_args(&mut self) -> Option<&mut SpecArgs> {
        match self {
            Self::Run(Run { spec, server_command, .. }) => {
                spec.server_command = server_command.take();
                Some(spec)
            }
            Self::Plan(spec)
            | Self::Split(Split { spec, .. })
            | Self::Submit(Submit { spec, .. }) => Some(spec),
            _ => None,
        }
    }
}
