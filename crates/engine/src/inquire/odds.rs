//! Works out the odds, for given bits or for those of this host.

use super::Tell;
use super::entropy::Sampling;
use crate::{Cancel, Result};
use analysis::odds::{Secrets, cases, simulate};
use model::input::InputError;
use model::protection::odds::Odds;
use model::protection::{EntropyRequest, OddsRequest};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Wager {
    asked: OddsRequest,
    /// For the bits that were not given.
    sampling: Option<Sampling>,
}

impl Wager {
    pub(super) fn new(asked: OddsRequest) -> Result<Self> {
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

    pub(super) fn reckon(&self, cancel: &Cancel, tell: Tell<'_>) -> Result<Odds> {
        let entropy =
            self.sampling.as_ref().map(|sampling| sampling.measure(cancel, tell)).transpose()?;
        let measured =
            entropy.as_ref().map(|found| [found.canary.bits, found.regions["library"].bits]);
        let [canary, address] = measured.unwrap_or_default().map(|bits| bits.round() as u32);
        let asked = &self.asked;
        let secrets = Secrets {
            canary_bits: asked.canary_bits.unwrap_or(canary),
            address_bits: asked.address_bits.unwrap_or(address),
        };
        // The rate and the population of the published study of layout permutation.
        let rate = asked.rate.unwrap_or(151.7);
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
