//! Reaches the tasks of a sweep that is on a cluster, whichever process submitted them.

use crate::executor::slurm::Cluster;
use crate::{Engine, Result, blocking};
use model::jobs::{Job, State};
use model::sweep::Sweep;

impl Engine {
    async fn cluster_of(&self, job: &Job) -> Result<Option<Cluster>> {
        if !job.is_sweep() {
            return Ok(None);
        }
        let sweep: Sweep = self.store.input(job.key).await?;
        Ok(sweep.slurm.map(|settings| Cluster::new(&settings, &job.id, None)))
    }

    pub async fn is_on_cluster(&self, job: &Job) -> Result<bool> {
        Ok(self.cluster_of(job).await?.is_some())
    }

    /// Takes a sweep's tasks off the cluster. The results that they have written stay.
    pub async fn withdraw(&self, job: &Job) -> Result<()> {
        match self.cluster_of(job).await? {
            Some(cluster) => blocking(move || cluster.withdraw()).await,
            None => Ok(()),
        }
    }

    /// Leaves nothing of a sweep on the cluster. Where that is out of reach, deleting still works.
    pub(crate) async fn leave_cluster(&self, job: &Job) -> Result<()> {
        if let Some(cluster) = self.cluster_of(job).await? {
            let may_have_tasks = job.state != State::Done;
            blocking(move || {
                if may_have_tasks {
                    let _ = cluster.withdraw();
                }
                cluster.remove_folder();
            })
            .await;
        }
        Ok(())
    }
}
