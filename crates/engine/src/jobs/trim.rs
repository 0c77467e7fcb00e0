//! The `trim` job: finds the exemptions that bring a profile within a budget, and measures them afresh.

use crate::jobs::children::Children;
use crate::jobs::explain::{OneBuild, usual_seconds};
use crate::jobs::kind::{JobKind, Needs, Preparation, Schemas, Topic};
use crate::jobs::product::{Product, ShowAsArticle};
use crate::jobs::source;
use crate::run::{Run, WorkResult};
use crate::subject::recorded::spec_as_measured;
use crate::sweep::read::Results;
use crate::sweep::unchanged::check_compilers;
use crate::threads::wait;
use crate::{Engine, Error, Result};
use analysis::split::fits;
use analysis::trim::{self, Candidate, Search};
use lab::program::sample::{self, SamplingRequest};
use lab::program::{ProgramSweep, losses};
use model::ids::BuildId;
use model::input::InputError;
use model::input::document::Field;
use model::jobs::Job;
use model::jobs::split::Cost;
use model::jobs::trim::{Trim, TrimInput, TrimOutcome, TrimRequest};
use model::profile::OwnProfile;
use model::profile::exempt::{self, Exemptions};
use model::seed::Seed;
use model::sweep::finding::{Warning, WarningKind};
use model::sweep::row::Interval;
use model::sweep::spec::Spec;
use report::article::Article;
use report::chart::Theme;
use report::table::Table;
use std::collections::BTreeMap;

/// The share of the job that one measurement is taken to be. The last is twice as long.
const STEP: f64 = 1.0 / 7.0;
/// The time of a sweep that is only to show whether a set builds and runs.
const CHECK_SECONDS: f64 = 1.0;
/// When so many sets have failed with no sign of the cause, it lies elsewhere.
const MOST_BISECTIONS: usize = 4;

const CUT_SHORT: &str =
    "There were too many exemptions to try the set without each, so a few may not be needed.";

#[derive(Debug, thiserror::Error)]
#[error("`{profile}` could not be measured again ({status}); `coalmine show {sweep}` says why")]
struct NotMeasured {
    profile: String,
    status: String,
    sweep: String,
}

impl JobKind for TrimInput {
    const NAME: &'static str = "trim";
    const TOPIC: Topic = Topic::Cost;

    type Request = TrimRequest;

    fn read(request: &Field<'_>) -> Result<TrimRequest, InputError> {
        TrimRequest::read(request)
    }

    fn prepare(
        TrimRequest { picked, budget }: TrimRequest,
        preparation: &Preparation,
    ) -> Result<Self> {
        let OneBuild { sweep_id, sweep, build, benchmarks } =
            wait(preparation.engine.one_build(&picked.sweep, picked.filter()))?;
        let seconds = picked.seconds.unwrap_or(
            usual_seconds(&sweep.spec).max(sweep.spec.given_seconds().unwrap_or(0.0).min(600.0)),
        );
        Ok(Self { sweep, sweep_id, build, benchmarks, budget_pct: budget, seconds })
    }

    fn name(&self) -> String {
        format!(
            "{} within {}% on {}",
            self.sweep.builds[self.build].profile,
            model::units::trimmed(self.budget_pct),
            self.sweep.name()
        )
    }

    fn expected_seconds(&self) -> f64 {
        self.seconds / STEP
    }

    fn needs(&self) -> Needs {
        Needs::from(&self.sweep.spec)
    }

    fn run(self, run: &Run) -> WorkResult {
        check_compilers(&self.sweep)?;
        let changes = source::changes(run, &self.sweep, &self.sweep_id)?;
        let mut children = Children::new(run);
        children.use_sources(self.sweep.sources().to_vec());
        let mut trimming = Trimming {
            input: &self,
            run,
            children,
            notes: Vec::new(),
            sweeps: 0,
            costs: BTreeMap::new(),
            unusable: Exemptions::new(),
            bisections: 0,
        };
        let mut found = trimming.search()?;
        let notes =
            trimming.notes.into_iter().map(|text| Warning { kind: WarningKind::Note, text });
        found.warnings =
            changes.into_iter().chain(notes).chain(trimming.children.warnings()).collect();
        found.unusable = trimming.unusable;
        found.headline = trim::headline(&found);
        run.finish(&found, &found.headline)
    }

