//! Measures the randomness of addresses under a profile.

use super::Tell;
use crate::{Cancel, Error, Result, prepare};
use lab::compile::Tool;
use lab::probe::Prober;
use lab::workshop::Workshop;
use model::build::Support;
use model::input::InputError;
use model::profile::Catalogue;
use model::protection::EntropyRequest;
use model::protection::entropy::Entropy;
use serde::{Deserialize, Serialize};

const MAPS: usize = 12;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Sampling {
    pub profile: String,
    pub compiler: String,
    starts: u32,
}

impl Sampling {
    pub(super) fn new(asked: EntropyRequest) -> Result<Self> {
        let profile = Catalogue::built_in().resolve(asked.profile.as_deref().unwrap_or("pie"));
        let profile = profile.map_err(|message| InputError::field("profile", message))?;
        // What only changes the launch is meant for installed programs, and those are PIE.
        let is_launch_only = !profile.needs_a_build()
            && !profile.added().is_empty()
            && !profile.settings.contains_key(&model::setting::Setting::Pie);
        let compiler = asked.compiler.or_else(|| lab::compiler::default_names().into_iter().next());
        prepare::check_tools(compiler.iter().len())?;
        Ok(Self {
            profile: if is_launch_only { format!("pie+{}", profile.name) } else { profile.name },
            compiler: compiler.unwrap_or_default(),
            starts: asked.starts.unwrap_or(2000),
        })
    }

    pub(super) fn measure(&self, cancel: &Cancel, tell: Tell<'_>) -> Result<Entropy> {
        let workshop = &Workshop::new(cancel)?;
        let compiler =
            &prepare::identify(std::slice::from_ref(&self.compiler), "".as_ref(), workshop)?[0];
        let profile = Catalogue::built_in().resolve(&self.profile).map_err(Error::Refused)?;
        let recipe =
            &match Prober::new(compiler, workshop).support(&profile, model::spec::Opt::O2)? {
                Support::Supported(recipe) => recipe,
                Support::Unsupported(why) => {
                    return Err(Error::Refused(format!(
                        "{} is unsupported with {}: {why}",
                        self.profile, self.compiler
                    )));
                }
            };
        let (starts, fork) = lab::observe::addresses::sample(
            &Tool { compiler, recipe, workshop },
            self.starts,
            tell,
        )?;
        Ok(Entropy {
            profile: self.profile.clone(),
            compiler: compiler.name.clone(),
            host: lab::host::describe(),
            starts: self.starts,
            regions: analysis::entropy::regions(&starts),
            distances: analysis::entropy::distances(&starts),
            canary: analysis::entropy::canary(&starts),
            fork,
            maps: starts.into_iter().take(MAPS).map(|start| start.map).collect(),
        })
    }
}
