//! The statistics on simulated clocks, and the detectors on curves whose shape is known.

use coalmine_analysis::curve::{CurvePoint, summarise};
use coalmine_analysis::estimate::passes_needed;
use coalmine_analysis::{findings, program, verdict, warnings};
use fastrand::Rng;
use model::profile::Opt;
use model::sweep::build::Role;
use model::sweep::finding::{Curve, Finding, FindingKind, WarningKind};
use model::sweep::method::Method;
use model::sweep::row::Verdict;
use model::sweep::spec::Effort;
use model::sweep::variant::{Conditions, Frame, Outcome, Samples, Variant};
use model::units::Bytes;

#[derive(Clone, Copy, Debug, Default)]
struct Clock {
    /// The spread of one layout's time, as a share of it.
    jitter: f64,
    /// By how much the machine slows with every turn.
    drift: f64,
    /// The chance that a layout's time is tripled.
    spikes: f64,
    /// The chance that a layout runs at the slower of two speeds.
    slow: f64,
    /// The spread of an error that all points share within a pass.
    shared: f64,
}

const QUIET: Clock = Clock { jitter: 0.01, drift: 0.0, spikes: 0.0, slow: 0.0, shared: 0.0 };
const NOISY: Clock = Clock { jitter: 0.05, ..QUIET };
const CLOCKS: [Clock; 6] = [
    QUIET,
    Clock { jitter: 0.03, ..QUIET },
    Clock { drift: 0.002, ..QUIET },
    Clock { spikes: 0.01, ..NOISY },
    Clock { slow: 0.2, ..QUIET },
    Clock { shared: 0.02, ..NOISY },
];

fn normal(rng: &mut Rng) -> f64 {
    (0..12).map(|_| rng.f64()).sum::<f64>() - 6.0
}

/// Measures a curve as the lab does: a pilot, then more passes where it asks for them. The
/// baseline takes 100 ns, and `cost` gives the true overhead in ns at a frame size.
fn measure(
    clock: Clock,
    effort: Effort,
    points: u64,
    seed: u64,
    cost: impl Fn(f64) -> f64,
) -> Vec<CurvePoint> {
    let method = Method::from(effort);
    let mut rng = Rng::with_seed(seed);
    let shared: Vec<[f64; 2]> = (0..method.most_passes)
        .map(|_| [(); 2].map(|()| clock.shared * normal(&mut rng)))
        .collect();
    let mut curve: Vec<CurvePoint> = (0..points)
        .map(|index| {
            let frame = 2048 + index * 12_288 / points;
            let mut sides = [(); 2].map(|()| Samples {
                layouts_per_pass: method.layouts_per_pass,
                pilot_passes: method.pilot_passes,
                ns: Vec::new(),
            });
            let mut pass = 0;
            let mut wanted = method.pilot_passes;
            let mut speed = 1.0;
            while pass < wanted {
                for side in if rng.bool() { [0, 1] } else { [1, 0] } {
                    speed *= 1.0 + clock.drift;
                    for _ in 0..method.layouts_per_pass {
                        let luck = [(clock.spikes, 3.0), (clock.slow, 1.6)]
                            .map(|(chance, factor)| if rng.f64() < chance { factor } else { 1.0 });
                        let ns = (100.0 + side as f64 * cost(frame as f64))
                            * (1.0 + clock.jitter * normal(&mut rng) + shared[pass][side]);
                        sides[side].ns.push((ns * speed * luck[0] * luck[1]) as f32);
                    }
                }
                pass += 1;
                if pass == method.pilot_passes {
                    wanted = passes_needed(&sides[1], &sides[0], method.target_pct)
                        .clamp(pass, method.most_passes);
                }
            }
            point(frame, sides)
        })
        .collect();
    verdict::judge(curve.iter_mut().map(|point| &mut point.estimate), 0.5);
    curve
}

fn point(frame: u64, sides: [Samples; 2]) -> CurvePoint {
    let frame = Some(Frame {
        bytes: Some(Bytes(frame)),
        canary: false,
        probes: Some(0),
        code_bytes: Bytes(1),
    });
    let [baseline, protected] = sides.map(|samples| Variant {
        point: 0,
        build: 0.into(),
        outcome: Outcome::Timed(samples),
        frame,
        detail: None,
    });
    CurvePoint::new(&protected, &baseline, Role::Compared, 0, None)
}

/// Samples of one layout a pass, with no passes after the pilot.
fn pilot(ns: &[f32]) -> Samples {
    Samples { layouts_per_pass: 1, pilot_passes: ns.len(), ns: ns.to_vec() }
}

fn found(points: &[CurvePoint]) -> Vec<Finding> {
    let curve = Curve {
        compiler: "gcc".into(),
        opt: Opt::O2,
        profile: "ssp".into(),
        baseline: "none".into(),
        params: Default::default(),
    };
    findings::of(&summarise(curve, points), points, None, 0.5)
}

