//! Compilers that are newer than the distribution's own.

use crate::support::{Sandbox, has, new_clang, new_clang_folder, new_gcc, text};

/// The profiles that a compiler cannot apply to a program, and the members that it leaves out of
/// bundles. Planning builds each profile's test code, reads it and runs it.
fn lacks(compiler: &str) -> [Vec<String>; 2] {
    let sandbox = Sandbox::with_program();
    let listed = sandbox.run("profiles --format json").json();
    let names: Vec<&str> = listed
        .as_array()
        .unwrap()
        .iter()
        .filter(|profile| profile["means"].is_null())
        .map(|profile| text(&profile["name"]))
        // These need a distribution's tools, a generator, or a 32-bit libc.
        .filter(|name| !["host", "gs", "gs-off", "m32"].contains(name))
        .collect();
    sandbox.describe("control = false", "make", &[("sum", "command = './app'")]);
    let flags = format!("--compilers '{compiler}' --profiles {}", names.join(","));
    let plan = sandbox.run(&format!("plan spec.toml {flags} --format json")).json();
    let builds = plan["builds"].as_array().unwrap().iter();
    let mut unsupported: Vec<String> = builds
        .filter(|build| build["unsupported"].is_string())
        .map(|build| text(&build["profile"]).to_owned())
        .collect();
    let warnings = plan["warnings"].to_string();
    let mut left_out: Vec<String> = regex::Regex::new(r"goes without ([\w=-]+)")
        .unwrap()
        .captures_iter(&warnings)
        .map(|found| found[1].to_owned())
        .collect();
    unsupported.sort();
    left_out.sort();
    left_out.dedup();
    [unsupported, left_out]
}

#[test]
fn a_new_gcc_has_every_profile_but_clangs() {
    let Some(gcc) = new_gcc() else { return };
    let [unsupported, left_out] = lacks(&gcc);
    let clangs = "cfi libcxx libcxx-extensive libcxx-fast safe-stack";
    assert_eq!(unsupported.join(" "), clangs);
    assert_eq!(left_out.join(" "), "");
}

#[test]
fn a_new_clang_has_every_profile_but_gccs() {
    let Some(clang) = new_clang() else { return };
    // CFI needs a linker that reads its bitcode.
    let [unsupported, left_out] =
        lacks(&format!("{clang} -fuse-ld=lld -Wno-unused-command-line-argument"));
    assert_eq!(unsupported.join(" "), "fhardened ssp-explicit");
    assert_eq!(left_out.join(" "), "zero-padding");
}

#[test]
fn a_new_libcxxs_default_mode_is_not_the_programs_request() {
    let Some(clang) = new_clang() else { return };
    let sandbox = Sandbox::new();
    sandbox.sh("mkdir source").ok();
    // The comment has the words for which a source is preprocessed.
    let source = "#include <array>\n// #define _LIBCPP_HARDENING_MODE\n\
        std::array<int, 4> all; int main(int count, char **) { return all[count]; }";
    sandbox.write("source/a.cc", source);
    let top = "profiles = 'libcxx-fast'\ncontrol = false";
    let build = format!("c++ -O2 a.cc -Wl,-rpath,{}/../lib -o app", new_clang_folder());
    sandbox.describe(top, &build, &[("index", "command = './app'")]);
    let results = sandbox.measure(&format!("--compilers {clang}"));
    assert!(results.row("libcxx-fast", "index")["overhead_pct"].is_f64());
}

#[test]
fn cxx_modules_build_by_cmake_and_by_hand() {
    let (Some(clang), true) = (new_clang(), has("ninja")) else { return };
    let sandbox = Sandbox::new();
    sandbox.sh("cp -r fixtures/projects/modules/. source").ok();
    let cmake = format!("{}/cmake", new_clang_folder());
    let build = format!(
        "{cmake} -B out -G Ninja && {cmake} --build out && \
        c++ -std=c++20 --precompile sum.cppm -o sum.pcm && c++ -std=c++20 -c sum.pcm && \
        c++ -std=c++20 -fmodule-file=sum=sum.pcm main.cc sum.o -o by-hand"
    );
    let benchmarks = [("both", "command = 'out/app && ./by-hand'")];
    sandbox.describe("profiles = 'ssp-all'\ncontrol = false", &build, &benchmarks);
    let results = sandbox.measure(&format!("--compilers {clang}"));
    results.assert_all("none", "canary_pct", 0.0);
    assert!(results.row("ssp-all", "both")["canary_pct"].as_f64() > Some(60.0));
}
