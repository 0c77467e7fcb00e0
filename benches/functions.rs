//! `explain`, `trim` and `why` on programs whose answers are known by other means.

use crate::support::{Bench, crate_folder, items, judge, number, output, source};
use serde_json::Value;
use std::collections::{BTreeMap, BTreeSet};
use std::time::Instant;

const PLANTED_PCT: f64 = 2.0;
const TRIALS: usize = 10;

impl Bench {
    fn json(&self, arguments: &str) -> Value {
        serde_json::from_str(&output(&mut self.coalmine(&format!("{arguments} --format json"))))
            .unwrap()
    }

    /// The id of a sweep of `functions.c`, and the profile's row.
    fn planted(&self, profile: &str, arguments: &str, seconds: u32) -> (String, Value) {
        let spec = format!(
            "compilers = 'gcc'\nprofiles = '{profile}'\ncontrol = false\n[program]\nsource = 'source'\nbuild = '$CC -O2 functions.c -o functions'
             benchmark = {{ name = 'planted', command = './functions {arguments}' }}"
        );
        std::fs::write(self.path("spec.toml"), spec).unwrap();
        let (sweep, _) = self.sweep(&format!("spec.toml --seconds {seconds}"));
        (
            id(&sweep),
            items(&sweep["results"]).find(|row| row["profile"] == profile).unwrap().clone(),
        )
    }
}

fn id(sweep: &Value) -> String {
    sweep["sweep"]["id"].as_str().unwrap().to_owned()
}

fn describe(value: f64, low: f64, high: f64) -> String {
    format!("{value:+.2}% [{low:+.2}, {high:+.2}]")
}

fn of_row(row: &Value) -> String {
    describe(number(&row["overhead_pct"]), number(&row["low_pct"]), number(&row["high_pct"]))
}

fn of_interval(pct: &Value) -> String {
    describe(number(&pct["value"]), number(&pct["low"]), number(&pct["high"]))
}

/// `COALMINE_BENCH_SECONDS` shortens each `explain` from its default.
pub fn explain() -> bool {
    let bench = Bench::new();
    std::fs::create_dir(bench.path("source")).unwrap();
    std::fs::copy(source("functions.c"), bench.path("source/functions.c")).unwrap();
    let flags = std::env::var("COALMINE_BENCH_SECONDS")
        .map(|seconds| format!("--seconds {seconds}"))
        .unwrap_or_default();
    // For each trial, the functions that are named, the first one's share, and the seconds taken.
    let trials = |id: &str| {
        (0..TRIALS)
            .map(|_| {
                let start = Instant::now();
                let found = bench.json(&format!("explain {id} {flags}"));
                let named = items(&found["functions"])
                    .map(|one| (one["name"].as_str().unwrap().to_owned(), one["pays"] == true));
                (
                    named.into_iter().collect::<Vec<_>>(),
                    found["functions"][0]["overhead_pct"].as_f64().unwrap_or(0.0),
                    start.elapsed().as_secs_f64(),
                )
            })
            .collect::<Vec<_>>()
    };
    let mut all_met = true;
    for (profile, way, mut calls) in
        [("ssp-strong", "canary", 2000.0), ("clash", "probes", 2.0), ("zero-init", "zeroing", 4.0)]
    {
        // The calls are scaled until a sweep, which samples nothing, reads the cost that is to be planted.
        for _ in 0..2 {
            calls *= PLANTED_PCT
                / number(&bench.planted(profile, &format!("{way} {calls}"), 8).1["overhead_pct"])
                    .max(0.5);
        }
        let (id, row) = bench.planted(profile, &format!("{way} {calls}"), 10);
        let all = trials(&id);
        let first = all
            .iter()
            .filter(|(named, ..)| named.first() == Some(&(format!("by_{way}"), true)))
            .count();
        let others =
            all.iter().filter(|(named, ..)| named.iter().skip(1).any(|(_, pays)| *pays)).count();
        let share = crate::support::mean(all.iter().map(|trial| trial.1));
        let longest = all.iter().map(|trial| trial.2).fold(0.0, f64::max);
        all_met &= judge(
            10 * first >= 9 * TRIALS && longest <= 60.0,
            format!(
                "{way}, {}: named first in {first} of {TRIALS}, at a mean of {share:+.2} points; another named in {others}; at most {longest:.0} s",
                of_row(&row)
            ),
        );
    }
    let (id, row) = bench.planted("ssp-strong+clash", "nothing 0", 10);
    let named =
        trials(&id).iter().filter(|(named, ..)| named.iter().any(|(_, pays)| *pays)).count();
    all_met
        & judge(
            named == 0,
            format!(
                "protections on functions that hardly run, {}: one is named in {named} of {TRIALS}",
                of_row(&row)
            ),
        )
}

