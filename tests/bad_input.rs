//! Bad input is refused with its place and the way out.

use crate::support::Sandbox;

/// One fault for each step of reading a spec. The engine's tests have all the others.
#[test]
fn a_bad_spec_or_generator_is_refused_with_its_line_and_nothing_is_stored() {
    let sandbox = Sandbox::new();
    for (flag, file, line, words) in [
        ("", "specs/bad/latin-1.toml", 2, "save the file as UTF-8"),
        ("", "specs/bad/unclosed.json", 3, "not valid JSON"),
        ("", "specs/bad/misspelt-key.toml", 2, "did you mean `profiles`?"),
        ("", "specs/bad/missing-generator.toml", 2, "nowhere.c"),
        ("", "specs/bad/missing-compiler.toml", 2, "`gcc-999` was not found"),
        ("--param n=4 --generator", "generators/misspelt-name.c", 3, "`m` has no value"),
        ("--param n=4 --generator", "generators/open-brace.c", 2, "syntax error"),
    ] {
        let ran = sandbox.run(&format!("run {flag} fixtures/{file}"));
        ran.fails(2, &format!("fixtures/{file}:{line}: "));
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
fn bad_flags_are_refused_with_the_way_out() {
    let sandbox = Sandbox::with_program();
    sandbox.sh("mkdir huge && truncate -s 3G huge/file").ok();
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
        ("run lua", "--source DIR"),
        ("run lua --source nowhere", "there is no folder"),
        ("run lua --source huge", "past the limit"),
        ("run lua --source source --benchmarks string", "did you mean `strings`?"),
        ("run fill --source source", "for a program"),
        ("run fill --opt own", "only a program"),
        ("run suite --programs lau", "did you mean `lua`?"),
        ("run suite --source source", "this is a suite"),
        ("show nothing", "there is no sweep or job `nothing`"),
        ("chart nothing -o chart.gif", ".svg or .png"),
    ] {
        sandbox.run(arguments).fails(2, words);
    }
    assert!(sandbox.jobs().is_empty());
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
