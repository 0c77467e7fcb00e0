//! The weight of the largest pages, and how soon a browser has them.

use crate::daemon::{Daemon, stretch};
use crate::support::{Bench, judge, median, output};
use serde_json::Value;
use std::time::Instant;

const PROFILES: &str = "--profiles ssp-strong,ssp-all,clash,cet,zero-init,pie --effort quick";

/// The median time that Chromium takes to start, load a page, paint it and end.
fn in_browser(bench: &Bench, url: &str) -> f64 {
    let flags = [
        "--headless",
        "--no-sandbox",
        "--disable-gpu",
        "--window-size=1280,1000",
        "--screenshot=page.png",
    ];
    median((0..5).map(|_| {
        let start = Instant::now();
        output(bench.command("chromium").args(flags).arg(url));
        start.elapsed().as_secs_f64() * 1e3
    }))
}

fn page(sweep: &Value) -> String {
    format!("/sweeps/{}", sweep["sweep"]["id"].as_str().unwrap())
}

pub fn run() -> bool {
    let bench = Bench::new();
    let long = page(
        &bench
            .sweep(&format!(
                "--generator leaf --param n=20..2500:20 --opt O0,O1,O2,O3,Os {PROFILES}"
            ))
            .0,
    );
    stretch(&bench, 10);
    let two = "--generator dummy --param dummy=20..1200:20 --param n=1..30 --compilers gcc";
    let maps = page(&bench.sweep(&format!("{two} {PROFILES}")).0);
    let wide = page(
        &bench
            .sweep("--generator args --param n=1000 --opt O0 --compilers gcc --profiles ssp-strong")
            .0,
    );
    let daemon = Daemon::start(&bench);
    // The stretched sweep is analysed when it is first read, as a real one is when it ends.
    daemon.fetch(&long);
    let empty = in_browser(&bench, &format!("{}/healthz", daemon.origin));
    let pages = [
        ("100,000 variants in 80 curves", long.clone()),
        ("the same, sorted by overhead", format!("{long}?sort=overhead&order=desc&page=1000")),
        ("14,400 variants in heat maps", maps.clone()),
        ("the same as curves", format!("{maps}?kind=curves")),
        ("a variant with 1,000 arguments", format!("{wide}/variants/2")),
        ("a new sweep", "/sweeps/new".to_owned()),
    ];
    let measure = |(name, path): (&str, String)| {
        let bytes = daemon.fetch(&path).0;
        let served = median((0..5).map(|_| daemon.fetch(&path).1));
        let shown = in_browser(&bench, &format!("{}{path}", daemon.origin)) - empty;
        let figures = format!(
            "{name}: {:.2} MB, served in {served:.0} ms, painted in {shown:.0} ms",
            bytes as f64 / 1e6
        );
        judge(bytes < 1_000_000 && served.max(shown) < 1000.0, figures)
    };
    pages.map(measure).iter().all(|&is_met| is_met)
}