    fn product(engine: &Engine, job: &Job) -> Result<Option<Product>> {
        Product::stored::<Trim>(engine, job)
    }

    fn results() -> Vec<Schemas> {
        vec![Schemas::of::<Trim>()]
    }
}

impl ShowAsArticle for Trim {
    fn article(&self, theme: Theme) -> Article {
        report::trim::article(self, theme)
    }

    fn csv(&self) -> Option<Table> {
        Some(report::trim::exempted(self))
    }
}

struct Trimming<'a> {
    input: &'a TrimInput,
    run: &'a Run,
    children: Children<'a>,
    notes: Vec<String>,
    /// How many have been measured.
    sweeps: u64,
    /// What each set cost, so that a search that starts again does not measure it twice.
    costs: BTreeMap<Exemptions, Interval>,
    unusable: Exemptions,
    bisections: usize,
}

/// How a search among some candidates ended.
enum SearchEnd {
    Found(Box<Trim>),
    /// The program could not be measured with this set, in this sweep.
    Failed(Exemptions, Box<Results>),
}

impl Trimming<'_> {
    fn profile(&self) -> &str {
        &self.input.sweep.builds[self.input.build].profile
    }

    fn trimmed(&self) -> String {
        format!("{} trimmed", self.profile().replace('+', " "))
    }

    fn search(&mut self) -> Result<Trim> {
        let first = self.measure(None, true, self.input.seconds)?;
        let whole = self.result(&first, &Exemptions::new())?;
        let (Some(cost), Some(false)) = (whole.before.pct, whole.fits) else {
            return Ok(whole);
        };
        let mut candidates = self.candidates(cost.value)?;
        while !candidates.is_empty() {
            match self.search_among(&candidates, cost)? {
                SearchEnd::Found(found) => return Ok(*found),
                SearchEnd::Failed(exempt, results) => {
                    self.leave_out_the_cause(&mut candidates, &exempt, &results)?;
                }
            }
        }
        Ok(Trim { outcome: TrimOutcome::NothingFits, ..whole })
    }

    fn search_among(&mut self, candidates: &[Candidate], whole: Interval) -> Result<SearchEnd> {
        let TrimInput { budget_pct, seconds, .. } = *self.input;
        let mut search = Search::new(candidates, whole, budget_pct);
        loop {
            let exempt = search.exemptions();
            let is_last = search.is_settled();
            if !is_last && let Some(&cost) = self.costs.get(&exempt) {
                search.tried(cost);
                continue;
            }
            let results = self.measure(Some(&exempt), is_last, seconds)?;
            let cost = results.cost(&self.trimmed());
            if cost.failure.is_some() {
                return Ok(SearchEnd::Failed(exempt, Box::new(results)));
            }
            // There is no figure if the code is then the same as the baseline's.
            let cost = cost.pct.unwrap_or(Interval::around(0.0, 0.0));
            if !is_last {
                self.costs.insert(exempt, cost);
                search.tried(cost);
                continue;
            }
            let found = self.result(&results, &exempt)?;
            if found.fits != Some(false) || !search.refuted(cost) {
                if search.is_cut_short() {
                    self.notes.push(CUT_SHORT.to_owned());
                }
                return Ok(SearchEnd::Found(Box::new(
                    self.with_what_is_given_up(found, &results)?,
                )));
            }
        }
    }

    /// Removes the candidates that made a set fail, if any can be shown to have.
    fn leave_out_the_cause(
        &mut self,
        candidates: &mut Vec<Candidate>,
        exempt: &Exemptions,
        results: &Results,
    ) -> Result<()> {
        let (program, build) = self.trimmed_build(results);
        let kept = losses::not_applied(program, build, &self.run.cancel)?;
        let mut causes = candidates.clone();
        causes.retain(|one| {
            kept.iter()
                .any(|(protection, name)| *protection == one.protection && one.names.contains(name))
        });
        let mut why = "its machine code did not change".to_owned();
        if causes.is_empty() {
            let mut set = candidates.clone();
            set.retain(|one| {
                exempt.get(&one.protection).is_some_and(|names| names.contains(&one.names[0]))
            });
            let Some((cause, failure)) = self.bisect(&set, results)? else { return Ok(()) };
            why = format!(
                "the program could not be measured with it ({}); `coalmine show {}` says why",
                failure.status, failure.sweep
            );
            causes.push(cause);
        }
        for cause in &causes {
            self.notes.push(format!(
                "`{}` keeps its {}. The exemption was left out, as {why}.",
                cause.names[0],
                cause.protection.gift()
            ));
        }
        exempt::join(&mut self.unusable, trim::exemptions(&causes));
        candidates.retain(|one| !causes.contains(one));
        self.children.forget_failures();
        Ok(())
    }

    /// The first member of a failed set with which it fails, and that failure.
    fn bisect(
        &mut self,
        set: &[Candidate],
        results: &Results,
    ) -> Result<Option<(Candidate, NotMeasured)>> {
        let failure = cost(results, &self.trimmed()).expect_err("it failed");
        self.bisections += 1;
        if self.bisections > MOST_BISECTIONS {
            return Err(Error::refused(failure));
        }
        let found = first_to_fail(set.len(), |count| {
            let exempt = trim::exemptions(&set[..count]);
            let results = self.measure(Some(&exempt), false, CHECK_SECONDS)?;
            Ok(cost(&results, &self.trimmed()).err())
        })?;
        if found.is_none() {
            self.notes.push(format!(
                "A measurement failed ({}), and no exemption was shown to be the cause; `coalmine show {}` says why.",
                failure.status, failure.sweep
            ));
        }
        Ok(found.map(|(place, failure)| (set[place].clone(), failure)))
    }

    fn candidates(&mut self, cost_pct: f64) -> Result<Vec<Candidate>> {
        let TrimInput { sweep, sweep_id, build, benchmarks, seconds, .. } = self.input;
        let program = ProgramSweep { sweep, owner: sweep_id, database: self.run.engine.database() };
        let before = self.children.done;
        let order = SamplingRequest { build: *build, benchmarks, seconds: *seconds };
        let profiled = sample::sample(
            program,
            &order,
            &self.run.cancel,
            &self.run.reporter.of_lab(|part| before + STEP * part),
        )?;
        self.children.done += STEP;
        let functions = losses::with_exemptions(program, *build, &profiled.pair, &self.run.cancel)?;
        Ok(trim::candidates(&functions, &profiled.sampled, cost_pct))
    }

    /// A sweep of the profile without exemptions (`untrimmed`), with them, or both. Each gets `seconds`.
    fn measure(
        &mut self,
        exempt: Option<&Exemptions>,
        untrimmed: bool,
        seconds: f64,
    ) -> Result<Results> {
        let TrimInput { sweep, build, benchmarks, .. } = self.input;
        let build = &sweep.builds[*build];
        let profiles: Vec<_> = untrimmed
            .then(|| build.profile.clone())
            .into_iter()
            .chain(exempt.map(|_| self.trimmed()))
            .collect();
        let length = profiles.len() as f64;
        self.sweeps += 1;
        // A resumed job may choose another set, and must not take an earlier set's sweep for its own.
        let set = exempt
            .map(|exempt| format!(", set {:.6}", lab::os::cache::key(format!("{exempt:?}"))))
            .unwrap_or_default();
        let mut spec = Spec {
            name: Some(format!("Step {}: {}{set}", self.sweeps, profiles.join(" and "))),
            compilers: vec![sweep.compiler(build).expect("it was built").lasting_name()],
            opt: vec![build.spec_opt],
            profiles,
            control: sweep.spec.control && length > 1.0,
            seed: Some(Seed(sweep.seed().derive(self.sweeps).0 % Seed::LIMIT)),
            precision_pct: None,
            seconds: None,
            node_type: None,
            ..spec_as_measured(sweep)
        };
        if let Some(exempt) = exempt {
            let profile = OwnProfile {
                extends: Some(build.profile.clone()),
                exempt: exempt.clone(),
                ..OwnProfile::default()
            };
            spec.profile.insert(self.trimmed(), profile);
        }
        let program = spec.program.0.first_mut().expect("only a program is trimmed");
        program.benchmark =
            benchmarks.iter().map(|&index| program.benchmark[index].clone()).collect();
        program.seconds = Some(seconds * length);
        program.against = None;
        self.children.measure(spec, (STEP * length).min((1.0 - self.children.done) * 0.9))
    }

    fn result(&self, results: &Results, exempt: &Exemptions) -> Result<Trim> {
        let TrimInput { sweep, sweep_id, build, budget_pct, .. } = self.input;
        let build = &sweep.builds[*build];
        let before = cost(results, self.profile()).map_err(Error::refused)?;
        let after = (!exempt.is_empty()).then(|| cost(results, &self.trimmed()));
        let after = after.transpose().map_err(Error::refused)?;
        let fits = fits(after.as_ref().unwrap_or(&before), *budget_pct);
        Ok(Trim {
            sweep: sweep_id.clone(),
            profile: build.profile.clone(),
            compiler: sweep.compiler_name(build).to_owned(),
            opt: build.opt,
            benchmarks: results
                .sweep
                .spec
                .program
                .benchmarks()
                .map(|one| one.name.clone())
                .collect(),
            budget_pct: *budget_pct,
            outcome: match (&after, fits) {
                (None, _) => TrimOutcome::Unneeded,
                (_, Some(false)) => TrimOutcome::NothingFits,
                _ => TrimOutcome::Trimmed,
            },
            before,
            after,
            final_sweep: results.summary.sweep.job.id.clone(),
            fits,
            exempt: exempt.clone(),
            given_up: Default::default(),
            unusable: Exemptions::new(),
            headline: String::new(),
            warnings: Vec::new(),
        })
    }

    /// A sweep of its own, and the build with exemptions in that.
    fn trimmed_build<'a>(&'a self, results: &'a Results) -> (ProgramSweep<'a>, BuildId) {
        let sweep = &results.sweep;
        let build = sweep.builds.position(|build| build.profile == self.trimmed());
        let owner = &results.summary.sweep.job.id;
        let program = ProgramSweep { sweep, owner, database: self.run.engine.database() };
        (program, build.expect("its spec names it"))
    }

    fn with_what_is_given_up(&mut self, found: Trim, results: &Results) -> Result<Trim> {
        let (program, build) = self.trimmed_build(results);
        let (given_up, notes) = losses::given_up(program, build, &self.run.cancel)?;
        self.notes.extend(notes);
        Ok(Trim { given_up, ..found })
    }
}

