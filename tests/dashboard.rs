//! The dashboard, in a real browser. Any error in its console fails a test.

use crate::browser::{Browser, ENTER, RIGHT};
use crate::daemon::SMALL;
use crate::pages::ODD_SPEC;
use crate::support::{Sandbox, eventually, has, text};
use serde_json::json;

const OVERHEAD: &str = "[data-tile='1'] > svg";

/// Holds the machine's lock, so that a job waits for as long as a test needs it to.
pub fn hold_machine(sandbox: &Sandbox) -> std::fs::File {
    let file = std::fs::File::create(sandbox.path("lock")).unwrap();
    file.lock().unwrap();
    file
}

#[test]
fn a_newcomer_starts_a_sweep_watches_it_clicks_a_point_and_learns_why() {
    let sandbox = Sandbox::new();
    let Some((browser, _daemon)) = &Browser::with_daemon(&sandbox, "", 1280) else { return };
    browser.click("a[href='/sweeps/new']");
    browser.choose("generator", "fill");
    browser.until_text("#code", "for (");
    if has("clang") {
        browser.click("#compilers-clang");
    }
    browser.click("#profiles-clash");
    browser.click("#effort-quick");
    browser.until("$('#profiles-safe-stack').disabled");
    assert!(
        browser
            .text(".unsupported:has(#profiles-safe-stack)")
            .contains("gcc: cannot apply safe-stack")
    );

    browser.fill("[id='params.n']", "90..10");
    browser.until_text("[id='error-params.n']", "reversed");
    assert_eq!(
        browser.eval("[document.activeElement.id, document.activeElement.value]"),
        json!(["params.n", "90..10"])
    );
    browser.fill("[id='params.n']", "10..200:10");
    browser.until_text("#count", "60 variants at 20 points, about");
    let command = browser.text("#command");
    sandbox.write("spec.toml", browser.value("spec"));
    for line in [command.replace(" run ", " plan "), "coalmine plan spec.toml".to_owned()] {
        assert_eq!(sandbox.sh(&format!("{line} --format json")).json()["variants"], 60);
    }

    let machine = hold_machine(&sandbox);
    browser.click("#start");
    browser.until_text("#status", "running");
    browser.click("#cancel");
    browser.until_text("#status", "cancelled");
    browser.click("#resume");
    browser.until_text("#charts", "The curves appear");
    browser.until_text("#status", "running");
    browser.eval("window.isSamePage = true");
    drop(machine);
    browser.until("$('.badge.done') && $('#answers .lead') && $$('[data-tile]').length == 2 && window.isSamePage");

    browser.press("[data-tile='1']", RIGHT);
    browser.until_text("#tip", "ssp-strong\nn=10, frame");
    browser.press("[data-tile='1']", RIGHT);
    browser.until_text("#tip", "n=20,");
    browser.press("[data-tile='1']", ENTER);
    browser.until_text("h1", "gcc -O2 ssp-strong n=20");
    assert!(
        browser.text("#source").contains("[20]")
            && browser.text("#commands").contains("-fstack-protector-strong")
    );
    assert!(
        browser.text(".marked.guard").contains("%fs:0x28")
            && browser.text(".frame .canary").contains("canary")
    );
    browser.click("#explain");
    browser.until("$('#why .lead') && $('#why').textContent.includes('stand-alone programs')");
    browser.open("/");
    browser.click("#jobs a");
    browser.until("$('.lead') && $('.assembly')");
}

#[test]
fn a_programs_functions_are_asked_about_and_trimmed_from_its_page() {
    let sandbox = crate::functions::with_functions();
    sandbox.describe(
        "profiles = 'ssp-all'\ncontrol = false",
        crate::functions::BUILD,
        &[("cost", crate::program::COST)],
    );
    let page = format!("/sweeps/{}/variants/1", sandbox.measure("").id());
    let Some((browser, _daemon)) = &Browser::with_daemon(&sandbox, "--allow-code", 1280) else {
        return;
    };
    browser.open(&page);
    browser.fill("#function", "holds_array");
    browser.click("#ask-why");
    browser.until_text("main", "`bytes` (char[32], 32 B, parts.c:40) is an array");
    browser.open(&page);
    browser.fill("#budget", "20%");
    browser.click("#trim");
    browser.until_text(".lead", "which is within 20% as it is");
}

