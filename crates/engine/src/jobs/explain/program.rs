//! Explains a program's variant, by measuring which functions pay for its profile.

use crate::jobs::children::Children;
use crate::jobs::product::ShowAsArticle;
use crate::jobs::source;
use crate::run::{Run, WorkResult};
use crate::subject::recorded::spec_as_measured;
use crate::threads::wait;
use analysis::attribution;
use lab::program::ProgramSweep;
use lab::program::sample::{self, Profiled, SamplingRequest};
use model::ids::CellId;
use model::jobs::attribution::{Attribution, CallCost, ComparedFunction};
use model::jobs::explain::ExplainInput;
use model::subject::param::{Value, Values};
use model::sweep::Sweep;
use model::sweep::filter::Filter;
use model::sweep::finding::{Warning, WarningKind};
use model::sweep::row::{Interval, Row, Verdict};
use model::sweep::spec::{Effort, Spec};
use report::article::Article;
use report::chart::Theme;
use report::table::Table;

/// The share of the job that building and sampling are taken to be.
const SAMPLING: f64 = 0.9;
/// The listings of so many functions are kept.
const LISTED: usize = 10;
/// A benchmark that has a core for less than this share of its time is said to wait.
const BUSY: f64 = 0.8;

/// Why a row cannot be sampled, if it cannot.
pub fn sampling_refusal(row: &Row) -> Option<String> {
    if row.metric == "memory" || row.metric == "instructions" {
        return Some(format!("it measures {}, and samples explain only time", row.metric));
    }
    row.code_bytes.is_none().then(|| {
        "coalmine did not build this program, which may well be stripped, so it cannot name its functions; give the spec a `source` and a `build`".to_owned()
    })
}

/// How long a program is sampled, unless a request says otherwise.
pub fn usual_seconds(spec: &Spec) -> f64 {
    match spec.effort {
        Effort::Quick => 5.0,
        Effort::Normal => 30.0,
        Effort::Precise => 150.0,
    }
}

pub fn explain(input: ExplainInput, run: &Run) -> WorkResult {
    let ExplainInput { sweep, sweep_id, row, seconds } = input;
    let (point, build) = sweep.locate(row.number().expect("a stored row has a number"));
    let benchmark = sweep.survey().expect("it has rows").figures[point as usize].benchmark;
    let (place, benchmark) = sweep.spec.program.locate(benchmark);
    let sweep = sweep.of_program(place);
    let mut warnings = source::changes(run, &sweep, &sweep_id)?;
    let program = ProgramSweep { sweep: &sweep, owner: &sweep_id, database: run.engine.database() };
    let order = SamplingRequest {
        build,
        benchmarks: &[benchmark],
        seconds: seconds.unwrap_or(usual_seconds(&sweep.spec)),
    };
    let Profiled { pair, sampled, notes } =
        sample::sample(program, &order, &run.cancel, &run.reporter.of_lab(|part| SAMPLING * part))?;

    let compared = pair.functions();
    let calls = sampled[0].calls.as_deref();
    let shares = attribution::shares(&compared, &sampled[0]);
    // A time that a benchmark reports may be that of one step of its run.
    let run_ns = row.program.as_ref().and_then(|fields| fields.cpu_ns).unwrap_or_default()
        / (1.0 + shares.total.value / 100.0);
    let mut functions = Vec::new();
    for &(index, share) in &shares.functions {
        let calls = calls.map(|calls| calls[index]);
        let mut cost = attribution::function_cost(&compared[index], share, calls, run_ns);
        if functions.len() < LISTED
            && let Some(measured) = &mut cost.measured
        {
            measured.listings = Some(pair.listings(index));
        }
        functions.push(cost);
    }

    let mut children = Children::new(run);
    children.done = SAMPLING;
    let leaves = children.measure(
        leaf_sweep(&sweep, CellId { build, benchmark }, &row, &compared),
        1.0 - SAMPLING,
    )?;
    let filter = Filter { profiles: vec![row.profile.clone()], ..Filter::default() };
    let reports = sweep
        .spec
        .program
        .single()
        .is_some_and(|program| program.benchmark[benchmark].read.is_some());
    let notes = notes.into_iter().chain(attribution::too_seldom_called(&functions)).chain(caveats(
        &row,
        shares.total,
        reports,
    ));
    warnings.extend(notes.map(|text| Warning { kind: WarningKind::Note, text }));
    let found = Attribution {
        conclusion: attribution::conclusion(&row.profile, &functions, &shares),
        sweep: sweep_id,
        curve: curve(&wait(leaves.all_rows(filter))?),
        curve_sweep: leaves.summary.sweep.job.id,
        frames: attribution::classes(&compared, calls),
        functions,
        unplaced: shares.unplaced,
        measured_pct: shares.total,
        sampling: Some(attribution::sampling(&sampled[0])),
        warnings,
        variant: row,
    };
    run.finish(&found, &found.conclusion)
}

