//! Each reader on output in its tool's form.

use super::*;
use model::input::document::{Document, Syntax};
use model::sweep::spec::Spec;

/// Each figure as its keys and its value or failure, or else why there are none.
fn figures(reader: &str, output: &str) -> Vec<String> {
    let spec = format!("[program.benchmark]\nname = 'b'\ncommand = 'c'\nread = {reader}");
    let spec = Spec::read(&Document::parse("spec", &spec, Syntax::Toml).unwrap()).unwrap();
    assert_eq!(serde_json::from_str::<Spec>(&serde_json::to_string(&spec).unwrap()).unwrap(), spec);
    assert_eq!(
        Spec::read(&Document::parse("spec", &spec.to_toml(), Syntax::Toml).unwrap()).unwrap(),
        spec
    );
    match read(&spec.program.0[0].benchmark[0], Usage::default(), [output, ""]) {
        Ok(readings) => readings.into_iter().map(line).collect(),
        Err(why) => vec![why.to_string()],
    }
}

fn line(reading: Reading) -> String {
    let keys =
        reading.params.values().skip(1).map(ToString::to_string).collect::<Vec<_>>().join("|");
    match reading.value {
        Ok(value) => format!("{keys}: {} {}", value as f32, reading.quantity.unit),
        Err(failure) => format!("{keys}: {} ({})", failure.status, failure.detail),
    }
}

fn described_reader(keys: &str) -> String {
    format!("{{ {keys}, unit = 's', direction = 'lower' }}")
}

#[test]
fn openssls_lines_are_told_apart_by_their_shapes_and_curves_of_one_size_by_their_places() {
    let output = "+F5:3:256:11.0:0.1\n+F5:16:256:2.0:0.5\n+F5:4:384:3.0:0.3\n+F6:0:253:Ed25519:12.0:5.0\n\
        +F7:0:256:CurveSM2:7.0:8.0\n+F8:0:2048:19.0:0.05\n+F9:1:4.0:5.0:6.0\n+F10:2:1.0:2.0:3.0";
    let expected = "ecdh256 #3|exchange: 11,ecdh256 #16|exchange: 2,ecdh384|exchange: 3,Ed25519|sign: 12,\
        Ed25519|verify: 5,CurveSM2|sign: 7,CurveSM2|verify: 8,ffdh2048|exchange: 19,kem #1|keygen: 4,\
        kem #1|encaps: 5,kem #1|decaps: 6,signature #2|keygen: 1,signature #2|sign: 2,signature #2|verify: 3";
    assert_eq!(figures("'openssl'", output).join(",").replace(" op/s", ""), expected);
    assert_eq!(figures("'openssl'", "+F7:0:2048:19.0:0.05"), ["ffdh2048|exchange: 19 op/s"]);
}

#[test]
fn a_google_case_that_is_skipped_or_fails_does_so_alone() {
    let output = r#"[log] start
{"benchmarks": [{"name": "NaN", "real_time": 2, "time_unit": "us", "rate": NaN, "low": -Infinity},
  {"name": "b", "skipped": true, "skip_message": "no AVX", "real_time": 0, "time_unit": "ns"},
  {"name": "c", "error_occurred": true, "error_message": "no file"}, {"name": "d", "real_time": NaN, "time_unit": "s"}]}"#;
    let expected = [
        "NaN: 2000 ns",
        "b: skipped (b was skipped: no AVX)",
        "c: wrong-output (c failed: no file)",
        "d: wrong-output (d has no time)",
    ];
    assert_eq!(figures("'google-benchmark'", output), expected);
}

