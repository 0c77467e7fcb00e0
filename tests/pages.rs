//! The pages, over real HTTP.

use crate::exports::ODD_SPEC;
use crate::support::{Sandbox, eventually};

#[test]
fn run_with_serve_prints_its_findings_and_keeps_serving_their_charts() {
    let sandbox = Sandbox::new();
    sandbox.write("odd.toml", ODD_SPEC);
    let mut run = sandbox.spawn("run", "run odd.toml --effort quick --serve --listen 127.0.0.1:0");
    let link = eventually("it is done", || {
        Some(
            sandbox
                .read("run.err")
                .split_once("The charts are at ")?
                .1
                .split_once(';')?
                .0
                .to_owned(),
        )
    });
    assert!(sandbox.read("run.out").contains("mean overhead"));
    let (origin, id) = link.split_once("/sweeps/").unwrap();
    let get = |path: String| {
        ureq::get(format!("{origin}{path}")).call().unwrap().body_mut().read_to_string().unwrap()
    };
    for page in [get("/".into()), get(format!("/sweeps/{id}"))] {
        assert!(page.contains("alert(1)") && !page.contains("<script>alert"));
    }
    assert!(get(format!("/api/v1/sweeps/{id}/chart.svg")).contains("time per call"));
    run.signal(libc::SIGINT);
    assert_eq!(run.wait(), Some(0));
}
