//! The flags and exit codes of the commands that read a stored sweep.

use crate::daemon::Daemon;
use crate::support::{Results, Sandbox};

#[test]
fn export_chart_and_delete_follow_their_flags_and_agree_with_the_api() {
    let sandbox = Sandbox::new();
    let kept = sandbox.sweep("--generator leaf --compilers gcc");
    // Its rows fill a pipe, and more than one page of the store.
    let results =
        sandbox.sweep("--generator leaf --param n=1..51 --param type=char,int --compilers gcc");
    let id = results.id();
    assert_eq!(results.rows().len(), 510);

    let some = sandbox.run(&format!("export {id} --profiles ssp,none --at type=char,n=9")).json();
    assert_eq!(Results(some).rows().len(), 2);
    sandbox.run(&format!("export {id} --profiles spp")).fails(2, "did you mean `ssp`?");
    assert_eq!(sandbox.sh(&format!("coalmine export {id} | head -c 1")).err, "");

    let daemon = Daemon::start(&sandbox, "");
    assert_eq!(daemon.results(id, "").0, sandbox.export(id).0);
    for (format, extension) in [("csv", "csv"), ("markdown", "md")] {
        let exported = sandbox.run(&format!("export {id} --format {format}")).ok();
        assert_eq!(daemon.get(&format!("/sweeps/{id}/results.{extension}")).body, exported);
    }
    for (flags, query) in [("--pct", "unit=pct"), ("--x n --ns --dark", "x=n&unit=ns&theme=dark")] {
        sandbox.run(&format!("chart {id} -o chart.svg {flags}")).ok();
        let served = daemon.get(&format!("/sweeps/{id}/chart.svg?{query}")).body;
        assert!(sandbox.read("chart.svg") == served, "{flags}");
    }
    sandbox.run(&format!("chart {id} -o chart.PNG")).ok();
    assert!(std::fs::read(sandbox.path("chart.PNG")).unwrap().starts_with(b"\x89PNG"));
    sandbox.run(&format!("chart {id} -o chart.svg --x m")).fails(2, "did you mean `n`?");
    let brief = sandbox.run(&format!("show {id}")).ok();
    assert_ne!(sandbox.run(&format!("show {id} --all")).ok(), brief);

    sandbox.run(&format!("delete {id}")).ok();
    sandbox.run(&format!("show {id}")).fails(2, "there is no sweep");
    assert_eq!(sandbox.jobs().len(), 1);
    assert_eq!(sandbox.export(kept.id()).0, kept.0);
}
