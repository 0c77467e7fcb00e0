//! Whole jobs on the fake executor: planned with a real compiler, and stored in real SQLite.

mod archives;
mod specs;
mod studies;
mod summaries;

use coalmine_engine::Results;
use coalmine_engine::executor::fake::{Fake, Gate};
use coalmine_engine::testing::{PROGRAM, Rig, SMALL, THREE_CHUNKS};
use model::jobs::State;
use model::sweep::finding::WarningKind;
use model::sweep::row::{Row, Timing, Verdict};
use model::sweep::variant::Status;

async fn rig(fake: Fake) -> Rig {
    Rig::new(env!("CARGO_TARGET_TMPDIR"), fake).await
}

async fn rows(results: &Results) -> Vec<Row> {
    results.all_rows(Default::default()).await.unwrap()
}

async fn rows_of(results: &Results, profile: &str) -> Vec<Row> {
    let found: Vec<_> =
        rows(results).await.into_iter().filter(|row| row.profile == profile).collect();
    assert!(!found.is_empty(), "no row of {profile}");
    found
}

async fn json(results: &Results) -> serde_json::Value {
    serde_json::to_value(rows(results).await).unwrap()
}

#[tokio::test]
async fn a_planted_cost_comes_out_for_either_subject_and_the_control_shows_none() {
    for spec in [SMALL, PROGRAM] {
        for (planted, verdict) in [(7.0, Verdict::Slower), (-4.0, Verdict::Faster)] {
            let rig = rig(Fake::planting("ssp-all", planted)).await;
            let results = rig.sweep(spec).await;
            assert_eq!(results.summary.sweep.job.state, State::Done);
            for row in rows_of(&results, "ssp-all").await {
                assert!((row.pct().unwrap().value - planted).abs() < 0.4, "{row:#?}");
                assert_eq!(row.verdict, Some(verdict));
            }
            for row in rows_of(&results, "control").await {
                assert!(row.pct().unwrap().value.abs() < 0.4, "{row:#?}");
            }
        }
    }
}

#[tokio::test]
async fn each_point_keeps_its_own_cost_and_failure_across_chunks() {
    let rig = rig(Fake::new(|call| match (call.profile, call.n()) {
        ("ssp-all", 77) => Err(Status::Crashed),
        ("ssp-all", n) => Ok(100.0 + (n % 10) as f64 * 2.0),
        _ => Ok(100.0),
    }))
    .await;
    let rows = rows_of(&rig.sweep(THREE_CHUNKS).await, "ssp-all").await;
    assert_eq!(rows.len(), 601);
    for row in rows {
        match row.params["n"].as_int().unwrap() {
            77 => assert!(row.status == Status::Crashed && row.pct().is_none()),
            n => {
                assert!((row.pct().unwrap().value - (n % 10) as f64 * 2.0).abs() < 0.5, "{row:#?}");
            }
        }
    }
}

#[tokio::test]
async fn a_sweep_that_is_stopped_and_resumed_gives_what_an_unbroken_one_gives() {
    // The last stops after the pilot, which decides how many passes follow.
    let long = format!("max_passes = 12\n{PROGRAM}");
    for (spec, chunk) in [(THREE_CHUNKS, 2), (PROGRAM, 2), (&long, 10)] {
        let gate = Gate::default();
        let rig = rig(Fake::planting("ssp-all", 3.0).waiting_at(chunk, &gate)).await;
        let held = rig.run_to_gate(spec, &gate).await;
        assert!(
            rig.engine
                .reopen(&held.job)
                .await
                .is_err_and(|error| error.to_string().contains("is running"))
        );
        let job = held.interrupt().await;
        let so_far = rig.engine.job(&job.id).await.unwrap();
        assert!((1..so_far.variants).contains(&so_far.variants_done));

        gate.open();
        let claim = rig.engine.reopen(&so_far).await.unwrap();
        assert_eq!(rig.run(&job, claim).await, State::Done);
        let resumed = rig.engine.results(&job.id).await.unwrap();
        assert_eq!(json(&resumed).await, json(&rig.sweep(spec).await).await);
    }
}

#[tokio::test]
async fn a_backlog_of_passes_is_analysed_once_and_gives_the_same_rows() {
    let gate = Gate::default();
    let fake = Fake::planting("ssp-all", 3.0);
    let behind = rig(fake.clone().with_backlog().waiting_at(3, &gate)).await;
    let job = behind.run_to_gate(PROGRAM, &gate).await.interrupt().await;
    assert!(rows(&behind.engine.results(&job.id).await.unwrap()).await.is_empty());
    gate.open();
    let steady = rig(fake).await;
    assert_eq!(json(&behind.sweep(PROGRAM).await).await, json(&steady.sweep(PROGRAM).await).await);
}

