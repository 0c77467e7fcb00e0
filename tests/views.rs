//! A sweep's view: what follows it, how it is reached, and how it is used on a phone.

use crate::browser::{Browser, ESCAPE};
use crate::daemon::Daemon;
use crate::support::{Sandbox, text};
use serde_json::{Value, json};

const SWEEP: &str = "--generator leaf --param n=1024..4096:1024 --param type=char --compilers gcc --profiles ssp-strong,clash";

#[test]
fn a_link_keeps_its_view_through_signing_in_and_rows_and_downloads_follow_it() {
    let sandbox = Sandbox::new();
    let Some(daemon) = &Browser::is_installed().then(|| Daemon::start(&sandbox, "")) else {
        return;
    };
    let page = format!("/sweeps/{}", sandbox.sweep(SWEEP).id());
    let browser = Browser::signed_out(daemon, 1280);
    browser.open(&format!("{page}?hide=clash&from=2000"));
    browser.console_errors();
    browser.fill("#token", &daemon.token);
    browser.click("#sign-in");
    browser.until_text("#rows .pager", "1 to 9 of 9");
    assert_eq!(browser.eval("location.search"), "?hide=clash&from=2000");

    browser.prefer_dark(true);
    browser.until("$('[download$=png]').href.endsWith('theme=dark')");
    let csv = daemon.page(text(&browser.eval("$('[download$=csv]').getAttribute('href')"))).body;
    assert!(csv.lines().count() == 10 && !csv.contains(",clash,"), "{csv}");
    browser.click("#download");
    browser.press("#download", ESCAPE);
    browser.until("!$('.menu[open]')");

    for (view, place, words) in [
        ("x=n&from=2048&to=3072&hide=gcc+-O2", "#rows .pager", "No rows"),
        ("x=n&from=2048&to=3072", "#rows .pager", "of 8"),
        ("at.n=4,096", "#rows .pager", "of 4"),
        ("panels=build&from=3000&to=2000", "#charts", "From is above To"),
        ("panels=build&hide=none,control,clash,ssp-strong", "#charts", "every series is hidden"),
        ("panels=build&hide=ssp-strong&to=3500", "#charts", "the code is the baseline's here"),
        ("panels=build&to=3500", "#charts .legend", "clash (same code)"),
        ("panels=profile", "#charts", "ssp-strong: overhead"),
    ] {
        browser.open(&format!("{page}?{view}"));
        assert!(
            browser.text(place).contains(words) && !browser.text("#charts").contains("not timed"),
            "{view}"
        );
    }
}

fn open_at_first_chart(browser: &Browser, id: &str) {
    browser.open(&format!("/sweeps/{id}"));
    browser.until("$('[data-tile] > svg').getAttribute('width') == 350");
    browser.run("document.querySelector('[data-tile=\"0\"] > svg').scrollIntoView({block: 'center'}); return new Promise((go) => requestAnimationFrame(() => requestAnimationFrame(go)))");
}

/// Whether any such element passes an edge of a phone. It is null if there is none.
fn is_off_screen(browser: &Browser, selector: &str) -> Value {
    browser.eval(&format!("$$({selector:?}).map((one) => one.getBoundingClientRect()).filter((box) => box.width).map((box) => box.left < 0 || box.right > 360).reduce((a, b) => a || b)"))
}

#[test]
fn on_a_phone_two_taps_open_a_point_a_swipe_zooms_and_no_figure_or_question_is_off_screen() {
    let sandbox = Sandbox::with_program();
    let id = sandbox
        .sweep("--generator leaf --param n=10..3000:10 --compilers gcc --profiles ssp-strong")
        .id()
        .to_owned();
    let Some((browser, _daemon)) = &Browser::with_daemon(&sandbox, "", 360) else { return };
    let chart = "[data-tile='0'] > svg";
    open_at_first_chart(browser, &id);
    let hit = browser.run("return fetch(location.pathname + '/tiles/0', {headers: {'Coalmine-Screen': 'narrow'}}).then((answer) => answer.json()).then((hits) => hits[50])");
    let (x, y) = (hit["x"].as_f64().unwrap() / 350.0, hit["y"].as_f64().unwrap() / 250.0);
    browser.touch(chart, &[(x, y)]);
    browser.until_text("#tip", "Tap again");
    // A finger never lands twice on one spot.
    browser.touch(chart, &[(x + 0.02, y + 0.02)]);
    browser.until("location.pathname.includes('/variants/')");
    open_at_first_chart(browser, &id);
    browser.touch(chart, &[(0.4, 0.5), (0.6, 0.5), (0.8, 0.5)]);
    browser.until("$('#unzoom')");

    browser.click("#delete");
    assert_eq!(
        [is_off_screen(browser, ".danger"), is_off_screen(browser, ".rows td")],
        [json!(false), json!(false)]
    );
    sandbox.describe("profiles = 'ssp-all'", "make", &[("cost", crate::program::COST)]);
    browser.open(&format!("/sweeps/{}", sandbox.measure("").id()));
    assert_eq!(
        [is_off_screen(browser, "#program svg text"), is_off_screen(browser, "#program td")],
        [json!(false), json!(false)]
    );
}
