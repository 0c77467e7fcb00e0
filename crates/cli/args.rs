//! The flags that commands take.

use crate::backend::{Backend, NodeTypes};
use clap::{Args, ValueEnum};
use model::input::InputError;
use model::profile::Opt;
use report::Format;
use std::net::SocketAddr;
use std::path::PathBuf;

#[derive(Args)]
#[command(next_help_heading = "Everywhere")]
pub struct Global {
    /// The database [default: coalmine/coalmine.db in your data folder]
    #[arg(long, global = true, env = "COALMINE_DB", value_name = "FILE")]
    db: Option<PathBuf>,
    /// How results are written [default: table; json for export]
    #[arg(long, global = true, ignore_case = true)]
    format: Option<FormatName>,
}

#[derive(Clone, Copy, ValueEnum)]
enum FormatName {
    Table,
    Json,
    Csv,
    #[value(alias = "md")]
    Markdown,
}

impl Global {
    pub fn format_or(&self, default: Format) -> Format {
        self.format.map_or(default, |name| match name {
            FormatName::Table => Format::Table,
            FormatName::Json => Format::Json,
            FormatName::Csv => Format::Csv,
            FormatName::Markdown => Format::Markdown,
        })
    }

    pub fn format(&self) -> Format {
        self.format_or(Format::Table)
    }

    pub fn database(&self) -> Result<PathBuf, InputError> {
        self.db
            .clone()
            .or_else(|| Some(dirs::data_dir()?.join("coalmine/coalmine.db")))
            .ok_or_else(|| InputError::new("you have no data folder; name a database with --db"))
    }

    pub async fn engine(&self) -> anyhow::Result<engine::Engine> {
        Ok(engine::Engine::open(&self.database()?).await?)
    }
}

/// Flags override what the spec says.
#[derive(Args, Default)]
pub struct SpecArgs {
    /// A TOML or JSON file, a preset's name, or a stored sweep's id [default: the `overview` preset, unless --generator is given]
    pub spec: Option<String>,
    /// A built-in generator, or a C file of your own
    #[arg(long)]
    pub generator: Option<String>,
    /// Values of a parameter: n=20, n=512..3499:10, n=1..4096:x2 or type=char,int
    #[arg(long = "param", value_name = "NAME=VALUES")]
    pub params: Vec<String>,
    /// A program's source: a folder, a tar archive or deb:NAME [default with a command: this one]
    #[arg(long, value_name = "DIR")]
    pub source: Option<String>,
    /// Builds the program, in a copy of its source [default: by its CMake, Meson, autotools or Make files]
    #[arg(long, value_name = "COMMAND")]
    pub build: Option<String>,
    /// Also build this git revision, and measure the change since
    #[arg(long, value_name = "REV")]
    pub against: Option<String>,
    /// Compare the figures that the command reports: a tool such as pyperf, or a table as in a spec
    #[arg(long, value_name = "READER", requires = "command")]
    pub read: Option<String>,
    /// The command of the server that `command` is a client of. Only `run` has a flag for it.
    #[arg(skip)]
    pub server_command: Option<String>,
    /// Only these of a suite's programs
    #[arg(long, alias = "program", value_name = "LIST", value_delimiter = ',')]
    pub programs: Vec<String>,
    /// Only these of a program's benchmarks
    #[arg(long, alias = "benchmark", value_name = "LIST", value_delimiter = ',')]
    pub benchmarks: Vec<String>,
    /// Profiles to compare with the baseline, such as ssp,ssp-strong+clash
    #[arg(long, value_name = "LIST")]
    pub profiles: Vec<String>,
    /// The profile that the others are compared with [default: none]
    #[arg(long, value_name = "PROFILE")]
    pub baseline: Option<String>,
    /// Names or paths [default: the GCC and Clang found]
    #[arg(long, alias = "compiler", value_name = "LIST")]
    pub compilers: Vec<String>,
    /// Optimisation levels, such as O0,O2 [default: O2, or a program's own]
    #[arg(long, value_name = "LIST", allow_hyphen_values = true)]
    pub opt: Vec<String>,
    /// The overhead that you will accept, such as 1%. `run` says whether each profile of a program fits, and `split` takes the members that do
    #[arg(long, value_name = "PCT", allow_hyphen_values = true)]
    pub budget: Option<String>,
    #[command(flatten)]
    pub measuring: Measuring,
    /// Print the spec that all this amounts to, and do nothing else
    #[arg(long)]
    pub print_spec: bool,
    /// In place of a spec, the benchmark of your own program, as it is run in its folder
    #[arg(last = true, value_name = "COMMAND", conflicts_with_all = ["spec", "generator"])]
    pub command: Vec<String>,
    /// The spec of the stored sweep that `spec` names.
    #[arg(skip)]
    pub stored: Option<Box<model::sweep::spec::Spec>>,
}

