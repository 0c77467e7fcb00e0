//! Slurm's commands. A sweep's tasks share one job name, so Slurm itself knows what is in flight.

use crate::Result;
use crate::os::process::{Cancel, Limits};
use crate::os::{path, process};
use model::sweep::slurm::Slurm;
use std::path::Path;
use std::time::Duration;

const WALL: Duration = Duration::from_secs(120);
const MOST_OUTPUT: usize = 64 << 20;

#[derive(Debug, thiserror::Error)]
pub enum SlurmError {
    /// A command failed, and printed this.
    #[error("{0}")]
    Said(String),
    #[error("{command} {failure}")]
    Silent { command: String, failure: String },
    #[error("this cluster allows no job arrays (MaxArraySize)")]
    NoArrays,
}

impl SlurmError {
    /// Whether the user has as many jobs in the queue as a limit allows, or would have more.
    pub fn is_submit_limit(&self) -> bool {
        matches!(self, Self::Said(words) if words.contains("SubmitJob"))
    }
}

/// A time limit in any of Slurm's forms, rounded up as Slurm does. `None` for no limit.
pub fn minutes(limit: &str) -> Option<u32> {
    let (days, rest) =
        limit.split_once('-').map_or((None, limit), |(days, rest)| (Some(days), rest));
    let numbers: Vec<u32> = days
        .into_iter()
        .chain(rest.split(':'))
        .map(|part| part.parse().ok())
        .collect::<Option<_>>()?;
    let seconds_in: &[u64] = match (days, numbers.len()) {
        (Some(_), _) => &[86_400, 3600, 60, 1],
        (None, 3) => &[3600, 60, 1],
        _ => &[60, 1],
    };
    let seconds: u64 =
        numbers.iter().zip(seconds_in).map(|(&number, unit)| u64::from(number) * unit).sum();
    u32::try_from(seconds.div_ceil(60)).ok().filter(|&minutes| minutes > 0)
}

/// A task that Slurm has not finished with.
pub struct Queued {
    pub id: String,
    pub chunk: u32,
    /// Why it does not run yet.
    pub waits_for: Option<String>,
    /// The partition overrules `--exclusive`.
    pub may_share: bool,
    /// As `sbatch --time` takes it.
    pub time_limit: String,
}

/// Tasks for some chunks, all at or above `first`.
pub struct Array<'a> {
    pub name: &'a str,
    pub settings: &'a Slurm,
    /// The working folder of its tasks.
    pub folder: &'a Path,
    /// A line for `sh`, in which `$chunk` is the task's chunk.
    pub line: &'a str,
    /// Below the folder, with `%a` for the task's index.
    pub log: &'a str,
    pub first: u32,
    pub chunks: &'a [u32],
    /// The one node on which they must run.
    pub node: Option<&'a str>,
    pub excluded: &'a [String],
    /// For a chunk that ran out of time, the limit in place of the settings' own.
    pub minutes: Option<u32>,
}

pub fn missing_command() -> Option<&'static str> {
    ["sbatch", "squeue", "scancel", "scontrol"]
        .into_iter()
        .find(|name| path::locate(name).is_none())
}

/// Unlike a compiler, these get the user's environment, which tasks inherit for their modules.
fn ask(argv: &[String], cancel: &Cancel) -> Result<Result<String, SlurmError>> {
    let mut command = process::command(argv, Path::new("/"), Limits::TOOL);

    command
        .env_clear()
        .envs(std::env::vars_os().filter(|(name, _)| !is_withheld(&name.to_string_lossy())));
    let finished = process::keeping(MOST_OUTPUT, command, WALL, cancel)?;
    Ok(match (finished.failure, finished.output.trim()) {
        (None, output) => Ok(output.to_owned()),
        (Some(failure), "") => Err(SlurmError::Silent { command: argv[0].clone(), failure }),
        (Some(_), output) => {
            Err(SlurmError::Said(output.lines().take(6).collect::<Vec<_>>().join("; ")))
        }
    })
}

/// coalmine's token, and the variables that change what `squeue` and `scancel` select.
fn is_withheld(variable: &str) -> bool {
    variable == "COALMINE_TOKEN"
        || variable.starts_with("SQUEUE_")
        || variable.starts_with("SCANCEL_")
}

