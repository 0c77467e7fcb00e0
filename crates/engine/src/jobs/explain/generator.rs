//! Explains a generator's variant, by a placebo and by timing it at each offset.

use crate::jobs::product::Show;
use crate::run::{Run, WorkResult};
use crate::sweep::unchanged::check_compilers;
use crate::{Cancel, Error, Result};
use lab::generator::explain::Repeats;
use lab::generator::explain::{self, Case};
use lab::harness::unit::Source;
use model::jobs::explain::{ExplainInput, Explanation, Side};
use model::seed::Seed;

use model::sweep::answer::{Answer, AnswerKind};
use model::sweep::row::Row;
use report::chart::{Drawing, Theme};
use report::{Format, html};
use std::time::Duration;

#[derive(Debug, thiserror::Error)]
#[error("the stand-alone programs gave no usable time")]
struct NoTimes;

pub fn explain(input: ExplainInput, run: &Run) -> WorkResult {
    let ExplainInput { sweep, sweep_id, row, .. } = input;
    let progress = run.reporter.of_lab(|share| share);
    let jobs = sweep.spec.jobs.unwrap_or(usize::MAX);
    let repeats = Repeats { jobs, margin_pct: sweep.spec.margin_pct, ..repeats() };
    let gathered =
        with_case(&sweep, &row, |case| explain::gather(case, repeats, &run.cancel, &progress))?;
    let samples = &gathered.samples;
    let split = analysis::explain::split(&samples[0], &samples[1], samples.get(2));
    let split = split.ok_or_else(|| Error::refused(NoTimes))?;
    let (cause, conclusion) =
        analysis::explain::cause(&split, &gathered.evidence, sweep.spec.margin_pct);
    let explanation = Explanation {
        sweep: sweep_id,
        variant: row,
        host: lab::os::host::describe(),
        split,
        cause,
        conclusion,
        evidence: gathered.evidence,
        warnings: analysis::warnings::of_host(&[gathered.conditions]),
    };
    run.finish(&explanation, &explanation.conclusion)
}

/// The assembly and frames of a row's baseline and of the row itself, compiled again. This blocks.
pub fn look(sweep: &model::sweep::Sweep, row: &Row) -> Result<[Side; 2]> {
    check_compilers(sweep)?;
    Ok(with_case(sweep, row, |case| explain::look(case, &Cancel::default()))?)
}

/// Does something in the lab with a row's point, under its profile and its baseline.
fn with_case<T>(
    sweep: &model::sweep::Sweep,
    row: &Row,
    work: impl FnOnce(&Case<'_>) -> lab::Result<T>,
) -> lab::Result<T> {
    let number = row.number().expect("a stored row has a number");
    let (point, build) = sweep.locate(number);
    let generator = sweep.generator().expect("a program is explained by sampling").parse();
    let source = generator.and_then(|generator| Source::render(&generator, point, &row.params));
    let protected = &sweep.builds[build];
    work(&Case {
        source: &source.map_err(lab::Error::failed)?,
        compiler: sweep.compiler(protected).expect("a generator is compiled"),
        baseline: &sweep.builds[protected.baseline],
        protected,
        timeout: Duration::from_secs_f64(sweep.spec.timeout),
        // The layouts are fresh, so that asking again is an independent check.
        seed: seed(),
    })
}

impl Show for Explanation {
    fn answers(&self) -> Vec<Answer> {
        vec![Answer::new(AnswerKind::Result, self.conclusion.clone())]
    }
    fn text(&self, format: Format, is_whole: bool) -> String {
        report::explanation::text(self, format, is_whole)
    }

    fn part(&self) -> Result<String, html::Error> {
        html::explanation_part(self)
    }

    fn report(&self) -> Result<String, html::Error> {
        html::explanation(self)
    }

    fn drawing(&self, theme: Theme) -> Box<dyn Drawing> {
        Box::new(report::explanation::figure(self, theme))
    }

    /// That page shows the assembly already.
    fn part_beside_variant(&self) -> Result<String, html::Error> {
        html::cause_part(self)
    }
}

fn repeats() -> Repeats {
    // A test of what an explanation says would otherwise link hundreds of programs.
    #[cfg(feature = "testing")]
    if std::env::var_os("COALMINE_TEST_FEW_REPEATS").is_some() {
        return Repeats { passes: 3, runs: 2, rounds: 1, ..Repeats::USUAL };
    }
    Repeats::USUAL
}

/// Random, so that explaining again is an independent check.
fn seed() -> Seed {
    #[cfg(feature = "testing")]
    if std::env::var_os("COALMINE_TEST_KEEP_OBJECTS").is_some() {
        return Seed(1);
    }
    Seed(fastrand::u64(..))
}