/// The flags that `versus` shares with a spec.
#[derive(Args, Default)]
pub struct Measuring {
    /// How long measuring may take, once all is built [default: by the effort, or 600 with --precision]
    #[arg(long, value_name = "N")]
    pub seconds: Option<String>,
    /// Measure until intervals are about this narrow, such as 0.5%, within --seconds
    #[arg(long, value_name = "PCT", allow_hyphen_values = true)]
    pub precision: Option<String>,
    /// Whether a program's rivals take turns, or run one after the other [default: auto]
    #[arg(long, ignore_case = true, value_parser = ["auto", "lockstep", "sequential"])]
    pub timing: Option<String>,
    /// How many timings run side by side [default: one on each physical core]
    #[arg(long, short = 'j', value_name = "N", allow_hyphen_values = true)]
    pub jobs: Option<String>,
    /// The cores that one run of a program gets [default: as many as it is seen to use]
    #[arg(long, value_name = "N", allow_hyphen_values = true)]
    pub cpus: Option<String>,
    /// quick, normal or precise [default: normal]
    #[arg(long)]
    pub effort: Option<String>,
    /// Repeats the deal of points and the layouts of an earlier sweep [default: random]
    #[arg(long, value_name = "N", allow_hyphen_values = true)]
    pub seed: Option<String>,
    /// What to call the sweep
    #[arg(long)]
    pub name: Option<String>,
}

#[derive(Args)]
pub struct Versus {
    /// Each in quotes. The first is the baseline, and all run in this folder
    #[arg(value_name = "COMMAND", required = true, num_args = 2..)]
    pub commands: Vec<String>,
    #[command(flatten)]
    pub measuring: Measuring,
    #[command(flatten)]
    pub gate: GateArgs,
}

#[derive(Args, Clone, Default)]
pub struct GateArgs {
    /// Exit 0 only if every overhead lies below this; 3 if one lies above, 4 if that is unclear, 1 if one is missing.
    /// BENCHMARK=PCT sets one benchmark's limit, and may be repeated
    #[arg(long, value_name = "[BENCHMARK=]PCT", value_parser = limit, allow_hyphen_values = true)]
    pub max_overhead: Vec<(Option<String>, f64)>,
    /// The same for each profile's mean, which for a program is the geometric mean of its benchmarks
    #[arg(long, value_name = "PCT", value_parser = percentage, allow_hyphen_values = true)]
    pub max_mean_overhead: Option<f64>,
}

fn limit(text: &str) -> Result<(Option<String>, f64), InputError> {
    let (name, pct) = text.rsplit_once('=').map_or((None, text), |(name, pct)| (Some(name), pct));
    Ok((name.map(|name| name.trim().to_owned()), percentage(pct)?))
}

fn percentage(text: &str) -> Result<f64, InputError> {
    let number =
        text.trim().trim_end_matches('%').trim().parse().ok().filter(|pct: &f64| pct.is_finite());
    number.ok_or_else(|| InputError::new("give a percentage, such as 2 or 0.5%"))
}

#[derive(Args)]
#[command(mut_arg("profiles", |arg| arg.long("profile").alias("profiles").required(true).value_name("BUNDLE").help("The bundle, or profiles joined by +")))]
pub struct Split {
    #[command(flatten)]
    pub spec: SpecArgs,
    /// The members to take first [default: as the bundle is written]
    #[arg(long, value_name = "LIST", value_delimiter = ',', allow_hyphen_values = true)]
    pub priority: Vec<String>,
}

#[derive(Args)]
#[command(mut_arg("profiles", |arg| arg.alias("profile")))]
pub struct Run {
    #[command(flatten)]
    pub spec: SpecArgs,
    #[command(flatten)]
    pub gate: GateArgs,
    /// Starts the server that COMMAND is a client of, for each run. Both find their port in $PORT
    #[arg(long = "server", value_name = "COMMAND", requires = "command")]
    pub server_command: Option<String>,
    /// Serve the dashboard while measuring, and keep it up afterwards
    #[arg(long)]
    pub serve: bool,
    #[command(flatten)]
    pub server: Serve,
    #[command(flatten)]
    pub node_types: NodeTypes,
}

#[derive(Args)]
pub struct Exec {
    /// One profile, or several joined by +
    #[arg(long, alias = "profiles", required = true)]
    pub profile: Vec<String>,
    /// The command, with its arguments
    #[arg(required = true, trailing_var_arg = true)]
    pub command: Vec<std::ffi::OsString>,
}

