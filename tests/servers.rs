//! A server and its client.

use crate::busy::{BUILD, PLANTED, assert_costs, prebuilt, sandbox};
use crate::support::{Results, Sandbox, has, number};
use serde_json::Value;

fn figures<'a>(results: &'a Results, profile: &str) -> (&'a Value, Vec<&'a Value>) {
    let rows = results.of(profile).into_iter();
    let (servers, clients): (Vec<_>, _) = rows.partition(|row| row["metric"] == "server-cpu");
    assert_eq!(servers.len(), 1, "{servers:#?}");
    (servers[0], clients)
}

#[test]
fn a_server_is_started_awaited_loaded_and_stopped() {
    if !has("ab") {
        return;
    }
    let sandbox = Sandbox::with_program();
    let taken = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let load = "command = 'ab -n 50 http://127.0.0.1:$PORT/'\nread = 'ab'";
    let log = sandbox.path("servers");
    let own = format!("{load}\nserver = 'echo $$ >> {}; exec ./server'", log.display());
    let port = taken.local_addr().unwrap().port();
    let stranger = format!("{load}\nserver = {{ command = './server', port = {port} }}");
    let benchmarks = [("own", &*own), ("stranger", &stranger)];
    sandbox.describe("profiles = 'ssp-all'", "cc -O2 server.c -o server", &benchmarks);
    let results = sandbox.measure("");
    let row = results.row("ssp-all", "own");
    assert!(
        row["unit"] == "requests/s" && row["overhead_pct"].is_f64() && row["canary"] == true,
        "{row:#}"
    );
    results.assert_failed("none", "stranger", "crashed", "cannot have its port");
    let processes = std::path::Path::new("/proc");
    assert!(sandbox.read("servers").lines().all(|id| !processes.join(id).exists()));
}

#[test]
fn the_answer_leads_with_what_all_of_a_servers_processes_spend_on_the_requests() {
    if !has("ab") {
        return;
    }
    let sandbox = sandbox();
    let flags = "--compilers gcc --profiles ssp-all --seconds 1 --effort quick --timing lockstep";
    // Only the profile's build defines that macro.
    let build =
        format!("echo | cc -dM -E - | grep -q SSP_ALL && more=-DPERCENT=120; {BUILD} $more");
    let client = "ab -n 4 'http://127.0.0.1:$PORT/'";
    let line = format!(
        "run --source source --build '{build}' {flags} --format json --server './busy 10 serve' -- {client}"
    );
    let results = Results(sandbox.run(&line).json());
    let (server, clients) = figures(&results, "ssp-all");
    assert_costs(server, 20.0);
    // Four requests take 10 ms each, and the 50 ms of loading do not count.
    assert!((40e6..80e6).contains(&number(&server["baseline_ns"])), "{server:#}");
    assert_eq!(clients.len(), 1);
    let shown = sandbox.run(&format!("show {}", results.id())).ok();
    let shown = shown.split_whitespace().collect::<Vec<_>>().join(" ");
    assert!(shown.contains("in the server's CPU time. The client sees"), "{shown}");
}

#[test]
fn a_server_that_no_profile_changes_does_not_lead_the_answer() {
    if !has("ab") {
        return;
    }
    let sandbox = prebuilt();
    let server = sandbox.path("busy");
    let benchmark = format!(
        "server = '{} 1 serve'\ncommand = './busy 5; ab -n 1 http://127.0.0.1:$PORT/ >&2'",
        server.display()
    );
    sandbox.describe(PLANTED, BUILD, &[("client", &benchmark)]);
    sandbox.measure("").assert_all("planted", "metric", "time");
}

#[test]
fn on_two_cores_a_server_and_its_client_each_have_their_own() {
    if !has("ab") || std::thread::available_parallelism().unwrap().get() < 2 {
        return;
    }
    let sandbox = Sandbox::with_program();
    let log = sandbox.path("cores");
    let note = format!("taskset -cp $$ | cut -d: -f2 >> {}; exec", log.display());
    let benchmark = format!(
        "server = '{note} ./server'\ncommand = '{note} ab -n 200 http://127.0.0.1:$PORT/'\n\
         read = 'ab'\ncpus = 2"
    );
    sandbox.describe("profiles = 'ssp-all'", "cc -O2 server.c -o server", &[("ab", &benchmark)]);
    sandbox.measure("");
    let lists = sandbox.read("cores");
    let last: Vec<_> =
        lists.lines().rev().take(6).flat_map(|list| list.trim().parse::<u32>()).collect();
    assert!(last.len() == 6 && last.iter().any(|&core| core != last[0]), "{lists}");
}

#[test]
fn redis_benchmark_and_wrk_are_read() {
    if !has("redis-server") || !has("redis-benchmark") || !has("wrk") {
        return;
    }
    let sandbox = Sandbox::with_program();
    let redis = "server = 'redis-server --bind 127.0.0.1 --port $PORT --save \"\"'
        command = 'redis-benchmark -p $PORT -n 2000 -P 16 -t set,get'
        read = 'redis-benchmark'";
    let head = "max_passes = 4\ncontrol = false\ncompilers = 'gcc'\nprofiles = 'aslr-off'";
    let program =
        "[program]\nstandalone = true\nseconds = 1\n[[program.benchmark]]\nname = 'redis'";
    sandbox.write("spec.toml", format!("{head}\n{program}\n{redis}"));
    let results = sandbox.measure("");
    let (server, clients) = figures(&results, "aslr-off");
    assert!(server["overhead_pct"].is_f64(), "{server:#}");
    let cases: Vec<_> = clients.iter().map(|row| &row["params"]["case"]).collect();
    assert_eq!(cases, ["SET", "GET"]);

    let wrk =
        "server = './server'\ncommand = 'wrk -t1 -c1 -d1 http://127.0.0.1:$PORT/'\nread = 'wrk'";
    sandbox.describe(
        "control = false\nprofiles = 'none'",
        "cc server.c -o server",
        &[("wrk", wrk)],
    );
    let results = sandbox.measure("");
    let (server, clients) = figures(&results, "none");
    // Its time is for one request, as wrk makes as many as fit in a second.
    assert!(number(&server["value"]) < 1e7 && clients[0]["unit"] == "requests/s", "{server:#}");
}
