//! `audit`, on files that real compilers made.

use crate::support::{Sandbox, compilers, has, text, whole};
use serde_json::{Value, json};

const HARD: &str = "-O2 -fstack-protector-strong -fstack-clash-protection -D_FORTIFY_SOURCE=2 -fcf-protection -fPIE";
const SOFT: &str = "-O2 -fno-stack-protector -fno-stack-clash-protection -U_FORTIFY_SOURCE -fcf-protection=none -fno-pie";

fn audited(sandbox: &Sandbox, build: &str) -> Value {
    sandbox.sh(&format!("{build} fixtures/audited.c -o out")).ok();
    sandbox.run("audit out --format json").json()["files"][0].take()
}

fn fields(object: &Value, names: &str) -> Value {
    names.split(' ').map(|name| object[name].clone()).collect()
}

fn functions(file: &Value) -> impl Iterator<Item = &Value> {
    file["functions"].as_array().unwrap().iter()
}

#[track_caller]
fn function<'a>(file: &'a Value, name: &str) -> &'a Value {
    functions(file).find(|function| function["name"] == name).unwrap()
}

fn toolchains() -> Vec<String> {
    let abis: &[&str] = if has("gcc-multilib") { &["-m64", "-m32"] } else { &["-m64"] };
    compilers()
        .split(',')
        .flat_map(|cc| abis.iter().map(move |abi| format!("{cc} {abi}")))
        .collect()
}

fn guarded_frames(file: &Value) -> Vec<Value> {
    functions(file)
        .filter(|f| f["canary"] == true)
        .map(|f| fields(f, "frame_bytes probes"))
        .collect::<Vec<_>>()
}

#[test]
fn it_reads_what_the_flags_did_with_and_without_symbols() {
    let sandbox = Sandbox::new();
    for cc in toolchains() {
        let link = "-pie -Wl,-z,relro,-z,now,--enable-new-dtags,-rpath,/opt/lib";
        let hard = audited(&sandbox, &format!("{cc} {HARD} {link}"));
        assert_eq!(
            fields(&hard, "relro nx pie canary runpath rpath fortified fortifiable"),
            json!(["full", true, true, true, "/opt/lib", null, 1, 1]),
            "{cc}"
        );
        assert_eq!(fields(function(&hard, "plain"), "canary probes"), json!([false, 0]), "{cc}");
        let large = function(&hard, "large");
        assert_eq!(fields(large, "canary probes lacks_probes"), json!([true, 4, false]), "{cc}");
        assert!((20_000..20_100).contains(&whole(&large["frame_bytes"])), "{cc}: {large}");
        assert_eq!(
            fields(function(&hard, "grows"), "frame_bytes lacks_probes"),
            json!([null, false]),
            "{cc}"
        );

        let stripped = audited(&sandbox, &format!("{cc} {HARD} {link} -s"));
        assert_eq!(guarded_frames(&stripped), guarded_frames(&hard), "{cc}");

        let link = "-no-pie -Wl,-z,norelro,-z,execstack,--disable-new-dtags,-rpath,/opt/lib";
        let soft = audited(&sandbox, &format!("{cc} {SOFT} {link}"));
        assert_eq!(
            fields(&soft, "relro nx pie canary rpath fortified fortifiable guarded_pct"),
            json!(["none", false, false, false, "/opt/lib", 0, 1, 0.0]),
            "{cc}"
        );
        let unprobed =
            functions(&soft).filter(|f| f["lacks_probes"] == true).map(|f| text(&f["name"]));
        assert_eq!(unprobed.collect::<Vec<_>>(), ["large", "grows"], "{cc}");
    }
}

#[test]
fn a_static_libc_lends_the_program_no_canary() {
    let sandbox = Sandbox::new();
    for cc in toolchains() {
        for link in ["-static", "-static -s", "-fPIE -static-pie -s"] {
            assert_eq!(
                audited(&sandbox, &format!("{cc} {SOFT} {link}"))["canary"],
                false,
                "{cc} {link}"
            );
        }
        assert_eq!(audited(&sandbox, &format!("{cc} {HARD} -static -s"))["canary"], true, "{cc}");
    }
}

