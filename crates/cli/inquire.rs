//! `audit`, `detect`, `entropy` and `odds`.

use crate::args::Global;
use crate::exit::Exit;
use crate::measure::{exit_of, finish, work};
use crate::output::{self, say};
use crate::source::comma_list;
use clap::Args;
use engine::jobs::Preparation;
use engine::{Cancel, Engine, Product};
use model::input::document::Document;
use model::jobs::Job;
use model::jobs::audit::{Audit as Audited, AuditRequest, Requirement};
use store::Claim;

#[derive(Args)]
pub struct Audit {
    /// ELF executables, libraries, objects and archives
    #[arg(required = true, value_name = "FILE")]
    files: Vec<String>,
    /// Exit 3 unless every file has these: canary, pie, nx, relro, partial-relro, fortify, probes, cet, no-rpath
    #[arg(long, value_name = "LIST", value_delimiter = ',', value_parser = Requirement::parse)]
    require: Vec<Requirement>,
    /// Write a row for each function of each file, in place of the summary
    #[arg(long)]
    functions: bool,
}

#[derive(Args)]
pub struct Detect {
    /// Profiles to run the bugs under, beside their baselines [default: every protection]
    #[arg(long, alias = "profile", value_name = "LIST")]
    profiles: Vec<String>,
    /// Names or paths [default: the GCC and Clang found]
    #[arg(long, alias = "compiler", value_name = "LIST")]
    compilers: Vec<String>,
    /// Optimisation levels [default: O2]
    #[arg(long, value_name = "LIST", allow_hyphen_values = true)]
    opt: Vec<String>,
    /// Take all three from this sweep, and set its costs against the bugs stopped
    #[arg(long, value_name = "ID")]
    cost: Option<String>,
}

#[derive(Args)]
pub struct Entropy {
    /// [default: pie]
    #[arg(long)]
    profile: Option<String>,
    /// [default: the first found]
    #[arg(long)]
    compiler: Option<String>,
    /// How often the probe is started [default: 2000]
    #[arg(long, value_name = "N")]
    starts: Option<String>,
}

#[derive(Args)]
#[command(allow_negative_numbers = true)]
pub struct Odds {
    /// Random bits of the canary [default: measured here]
    #[arg(long, value_name = "N")]
    canary_bits: Option<String>,
    /// Random bits of the address [default: those of libc's, measured here]
    #[arg(long, value_name = "N")]
    address_bits: Option<String>,
    /// Guesses a second [default: 151.7]
    #[arg(long, value_name = "N")]
    rate: Option<String>,
    /// The size that a doubling population is to reach [default: 500000]
    #[arg(long, value_name = "N")]
    hosts: Option<String>,
    /// The profile to measure under [default: pie]
    #[arg(long)]
    profile: Option<String>,
    /// For the simulation [default: 1]
    #[arg(long, value_name = "N")]
    seed: Option<String>,
}

/// Flags are read just as the API's fields are.
async fn ask(
    global: &Global,
    kind: &str,
    flags: &[(&str, Option<String>)],
) -> anyhow::Result<Exit> {
    Ok(run(global, request(kind, flags)).await?.1)
}

pub fn request(kind: &str, flags: &[(&str, Option<String>)]) -> Document {
    let fields = flags.iter().filter_map(|(key, text)| Some((*key, text.as_deref()?)));
    Document::of_fields(fields.chain([("kind", kind)]))
}

async fn start(global: &Global, request: Document) -> anyhow::Result<(Engine, Job, Claim, Cancel)> {
    let stop = crate::signals::stop()?;
    let engine = global.engine().await?;
    let preparation = Preparation {
        engine: engine.clone(),
        cancel: stop.clone(),
        permit: |_| Ok(()),
        slurm: None,
    };
    let (job, claim) =
        engine.start(&engine::blocking(move || preparation.prepare(&request)).await?).await?;
    Ok((engine, job, claim, stop))
}

pub async fn run(global: &Global, request: Document) -> anyhow::Result<(Job, Exit)> {
    let (engine, job, claim, stop) = start(global, request).await?;
    let exit = finish(global, &engine, &job, claim, &stop).await?;
    if exit == Exit::Done {
        say(format!("Stored as {0}. `coalmine chart {0} -o FILE.svg` draws it.", job.id));
    }
    Ok((job, exit))
}

async fn list_functions(global: &Global, request: Document) -> anyhow::Result<(Job, Exit)> {
    let (engine, job, claim, stop) = start(global, request).await?;
    if !work(&engine, &job, claim, &stop).await? {
        return Ok((job, Exit::NotDone));
    }
    let product = crate::stored::product(&engine, &job.id).await?;
    let found: &Audited = product.downcast().expect("the job is an audit");
    output::table(global.format(), found, report::audit::every_function(found))?;
    Ok((job, exit_of(product)))
}

pub async fn detect(global: &Global, args: Detect) -> anyhow::Result<Exit> {
    let flags = [
        ("profiles", comma_list(&args.profiles)),
        ("compilers", comma_list(&args.compilers)),
        ("opt", comma_list(&args.opt)),
        ("cost", args.cost),
    ];
    ask(global, "detect", &flags).await
}

pub async fn entropy(global: &Global, args: Entropy) -> anyhow::Result<Exit> {
    ask(
        global,
        "entropy",
        &[("profile", args.profile), ("compiler", args.compiler), ("starts", args.starts)],
    )
    .await
}

pub async fn odds(global: &Global, args: Odds) -> anyhow::Result<Exit> {
    let flags = [
        ("canary_bits", args.canary_bits),
        ("address_bits", args.address_bits),
        ("rate", args.rate),
        ("hosts", args.hosts),
        ("profile", args.profile),
        ("seed", args.seed),
    ];
    ask(global, "odds", &flags).await
}

pub async fn audit(global: &Global, args: Audit) -> anyhow::Result<Exit> {
    let request = AuditRequest::document(args.files.iter().map(String::as_str));
    let (job, exit) = if args.functions && global.format() != report::Format::Json {
        list_functions(global, request).await?
    } else {
        run(global, request).await?
    };
    if args.require.is_empty() {
        return Ok(exit);
    }
    let product = global.engine().await?.product(&job).await?;
    Ok(product
        .as_ref()
        .and_then(Product::downcast)
        .map_or(exit, |found| gate(found, &args.require, exit)))
}

fn gate(found: &Audited, required: &[Requirement], otherwise: Exit) -> Exit {
    let fails = report_files(found, required, Some(false), "fails");
    let cannot_tell = report_files(found, required, None, "cannot tell about");
    match (fails, cannot_tell) {
        (true, _) => Exit::GateFailed,
        (false, true) if otherwise == Exit::Done => Exit::GateCannotTell,
        _ => otherwise,
    }
}

/// Prints each file with the requirements for which it has this answer. Tells whether there was any.
fn report_files(
    found: &Audited,
    required: &[Requirement],
    answer: Option<bool>,
    words: &str,
) -> bool {
    let mut is_found = false;
    for file in &found.files {
        let names: Vec<_> = required
            .iter()
            .filter(|wanted| wanted.is_met_by(file) == answer)
            .map(ToString::to_string)
            .collect();
        if !names.is_empty() {
            say(report::text::plain(&format!("{}: {words} {}", file.path, names.join(", "))));
            is_found = true;
        }
    }
    is_found
}
