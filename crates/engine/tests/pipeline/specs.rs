//! A bad spec is refused with its line and the way out; an untidy one means what a clean one does.

use crate::{json, rig};
use coalmine_engine::executor::fake::Fake;
use coalmine_engine::jobs::JobKind;
use coalmine_engine::sweep::plan;
use coalmine_engine::testing::Rig;
use coalmine_engine::{Cancel, Error, Result, blocking};
use model::input::document::{Document, Syntax};
use model::sweep::Sweep;
use model::sweep::spec::Spec;
use serde_json::Value;
use std::path::Path;

const SPECS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../fixtures/specs");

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
    ("circle.toml", 3, "circle"),
    ("level-in-cflags.toml", 3, "opt = \"O3\""),
    ("open-quote.toml", 3, "quote is not closed"),
    ("gap-too-wide.toml", 2, "needs gap < n"),
    ("code-in-parameter.toml", 3, "takes whole numbers"),
];

async fn plan_file(rig: &Rig, name: &str) -> Result<Sweep> {
    let text = model::input::text(name, &std::fs::read(Path::new(SPECS).join(name)).unwrap())?;
    plan_text(rig, name, &text).await
}

async fn plan_text(rig: &Rig, name: &str, text: &str) -> Result<Sweep> {
    let document = Document::parse(name, text, Syntax::of(text))?;
    let spec = Spec::read(&document)?;
    let base = rig.folder.path().to_owned();
    match blocking(move || plan::prepare(spec, &base, &Cancel::default())).await {
        Err(Error::Input(error)) => Err(document.locate(error).into()),
        planned => planned,
    }
}

#[tokio::test]
async fn a_bad_spec_is_refused_with_its_line() {
    // The one more is missing-generator.toml. Only the CLI reads a generator's file, and it tests that.
    assert_eq!(Path::new(SPECS).join("bad").read_dir().unwrap().count(), BAD_SPECS.len() + 1);
    let rig = rig(Fake::planting("ssp-all", 0.0)).await;
    for (file, line, words) in BAD_SPECS {
        let Err(Error::Input(error)) = plan_file(&rig, &format!("bad/{file}")).await else {
            panic!("{file} was not refused as bad input")
        };
        let said = error.to_string();
        assert!(
            said.starts_with(&format!("bad/{file}:{line}: ")) && said.contains(words),
            "{said}"
        );
    }
}

/// `PROGRAM` in the spec stands for the folder of a program that exists.
async fn assert_refused(rig: &Rig, spec: &str, words: &str) {
    let spec = spec.replace("PROGRAM", &format!("{SPECS}/../program"));
    let Err(Error::Input(error)) = plan_text(rig, "spec.toml", &spec).await else {
        panic!("it was not refused as bad input:\n{spec}")
    };
    assert!(error.to_string().contains(words), "{error}");
}

#[tokio::test]
async fn a_bad_program_is_refused_with_its_line() {
    let rig = rig(Fake::planting("ssp-all", 0.0)).await;
    let head = "compilers = 'gcc'\n[program]\nsource = 'PROGRAM'\nbuild = 'make'\n[[program.benchmark]]\nname = 'one'";
    for (lines, words) in [
        ("comand = './app'", "spec.toml:7: unknown key `comand`; did you mean `command`?"),
        ("warmup = 1", "`command` is missing"),
        ("command = 'x'\nread = 'opensl'", "did you mean `openssl`?"),
        (
            "command = 'x'\nread = { regex = 'a+', unit = 's', direction = 'lower' }",
            "captures no figure",
        ),
        (
            "command = 'x'\nread = { regex = '(a', unit = 's', direction = 'lower' }",
            "unclosed group",
        ),
        ("command = 'x'\ncpus = 1000", "spec.toml:8: only"),
        ("command = 'x'\n[program.files]\n'../out' = ''", "not inside the source"),
        (
            "command = 'x'\n[[program.benchmark]]\nname = 'one'\ncommand = 'y'",
            "two benchmarks are named",
        ),
    ] {
        assert_refused(&rig, &format!("{head}\n{lines}"), words).await;
    }
    assert_refused(&rig, &format!("generator = 'leaf'\n{head}\ncommand = 'x'"), "keep one").await;
}

/// One table of a suite, with one benchmark.
fn program(name: &str, keys: &str) -> String {
    format!(
        "[[program]]\nname = '{name}'\n{keys}\nbuild = 'make'\n[[program.benchmark]]\nname = 'b'\ncommand = 'x'\n"
    )
}

#[tokio::test]
async fn a_bad_suite_is_refused_with_its_line() {
    let rig = rig(Fake::planting("ssp-all", 0.0)).await;
    let sound = format!("compilers = 'gcc'\n{}", program("one", "source = 'PROGRAM'"));
    for (name, keys, words) in [
        ("one", "source = 'PROGRAM'", "two programs are named `one`"),
        ("two", "source = 'PROGRAM'\nseconds = 5", "move this to the top"),
        ("two", "source = 'PROGRAM/nowhere'", "spec.toml:11"),
        ("two", "source = 'deb:-oops'", "deb:NAME"),
        ("two", "source = 'PROGRAM'\nsha256 = 'abc'", "64 digits"),
        ("two", &format!("source = 'PROGRAM'\nsha256 = '{}'", "a".repeat(64)), "is for an archive"),
    ] {
        assert_refused(&rig, &format!("{sound}{}", program(name, keys)), words).await;
    }
    let keyed = r"read = { regex = '(?<program>cost) (\d+)', unit = 'ms', direction = 'lower' }";
    assert_refused(&rig, &format!("{sound}{keyed}"), "holds the program's name").await;
}

async fn rows_of_file(rig: &Rig, name: &str) -> Value {
    let sweep = plan_file(rig, &format!("untidy/{name}")).await.unwrap();
    let (job, claim) = rig.engine.start(&sweep.new_job()).await.unwrap();
    rig.run(&job, claim).await;
    json(&rig.engine.results(&job.id).await.unwrap()).await
}

#[tokio::test]
async fn an_untidy_spec_gives_the_same_sweep_as_a_clean_one() {
    let rig = rig(Fake::planting("ssp-strong", 3.0)).await;
    let clean = rows_of_file(&rig, "clean.toml").await;
    assert_eq!(clean.as_array().unwrap().len(), 6);
    for file in ["bom-crlf.toml", "utf-16.toml", "as-typed.toml", "as-json.json"] {
        assert_eq!(rows_of_file(&rig, file).await, clean, "{file}");
    }
}