#[test]
fn damaged_output_gives_figures_that_are_measurements_or_else_a_reason() {
    let samples = [
        ("'openssl'", "+H:16:64\n+F:1:md5:5.0:6.0\n+F5:3:256:11.0:0.1\n+F6:0:253:Ed25519:12.0:5.0"),
        (
            "'bssl'",
            r#"[{"description": "a", "numCalls": 5, "microseconds": 9, "bytesPerCall": 16}]"#,
        ),
        (
            "'ab'",
            "Complete requests: 9\nFailed requests: 0\nRequests per second: 50.5 [#/sec] (mean)",
        ),
        ("'zstd'", "\r |-in :  43 ->  52 (x0.827),  38.9 MB/s,  175.7 MB/s\r 1#\n"),
        (
            "'google-benchmark'",
            r#"{"benchmarks": [{"name": "a", "real_time": 2, "time_unit": "us", "x": NaN}]}"#,
        ),
        (
            "'pyperf'",
            r#"{"benchmarks": [{"metadata": {"name": "a"}, "runs": [{"values": [1e-6]}]}]}"#,
        ),
        (
            "'catch2'",
            r#"<?xml version="1.0"?><Catch2TestRun><TestCase name="a"><BenchmarkResults name="b"><mean value="1.5"/></BenchmarkResults></TestCase></Catch2TestRun>"#,
        ),
        (
            "'nanobench'",
            "{\n \"results\": [{\"title\": \"t\", \"name\": \"x\", \"batch\": 4, \"median(elapsed)\": 2e-8}]\n}",
        ),
        (&described_reader(r"regex = 'took ([0-9.]+)'"), "took 1.5 s"),
        (&described_reader("json = '$.runs[*].time'"), r#"{"runs": [{"time": 1.5}]}"#),
    ];
    let splinters = [
        "",
        "é",
        "0",
        "-",
        "NaN",
        "inf",
        "1e999",
        ":",
        "\"",
        "{",
        "]",
        "<",
        "\r",
        "\n",
        "99999999999999999999",
    ];
    for (reader, sample) in samples {
        let spec = format!("[program.benchmark]\nname = 'b'\ncommand = 'c'\nread = {reader}");
        let program = Spec::read(&Document::parse("spec", &spec, Syntax::Toml).unwrap())
            .unwrap()
            .program
            .0
            .remove(0);
        let benchmark = &program.benchmark[0];
        assert!(
            read(benchmark, Usage::default(), [sample, ""])
                .is_ok_and(|readings| readings[0].value.is_ok()),
            "{reader}"
        );
        for seed in 0..400 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let mut letters: Vec<_> = sample.chars().collect();
            for _ in 0..rng.usize(1..4) {
                let from = rng.usize(..=letters.len());
                let to = letters.len().min(from + rng.usize(..4));
                letters.splice(from..to, splinters[rng.usize(..splinters.len())].chars());
            }
            let output: String = letters.into_iter().collect();
            let readings = read(benchmark, Usage::default(), [&output, ""]).unwrap_or_default();
            for value in readings.into_iter().filter_map(|reading| reading.value.ok()) {
                assert!(value.is_finite() && value > 0.0, "{output}");
            }
        }
    }
}

#[test]
fn pyperf_gives_the_mean_of_the_values_without_the_warm_ups() {
    let one = r#"{"benchmarks": [{"runs": [{"warmups": [[1, 9.0]]}, {"values": [1e-6, 2e-6], "warmups": [[1, 9.0]]},
        {"values": [6e-6]}]}], "metadata": {"name": "timeit", "unit": "second"}, "version": "1.0"}"#;
    assert_eq!(figures("{ tool = 'pyperf', file = 'out.json' }", one), ["timeit: 3000 ns"]);
    let two = r#"{"benchmarks": [{"metadata": {"name": "a", "unit": "byte"}, "runs": [{"values": [4096]}]},
        {"metadata": {"name": "b"}, "runs": []}]}"#;
    assert_eq!(figures("'pyperf'", two), ["a: 4096 bytes", "b: wrong-output (b has no time)"]);
}

