//! Copies are private, sources are unpacked with care, and no secret is stored or exported.

use crate::program::COST;
use crate::slurm::Cluster;
use crate::support::{Results, Sandbox, eventually, has, text};
use serde_json::json;
use sqlx::{Connection, SqliteConnection};
use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::PermissionsExt;

const QUICK: &str = "--compilers gcc --effort quick --seconds 1 --format json";
const READ: &str = r#"--read '{ regex = "cost ([0-9]+)", unit = "ms", direction = "lower" }'"#;
const COSTLY: &str =
    "profiles = 'costly'\ncontrol = false\n[profile.costly]\ncflags = '-DCOST=121'";

/// All that can be exported of a sweep by a user whose home is the sandbox.
fn exports(sandbox: &Sandbox, id: &str) -> Vec<String> {
    let lines = [
        format!("coalmine export {id}"),
        format!("coalmine export {id} --format csv"),
        format!("coalmine export {id} --format markdown"),
        format!("coalmine show {id} --format markdown"),
        format!("coalmine report {id} -o /dev/stdout"),
        format!("coalmine export {id} --archive sweep.coalmine && zcat <sweep.coalmine"),
    ];
    lines.iter().map(|line| sandbox.sh(&format!("export HOME=$PWD; {line}")).ok()).collect()
}

fn home(sandbox: &Sandbox) -> String {
    sandbox.sh("pwd -P").ok().trim().to_owned()
}

