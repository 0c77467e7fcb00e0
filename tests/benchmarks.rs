//! A program's benchmarks: their figures, and the ways in which they go wrong.

use crate::support::{Results, Sandbox, has, text};
use serde_json::json;

const TOP: &str = "profiles = 'ssp-all'\ncontrol = false";

fn printing(read: &str, output: &str) -> String {
    format!("command = \"\"\"./app quiet; cat <<'END'\n{output}\nEND\"\"\"\nread = {read}")
}

fn figure(row: &serde_json::Value) -> String {
    let params: Vec<String> = row["params"]
        .as_object()
        .unwrap()
        .values()
        .map(|value| value.to_string().replace('"', ""))
        .collect();
    format!(
        "{}: {:.1} {} {}",
        params.join("|"),
        row["value"].as_f64().unwrap_or_else(|| panic!("{row:#}")),
        text(&row["unit"]),
        text(&row["direction"])
    )
}

fn figures(results: &Results) -> Vec<String> {
    results.of("none").into_iter().map(figure).collect()
}

#[test]
fn each_reader_gives_figures_with_their_keys_and_units() {
    let sandbox = Sandbox::with_program();
    let openssl = "+H:16:8192\n+F:2:md4:5000000.00:900000000.00\n+F2:2:2048:1500.5:50000.0\n+F5:3:256:12000.0:0.00008";
    let bssl = r#"[{"description": "SHA-1 (16 bytes)", "numCalls": 1000, "microseconds": 500, "bytesPerCall": 16}]"#;
    let google = r#"{"benchmarks": [{"name": "sort/8", "real_time": 1.5, "time_unit": "us"}, {"name": "sort/8", "real_time": 2.5, "time_unit": "us"},
        {"name": "sort/8_stddev", "run_name": "sort/8", "aggregate_name": "stddev", "real_time": 9, "time_unit": "us"}]}"#;
    let benchmarks = [
        ("o", printing("'openssl'", openssl)),
        ("b", printing("'bssl'", bssl)),
        (
            "t",
            printing("'bssl'", "Did 300 RSA 2048 signing operations in 1500000us (200.0 ops/sec)"),
        ),
        ("g", printing("'google-benchmark'", google)),
        (
            "r",
            printing(
                r"{ regex = '^(?<size>\d+): ([\d,.]+)$', unit = 'rows/s', direction = 'higher' }",
                "1: 1,200.5\n2: 7",
            ),
        ),
    ];
    sandbox.describe(TOP, "make", &benchmarks.each_ref().map(|(name, lines)| (*name, &**lines)));
    let results = sandbox.measure("");
    let expected = [
        "o|md4|16: 5.0 MB/s higher",
        "o|md4|8192: 900.0 MB/s higher",
        "o|rsa2048|sign: 1500.5 op/s higher",
        "o|rsa2048|verify: 50000.0 op/s higher",
        "o|ecdh256|exchange: 12000.0 op/s higher",
        "b|SHA-1|16: 32.0 MB/s higher",
        "t|RSA 2048 signing: 200.0 op/s higher",
        "g|sort/8: 2000.0 ns lower",
        "r|1: 1200.5 rows/s higher",
        "r|2: 7.0 rows/s higher",
    ];
    assert_eq!(figures(&results), expected);
    sandbox.run(&format!("chart {} -o chart.svg", results.id())).ok();
    assert!(
        ["by block size", "8 KiB", "rsa2048 verify"]
            .iter()
            .all(|words| sandbox.read("chart.svg").contains(words))
    );
    let csv = sandbox.run(&format!("export {} --format csv", results.id())).ok();
    assert_eq!(csv::Reader::from_reader(csv.as_bytes()).records().map(Result::unwrap).count(), 20);
    assert!(csv.contains("params.algorithm") && csv.contains("canary_pct"));
}

#[test]
fn the_openssl_preset_leaves_out_making_keys_and_names_its_dearest_figure_as_its_table_does() {
    if !has("perl") {
        return;
    }
    let sandbox = Sandbox::new();
    sandbox.sh("mkdir -p source/apps && touch source/Configure").ok();
    sandbox.write("source/Makefile", "build_generated:\napps/openssl:\n\t$(CC) speed.c -o $@\n");
    let speed = r#"#include <stdio.h>
        #ifdef __SSP__
        #define SIGNED "500.0"
        #else
        #define SIGNED "1000.0"
        #endif
        int main(void) { puts("+F2:2:2048:" SIGNED ":9000.0\n+F9:2:23.5:8.0:7.0\n+F10:2:25.5:6.0:5.0"); }"#;
    sandbox.write("source/speed.c", speed);
    let flags = "--source source --benchmarks rsa2048 --profiles ssp --effort quick --seconds 1";
    let results = Results(sandbox.run(&format!("run openssl --format json {flags}")).json());
    assert_eq!(
        figures(&results),
        ["rsa2048|rsa2048|sign: 1000.0 op/s higher", "rsa2048|rsa2048|verify: 9000.0 op/s higher"]
    );
    let answer = text(&results.0["answers"][0]["text"]);
    assert!(answer.contains("highest measured cost is in rsa2048 sign, at"), "{answer}");
}

