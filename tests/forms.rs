//! The dashboard's forms, in a real browser.

use crate::browser::{BACKSPACE, Browser};
use crate::dashboard::hold_machine;
use crate::support::{Sandbox, text};
use serde_json::json;

fn field(name: &str) -> String {
    format!("[id='{name}']")
}

impl Browser {
    #[track_caller]
    fn until_spec(&self, words: &str) {
        self.until(&format!("$('#base').value.includes({words:?})"));
    }

    /// The names of the fields that have an error beside them.
    #[track_caller]
    fn until_errors(&self, fields: &str) {
        self.until(&format!("$$('#new .error:not(:empty)').map((error) => error.id.slice(6)).join(' ') == {fields:?}"));
    }
}

#[test]
fn the_fields_and_the_text_edit_one_spec_and_nothing_typed_is_dropped() {
    let sandbox = Sandbox::new();
    let Some((browser, daemon)) = &Browser::with_daemon(&sandbox, "--allow-code", 1280) else {
        return;
    };
    browser.open("/sweeps/new?preset=cookie");
    assert_ne!(browser.value("name"), "");
    browser.choose("generator", "fill");
    browser.until("$('#code').textContent.includes('for (') && $('#name').value == ''");

    let typed = "# mine\ngenerator = 'leaf'\nopt = 'O0'\ncompilers = ['env gcc']\nprofiles = ['ssp-strong', 'mine']\nseconds = 9\nprecision_pct = 50\n[params]\nn = [7]\n[profile.mine]\ncflags = '-DA'\n";
    browser.fill("#spec", typed);
    browser.until("$('#profiles-mine')?.checked && $('#opt-O0').checked && !$('#opt-O2').checked");
    assert_eq!(
        ["params.n", "other_compilers", "profile.0.cflags"].map(|id| browser.value(id)),
        ["7", "env gcc", "-DA"]
    );
    browser.fill(&field("profile.0.name"), "ours");
    browser.until_spec("[profile.ours]");
    browser.fill(&field("profile.1.name"), "second");
    browser.until_spec("\"ours\", \"second\"]");
    browser.click(&field("profile.1.remove"));
    browser.until("!$('#base').value.includes('second\"')");
    browser.click("#effort-quick");
    browser.until_spec("quick");
    assert!(
        ["# mine\n", "seconds = 9", "cflags = '-DA'"]
            .iter()
            .all(|kept| browser.value("spec").contains(kept))
    );

    browser.choose("generator", "own");
    browser.until("$('#source')");
    browser.press("#source", "${");
    browser.until_errors("source");
    assert_eq!(browser.value("params.n"), "7");
    browser.press("#source", &BACKSPACE.repeat(2));
    browser.until_errors("");
    browser.choose("generator", "program");
    browser.fill("#folder", "/nowhere");
    browser.until_errors("folder benchmark.0.command");
    browser.choose("generator", "own");
    browser.until_errors("");
    assert_eq!(browser.value("params.n"), "7");

    let _machine = hold_machine(&sandbox);
    browser.click("#start");
    browser.until_text("h1", "C of your own");
    let spec =
        daemon.get(&format!("/sweeps/{}", text(&sandbox.jobs()[0]["id"]))).json(200)["spec"].take();
    assert_eq!(
        json!([
            spec["profiles"],
            spec["opt"],
            spec["compilers"],
            spec["params"]["n"],
            spec["profile"]["ours"]["cflags"]
        ]),
        json!([["ssp-strong", "ours"], ["O0"], ["env gcc"], [7], ["-DA"]])
    );
    browser.eval("history.back()");
    browser.until("$('#profiles-ours')?.checked && $('#source')");
}