#[test]
fn catch2_cases_get_their_tests_names_where_they_need_them() {
    let output = r#"seed 1
<?xml version="1.0" encoding="UTF-8"?>
<Catch2TestRun><TestCase name="sort"><Section name="small">
  <BenchmarkResults name="run"><mean value="12.5" lowerBound="1"/></BenchmarkResults></Section>
  <BenchmarkResults name="a &lt; b"><failed message="threw"/></BenchmarkResults><OverallResult success="false"/></TestCase>
<TestCase name="find"><BenchmarkResults name="run"><mean value="1.5e+03"/></BenchmarkResults><OverallResult success="true"/></TestCase>
<TestCase name="gpu"><Skip>none here</Skip><OverallResult success="true" skips="1"/></TestCase>
<TestCase name="sums"><OverallResult success="false"/></TestCase></Catch2TestRun>"#;
    let expected = [
        "sort: small: run: 12.5 ns",
        "a < b: wrong-output (a < b failed: threw)",
        "find: run: 1500 ns",
        "gpu: skipped (gpu was skipped: none here)",
        "sums: wrong-output (sums failed a check)",
    ];
    assert_eq!(figures("'catch2'", output), expected);
    assert_eq!(
        figures("'catch2'", "All tests passed"),
        ["the output is not XML; add --reporter xml"]
    );
}

#[test]
fn nanobench_gives_the_median_for_one_item_of_a_batch_from_each_report() {
    fn report(title: &str) -> String {
        format!(
            "{{\n \"results\": [{{\"title\": \"{title}\", \"name\": \"x\", \"batch\": 4, \"median(elapsed)\": 2e-8, \"median(instructions)\": nan}}]\n}}"
        )
    }
    assert_eq!(figures("'nanobench'", &format!("| ns/op |\n{}", report("a"))), ["x: 5 ns"]);
    assert_eq!(figures("'nanobench'", &(report("a") + &report("b"))), ["a: x: 5 ns", "b: x: 5 ns"]);
}

#[test]
fn a_compressor_gives_its_last_speeds_for_each_level() {
    let expected = ["1|compress: 50.3 MB/s", "1|decompress: 403.7 MB/s"];
    let zstd = "\r |-in :  43 ->  52 (x0.827),  38.9 MB/s,  175.7 MB/s\r /-in :  43 ->  52 (x0.827),  50.3 MB/s,  403.7 MB/s\r 1#\n";
    let lz4 = "\r /-in :  43 ->  45 (0.956), 20.1 MB/s\r =-in :  43 ->  45 (0.956), 50.3 MB/s ,403.7 MB/s\r 1#\n";
    let quiet = "bench 1.5.4 : input 43 bytes\n-1   52 (0.827)  50.30 MB/s  403.7 MB/s  in\n";
    for (reader, output) in [("'zstd'", zstd), ("'lz4'", lz4), ("'zstd'", quiet)] {
        assert_eq!(figures(reader, output), expected);
    }
    let fast = lz4.replace(" 50.3", "1050.3");
    assert_eq!(figures("'lz4'", &fast)[0], "1|compress: 1050.3 MB/s");
    let two = figures("'zstd'", &format!("{quiet}--5  9 (2.0)  1.0 MB/s  2.0 MB/s  other\n"));
    assert_eq!([&two[0], &two[3]], ["in|1|compress: 50.3 MB/s", "other|-5|decompress: 2 MB/s"]);
}

#[test]
fn a_redrawn_line_gives_its_first_last_or_median_figure_and_may_hold_two() {
    let output = "in 9 out 1\rin 3 out 2\rin 5 out 6\r";
    for (pick, value) in [("first", 9), ("last", 5), ("median", 5)] {
        let reader = described_reader(&format!(r"regex = 'in (\d+)', pick = '{pick}'"));
        assert_eq!(figures(&reader, output), [format!(": {value} s")]);
    }
    assert!(
        figures(&described_reader(r"regex = 'in (\d+)'"), output)[0].contains("choose with `pick`")
    );
    let both = described_reader(
        r"regex = 'in (?<in>\d+) out (?<out>\d+)', values = ['in', 'out'], pick = 'median'",
    );
    assert_eq!(figures(&both, output), ["in: 5 s", "out: 2 s"]);
}

