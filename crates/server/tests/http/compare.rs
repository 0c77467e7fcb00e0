//! Two sweeps, side by side.

use crate::client::Answer;
use crate::daemon::{Daemon, items, number};
use serde_json::{Value, json};

/// The rest of the spec follows its generator.
fn sweep(daemon: &Daemon, rest: &str) -> String {
    daemon.finish(&format!("generator = 'leaf'\nprofiles = 'ssp-strong'\neffort = 'quick'\n{rest}"))
}

fn compare(daemon: &Daemon, a: &str, b: &str) -> Answer {
    daemon.get(&format!("/sweeps/{a}/compare/{b}"))
}

fn protected_pairs(comparison: &Value) -> Vec<&Value> {
    items(&comparison["results"]).iter().filter(|pair| pair["profile"] == "ssp-strong").collect()
}

#[test]
fn rows_match_by_point_profile_and_level_and_the_interval_is_unpaired() {
    let daemon = Daemon::with_settings(|settings| settings.allow_code = true);
    let a = sweep(&daemon, "compilers = 'gcc'\nseed = 1\nopt = 'O0,O2'\nparams.n = [10, 20, 30]");
    let b = sweep(&daemon, "compilers = ['env gcc']\nseed = 2\nparams.n = [20, 30, 40]");
    let found = compare(&daemon, &a, &b).json(200);
    let pairs = protected_pairs(&found);
    let places: Value =
        pairs.iter().map(|pair| json!([pair["params"]["n"], pair["opt"]])).collect();
    assert_eq!(places, json!([[20, "O2"], [30, "O2"]]));
    assert_eq!((&found["a"]["unmatched"], &found["b"]["unmatched"]), (&json!(8), &json!(2)));
    for pair in pairs {
        let in_a = daemon.variant(&a, &pair["a"]["id"]);
        let in_b = daemon.variant(&b, &pair["b"]["id"]);
        assert!(in_a["params"] == pair["params"] && in_b["params"] == pair["params"]);
        let difference = number(&in_b["overhead_pct"]) - number(&in_a["overhead_pct"]);
        assert!((number(&pair["difference_pct"]) - difference).abs() < 1e-9);

        let half_of_a = number(&in_a["high_pct"]) - number(&in_a["overhead_pct"]);
        let half_of_b = number(&in_b["high_pct"]) - number(&in_b["overhead_pct"]);
        // Pooling degrees of freedom narrows the sum of squares a little, and never widens it.
        let share = (number(&pair["high_pct"]) - difference) / half_of_a.hypot(half_of_b);
        assert!((0.7..=1.0001).contains(&share), "{pair:#}");
    }

    let both = sweep(&daemon, "compilers = ['gcc', 'env gcc']\nseed = 3\nparams.n = 20");
    let found = compare(&daemon, &b, &both).json(200);
    let [pair] = protected_pairs(&found)[..] else { panic!("{found:#}") };
    assert_eq!(pair["a"]["compiler"], pair["b"]["compiler"]);

    let apart = sweep(&daemon, "compilers = 'gcc'\nseed = 4\nparams.n = 99");
    let refused = compare(&daemon, &a, &apart);
    assert!(refused.status == 422 && refused.body.contains("no row in common"), "{refused:?}");
    assert_eq!(compare(&daemon, &a, "nothing").status, 404);
}