fn kinds(findings: &[Finding]) -> Vec<FindingKind> {
    findings.iter().map(|finding| finding.kind).collect()
}

fn share(points: &[CurvePoint], test: impl Fn(&CurvePoint) -> bool) -> f64 {
    points.iter().filter(|point| test(point)).count() as f64 / points.len() as f64
}

fn holds(value: f64) -> impl Fn(&CurvePoint) -> bool {
    move |point| point.estimate.overhead.unwrap().pct.holds(value)
}

fn points_of_many_sweeps(clock: Clock, cost: f64) -> Vec<CurvePoint> {
    (0..60).flat_map(|seed| measure(clock, Effort::Normal, 30, seed, |_| cost)).collect()
}

#[test]
fn on_every_clock_intervals_are_honest_and_equal_profiles_are_not_called_different() {
    for clock in CLOCKS {
        let control = points_of_many_sweeps(clock, 0.0);
        let costly = points_of_many_sweeps(clock, 5.0);
        let called = share(&control, |point| {
            matches!(point.estimate.verdict, Some(Verdict::Slower | Verdict::Faster))
        });
        let coverage = [share(&control, holds(0.0)), share(&costly, holds(5.0))];
        assert!(
            coverage.iter().all(|&coverage| coverage >= 0.93) && called <= 0.01,
            "{clock:?}: {coverage:?}, {called}"
        );
    }
}

#[test]
fn a_curves_mean_is_honest_when_its_points_share_their_errors() {
    let mut hold_zero = 0;
    for seed in 0..200 {
        let findings = found(&measure(CLOCKS[5], Effort::Normal, 20, seed, |_| 0.0));
        hold_zero += usize::from(findings[0].estimate.unwrap().holds(0.0));
    }
    assert!(hold_zero >= 184);
}

#[test]
fn a_planted_one_percent_is_found() {
    let curve =
        measure(Clock { jitter: 0.003, drift: 0.0002, ..QUIET }, Effort::Normal, 300, 1, |_| 1.0);
    assert!(share(&curve, |point| point.estimate.verdict == Some(Verdict::Slower)) > 0.99);
    assert!(
        share(&curve, |point| (point.estimate.overhead.unwrap().pct.value - 1.0).abs() < 0.3)
            > 0.99
    );
}

#[test]
fn precise_gives_noisy_points_the_passes_for_a_fifth_of_a_percent() {
    let steady = pilot(&[100.0; 4]);
    // The spread is 1.155 and t(3) is 3.182, so (3.182 × 1.155 / 0.2)² passes are needed.
    assert_eq!(passes_needed(&pilot(&[99.0, 101.0, 99.0, 101.0]), &steady, 0.2), 338);
    assert_eq!(passes_needed(&steady, &steady, 0.2), 0);
    let curve = measure(Clock { jitter: 0.025, ..QUIET }, Effort::Precise, 300, 1, |_| 0.0);
    // A pilot guesses the spread too low as often as too high, so the aim is met in the median.
    assert!(share(&curve, |point| point.estimate.overhead.unwrap().pct.half_width() <= 0.2) > 0.5);
    assert!(share(&curve, holds(0.0)) >= 0.92);
}

#[test]
fn the_detectors_are_silent_on_pure_noise() {
    for (clock, seed) in CLOCKS.into_iter().flat_map(|clock| (0..8).map(move |seed| (clock, seed)))
    {
        let findings = found(&measure(
            clock,
            Effort::Normal,
            [12, 60, 200, 400][seed as usize % 4],
            seed,
            |_| 0.0,
        ));
        assert_eq!(
            kinds(&findings),
            [FindingKind::NoDifference],
            "{clock:?}, {seed}: {findings:#?}"
        );
    }
}

#[test]
fn the_detectors_are_silent_on_real_controls() {
    let recorded: serde_json::Value =
        serde_json::from_str(include_str!("../../../fixtures/controls.json")).unwrap();
    assert_eq!(recorded["curves"].as_array().unwrap().len(), 8);
    for curve in recorded["curves"].as_array().unwrap() {
        let times: Vec<(u64, [Vec<f32>; 2])> =
            serde_json::from_value(curve["points"].clone()).unwrap();
        let mut points = Vec::new();
        for (frame, sides) in times {
            points.push(point(frame, sides.map(|ns| Samples { pilot_passes: 5, ..pilot(&ns) })));
        }
        let findings = found(&points);
        assert_eq!(
            kinds(&findings),
            [FindingKind::NoDifference],
            "{}: {findings:#?}",
            curve["name"]
        );
    }
}