fn cost_where_better_is(direction: &str) -> String {
    format!(
        "command = './app cost'\nread = {{ regex = 'cost (\\d+)', unit = 'x', direction = '{direction}' }}"
    )
}

#[track_caller]
fn assert_near(value: &serde_json::Value, expected: f64) {
    assert!((value.as_f64().unwrap() - expected).abs() < 1e-3, "{value} is not {expected}");
}

#[test]
fn less_throughput_is_a_positive_overhead_and_the_mean_is_geometric() {
    let sandbox = Sandbox::with_program();
    sandbox.describe(
        "profiles = 'less'\n[profile.less]\ncflags = '-DCOST=25'",
        "make",
        &[
            ("rate", &cost_where_better_is("higher")),
            ("again", &cost_where_better_is("higher")),
            ("cost", &cost_where_better_is("lower")),
        ],
    );
    let results = sandbox.measure("");
    assert_near(&results.row("less", "rate")["overhead_pct"], 300.0);
    assert_near(&results.row("less", "rate")["value"], 25.0);
    assert_near(&results.row("less", "cost")["overhead_pct"], -75.0);
    assert_eq!(
        [&results.row("less", "rate")["verdict"], &results.row("less", "rate")["overhead_ns"]],
        [&json!("slower"), &json!(null)]
    );
    assert_near(&results.0["curves"][1]["mean_pct"]["value"], 100.0 * (4f64.cbrt() - 1.0));
}

#[test]
fn a_benchmark_that_goes_wrong_is_reported_and_never_timed() {
    let sandbox = Sandbox::with_program();
    let regex = r"{ regex = 'took (\S+)', unit = 's', direction = 'lower' }";
    let runs = sandbox.path("runs").display().to_string();
    let cases = [
        (
            "flaky",
            format!("command = './app; echo >> {runs}; test $(($(stat -c %s {runs}) % 3)) != 0'"),
            "crashed",
            "is flaky",
        ),
        (
            "flood",
            "command = './app; yes noise | head -c 50000000 >&2; exit 3'".to_owned(),
            "crashed",
            "noise",
        ),
        ("hang", "command = './app; sleep 600'\ntimeout = 0.3".to_owned(), "timed-out", "0.3 s"),
        (
            "unsteady",
            "command = './app; echo $$'".to_owned(),
            "wrong-output",
            "changes from run to run",
        ),
        (
            "zero",
            printing("'openssl'", "+H:16\n+F:2:md4:0.00"),
            "wrong-output",
            "md4 bytes=16 reported 0 MB/s",
        ),
        ("missing", printing(regex, "nothing"), "wrong-output", "the figure is missing"),
        ("twice", printing(regex, "took 1\ntook 2"), "wrong-output", "more than once"),
        ("nan", printing(regex, "took nan"), "wrong-output", "no measurement"),
        (
            "refused",
            printing("'ab'", "Non-2xx responses: 5\nRequests per second: 9"),
            "wrong-output",
            "Non-2xx",
        ),
        (
            "setup",
            "command = './app'\nsetup = 'echo no corpus; false'".to_owned(),
            "crashed",
            "no corpus",
        ),
        ("input", "command = './app'\nstdin = 'absent'".to_owned(), "crashed", "absent"),
        (
            "server",
            "command = './app'\nserver = 'echo no config >&2'".to_owned(),
            "crashed",
            "no config",
        ),
    ];
    sandbox.describe(TOP, "make", &cases.each_ref().map(|(name, lines, ..)| (*name, &**lines)));
    let results = sandbox.measure_in_vain("");
    for (name, _, status, words) in &cases {
        for profile in ["none", "ssp-all"] {
            results.assert_failed(profile, name, status, words);
        }
    }
}

#[test]
fn a_case_that_fails_under_one_profile_fails_only_there_and_figures_may_be_in_a_file() {
    let sandbox = Sandbox::with_program();
    let command = r#"test ! -e out.json && ./app cost | sed 's/cost \(.*\)/{"own": \1, "other": 3}/' > out.json; echo No space left on device"#;
    let lines = format!(
        "command = '''{command}'''\nread = {{ json = '$.*', file = 'out.json', unit = 's', direction = 'lower' }}"
    );
    sandbox.describe(
        "profiles = 'zero'\n[profile.zero]\ncflags = '-DCOST=0'",
        "make",
        &[("file", &lines)],
    );
    let results = sandbox.measure("");
    assert_eq!(figures(&results), ["file|own: 100.0 s lower", "file|other: 3.0 s lower"]);
    results.assert_failed("zero", "file", "wrong-output", "reported 0 s");
    assert_eq!(results.of("zero")[1]["verdict"], "negligible");
    for limits in ["--max-mean-overhead 1", "--max-overhead other=1 --max-overhead 1"] {
        sandbox.run(&format!("show {} {limits}", results.id())).fails(1, "not measured");
    }
}

