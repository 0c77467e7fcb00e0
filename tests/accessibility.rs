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

/// What axe finds on the page that is open.
fn violations(browser: &Browser) -> Vec<String> {
    browser.run(&format!("{}; return null", std::fs::read_to_string(AXE).unwrap()));
    // Only colours differ in the dark.
    let themes = [
        (false, json!(["wcag2a", "wcag2aa", "wcag21a", "wcag21aa"])),
        (true, json!(["color-contrast"])),
    ];
    let mut all = Vec::new();
    for (is_dark, rules) in themes {
        browser.prefer_dark(is_dark);
        let found = browser.run(&format!("const options = {}; {CHECK}", json!({"runOnly": rules})));
        all.extend(serde_json::from_value::<Vec<String>>(found).unwrap());
    }
    all
}

/// Opens a page, waits until `ready` holds, and gives the page's violations.
fn check(browser: &Browser, page: &str, ready: &str) -> Vec<String> {
    browser.open(page);
    browser.until(ready);
    violations(browser).iter().map(|fault| format!("{page} {fault}")).collect()
}

/// Stores a job of each kind, and gives their pages.
fn pages_of_results(sandbox: &Sandbox) -> Vec<String> {
    let curves = sandbox
        .sweep("--generator leaf --param n=8,16 --compilers gcc --profiles ssp-strong,safe-stack");
    sandbox.describe("profiles = 'ssp-all+relro'", "make", &[("cost", COST)]);
    let program = sandbox.measure("");
    let (curves, program) = (curves.id(), program.id());
    let mut pages = vec![
        format!("/sweeps/{curves}"),
        format!("/sweeps/{curves}/variants/4"),
        format!("/sweeps/{program}"),
        format!("/sweeps/{program}/variants/2"),
        format!("/compare?a={program}&b={program}"),
    ];
    for job in [
        format!("explain {curves} --at n=8 --profile ssp-strong"),
        format!("why {program} main"),
        format!("split {program} --profile ssp-all+relro --budget 1"),
        format!("trim {program} --budget 50"),
        format!("detect --cost {curves}"),
        "audit /bin/true".to_owned(),
        "entropy --starts 100".to_owned(),
    ] {
        let result = sandbox.run(&format!("{job} --format json")).json();
        pages.push(format!("/jobs/{}", text(&result["id"])));
    }
    pages
}

#[test]
fn every_page_meets_wcag_aa_in_both_themes() {
    if !Browser::is_installed() || !has("axe-core") {
        return;
    }
    let sandbox = Sandbox::with_program();
    let mut pages = pages_of_results(&sandbox);
    pages.extend(["/", "/sweeps/new", "/sweeps/new?program=1", "/protection"].map(String::from));
    let daemon = Daemon::start(&sandbox, "--allow-code");
    let empty_sandbox = Sandbox::new();
    let empty = Daemon::start(&empty_sandbox, "");

    let browser = Browser::signed_out(&empty, 1280);
    let mut found = check(&browser, "/", "$('#token')");
    found.extend(check(&browser, &format!("/?token={}", empty.token), "$('.presets')"));
    found.extend(check(&browser, "/sweeps/nothing", "true"));
    browser.console_errors();
    // An empty list must mean that axe looked.
    browser.run("document.querySelector('main').append(document.createElement('input'))");
    assert!(violations(&browser).iter().any(|fault| fault.starts_with("label: ")));
    drop(browser);

    let browser = Browser::start(&daemon, 1280);
    for page in &pages {
        found.extend(check(&browser, page, "true"));
    }
    browser.click("#odds");
    browser.until_text(".lead", "guesses a second");
    found.extend(check(&browser, text(&browser.eval("location.pathname")), "true"));
    found.extend(check(&browser, "/host", "$('#compilers') && $('#resolution li')"));
    found.extend(check(&browser, "/api", API_IS_DRAWN));
    assert_eq!(found, [""; 0]);
}

const API_IS_DRAWN: &str =
    "$('rapi-doc').shadowRoot?.textContent.includes('/sweeps/{id}/results.csv')";

/// The method and the path of each route that has a place on the API's page, within its height.
const ROUTES_SHOWN: &str = "
    const heads = [...document.querySelector('rapi-doc').shadowRoot.querySelectorAll('.endpoint-head')];
    return heads
        .filter((head) => head.offsetHeight > 0)
        .filter((head) => head.getBoundingClientRect().bottom + scrollY <= document.documentElement.scrollHeight)
        .map((head) => ['.method', '.path'].map((part) => head.querySelector(part).textContent.trim()).join(' '));";

#[test]
fn the_apis_page_lists_every_route_in_a_few_screens() {
    let sandbox = Sandbox::new();
    let Some((browser, daemon)) = &Browser::with_daemon(&sandbox, "", 1280) else { return };
    let mut routes = Vec::new();
    for (path, methods) in daemon.get("/openapi.json").json(200)["paths"].as_object().unwrap() {
        routes.extend(methods.as_object().unwrap().keys().map(|method| format!("{method} {path}")));
    }
    browser.open("/api");
    browser.until(API_IS_DRAWN);
    let mut shown: Vec<String> = serde_json::from_value(browser.run(ROUTES_SHOWN)).unwrap();
    routes.sort();
    shown.sort();
    assert_eq!(shown, routes);
    // Each route is folded to one line, so the page is a list and not the whole reference.
    let height = browser.run("return document.documentElement.scrollHeight").as_u64().unwrap();
    assert!(height < 500 + 70 * routes.len() as u64, "{height} pixels for {} routes", routes.len());
}
