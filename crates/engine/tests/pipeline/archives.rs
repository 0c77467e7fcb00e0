//! Archives: what goes out comes in whole, or not at all.

use crate::{json, rig};
use coalmine_engine::executor::fake::Fake;
use coalmine_engine::jobs::Picture;
use coalmine_engine::sweep::archive::Imported;
use coalmine_engine::testing::{PROGRAM, Rig};
use coalmine_engine::{Error, Result};
use model::sweep::variant::Status;
use report::Format;
use report::chart::Theme;
use serde_json::{Value, json};
use std::io::{Cursor, Read, Write};

const TINY: &str = "generator = 'leaf'\nparams.n = [1, 20, 300]";

async fn plain_rig() -> Rig {
    rig(Fake::planting("ssp-all", 3.0)).await
}

async fn archive(rig: &Rig, id: &str) -> Vec<u8> {
    let mut bytes = Vec::new();
    rig.engine.archive(id, &mut bytes).await.unwrap();
    bytes
}

/// Runs a spec, and gives the sweep's id and its archive.
async fn archived(rig: &Rig, spec: &str) -> (String, Vec<u8>) {
    let id = rig.sweep(spec).await.summary.sweep.job.id;
    let bytes = archive(rig, &id).await;
    (id, bytes)
}

async fn import(rig: &Rig, bytes: &[u8]) -> Result<Imported> {
    rig.engine.import("sweep.coalmine", Cursor::new(bytes.to_vec())).await
}

