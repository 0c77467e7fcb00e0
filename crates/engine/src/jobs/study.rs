//! The `study` job: a sweep for each hypothesis about speed-ups, then one for each pair that holds.

use crate::jobs::children::Children;
use crate::jobs::kind::{JobKind, Needs, Preparation, Schemas, Topic};
use crate::jobs::product::{Product, Show};
use crate::run::{Run, WorkResult};
use crate::sweep::plan;
use crate::threads::wait;
use crate::{Cancel, Engine, Result};
use model::input::InputError;
use model::input::document::Field;
use model::jobs::Job;
use model::jobs::study::{
    Arm, Experiment, Factor, Judgement, Level, Outcome, Study, StudyPlan, StudyRequest, WITH_PROBES,
};
use model::seed::Seed;
use model::sweep::answer::{Answer, AnswerKind};
use model::sweep::row::Row;
use model::sweep::spec::{Effort, Spec};
use report::chart::{Drawing, Theme};
use report::{Format, html};
use std::path::Path;

/// The share of a study's time that its pairs are expected to take.
const PAIRS: f64 = 0.2;

impl JobKind for StudyPlan {
    const NAME: &'static str = "study";
    const TOPIC: Topic = Topic::Cost;

    type Request = StudyRequest;

    fn read(request: &Field<'_>) -> Result<StudyRequest, InputError> {
        StudyRequest::read(request)
    }

    fn prepare(request: StudyRequest, preparation: &Preparation) -> Result<Self> {
        let spec = request.spec();
        (preparation.permit)(&Needs::from(&spec))?;
        plan(spec, "".as_ref(), &preparation.cancel)
    }

    fn name(&self) -> String {
        "Why protected code can be faster".to_owned()
    }

    fn expected_seconds(&self) -> f64 {
        self.compilers.len() as f64 * if self.effort == Effort::Precise { 75.0 } else { 12.0 }
    }

    fn needs(&self) -> Needs {
        Needs::from(&Spec { compilers: self.compilers.clone(), ..Spec::default() })
    }

    fn run(self, run: &Run) -> WorkResult {
        let host = lab::os::host::describe();
        let StudyPlan { compilers, effort, seed: Seed(seed) } = &self;
        let command = format!(
            "coalmine study --compilers {} --effort {effort} --seed {seed}",
            compilers.join(",")
        );
        let mut experiments =
            Experiments { children: Children::new(run), plan: self, versions: Vec::new() };
        let factors = Factor::all(&host.caches);
        let hypotheses = experiments.one_at_a_time(&factors)?;
        let supported: Vec<Factor> = factors
            .iter()
            .zip(&hypotheses)
            .filter_map(|(factor, found)| at_extremes(factor, found))
            .collect();
        let pairs = experiments.two_at_a_time(&supported)?;
        let study = Study {
            host,
            compilers: experiments.versions,
            command,
            headline: analysis::study::headline(&hypotheses),
            hypotheses,
            pairs,
            warnings: experiments.children.warnings(),
        };
        run.finish(&study, &study.headline)
    }

    fn product(engine: &Engine, job: &Job) -> Result<Option<Product>> {
        Product::stored::<Study>(engine, job)
    }

    fn results() -> Vec<Schemas> {
        vec![Schemas::of::<Study>()]
    }
}

impl Show for Study {
    fn answers(&self) -> Vec<Answer> {
        vec![Answer::new(AnswerKind::Result, self.headline.clone())]
    }
    fn text(&self, format: Format, _: bool) -> String {
        report::study::text(self, format)
    }

    fn part(&self) -> Result<String, html::Error> {
        html::study_part(self)
    }

    fn report(&self) -> Result<String, html::Error> {
        html::study(self)
    }

    fn drawing(&self, theme: Theme) -> Box<dyn Drawing> {
        Box::new(report::study::figure(&self.hypotheses, theme))
    }
}

/// Checks a study's compilers, and fills in what a spec would have by default. This blocks.
pub fn plan(spec: Spec, base: &Path, cancel: &Cancel) -> Result<StudyPlan> {
    let sweep = plan::prepare(
        Spec {
            generator: Some("factors".to_owned()),
            profiles: vec!["ssp-strong".to_owned()],
            ..spec
        },
        base,
        cancel,
    )?;
    Ok(StudyPlan {
        compilers: sweep.lasting_compiler_names(),
        effort: sweep.spec.effort,
        seed: sweep.seed(),
    })
}