#[test]
fn it_reads_objects_archives_and_libraries() {
    let sandbox = Sandbox::new();
    let object = audited(&sandbox, &format!("gcc {HARD} -c"));
    assert_eq!(
        fields(&object, "type relro pie canary cet"),
        json!(["object", null, null, true, {"ibt": true, "shstk": true}])
    );
    sandbox.sh(&format!("mv out hard.o && gcc {SOFT} -c fixtures/audited.c -o soft.o && echo a > odd && ar rc both.a hard.o odd soft.o")).ok();
    let archive = &sandbox.run("audit both.a --format json").json()["files"][0];
    assert_eq!(
        fields(archive, "type canary fortified fortifiable"),
        json!(["archive", true, 1, 2])
    );
    assert_eq!(archive["cet"]["ibt"], false);
    let large =
        functions(archive).filter(|f| f["name"] == "large").map(|f| fields(f, "member canary"));
    assert_eq!(large.collect::<Value>(), json!([["hard.o", true], ["soft.o", false]]));
    assert!(text(&archive["notes"][0]).contains("odd"));
    let library = audited(&sandbox, &format!("gcc {HARD} -fPIC -shared -s -Wl,-z,relro,-z,lazy"));
    assert_eq!(fields(&library, "type relro"), json!(["library", "partial"]));
    assert_eq!(function(&library, "copies")["canary"], true);
}

#[test]
fn a_bad_file_gets_a_message_and_the_others_go_on() {
    let sandbox = Sandbox::new();
    audited(&sandbox, &format!("gcc {HARD}"));
    let mut bytes = std::fs::read(sandbox.path("out")).unwrap();
    sandbox.write("cut", &bytes[..3000]);
    bytes[18] = 183;
    sandbox.write("arm", bytes);
    sandbox.write("script", "#!/bin/sh\ntouch ran\n");
    sandbox.sh("chmod +x script && mkfifo pipe && touch empty && gcc -flto -c fixtures/audited.c -o lto.o").ok();
    let ran = sandbox.run("audit cut arm script out pipe empty tmp missing lto.o --format json");
    for words in [
        "cut: it is truncated",
        "arm: it is for another",
        "script: it is not an ELF",
        "pipe: it is not a regular",
        "empty: it is empty",
        "tmp: it is a folder",
        "missing: it cannot be read",
        "-flto",
    ] {
        ran.fails(2, words);
    }
    let found: Value = serde_json::from_str(&ran.out).unwrap();
    assert_eq!(
        (found["files"].as_array().unwrap().len(), &found["files"][0]["path"]),
        (1, &json!("out"))
    );
    assert!(!sandbox.path("ran").exists());
}

#[test]
fn require_is_a_gate() {
    let sandbox = Sandbox::new();
    audited(&sandbox, &format!("gcc {HARD} -pie -Wl,-z,relro,-z,now"));
    sandbox.run("audit out --require canary,pie,nx,relro,fortify,probes,no-rpath").ok();
    let listed = sandbox.run("audit out --functions --format csv --require canary").ok();
    assert!(
        listed
            .lines()
            .any(|line| line.starts_with("out,,large,200") && line.ends_with(",true,4,false")),
        "{listed}"
    );
    audited(&sandbox, &format!("gcc {SOFT} -no-pie"));
    sandbox.run("audit out --require nx,canary,pie").fails(3, "out: fails canary, pie");
    audited(&sandbox, &format!("gcc {HARD} -c"));
    sandbox.run("audit out --require pie").fails(4, "cannot tell about pie");
    sandbox.run("audit out --require cannary").fails(2, "canary");
}

/// Builds `a.c` with these flags, and audits it for a requirement.
fn exit_code(sandbox: &Sandbox, flags: &str, requirement: &str) -> Option<i32> {
    sandbox.sh(&format!("gcc -O2 -U_FORTIFY_SOURCE -DSIZE=200000 {flags} a.c")).ok();
    sandbox.run(&format!("audit a.out --require {requirement}")).code
}

