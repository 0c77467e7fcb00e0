//! Who may write, and when, on a real database that the fake executor fills.

use coalmine_store::Store;
use engine::executor::fake::{Fake, Gate};
use engine::testing::{Rig, SMALL, THREE_CHUNKS};
use sqlx::{Connection, SqliteConnection};
use std::io::{Cursor, Read};
use std::sync::mpsc;

async fn open(fake: Fake) -> (Rig, Store) {
    let rig = Rig::new(env!("CARGO_TARGET_TMPDIR"), fake).await;
    let store = Store::open(rig.engine.database()).await.unwrap();
    (rig, store)
}

/// It fails at once where the store would wait for a lock.
async fn impatient(store: &Store) -> SqliteConnection {
    let options = sqlx::sqlite::SqliteConnectOptions::new()
        .filename(store.path())
        .busy_timeout(Default::default());
    SqliteConnection::connect_with(&options).await.unwrap()
}

#[tokio::test]
async fn sqlite_is_new_enough_to_reset_its_log_safely() {
    let mut connection = SqliteConnection::connect("sqlite::memory:").await.unwrap();
    let version: String =
        sqlx::query_scalar("SELECT sqlite_version()").fetch_one(&mut connection).await.unwrap();
    let numbers: Vec<u32> = version.split('.').map(|number| number.parse().unwrap()).collect();
    assert!(numbers >= vec![3, 51, 3], "{version}");
}

#[tokio::test]
async fn a_readers_conclusions_are_kept_only_while_the_sweep_stays_stopped() {
    let gate = Gate::default();
    let (rig, store) = open(Fake::planting("ssp-all", 3.0).waiting_at(1, &gate)).await;
    let held = rig.run_to_gate(THREE_CHUNKS, &gate).await;
    let key = held.job.key;
    assert!(store.writer_if_stopped(key).await.unwrap().is_none());
    let job = held.interrupt().await;

    let reader = store.writer_if_stopped(key).await.unwrap().unwrap();
    store.set_result(reader, r#""in time""#.into(), None, 0).await.unwrap();
    assert_eq!(store.result::<String>(key, None).await.unwrap().as_deref(), Some("in time"));

    gate.open();
    rig.run(&job, rig.engine.reopen(&job).await.unwrap()).await;
    store.set_result(reader, r#""too late""#.into(), None, 0).await.unwrap();
    let stored: serde_json::Value = store.result(key, None).await.unwrap().unwrap();
    assert!(stored["curves"].is_array(), "{stored}");
}

/// Says when it is first read, then gives an end of file once it is told to.
struct Stall(mpsc::Sender<()>, mpsc::Receiver<()>);

impl Read for Stall {
    fn read(&mut self, _: &mut [u8]) -> std::io::Result<usize> {
        let _ = self.0.send(());
        let _ = self.1.recv();
        Ok(0)
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn an_import_that_waits_for_its_file_locks_nothing_and_shows_nothing() {
    let (rig, store) = open(Fake::planting("ssp-all", 3.0)).await;
    let id = rig.sweep(THREE_CHUNKS).await.summary.sweep.job.id;
    let mut head = Vec::new();
    rig.engine.archive(&id, &mut head).await.unwrap();
    rig.engine.delete(&id).await.unwrap();
    let tail = head.split_off(head.len() * 9 / 10);

    let (stalled, has_stalled) = mpsc::channel();
    let (go_on, may_go_on) = mpsc::channel();
    let file = Cursor::new(head).chain(Stall(stalled, may_go_on)).chain(Cursor::new(tail));
    let engine = rig.engine.clone();
    let import = tokio::spawn(async move { engine.import("slow.gz", file).await.map(drop) });
    has_stalled.recv().unwrap();
    sqlx::raw_sql("BEGIN IMMEDIATE; COMMIT").execute(&mut impatient(&store).await).await.unwrap();
    assert!(store.jobs().await.unwrap().is_empty());

    drop(go_on);
    import.await.unwrap().unwrap();
    assert_eq!(store.job(&id).await.unwrap().unwrap().variants_done, 601 * 3);
}

#[tokio::test]
async fn deleting_a_sweep_removes_all_of_it_and_nothing_of_another() {
    let (rig, store) = open(Fake::planting("ssp-all", 3.0)).await;
    rig.sweep(SMALL).await;
    let job = rig.sweep(THREE_CHUNKS).await.summary.sweep.job;
    let claim = store.claim(job.key).unwrap().unwrap();
    assert!(store.claim(job.key).unwrap().is_none());
    store.delete(claim).await.unwrap();
    let count = "SELECT (SELECT count(*) FROM chunk), (SELECT count(*) FROM point), (SELECT count(*) FROM variant)";
    let left: (i64, i64, i64) =
        sqlx::query_as(count).fetch_one(&mut impatient(&store).await).await.unwrap();
    assert_eq!(left, (1, 50, 150));
}
