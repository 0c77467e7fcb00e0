//! Takes results from the shared folder into the database, and knows which are still wanted.

use super::folder::{Delivery, Folder, Load, Order, Standard};
use crate::program::{cells_left, completed};
use crate::run::Run;
use crate::{Event, Result, blocking};
use model::job::Sweep;
use model::program::runs::Series;
use model::variant::Conditions;
use std::collections::BTreeSet;

pub enum News {
    Stored,
    /// A node would not measure a chunk.
    Declined {
        chunk: u32,
        node: String,
        why: String,
    },
}

pub struct Intake<'a> {
    run: &'a Run<'a>,
    folder: &'a Folder,
    pub sweep: Sweep,
    stored: BTreeSet<u32>,
    passes: Vec<Vec<Series>>,
    /// Where a program was built. Every pass times all of its points, so all must run there.
    pub node: Option<String>,
}

impl<'a> Intake<'a> {
    pub async fn open(run: &'a Run<'a>, sweep: Sweep, folder: &'a Folder) -> Result<Self> {
        let store = &run.engine.store;
        let key = run.job.key;
        let own = folder.clone();
        blocking(move || own.create()).await?;
        let host = store.hosts(key).await?.pop();
        let is_program = sweep.spec.program.is_some();
        if let Some(host) = host.clone() {
            // The folder may have been cleared since.
            folder.propose(&Standard {
                host,
                compilers: sweep.compilers.clone(),
                builds: sweep.builds.clone(),
            })?;
        }
        let stored = store.chunks(key).await?.into_iter().map(|(number, _)| number).collect();
        let passes = if is_program { store.passes(key).await? } else { Vec::new() };
        let intake = Self {
            run,
            folder,
            sweep,
            stored,
            passes,
            node: host.filter(|_| is_program).map(|host| host.name),
        };
        intake.write_order().map(|()| intake)
    }

    fn write_order(&self) -> Result<()> {
        let id = self.run.job.id.clone();
        let database = self.run.engine.database().to_owned();
        self.folder.set_order(&Order { id, sweep: self.sweep.clone(), database })
    }

    /// The chunks that are not stored yet.
    pub fn wanted(&self) -> Vec<u32> {
        match &self.sweep.survey {
            Some(survey) if cells_left(&self.sweep, survey, &self.passes).is_none() => Vec::new(),
            _ => (0..self.sweep.chunks).filter(|chunk| !self.stored.contains(chunk)).collect(),
        }
    }

    pub fn share(&self) -> f64 {
        self.stored.len() as f64 / f64::from(self.sweep.chunks)
    }

    /// A program's passes are stored in their order, so a later one may have to wait in the folder.
    fn is_due(&self, chunk: u32) -> bool {
        self.sweep.spec.program.is_none() || chunk as usize == self.stored.len()
    }

    /// The chunks that need no task, as their results wait for their turn.
    pub fn waiting(&self) -> Result<Vec<u32>> {
        self.folder.delivered()
    }

    pub async fn take_next(&mut self) -> Result<Option<News>> {
        let wanted = self.wanted();
        for chunk in self.folder.delivered()? {
            if wanted.binary_search(&chunk).is_err() {
                self.folder.discard(chunk)?;
            } else if self.is_due(chunk) {
                let folder = self.folder.clone();
                let news = match blocking(move || folder.delivery(chunk)).await? {
                    Some(delivery) => Some(self.keep(chunk, delivery).await?),
                    None => None,
                };
                self.folder.discard(chunk)?;
                if news.is_some() {
                    return Ok(news);
                }
            }
        }
        Ok(None)
    }

    async fn keep(&mut self, chunk: u32, Delivery { host, load }: Delivery) -> Result<News> {
        if self.stored.is_empty() && !matches!(load, Load::Declined(_)) {
            let Standard { compilers, builds, .. } = self.folder.standard()?;
            self.sweep.compilers = compilers;
            self.sweep.builds = builds;
            self.run.engine.store.set_sweep(self.run.claim, &self.sweep).await?;
        }
        match load {
            Load::Declined(why) => {
                self.note(format!(
                    "Node {} was left out, since unlike results are never pooled: {why}.",
                    host.name
                ))
                .await?;
                return Ok(News::Declined { chunk, node: host.name, why });
            }
            Load::Chunk(points, measured) => {
                self.run.keep_chunk(&self.sweep, chunk, &host, &points, &measured).await?
            }
            Load::Survey(surveyed) => {
                self.sweep = completed(self.sweep.clone(), surveyed)?;
                self.run.keep_pass(&self.sweep, &host, &Conditions::default(), &[]).await?;
                self.node = Some(host.name);
                self.write_order()?;
            }
            Load::Pass(runs, conditions) => {
                self.passes.push(runs);
                self.run.keep_pass(&self.sweep, &host, &conditions, &self.passes).await?;
            }
        }
        self.stored.insert(chunk);
        Ok(News::Stored)
    }

    /// Says something now, and among the sweep's warnings.
    pub async fn note(&mut self, text: String) -> Result<()> {
        if !self.sweep.notes.contains(&text) {
            self.sweep.notes.push(text.clone());
            self.run.engine.store.set_sweep(self.run.claim, &self.sweep).await?;
            (self.run.listener)(Event::Notice(text));
        }
        Ok(())
    }
}
