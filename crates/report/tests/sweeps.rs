//! Text, exports and charts of sweeps whose costs are planted by the fake executor.

use coalmine_report::chart::{self, Theme, View};
use coalmine_report::export::Export;
use coalmine_report::{Format, program, summary};
use engine::Results;
use engine::executor::fake::Fake;
use engine::testing::{PROGRAM, Rig, SMALL};
use model::profile::Opt;
use model::sweep::row::Row;
use model::sweep::variant::Status;

async fn measure(fake: Fake, spec: &str) -> (Rig, Results, Vec<Row>) {
    let rig = Rig::new(env!("CARGO_TARGET_TMPDIR"), fake).await;
    let results = rig.sweep(spec).await;
    let rows = results.all_rows(Default::default()).await.unwrap();
    (rig, results, rows)
}

fn export(results: &Results, rows: &[Row], format: Format) -> String {
    let (mut export, head) = Export::begin(&results.summary, format);
    let body: String = rows.chunks(7).map(|page| export.rows(page)).collect();
    head + &body + export.end()
}

fn svg(results: &Results, theme: Theme) -> String {
    let plot = results.plot(View { theme, ..View::default() }, &Default::default()).unwrap();
    chart::svg(&plot).unwrap()
}

fn shaded(map: &chart::Matrix, row: usize) -> Vec<bool> {
    map.rows[row].1.iter().flatten().map(|square| square.shade.is_some()).collect()
}

#[tokio::test]
async fn a_summary_quotes_the_planted_cost() {
    let (_rig, results, _) = measure(Fake::planting("ssp-all", 12.0), SMALL).await;
    for text in
        [summary::brief(&results.summary), summary::whole(&results.summary, Format::Markdown)]
    {
        assert!(text.contains("ssp-all") && text.contains("+12"), "{text}");
    }
}

#[tokio::test]
async fn a_programs_article_gives_each_benchmark_and_their_geometric_mean() {
    let fake = Fake::new(|call| {
        Ok(match (call.profile, call.params["benchmark"].to_string().as_str()) {
            ("ssp-all", "parse") => 4e6,
            _ => 1e6,
        })
    });
    let (_rig, results, rows) = measure(fake, PROGRAM).await;
    let text = program::article(&results.summary, &rows).text(Format::Markdown, true);
    let mut rows_of_tables = text.lines().filter(|line| line.starts_with('|'));
    let line =
        rows_of_tables.find(|line| line.contains("parse") && line.contains("ssp-all")).unwrap();
    let pct: f64 = line.split_once("| +").unwrap().1.split('%').next().unwrap().parse().unwrap();
    assert!((pct - 300.0).abs() < 2.0, "{text}");
    let mean = program::means(&results.summary, &rows).render(Format::Csv);
    assert!(mean.contains("+100") || mean.contains("+99."), "{mean}");
}

#[tokio::test]
async fn an_export_in_pages_holds_every_row_exactly() {
    let (_rig, results, rows) = measure(Fake::planting("ssp-all", 12.0), SMALL).await;
    let json: serde_json::Value =
        serde_json::from_str(&export(&results, &rows, Format::Json)).unwrap();
    assert_eq!(json["results"], serde_json::to_value(&rows).unwrap());
    let csv = export(&results, &rows, Format::Csv);
    let mut reader = csv::Reader::from_reader(csv.as_bytes());
    let column = reader.headers().unwrap().iter().position(|name| name == "ns").unwrap();
    let times: Vec<_> =
        reader.records().map(|record| record.unwrap()[column].parse().ok()).collect();
    assert_eq!(times, rows.iter().map(|row| row.ns).collect::<Vec<_>>());
}

#[tokio::test]
async fn a_chart_draws_in_both_themes_whether_all_some_or_no_points_were_timed() {
    for last_timed in [400, 200, 0] {
        let fake = Fake::new(
            move |call| if call.n() <= last_timed { Ok(50.0) } else { Err(Status::Crashed) },
        );
        let (_rig, results, _) = measure(fake, &format!("name = '<b>&'\n{SMALL}")).await;
        let (light, dark) =
            engine::blocking(move || (svg(&results, Theme::Light), svg(&results, Theme::Dark)))
                .await;
        assert!(light != dark && light.contains("&lt;b&gt;&amp;") && !light.contains("NaN"));
        assert_eq!(light.contains("no point was timed"), last_timed == 0);
    }
}

