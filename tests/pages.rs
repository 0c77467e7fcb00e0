//! The pages, over real HTTP.

use crate::daemon::Daemon;
use crate::exports::ODD_SPEC;
use crate::support::{Sandbox, eventually, text};

#[test]
fn run_with_serve_prints_its_findings_and_keeps_serving_their_charts() {
    let sandbox = Sandbox::new();
    sandbox.write("odd.toml", ODD_SPEC);
    let mut daemon = Daemon::adopt(
        &sandbox,
        "run",
        sandbox.spawn("run", "run odd.toml --effort quick --serve --listen 127.0.0.1:0"),
    );
    eventually("it is done", || {
        sandbox.read("run.err").contains("Ctrl-C stops serving").then_some(())
    });
    assert!(sandbox.read("run.out").contains("mean overhead"));
    let id = text(&sandbox.jobs()[0]["id"]).to_owned();
    sandbox.run(&format!("report {id} -o report.html")).ok();
    let page = |path: &str| {
        daemon.bare("GET", path, &[("Authorization", &format!("Bearer {}", daemon.token))]).body
    };
    for page in [page("/"), page(&format!("/sweeps/{id}")), sandbox.read("report.html")] {
        assert!(
            page.contains("alert(1)") && !page.contains("<script>alert") && !page.contains("=1<b>")
        );
    }
    assert!(page(&format!("/sweeps/{id}")).contains("Findings"));
    assert!(daemon.get(&format!("/sweeps/{id}/chart.svg")).body.contains("time per call"));
    daemon.process.signal(libc::SIGINT);
    assert_eq!(daemon.process.wait(), Some(0));
}
