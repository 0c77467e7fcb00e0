//! A database or an output whose file or disk is at fault.

use crate::support::{Ran, Sandbox, has};

fn with_sweep() -> (Sandbox, String) {
    let sandbox = Sandbox::new();
    let id = sandbox.sweep("--generator leaf --compilers gcc --profiles ssp").id().to_owned();
    (sandbox, id)
}

#[test]
fn a_full_disk_can_be_read_names_itself_and_keeps_the_file_that_was_there() {
    if !has("user namespaces") {
        return;
    }
    let (sandbox, id) = with_sweep();
    let steps = format!(
        "mkdir disk && mount -t tmpfs -o size=4m tmpfs disk && cp test.db* disk && echo old > disk/old.svg
        cat /dev/zero > disk/ballast
        export COALMINE_DB=disk/test.db
        coalmine show {id} > shown
        coalmine delete {id} 2> refused
        coalmine list --db disk/new.db 2> new
        coalmine chart {id} -o disk/old.svg 2> unwritten
        cp disk/old.svg . && rm disk/ballast && coalmine delete {id}"
    );
    sandbox.write("steps", steps);
    sandbox.sh("unshare -Urm sh steps").ok();
    for (file, words) in [
        ("shown", &*id),
        ("refused", "disk is full"),
        ("new", "is full"),
        ("unwritten", "No space"),
        ("old.svg", "old\n"),
    ] {
        assert!(sandbox.read(file).contains(words), "{file}: {}", sandbox.read(file));
    }
}

/// Runs coalmine as an ordinary user, since root may write to anything.
fn as_user(sandbox: &Sandbox, line: &str) -> Ran {
    sandbox
        .sh(&format!("unshare --map-user=1000 --map-group=1000 coalmine {line} --db kept/test.db"))
}

#[test]
fn a_write_protected_database_is_read_and_is_as_before_afterwards() {
    if !has("user namespaces") {
        return;
    }
    let (sandbox, id) = with_sweep();
    sandbox.sh("mkdir kept && cp test.db kept").ok();
    for path in ["kept", "kept/test.db"] {
        sandbox.sh(&format!("chmod a-w {path}")).ok();
        assert!(as_user(&sandbox, &format!("show {id}")).ok().contains(&id));
        as_user(&sandbox, &format!("delete {id}")).fails(1, "can only be read");
        as_user(&sandbox, "serve --listen 127.0.0.1:0").fails(1, "can only be read");
        sandbox.sh(&format!("chmod u+w {path}")).ok();
    }
    sandbox.sh("mkdir closed && touch closed/chart.svg && chmod a-w closed").ok();
    as_user(&sandbox, &format!("chart {id} -o closed/chart.svg")).ok();
    assert!(sandbox.read("closed/chart.svg").contains("<svg"));
    sandbox.sh("chmod u+w closed").ok();
    as_user(&sandbox, &format!("delete {id}")).ok();
}

#[test]
fn a_damaged_foreign_or_newer_database_is_named_with_a_way_out() {
    let (sandbox, id) = with_sweep();
    let whole = std::fs::read(sandbox.path("test.db")).unwrap();
    for kept in [200, 3 * 4096] {
        sandbox.write("bad.db", [&whole[..kept], &vec![0xa5; whole.len() - kept]].concat());
        sandbox.run(&format!("show {id} --db bad.db")).fails(1, "bad.db is damaged; restore");
    }
    sandbox.write("notes.db", "my notes");
    sandbox.run("list --db notes.db").fails(2, "not a coalmine");
    execute(&sandbox, "test.db", "UPDATE _sqlx_migrations SET version = version + 1000");
    sandbox.run("list").fails(2, "newer coalmine");
}

#[test]
fn an_output_keeps_its_link_and_its_mode_and_may_be_a_pipe() {
    let (sandbox, id) = with_sweep();
    let line = format!(
        "touch real && chmod 600 real && ln -s real link.svg && coalmine chart {id} -o link.svg && stat -c %a real"
    );
    assert_eq!(sandbox.sh(&line).ok(), "600\n");
    assert!(sandbox.read("real").contains("<svg"));
    assert!(sandbox.run(&format!("report {id} -o /dev/stdout")).ok().contains("<svg"));
}

fn execute(sandbox: &Sandbox, file: &str, sql: &str) {
    use sqlx::{ConnectOptions, Connection};
    let options = sqlx::sqlite::SqliteConnectOptions::new()
        .filename(sandbox.path(file))
        .create_if_missing(true);
    tokio::runtime::Runtime::new().unwrap().block_on(async {
        let mut connection = options.connect().await.unwrap();
        sqlx::raw_sql(sqlx::AssertSqlSafe(sql)).execute(&mut connection).await.unwrap();
        connection.close().await.unwrap();
    });
}
