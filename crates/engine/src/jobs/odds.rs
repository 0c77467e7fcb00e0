//! The `odds` job: how many guesses some secrets withstand, for given bits or for those of this host.

use crate::jobs::entropy::Sampling;
use crate::jobs::kind::{JobKind, Needs, Preparation, Schemas, Topic};
use crate::jobs::product::{Product, ShowAsArticle};
use crate::run::{Run, WorkResult};
use crate::{Engine, Result};
use analysis::odds::{Secrets, cases, simulate};
use model::input::InputError;
use model::input::document::Field;
use model::jobs::Job;
use model::jobs::entropy::EntropyRequest;
use model::jobs::odds::{Odds, OddsRequest, USUAL_RATE};
use report::article::Article;
use report::chart::Theme;
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
pub struct OddsInput {
    #[serde(rename = "odds")]
    secrets: SecretsToGuess,
}

#[derive(Serialize, Deserialize)]
struct SecretsToGuess {
    asked: OddsRequest,
    /// Measures the bits that were not given.
    sampling: Option<Sampling>,
}

impl JobKind for OddsInput {
    const NAME: &'static str = "odds";
    const TOPIC: Topic = Topic::Benefit;

    type Request = OddsRequest;

    fn read(request: &Field<'_>) -> Result<OddsRequest, InputError> {
        OddsRequest::read(request)
    }

    fn prepare(request: OddsRequest, _preparation: &Preparation) -> Result<Self> {
        Ok(Self { secrets: SecretsToGuess::new(request)? })
    }

    fn name(&self) -> String {
        let SecretsToGuess { asked, sampling } = &self.secrets;

        let under = sampling.as_ref().map(|sampling| format!(" under {}", sampling.profile));
        let rate = asked.rate.map(|rate| format!(", at {rate} guesses a second"));
        format!(
            "Odds of {} and {}{}{}",
            describe_secret("a canary", asked.canary_bits),
            describe_secret("an address", asked.address_bits),
            under.unwrap_or_default(),
            rate.unwrap_or_default()
        )
    }

    fn expected_seconds(&self) -> f64 {
        5.0
    }

    fn needs(&self) -> Needs {
        Needs::default()
    }

    fn run(self, run: &Run) -> WorkResult {
        let odds = self.secrets.odds(run)?;
        run.finish(&odds, &report::odds::headline(&odds))
    }

    fn product(engine: &Engine, job: &Job) -> Result<Option<Product>> {
        Product::stored::<Odds>(engine, job)
    }

    fn results() -> Vec<Schemas> {
        vec![Schemas::of::<Odds>()]
    }
}

impl ShowAsArticle for Odds {
    fn article(&self, theme: Theme) -> Article {
        report::odds::article(self, theme)
    }
}

impl SecretsToGuess {
    fn new(asked: OddsRequest) -> Result<Self> {
        let is_given = asked.canary_bits.and(asked.address_bits).is_some();
        if is_given && asked.profile.is_some() {
            return Err(InputError::field(
                "profile",
                "with both numbers of bits given, nothing is measured; leave `profile` out",
            )
            .into());
        }
        let measured =
            EntropyRequest { profile: asked.profile.clone(), starts: Some(1000), compiler: None };
        Ok(Self { sampling: (!is_given).then(|| Sampling::new(measured)).transpose()?, asked })
    }

    fn odds(&self, run: &Run) -> Result<Odds> {
        let entropy = self.sampling.as_ref().map(|sampling| sampling.measure(run)).transpose()?;
        let [canary, address] = entropy.as_ref().map(report::entropy::secrets).unwrap_or_default();
        let asked = &self.asked;
        let secrets = Secrets {
            canary_bits: asked.canary_bits.unwrap_or(canary),
            address_bits: asked.address_bits.unwrap_or(address),
        };
        let rate = asked.rate.unwrap_or(USUAL_RATE);
        // The population in the published study of layout permutation.
        let hosts = asked.hosts.unwrap_or(500_000);
        Ok(Odds {
            canary_bits: secrets.canary_bits,
            address_bits: secrets.address_bits,
            measured_under: entropy.map(|found| found.profile),
            rate,
            hosts,
            cases: cases(secrets, rate, hosts),
            simulation: simulate(asked.seed.map_or(1, |seed| seed.0)),
        })
    }
}

fn describe_secret(name: &str, bits: Option<u32>) -> String {
    match bits {
        Some(bits) => format!("{name} of {bits} bits"),
        None => name.to_owned(),
    }
}
