//! `explain`, `trim` and `why`: the commands that look into a stored sweep.

use crate::args::{FilterArgs, Global};
use crate::exit::Exit;
use crate::inquire;
use crate::output::say;
use crate::{signals, stored};
use clap::Args;
use engine::Product;
use engine::jobs::JobKind;
use model::input::InputError;
use model::input::document::{Data, Document};
use model::jobs::trim::{Trim as Trimmed, TrimOutcome};
use model::subject::param::Value;
use model::subject::suite::PROGRAM;
use std::path::{Path, PathBuf};

#[derive(Args)]
pub struct Explain {
    /// The sweep
    id: String,
    #[command(flatten)]
    variant: FilterArgs,
    /// The program, in a suite
    #[arg(long)]
    program: Option<String>,
    /// How long a program is sampled [default: 30, or by the sweep's effort]
    #[arg(long, value_name = "N", value_parser = seconds)]
    seconds: Option<f64>,
}

/// One build of a sweep. Each flag is needed only where there is a choice.
#[derive(Args)]
struct Picked {
    /// The sweep of a program
    id: String,
    /// The program, in a suite
    #[arg(long)]
    program: Option<String>,
    /// Only this profile
    #[arg(long, alias = "profiles")]
    profile: Option<String>,
    /// Only this compiler
    #[arg(long, alias = "compilers")]
    compiler: Option<String>,
    /// Only this optimisation level
    #[arg(long, allow_hyphen_values = true)]
    opt: Option<String>,
}

#[derive(Args)]
pub struct Trim {
    #[command(flatten)]
    picked: Picked,
    /// The overhead to get within, such as 1%
    #[arg(long, value_name = "PCT", allow_hyphen_values = true)]
    budget: String,
    /// Write the attributes as a patch, for `patch -p1` or `git apply` at the top of the source
    #[arg(long, value_name = "FILE")]
    patch: Option<PathBuf>,
    /// Only this benchmark, as benchmark=NAME [default: the geometric mean of all]
    #[arg(long, value_name = "NAME=VALUE")]
    at: Vec<String>,
    /// How long each of its five to fifteen measurements takes [default: 30, or as the sweep's did]
    #[arg(long, value_name = "N")]
    seconds: Option<String>,
}

#[derive(Args)]
pub struct Why {
    #[command(flatten)]
    picked: Picked,
    /// A name, FILE:NAME, a file for all of its functions, or '*'
    function: String,
}

fn seconds(text: &str) -> Result<f64, InputError> {
    let seconds = text
        .trim()
        .trim_end_matches('s')
        .trim()
        .parse()
        .ok()
        .filter(|seconds| (1.0..=86400.0).contains(seconds));
    seconds.ok_or_else(|| InputError::new("give from 1 to 86400 seconds"))
}

impl Picked {
    /// Flags are read just as the API's fields are.
    fn request(self, kind: &str, more: &[(&str, Option<String>)]) -> Document {
        let own = [
            ("sweep", Some(self.id)),
            ("program", self.program),
            ("profile", self.profile),
            ("compiler", self.compiler),
            ("opt", self.opt),
        ];
        inquire::request(kind, &[&own, more].concat())
    }
}

pub async fn explain(global: &Global, args: Explain) -> anyhow::Result<Exit> {
    let stop = signals::stop()?;
    let engine = global.engine().await?;
    let mut filter = args.variant.filter()?;
    filter.params.extend(args.program.map(|name| (PROGRAM.to_owned(), Value::Text(name))));
    let mut input = engine.explain_input(&args.id, filter).await?;
    input.seconds = args.seconds;
    let (job, claim) = engine.start(&input.new_job()).await?;
    say(format!("Explanation {}: {}.", job.id, report::text::plain(&job.name)));
    crate::measure::finish(global, &engine, &job, claim, &stop).await
}

pub async fn why(global: &Global, args: Why) -> anyhow::Result<Exit> {
    Ok(inquire::run(global, args.picked.request("why", &[("function", Some(args.function))]))
        .await?
        .1)
}

pub async fn trim(global: &Global, args: Trim) -> anyhow::Result<Exit> {
    args.patch.as_deref().map(crate::saving::check_folder).transpose()?;
    let mut request =
        args.picked.request("trim", &[("budget", Some(args.budget)), ("seconds", args.seconds)]);
    for flag in &args.at {
        let (name, value) = crate::source::assignment(flag)?;
        request.set(&["at", name], Data::Text(value.to_owned()));
    }
    let (job, exit) = inquire::run(global, request).await?;
    match (args.patch, exit) {
        (Some(file), Exit::Done) => patch(global, &job.id, &file).await,
        (None, Exit::Done) => {
            let product = stored::product(&global.engine().await?, &job.id).await?;
            if product.downcast().and_then(Trimmed::patch).is_some() {
                say(format!("`coalmine export {} --patch FILE` writes the patch.", job.id));
            }
            Ok(exit)
        }
        _ => Ok(exit),
    }
}

/// Writes the patch of a stored trim.
pub async fn patch(global: &Global, id: &str, file: &Path) -> anyhow::Result<Exit> {
    let product = stored::product(&global.engine().await?, id).await?;
    let trim = Product::downcast::<Trimmed>(&product)
        .ok_or_else(|| InputError::new(format!("{id} is no trim, and only a trim has a patch")))?;
    let name = file.display();
    match trim.patch() {
        Some(patch) => {
            crate::saving::save(file, patch.to_vec())?;
            say(format!("Apply it at the top of the source with `patch -p1 < {name}`."));
            for step in trim.given_up.further_steps() {
                say(format!("Also {step}."));
            }
        }
        None if trim.outcome == TrimOutcome::Trimmed => say(format!(
            "{name} was not written, as this trim has no patch; `coalmine show {id}` gives its flags."
        )),
        None => say(format!("{name} was not written, as there is nothing to commit.")),
    }
    Ok(Exit::Done)
}
