//! Bad input is refused with its place and the way out; untidy input means what clean input does.

use crate::support::{Sandbox, fixture};

const BAD_SPECS: &[(&str, usize, &str)] = &[
    ("step-zero.toml", 3, "a step of 0 never reaches 10; use 1 or more"),
    ("reversed.toml", 3, "reversed"),
    ("factor-from-zero.toml", 3, "never grows from 0"),
    ("factor-one.toml", 3, "a factor of 1 does not reach 64"),
    ("billion-points.toml", 3, "limit of 1,000,000 variants"),
    ("too-many-variants.toml", 4, "the limit is 1,000,000"),
    ("largest-integer.toml", 3, "too large; the limit is 67108864"),
    ("past-largest-integer.toml", 3, "too large"),
    ("frame-too-large.toml", 4, "is 76.3 MiB, and the limit is 64 MiB"),
    ("misspelt-key.toml", 2, "did you mean `profiles`?"),
    ("misspelt-key.json", 4, "did you mean `step`?"),
    ("misspelt-generator.toml", 2, "did you mean `fill`?"),
    ("misspelt-parameter.toml", 4, "did you mean `type`?"),
    ("misspelt-value.toml", 3, "did you mean `char`?"),
    ("misspelt-profile.toml", 4, "did you mean `ssp-strong`?"),
    ("repeated-key.json", 3, "given twice"),
    ("unclosed.json", 3, "not valid JSON"),
    ("unquoted.toml", 2, "not valid TOML"),
    ("empty.toml", 1, "nothing to measure"),
    ("latin-1.toml", 2, "save the file as UTF-8"),
    ("seed-too-large.toml", 2, "2^53"),
    ("missing-compiler.toml", 2, "`gcc-999` was not found"),
    ("missing-generator.toml", 2, "nowhere.c"),
    ("circle.toml", 3, "circle"),
    ("level-in-cflags.toml", 3, "opt = \"O3\""),
    ("open-quote.toml", 3, "quote is not closed"),
    ("gap-too-wide.toml", 2, "needs gap < n"),
    ("code-in-parameter.toml", 3, "takes whole numbers"),
];

#[test]
fn a_bad_spec_is_refused_with_its_line_and_nothing_is_stored() {
    assert_eq!(fixture("specs/bad").read_dir().unwrap().count(), BAD_SPECS.len());
    let sandbox = Sandbox::new();
    for (file, line, words) in BAD_SPECS {
        let ran = sandbox.run(&format!("run fixtures/specs/bad/{file}"));
        ran.fails(2, &format!("fixtures/specs/bad/{file}:{line}: "));
        ran.fails(2, words);
        assert_eq!(ran.out, "");
    }
    assert!(!sandbox.path("test.db").exists());
    assert_eq!(sandbox.scratch_folders(), 0);
}

#[test]
fn a_spec_past_the_size_limit_is_refused_without_being_read_to_its_end() {
    Sandbox::new().run("run /dev/zero").fails(2, "larger than the limit of 1 MiB");
}

#[test]
fn a_mistake_in_a_template_names_the_generators_own_line() {
    let sandbox = Sandbox::new();
    let run = |file: &str| {
        sandbox.run(&format!("run --generator fixtures/generators/{file} --param n=4"))
    };
    run("misspelt-name.c").fails(2, "misspelt-name.c:3: `m` has no value");
    run("open-brace.c").fails(2, "open-brace.c:2: syntax error");
}

#[test]
fn bad_flags_are_refused_with_the_way_out() {
    let sandbox = Sandbox::new();
    for (arguments, words) in [
        ("run overveiw", "did you mean `overview`?"),
        ("run lost.toml", "cannot read lost.toml"),
        ("run fixtures/generators/minimal.c", "pass it as --generator"),
        ("run --generator leaf --param n", "has no `=`"),
        ("run --generator leaf --param n=", "the list is empty"),
        ("run --generator leaf --param n=1 --param n=2", "given twice"),
        ("run --generator leaf --param n=1..x", "whole number"),
        ("run --generator leaf --opt O7", "unknown optimisation level"),
        ("run --generator leaf --effort quik", "did you mean `quick`?"),
        ("run --generator leaf --seed -1", "2^53"),
        ("run --generator leaf --compilers true", "not a working GCC or Clang"),
        ("show nothing", "there is no sweep or job `nothing`"),
        ("chart nothing -o chart.gif", ".svg or .png"),
    ] {
        sandbox.run(arguments).fails(2, words);
    }
}

#[test]
fn an_untidy_spec_gives_the_same_sweep_as_a_clean_one() {
    let sandbox = Sandbox::new();
    let variants = |file: &str| -> Vec<String> {
        let results = sandbox.sweep(&format!("fixtures/specs/untidy/{file}"));
        let fields = [
            "id",
            "params",
            "compiler",
            "opt",
            "profile",
            "status",
            "flags",
            "frame_bytes",
            "canary",
        ];
        results
            .rows()
            .iter()
            .map(|row| fields.map(|field| row[field].to_string()).join(" "))
            .collect()
    };
    let clean = variants("clean.toml");
    assert_eq!(clean.len(), 6);
    for file in ["bom-crlf.toml", "utf-16.toml", "as-typed.toml", "as-json.json"] {
        assert_eq!(variants(file), clean, "{file}");
    }
}

#[test]
fn a_range_that_ends_at_the_largest_integer_finishes() {
    let sandbox = Sandbox::new();
    sandbox.write("any.c", "void ${subject}(void) { long n = ${n}; KEEP(n); }");
    let results = sandbox.sweep(
        "--generator any.c --param n=9223372036854775805..9223372036854775807:2 --compilers gcc",
    );
    assert_eq!(results.of("none")[1]["params"]["n"], i64::MAX);
    results.assert_all("none", "status", "ok");
}