/// A command that selects this user's jobs of one name.
fn for_our_jobs(program: &str, name: &str) -> Vec<String> {
    vec![
        program.to_owned(),
        format!("--name={name}"),
        format!("--user={}", rustix::process::getuid().as_raw()),
    ]
}

/// How many tasks an array may hold.
pub fn array_limit(cancel: &Cancel) -> Result<Result<u32, SlurmError>> {
    let argv = ["scontrol", "show", "config"].map(String::from);
    Ok(ask(&argv, cancel)?.and_then(|config| {
        let names = ["MaxArraySize", "max_array_tasks"];
        let limit = names.into_iter().filter_map(|name| number_in(&config, name)).min();
        limit.filter(|&limit| limit > 0).ok_or(SlurmError::NoArrays)
    }))
}

fn number_in(config: &str, name: &str) -> Option<u32> {
    let rest = config.split_once(name)?.1.trim_start_matches([' ', '=']);
    rest.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
}

pub fn queue(name: &str, cancel: &Cancel) -> Result<Result<Vec<Queued>, SlurmError>> {
    let flags =
        ["--all", "--array", "--noheader", "--format=%i|%k|%K|%t|%h|%l|%r"].map(String::from);
    let argv = [for_our_jobs("squeue", name), flags.into()].concat();
    Ok(ask(&argv, cancel)?.map(|lines| lines.lines().filter_map(parse_task).collect()))
}

fn parse_task(line: &str) -> Option<Queued> {
    let fields: Vec<&str> = line.splitn(7, '|').collect();
    let [id, first, index, state, sharing, time_limit, reason] = fields[..] else { return None };
    Some(Queued {
        id: id.to_owned(),
        chunk: first.parse::<u32>().ok()?.checked_add(index.parse().ok()?)?,
        waits_for: (state == "PD").then(|| reason.to_owned()),
        time_limit: time_limit.to_owned(),
        may_share: state == "R" && sharing != "NO",
    })
}

/// It is never interrupted, or nobody would know whether the tasks exist.
pub fn submit(array: &Array<'_>) -> Result<Result<(), SlurmError>> {
    let Array { name, settings, first, .. } = *array;
    let indices: Vec<String> = array
        .chunks
        .chunk_by(|a, b| a + 1 == *b)
        .map(|run| format!("{}-{}", run[0] - first, run[run.len() - 1] - first))
        .collect();
    let options = [
        ("job-name", Some(name.to_owned())),
        ("array", Some(indices.join(","))),
        ("comment", Some(first.to_string())),
        ("chdir", Some(array.folder.display().to_string())),
        ("output", Some(array.log.to_owned())),
        ("partition", settings.partition.clone()),
        ("account", settings.account.clone()),
        ("constraint", settings.constraint.clone()),
        ("time", array.minutes.map(|minutes| minutes.to_string()).or(settings.time.clone())),
        ("nodelist", array.node.map(str::to_owned)),
        ("exclude", Some(array.excluded.join(",")).filter(|names| !names.is_empty())),
        ("wrap", Some(format!("chunk=$(({first} + SLURM_ARRAY_TASK_ID)); {}", array.line))),
    ];
    // Without `--propagate`, tasks would get the submitter's limits, its small stack among them.
    let fixed =
        ["sbatch", "--parsable", "--exclusive", "--nodes=1", "--ntasks=1", "--propagate=NONE"]
            .map(String::from);
    let given =
        options.into_iter().filter_map(|(flag, value)| Some(format!("--{flag}={}", value?)));
    let argv: Vec<String> = fixed.into_iter().chain(given).collect();
    Ok(ask(&argv, &Cancel::default())?.map(drop))
}

/// Cancels the tasks with these ids, or with none given, every task of that name.
pub fn cancel(name: &str, ids: &[String]) -> Result<Result<(), SlurmError>> {
    Ok(ask(&[&for_our_jobs("scancel", name), ids].concat(), &Cancel::default())?.map(drop))
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_form_of_a_time_limit_is_read() {
        let limits = ["4", "4:01", "1:02:00", "1-2", "1-0:05", "2-00:00:30", "UNLIMITED", "0"];
        assert_eq!(
            limits.map(|limit| super::minutes(limit).unwrap_or(0)),
            [4, 5, 62, 1560, 1445, 2881, 0, 0]
        );
    }
}
