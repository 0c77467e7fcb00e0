//! Every kind of page, checked by axe in both themes.

use crate::browser::Browser;
use crate::daemon::Daemon;
use crate::program::COST;
use crate::support::{Sandbox, has, text};
use serde_json::json;

/// Where `npm ci` puts it.
pub const AXE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/node_modules/axe-core/axe.min.js");

const CHECK: &str = "
    const ids = [...document.querySelectorAll('[id]')].map((element) => element.id);
    const twice = ids.filter((id, index) => ids.indexOf(id) != index).map((id) => `two of #${id}`);
    document.querySelectorAll('details').forEach((section) => (section.open = !section.matches('.menu')));
    return axe.run({exclude: ['svg']}, options).then((found) => twice.concat(found.violations.map(
        (rule) => `${rule.id}: ${rule.nodes.slice(0, 3).map((node) => node.html.slice(0, 120)).join(' | ')}`)));";

fn violations(browser: &Browser, axe: &str) -> Vec<String> {
    browser.run(&format!("{axe}; return null"));
    // Only colours differ in the dark.
    let themes = [
        (false, json!(["wcag2a", "wcag2aa", "wcag21a", "wcag21aa"])),
        (true, json!(["color-contrast"])),
    ];
    let check = |(is_dark, rules)| {
        browser.prefer_dark(is_dark);
        let found = browser.run(&format!("const options = {}; {CHECK}", json!({"runOnly": rules})));
        serde_json::from_value::<Vec<String>>(found).unwrap()
    };
    themes.into_iter().flat_map(check).collect()
}

#[test]
fn every_page_meets_wcag_aa_in_both_themes_and_the_api_can_be_searched() {
    let sandbox = Sandbox::with_program();
    if !Browser::is_installed() || !has("axe-core") {
        return;
    }
    let axe = std::fs::read_to_string(AXE).unwrap();
    let daemon = Daemon::start(&sandbox, "--allow-code");
    let browser = Browser::signed_out(&daemon, 1280);
    let mut found = Vec::new();
    let mut check = |page: &str, ready: &str| {
        browser.open(page);
        browser.until(ready);
        found.extend(violations(&browser, &axe).into_iter().map(|fault| format!("{page} {fault}")));
    };
    check("/", "$('#token')");
    check(&format!("/?token={}", daemon.token), "$('.presets')");
    check("/sweeps/nothing", "true");
    browser.console_errors();

    let curves = sandbox
        .sweep("--generator leaf --param n=8,16 --compilers gcc --profiles ssp-strong,safe-stack")
        .id()
        .to_owned();
    sandbox.describe("profiles = 'ssp-all+relro'", "make", &[("cost", COST)]);
    let program = sandbox.measure("").id().to_owned();
    let jobs = [
        format!("explain {curves} --at n=8 --profile ssp-strong"),
        format!("why {program} main"),
        format!("split {program} --profile ssp-all+relro --budget 1"),
        format!("trim {program} --budget 50"),
        format!("detect --cost {curves}"),
        "audit /bin/true".to_owned(),
        "entropy --starts 100".to_owned(),
    ];
    let jobs = jobs.map(|job| {
        format!("/jobs/{}", text(&sandbox.run(&format!("{job} --format json")).json()["id"]))
    });
    let others = [
        format!("/sweeps/{curves}"),
        format!("/sweeps/{curves}/variants/4"),
        format!("/sweeps/{program}"),
        format!("/sweeps/{program}/variants/2"),
        format!("/compare?a={program}&b={program}"),
    ];
    let fixed = ["/", "/sweeps/new", "/sweeps/new?program=1", "/protection"].map(String::from);
    others.iter().chain(&fixed).chain(&jobs).for_each(|page| check(page, "true"));
    browser.click("#odds");
    browser.until_text(".lead", "guesses a second");
    check(text(&browser.eval("location.pathname")), "true");
    check("/host", "$('#compilers') && $('#resolution li')");
    check("/api", "$('rapi-doc').shadowRoot?.textContent.includes('/sweeps/{id}/results.csv')");
    assert!(browser.eval("document.body.scrollHeight").as_u64() < Some(4000));
    assert_eq!(found, [""; 0]);
}
