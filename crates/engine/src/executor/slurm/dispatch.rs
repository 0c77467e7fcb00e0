//! Keeps a task in Slurm's queue for every chunk that is wanted, and gives up on one that keeps dying.

use crate::executor::interface::ChunkRequest;
use crate::executor::slurm::error::{ClusterError, TRIES};
use crate::executor::slurm::folder::Folder;
use crate::{Error, Result};
use lab::os::slurm::{self, Array, Queued};
use model::sweep::slurm::Slurm;
use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::time::{Duration, Instant};

/// How long a controller that has answered before may stay silent, or call an account invalid.
const GRACE_PERIOD: Duration = Duration::from_secs(600);

/// Reasons for which Slurm accepts a job and then keeps it waiting for ever.
const NEVER_STARTS: [&str; 5] = [
    "PartitionTimeLimit",
    "PartitionNodeLimit",
    "PartitionConfig",
    "BadConstraints",
    "MaxWallDurationPerJob",
];

/// Some versions show these for a while after a sound submission, until they next schedule.
const NEVER_STARTS_IF_LASTING: [&str; 2] = ["InvalidAccount", "InvalidQOS"];

pub struct Dispatcher {
    /// The name that all of the sweep's tasks have in Slurm.
    name: String,
    settings: Slurm,
    folder: Folder,
    began: Instant,
    next_look: Instant,
    answered: Option<Instant>,
    tries: HashMap<u32, u32>,
    /// The time limit that each chunk's last task had, in minutes.
    minutes: HashMap<u32, u32>,
    /// Whether a doubled limit was more than the cluster allows. `--time-min` is no way round that,
    /// as backfilling gives a task the least that it accepts.
    is_time_capped: bool,
    invalid_since: Option<Instant>,
    excluded: Vec<String>,
    notices_sent: HashSet<String>,
}

impl Dispatcher {
    pub fn new(settings: Slurm, folder: Folder, id: &str) -> Self {
        let now = Instant::now();
        Self {
            name: format!("coalmine-{id}"),
            settings,
            folder,
            began: now,
            next_look: now,
            answered: None,
            tries: HashMap::new(),
            minutes: HashMap::new(),
            is_time_capped: false,
            invalid_since: None,
            excluded: Vec::new(),
            notices_sent: HashSet::new(),
        }
    }

    fn notify_once(&mut self, text: String, request: ChunkRequest<'_>) {
        if self.notices_sent.insert(text.clone()) {
            (request.notice)(text);
        }
    }

    /// The sweep's tasks, when it is time to ask. A long sweep asks seldom, to spare the controller.
    pub fn look(&mut self, request: ChunkRequest<'_>) -> Result<Option<Vec<Queued>>> {
        if Instant::now() < self.next_look {
            return Ok(None);
        }
        let answer = slurm::queue(&self.name, request.context.cancel)?;
        self.next_look = Instant::now()
            + (self.began.elapsed() / 20).clamp(Duration::from_secs(1), Duration::from_secs(30));
        match answer {
            Ok(queue) => {
                self.answered = Some(Instant::now());
                Ok(Some(queue))
            }
            Err(why) if self.answered.is_some_and(|then| then.elapsed() < GRACE_PERIOD) => {
                self.notify_once(
                    format!("Slurm does not answer, and is asked again: {why}"),
                    request,
                );
                Ok(None)
            }
            Err(why) => Err(ClusterError::NoAnswer(why).into()),
        }
    }

    /// Sends no more tasks to a node that declined a chunk. That does not count as a try of the chunk.
    pub fn exclude(&mut self, node: String, chunk: u32) {
        self.uncount_try(chunk);
        if !self.excluded.contains(&node) {
            self.excluded.push(node);
        }
    }

    fn uncount_try(&mut self, chunk: u32) {
        self.tries.entry(chunk).and_modify(|tries| *tries = tries.saturating_sub(1));
    }

