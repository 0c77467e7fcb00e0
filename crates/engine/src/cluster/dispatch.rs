//! Keeps a task in Slurm's queue for every chunk that is wanted, and gives up on one that keeps dying.

use super::folder::Folder;
use super::intake::{Intake, News};
use super::job_name;
use crate::run::Run;
use crate::{Error, Event, Result, blocking};
use lab::slurm::{self, Array, Queued};
use model::slurm::Slurm;
use std::collections::{HashMap, HashSet};
use std::time::{Duration, Instant};

/// Submissions of one chunk, and starts of one task.
pub const TRIES: u32 = 3;
/// How long a controller that has answered before may stay silent.
const PATIENCE: Duration = Duration::from_secs(600);
/// Slurm takes such a job, and then keeps it waiting for ever.
const HOPELESS: [&str; 7] = [
    "PartitionTimeLimit",
    "PartitionNodeLimit",
    "PartitionConfig",
    "BadConstraints",
    "InvalidAccount",
    "InvalidQOS",
    "MaxWallDurationPerJob",
];

pub struct Dispatcher<'a> {
    run: &'a Run<'a>,
    settings: &'a Slurm,
    folder: &'a Folder,
    began: Instant,
    next_look: Instant,
    answered: Option<Instant>,
    tries: HashMap<u32, u32>,
    excluded: Vec<String>,
    said: HashSet<String>,
}

impl<'a> Dispatcher<'a> {
    pub fn new(run: &'a Run<'a>, settings: &'a Slurm, folder: &'a Folder) -> Self {
        let now = Instant::now();
        Self {
            run,
            settings,
            folder,
            began: now,
            next_look: now,
            answered: None,
            tries: HashMap::new(),
            excluded: Vec::new(),
            said: HashSet::new(),
        }
    }

    fn say_once(&mut self, text: String) {
        if self.said.insert(text.clone()) {
            (self.run.listener)(Event::Notice(text));
        }
    }

    /// The sweep's tasks, when it is time to ask. A long sweep asks seldom, to spare the controller.
    pub async fn look(&mut self) -> Result<Option<Vec<Queued>>> {
        if Instant::now() < self.next_look {
            return Ok(None);
        }
        let name = job_name(self.run.job);
        let cancel = self.run.cancel.clone();
        let answer = blocking(move || slurm::queue(&name, &cancel)).await?;
        self.next_look = Instant::now()
            + (self.began.elapsed() / 20).clamp(Duration::from_secs(1), Duration::from_secs(30));
        match answer {
            Ok(queue) => {
                self.answered = Some(Instant::now());
                Ok(Some(queue))
            }
            Err(why) if self.answered.is_some_and(|then| then.elapsed() < PATIENCE) => {
                self.say_once(format!("Slurm does not answer, and is asked again: {why}"));
                Ok(None)
            }
            Err(why) => Err(Error::Refused(format!("Slurm does not answer: {why}"))),
        }
    }

    pub fn hear(&mut self, news: News, intake: &Intake<'_>) -> Result<()> {
        let News::Declined { chunk, node, why } = news else { return Ok(()) };
        if intake.node.is_some() {
            return Err(Error::Refused(format!(
                "node {node} has changed since it built the program: {why}; run the spec afresh"
            )));
        }
        self.tries.entry(chunk).and_modify(|tries| *tries = tries.saturating_sub(1));
        if !self.excluded.contains(&node) {
            self.excluded.push(node);
        }
        Ok(())
    }

    pub async fn refill(&mut self, queue: &[Queued], intake: &mut Intake<'_>) -> Result<()> {
        self.tend(queue, intake).await?;
        let covered: HashSet<u32> =
            queue.iter().map(|task| task.chunk).chain(intake.waiting()?).collect();
        let missing: Vec<u32> =
            intake.wanted().into_iter().filter(|chunk| !covered.contains(chunk)).collect();
        if missing.is_empty() {
            return Ok(());
        }
        let cancel = self.run.cancel.clone();
        let limit = blocking(move || slurm::array_limit(&cancel)).await?.map_err(Error::Refused)?;
        for &chunk in &missing {
            let tries = self.tries.get(&chunk).copied().unwrap_or(0);
            if tries == TRIES {
                return Err(Error::Refused(format!(
                    "chunk {chunk} failed {TRIES} times: {}",
                    self.last_words(chunk, limit)
                )));
            } else if tries > 0 {
                self.say_once(format!(
                    "Chunk {chunk} is tried again: {}",
                    self.last_words(chunk, limit)
                ));
            }
            self.tries.insert(chunk, tries + 1);
        }
        for chunks in missing.chunk_by(|a, b| a / limit == b / limit) {
            self.run.cancel.check()?;
            self.submit(chunks[0] / limit * limit, chunks.to_vec(), intake).await?;
        }
        Ok(())
    }

    /// Acts on what the queue shows.
    async fn tend(&mut self, queue: &[Queued], intake: &mut Intake<'_>) -> Result<()> {
        let reasons = || queue.iter().filter_map(|task| task.waits_for.as_deref());
        if let Some(reason) =
            reasons().find(|reason| HOPELESS.iter().any(|hopeless| reason.contains(hopeless)))
        {
            return Err(Error::Refused(format!("Slurm will never start these tasks: {reason}")));
        }
        if let Some(reason) =
            reasons().find(|reason| *reason != "None").filter(|_| reasons().count() == queue.len())
        {
            self.say_once(format!("Waiting in Slurm's queue: {reason}"));
        }
        if queue.iter().any(|task| task.may_share) {
            intake
                .note(
                    "The partition overrules --exclusive, so other jobs may have shared the nodes."
                        .to_owned(),
                )
                .await?;
        }
        // After a failed launch, Slurm holds a task until someone steps in.
        let is_held = |task: &&Queued| {
            task.waits_for.as_ref().is_some_and(|reason| reason.ends_with("requeued held"))
        };
        let name = job_name(self.run.job);
        let held = Vec::from_iter(queue.iter().filter(is_held).map(|task| task.id.clone()));
        if !held.is_empty() {
            let _ = blocking(move || slurm::cancel(&name, &held)).await?;
        }
        Ok(())
    }

    fn last_words(&self, chunk: u32, limit: u32) -> String {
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

    async fn submit(&self, first: u32, chunks: Vec<u32>, intake: &Intake<'_>) -> Result<()> {
        let name = job_name(self.run.job);
        let settings = self.settings.clone();
        let folder = self.folder.clone();
        let node = intake.node.clone();
        let excluded = self.excluded.clone();
        let submit = move || {
            let quoted =
                |path: &std::path::Path| shell_words::quote(&path.to_string_lossy()).into_owned();
            // Only a machine's lock guards a cache, so nodes that share a home folder get one each.
            let line = format!(
                "COALMINE_CACHE={}/node-$SLURMD_NODENAME exec {} task {} $chunk",
                quoted(&lab::cache::root()?),
                quoted(&folder.program()),
                quoted(&folder.0)
            );
            let log = Folder::log(first, "%a");
            slurm::submit(&Array {
                name: &name,
                settings: &settings,
                folder: &folder.0,
                line: &line,
                log: &log,
                first,
                chunks: &chunks,
                node: node.as_deref(),
                excluded: &excluded,
            })
        };
        let refusal = |why| {
            Error::Refused(
                format!("Slurm refused the submission: {why}. {}", intake.sweep.notes.join(" "))
                    .trim_end()
                    .to_owned(),
            )
        };
        blocking(submit).await?.map_err(refusal)
    }
}
