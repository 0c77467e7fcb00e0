//! The `explain` job for a program: which functions pay for a profile.

use crate::children::{Children, lasting_name};
use crate::run::{Input, Run};
use crate::{Cancel, Error, Result};
use analysis::attribution;
use lab::chunk::Progress;
use lab::program::Task;
use model::attribution::{Attribution, Counted, Toll};
use model::explanation::Question;
use model::finding::{Warning, WarningKind};
use model::job::Sweep;
use model::param::{Value, Values};
use model::row::{Filter, Interval, Row, Verdict};
use model::spec::{Effort, Opt, Spec};
use std::sync::Arc;

/// The share of the job that counting is taken to be.
const COUNTING: f64 = 0.6;

/// Why a row's calls cannot be counted, if they cannot.
pub(crate) fn obstacle(row: &Row) -> Option<String> {
    let flag = ["-m32", "-flto", "-pg"].into_iter().find(|flag| {
        row.flags.iter().flat_map(|flags| flags.split(' ')).any(|word| word.starts_with(flag))
    });
    let memory = (row.metric == "memory" || row.metric == "instructions")
        .then(|| format!("it measures {}, and calls explain only time", row.metric));
    flag.map(|flag| format!("calls cannot be counted under {flag}")).or(memory).or(row
        .code_bytes
        .is_none()
        .then(|| "calls are counted only in a program that is built".to_owned()))
}

impl Run<'_> {
    pub(crate) async fn attribute(&self, question: Question) -> Result<()> {
        let mut children = Children::new(self, question.expected_seconds());
        let sweep = Arc::new(question.sweep);
        let row = question.row;
        let (point, build) = sweep.locate(row.number().expect("a stored row has a number"));
        let benchmark =
            sweep.survey.as_ref().expect("it has rows").figures[point as usize].benchmark;
        let reports = sweep
            .spec
            .program
            .as_ref()
            .is_some_and(|program| program.benchmark[benchmark].read.is_some());
        let count = move |task: Task<'_>, cancel: &Cancel, progress: &dyn Fn(Progress)| {
            lab::program::count::count(task, build, benchmark, cancel, progress)
        };
        let functions = self
            .with_task(
                (&sweep, &question.sweep_id),
                &mut children.pace,
                |part| COUNTING * part,
                count,
            )
            .await?;
        children.done = COUNTING;

        let results = children
            .measure(leaf_sweep(&sweep, (build, benchmark), &row, &functions), 1.0 - COUNTING)
            .await?;
        let rows = results
            .all_rows(Filter { profiles: vec![row.profile.clone()], ..Filter::default() })
            .await?;
        let toll = |row: &Row| {
            let ns =
                row.difference()
                    .or((row.verdict == Some(Verdict::SameCode))
                        .then_some(Interval::around(0.0, 0.0)))?;
            Some(Toll { frame_bytes: row.baseline_frame_bytes?, ns })
        };
        let mut curve: Vec<Toll> = rows.iter().filter_map(toll).collect();
        curve.sort_by_key(|toll| toll.frame_bytes);
        // A time that a benchmark reports may be that of one step of its run.
        let run_ns = if reports {
            row.program.as_ref().and_then(|fields| fields.wall_ns)
        } else {
            row.baseline_ns
        };
        let Some((measured_pct, run_ns)) = row.pct().zip(run_ns).filter(|_| !curve.is_empty())
        else {
            let why = rows.iter().find_map(|row| row.detail.clone()).unwrap_or_default();
            return Err(Error::Refused(format!(
                "the cost of a call under `{}` could not be measured: {why}",
                row.profile
            )));
        };
        let payers = attribution::payers(&functions, &curve);
        let predicted_ns = attribution::sum(payers.iter().map(|payer| payer.ns));
        let predicted_pct = predicted_ns.times(100.0 / run_ns);
        let mut warnings = children.warnings();
        if reports {
            let text = "The calls are those of a whole run, and not of this figure alone. A benchmark that runs for a fixed time makes fewer while they are counted.";
            warnings.push(Warning { kind: WarningKind::Note, text: text.to_owned() });
        }
        let found = Attribution {
            conclusion: attribution::conclusion(&payers, predicted_pct, measured_pct),
            sweep: question.sweep_id,
            variant: row,
            curve_sweep: results.summary.sweep.job.id,
            curve,
            frames: attribution::classes(&functions),
            functions: payers,
            predicted_ns,
            predicted_pct,
            measured_pct,
            warnings,
        };
        self.finish(&found, &found.conclusion).await
    }
}

/// The sweep that gives the cost of a call over the program's range of frames.
fn leaf_sweep(
    sweep: &Sweep,
    (build, benchmark): (usize, usize),
    row: &Row,
    functions: &[Counted],
) -> Spec {
    let called = functions.iter().filter(|function| function.calls > 0);
    let largest = called
        .filter_map(attribution::frame_bytes)
        .max()
        .map_or(0, |bytes| bytes.0)
        .clamp(8192, model::limits::FRAME.0 / 2);
    let is_optimised =
        sweep.survey.as_ref().is_some_and(|survey| survey.cells[build][benchmark].is_optimised);
    let level = |opt: Opt| {
        if opt != Opt::Own {
            opt
        } else if is_optimised {
            Opt::O2
        } else {
            Opt::O0
        }
    };
    let mut spec = Spec {
        name: Some(format!("What a call costs under {}", row.profile)),
        program: None,
        generator: Some("leaf".to_owned()),
        compilers: vec![lasting_name(&sweep.compilers[sweep.builds[build].compiler])],
        opt: vec![level(row.spec_opt)],
        profiles: vec![row.profile.clone()],
        effort: if sweep.spec.effort == Effort::Quick { Effort::Quick } else { Effort::Precise },
        max_passes: (sweep.spec.effort != Effort::Quick).then_some(24),
        ..sweep.spec.clone()
    };
    spec.profile.values_mut().for_each(|own| own.opt = own.opt.map(level));
    spec.params.insert(
        "n".to_owned(),
        Values::Scaled { from: 8, to: (largest * 5 / 4) as i64, factor: 1.2 },
    );
    spec.params.insert("type".to_owned(), Values::List(vec![Value::Text("char".to_owned())]));
    spec
}