    pub fn cancel_all(&self) -> Result<()> {
        Ok(slurm::cancel(&self.name, &[])?
            .map_err(|why| ClusterError::NotCancelled { why, name: self.name.clone() })?)
    }

    /// Submits the wanted chunks that have neither a task nor a result. `node` is the only one
    /// that they may run on.
    pub fn refill(
        &mut self,
        queue: &[Queued],
        node: Option<&str>,
        request: ChunkRequest<'_>,
    ) -> Result<()> {
        if self.withdraw_overlong(queue)? {
            return Ok(());
        }
        self.check_waiting_tasks(queue, request)?;
        for task in queue {
            let known = self.minutes.entry(task.chunk).or_default();
            *known = slurm::minutes(&task.time_limit).unwrap_or(0).max(*known);
        }
        let mut covered = self.folder.delivered()?;
        covered.extend(queue.iter().map(|task| task.chunk));
        let missing: Vec<u32> = request.chunks.wanted().difference(&covered).copied().collect();
        if missing.is_empty() {
            return Ok(());
        }
        let limit = slurm::array_limit(request.context.cancel)?.map_err(Error::refused)?;
        for &chunk in &missing {
            let tries = self.tries.get(&chunk).copied().unwrap_or(0);
            if tries == TRIES {
                return Err(ClusterError::KeepsFailing {
                    chunk,
                    last_log_line: self.last_log_line(chunk, limit),
                }
                .into());
            } else if tries > 0 {
                self.notify_once(
                    format!("Chunk {chunk} is tried again: {}", self.last_log_line(chunk, limit)),
                    request,
                );
            }
        }
        let longer: HashMap<_, _> =
            missing.iter().map(|&chunk| (chunk, self.longer_time(chunk, limit))).collect();
        for alike in missing.chunk_by(|a, b| a / limit == b / limit && longer[a] == longer[b]) {
            let first = alike[0] / limit * limit;
            if !self.submit_in_portions(first, alike, node, longer[&alike[0]], request)? {
                break;
            }
        }
        Ok(())
    }

    /// Slurm refuses a whole array that would pass the user's limit, so smaller ones are tried.
    /// Tells whether there was room for all.
    fn submit_in_portions(
        &mut self,
        first: u32,
        mut rest: &[u32],
        node: Option<&str>,
        longer: Option<u32>,
        request: ChunkRequest<'_>,
    ) -> Result<bool> {
        let mut portion = rest.len();
        while !rest.is_empty() {
            request.context.cancel.check()?;
            let (chunks, later) = rest.split_at(portion.min(rest.len()));
            match self.submit(first, chunks, node, longer)? {
                Ok(()) => {
                    for &chunk in chunks {
                        *self.tries.entry(chunk).or_default() += 1;
                    }
                    rest = later;
                }
                Err(why) if why.is_submit_limit() && chunks.len() > 1 => portion = chunks.len() / 2,
                Err(why) if why.is_submit_limit() => {
                    let text = format!("Slurm limits your jobs, so the rest wait for room: {why}");
                    self.notify_once(text, request);
                    return Ok(false);
                }
                Err(_) if longer.is_some() => {
                    self.is_time_capped = true;
                    return Ok(false);
                }
                Err(why) => {
                    let notes = request.context.sweep.notes.clone();
                    return Err(ClusterError::NotSubmitted { why, notes }.into());
                }
            }
        }
        Ok(true)
    }

    /// If a chunk's last task ran out of time, twice the minutes that it had.
    fn longer_time(&self, chunk: u32, limit: u32) -> Option<u32> {
        if !self.tries.contains_key(&chunk)
            || !self.last_log_line(chunk, limit).contains("TIME LIMIT")
        {
            return None;
        }
        let given = self.settings.time.as_deref().and_then(slurm::minutes);
        let had = given.max(self.minutes.get(&chunk).copied()).filter(|&had| had > 0)?;
        (!self.is_time_capped).then(|| had.saturating_mul(2))
    }

