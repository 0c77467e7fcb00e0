//! What a plan says before anything is built.

use crate::daemon::{Daemon, text};

#[test]
fn an_undated_bundle_is_its_newest_dated_one_and_each_says_what_it_lacks() {
    let daemon = Daemon::with_settings(|settings| settings.allow_code = true);
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/../../fixtures/program");
    let pairs = "'ubuntu', 'ubuntu-24.04', 'fedora', 'fedora-41', 'arch', 'arch-2025', \
        'hardened', 'hardened-14', 'openssf', 'openssf-2025.06', 'openssf-2025'";
    let spec = format!(
        "compilers = 'gcc'\ncontrol = false\nprofiles = [{pairs}]
        [program]\nsource = '{source}'\nbuild = 'make'\nbenchmark = {{ name = 'sum', command = './app' }}"
    );
    let plan = daemon.post("/plans", &spec).json(200);
    let builds = &plan["builds"].as_array().unwrap()[1..];
    for pair in builds.chunks_exact(2) {
        assert!(pair[0]["link"].is_string() && pair[0]["link"] == pair[1]["link"], "{pair:#?}");
    }
    assert!(text(&builds[8]["link"]).contains("-fexceptions"));
    let warnings = plan["warnings"].to_string();
    assert!(warnings.contains("CET") && !warnings.contains(" timed"), "{warnings}");
    for words in [
        "`ubuntu` lacks LTO and -Bsymbolic-functions",
        "`arch-2025` lacks LTO and -z pack-relative-relocs",
        "`openssf-2025` lacks -fexceptions and -fzero-init-padding-bits=all",
    ] {
        assert!(warnings.contains(words), "{warnings}");
    }
}
