//! The jobs that show what protections buy: `audit`, `detect`, `entropy` and `odds`.

mod audit;
mod detect;
mod entropy;
mod odds;

use crate::pace::Pace;
use crate::run::{Input, Run};
use crate::{Engine, Result};
use model::input::InputError;
use model::job::Kind;
use model::request::Request;
use model::spec::Spec;
use serde::{Deserialize, Serialize};

/// An inquiry as it is stored, with all that was left open decided.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Examination {
    Audit(audit::Files),
    Detect(Box<detect::Grid>),
    Entropy(entropy::Sampling),
    Odds(odds::Wager),
}

impl Input for Examination {
    fn kind(&self) -> Kind {
        match self {
            Self::Audit(_) => Kind::Audit,
            Self::Detect(_) => Kind::Detect,
            Self::Entropy(_) => Kind::Entropy,
            Self::Odds(_) => Kind::Odds,
        }
    }

    fn name(&self) -> String {
        match self {
            Self::Audit(files) => files.name(),
            Self::Detect(grid) => grid.name(),
            Self::Entropy(sampling) => format!("Randomness under {}", sampling.profile),
            Self::Odds(_) => "Guesses that a canary and an address withstand".to_owned(),
        }
    }

    fn expected_seconds(&self) -> f64 {
        match self {
            Self::Detect(grid) => 3.0 + 0.5 * grid.columns() as f64,
            _ => 5.0,
        }
    }
}

impl Examination {
    /// What it would have the host run.
    pub fn spec(&self) -> Spec {
        match self {
            Self::Detect(grid) => grid.spec.clone(),
            Self::Entropy(sampling) => {
                Spec { compilers: vec![sampling.compiler.clone()], ..Spec::default() }
            }
            Self::Audit(_) | Self::Odds(_) => Spec::default(),
        }
    }
}

impl Engine {
    /// Checks a request for any of the four, and fills in what it leaves open.
    pub async fn examination(&self, request: Request) -> Result<Examination> {
        Ok(match request {
            Request::Audit(asked) => Examination::Audit(audit::Files::new(asked)),
            Request::Detect(asked) => Examination::Detect(self.grid(asked).await?.into()),
            Request::Entropy(asked) => Examination::Entropy(entropy::Sampling::new(asked)?),
            Request::Odds(asked) => Examination::Odds(odds::Wager::new(asked)?),
            _ => {
                return Err(
                    InputError::field("kind", "choose audit, detect, entropy or odds").into()
                );
            }
        })
    }
}

type Tell<'a> = &'a dyn Fn(f64);

impl Run<'_> {
    pub(crate) async fn inquire(&self) -> Result<()> {
        match self.engine.store.input(self.job.key).await? {
            Examination::Audit(files) => {
                self.observe(move |cancel, tell| files.read(cancel, tell), report::audit::headline)
                    .await
            }
            Examination::Detect(grid) => {
                self.observe(
                    move |cancel, tell| grid.fill(cancel, tell),
                    report::detection::headline,
                )
                .await
            }
            Examination::Entropy(sampling) => {
                self.observe(
                    move |cancel, tell| sampling.measure(cancel, tell),
                    report::entropy::headline,
                )
                .await
            }
            Examination::Odds(wager) => {
                self.observe(move |cancel, tell| wager.reckon(cancel, tell), report::odds::headline)
                    .await
            }
        }
    }

    async fn observe<T: Serialize + Send + Sync + 'static>(
        &self,
        work: impl FnOnce(&crate::Cancel, Tell<'_>) -> Result<T> + Send + 'static,
        headline: fn(&T) -> String,
    ) -> Result<()> {
        let mut pace = Pace::new(self.job.seconds_left.unwrap_or_default(), 0.0);
        let found = self
            .in_lab(
                &mut pace,
                |share| share,
                move |cancel, tell| {
                    let _cores = lab::lock::all_cores_if_idle();
                    Ok(work(cancel, &|share| tell(lab::chunk::Progress::Working(share))))
                },
            )
            .await??;
        self.finish(&found, &headline(&found)).await
    }
}