    /// Takes back the tasks whose doubled limit would keep them waiting. Tells whether there were any.
    fn withdraw_overlong(&mut self, queue: &[Queued]) -> Result<bool> {
        let overlong: Vec<_> = queue
            .iter()
            .filter(|task| task.waits_for.as_deref().is_some_and(never_starts))
            .filter(|task| self.tries.get(&task.chunk).is_some_and(|&tries| tries > 1))
            .collect();
        if overlong.is_empty() || self.is_time_capped {
            return Ok(false);
        }
        self.is_time_capped = true;
        for task in &overlong {
            self.uncount_try(task.chunk);
        }
        let ids: Vec<_> = overlong.iter().map(|task| task.id.clone()).collect();
        Ok(slurm::cancel(&self.name, &ids)?.is_ok())
    }

    fn check_waiting_tasks(&mut self, queue: &[Queued], request: ChunkRequest<'_>) -> Result<()> {
        let reasons: Vec<&str> =
            queue.iter().filter_map(|task| task.waits_for.as_deref()).collect();
        if let Some(&reason) = reasons.iter().find(|reason| never_starts(reason)) {
            return Err(ClusterError::NeverStarts(reason.to_owned()).into());
        }
        match reasons.iter().find(|reason| NEVER_STARTS_IF_LASTING.contains(reason)) {
            Some(&reason) => {
                if self.invalid_since.get_or_insert_with(Instant::now).elapsed() > GRACE_PERIOD {
                    return Err(ClusterError::NeverStarts(reason.to_owned()).into());
                }
            }
            None => self.invalid_since = None,
        }
        let are_all_waiting = reasons.len() == queue.len();
        if are_all_waiting && let Some(reason) = reasons.iter().find(|reason| **reason != "None") {
            self.notify_once(format!("Waiting in Slurm's queue: {reason}"), request);
        }
        // After a failed launch Slurm holds a task until someone releases it, so it is replaced.
        let held: Vec<_> =
            queue.iter().filter(|task| is_held(task)).map(|task| task.id.clone()).collect();
        if !held.is_empty() {
            let _ = slurm::cancel(&self.name, &held)?;
        }
        Ok(())
    }

    fn last_log_line(&self, chunk: u32, limit: u32) -> String {
        match std::fs::read(self.folder.0.join(Folder::log(chunk / limit * limit, chunk % limit))) {
            Ok(log) => String::from_utf8_lossy(&log)
                .lines()
                .last()
                .map_or("its task ended without a word".to_owned(), |line| {
                    report::text::shortened(line, 400)
                }),
            Err(_) => format!(
                "its task left no log; the nodes must see {}, or name another --shared-dir",
                self.settings.shared_dir.display()
            ),
        }
    }

    fn submit(
        &self,
        first: u32,
        chunks: &[u32],
        node: Option<&str>,
        longer: Option<u32>,
    ) -> Result<Result<(), slurm::SlurmError>> {
        // A cache serves one machine at a time, so nodes that share a home folder get one each.
        let line = format!(
            "COALMINE_CACHE={}/node-$SLURMD_NODENAME exec {} task {} $chunk",
            quoted(&lab::os::cache::root()?),
            quoted(&self.folder.program()),
            quoted(&self.folder.0)
        );
        let array = Array {
            name: &self.name,
            settings: &self.settings,
            folder: &self.folder.0,
            line: &line,
            log: &Folder::log(first, "%a"),
            first,
            chunks,
            node,
            excluded: &self.excluded,
            minutes: longer,
        };
        Ok(slurm::submit(&array)?)
    }
}

fn never_starts(reason: &str) -> bool {
    NEVER_STARTS.iter().any(|known| reason.contains(known))
}

fn is_held(task: &Queued) -> bool {
    task.waits_for.as_ref().is_some_and(|reason| reason.ends_with("requeued held"))
}

fn quoted(path: &Path) -> String {
    shell_words::quote(&path.to_string_lossy()).into_owned()
}