#[test]
fn charts_and_rows_answer_the_mouse_and_keep_their_view_in_the_address() {
    let sandbox = Sandbox::new();
    let sweep = sandbox.sweep(
        "--generator leaf --param n=100..4000:100 --compilers gcc --profiles ssp-strong,safe-stack",
    );
    let Some((browser, daemon)) = &Browser::with_daemon(&sandbox, "", 1280) else { return };
    browser.open(&format!("/sweeps/{}", sweep.id()));
    assert!(
        browser.text(OVERHEAD).contains("1 page")
            && browser.text("#rows .pager").contains("1 to 50 of 160")
    );
    let hits = daemon.page(&format!("/sweeps/{}/tiles/1", sweep.id())).json(200);
    let x = hits[9]["x"].as_f64().unwrap() / 544.0;
    let y = hits[9]["y"].as_f64().unwrap() / 250.0;
    browser.mouse(OVERHEAD, &[(x, y), (x, y)], false);
    browser.until("!$('#tip').hidden && /n=1000,[^]*overhead [-+0]/.test($('#tip').textContent)");
    browser.mouse(OVERHEAD, &[(x, y)], true);
    browser.until_text("h1", "ssp-strong n=1000");
    browser.eval("history.back()");

    browser.until("$('[data-tile]')");
    browser.mouse(OVERHEAD, &[(0.5, 0.5), (0.6, 0.5), (0.7, 0.5)], true);
    browser
        .until("$('#unzoom') && $('#from').value > 5000 && $('[data-tile]').dataset.high < 13000");
    browser.click("#key-3");
    browser.until(
        "location.search.includes('hide=ssp-strong') && !$('[data-tile] [stroke=\"#0072B2\"]')",
    );
    browser.choose("unit", "pct");
    browser.until_text(OVERHEAD, "0%");
    browser.choose("profile", "none");
    browser.until("$$('.rows tbody tr').length < 20 && $$('[data-name=Profile]').every((cell) => cell.textContent == 'none')");
    for direction in ["ascending", "descending"] {
        browser.click("#sort-frame");
        browser.until(&format!("$('[aria-sort={direction}]')"));
    }
    let sizes =
        browser.eval("$$('.rows td a').map((a) => Number(a.textContent.match(/n=(\\d+)/)[1]))");
    assert!(sizes[0].as_u64() > sizes[1].as_u64(), "{sizes}");

    let everything = "[$('main').innerText, $$('svg').map((svg) => svg.innerHTML).join().length]";
    let seen = browser.eval(everything);
    browser.open(text(&browser.eval("location.pathname + location.search")));
    assert_eq!(browser.eval(everything), seen);
    browser.choose("x", "n");
    browser.until("!$('#unzoom') && $('[data-tile]').dataset.high < 4200");
    browser.click("#rows a.failed");
    browser.until_text(".reason", "cannot apply safe-stack");

    let downloads = browser.eval("$$('.menu a').map((a) => a.getAttribute('href'))");
    let starts = ["<!doctype html>", "id,host,", "{", "## ", "<svg", "\u{fffd}PNG"];
    for (index, start) in starts.into_iter().enumerate() {
        assert!(
            daemon.page(text(&downloads[index])).body.starts_with(start),
            "{}",
            downloads[index]
        );
    }
    browser.click("#again");
    browser.until_text("#command", "--param n=100..4000:100 --profiles ssp-strong,safe-stack --compilers gcc --opt O2 --effort quick");
}

#[test]
fn an_empty_home_offers_presets_and_a_full_one_has_a_queue_and_a_search() {
    let sandbox = Sandbox::new();
    let Some((browser, daemon)) = &Browser::with_daemon(&sandbox, "", 1280) else { return };
    let machine = hold_machine(&sandbox);
    browser.click("[action='/presets/cookie'] button");
    browser.until_text("#status", "running");
    let waiting = daemon.submit(SMALL);
    browser.open("/host");
    browser.until_text("#compilers", "no safe-stack");
    browser.click("#study");
    browser.until_text("#status", "queued as number 2");
    browser.click("#cancel");
    browser.click("#delete");
    browser.click(".danger");
    browser.until("$$('#queue li').length == 2 && $$('#jobs li').length == 2");
    browser.click("#queue button");
    drop(machine);
    browser.until("$('#queue').hidden && $('#jobs .done')");
    browser.fill("#q", "SSP-strong done");
    browser.until("$$('#jobs li').length == 1 && document.activeElement.id == 'q'");
    assert!(browser.text("#jobs").contains(&waiting));
}

#[test]
fn every_page_fits_a_phone_and_keeps_odd_names_as_text() {
    let sandbox = Sandbox::new();
    sandbox.write("odd.toml", ODD_SPEC);
    let odd = sandbox.sweep("odd.toml").id().to_owned();
    let two = sandbox.sweep(
        "--generator dummy --param dummy=1..6 --param n=1..4 --compilers gcc --profiles ssp-strong",
    );

    let Some((browser, daemon)) = &Browser::with_daemon(&sandbox, "--allow-code", 375) else {
        return;
    };
    let pages = [
        format!("/sweeps/{odd}"),
        format!("/sweeps/{odd}/variants/5"),
        format!("/sweeps/new?from={odd}"),
        "/".into(),
        "/host".into(),
        "/api".into(),
        "/protection".into(),
        format!("/compare?a={0}&b={0}", two.id()),
        format!("/sweeps/{}", two.id()),
    ];
    for (index, page) in pages.iter().enumerate() {
        browser.open(page);
        browser.until("$$('[data-tile] > svg').every((svg) => svg.getAttribute('width') == 350)");
        assert_eq!(
            browser
                .eval("[document.documentElement.scrollWidth <= innerWidth, $$('script').length]"),
            json!([true, 1 + usize::from(page == "/api")]),
            "{page}"
        );
        assert!(index > 3 || browser.text("main").contains("alert(1)"), "{page}");
    }
    assert_eq!(
        browser.eval("$$('[data-tile] figcaption').map((c) => c.textContent)"),
        json!(["gcc -O2 ssp-strong: overhead", "gcc -O2 control (noise): overhead"])
    );
    browser.press("[data-tile='0']", RIGHT);
    browser.until_text("#tip", "dummy=1, n=1");

    browser.open(&pages[2]);
    browser.click("#start");
    let again = eventually("it is queued", || {
        sandbox.jobs().into_iter().next().filter(|job| job["id"] != two.id())
    });
    let repeated = daemon.get(&format!("/sweeps/{}", text(&again["id"]))).json(200);
    let original = daemon.get(&format!("/sweeps/{odd}")).json(200);
    assert_eq!(repeated["spec"]["profile"], original["spec"]["profile"]);
}

#[test]
fn an_error_in_the_console_is_noticed() {
    let sandbox = Sandbox::new();
    let Some((browser, _daemon)) = &Browser::with_daemon(&sandbox, "", 1280) else { return };
    browser.eval("document.body.append(Object.assign(document.createElement('script'), {textContent: 'window.ran = 1'}))");
    assert!(browser.console_errors().to_string().contains("Content Security Policy"));
    assert!(browser.eval("window.ran").is_null());
}