#[test]
fn copies_are_private_and_exports_have_the_diagnostic_but_no_command_line_or_home() {
    let sandbox = Sandbox::with_program();
    let home = home(&sandbox);
    sandbox.write("source/.env", "ID=hunter2\n");
    sandbox.write("source/key.c", "#ifdef BROKEN\n#error no good\n#endif\n");
    sandbox.write(
        "source/key.mk",
        "include .env\nkey.o:\n\t: $(ID)\n\t$(CC) -DID=$(ID) -c $(CURDIR)/key.c\n",
    );
    let top =
        format!("profiles = 'ssp-all,mine'\n[profile.mine]\ncflags = '-DBROKEN -I{home}/tmp'");
    sandbox.describe(&top, "make -f key.mk && make", &[("cost", COST)]);
    sandbox.sh("chmod 755 cache").ok();
    let results = sandbox.measure("");

    for copy in sandbox.sh("dirname cache/*/tree/.env cache/*/.env | cut -d/ -f1,2").ok().lines() {
        let mode = sandbox.path(copy).metadata().unwrap().permissions().mode();
        assert_eq!(mode & 0o777, 0o700, "{copy}");
    }
    sandbox.sh("! grep hunter2 test.db*").ok();
    let all = exports(&sandbox, results.id());
    for export in &all {
        assert!(!export.contains("hunter2") && !export.contains(&home), "{export}");
        assert!(export.contains("error no good"), "{export}");
    }
    assert!(all[0].contains(r#""source":"~/source""#) && all[0].contains("-I~/tmp"));
    sandbox.run("import sweep.coalmine --db other.db").ok();

    sandbox.sh("cp /bin/sh tool").ok();
    for format in ["json", "csv", "markdown"] {
        let line = format!("HOME=$PWD coalmine audit $PWD/tool --format {format}");
        let audit = sandbox.sh(&line).ok();
        assert!(audit.contains("~/tool") && !audit.contains(&home), "{audit}");
    }
}

#[test]
fn a_sweep_that_was_stored_with_secrets_is_exported_and_imported_without_them() {
    let sandbox = Sandbox::with_program();
    sandbox.describe(COSTLY, "false", &[("cost", COST)]);
    let id = sandbox.measure_in_vain("").id().to_owned();
    let mut lines = sandbox.unpacked(&id);
    let sweep = &mut lines[0]["sweep"];
    sweep["spec"]["name"] = json!("app.tgz?token=hunter2");
    sweep["spec"]["program"]["source"] = json!("https://me:hunter2@host/app.tgz?token=hunter2");
    sweep["spec"]["program"]["sha256"] = json!("a".repeat(64));
    let log = "the build exited with status 2\ncc -DID=hunter2 a.c\na.c:1:1: error: no good";
    let database = format!("sqlite:{}", sandbox.path("test.db").display());
    tokio::runtime::Runtime::new().unwrap().block_on(async {
        let mut connection = SqliteConnection::connect(&database).await.unwrap();
        let input = sqlx::query("UPDATE job_data SET input = ?").bind(sweep.to_string());
        input.execute(&mut connection).await.unwrap();
        let name = sqlx::query("UPDATE job SET name = 'app.tgz?token=hunter2'");
        name.execute(&mut connection).await.unwrap();
        let detail = sqlx::query("UPDATE variant SET detail = ?").bind(log);
        detail.execute(&mut connection).await.unwrap();
    });
    for export in exports(&sandbox, &id) {
        assert!(!export.contains("hunter2") && export.contains("error: no good"), "{export}");
    }

    lines.last_mut().unwrap()["variants"][0]["detail"] = json!(log);
    sandbox.pack("old.coalmine", &lines);
    sandbox.sh("coalmine import old.coalmine --db other.db && ! grep hunter2 other.db*").ok();
}

/// Serves a file once, to `me:hunter2` with the token `hunter3`. Gives the host and the port.
fn serve_once(bytes: Vec<u8>) -> String {
    let server = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let address = server.local_addr().unwrap().to_string();
    std::thread::spawn(move || {
        for mut client in server.incoming().flatten() {
            let lines = BufReader::new(&client).lines().map_while(Result::ok);
            let request: String = lines.take_while(|line| !line.is_empty()).collect();
            if request.contains("?token=hunter3 ") && request.contains("Basic bWU6aHVudGVyMg==") {
                client.write_all(b"HTTP/1.0 200 OK\r\n\r\n").unwrap();
                return client.write_all(&bytes).unwrap();
            }
            client.write_all(b"HTTP/1.0 403 Forbidden\r\n\r\n").unwrap();
        }
    });
    address
}

/// Its build waits until the file `gate` exists.
fn describe_download(sandbox: &Sandbox, host: &str, sha256: &str, token: &str) {
    let gate = sandbox.path("gate").display().to_string();
    sandbox.describe(
        COSTLY,
        &format!("until test -e {gate}; do sleep 0.1; done; make"),
        &[("cost", COST)],
    );
    let source = format!("'http://me:hunter2@{host}/app.tgz?token={token}'\nsha256 = '{sha256}'");
    sandbox.write("spec.toml", sandbox.read("spec.toml").replace("'source'", &source));
}

#[test]
fn a_urls_credentials_reach_its_server_and_nothing_else_and_its_sweep_resumes() {
    if !has("curl") {
        return;
    }
    let sandbox = Sandbox::with_program();
    let sha256 = sandbox.sh("tar czf app.tgz source && sha256sum app.tgz").ok()[..64].to_owned();
    let host = serve_once(std::fs::read(sandbox.path("app.tgz")).unwrap());
    let public = format!("http://***@{host}/app.tgz?***");

    describe_download(&sandbox, &host, &sha256, "hunter4");
    assert!(!sandbox.run("plan spec.toml").ok().contains("hunter"));
    let refused = sandbox.sh("no_proxy=127.0.0.1 coalmine run spec.toml");
    refused.fails(2, &format!("fetching {public} exited"));
    assert!(!refused.err.contains("hunter") && sandbox.jobs().is_empty());

    describe_download(&sandbox, &host, &sha256, "hunter3");
    let mut run = sandbox.spawn_line("run", "env no_proxy=127.0.0.1 coalmine run spec.toml");
    eventually("it is stored", || sandbox.read("run.err").contains("Sweep").then_some(()));
    run.signal(libc::SIGTERM);
    assert_eq!(run.wait(), Some(1));
    sandbox.write("gate", "");
    let id = text(&sandbox.jobs()[0]["id"]).to_owned();
    let results = Results(sandbox.run(&format!("resume {id} --format json")).json());
    results.assert_all("costly", "value", 121.0);
    assert_eq!(results.0["sweep"]["name"], "app.tgz");
    assert_eq!(results.0["sweep"]["sources"][0]["source"], public);
    sandbox.sh("! grep -r 'hunter[23]' test.db* cache run.err").ok();
    sandbox.sh(&format!("rm -r cache/entry-* && coalmine run {id}")).fails(1, "the whole URL");
}

#[test]
fn a_cluster_gets_the_archive_and_not_its_credentials() {
    let mut sandbox = Sandbox::with_program();
    let Some(_cluster) = Cluster::join(&mut sandbox) else { return };
    if !has("curl") {
        return;
    }
    let sha256 = sandbox.sh("tar czf app.tgz source && sha256sum app.tgz").ok()[..64].to_owned();
    let host = serve_once(std::fs::read(sandbox.path("app.tgz")).unwrap());
    let shared = sandbox.path("test.db-slurm").display().to_string();
    let build = format!("test -d {shared} && ! grep -r 'hunter[23]' {shared} && make");
    sandbox.describe(COSTLY, &build, &[("cost", COST)]);
    let source = format!("'http://me:hunter2@{host}/app.tgz?token=hunter3'\nsha256 = '{sha256}'");
    sandbox.write("spec.toml", sandbox.read("spec.toml").replace("'source'", &source));
    let ran = sandbox.sh("no_proxy=127.0.0.1 coalmine run spec.toml --backend slurm --format json");
    Results(ran.json()).assert_all("costly", "value", 121.0);
}

#[test]
fn an_archives_build_is_recognised_whatever_macos_added_and_a_huge_one_leaves_nothing() {
    let sandbox = Sandbox::with_program();
    sandbox.sh("touch ._source .DS_Store && tar czf app.tgz ._source .DS_Store source").ok();
    let spec = sandbox.run("run --source app.tgz --print-spec --format json -- ./app").json();
    assert_eq!(spec["program"]["build"], "make");
    let cached = sandbox.sh("ls cache").ok();

    sandbox.sh("truncate -s 3G source/zeros && tar cSf huge.tar source").ok();
    let refused = sandbox.run(&format!("run {QUICK} --source huge.tar --build make -- ./app"));
    refused.fails(2, "huge.tar unpacks to more than the limit of 2 GiB");
    assert_eq!(sandbox.sh("ls cache").ok(), cached);
}

#[test]
fn untracked_files_are_built_into_the_working_tree_alone_and_both_sides_can_read_them() {
    if !has("git") {
        return;
    }
    let sandbox = Sandbox::new();
    let commit = "git add . && git -c user.name=a -c user.email=a@b commit -qm one";
    sandbox.sh("mkdir -p source/lib").ok();
    sandbox.write(
        "source/main.c",
        "#include <stdio.h>\nint cost;\nint main(void) { int n; scanf(\"%d\", &n); printf(\"cost %d\\n\", cost + n); }",
    );
    sandbox.write(
        "source/Makefile",
        "app:\n\tmkdir -p data\n\t$(CC) -o app *.c $(wildcard lib/*.c) $(addsuffix /part.c,$(wildcard part-*))\n",
    );
    let steps = format!(
        "cd source/lib && touch README && git init -q && {commit} && cd .. && git init -q && {commit}"
    );
    sandbox.sh(&format!("{steps} && mkdir data part-new && echo 100 > data/input")).ok();
    for (file, cost) in [("new.c", 1), ("part-new/part.c", 10), ("lib/new.c", 20)] {
        let adds =
            format!("static void __attribute__((constructor)) add(void) {{ cost += {cost}; }}");
        sandbox.write(&format!("source/{file}"), format!("extern int cost;\n{adds}\n"));
    }
    let line = format!(
        "run {QUICK} {READ} --source source --profiles none --against HEAD --max-overhead 5 -- './app <data/input'"
    );
    let ran = sandbox.run(&line);
    ran.fails(3, "+31.0%");
    Results(serde_json::from_str(&ran.out).unwrap()).assert_all("none@HEAD", "value", 100.0);

    sandbox.run(&line.replace("'./app", "'make app; ./app")).fails(2, "would build new.c into");
    sandbox.write("source/lib/README", "changed");
    sandbox.run(&line).fails(2, "the submodule lib has changes");
}
