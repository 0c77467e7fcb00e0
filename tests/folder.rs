//! The user's folder is never changed, whichever way a build or a benchmark names it.

use crate::runs::{describe, sandbox};
use crate::support::{Results, Sandbox, has};

const TOP: &str = "profiles = 'ssp-all'\ncontrol = false";

fn listing(sandbox: &Sandbox) -> String {
    sandbox.sh("cd source; find . -path ./cache -prune -o -printf '%p %m %s %C@\n' | sort").ok()
}

/// A sandbox whose source has a file to lose, and is reached by the link `alias` too.
fn with_precious_file() -> (Sandbox, String) {
    let sandbox = sandbox();
    sandbox
        .sh("echo precious > source/out.txt && ln -s source alias && cc source/forbid.c -o forbid")
        .ok();
    let source = sandbox.path("source").display().to_string();
    (sandbox, source)
}

#[test]
fn every_name_of_the_folder_leads_into_the_copy() {
    if !has("user namespaces") || !has("git") {
        return;
    }
    let (sandbox, source) = with_precious_file();
    let git = "git -c user.name=a -c user.email=a@localhost";
    sandbox.sh(&format!("cd source && git init -q && git add . && {git} commit -qm first")).ok();
    let build = format!(
        "git log -1 && cd {source} && cc -O2 -c {source}/work.c && ar rc libwork.a work.o \
         && cc -L{source} -lwork -o {source}/work && mkdir -p ~/source/inst && cp work ~/source/inst"
    );
    let absolute = format!("cd {source}; ./work order > out.txt; chmod 0 forbid.c; rm coarse.c");
    let commands = [("absolute", &*absolute), ("link", "~/alias/inst/work > $HOME/alias/out.txt")];
    describe(&sandbox, TOP, &build, &commands);
    let before = listing(&sandbox);
    // Under another user's id there are no privileges, even where the tests run as root.
    for prefix in ["", "unshare --map-user=1000 --map-group=1000"] {
        let line = format!("HOME=$PWD {prefix} coalmine run spec.toml --format json");
        let results = Results(sandbox.sh(&line).json());
        results.assert_all("ssp-all", "canary", true);
        results.assert_all("ssp-all", "status", "ok");
        assert_eq!(listing(&sandbox), before);
    }
}

#[test]
fn a_folder_that_cannot_be_covered_is_read_only_or_else_watched() {
    if !has("user namespaces") {
        return;
    }
    let (sandbox, source) = with_precious_file();
    let write = format!("./work > {source}/out.txt");
    let commands = [("innocent", "./work > out.txt"), ("writes", &*write)];
    describe(&sandbox, TOP, crate::runs::BUILD, &commands);
    sandbox.sh("mkdir source/cache").ok();
    let before = listing(&sandbox);
    let no_namespaces = format!("./forbid {}", libc::SYS_unshare);
    for (prefix, words) in [
        ("COALMINE_CACHE=source/cache", "Read-only file system"),
        (&no_namespaces, "Permission denied"),
    ] {
        let results =
            Results(sandbox.sh(&format!("{prefix} coalmine run spec.toml --format json")).json());
        assert!(results.row("ssp-all", "innocent")["overhead_pct"].is_f64());
        results.assert_failed("none", "writes", "crashed", words);
        assert_eq!(listing(&sandbox), before);
        sandbox.sh("rm -rf source/cache/*").ok();
    }
    let build = "--source source --build 'cc work.c -o ~/source/work'";
    let nothing = format!("{no_namespaces},{}", libc::SYS_landlock_create_ruleset);
    let line = format!("HOME=$PWD {nothing} coalmine run --compilers gcc {build} -- ./work");
    sandbox.sh(&line).fails(2, "have it use relative paths");
    sandbox.sh(&format!("{nothing} coalmine run spec.toml")).fails(1, "out.txt changed while");
}
