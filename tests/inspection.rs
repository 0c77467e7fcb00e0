//! Inspection is held to two independent references: objdump, and a stack that is really painted.

use crate::support::{Results, Sandbox, compilers, has, items, text, whole};
use model::subject::generator::Generator;
use serde_json::Value;

/// Compiles a row's point again with the command that the sweep recorded, into `unit.o`.
pub fn rebuild(sandbox: &Sandbox, results: &Results, row: &Value) {
    let sweep = &results.0["sweep"];
    let generator = Generator::parse("generator.c", text(&sweep["generator_source"])).unwrap();
    let source = lab::harness::unit::Source::render(
        &generator,
        0,
        &serde_json::from_value(row["params"].clone()).unwrap(),
    );
    sandbox.write("unit.c", lab::harness::unit::text(&[&source.unwrap()]));
    let keys = ["compiler", "opt", "profile", "baseline"];
    let build =
        items(&sweep["builds"]).iter().find(|build| keys.iter().all(|key| build[key] == row[key]));
    sandbox.sh(text(&build.unwrap()["compile"])).ok();
}

pub fn disassemble(sandbox: &Sandbox, section: &str) -> String {
    sandbox.sh(&format!("objdump -dr --no-show-raw-insn -j {section} unit.o")).ok()
}

/// How deep the subject in `unit.o` wrote, and how many pages it touched.
fn paint(sandbox: &Sandbox, row: &Value) -> (i64, i64) {
    let abi = if text(&row["flags"]).contains("-m32") { "-m32" } else { "-m64" };
    let link = format!(
        "gcc {abi} -no-pie -DSUBJECT=subject_0 -DARGUMENT={} fixtures/paint.c unit.o -o paint",
        row["params"]["n"]
    );
    let painted = sandbox.sh(&format!("{link} && ./paint")).ok();
    let (depth, pages) = painted.trim().split_once(' ').unwrap();
    (depth.parse().unwrap(), pages.parse().unwrap())
}

fn each_rebuilt(arguments: &str, profiles: &str, check: impl Fn(&Sandbox, &Value)) {
    let sandbox = Sandbox::new();
    let narrow = if has("gcc-multilib") {
        format!(",m32+{}", profiles.split(',').next().unwrap())
    } else {
        String::new()
    };
    sandbox.write("spec.toml", "control = false");
    let results = sandbox.sweep(&format!(
        "spec.toml {arguments} --opt O0,O2 --profiles {profiles}{narrow} --compilers {}",
        compilers()
    ));
    for row in results.rows() {
        assert_eq!(row["status"], "ok", "{row:#}");
        rebuild(&sandbox, &results, row);
        check(&sandbox, row);
    }
}

/// A frame holds all that is written, and beyond that only padding that aligns the stack.
fn assert_frame_is_as_painted(sandbox: &Sandbox, row: &Value, most_padding: i64) {
    let padding = whole(&row["frame_bytes"]) - paint(sandbox, row).0;
    assert!((0..=most_padding).contains(&padding), "{padding} bytes more than painted: {row:#}");
}

#[test]
fn frames_canaries_and_sizes_agree_with_objdump_and_a_painted_stack() {
    each_rebuilt(
        "--generator fill --param n=3,25,1500,30000",
        "ssp-strong+clash",
        |sandbox, row| {
            assert_frame_is_as_painted(sandbox, row, 32);
            let listing = disassemble(sandbox, ".text");
            assert_eq!(
                row["canary"],
                listing.contains("%fs:0x28") || listing.contains("%gs:0x14"),
                "{row:#}"
            );
            let size = sandbox
                .sh("objdump -t unit.o | awk '$NF == \"subject_0\" { print $(NF - 1) }'")
                .ok();
            assert_eq!(row["code_bytes"], i64::from_str_radix(size.trim(), 16).unwrap());
        },
    );
}

#[test]
fn a_frame_that_is_sized_at_run_time_agrees_with_a_painted_stack() {
    each_rebuilt(
        "--generator fixtures/generators/filled-alloca.c --param n=10,50000",
        "clash",
        |sandbox, row| {
            assert_frame_is_as_painted(sandbox, row, 48);
        },
    );
}

#[test]
fn probes_agree_with_the_pages_that_are_touched() {
    for generator in ["leaf --param type=char", "alloca"] {
        each_rebuilt(
            &format!("--generator {generator} --param n=9000,1000000"),
            "clash",
            |sandbox, row| {
                // The store and the return address touch the top page. Below it only probes do.
                let probes = whole(&row["probes"]);
                let pages = paint(sandbox, row).1;
                if text(&row["profile"]).ends_with("clash") {
                    assert!(
                        probes >= 2 && (probes - (pages - 1)).abs() <= 1,
                        "{pages} pages: {row:#}"
                    );
                } else {
                    assert_eq!((probes, pages), (0, 1), "{row:#}");
                }
            },
        );
    }
}

#[test]
fn keep_adds_no_work_that_grows_with_the_object() {
    let sandbox = Sandbox::new();
    let arguments = "--generator fixtures/generators/untouched.c --param n=16..1048576:x16 --param shape=array,struct";
    for row in sandbox
        .sweep(&format!("{arguments} --opt O0,O2 --profiles none --compilers {}", compilers()))
        .of("none")
    {
        let n = whole(&row["params"]["n"]);
        let frame = row["frame_bytes"].as_i64().unwrap_or_default();
        assert!(
            (n..n + 64).contains(&frame)
                && whole(&row["code_bytes"]) < 48
                && row["detail"].is_null(),
            "{row:#}"
        );
    }
}
