//! Charts are real pictures, whatever the sweep.

use crate::daemon::{Daemon, text};
use crate::exports::odd_sweep;
use engine::executor::fake::Fake;
use model::sweep::variant::Status;

#[test]
fn a_chart_has_a_panel_for_each_level_and_units_on_its_axes() {
    let daemon = Daemon::start();
    let id = daemon.store_sweep(
        "profiles = 'ssp-strong'\ngenerator = 'leaf'\nopt = ['O0', 'O2']\nparams.n = { from = 1, to = 65536, factor = 2 }",
    );
    let svg = daemon.get(&format!("/sweeps/{id}/chart.svg?unit=pct")).body;
    for words in [
        "gcc -O0",
        "gcc -O2",
        "ssp-strong",
        "frame size (log scale)",
        "time per call",
        " ns",
        "0%",
        "1 page",
        "<polyline",
    ] {
        assert!(svg.contains(words), "no {words}");
    }
    let in_ns = daemon.get(&format!("/sweeps/{id}/chart.svg?unit=ns&theme=dark")).body;
    assert!(in_ns.contains("overhead per call"));
    let png = daemon.get(&format!("/sweeps/{id}/chart.png?x=n"));
    assert!(png.header("content-type") == "image/png" && png.body.starts_with("\u{fffd}PNG"));
    let refused = daemon.get(&format!("/sweeps/{id}/chart.svg?x=m")).is_problem(400, "x");
    assert!(text(&refused["detail"]).contains("did you mean `n`?"));
}

#[test]
fn names_stay_text_in_a_chart_of_one_point() {
    let (daemon, id) = odd_sweep();
    let svg = daemon.get(&format!("/sweeps/{id}/chart.svg")).body;
    assert!(svg.contains("&lt;script&gt;") && svg.contains("<circle"));
    assert!(!svg.contains("<script") && !svg.contains("<b>"));
}

#[test]
fn a_sweep_with_no_timed_point_still_draws() {
    let daemon = Daemon::with_executor(Fake::new(|_| Err(Status::BuildFailed)));
    let id = daemon.store_sweep("generator = 'leaf'\nparams.n = 2");
    assert!(daemon.get(&format!("/sweeps/{id}/chart.svg")).body.contains("no point was timed"));
    assert_eq!(daemon.get(&format!("/sweeps/{id}/chart.png")).status, 200);
}
