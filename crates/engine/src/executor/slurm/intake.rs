//! Hands over the results that tasks leave in the shared folder, and keeps tasks in the queue meanwhile.

use crate::executor::interface::{Arrival, ChunkRequest, Ending, Executor};
use crate::executor::slurm::dispatch::Dispatcher;
use crate::executor::slurm::error::ClusterError;
use crate::executor::slurm::folder::{Delivery, FirstNode, Folder, Instructions, Outcome};
use crate::{POLL, Result};
use lab::os::slurm::Queued;
use model::host::Host;
use model::ids::PerBenchmark;
use model::sweep::slurm::Slurm;
use model::sweep::timing::Choice;
use std::collections::{BTreeSet, VecDeque};

/// One sweep on a cluster.
pub struct Cluster {
    folder: Folder,
    dispatcher: Dispatcher,
    /// The host of a chunk that is stored already, if there is one.
    stored_host: Option<Host>,
    /// The sweep's count of chunks and its choices when its instructions were written. Chunks revise both.
    instructed: Option<(u32, Option<PerBenchmark<Choice>>)>,
    /// Slurm's queue as it was just before the folder was listed, until that has been acted on.
    queue: Option<Vec<Queued>>,
    /// The results that the last listing showed, less those handed over. The folder is listed
    /// again only when these are used up, so taking in many chunks is linear in their number.
    listed: Option<BTreeSet<u32>>,
    /// What is handed over before anything else is looked at.
    arrivals: VecDeque<Result<Arrival>>,
    /// The chunk that was handed over last. Its file stays until the chunk is stored.
    handed_over: Option<u32>,
}

impl Cluster {
    /// This touches nothing yet.
    pub fn new(settings: &Slurm, id: &str, stored_host: Option<Host>) -> Self {
        let folder = Folder::of(settings, id);
        Self {
            dispatcher: Dispatcher::new(settings.clone(), folder.clone(), id),
            folder,
            stored_host,
            instructed: None,
            queue: None,
            listed: None,
            arrivals: VecDeque::new(),
            handed_over: None,
        }
    }

    /// Takes the sweep's tasks off the cluster. The results that they have written stay.
    pub fn withdraw(&self) -> Result<()> {
        self.dispatcher.cancel_all()
    }

    pub fn remove_folder(&self) {
        self.folder.remove();
    }

    fn instruct(&mut self, ChunkRequest { context, .. }: ChunkRequest<'_>) -> Result<()> {
        let sweep = context.sweep;
        let now = (sweep.chunks, sweep.survey().map(|survey| survey.choices.clone()));
        if self.instructed.replace(now.clone()) == Some(now) {
            return Ok(());
        }
        self.folder.create()?;
        self.folder.offer_archives(sweep)?;
        if let Some(host) = self.stored_host.clone() {
            // The folder may have been cleared since that host was recorded as the first node.
            self.folder.propose(&FirstNode {
                host,
                compilers: sweep.compilers.raw.clone(),
                builds: sweep.builds.clone(),
            })?;
        }
        self.folder.set_instructions(&Instructions {
            id: context.id.to_owned(),
            sweep: sweep.clone(),
            database: context.database.to_owned(),
        })
    }

    /// The one node on which the remaining chunks must run, if they need the folder of those stored.
    fn only_node(&self, request: ChunkRequest<'_>) -> Option<String> {
        let host = self.stored_host.as_ref()?;
        request.chunks.share_a_folder(request.context.sweep).then(|| host.name.clone())
    }

    /// The next listed result that can be stored now.
    fn next_listed(&mut self, request: ChunkRequest<'_>) -> Result<Option<u32>> {
        while let Some(chunk) = self.listed.as_mut().and_then(BTreeSet::pop_first) {
            if !request.chunks.wanted().contains(&chunk) {
                self.folder.discard(chunk)?;
            } else if !request.chunks.are_ordered() || chunk == request.first_wanted() {
                return Ok(Some(chunk));
            }
        }
        Ok(None)
    }

    fn take(&mut self, number: u32, request: ChunkRequest<'_>) -> Result<()> {
        self.handed_over = Some(number);
        // A damaged file is dropped, and its chunk is then measured again.
        let Some(Delivery { host, outcome }) = self.folder.delivery(number)? else { return Ok(()) };
        match outcome {
            Outcome::Declined(why) => {
                let node = host.name;
                let note = format!(
                    "Node {node} was left out, since unlike results are never pooled: {why}."
                );
                self.arrivals.push_back(Ok(Arrival::Note(note)));
                match self.only_node(request) {
                    Some(_) => {
                        self.arrivals
                            .push_back(Err(ClusterError::NodeChanged { node, why }.into()));
                    }
                    None => self.dispatcher.exclude(node, number),
                }
            }
            Outcome::Measured(measured) => {
                if self.stored_host.is_none() {
                    let FirstNode { compilers, builds, .. } = self.folder.first_node()?;
                    self.arrivals.push_back(Ok(Arrival::Toolchain { compilers, builds }));
                    self.stored_host = Some(host.clone());
                }
                let more_follow =
                    self.listed.as_ref().is_some_and(|listed| listed.contains(&(number + 1)));
                self.arrivals.push_back(Ok(Arrival::Chunk {
                    number,
                    host: host.into(),
                    measured,
                    more_follow,
                }));
            }
        }
        Ok(())
    }
}

impl Executor for Cluster {
    fn next(&mut self, request: ChunkRequest<'_>) -> Result<Arrival> {
        loop {
            if let Some(arrival) = self.arrivals.pop_front() {
                return arrival;
            }
            if let Some(chunk) = self.handed_over.take() {
                self.folder.discard(chunk)?;
            }
            request.context.cancel.check()?;
            self.instruct(request)?;
            if let Some(chunk) = self.next_listed(request)? {
                self.take(chunk, request)?;
            } else if let Some(queue) = self.queue.take() {
                if queue.iter().any(|task| task.may_share) {
                    let note = "The partition overrules --exclusive, so other jobs may have shared the nodes.";
                    self.arrivals.push_back(Ok(Arrival::Note(note.to_owned())));
                }
                self.dispatcher.refill(&queue, self.only_node(request).as_deref(), request)?;
            } else {
                if self.listed.is_some() {
                    std::thread::sleep(POLL);
                }
                // In this order, a task that is in neither the queue nor the folder has died.
                self.queue = self.dispatcher.look(request)?;
                self.listed = Some(self.folder.delivered()?);
            }
        }
    }

    fn close(&mut self, ending: Ending) {
        // The sweep's outcome stands even if Slurm cannot be reached.
        if ending != Ending::Paused {
            let _ = self.withdraw();
        }
        if ending == Ending::Done {
            self.remove_folder();
        }
    }
}
