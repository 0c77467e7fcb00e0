//! Files that another program, or another version of coalmine, wrote.

use coalmine_store::{Error, Store};
use engine::executor::fake::{Fake, Gate};
use engine::testing::{Rig, SMALL, THREE_CHUNKS};
use serde_json::{Value, json};
use sqlx::{ConnectOptions, Connection};
use std::path::Path;

async fn rig(fake: Fake) -> Rig {
    Rig::new(env!("CARGO_TARGET_TMPDIR"), fake).await
}

async fn execute(file: &Path, sql: &'static str) {
    let options = sqlx::sqlite::SqliteConnectOptions::new().filename(file).create_if_missing(true);
    let mut connection = options.connect().await.unwrap();
    sqlx::raw_sql(sql).execute(&mut connection).await.unwrap();
    connection.close().await.unwrap();
}

async fn exported(rig: &Rig, id: &str) -> Value {
    let results = rig.engine.results(id).await.unwrap();
    json!([results.summary, results.all_rows(Default::default()).await.unwrap()])
}

#[tokio::test]
async fn a_file_that_is_not_our_database_is_refused_and_left_untouched() {
    let rig = rig(Fake::planting("ssp-all", 3.0)).await;
    let folder = rig.folder.path();
    std::fs::write(folder.join("notes.db"), "my notes\n".repeat(200)).unwrap();
    std::fs::write(folder.join("tiny.db"), "x").unwrap();
    execute(&folder.join("other.db"), "CREATE TABLE theirs (a)").await;
    Store::open(&folder.join("newer.db")).await.unwrap().close().await;
    execute(&folder.join("newer.db"), "UPDATE _sqlx_migrations SET version = version + 1000").await;
    for (name, words) in [
        ("notes.db", "not a coalmine"),
        ("tiny.db", "not a coalmine"),
        ("other.db", "not a coalmine"),
        ("newer.db", "newer coalmine"),
    ] {
        let file = folder.join(name);
        let before = std::fs::read(&file).unwrap();
        let Err(error) = Store::open(&file).await else { panic!("{name} was opened") };
        assert!(matches!(error, Error::Foreign(_) | Error::Newer(_)), "{name}: {error}");
        assert!(error.to_string().contains(words), "{name}: {error}");
        assert!(std::fs::read(&file).unwrap() == before, "{name} was changed");
    }
}

#[tokio::test]
async fn estimates_of_an_older_analysis_are_made_again_from_the_samples() {
    let rig = rig(Fake::planting("ssp-all", 3.0)).await;
    let id = rig.sweep(SMALL).await.summary.sweep.job.id;
    let before = exported(&rig, &id).await;
    let make_stale = "UPDATE job_data SET analysis_version = 0; UPDATE variant SET ns = 0, low_pct = 0, verdict = NULL";
    execute(rig.engine.database(), make_stale).await;
    assert_eq!(exported(&rig, &id).await, before);
}

#[tokio::test]
async fn resume_refuses_a_changed_harness() {
    let gate = Gate::default();
    let rig = rig(Fake::planting("ssp-all", 3.0).waiting_at(1, &gate)).await;
    let job = rig.run_to_gate(THREE_CHUNKS, &gate).await.interrupt().await;
    let change = "UPDATE job_data SET input = json_set(input, '$.harness.digest', 'old')";
    execute(rig.engine.database(), change).await;
    let Err(error) = rig.engine.reopen(&job).await else { panic!("it was reopened") };
    assert!(matches!(error, engine::Error::Refused(_)), "{error}");
    assert!(error.to_string().contains("the harness has changed"), "{error}");
}
