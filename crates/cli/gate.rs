//! `--max-overhead` and `--max-mean-overhead`.

use crate::args::GateArgs;
use crate::exit::Exit;
use crate::output::{self, say};
use analysis::gate::{Gate, Limits};
use engine::{Product, Results};
use futures_util::TryStreamExt;
use model::input::InputError;
use model::jobs::Job;
use model::jobs::sweep::{GateResult, GateVerdict};
use model::sweep::spec::Spec;
use report::Format;
use std::sync::Arc;

impl GateArgs {
    /// `None` if there is no gate.
    pub fn limits(&self) -> Option<Limits> {
        let named = self.max_overhead.iter().filter_map(|(name, pct)| Some((name.clone()?, *pct)));
        let each = self.max_overhead.iter().rfind(|(name, _)| name.is_none()).map(|(_, pct)| *pct);
        let is_set = !self.max_overhead.is_empty() || self.max_mean_overhead.is_some();
        is_set.then(|| Limits { each, named: named.collect(), mean: self.max_mean_overhead })
    }

    /// Finds a mistyped name before measuring, unless it may be that of a case which a benchmark reports.
    pub fn check(&self, spec: &Spec) -> Result<(), InputError> {
        let Some(limits) = self.limits() else { return Ok(()) };
        // The names of the figures that a benchmark prints are not known until it has run.
        if spec.program.benchmarks().any(|benchmark| benchmark.read.is_some()) {
            return Ok(());
        }
        let mut names: Vec<_> = spec.program.names().collect();
        names.extend(spec.program.benchmarks().map(|benchmark| &*benchmark.name));
        limits.check_names(&names)
    }
}

/// Writes a job's result, and gives the gate's exit code if there is a gate.
pub async fn write(
    job: &Job,
    product: &mut Product,
    format: Format,
    is_whole: bool,
    gate: &GateArgs,
) -> anyhow::Result<Option<Exit>> {
    let verdict = match (gate.limits(), &mut *product) {
        (Some(limits), Product::Sweep(results)) => {
            let verdict = judge(results, &limits).await;
            // In a terminal, standard error has it already.
            Arc::make_mut(results).summary.gate =
                if format == Format::Table { None } else { verdict.as_ref().ok().cloned() };
            Some(verdict)
        }
        (Some(_), _) => {
            return Err(InputError::new(format!(
                "{} is no sweep, so it has no overheads to gate",
                job.id
            ))
            .into());
        }
        (None, _) => None,
    };
    output::product(job, product, format, is_whole).await?;
    Ok(verdict.transpose()?.as_ref().map(announce))
}

async fn judge(results: &Results, limits: &Limits) -> anyhow::Result<GateResult> {
    let program_rows = if results.summary.sweep.spec.is_program() {
        results.all_rows(Default::default()).await?
    } else {
        Vec::new()
    };
    let mut gate = Gate::new(&results.summary, limits, &program_rows)?;
    let mut pages = std::pin::pin!(results.rows_from(Default::default(), 0));
    while let Some(rows) = pages.try_next().await? {
        for row in rows.iter() {
            gate.add(row);
        }
    }
    Ok(gate.finish())
}

/// Says the verdict last, where it is seen whatever becomes of the output.
pub fn announce(result: &GateResult) -> Exit {
    say(report::text::plain(&result.text));
    match result.verdict {
        GateVerdict::Passed => Exit::Done,
        GateVerdict::CannotTell => Exit::GateCannotTell,
        GateVerdict::NotJudged => Exit::NotDone,
        GateVerdict::Failed => Exit::GateFailed,
    }
}