pub fn trim() -> bool {
    let bench = Bench::new();
    output(bench.command("cp").args(["-r", &crate_folder("lua-src"), "lua"]));
    let measure = |seconds: u32| {
        let (sweep, _) = bench.sweep(&format!(
            "lua --source lua --compilers gcc --profiles ssp-all --seconds {seconds}"
        ));
        let rows: Vec<_> =
            items(&sweep["results"]).filter(|row| row["profile"] == "ssp-all").cloned().collect();
        let logs = rows.iter().map(|row| (number(&row["overhead_pct"]) / 100.0).ln_1p());
        let error = rows
            .iter()
            .map(|row| (number(&row["high_pct"]) - number(&row["overhead_pct"])).powi(2))
            .sum::<f64>()
            .sqrt();
        (
            id(&sweep),
            100.0 * crate::support::mean(logs).exp_m1(),
            error / rows.len() as f64,
            number(&rows[0]["canary_pct"]),
        )
    };
    let (id, before, error, _) = measure(60);
    let budget = before / 4.0;
    let found =
        bench.json(&format!("trim {id} --budget {budget:.2} --seconds 30 --patch trim.patch"));
    println!("{}", found["headline"].as_str().unwrap());
    output(bench.command("patch").args(["-d", "lua", "-p1", "-i", "../trim.patch"]));
    let (_, after, after_error, kept) = measure(90);
    judge(
        after <= before / 4.0 && kept >= 90.0,
        format!(
            "Lua under ssp-all costs {before:+.2} ± {error:.2}%, and its patched tree {after:+.2} ± {after_error:.2}%, where {kept:.1}% of functions keep their canary; trim said {} and {}",
            of_interval(&found["before"]["pct"]),
            of_interval(&found["after"]["pct"])
        ),
    )
}

/// Each function's instructions, as objdump reads them.
fn disassembly(
    bench: &Bench,
    compiler: &str,
    flags: &str,
    sources: &str,
) -> BTreeMap<String, Vec<String>> {
    let script = format!(
        "rm -f *.o; {compiler} -w {flags} -ffunction-sections -c {sources} && objdump -dr --no-show-raw-insn *.o"
    );
    let mut all = BTreeMap::<String, Vec<String>>::new();
    for function in output(bench.command("sh").args(["-c", &script]))
        .split("\n\n")
        .filter(|part| part.starts_with("0000"))
    {
        let name = function.split(['<', '>']).nth(1).unwrap();
        all.entry(name.to_owned()).or_default().push(function.to_owned());
    }
    all
}

pub fn why() -> bool {
    let (lua, zlib) = (crate_folder("lua-src"), crate_folder("libz-sys"));
    let programs = [
        (
            "lua",
            &lua,
            format!("-O2 -DLUA_USE_POSIX $(ls {lua}/lua-5.4*/l*.c | grep -v 'lua.c\\|luac.c')"),
        ),
        ("zlib", &zlib, format!("-O3 -DHAVE_UNISTD_H {zlib}/src/zlib/*.c")),
    ];
    let mut all_met = true;
    for (name, folder, sources) in programs {
        let bench = Bench::new();
        let (sweep, _) = bench.sweep(&format!("{name} --source {folder} --compilers gcc,clang --profiles ssp,ssp-strong,ssp-all,hardened --effort quick --seconds 1"));
        let why = bench.json(&format!("why {} *", id(&sweep)));
        for compiler in ["gcc", "clang"] {
            let own: Vec<_> = items(&why["reasons"])
                .filter(|one| one["compiler"] == compiler && one["profile"] != "none")
                .collect();
            let unexplained = own
                .iter()
                .filter(|one| {
                    ["canary", "probes", "zeroing"].iter().any(|what| one[what]["agrees"] != true)
                })
                .count();
            let (mut compared, mut wrong) = (0, 0);
            for profile in
                own.iter().map(|one| one["profile"].as_str().unwrap()).collect::<BTreeSet<_>>()
            {
                let row = items(&sweep["results"])
                    .find(|row| row["compiler"] == compiler && row["profile"] == profile)
                    .unwrap();
                let flags = row["flags"].as_str().unwrap();
                let code = disassembly(&bench, compiler, flags, &sources);
                let without = |flag: &str, off: &str| {
                    flags
                        .contains(flag)
                        .then(|| disassembly(&bench, compiler, &format!("{flags} {off}"), &sources))
                };
                let unzeroed = without(
                    "-ftrivial-auto-var-init=zero",
                    "-ftrivial-auto-var-init=uninitialized",
                );
                let unprobed = without(" -fstack-clash-protection", "-fno-stack-clash-protection");
                for one in own.iter().filter(|one| one["profile"] == profile) {
                    let symbol = one["symbol"].as_str().unwrap();
                    // Static functions of one name cannot be told apart here, and the driver is not compiled.
                    let Some([text]) = code.get(symbol).map(Vec::as_slice) else { continue };
                    let differs = |other: &Option<BTreeMap<_, Vec<String>>>| {
                        other.as_ref().is_some_and(|other| other.get(symbol) != code.get(symbol))
                    };
                    let is_right = (one["canary"]["present"] == true) == text.contains("%fs:0x28")
                        && (one["probes"]["present"] == true)
                            == (differs(&unprobed) && text.contains("sub    $0x1000,%rsp"))
                        && (one["zeroing"]["present"] != true || differs(&unzeroed));
                    compared += 1;
                    wrong += usize::from(!is_right);
                    if !is_right {
                        println!("objdump disagrees on {symbol} under {compiler} {profile}");
                    }
                }
            }
            all_met &= judge(
                unexplained == 0 && wrong == 0,
                format!(
                    "{name}, {compiler}: of {} answers, {unexplained} are not explained by the compiler's account; objdump disagrees with {wrong} of {compared}",
                    own.len()
                ),
            );
        }
    }
    all_met
}