#[test]
fn a_flat_cost_is_called_flat() {
    let findings = found(&measure(NOISY, Effort::Normal, 300, 1, |_| 3.0));
    assert_eq!(kinds(&findings), [FindingKind::Flat]);
    assert!(
        findings[0].estimate.unwrap().holds(3.0) && findings[0].text.starts_with("costs a flat +")
    );
}

#[test]
fn a_slope_is_given_per_page_and_a_bend_is_no_step() {
    let straight = found(&measure(NOISY, Effort::Normal, 300, 1, |frame| 2.0 * frame / 4096.0));
    let bent = found(&measure(NOISY, Effort::Normal, 300, 1, |frame| {
        20.0 * (frame - 8000.0).max(0.0) / 4096.0
    }));
    for (findings, slope) in [(straight, 2.0), (bent, 20.0)] {
        assert_eq!(kinds(&findings), [FindingKind::Slope]);
        assert!(findings[0].estimate.unwrap().holds(slope), "{findings:#?}");
    }
}

#[test]
fn planted_steps_are_found_with_their_sizes_and_places() {
    let mut intervals_hold = 0;
    for seed in 0..10 {
        let findings = found(&measure(NOISY, Effort::Normal, 300, seed, |frame| {
            5.0 * f64::from(frame > 4096.0) - 9.0 * f64::from(frame > 11_000.0)
        }));
        assert_eq!(
            kinds(&findings),
            [FindingKind::Flat, FindingKind::Step, FindingKind::Step],
            "{findings:#?}"
        );
        for (step, (size, place)) in findings[1..].iter().zip([(5.0, 4096.0), (-9.0, 11_000.0)]) {
            assert!((step.place.unwrap().value - place).abs() < 100.0, "{step:#?}");
            intervals_hold +=
                usize::from(step.estimate.unwrap().holds(size) && step.place.unwrap().holds(place));
        }
    }
    assert!(intervals_hold >= 17, "{intervals_hold} of 20");
}

#[test]
fn a_planted_period_is_found_whatever_its_form() {
    let forms: [fn(f64) -> f64; 3] = [
        |turn| (turn * std::f64::consts::TAU).sin(),
        |turn| 2.0 * turn,
        |turn| 2.0 * f64::from(turn < 0.3),
    ];
    for (form, length) in forms.into_iter().flat_map(|form| [(form, 4096.0), (form, 700.0)]) {
        let findings = found(&measure(NOISY, Effort::Normal, 300, 1, |frame| {
            2.0 * form((frame / length).fract())
        }));
        let period = findings.iter().find(|finding| finding.kind == FindingKind::Period);
        assert!(
            period.is_some_and(|period| period.place.unwrap().holds(length)),
            "{length}: {findings:#?}"
        );
        assert!(!kinds(&findings).contains(&FindingKind::Step));
    }
}

fn host_warnings(conditions: Conditions) -> Vec<WarningKind> {
    warnings::of_host(&[conditions]).iter().map(|warning| warning.kind).collect()
}

#[test]
fn each_trouble_of_the_host_has_its_warning_and_remedy() {
    let calm = Conditions {
        linking_seconds: 0.0,
        timing_seconds: 5.0,
        contended: 0.01,
        other_load: 0.05,
        reference_ns: vec![100.0, 101.0, 102.0],
    };

    assert_eq!(host_warnings(calm.clone()), []);
    assert_eq!(
        host_warnings(Conditions { contended: 0.4, ..calm.clone() }),
        [WarningKind::BusyHost]
    );
    assert_eq!(
        host_warnings(Conditions { other_load: 0.9, ..calm.clone() }),
        [WarningKind::BusyHost]
    );
    assert_eq!(
        host_warnings(Conditions {
            reference_ns: (100..130).map(|ns| ns as f32).collect(),
            ..calm
        }),
        [WarningKind::Drift]
    );
}

fn curve_warnings(clock: Clock, role: Role, cost: f64) -> Vec<WarningKind> {
    let points = measure(clock, Effort::Normal, 100, 1, |_| cost);
    let findings = found(&points);
    let mut warnings = warnings::Warnings::default();
    warnings.add_curve(&summarise(findings[0].curve.clone(), &points), &points, &findings, role);
    warnings.finish(&[]).iter().map(|warning| warning.kind).collect()
}

#[test]
fn a_biased_control_and_two_speeds_are_warned_of() {
    assert_eq!(curve_warnings(NOISY, Role::Control, 0.0), []);
    assert_eq!(curve_warnings(NOISY, Role::Compared, 3.0), []);
    assert_eq!(curve_warnings(NOISY, Role::Control, 1.0), [WarningKind::FailingControl]);
    // Two speeds matter only if a small difference is claimed.
    assert_eq!(curve_warnings(CLOCKS[4], Role::Compared, 0.0), []);
    assert_eq!(curve_warnings(CLOCKS[4], Role::Compared, 5.0), [WarningKind::TwoSpeed]);
    assert_eq!(curve_warnings(CLOCKS[4], Role::Compared, 50.0), []);
}

