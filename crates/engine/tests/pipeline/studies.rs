//! A study's verdicts on speed-ups that were planted.

use crate::rig;
use coalmine_engine::executor::fake::{Call, Fake};
use coalmine_engine::jobs::{JobKind, study};
use coalmine_engine::{Cancel, blocking};
use model::jobs::State;
use model::jobs::study::{Outcome, Study};
use model::seed::Seed;
use model::sweep::spec::{Effort, Spec};

/// A study in which a call takes 100 ns, and `protected_ns` under `ssp-strong`.
async fn study_of(protected_ns: fn(Call<'_>) -> f64) -> Study {
    let rig = rig(Fake::new(move |call| {
        Ok(if call.profile.starts_with("ssp-strong") { protected_ns(call) } else { 100.0 })
    }))
    .await;
    let spec = Spec {
        compilers: vec!["gcc".to_owned()],
        effort: Effort::Quick,
        seed: Some(Seed(1)),
        ..Spec::default()
    };
    let plan = blocking(|| study::plan(spec, "".as_ref(), &Cancel::default())).await.unwrap();
    let (job, claim) = rig.engine.start(&plan.new_job()).await.unwrap();
    assert_eq!(rig.run(&job, claim).await, State::Done);
    rig.engine.finished_product(&job).await.unwrap().downcast::<Study>().unwrap().clone()
}

fn has(call: Call<'_>, param: &str, value: &str) -> bool {
    call.params[param].to_string() == value
}

/// These hypotheses are supported, and the rest of the seven are ruled out.
#[track_caller]
fn assert_supports(study: &Study, names: &[&str]) {
    assert_eq!(study.hypotheses.len(), 7);
    for found in &study.hypotheses {
        let is_cause = names.contains(&found.name.as_str());
        let expected = if is_cause { Outcome::Supported } else { Outcome::NotSupported };
        assert_eq!(found.judgement.outcome, expected, "{}", found.name);
    }
}

#[tokio::test]
async fn a_study_supports_the_planted_cause_of_a_speed_up_and_rules_out_the_rest() {
    let study = study_of(|call| if has(call, "inlining", "always") { 90.0 } else { 105.0 }).await;
    assert_supports(&study, &["inlining"]);
    assert!(study.pairs.is_empty());
    let inlining = study.hypotheses.iter().find(|found| found.name == "inlining").unwrap();
    let levels = &inlining.arms[0].levels;
    let overheads: Vec<f64> = levels.iter().map(|level| level.pct.value.round()).collect();
    assert_eq!(overheads, [-10.0, 5.0]);
}

#[tokio::test]
async fn a_factor_that_only_changes_the_size_of_a_cost_or_of_a_speed_up_is_no_cause() {
    let cost = study_of(|call| if has(call, "args", "12") { 120.0 } else { 105.0 }).await;
    assert_supports(&cost, &[]);
    let speed_up = study_of(|call| if has(call, "args", "12") { 80.0 } else { 90.0 }).await;
    assert_supports(&speed_up, &[]);
}

#[tokio::test]
async fn two_causes_are_tried_together_and_found_to_interact() {
    let study = study_of(|call| {
        if has(call, "inlining", "always") || has(call, "args", "12") { 90.0 } else { 105.0 }
    })
    .await;
    assert_supports(&study, &["argument passing", "inlining"]);
    let [pair] = &study.pairs[..] else { panic!("{:#?}", study.pairs) };
    assert_eq!(pair.judgement.outcome, Outcome::Supported);
    assert!((pair.judgement.effect_points.unwrap().value.abs() - 15.0).abs() < 1.0, "{pair:#?}");
}