fn cost(results: &Results, profile: &str) -> Result<Cost, NotMeasured> {
    match results.cost(profile) {
        Cost { failure: Some(status), .. } => Err(NotMeasured {
            profile: profile.to_owned(),
            status,
            sweep: results.summary.sweep.job.id.clone(),
        }),
        cost => Ok(cost),
    }
}

/// The place of the member that makes a set of `size` fail. `check` tries so many of its first members.
///
/// A program may fail by chance. So a member is blamed only if the set then fails once more with it,
/// and works once more without it.
fn first_to_fail<Failure>(
    size: usize,
    mut check: impl FnMut(usize) -> Result<Option<Failure>>,
) -> Result<Option<(usize, Failure)>> {
    let (mut working, mut failing) = (0, size);
    while failing - working > 1 {
        let middle = working.midpoint(failing);
        match check(middle)? {
            None => working = middle,
            Some(_) => failing = middle,
        }
    }
    let Some(failure) = check(failing)? else { return Ok(None) };
    if size == 0 || check(working)?.is_some() {
        return Ok(None);
    }
    Ok(Some((working, failure)))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn blamed(mut fails: impl FnMut(usize) -> bool) -> Option<usize> {
        let found = first_to_fail(5, |count| Ok(fails(count).then_some(()))).unwrap();
        found.map(|(place, ())| place)
    }

    #[test]
    fn an_exemption_is_blamed_only_for_a_failure_that_comes_and_goes_with_it() {
        for cause in 0..5 {
            assert_eq!(blamed(|count| count > cause), Some(cause));
        }
        assert_eq!(blamed(|_| false), None);
        assert_eq!(blamed(|_| true), None);
        let mut is_first = true;
        assert_eq!(blamed(|_| std::mem::take(&mut is_first)), None);
    }
}
