//! Snapshots of the answers to sweeps whose costs are planted by the fake executor.

use coalmine_report::chart::{self, View};
use coalmine_report::{Format, summary};
use engine::executor::fake::{Call, Fake};
use engine::testing::{PROGRAM, Rig};
use engine::{Product, Results};
use model::profile::Opt;
use model::sweep::variant::Status;

/// Frames from 1 KiB to 32 KiB.
const WIDE: &str = "generator = 'leaf'\nparams.n = { from = 1008, to = 32752, step = 256 }\n";

/// A call takes 100 ns, and `cost` gives what the profile adds.
fn planting(cost: impl Fn(Call<'_>) -> Result<f64, Status> + Send + Sync + 'static) -> Fake {
    Fake::new(move |call| Ok(100.0 + if call.profile == "ssp-all" { cost(call)? } else { 0.0 }))
}

async fn sweep(fake: Fake, spec: &str) -> (Rig, Results) {
    let rig = Rig::new(env!("CARGO_TARGET_TMPDIR"), fake).await;
    let results = rig.sweep(spec).await;
    (rig, results)
}

async fn answers(fake: Fake, spec: &str) -> String {
    let (_rig, Results { summary, .. }) = sweep(fake, spec).await;
    let texts: Vec<_> = summary.conclusions.answers.iter().map(|answer| &*answer.text).collect();
    texts.join("\n").replace(&summary.sweep.job.id, "ID")
}

/// The profile changes only the benchmark `parse`, by this cost or failure.
async fn program_answers(budget: &str, parse: Result<f64, Status>) -> String {
    let fake =
        planting(
            move |call| {
                if call.params["benchmark"].to_string() == "parse" { parse } else { Ok(0.0) }
            },
        );
    // With less noise, no narrower interval would be worth advising.
    answers(fake.with_noise(0.02), &format!("{budget}\n{PROGRAM}")).await
}

#[tokio::test]
async fn a_flat_cost() {
    assert_eq!(
        answers(planting(|_| Ok(12.0)), WIDE).await,
        "A canary (ssp-all), with gcc -O2, adds 11.9–12.1 ns to a call, whatever the frame's size from 1 KiB to 32 KiB."
    );
}

#[tokio::test]
async fn a_stepped_cost() {
    let fake = planting(|call| Ok(if call.n() < 8192 { 5.0 } else { 40.0 }));
    assert_eq!(
        answers(fake, WIDE).await,
        "A canary (ssp-all), with gcc -O2, adds 4.91–5.11 ns to a call up to 8 KiB; from there to 32 KiB it adds 39.9–40.1 ns."
    );
}

#[tokio::test]
async fn a_sloped_cost() {
    assert_eq!(
        answers(planting(|call| Ok(call.n() as f64 / 128.0)), WIDE).await,
        "A canary (ssp-all), with gcc -O2, adds on average 31.9–32.1 ns a page on frames from 1 KiB to 32 KiB."
    );
}

#[tokio::test]
async fn an_unclear_cost() {
    let spec = "generator = 'leaf'\nparams.n = [16, 48, 112]";
    assert_eq!(
        answers(planting(|_| Ok(0.0)).with_noise(0.4), spec).await,
        "A canary (ssp-all), with gcc -O2, makes no clear difference (-9 to +7%) on frames from 32 B to 128 B."
    );
}

#[tokio::test]
async fn a_failed_sweep() {
    assert_eq!(
        answers(planting(|_| Err(Status::BuildFailed)), WIDE).await,
        "A canary (ssp-all), with gcc -O2, failed to build."
    );
    let fake = planting(|call| if call.n() > 16_000 { Err(Status::Crashed) } else { Ok(12.0) });
    assert_eq!(
        answers(fake, WIDE).await,
        "A canary (ssp-all), with gcc -O2, adds 11.9–12.1 ns to a call, whatever the frame's size from 1 KiB to 16 KiB, but crashed at 66 of 125 points."
    );
}

#[tokio::test]
async fn levels_that_agree_are_merged_and_one_that_does_not_is_named() {
    let spec = format!("opt = ['O0', 'O1', 'O2']\n{WIDE}");
    let fake = planting(|call| Ok(if call.opt == Opt::O0 { 15.0 } else { 12.0 }));
    assert_eq!(
        answers(fake, &spec).await,
        "A canary (ssp-all), with gcc at -O0, -O1 and -O2, adds 11.9–15.1 ns to a call, whatever the frame's size from 1 KiB to 32 KiB."
    );
    let fake = planting(|call| Ok(if call.opt == Opt::O0 { 60.0 } else { 12.0 }));
    assert_eq!(
        answers(fake, &spec).await,
        "A canary (ssp-all), with gcc at -O0, -O1 and -O2, adds 59.9–60.2 ns to a call with -O0 and 11.9–12.1 ns to a call with -O1 and -O2, whatever the frame's size from 1 KiB to 32 KiB."
    );
}

#[tokio::test]
async fn a_program_has_its_cost_its_budget_and_its_next_command() {
    assert_eq!(
        program_answers("", Ok(21.0)).await,
        "A canary (ssp-all), with gcc, costs 9.93% (9.77–10.08%) in the geometric mean of 2 benchmarks. Its highest measured cost is in parse, at 20.7–21.5%.\nNext, to see which functions pay: coalmine explain ID --profile ssp-all --at benchmark=parse"
    );
    assert_eq!(
        program_answers("budget_pct = 2", Ok(21.0)).await,
        "A canary (ssp-all), with gcc, costs 9.93% (9.77–10.08%) in the geometric mean of 2 benchmarks, which is over the budget of 2%. Its highest measured cost is in parse, at 20.7–21.5%.\nNext, to find the functions to exempt: coalmine trim ID --profile ssp-all --budget 2%"
    );
    assert_eq!(
        program_answers("budget_pct = 20", Ok(21.0)).await,
        "A canary (ssp-all), with gcc, costs 9.93% (9.77–10.08%) in the geometric mean of 2 benchmarks, which fits the budget of 20%. Its highest measured cost is in parse, at 20.7–21.5%.\nNext, to see which bugs that stops: coalmine detect --cost ID"
    );
    assert_eq!(
        program_answers("budget_pct = 10", Ok(21.0)).await,
        "A canary (ssp-all), with gcc, costs 9.93% (9.77–10.08%) in the geometric mean of 2 benchmarks, which may or may not fit the budget of 10%. Its highest measured cost is in parse, at 20.7–21.5%.\nNext, to narrow that down: coalmine run ID --precision 0.1%"
    );
    assert_eq!(
        program_answers("budget_pct = 20", Err(Status::Crashed)).await,
        "A canary (ssp-all), with gcc, crashed in 1 of 2 benchmarks: as scripted. So it has no overall cost."
    );
}

#[tokio::test]
async fn no_mean_is_shown_of_a_curve_that_spans_orders_of_magnitude() {
    let spec = "generator = 'leaf'\nparams.n = { from = 16, to = 1048576, factor = 1.3 }";
    let (_rig, results) = sweep(planting(|call| Ok(call.n() as f64 / 16.0)), spec).await;
    let table = summary::curves(&results.summary.conclusions.curves).render(Format::Table);
    assert!(table.contains(" at 32 B to +") && !table.contains("% ["), "{table}");
}

#[tokio::test]
async fn a_report_has_every_panel_and_a_step_is_marked_in_its_chart() {
    let spec = "generator = 'leaf'\nopt = ['O0', 'O1', 'O2', 'O3', 'Os', 'Og']\nparams = { n = [8, 16], type = ['char', 'int', 'long'] }";
    let (_rig, results) = sweep(planting(|_| Ok(5.0)), spec).await;
    let report = Product::Sweep(results.into()).report().await.unwrap();
    assert_eq!(report.matches(": overhead</figcaption>").count(), 18);

    let fake = planting(|call| Ok(if call.n() < 8192 { 5.0 } else { 40.0 }));
    let (_rig, results) = sweep(fake, WIDE).await;
    let plot = engine::blocking(move || results.plot(View::default(), &Default::default())).await;
    assert!(chart::svg(&plot.unwrap()).unwrap().contains("step, cause unknown"));
}

#[tokio::test]
async fn a_png_draws_characters_that_its_font_lacks() {
    let mut pictures = Vec::new();
    for title in ["栈", "堆"] {
        let matrix = chart::Matrix {
            title: title.to_owned(),
            caption: String::new(),
            columns: Vec::new(),
            rows: Vec::new(),
            theme: chart::Theme::Light,
        };
        pictures.push(chart::png(&matrix).unwrap());
    }
    // As boxes they would be the same.
    assert!(pictures[0] != pictures[1]);
}