#[test]
fn every_error_shows_at_once_beside_its_field_and_outlives_previews_and_the_daemon() {
    let sandbox = Sandbox::new();
    let Some((browser, mut daemon)) = Browser::with_daemon(&sandbox, "", 1280) else { return };
    browser.open("/sweeps/new");
    assert!(browser.text("#own-profiles").contains("--allow-code"));
    browser.fill(&field("params.n"), "20000000");
    browser.until_spec("20000000");
    browser.click("#start");
    browser.until_errors("params.n");
    browser.until("!$('[data-probing]')");
    assert!(browser.text(&field("error-params.n")).contains("limit"));

    browser.fill(&field("params.n"), BACKSPACE);
    browser.click(&field("params.type-int"));
    browser.click("#opt-O2");
    browser.fill("#combinations", "ssp+clsh");
    browser.fill("#seed", "x");
    browser.fill("#precision_pct", "0");
    browser.until_errors("params.n params.type opt combinations precision_pct seed");
    let words = browser.eval("$$('.error').map((error) => error.textContent).join()");
    assert!(!text(&words).contains("--") && !text(&words).contains("_pct"), "{words}");
    assert_eq!(browser.text("#count"), "6 fields to correct");

    browser.open("/protection");
    browser.fill("[name=profiles]", "clsh");
    browser.click("#detect");
    browser.until("$('label:has([name=profiles]) + .error').textContent.includes('did you mean')");
    let _machine = hold_machine(&sandbox);
    browser.fill("[name=profiles]", "all");
    browser.fill("[name=compilers]", "gcc");
    browser.click("#detect");
    browser.until_text("h1", "Bugs stopped by");

    browser.open("/sweeps/new?preset=fill");
    browser.fill("#name", "kept");
    daemon.process.signal(libc::SIGINT);
    daemon.process.wait();
    browser.click("#start");
    browser.until_text("#notice", "does not answer");
    assert_eq!(browser.value("name"), "kept");
    browser.open_blank();
}

#[test]
fn a_program_goes_from_its_description_to_a_split_and_a_patch_with_no_toml() {
    let sandbox = crate::functions::with_functions();
    sandbox.write("source/Makefile", format!("app:\n\t{}\n", crate::functions::BUILD));
    let Some((browser, daemon)) = &Browser::with_daemon(&sandbox, "--allow-code", 1280) else {
        return;
    };
    browser.click("main a[href='/sweeps/new?program=1']");
    browser.fill("#folder", sandbox.path("source").to_str().unwrap());
    browser.until("$('#build').value == 'make'");
    browser.fill(&field("benchmark.0.command"), "./app z");
    browser.fill("#budget_pct", "100%");
    browser.fill("#seconds", "1");
    browser.fill("#max_passes", "4");
    browser.fill("#combinations", "zero-init+relro");
    browser.eval("$('#compilers-clang')?.click()");
    for id in ["#profiles-openssf", "#effort-quick", "#control"] {
        browser.click(id);
    }
    browser.until("$('#split') && $('#count').textContent.startsWith('2 variants')");
    browser.click("#start");
    browser.until_text("#answers", "the budget of 100%");
    let page = browser.eval("location.pathname");

    browser.fill("form:has([value=split]) [name=budget]", "much");
    browser.click("[value=split]");
    browser.until_text("#next .error", "this must be a percentage");
    browser.console_errors();
    let machine = hold_machine(&sandbox);
    browser.fill("form:has([value=split]) [name=budget]", "100");
    browser.click("[value=split]");
    browser.until_text("h1", "zero-init+relro, member by member");
    browser.click("#cancel");
    browser.until_text("#status", "cancelled");
    drop(machine);

    browser.open(text(&page));
    browser.click("[value=explain]");
    browser.until_text("#why", "clears_in_a_loop");
    let machine = hold_machine(&sandbox);
    browser.click("#explain");
    browser.click("#cancel");
    browser.until("$('#why .cancelled') && $('#why').textContent.includes('clears_in_a_loop')");
    drop(machine);

    // A trim exempts nothing on a doubt, so this one is of a cost that the program states itself.
    sandbox.describe(
        "profiles = 'ssp-all'\ncontrol = false",
        crate::functions::BUILD,
        &[("cost", crate::program::COST)],
    );
    let stated = sandbox.measure("");
    browser.open(&format!(
        "/sweeps/{}/variants/{}",
        stated.id(),
        text(&stated.row("ssp-all", "cost")["id"])
    ));
    browser.fill("#budget", "8");
    browser.click("#trim");
    browser.until_text("h1", "within 8%");
    browser.until("$('#patch')");
    let patch = daemon.page(text(&browser.eval("$('#patch').getAttribute('href')"))).body;
    assert!(patch.contains("+++ b/parts.c") && patch.contains("no_stack_protector"), "{patch}");
}