#[test]
fn a_part_of_a_number_is_refused() {
    for (regex, output) in
        [("([0-9.]+) ms", "1,200 ms"), ("t ([0-9.]+)", "t 1,200"), ("([0-9]+)$", "t -100")]
    {
        let lines = figures(&described_reader(&format!("regex = '{regex}'")), output);
        assert!(lines[0].contains("takes only"), "{lines:?}");
    }
    assert_eq!(figures(&described_reader(r"regex = '^run-(\d+),\d+'"), "run-12,345"), [": 12 s"]);
    for regex in ["took ([0-9.]+).*s", "took ([0-9.]+)", "([0-9.]+) s", r"took (\d+)"] {
        let lines = figures(&described_reader(&format!("regex = '{regex}'")), "took 1.15e-02 s");
        assert!(lines[0].contains("of the number 1.15e-02"), "{lines:?}");
    }
    assert_eq!(
        figures(&described_reader(r"regex = 'took (\S+)'"), "took 1.15e-02 s"),
        [": 0.0115 s"]
    );
    assert_eq!(
        figures(&described_reader(r"regex = 'took (\d+)\.\d+'"), "took 7.5 each. 3"),
        [": 7 s"]
    );
}

#[test]
fn a_path_finds_one_figure_or_many_and_each_fails_alone() {
    fn at(keys: &str) -> Vec<String> {
        let output = r#"{"total": "2.5", "runs": [{"id": "a", "t": {"all": [1, 9, 2]}}, {"id": "b", "t": {"all": null}}]}"#;
        figures(&described_reader(keys), output)
    }
    assert_eq!(at("json = 'total'"), [": 2.5 s"]);
    assert_eq!(at("json = '$.runs[0].t.all[*]', pick = 'last'"), [": 2 s"]);
    assert_eq!(
        at("json = 'runs[*].t.all', name = 'id'"),
        ["a: 2 s", "b: wrong-output (b is null, which is no number)"]
    );
    assert_eq!(at("json = 'runs[*].t.all'")[0], "runs/0/t/all: 2 s");
    assert!(at("json = 'totl'")[0].contains("nothing in the output matches totl"));
}

#[test]
fn every_json_value_in_the_output_counts() {
    let lines = "[1] starting\n[info] go\n{\"id\": \"a\", \"t\": 5}\n  {\"id\": \"b\", \"t\": 7}\n";
    assert_eq!(figures(&described_reader("json = 't', name = 'id'"), lines), ["a: 5 s", "b: 7 s"]);
    assert_eq!(figures(&described_reader("json = 't', pick = 'last'"), lines), [": 7 s"]);
    assert!(
        figures(&described_reader("json = 't'"), "{\"runs\": [\n  {\"t\": 5},\n")[0]
            .contains("cannot be read")
    );
}

#[test]
fn cases_of_one_name_stay_apart_and_a_failed_check_fails_the_benchmarks_of_its_test() {
    fn case(ns: u32) -> String {
        format!(r#"<BenchmarkResults name="find"><mean value="{ns}"/></BenchmarkResults>"#)
    }
    fn run(success: bool) -> Vec<String> {
        let test = format!(
            r#"<TestCase name="t">{}{}<OverallResult success="{success}"/></TestCase>"#,
            case(1),
            case(9)
        );
        figures("'catch2'", &format!(r#"<?xml version="1.0"?><Catch>{test}</Catch>"#))
    }
    assert_eq!(run(true), ["t: find #1: 1 ns", "t: find #2: 9 ns"]);
    assert!(run(false).iter().all(|line| line.contains("failed a check")));
}
