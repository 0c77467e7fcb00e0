//! The `entropy` job: how random the addresses of a process are under a profile.

use crate::jobs::kind::{JobKind, Needs, Preparation, Schemas, Topic};
use crate::jobs::product::{Product, ShowAsArticle};
use crate::run::{Run, WorkResult};
use crate::subject::builds;
use crate::{Engine, Error, Result};
use lab::os::scratch_dir::ScratchDir;
use lab::probe::{Prober, Target};
use lab::toolchain::compiler;
use lab::toolchain::tool::Tool;
use model::input::InputError;
use model::input::document::Field;
use model::jobs::Job;
use model::jobs::entropy::{Entropy, EntropyRequest};
use model::profile::{Catalogue, Opt};
use model::sweep::build::Support;
use model::sweep::spec::Spec;
use report::article::Article;
use report::chart::Theme;
use serde::{Deserialize, Serialize};

/// The result keeps the addresses of so many starts.
const MAPS: usize = 12;

#[derive(Serialize, Deserialize)]
pub struct EntropyInput {
    #[serde(rename = "entropy")]
    sampling: Sampling,
}

#[derive(Debug, thiserror::Error)]
#[error("{profile} is unsupported with {compiler}: {why}")]
struct Unsupported {
    profile: String,
    compiler: String,
    why: String,
}

impl JobKind for EntropyInput {
    const NAME: &'static str = "entropy";
    const TOPIC: Topic = Topic::Benefit;

    type Request = EntropyRequest;

    fn read(request: &Field<'_>) -> Result<EntropyRequest, InputError> {
        EntropyRequest::read(request)
    }

    fn prepare(request: EntropyRequest, _preparation: &Preparation) -> Result<Self> {
        Ok(Self { sampling: Sampling::new(request)? })
    }

    fn name(&self) -> String {
        format!("Randomness under {}", self.sampling.profile)
    }

    fn expected_seconds(&self) -> f64 {
        5.0
    }

    fn needs(&self) -> Needs {
        Needs::from(&Spec { compilers: vec![self.sampling.compiler.clone()], ..Spec::default() })
    }

    fn run(self, run: &Run) -> WorkResult {
        let entropy = self.sampling.measure(run)?;
        run.finish(&entropy, &report::entropy::headline(&entropy))
    }

    fn product(engine: &Engine, job: &Job) -> Result<Option<Product>> {
        Product::stored::<Entropy>(engine, job)
    }

    fn results() -> Vec<Schemas> {
        vec![Schemas::of::<Entropy>()]
    }
}

impl ShowAsArticle for Entropy {
    fn article(&self, theme: Theme) -> Article {
        report::entropy::article(self, theme)
    }
}

/// How a test program is built, and how often it is started.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Sampling {
    pub profile: String,
    compiler: String,
    starts: u32,
}

impl Sampling {
    pub fn new(asked: EntropyRequest) -> Result<Self> {
        let profile = Catalogue::built_in().resolve(asked.profile.as_deref().unwrap_or("pie"));
        let profile = profile.map_err(|error| error.in_field("profile"))?;
        // What only changes the launch is meant for installed programs, and those are PIE.
        let is_launch_only = !profile.needs_a_build()
            && !profile.added().is_empty()
            && !profile.settings.contains_key(&model::profile::setting::Setting::Pie);
        let compiler = asked.compiler.or_else(|| compiler::default_names().into_iter().next());
        builds::check_tools(compiler.iter().len())?;
        Ok(Self {
            profile: if is_launch_only { format!("pie+{}", profile.name) } else { profile.name },
            compiler: compiler.unwrap_or_default(),
            starts: asked.starts.unwrap_or(2000),
        })
    }

    pub fn measure(&self, run: &Run) -> Result<Entropy> {
        let scratch_dir = &ScratchDir::new(&run.cancel)?;
        let compiler =
            &builds::identify(std::slice::from_ref(&self.compiler), "".as_ref(), scratch_dir)?[0];
        let profile = Catalogue::built_in().resolve(&self.profile)?;
        let recipe = &match Prober::new(compiler, scratch_dir)?.support(
            &profile,
            Opt::O2,
            Target::Functions,
        )? {
            Support::Supported(recipe) => recipe,
            Support::Unsupported(why) => {
                return Err(Error::refused(Unsupported {
                    profile: self.profile.clone(),
                    compiler: self.compiler.clone(),
                    why,
                }));
            }
        };
        let (starts, fork) = lab::protection::addresses::sample(
            &Tool { compiler, recipe, scratch_dir },
            self.starts,
            |share| run.reporter.progress(share),
        )?;
        Ok(Entropy {
            profile: self.profile.clone(),
            compiler: compiler.name.clone(),
            host: lab::os::host::describe(),
            starts: self.starts,
            regions: analysis::entropy::regions(&starts),
            distances: analysis::entropy::distances(&starts),
            canary: analysis::entropy::canary(&starts),
            fork,
            maps: starts.into_iter().take(MAPS).map(|start| start.map).collect(),
        })
    }
}