struct Experiments<'a> {
    children: Children<'a>,
    plan: StudyPlan,
    /// The version of each compiler, as the last sweep found it.
    versions: Vec<String>,
}

impl Experiments<'_> {
    fn one_at_a_time(&mut self, factors: &[Factor]) -> Result<Vec<Experiment>> {
        let share = (1.0 - PAIRS) / factors.len() as f64;
        factors
            .iter()
            .map(|factor| self.experiment(&[factor], factor.about, analysis::study::judge, share))
            .collect()
    }

    fn two_at_a_time(&mut self, factors: &[Factor]) -> Result<Vec<Experiment>> {
        let about =
            "Each factor is set to the two levels at which its overhead was lowest and highest.";
        let pairs: Vec<[&Factor; 2]> = (0..factors.len())
            .flat_map(|a| (a + 1..factors.len()).map(move |b| [&factors[a], &factors[b]]))
            .collect();
        let share = PAIRS / pairs.len() as f64;
        pairs
            .iter()
            .map(|pair| self.experiment(pair, about, analysis::study::judge_pair, share))
            .collect()
    }

    fn experiment(
        &mut self,
        factors: &[&Factor],
        about: &str,
        judge: fn(&[Arm]) -> Judgement,
        share: f64,
    ) -> Result<Experiment> {
        let name = factors.iter().map(|factor| factor.name).collect::<Vec<_>>().join(" × ");
        let results =
            self.children.measure(self.plan.spec(&format!("study: {name}"), factors), share)?;
        let rows = wait(results.all_rows(Default::default()))?;
        self.versions =
            results.sweep.compilers.iter().map(|compiler| compiler.version.clone()).collect();
        let arms = arms(&rows, factors);
        Ok(Experiment {
            name,
            about: about.to_owned(),
            sweep: results.summary.sweep.job.id,
            judgement: judge(&arms),
            arms,
        })
    }
}

/// A supported factor, with only the two levels that differ most.
fn at_extremes(factor: &Factor, experiment: &Experiment) -> Option<Factor> {
    if experiment.judgement.outcome != Outcome::Supported {
        return None;
    }
    let arm = experiment.judgement.arm?;
    let values = analysis::study::extremes(&experiment.arms[arm])?
        .map(|level| level.params[factor.param].clone());
    Some(Factor { values: values.to_vec(), ..factor.clone() })
}

/// The overhead at each level, for each compiler with and without probes.
fn arms(rows: &[Row], factors: &[&Factor]) -> Vec<Arm> {
    let protected: Vec<&Row> =
        rows.iter().filter(|row| row.profile.starts_with("ssp-strong")).collect();

    protected
        .chunk_by(|a, b| (&a.compiler, &a.profile) == (&b.compiler, &b.profile))
        .map(|rows| arm(rows, factors))
        .collect()
}

/// `rows` are those of one compiler and profile.
fn arm(rows: &[&Row], factors: &[&Factor]) -> Arm {
    let mut rows = rows.to_vec();
    rows.sort_by_key(|row| level_positions(row, factors));
    let probes = if rows[0].profile == WITH_PROBES { " and probes" } else { "" };
    Arm {
        name: format!("{}{probes}", rows[0].compiler),
        levels: rows.iter().filter_map(|row| level(row, factors)).collect(),
    }
}

/// For each factor, the position of a row's value among that factor's values.
fn level_positions(row: &Row, factors: &[&Factor]) -> Vec<Option<usize>> {
    factors
        .iter()
        .map(|factor| factor.values.iter().position(|value| *value == row.params[factor.param]))
        .collect()
}

fn level(row: &Row, factors: &[&Factor]) -> Option<Level> {
    let labels: Vec<String> =
        factors.iter().map(|factor| factor.label(&row.params[factor.param])).collect();
    let params = factors
        .iter()
        .map(|factor| (factor.param.to_owned(), row.params[factor.param].clone()))
        .collect();
    Some(Level { label: labels.join(", "), params, pct: row.pct()?, passes: row.passes? })
}