#[tokio::test]
async fn a_long_benchmark_name_is_shortened_and_a_difference_of_overheads_is_in_points() {
    let spec =
        format!("{PROGRAM}\n[[program.benchmark]]\nname = '{}'\ncommand = 'true'", "w".repeat(150));
    // The answer names the most expensive benchmark in full, since its command must work.
    let fake = Fake::new(|call| match (call.profile, call.params["benchmark"].to_string().len()) {
        ("ssp-all", ..100) => Ok(110.0),
        _ => Ok(100.0),
    });
    let (rig, results, rows) = measure(fake, &spec).await;
    let shown = program::article(&results.summary, &rows).text(Format::Table, true);
    assert!(shown.contains("www") && !shown.contains(&"w".repeat(101)), "{shown}");

    let id = &results.summary.sweep.job.id;
    let found = rig.engine.compare(id, id).await.unwrap();
    let charts = coalmine_report::comparison::article(&found, Theme::Light).into_charts();
    assert!(chart::svg(&*charts[0]).unwrap().contains(" points ["));
}

#[tokio::test]
async fn a_suites_answers_sort_its_profiles_and_its_map_greys_what_is_not_told_from_zero() {
    let fake = Fake::new(|call| match (call.profile, &*call.params["program"].to_string()) {
        ("ssp-all", _) => Ok(110.0),
        ("pie", "p0") => Ok(102.0),
        ("cet", "p1") => Err(Status::Crashed),
        _ => Ok(100.0),
    });
    let rig = Rig::new(env!("CARGO_TARGET_TMPDIR"), fake).await;
    let profiles = "profiles = ['ssp-all', 'pie', 'cet', 'relro', 'clash']\n";
    let results = rig.sweep(&(profiles.to_owned() + &suite_of(4))).await;
    let rows = results.all_rows(Default::default()).await.unwrap();
    let answers: Vec<_> =
        results.summary.conclusions.answers.iter().map(|one| &*one.text).collect();
    assert!(
        answers[0].starts_with("Under 1% in the geometric mean of 4 programs: "),
        "{answers:?}"
    );
    assert!(["pie", "relro", "clash"].iter().all(|name| answers[0].contains(name)), "{answers:?}");
    assert!(answers[1].starts_with("Over 1%") && answers[1].contains("ssp-all ("), "{answers:?}");
    assert!(answers[2].contains("pie costs p0"), "{answers:?}");
    assert_eq!(answers[3], "Without a mean: cet, which crashed in p1 with gcc: as scripted.");

    let map = coalmine_report::suite::heat_map(&results.summary, &rows, &View::default()).unwrap();
    assert_eq!(map.columns, ["p0", "p1", "p2", "p3", "mean"]);

    assert_eq!(shaded(&map, 0), [true; 5]);
    assert_eq!(shaded(&map, 1)[..4], [true, false, false, false]);
    assert_eq!(map.rows[2].1[1].as_ref().unwrap().text, "failed");
}

#[tokio::test]
async fn a_suites_answers_keep_apart_the_means_that_disagree() {
    let fake = Fake::new(|call| match (call.profile, call.opt) {
        ("pie", Opt::O0) => Ok(110.0),
        _ => Ok(100.0),
    });
    let rig = Rig::new(env!("CARGO_TARGET_TMPDIR"), fake).await;
    let profiles = "profiles = ['ssp-all', 'pie', 'cet', 'relro', 'clash']\nopt = ['O0', 'O2']\n";
    let results = rig.sweep(&(profiles.to_owned() + &suite_of(2))).await;
    let answer = &results.summary.conclusions.answers[1].text;
    assert!(answer.starts_with("Over 1% in some builds: pie ("), "{answer}");
    assert!(
        answer.contains("% with gcc -O0, ") && answer.ends_with("% with gcc -O2)."),
        "{answer}"
    );
}

fn suite_of(programs: usize) -> String {
    let tables = (0..programs).map(|index| {
        format!(
            "[[program]]\nname = 'p{index}'\nsource = 'source'\nbuild = 'make'\nbenchmark = [{{ name = 'b', command = 'true' }}]\n"
        )
    });
    tables.collect()
}
