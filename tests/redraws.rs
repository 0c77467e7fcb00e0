//! Pages that change under the reader's hands.

use crate::browser::{Browser, ENTER, TAB};
use crate::daemon::SMALL;
use crate::dashboard::hold_machine;
use crate::support::Sandbox;
use serde_json::json;

#[test]
fn a_button_belongs_to_its_own_job_when_the_queue_moves() {
    let sandbox = Sandbox::new();
    let Some((browser, daemon)) = &Browser::with_daemon(&sandbox, "", 1280) else { return };
    let _machine = hold_machine(&sandbox);
    let [first, second] = [(); 2].map(|()| daemon.submit(SMALL));
    browser.open("/");
    browser.eval(&format!("$('#cancel-{first}').focus()"));
    daemon.post(&format!("/jobs/{first}/cancel"), "").json(200);
    browser.until("$$('#queue li').length == 1");
    assert_eq!(browser.eval("document.activeElement.tagName"), "BODY");
    browser.press("body", ENTER);
    assert_ne!(daemon.job(&second)["state"], "cancelled");
}

#[test]
fn a_redraw_leaves_typing_focus_and_scrolling_and_a_failed_one_leaves_the_controls_true() {
    let sandbox = Sandbox::new();
    let sweep = sandbox
        .sweep("--generator leaf --param n=100..4000:100 --compilers gcc --profiles ssp-strong");
    let Some((browser, _daemon)) = &Browser::with_daemon(&sandbox, "", 1280) else { return };
    browser.open(&format!("/sweeps/{}", sweep.id()));
    // Each answer is held until the test lets it through.
    browser.run("const real = fetch; window.held = []; window.fetch = (...all) => new Promise((go, fail) => held.push((ok) => ok ? go(real(...all)) : fail()))");
    browser.press("#from", &format!("1,000{TAB}90"));
    browser.eval("scrollTo(0, 150)");
    browser.eval("held.shift()(true)");
    browser.until("location.search == '?from=1%2C000'");
    assert_eq!(
        browser.eval("[document.activeElement.id, $('#to').value, scrollY]"),
        json!(["to", "90", 150])
    );
    browser.press("#to", &format!("00{TAB}"));
    browser.eval("held.shift()(true)");
    browser.until_text("#rows .pager", "of 60");

    browser.choose("profile", "ssp-strong");
    browser.eval("held.shift()(false)");
    browser.until("$('#profile').value == '' && !location.search.includes('profile') && $('#notice').getBoundingClientRect().top >= 0");
    assert!(
        browser.text("#notice").contains("not changed")
            && browser.text("#rows .pager").contains("of 60")
    );
}