#[test]
fn a_requirement_that_the_file_cannot_show_is_neither_met_nor_failed() {
    let sandbox = Sandbox::new();
    let copies = "#include <stdio.h>\n#include <string.h>\nint main(int n, char **all) { char a[SIZE]; puts(strcpy(a, *all)); }";
    sandbox.write("a.c", copies);
    let bare = "-static -s -fno-asynchronous-unwind-tables";
    assert_eq!(exit_code(&sandbox, "", "fortify"), Some(3));
    assert_eq!(exit_code(&sandbox, "-static -s", "fortify"), Some(4));
    assert_eq!(exit_code(&sandbox, bare, "fortify"), Some(4));
    assert_ne!(exit_code(&sandbox, "-static", "fortify"), Some(0));
    assert_eq!(exit_code(&sandbox, &format!("{bare} -fstack-protector-strong"), "canary"), Some(4));
    assert_eq!(
        exit_code(
            &sandbox,
            &format!("{bare} -fno-stack-protector -fno-stack-clash-protection"),
            "probes"
        ),
        Some(4)
    );
    if has("mold") {
        assert_eq!(exit_code(&sandbox, "-fuse-ld=mold", "fortify"), Some(3));
        assert_eq!(exit_code(&sandbox, "-fuse-ld=mold -s -D_FORTIFY_SOURCE=2", "fortify"), Some(0));
    }
    sandbox.sh("gcc -g a.c -DSIZE=9 && objcopy --only-keep-debug a.out a.debug").ok();
    sandbox.run("audit a.debug --require relro").fails(2, "it is a debug file");

    sandbox.write("a.c", "int main(void) { __asm__(\"mov %rax, %fs:0x28\"); }");
    assert_eq!(exit_code(&sandbox, "-fno-stack-protector", "canary"), Some(3));
    assert_eq!(exit_code(&sandbox, "-s", "fortify"), Some(0));
}

#[test]
fn a_large_file_that_is_no_code_is_refused_without_being_read() {
    let sandbox = Sandbox::new();
    sandbox
        .sh("truncate -s 1G zeros && ulimit -d 500000 && coalmine audit zeros")
        .fails(2, "not an ELF");
}

/// `COALMINE_FUZZ_ROUNDS` makes it longer.
#[test]
fn damaged_files_never_make_the_reader_panic() {
    let sandbox = Sandbox::new();
    let mut samples = Vec::new();
    for cc in toolchains() {
        for kind in ["-c", "-pie", "-pie -s"] {
            sandbox.sh(&format!("{cc} {HARD} {kind} fixtures/audited.c -o out")).ok();
            samples.push(std::fs::read(sandbox.path("out")).unwrap());
        }
    }
    sandbox.sh("gcc -c fixtures/audited.c && ar rc out.a audited.o").ok();
    samples.push(std::fs::read(sandbox.path("out.a")).unwrap());
    let rounds =
        std::env::var("COALMINE_FUZZ_ROUNDS").map_or(4000, |rounds| rounds.parse().unwrap());
    // Instructions that move the stack pointer or take its address, with extreme operands.
    let splinters: [&[u8]; 9] = [
        &[0xff; 8],
        &[0, 0, 0, 0, 0, 0, 0, 0x80],
        &[0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0x7f],
        &[0x48, 0x81, 0xec, 0xff, 0xff, 0xff, 0x7f],
        &[
            0x48, 0xb8, 0, 0, 0, 0, 0, 0, 0, 0x80, 0x48, 0x29, 0xc4, 0x48, 0x83, 0xc4, 0x08, 0x48,
            0x81, 0xe4, 0, 0xf0, 0xff, 0xff, 0x88, 0x04, 0x24,
        ],
        &[
            0x48, 0xb8, 0xf8, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0x7f, 0x48, 0x29, 0xc4, 0x88,
            0x04, 0x24, 0xc3,
        ],
        &[
            0x48, 0xb8, 0xff, 0xff, 0xff, 0xff, 0xff, 0x0f, 0, 0, 0xe8, 0, 0, 0, 0, 0x48, 0x29,
            0xc4, 0x83, 0x0c, 0x24, 0,
        ],
        &[0xff, 0xe0],
        &[0xeb, 0xfe],
    ];
    let mut read = 0;
    for seed in 0..rounds {
        let mut rng = fastrand::Rng::with_seed(seed);
        let mut bytes = samples[rng.usize(..samples.len())].clone();
        let used: Vec<_> = (0..bytes.len()).filter(|&at| bytes[at] != 0).collect();
        for _ in 0..rng.usize(1..12) {
            let at = used[rng.usize(..used.len())];
            let noise = [rng.u8(..)];
            let patch = if rng.bool() { &noise } else { splinters[rng.usize(..splinters.len())] };
            bytes[at..].iter_mut().zip(patch).for_each(|(byte, new)| *byte = *new);
        }
        let outcome =
            std::panic::catch_unwind(|| lab::protection::audit::contents(&[&bytes]).remove(0));
        read += u64::from(outcome.unwrap_or_else(|_| panic!("seed {seed}")).is_ok());
    }
    assert!(read > rounds / 4, "only {read} got as far as their functions");
}