#[derive(Args)]
pub struct Serve {
    /// Where the daemon listens
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:7878", value_parser = address)]
    pub listen: SocketAddr,
    /// Take C, flags and compiler commands from requests. Anyone with the token can then run code as you
    #[arg(long)]
    pub allow_code: bool,
    /// Let anyone who can reach the address read, without the token
    #[arg(long)]
    pub public_read: bool,
    /// Also answer to this host name, as behind a proxy
    #[arg(long, value_name = "NAME")]
    pub allow_host: Vec<String>,
    #[command(flatten)]
    pub backend: Backend,
}

#[derive(Args)]
#[command(mut_arg("profiles", |arg| arg.alias("profile")))]
pub struct Submit {
    #[command(flatten)]
    pub spec: SpecArgs,
    /// The daemon [default: http://127.0.0.1:7878]
    #[arg(long, env = "COALMINE_SERVER", value_name = "URL")]
    pub server: Option<String>,
    /// Wait for the sweep, then print and exit as `run` does
    #[arg(long)]
    pub wait: bool,
    #[command(flatten)]
    pub gate: GateArgs,
    /// Submitting the same spec under the same key again gives the same sweep
    #[arg(long = "idempotency-key", value_name = "KEY")]
    pub key: Option<String>,
    #[command(flatten)]
    pub node_types: NodeTypes,
}

fn address(text: &str) -> Result<SocketAddr, InputError> {
    let numeric = text.replacen("localhost", "127.0.0.1", 1);
    numeric
        .parse()
        .map_err(|_| InputError::new("give an address and a port, such as 127.0.0.1:7878"))
}

#[derive(Args)]
pub struct FilterArgs {
    /// Only these compilers
    #[arg(long, visible_alias = "compiler", value_name = "LIST", value_delimiter = ',')]
    pub compilers: Vec<String>,
    /// Only these optimisation levels
    #[arg(long, value_name = "LIST", value_delimiter = ',', value_parser = Opt::parse, allow_hyphen_values = true)]
    pub opt: Vec<Opt>,
    /// Only these profiles
    #[arg(long, visible_alias = "profile", value_name = "LIST", value_delimiter = ',')]
    pub profiles: Vec<String>,
    /// Only points with these values, such as type=char
    #[arg(long, value_name = "NAME=VALUE", value_delimiter = ',')]
    pub at: Vec<String>,
}

#[derive(Args)]
pub struct Study {
    /// The report to write [default: study-ID.html]
    #[arg(short, long, value_name = "FILE.html")]
    pub output: Option<PathBuf>,
    /// Names or paths [default: the GCC and Clang found]
    #[arg(long, alias = "compiler", value_name = "LIST")]
    pub compilers: Vec<String>,
    /// quick, normal or precise
    #[arg(long, default_value = "precise")]
    pub effort: String,
    /// Repeats the layouts of an earlier study [default: random]
    #[arg(long, value_name = "N", allow_hyphen_values = true)]
    pub seed: Option<String>,
}

#[derive(Args)]
pub struct Chart {
    pub id: String,
    /// The picture to write, ending in .svg or .png
    #[arg(short, long, value_name = "FILE")]
    pub output: PathBuf,
    /// A parameter for the x-axis [default: the frame size]
    #[arg(long, value_name = "NAME")]
    pub x: Option<String>,
    /// The x-axis' scale [default: whichever suits the points]
    #[arg(long, value_parser = ["linear", "log"])]
    pub scale: Option<String>,
    /// Curves, or heat maps of two parameters [default: heat maps where two are swept]
    #[arg(long, value_parser = ["curves", "heat"])]
    pub kind: Option<String>,
    /// The parameter up the side of a heat map
    #[arg(long, value_name = "NAME")]
    pub y: Option<String>,
    /// Where the x-axis starts
    #[arg(long, value_name = "X")]
    pub from: Option<f64>,
    /// Where the x-axis ends
    #[arg(long, value_name = "X")]
    pub to: Option<f64>,
    /// A panel for each compiler and level, or for each profile [default: profile, where costs lie far apart]
    #[arg(long, value_parser = ["build", "profile"])]
    pub panels: Option<String>,
    /// Draw overhead in nanoseconds [default: where percent misleads]
    #[arg(long)]
    pub ns: bool,
    /// Draw overhead in percent
    #[arg(long, conflicts_with = "ns")]
    pub pct: bool,
    /// Light lines on a dark ground
    #[arg(long)]
    pub dark: bool,
    #[command(flatten)]
    pub filter: FilterArgs,
}
