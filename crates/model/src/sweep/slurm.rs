//! Where on a cluster a sweep's chunks run.

use crate::input::InputError;
use serde::{Deserialize, Serialize};
use std::path::PathBuf;

/// It is stored with the sweep, so that `resume` and `cancel` need no flags.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Slurm {
    pub partition: Option<String>,
    pub account: Option<String>,
    pub constraint: Option<String>,
    /// For one chunk, as `sbatch --time` takes it.
    pub time: Option<String>,
    /// Absolute, and the same on every node.
    pub shared_dir: PathBuf,
}

impl Slurm {
    /// Keeps to the nodes that also have this feature.
    pub fn on(&self, node_type: Option<&str>) -> Self {
        let constraint = match (&self.constraint, node_type) {
            (Some(given), Some(feature)) if given.contains('|') && !given.contains('(') => {
                Some(format!("({given})&{feature}"))
            }
            (Some(given), Some(feature)) => Some(format!("{given}&{feature}")),
            (given, feature) => given.clone().or(feature.map(str::to_owned)),
        };
        Self { constraint, ..self.clone() }
    }
}

/// A node type is one of Slurm's features, and no expression over them.
pub fn node_type(text: &str) -> Result<String, InputError> {
    let name = text.trim();
    let is_plain = (1..=100).contains(&name.len())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || "_.:+-=".contains(c));
    is_plain.then(|| name.to_owned()).ok_or_else(|| {
        InputError::new("a node type is one Slurm feature, as `sinfo -o %f` lists them")
    })
}
