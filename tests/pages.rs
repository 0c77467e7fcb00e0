//! `run --serve`.

use crate::daemon::Daemon;
use crate::support::{Sandbox, eventually, text};

/// Its names would break HTML, Markdown and CSV, and its second point does not compile.
pub const ODD_SPEC: &str = r#"
name = "<script>alert(1)</script> & | *co*"
generator = "fixtures/generators/troubled.c"
compilers = "gcc"
profiles = ["=1<b>|"]
[params]
n = [1, 2]
[profile."=1<b>|"]
extends = "ssp"
cflags = ['-DLIST=a,b', '-DTEXT="quoted"']
"#;

#[test]
fn run_with_serve_prints_its_answers_and_keeps_serving_their_charts() {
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
    assert!(sandbox.read("run.out").contains(", with gcc -O2, "));
    let id = text(&sandbox.jobs()[0]["id"]).to_owned();
    sandbox.run(&format!("report {id} -o report.html")).ok();
    let sweep_page = daemon.page(&format!("/sweeps/{id}")).body;
    assert!(sweep_page.contains("Findings"));
    for page in [daemon.page("/").body, sweep_page, sandbox.read("report.html")] {
        assert!(
            page.contains("alert(1)") && !page.contains("<script>alert") && !page.contains("=1<b>")
        );
    }
    assert!(daemon.get(&format!("/sweeps/{id}/chart.svg")).body.contains("time per call"));
    daemon.process.signal(libc::SIGINT);
    assert_eq!(daemon.process.wait(), Some(0));
}