/// Both sides were lengthened by exactly so many percent.
fn both(pct: f64) -> [Option<model::sweep::row::Interval>; 2] {
    [Some(model::sweep::row::Interval::around(pct, 0.0)); 2]
}

#[test]
fn intervals_allow_for_what_turns_can_hide_and_more_time_is_not_advised_for_it() {
    // Turns make runs a fifth longer, so that a cost of 12% is read as 10%, with no noise.
    let sides =
        [120.0, 132.0].map(|ns| Samples { layouts_per_pass: 1, pilot_passes: 8, ns: vec![ns; 8] });
    let plain = point(0, sides);
    let points = [plain.clone().lengthened(both(20.0)), plain.clone().lengthened(both(20.0))];
    // Turns may as well have added in proportion, and then 10% is right.
    assert!(!holds(12.0)(&plain) && holds(12.0)(&points[0]) && holds(10.0)(&points[0]));
    assert!(!holds(9.1)(&points[0]) && !holds(13.3)(&points[0]));
    let estimate = points[0].estimate;
    assert!((estimate.ns.unwrap() - 120.0 * 1.112).abs() < 1e-6, "{estimate:?}");

    let mut summary = summarise(found(&points)[0].curve.clone(), &points);
    program::conclude(&mut summary, &[&points], Role::Compared, 0.5);
    let mean = summary.mean_pct.unwrap();
    assert!(mean.holds(12.0) && mean.holds(10.0) && !mean.holds(13.4), "{mean:?}");

    let mut warnings = warnings::Warnings::new(
        &model::sweep::spec::Spec { precision_pct: Some(0.5), ..Default::default() },
        None,
    );
    warnings.add_curve(&summary, &points, &[], Role::Compared);
    let [warning] = &warnings.finish(&[])[..] else { panic!("one warning was expected") };
    assert!(warning.text.ends_with("Use --timing sequential."), "{warning:?}");
}

#[test]
fn the_allowance_for_turns_takes_no_gain_below_nothing() {
    let sides =
        [1000.0, 5.0].map(|ns| Samples { layouts_per_pass: 1, pilot_passes: 8, ns: vec![ns; 8] });
    let gain = point(0, sides).lengthened(both(30.0));
    assert!(holds(-99.6)(&gain) && !holds(-100.0)(&gain) && !holds(-99.0)(&gain));
}

fn steady(ns: f32) -> Samples {
    pilot(&[ns, ns * 1.001, ns * 0.999, ns])
}

#[test]
fn one_quantity_decides_both_the_test_and_the_verb() {
    let mut points: Vec<_> =
        (0..5).map(|index| point(16 * index, [steady(2.0), steady(2.6)])).collect();
    points.push(point(96, [steady(100.0), steady(70.0)]));
    let [finding] = &found(&points)[..] else { panic!("one finding was expected") };
    assert!(finding.text.starts_with("costs +20") && !finding.text.contains("ns"), "{finding:?}");
}

#[test]
fn the_finding_of_one_point_has_that_points_verdict() {
    for seed in 0..40 {
        let points = measure(NOISY, Effort::Quick, 1, seed, |_| 4.0);
        let is_slower = points[0].estimate.verdict == Some(Verdict::Slower);
        assert_eq!(found(&points)[0].text.starts_with("costs"), is_slower, "{seed}");
    }
}

#[test]
fn no_verdict_rests_on_a_baseline_that_stalled_once() {
    let mut sides =
        [(); 2].map(|()| Samples { layouts_per_pass: 8, pilot_passes: 4, ns: vec![2.2; 32] });
    sides[0].ns[5] = 1153.0;
    let mut points = [point(16, sides)];
    verdict::judge(points.iter_mut().map(|point| &mut point.estimate), 0.5);
    assert_eq!(points[0].estimate.verdict, Some(Verdict::Unclear));
    assert_eq!(kinds(&found(&points)), [FindingKind::NoDifference]);
}

#[test]
fn a_slope_that_would_round_to_zero_is_given_as_its_whole_rise() {
    let mut points = Vec::new();
    for index in 0..64 {
        let wobble = (index * 7 % 5) as f32 * 0.001;
        let sides = [2.0, 2.4 - index as f32 * 0.003 + wobble];
        points.push(point(index * 16_384, sides.map(|ns| pilot(&[ns, ns + 0.001, ns, ns]))));
    }
    let findings = found(&points);
    assert!(
        findings[0].text.starts_with("changes by -0.1") && findings[0].text.contains("in all"),
        "{findings:#?}"
    );
}