fn unpack(bytes: &[u8]) -> Vec<Value> {
    let mut text = String::new();
    flate2::read::GzDecoder::new(bytes).read_to_string(&mut text).unwrap();
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn pack_with(lines: &[Value], line_end: &str) -> Vec<u8> {
    let mut packer = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    for line in lines {
        write!(packer, "{line}{line_end}").unwrap();
    }
    packer.finish().unwrap()
}

fn pack(lines: &[Value]) -> Vec<u8> {
    pack_with(lines, "\n")
}

#[tokio::test]
async fn a_sweep_arrives_with_its_samples_and_provenance_and_twice_is_harmless() {
    let here = rig(Fake::new(|call| match call.params.get("benchmark") {
        Some(name) if name.to_string() == "print" => Err(Status::Crashed),
        _ => Ok(100.0),
    }))
    .await;
    let generator = format!(
        "profiles = ['ssp-strong', 'lto']\nopt = ['O0', 'O2']\n{TINY}\nparams.type = ['char', 'int']"
    );
    for spec in [&generator, PROGRAM] {
        let there = plain_rig().await;
        let (id, bytes) = archived(&here, spec).await;
        assert!(matches!(import(&there, &bytes).await, Ok(Imported::New(job)) if job.id == id));
        let again = import(&there, &bytes).await;
        assert!(matches!(again, Ok(Imported::AlreadyThere(job)) if job.id == id));
        assert_eq!(there.engine.jobs().await.unwrap().len(), 1);

        let original = here.engine.results(&id).await.unwrap();
        let copy = there.engine.results(&id).await.unwrap();
        let rows = json(&original).await;
        assert!(rows.as_array().unwrap().iter().any(|row| row["status"] != "ok"));
        assert_eq!(json(&copy).await, rows);
        let (original, copy) = (json!(original.summary), json!(copy.summary));
        for field in ["/hosts", "/curves", "/findings", "/sweep/spec"] {
            assert_eq!(copy.pointer(field).unwrap(), original.pointer(field).unwrap(), "{field}");
        }
        assert_eq!(unpack(&archive(&there, &id).await)[1..], unpack(&bytes)[1..]);
    }
}

#[tokio::test]
async fn blank_lines_in_an_archive_change_nothing() {
    let (here, there) = (plain_rig().await, plain_rig().await);
    let (id, bytes) = archived(&here, TINY).await;
    import(&there, &pack_with(&unpack(&bytes), "\n\n")).await.unwrap();
    assert_eq!(
        json(&there.engine.results(&id).await.unwrap()).await,
        json(&here.engine.results(&id).await.unwrap()).await
    );
}

#[tokio::test]
async fn a_damaged_foreign_or_newer_archive_leaves_nothing() {
    let (here, there) = (plain_rig().await, plain_rig().await);
    let (_, whole) = archived(&here, TINY).await;
    let lines = unpack(&whole);
    let (last, all_but_last) = lines.split_last().unwrap();
    let mut flipped = whole.clone();
    flipped[whole.len() - 6] ^= 1;
    for (bytes, words) in [
        (whole[..whole.len() / 2].to_vec(), "cut short"),
        (whole[..whole.len() - 1].to_vec(), "cut short"),
        (flipped, "damaged"),
        (Vec::new(), "not a coalmine archive"),
        (b"{}".to_vec(), "not a coalmine archive"),
        (b"generator = 'leaf'".to_vec(), "not a coalmine archive"),
        (pack(all_but_last), "cut short"),
        (pack(&[&lines, std::slice::from_ref(last)].concat()), "past its last point"),
        (pack(&[json!({"format": "coalmine-archive", "archive_version": 2})]), "upgrade"),
    ] {
        let Err(Error::Input(error)) = import(&there, &bytes).await else {
            panic!("an archive was not refused as bad input with {words:?}")
        };
        assert!(error.to_string().contains(words), "{error}");
    }
    assert!(there.engine.jobs().await.unwrap().is_empty());
}

/// Adds the JSON pointer of everything inside a value, but for text and the tails of long lists.
fn add_pointers(value: &Value, path: &str, found: &mut Vec<String>) {
    if !path.is_empty() && !value.is_string() {
        found.push(path.to_owned());
    }
    for (index, item) in value.as_array().into_iter().flatten().take(3).enumerate() {
        add_pointers(item, &format!("{path}/{index}"), found);
    }
    for (name, item) in value.as_object().into_iter().flatten() {
        add_pointers(item, &format!("{path}/{name}"), found);
    }
}

/// Does what `show`, `chart` and `compare` do. Each may refuse, but none may panic.
async fn show_in_every_way(rig: &Rig, id: &str) {
    if let Ok(results) = rig.engine.results(id).await {
        report::summary::brief(&results.summary);
    }
    let job = rig.engine.job(id).await.unwrap();
    if let Ok(product) = rig.engine.finished_product(&job).await {
        let _ = product.picture(Picture::Svg, Default::default(), Default::default()).await;
    }
    if let Ok(comparison) = rig.engine.compare(id, id).await {
        report::comparison::article(&comparison, Theme::Light).text(Format::Table, false);
    }
}

/// `COALMINE_FUZZ_ROUNDS` makes it longer.
#[tokio::test]
async fn an_edited_archive_is_refused_or_can_be_shown() {
    let rig = plain_rig().await;
    let original = Value::from(unpack(&archived(&rig, TINY).await.1));
    let mut pointers = Vec::new();
    add_pointers(&original, "", &mut pointers);
    let edits = json!([0, 1, 7, u32::MAX, -1, 1e300, 1e-300, [], {}, null]);
    let rounds = std::env::var("COALMINE_FUZZ_ROUNDS").map_or(200, |text| text.parse().unwrap());
    let mut rng = fastrand::Rng::with_seed(1);
    let mut accepted = 0;
    for round in 0..rounds {
        let pointer = rng.choice(&pointers).unwrap();
        let edit = rng.choice(edits.as_array().unwrap()).unwrap();
        // The test harness shows this only after a panic.
        println!("{pointer} = {edit}");
        let id = format!("edit{round}");
        let mut lines = original.clone();
        lines[0]["id"] = json!(id);
        *lines.pointer_mut(pointer).unwrap() = edit.clone();
        match import(&rig, &pack(lines.as_array().unwrap())).await {
            Ok(_) => {
                accepted += 1;
                show_in_every_way(&rig, &id).await;
            }
            Err(error) => assert!(matches!(error, Error::Input(_)), "{error}"),
        }
    }
    assert!(accepted > 0);
    assert_eq!(rig.engine.jobs().await.unwrap().len(), accepted + 1);
}

#[tokio::test]
async fn a_sweep_from_another_host_is_compared_with_one_from_this() {
    let here = plain_rig().await;
    let there = rig(Fake::planting("ssp-all", 10.0)).await;
    let ours = here.sweep(TINY).await.summary;
    let (theirs, bytes) = archived(&there, TINY).await;
    let mut lines = unpack(&bytes);
    for host in lines.iter_mut().filter_map(|line| line.get_mut("host")) {
        host["name"] = json!("elsewhere");
        host["cpu"] = json!("Another CPU");
    }
    import(&here, &pack(&lines)).await.unwrap();

    let comparison = here.engine.compare(&ours.sweep.job.id, &theirs).await.unwrap();
    let found = json!(comparison);
    assert_eq!(found["a"]["hosts"], json!(ours.hosts));
    assert_eq!(found["b"]["hosts"][0]["cpu"], "Another CPU");
    let pairs = found["results"].as_array().unwrap().iter();
    let differences: Vec<f64> = pairs
        .filter(|pair| pair["profile"] == "ssp-all")
        .map(|pair| pair["difference_pct"].as_f64().unwrap().round())
        .collect();
    assert_eq!(differences, [7.0; 3]);
    let shown = report::comparison::article(&comparison, Theme::Light).text(Format::Table, false);
    assert!(shown.contains("elsewhere") && shown.contains("fake"), "{shown}");
}
