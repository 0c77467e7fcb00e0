//! A sweep from end to end, and the commands around it.

use crate::support::{Results, Sandbox, number, text};

#[test]
fn a_users_generator_gives_rows_with_every_field_of_the_contract() {
    let sandbox = Sandbox::new();
    sandbox.sh("mkdir specs && cp fixtures/generators/minimal.c specs/").ok();
    sandbox.write("specs/mine.toml", "generator = 'minimal.c'\nseed = 7\n[params]\nn = { from = 8, to = 32, factor = 2 }\ntype = 'char'");
    let results = Results(
        sandbox.run("run specs/mine.toml --compilers gcc --format json --effort quick").json(),
    );
    assert_eq!(results.rows().len(), 3 * 5);
    let sweep = &results.0["sweep"];
    let host = &results.0["hosts"][0];
    assert_eq!(
        (&results.0["format_version"], &sweep["state"], &sweep["seed"]),
        (&1.into(), &"done".into(), &7.into())
    );
    assert!(results.0["findings"].is_array() && results.0["warnings"].is_array());
    assert!(["cpu", "kernel", "virtualisation"].iter().all(|fact| host[fact].is_string()));
    results.assert_all("none", "verdict", "baseline");
    results.assert_all("none", "overhead_pct", ());
    for row in results.of("ssp").into_iter().chain(results.of("control")) {
        assert_eq!(
            (&row["host"], text(&row["metric"]), text(&row["unit"])),
            (&host["name"], "time", "ns")
        );
        assert_eq!((text(&row["baseline"]), number(&row["value"])), ("none", number(&row["ns"])));
        assert!(
            (number(&row["ns"]) - number(&row["baseline_ns"]) - number(&row["overhead_ns"])).abs()
                < 1e-9
        );
        assert!(
            (100.0 * number(&row["overhead_ns"]) / number(&row["baseline_ns"])
                - number(&row["overhead_pct"]))
            .abs()
                < 1e-9
        );
        assert!(
            number(&row["low_ns"]) < number(&row["overhead_ns"])
                && number(&row["overhead_ns"]) < number(&row["high_ns"])
        );
        assert!(
            number(&row["low_pct"]) < number(&row["overhead_pct"])
                && number(&row["overhead_pct"]) < number(&row["high_pct"])
        );
    }
    assert_eq!(sandbox.export(results.id()).0, results.0);
}

#[test]
fn plan_counts_and_names_what_is_unsupported_and_stores_nothing() {
    let sandbox = Sandbox::new();
    let plan = sandbox.run("plan --generator fill --param n=512..3499:10 --opt O0,O2 --profiles ssp,safe-stack --compilers gcc --format json").json();
    assert_eq!(
        (&plan["points"], &plan["variants"], &plan["unsupported_variants"]),
        (&299.into(), &2392.into(), &598.into())
    );
    assert!(plan["warnings"].to_string().contains("`safe-stack` is unsupported by gcc"));
    assert!(plan["expected_seconds"].as_f64() > Some(0.0));
    assert!(!sandbox.path("test.db").exists());
}

#[test]
fn with_no_spec_it_is_the_overview_which_gcc_alone_can_fill() {
    let plan = Sandbox::new().run("plan --compilers gcc --format json").json();
    assert!(
        plan["variants"].as_u64().unwrap() - plan["unsupported_variants"].as_u64().unwrap() >= 1000
    );
}

#[test]
fn what_the_catalogue_prints_can_be_used_as_it_is() {
    let sandbox = Sandbox::new();
    assert_eq!(
        sandbox.run("generators --format csv").ok().lines().count(),
        1 + model::subject::generator::Generator::built_in().count()
    );
    assert!(sandbox.run("presets --format markdown").ok().contains("| dummy-fixed | dummy |"));
    sandbox.sh("coalmine generators args >copy.c && coalmine presets args >copy.toml").ok();
    assert_eq!(
        sandbox.run("plan copy.toml --generator copy.c --compilers gcc --format json").json()["points"],
        256
    );
}

#[test]
fn doctor_says_what_each_compiler_lacks_and_what_the_host_resolves() {
    let sandbox = Sandbox::new();
    // GCC alone, as on a fresh machine.
    sandbox.sh("mkdir bin && for tool in coalmine gcc as ld objcopy; do ln -s $(command -v $tool) bin/; done").ok();
    let diagnosis = sandbox.sh("PATH=$PWD/bin coalmine doctor --format json").json();
    assert_eq!(diagnosis["compilers"].as_array().unwrap().len(), 1);
    let unsupported = &diagnosis["compilers"][0]["unsupported"];
    assert!(unsupported["safe-stack"].is_string() && unsupported["ssp-strong"].is_null());
    let resolution = diagnosis["resolution"].as_array().unwrap();
    assert!(
        resolution.len() == 4
            && resolution.iter().all(|found| found["point_pct"].as_f64() > Some(0.0))
    );
    sandbox.sh("rm bin/gcc && PATH=$PWD/bin coalmine run").fails(1, "install GCC or Clang");
}
