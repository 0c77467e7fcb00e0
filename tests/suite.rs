//! Suites, and sources that are archives or Debian packages.

use crate::browser::Browser;
use crate::daemon::Daemon;
use crate::program::COST;
use crate::support::{Ran, Results, Sandbox, eventually, has, text};
use serde_json::{Value, json};
use std::io::{BufRead, BufReader, Write};

const TOP: &str = "effort = 'quick'\nmax_passes = 4\ncompilers = 'gcc'\nseconds = 1";
const COSTLY: &str = "profiles = 'costly'\n[profile.costly]\ncflags = '-DCOST=121'";
/// A benchmark that no profile changes.
const STEADY: &str = "command = './app quiet; echo cost 500'\nread = { regex = 'cost (\\d+)', unit = 'ms', direction = 'lower' }";

/// One table of a suite. `keys` say where its source is, and may give another build.
fn program(name: &str, keys: &str, benchmarks: &[&str]) -> String {
    let build = if keys.contains("build =") { "" } else { "build = 'make'" };
    let mut tables = String::new();
    for (index, lines) in benchmarks.iter().enumerate() {
        tables += &format!("[[program.benchmark]]\nname = 'b{index}'\n{lines}\n");
    }
    format!("[[program]]\nname = '{name}'\n{keys}\n{build}\n{tables}")
}

fn describe(sandbox: &Sandbox, top: &str, programs: &[String]) {
    sandbox.write("spec.toml", format!("{TOP}\n{top}\n{}", programs.concat()));
}

/// Packs the program into `app.tar.gz`, and gives its checksum.
fn pack(sandbox: &Sandbox) -> String {
    sandbox.sh("tar czf app.tar.gz source && sha256sum app.tar.gz").ok()[..64].to_owned()
}

fn curve<'a>(results: &'a Results, profile: &str) -> &'a Value {
    results.0["curves"].as_array().unwrap().iter().find(|one| one["profile"] == profile).unwrap()
}

fn percent(pct: &Value) -> Option<f64> {
    Some((pct["value"].as_f64()? * 100.0).round() / 100.0)
}

fn archive(sha256: &str) -> String {
    format!("source = 'app.tar.gz'\nsha256 = '{sha256}'")
}

#[test]
fn each_program_weighs_the_same_and_one_that_cannot_be_fetched_or_built_fails_alone() {
    let sandbox = Sandbox::with_program();
    let sha256 = pack(&sandbox);
    let programs = [
        program("<b>costly", &archive(&sha256), &[COST]),
        program("tampered", &archive(&"0".repeat(64)), &[COST]),
        program("steady", "source = 'source'", &[STEADY, STEADY, STEADY]),
        program("broken", "source = 'source'\nbuild = 'echo no such rule; false'", &[COST]),
    ];
    describe(&sandbox, COSTLY, &programs);
    let results = sandbox.measure("");
    let id = results.id();
    let costly = curve(&results, "costly");
    assert_eq!(
        costly["programs"]
            .as_array()
            .unwrap()
            .iter()
            .map(|cell| json!([cell["name"], cell["status"], percent(&cell["pct"])]))
            .collect::<Value>(),
        json!([
            ["<b>costly", "ok", 21.0],
            ["tampered", "build-failed", null],
            ["steady", "ok", 0.0],
            ["broken", "build-failed", null]
        ])
    );
    assert_eq!(percent(&costly["mean_pct"]), Some(10.0));
    assert_eq!(results.0["sweep"]["sources"][0]["sha256"], sha256);
    assert!(
        text(&results.of("costly")[1]["detail"]).contains(&format!("has the checksum {sha256}"))
    );

    let shown = sandbox.run(&format!("show {id}")).ok();
    for words in [
        "geometric mean of 2 programs",
        "baseline: tampered and broken",
        "█+21",
        "(0.0)",
        "95% intervals",
        "no such rule",
    ] {
        assert!(shown.contains(words), "{words}: {shown}");
    }
    sandbox.run(&format!("show {id} --max-mean-overhead 20")).fails(1, "not judged");
    sandbox.run(&format!("show {id} --max-overhead steady=1")).ok();
    let report = sandbox.run(&format!("report {id} -o /dev/stdout")).ok();
    assert!(
        report.matches("<svg").count() == 1
            && report.contains(&sha256)
            && !report.contains("<b>costly")
    );

    sandbox.run(&format!("why {id} main")).fails(2, "--program <b>costly");
    assert!(
        sandbox
            .run(&format!("why {id} main --program steady --profile costly"))
            .ok()
            .contains("main")
    );
    let files = sandbox.run(&format!("export {id} --binaries out --profiles costly")).ok();
    assert_eq!(files, "out/<b>costly/gcc-costly/app\nout/steady/gcc-costly/app\n");
    let line = format!("coalmine export {id} --archive a && coalmine import a --db b.db");
    sandbox.sh(&line).ok();
    assert_eq!(
        sandbox.run(&format!("show {id} --db b.db --format json")).json()["curves"],
        results.0["curves"]
    );

    if Browser::is_installed() {
        let daemon = Daemon::start(&sandbox, "--allow-code");
        let browser = Browser::start(&daemon, 1200);
        browser.open(&format!("/sweeps/{id}"));
        browser.until("/<b>costly[^]*[+]21/.test($('#program svg').textContent) && /steady/.test($('#program table').textContent)");
        browser.click("#again");
        browser.until(
            "/tampered, steady/.test($('#suite')?.textContent) && !$('[aria-invalid=true]')",
        );
    }
}

fn logged_build(log: &str, name: &str, wait: &str) -> String {
    format!("source = 'source'\nbuild = 'echo {name} >> {log}; {wait} make'")
}