#[test]
fn a_case_that_is_skipped_everywhere_is_left_out_of_gates_and_one_skipped_under_a_profile_is_not() {
    let sandbox = Sandbox::with_program();
    let cases = r#"{"name": "a", "real_time": 1, "time_unit": "s"}, {"name": "b", "skipped": true}, {"name": "c", "real_time": 1, "time_unit": "s", "skipped": %s}"#;
    let command = format!(
        r#"printf '{{"benchmarks": [{cases}]}}' $(./app cost | sed 's/.* 100/false/; s/cost.*/true/')"#
    );
    let lines = format!("command = '''{command}'''\nread = 'google-benchmark'");
    sandbox.describe(
        "profiles = 'ssp-all'\n[profile.other]\ncflags = '-DCOST=1'",
        "make",
        &[("suite", &lines)],
    );
    let results = sandbox.measure("--max-overhead 1 --max-mean-overhead 1");
    assert_eq!(results.of("ssp-all")[1]["status"], "skipped");
    sandbox
        .run("run spec.toml --profiles other --max-overhead 1")
        .fails(1, "unlike under its baseline, c was skipped");
}

#[test]
fn the_real_compressors_are_read() {
    let sandbox = Sandbox::with_program();
    let tools = ["zstd", "lz4"].into_iter().filter(|tool| has(tool));
    let lines: Vec<_> = tools
        .map(|tool| {
            (tool, format!("command = './app; {tool} -b1 -e2 -i0 main.c'\nread = '{tool}'"))
        })
        .collect();
    if !lines.is_empty() {
        sandbox.describe(
            "profiles = 'none'\ncontrol = false",
            "make",
            &lines.iter().map(|(name, lines)| (*name, &**lines)).collect::<Vec<_>>(),
        );
        let figures = figures(&sandbox.measure(""));
        assert!(
            figures.len() == 4 * lines.len() && figures[3].contains("|2|decompress"),
            "{figures:?}"
        );
    }
}

#[test]
fn a_benchmark_that_mostly_runs_other_code_says_so() {
    let sandbox = Sandbox::with_program();
    let busy = "command = './app; i=0; while [ $i -lt 200000 ]; do i=$((i + 1)); done'";
    sandbox.describe("profiles = 'none'\ncontrol = false", "make", &[("shell", busy)]);
    let warnings = sandbox.measure("").warnings();
    assert!(
        warnings.contains("`shell` spends about") && warnings.contains("sh). No flag"),
        "{warnings}"
    );
}

#[test]
fn output_must_be_the_baselines_unless_that_is_waived() {
    let sandbox = Sandbox::with_program();
    let benchmarks =
        [("checked", "command = './app'"), ("waived", "command = './app'\ncheck_output = false")];
    sandbox.describe(
        "profiles = 'wrong'\n[profile.wrong]\ncflags = '-DANSWER=1'",
        "make",
        &benchmarks,
    );
    let results = sandbox.measure("");
    results.assert_failed("wrong", "checked", "wrong-output", "differs from the baseline's");
    assert_eq!(results.row("wrong", "waived")["status"], "ok");
    assert!(text(&results.0["findings"][0]["text"]).contains("only 1 of 2"));
}

#[test]
fn a_run_has_its_input_and_its_cores_and_leaves_nothing_behind() {
    let sandbox = Sandbox::with_program();
    let here = sandbox.path("").display().to_string();
    let stubborn = format!(
        "command = \"\"\"./app; trap '' TERM; sleep 600 & echo $! >> {here}/left; setsid sleep 600 & echo $! >> {here}/left\"\"\""
    );
    let benchmarks = [
        ("stubborn", &*stubborn),
        (
            "input",
            "setup = 'echo 7 > seven'\nstdin = 'seven'\ncpus = 1\nprepare = 'touch fresh'\ncommand = './app; rm fresh && test $(cat) = 7 -a $(nproc) = 1'",
        ),
        (
            "memory",
            "command = './app; head -c 30000000 /dev/zero | tail -n 1 > /dev/null'\nmetric = 'memory'",
        ),
    ];
    sandbox.describe(TOP, "make", &benchmarks);
    let results = sandbox.measure("");
    results.assert_all("ssp-all", "status", "ok");
    assert!(
        sandbox.read("left").lines().all(|id| !std::path::Path::new("/proc").join(id).exists())
    );
    let memory = results.row("ssp-all", "memory");
    assert!(
        memory["unit"] == "bytes" && (30e6..70e6).contains(&memory["value"].as_f64().unwrap()),
        "{memory:#}"
    );
}
