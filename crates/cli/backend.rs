//! The flags that say where sweeps run.

use clap::{Args, ValueEnum};
use model::input::InputError;
use model::sweep::slurm::Slurm;
use model::sweep::spec::Spec;
use std::path::{Path, PathBuf};

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Name {
    Local,
    Slurm,
}

#[derive(Args, Clone)]
#[command(next_help_heading = "Cluster")]
pub struct Backend {
    /// Where sweeps are measured
    #[arg(long, default_value = "local", ignore_case = true)]
    backend: Name,
    /// Slurm's partition
    #[arg(long, alias = "slurm-partition", value_name = "NAME")]
    partition: Option<String>,
    /// The account to charge
    #[arg(long, alias = "slurm-account", value_name = "NAME")]
    account: Option<String>,
    /// Features that the nodes must have, as sbatch takes them
    #[arg(long, alias = "slurm-constraint", value_name = "FEATURES")]
    constraint: Option<String>,
    /// The limit for one chunk, as sbatch takes it [default: the partition's]
    #[arg(long, visible_alias = "time-limit", alias = "slurm-time", value_name = "TIME")]
    time: Option<String>,
    /// A folder that this machine and the nodes see under one path [default: DATABASE-slurm]
    #[arg(long, value_name = "DIR")]
    shared_dir: Option<PathBuf>,
}

#[derive(Args)]
#[command(next_help_heading = "Cluster")]
pub struct NodeTypes {
    /// Repeat the spec on nodes with each of these Slurm features, as a sweep each
    #[arg(long, alias = "node-type", value_name = "LIST", value_delimiter = ',', value_parser = model::sweep::slurm::node_type)]
    node_types: Vec<String>,
}

impl Backend {
    pub fn slurm(self, database: &Path) -> anyhow::Result<Option<Slurm>> {
        let Self { backend, partition, account, constraint, time, shared_dir } = self;
        if backend == Name::Local {
            let is_plain = [partition, account, constraint, time].iter().all(Option::is_none)
                && shared_dir.is_none();
            anyhow::ensure!(
                is_plain,
                InputError::new(
                    "--partition, --account, --constraint, --time and --shared-dir need --backend slurm"
                )
            );
            return Ok(None);
        }
        if let Some(command) = lab::os::slurm::missing_command() {
            anyhow::bail!(
                "`{command}` was not found on PATH; --backend slurm needs a machine from which you can submit jobs"
            );
        }
        let shared_dir = std::path::absolute(
            shared_dir.unwrap_or_else(|| format!("{}-slurm", database.display()).into()),
        )?;
        let is_usable = shared_dir.to_str().is_some_and(|path| !path.contains(['%', '\\']));
        anyhow::ensure!(
            is_usable,
            InputError::new(
                "Slurm cannot take a folder with % or \\ in its path; name another --shared-dir"
            )
        );
        Ok(Some(Slurm { partition, account, constraint, time, shared_dir }))
    }
}

impl NodeTypes {
    /// The spec for each node type. With none, the spec itself.
    pub fn repeat(&self, spec: Spec) -> Vec<Spec> {
        let mut types = self.node_types.clone();
        let mut seen = std::collections::HashSet::new();
        types.retain(|name| seen.insert(name.clone()));
        if types.is_empty() {
            return vec![spec];
        }
        types
            .into_iter()
            .map(|node_type| Spec { node_type: Some(node_type), ..spec.clone() })
            .collect()
    }
}
