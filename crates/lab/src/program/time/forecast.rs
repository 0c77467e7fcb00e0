//! How long a program's sweep still needs while its survey runs, going by what its baseline took.

use crate::Progress;
use crate::os::{clock, cores};
use crate::program::session::Session;
use model::subject::program::{AskedTiming, Benchmark};
use model::sweep::runs::Usage;
use model::sweep::schedule::Schedule;
use model::units::{self, counted};
use std::collections::BTreeSet;
use std::time::Instant;
use timing::schedule::{Costs, plan};

/// The shares of a survey that are taken to be done after the baseline's build, and after all builds.
const FIRST_BUILT: f64 = 0.2;
const BUILT: f64 = 0.8;

/// What the baseline took.
#[derive(Default)]
pub struct Taken {
    pub build: Usage,
    pub link_seconds: f64,
    /// One run of every benchmark.
    pub run_seconds: f64,
}

#[derive(Clone, Copy)]
pub struct Forecast {
    /// The builds that are not in the cache yet.
    builds: usize,
    /// The seconds that they, the untimed runs and the passes will take.
    building: f64,
    surveying: f64,
    timing: f64,
    since: Instant,
}

impl Forecast {
    pub fn new(session: &Session<'_>, Taken { build, link_seconds, run_seconds }: Taken) -> Self {
        let sweep = session.task.sweep;
        let plans: Vec<_> =
            sweep.builds.indices().filter_map(|build| session.plan(build).ok()).collect();
        let builds = plans
            .iter()
            .filter(|plan| !plan.is_built())
            .map(|plan| plan.key())
            .collect::<BTreeSet<_>>()
            .len();
        let cores = cores::count();
        let building = (builds.div_ceil(cores) as f64 * build.wall_ns)
            .max(builds as f64 * build.cpu_ns / cores as f64);
        let round = run_seconds * plans.len() as f64;
        let links = link_seconds * plans.len() as f64;
        let linking = link_seconds * plans.len().div_ceil(cores) as f64;
        // The baseline has had its untimed runs, and its control shares them.
        let kinds: BTreeSet<_> =
            plans.iter().map(|plan| (plan.key(), format!("{:?}", plan.recipe.added))).collect();
        let others = kinds.len().saturating_sub(1);
        let supported = sweep.builds.iter().filter(|build| build.recipe().is_some()).count();
        let variants = supported * session.program.benchmark.len();
        let timing = if round > 0.0 {
            plan(&sweep.spec, variants, Costs { round, linking, ..Costs::default() }, &mut [])
                .seconds()
        } else {
            Schedule::budget(&sweep.spec, variants)
        };
        let benchmarks = &session.program.benchmark.raw;
        let is_long = run_seconds * 1e9 > timing::LONG_RUN_NS * benchmarks.len() as f64;
        let runs =
            if is_long { others as f64 } else { survey_runs(benchmarks, plans.len(), others) };
        let surveying = runs * run_seconds + links;
        Self {
            builds,
            building: building / 1e9,
            surveying,
            // Seconds that were given are for the survey too.
            timing: sweep
                .spec
                .given_seconds()
                .map_or(timing, |_| (timing - surveying).max(4.0 * round)),
            since: clock::now(),
        }
    }

    /// Each of the other builds will take at least as long as the first has so far.
    pub fn while_building_first(&self) -> Progress {
        let others = self.builds.saturating_sub(1).div_ceil(cores::count()) as f64;
        Progress::Expecting(0.0, others * clock::seconds_since(self.since) + self.timing)
    }

    /// `done` is the share of the builds that have ended.
    pub fn while_building(&self, done: f64) -> Progress {
        let spent = clock::seconds_since(self.since);
        let left = (self.building - spent).max(spent * (1.0 - done) / 2.0);
        Progress::Expecting(
            FIRST_BUILT + (BUILT - FIRST_BUILT) * done,
            left + self.surveying + self.timing,
        )
    }

    pub fn while_surveying(&self, done: f64) -> Progress {
        Progress::Expecting(
            BUILT + (1.0 - BUILT) * done,
            self.surveying * (1.0 - done) + self.timing,
        )
    }

    pub fn describe(&self) -> String {
        let builds = match self.builds {
            0 => String::new(),
            builds => format!(
                "{} for {}, and ",
                units::wait(self.building),
                counted(builds as u64, "more build")
            ),
        };
        format!(
            "The baseline works. Still to come: about {builds}{} of measuring.",
            units::wait(self.surveying + self.timing)
        )
    }
}

/// How often each benchmark still runs in the survey, on average. `others` are the builds that have
/// not had their untimed runs.
fn survey_runs(benchmarks: &[Benchmark], builds: usize, others: usize) -> f64 {
    let mut runs = 0.0;
    for benchmark in benchmarks {
        runs += f64::from(1 + benchmark.warmup.max(1)) * others as f64;
        if benchmark.timing != AskedTiming::Sequential {
            runs += builds as f64;
        }
    }
    runs / benchmarks.len() as f64
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn runs_that_are_over_or_will_not_be_made_are_not_forecast() {
        let usual = Benchmark::default();
        let alone = Benchmark { timing: AskedTiming::Sequential, warmup: 0, ..usual.clone() };
        // A baseline, its control and one profile.
        assert_eq!(survey_runs(&[usual], 3, 1), 5.0);
        assert_eq!(survey_runs(&[alone], 3, 1), 2.0);
    }
}