#[tokio::test]
async fn readers_of_a_stopped_sweep_never_keep_it_from_being_resumed() {
    let gate = Gate::default();
    let rig = rig(Fake::planting("ssp-all", 3.0).waiting_at(2, &gate)).await;
    let job = rig.run_to_gate(THREE_CHUNKS, &gate).await.interrupt().await;
    let store = store::Store::open(rig.engine.database()).await.unwrap();
    let reading = rig.engine.results(&job.id);
    let watching = async {
        loop {
            assert!(store.claim(job.key).unwrap().is_some(), "the reader has claimed the sweep");
            tokio::task::yield_now().await;
        }
    };
    // Both share this one thread, so the watcher would starve if the analysis ran on it.
    let results =
        tokio::select! { results = reading => results.unwrap(), () = watching => unreachable!() };
    assert!(results.summary.conclusions.has_results());
}

const ALL: &[&str] = &["none", "control", "ssp-all"];

fn doubts(results: &Results) -> Vec<&str> {
    let warnings = results.summary.conclusions.warnings.iter();
    warnings
        .filter(|warning| warning.kind == WarningKind::Lockstep)
        .map(|warning| warning.text.as_str())
        .collect()
}

fn in_lockstep() -> String {
    PROGRAM.replace("command =", "timing = 'lockstep'\ncommand =")
}

#[tokio::test]
async fn a_cost_that_turns_dilute_is_measured_alone_or_else_corrected_and_allowed_for() {
    let rig = rig(Fake::planting("ssp-all", 38.0).disturbing(ALL, 40.0)).await;
    for row in rows_of(&rig.sweep(PROGRAM).await, "ssp-all").await {
        assert_eq!(row.program.as_ref().unwrap().timing, Timing::Sequential);
        assert!((row.overhead_pct.unwrap() - 38.0).abs() < 0.6, "{row:#?}");
    }
    let results = rig.sweep(&in_lockstep()).await;
    assert_eq!(doubts(&results), [""; 0]);
    for row in rows_of(&results, "ssp-all").await {
        let fields = row.program.as_ref().unwrap();
        // Turns show 27.1%, and six tenths of their lengthening are added back.
        let wall_ms = fields.wall_ns.map(|ns| ns / 1e6);
        let found = [row.baseline_ns, wall_ms, fields.undisturbed_pct, row.overhead_pct];
        for (found, expected) in found.into_iter().zip([100.0, 138.0, 38.0, 33.7]) {
            assert!((found.unwrap() - expected).abs() < 0.6, "{row:#?}");
        }
        assert!(row.high_pct > Some(38.0), "the interval reaches the true cost: {row:#?}");
    }
}

#[tokio::test]
async fn a_cost_that_only_turns_have_is_measured_alone_or_else_doubted() {
    let rig = rig(Fake::planting("ssp-all", 0.0).disturbing(&["ssp-all"], 10.0)).await;
    let results = rig.sweep(PROGRAM).await;
    assert_eq!(doubts(&results), [""; 0]);
    for row in rows_of(&results, "ssp-all").await {
        assert!(row.overhead_pct.unwrap().abs() < 0.6, "{row:#?}");
    }
    let forced = rig.sweep(&in_lockstep()).await;
    assert!(doubts(&forced)[0].contains("disagree on 2 variants"), "{:?}", doubts(&forced));
}

#[tokio::test]
async fn a_cost_that_lies_in_waiting_is_named_though_cpu_time_hides_it() {
    let rig = rig(Fake::planting("ssp-all", 0.0).waiting("ssp-all", 2.0)).await;
    let results = rig.sweep(PROGRAM).await;
    assert!(doubts(&results)[0].contains("under ssp-all by +2.0"), "{:?}", doubts(&results));
}

#[tokio::test]
async fn a_precision_is_reached_with_the_passes_that_it_needs_and_a_miss_is_reported() {
    let rig = rig(Fake::planting("ssp-all", 1.0).with_noise(0.1)).await;
    let mut passes = Vec::new();
    let cases = [
        ("9\nmax_passes = 60", false),
        ("1\nmax_passes = 60", false),
        ("0.05\nmax_passes = 9", true),
    ];
    for (top, is_missed) in cases {
        let results = rig.sweep(&format!("precision_pct = {top}\n{PROGRAM}")).await;
        let warnings = &results.summary.conclusions.warnings;
        assert_eq!(
            warnings.iter().any(|warning| warning.kind == WarningKind::Precision),
            is_missed,
            "{top}"
        );
        passes.push(rows_of(&results, "ssp-all").await[0].passes.unwrap());
    }
    assert!(passes[1] > passes[0] && passes[1] < 60, "{passes:?}");
}

#[tokio::test]
async fn a_precision_leaves_room_for_what_turns_can_hide() {
    let mut passes = Vec::new();
    for lengthening in [0.0, 40.0] {
        let rig =
            rig(Fake::planting("ssp-all", 8.0).with_noise(0.03).disturbing(ALL, lengthening)).await;
        // Without a control, the profile's own spread decides.
        let top = "precision_pct = 0.3\nmax_passes = 200\ncontrol = false";
        let results = rig.sweep(&format!("{top}\n{}", in_lockstep())).await;
        passes.push(rows_of(&results, "ssp-all").await[0].passes.unwrap());
    }
    assert!(passes[1] > passes[0], "{passes:?}");
}
