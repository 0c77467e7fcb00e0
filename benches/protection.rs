//! `audit` beside checksec, and `entropy` beside paxtest.

use crate::support::{Bench, items, judge, number, output};
use serde_json::Value;
use std::io::Read;
use std::path::PathBuf;
use std::time::Instant;

/// Spread evenly over the system's executables and libraries.
fn system_binaries(count: usize) -> Vec<PathBuf> {
    let is_elf = |path: &PathBuf| {
        let mut start = [0; 18];
        let read = std::fs::File::open(path).and_then(|mut file| file.read_exact(&mut start));
        !path.is_symlink()
            && read.is_ok()
            && matches!(start, [0x7f, b'E', b'L', b'F', .., 2 | 3, 0])
    };
    let folders = ["/usr/bin", "/usr/sbin", "/usr/lib/x86_64-linux-gnu"]
        .map(|folder| std::fs::read_dir(folder).unwrap());
    let mut all: Vec<PathBuf> =
        folders.into_iter().flatten().map(|entry| entry.unwrap().path()).filter(is_elf).collect();
    all.sort();
    (0..count).map(|index| all[index * all.len() / count].clone()).collect()
}

/// What binutils shows that proves checksec wrong about a field, if it does.
fn checksecs_error(bench: &Bench, file: &Value, field: &str) -> Option<&'static str> {
    let path = file["path"].as_str().unwrap();
    let shown = |tool: &str, flag: &str| output(bench.command(tool).args([flag, path]));
    match (field, &file[field]) {
        ("relro", relro) if relro == "full" => {
            (!shown("readelf", "-d").contains("JMPREL")).then_some("no slot is bound lazily")
        }
        ("canary", Value::Bool(has)) => {
            let reads_guard = shown("objdump", "-d").contains("%fs:0x28");
            (reads_guard == *has).then_some("the code, and not the symbol table, shows it")
        }
        _ => None,
    }
}

pub fn checksec() -> bool {
    let bench = Bench::new();
    let paths = system_binaries(200);
    let start = Instant::now();
    let ours = output(bench.coalmine("audit --format json").args(&paths));
    let our_seconds = start.elapsed().as_secs_f64();
    let start = Instant::now();
    let ask = |path: &PathBuf| {
        output(
            bench
                .command("checksec")
                .arg("--format=json")
                .arg(format!("--file={}", path.display())),
        )
    };
    let theirs: Vec<String> = paths.iter().map(ask).collect();
    let their_seconds = start.elapsed().as_secs_f64();
    let ours: Value = serde_json::from_str(&ours).unwrap();
    let mut explained = 0;
    let mut unexplained = 0;
    for (file, theirs) in items(&ours["files"]).zip(theirs) {
        let theirs: Value = serde_json::from_str(&theirs).unwrap();
        let theirs = &theirs[file["path"].as_str().unwrap()];
        let is_set = |field: &str| theirs[field] != "no";
        let agreements = [
            (
                "relro",
                file["relro"]
                    == if is_set("relro") { theirs["relro"].clone() } else { "none".into() },
            ),
            ("nx", file["nx"] == is_set("nx")),
            ("pie", file["pie"] == is_set("pie")),
            ("canary", file["canary"] == is_set("canary")),
            ("rpath", file["rpath"].is_string() == is_set("rpath")),
            ("runpath", file["runpath"].is_string() == is_set("runpath")),
            ("fortified", (number(&file["fortified"]) > 0.0) == (theirs["fortified"] != "0")),
        ];
        for (field, _) in agreements.into_iter().filter(|(_, agrees)| !agrees) {
            let reason = checksecs_error(&bench, file, field);
            *(if reason.is_some() { &mut explained } else { &mut unexplained }) += 1;
            println!(
                "       {}: {field} is {}, and {} for checksec: {}",
                file["path"],
                file[field],
                theirs[field],
                reason.unwrap_or("UNEXPLAINED")
            );
        }
    }
    let ratio = their_seconds / our_seconds;
    judge(
        unexplained == 0,
        format!(
            "of 1,400 answers on 200 files, {explained} are checksec's errors, and {unexplained} differ otherwise"
        ),
    ) & judge(
        ratio >= 10.0,
        format!("{our_seconds:.2} s against checksec's {their_seconds:.1} s: {ratio:.1}×"),
    )
}

pub fn paxtest() -> bool {
    let bench = Bench::new();
    let ours: Value =
        serde_json::from_str(&output(&mut bench.coalmine("entropy --format json"))).unwrap();
    let regions = [
        ("stack", "randstack2"),
        ("arguments", "randarg2"),
        ("heap", "randheap2"),
        ("mmap", "randamap"),
        ("library", "randshlib"),
        ("executable", "randmain2"),
        ("vdso", "randvdso"),
    ];
    let met = regions.map(|(region, test)| {
        let said = output(
            bench
                .command(format!("/usr/lib/paxtest/{test}"))
                .env("LD_LIBRARY_PATH", "/usr/lib/paxtest"),
        );
        let theirs: f64 = said.split_whitespace().find_map(|word| word.parse().ok()).unwrap_or(0.0);
        let bits = number(&ours["regions"][region]["bits"]);
        judge(
            (bits - theirs).abs() <= 1.0,
            format!("{region}: {bits:.1} bits, and {theirs} by paxtest"),
        )
    });
    !met.contains(&false)
}