#[test]
fn a_stopped_suite_resumes_without_building_again() {
    let sandbox = Sandbox::with_program();
    let [log, gate] = ["log", "gate"].map(|name| sandbox.path(name).display().to_string());
    let programs = [
        program("first", &logged_build(&log, "first", ""), &[COST]),
        program(
            "second",
            &logged_build(&log, "second", &format!("while test -e {gate}; do sleep 0.1; done;")),
            &[COST],
        ),
    ];
    describe(&sandbox, COSTLY, &programs);
    sandbox.sh("touch gate log").ok();
    let mut run = sandbox.spawn("run", "run spec.toml");
    eventually("the second is being built", || {
        sandbox.read("log").contains("second").then_some(())
    });
    run.signal(libc::SIGTERM);
    assert_eq!(run.wait(), Some(1));
    sandbox.sh("rm gate").ok();
    let id = text(&sandbox.jobs()[0]["id"]).to_owned();
    let results = Results(sandbox.run(&format!("resume {id} --format json")).json());
    assert_eq!(percent(&curve(&results, "costly")["mean_pct"]), Some(21.0));
    assert_eq!(sandbox.read("log").matches("first").count(), 2);
}

#[test]
fn a_split_takes_the_mean_of_the_programs_that_work() {
    let sandbox = Sandbox::with_program();
    let programs = [
        program("costly", "source = 'source'", &[COST]),
        program("steady", "source = 'source'", &[STEADY]),
        program("broken", "source = 'source'\nbuild = 'false'", &[COST]),
    ];
    describe(&sandbox, "control = false\n[profile.both]\ncflags = '-DCOST=121 -DIDLE'", &programs);
    let split = sandbox.run("split spec.toml --profile both --budget 5 --format json").json();
    let panel = &split["panels"][0];
    assert_eq!(percent(&panel["members"][0]["alone"]["pct"]), Some(10.0), "{split:#}");
    assert_eq!(panel["choice"]["cflags"], "-DIDLE");
    assert!(text(&split["headline"]).contains("broken"), "{split:#}");
}

fn run_download(sandbox: &Sandbox, url: &str, sha256: &str) -> Ran {
    let one = program("", &format!("source = '{url}'\n{sha256}"), &[COST]);
    describe(sandbox, COSTLY, &[one.replace("[[program]]\nname = ''", "[program]")]);
    sandbox.sh("no_proxy=127.0.0.1 coalmine run spec.toml --format json")
}

#[test]
fn an_archive_is_downloaded_once_and_must_have_its_checksum() {
    if !has("curl") {
        return;
    }
    let sandbox = Sandbox::with_program();
    let sha256 = pack(&sandbox);
    let bytes = std::fs::read(sandbox.path("app.tar.gz")).unwrap();
    let server = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/app.tar.gz", server.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut client in server.incoming().flatten().take(2) {
            BufReader::new(&client).lines().map_while(Result::ok).find(String::is_empty);
            write!(client, "HTTP/1.0 200 OK\r\n\r\n")
                .and_then(|()| client.write_all(&bytes))
                .unwrap();
        }
    });
    run_download(&sandbox, &url, "").fails(2, "needs its checksum");
    run_download(&sandbox, &url, &format!("sha256 = '{}'", "f".repeat(64)))
        .fails(1, &format!("has the checksum {sha256}"));
    for _ in 0..2 {
        let results =
            run_download(&sandbox, &url, &format!("sha256 = '{}'", sha256.to_uppercase())).json();
        assert_eq!(results["sweep"]["sources"][0]["sha256"], sha256);
    }
}

fn run_with_own_apt(sandbox: &Sandbox, flags: &str) -> Results {
    let line = format!("APT_CONFIG=$PWD/apt.conf coalmine run spec.toml --format json {flags}");
    Results(sandbox.sh(&line).json())
}

#[test]
fn a_debian_package_is_fetched_through_the_hosts_own_archives_and_kept() {
    if !has("dpkg-source") || !has("apt-get") {
        return;
    }
    let sandbox = Sandbox::with_program();
    sandbox.write(
        "publish",
        r#"set -e
        mkdir -p source/debian/source archive parts
        echo '3.0 (native)' > source/debian/source/format
        printf 'Source: app\nMaintainer: coalmine <root@localhost>\n\nPackage: app\nArchitecture: any\n' > source/debian/control
        printf 'app (1.2) stable; urgency=low\n\n  * First.\n\n -- coalmine <root@localhost>  Mon, 01 Jan 2024 00:00:00 +0000\n' > source/debian/changelog
        (cd archive && dpkg-source --build ../source && dpkg-scansources . > Sources) >&2
        echo "deb [trusted=yes] file:$PWD/archive ./" > parts/own.list
        printf 'Dir::Etc::SourceList "/dev/null";\nDir::Etc::SourceParts "%s/parts";\n' "$PWD" > apt.conf
        sha256sum archive/app_1.2.dsc"#,
    );
    let sha256 = sandbox.sh("sh publish").ok()[..64].to_owned();
    let programs = [
        program("app", "source = 'deb:app'", &[COST]),
        program("gone", "source = 'deb:app=9'", &[COST]),
    ];
    describe(&sandbox, COSTLY, &programs);
    let results = run_with_own_apt(&sandbox, "");
    let source = &results.0["sweep"]["sources"][0];
    assert_eq!(
        json!([source["source"], source["version"], source["sha256"]]),
        json!(["deb:app", "1.2", sha256])
    );
    assert!(results.warnings().contains("fetching deb:app=9"), "{}", results.warnings());
    sandbox.sh("rm -r archive").ok();
    let again = run_with_own_apt(&sandbox, "--programs app");
    assert_eq!(again.0["sweep"]["sources"], json!([source]));
    assert_eq!(percent(&curve(&again, "costly")["mean_pct"]), Some(21.0));
}
