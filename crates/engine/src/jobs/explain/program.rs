//! Explains a program's variant, by naming the functions that pay for its profile.

use crate::jobs::children::{Children, lasting_name};
use crate::jobs::product::ShowAsArticle;
use crate::run::Run;
use crate::threads::wait;
use crate::{Error, Result};
use analysis::attribution;
use lab::program::{ProgramSweep, count};
use model::jobs::attribution::{Attribution, CallCost, CountedFunction};
use model::jobs::explain::ExplainInput;
use model::profile::Opt;
use model::subject::param::{Value, Values};
use model::sweep::Sweep;
use model::sweep::filter::Filter;
use model::sweep::finding::{Warning, WarningKind};
use model::sweep::row::{Interval, Row, Verdict};
use model::sweep::spec::{Effort, Spec};
use report::article::Article;
use report::chart::Theme;

/// The share of the job that counting is taken to be.
const COUNTING: f64 = 0.6;

#[derive(Debug, thiserror::Error)]
#[error("the cost of a call under `{profile}` could not be measured: {why}")]
struct NoCallCost {
    profile: String,
    why: String,
}

/// Why a row's calls cannot be counted, if they cannot.
pub fn obstacle(row: &Row) -> Option<String> {
    if let Some(flag) = row.flags.as_deref().and_then(count::flag_against_counting) {
        return Some(format!("calls cannot be counted under {flag}"));
    }
    if row.metric == "memory" || row.metric == "instructions" {
        return Some(format!("it measures {}, and calls explain only time", row.metric));
    }
    row.code_bytes.is_none().then(|| "calls are counted only in a program that is built".to_owned())
}

pub fn explain(input: ExplainInput, run: &Run) -> Result<()> {
    let ExplainInput { sweep, sweep_id, row } = input;
    let (point, build) = sweep.locate(row.number().expect("a stored row has a number"));
    let benchmark = sweep.survey.as_ref().expect("it has rows").figures[point as usize].benchmark;
    let reports = sweep
        .spec
        .program
        .as_ref()
        .is_some_and(|program| program.benchmark[benchmark].read.is_some());

    let program = ProgramSweep { sweep: &sweep, owner: &sweep_id, database: run.engine.database() };
    let functions = count::count(
        program,
        build,
        benchmark,
        &run.cancel,
        &run.reporter.of_lab(|part| COUNTING * part),
    )?;

    let mut children = Children::new(run);
    children.done = COUNTING;
    let results = children
        .measure(leaf_sweep(&sweep, (build, benchmark), &row, &functions), 1.0 - COUNTING)?;
    let rows = wait(
        results.all_rows(Filter { profiles: vec![row.profile.clone()], ..Filter::default() }),
    )?;
    let cost = |row: &Row| {
        let ns = row
            .difference()
            .or((row.verdict == Some(Verdict::SameCode)).then_some(Interval::around(0.0, 0.0)))?;
        Some(CallCost { frame_bytes: row.baseline_frame_bytes?, ns })
    };
    let mut curve: Vec<CallCost> = rows.iter().filter_map(cost).collect();
    curve.sort_by_key(|cost| cost.frame_bytes);
    // A time that a benchmark reports may be that of one step of its run.
    let run_ns = if reports {
        row.program.as_ref().and_then(|fields| fields.wall_ns)
    } else {
        row.baseline_ns
    };
    let Some((measured_pct, run_ns)) = row.pct().zip(run_ns).filter(|_| !curve.is_empty()) else {
        let why = rows.iter().find_map(|row| row.detail.clone()).unwrap_or_default();
        return Err(Error::refused(NoCallCost { profile: row.profile, why }));
    };
    let function_costs = attribution::function_costs(&functions, &curve);
    let predicted_ns = attribution::sum(function_costs.iter().map(|function| function.ns));
    let predicted_pct = predicted_ns.times(100.0 / run_ns);
    let mut warnings = children.warnings();
    if reports {
        let text = "The calls are those of a whole run, and not of this figure alone. A benchmark that runs for a fixed time makes fewer while they are counted.";
        warnings.push(Warning { kind: WarningKind::Note, text: text.to_owned() });
    }
    let found = Attribution {
        conclusion: attribution::conclusion(&function_costs, predicted_pct, measured_pct),
        sweep: sweep_id,
        variant: row,
        curve_sweep: results.summary.sweep.job.id,
        curve,
        frames: attribution::classes(&functions),
        functions: function_costs,
        predicted_ns,
        predicted_pct,
        measured_pct,
        warnings,
    };
    run.finish(&found, &found.conclusion)
}

/// The sweep that gives the cost of a call over the program's range of frames.
fn leaf_sweep(
    sweep: &Sweep,
    (build, benchmark): (usize, usize),
    row: &Row,
    functions: &[CountedFunction],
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
        precision_pct: None,
        seconds: None,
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

impl ShowAsArticle for Attribution {
    fn article(&self, theme: Theme) -> Article {
        report::attribution::article(self, theme)
    }
}