/// Why the sampled total may not be the sweep's figure.
fn caveats(row: &Row, total: Interval, reports: bool) -> Option<String> {
    let fields = row.program.as_ref()?;
    let waits = fields.cpu_ns.zip(fields.wall_ns).is_some_and(|(cpu, wall)| cpu < BUSY * wall);
    let swept = row.pct()?;
    let text = if reports {
        "The samples are those of a whole run, and not of this figure alone. If the benchmark runs for a fixed time, its total cannot grow: the functions that pay still stand out, and the others seem to gain."
    } else if waits {
        "In its sweep the benchmark was often off the core, as it waits or as the machine was busy. These are shares of its CPU time alone."
    } else if total.high < swept.low || total.low > swept.high {
        "The total differs from the sweep's. Stopping a program thousands of times a second disturbs it a little, so quote the sweep for the cost, and this for where it arises."
    } else {
        return None;
    };
    Some(text.to_owned())
}

fn curve(leaves: &[Row]) -> Vec<CallCost> {
    let mut curve: Vec<_> = leaves.iter().filter_map(call_cost).collect();
    curve.sort_by_key(|cost| cost.frame_bytes);
    curve
}

fn call_cost(row: &Row) -> Option<CallCost> {
    let ns = match row.difference() {
        Some(ns) => ns,
        None if row.verdict == Some(Verdict::SameCode) => Interval::around(0.0, 0.0),
        None => return None,
    };
    Some(CallCost { frame_bytes: row.baseline_frame_bytes?, ns })
}

/// The sweep that gives the cost of a bare call over the program's range of frame sizes, for comparison.
fn leaf_sweep(sweep: &Sweep, cell: CellId, row: &Row, functions: &[ComparedFunction]) -> Spec {
    let largest = functions
        .iter()
        .filter_map(|function| function.frame_bytes)
        .max()
        .map_or(0, |bytes| bytes.0)
        .clamp(8192, model::limits::FRAME.0 / 2);

    let mut spec = Spec {
        name: Some(format!("What a call costs under {}", row.profile)),
        program: Default::default(),
        precision_pct: None,
        seconds: None,
        budget_pct: None,
        generator: Some("leaf".to_owned()),
        compilers: vec![
            sweep.compiler(&sweep.builds[cell.build]).expect("it was built").lasting_name(),
        ],
        opt: vec![sweep.actual_level(row.spec_opt, cell)],
        profiles: vec![row.profile.clone()],
        effort: Effort::Quick,
        max_passes: None,
        control: false,
        ..spec_as_measured(sweep)
    };
    for profile in spec.profile.values_mut() {
        profile.opt = profile.opt.map(|opt| sweep.actual_level(opt, cell));
        profile.exempt.clear();
    }
    spec.params.insert(
        "n".to_owned(),
        Values::Scaled { from: 8, to: (largest * 3 / 2) as i64, factor: 1.5 },
    );
    spec.params.insert("type".to_owned(), Values::List(vec![Value::Text("char".to_owned())]));
    spec
}

impl ShowAsArticle for Attribution {
    fn article(&self, theme: Theme) -> Article {
        report::attribution::article(self, theme)
    }

    fn csv(&self) -> Option<Table> {
        report::attribution::csv(self)
    }
}
