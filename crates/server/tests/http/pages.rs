//! The pages' HTML.

use crate::client::Answer;
use crate::daemon::{Daemon, OWN_GENERATOR};
use engine::executor::fake::Fake;
use model::sweep::variant::Status;

const FORM: &str =
    "generator=leaf&compilers=gcc&opt=O2&profiles=ssp-strong&effort=quick&control=on";

fn post_form(daemon: &Daemon, fields: &str) -> Answer {
    let bearer = format!("Bearer {}", daemon.token);
    daemon.try_bare("POST", "/sweeps/new", &[("Authorization", &bearer)], fields).unwrap()
}

#[test]
fn a_refused_form_comes_back_as_typed_with_the_error_beside_its_field() {
    let daemon = Daemon::start();
    let cases = [
        (format!("{FORM}&params.n=9..1"), 422, "params.n", "reversed"),
        (format!("{FORM}&params.n=60000000&params.type=long"), 422, "params.n", "limit"),
        (format!("{FORM}&combinations=ssp%2Bclsh"), 422, "combinations", "did you mean `clash`"),
        (format!("{FORM}&seed=-1"), 422, "seed", "2^53"),
        (FORM.replace("&opt=O2", ""), 422, "opt", "tick at least one"),
        (format!("{FORM}&spec=%5Bprofile.x%5D%0D%0Acflags"), 422, "spec", "line 2"),
        (format!("{FORM}&spec=%5Bprofile.x%5D"), 403, "profile.0.name", "--allow-code"),
        (format!("{FORM}&other_compilers=touch+ran"), 403, "other_compilers", "--allow-code"),
        (
            FORM.replace("leaf", "own&source=void+$%7Bsubject%7D(void)%7B%7D"),
            403,
            "source",
            "--allow-code",
        ),
    ];
    for (fields, status, field, words) in cases {
        let answer = post_form(&daemon, &format!("{fields}&name=kept+%22name%22"));
        let beside = answer
            .body
            .split_once(&format!("<p id=\"error-{field}\""))
            .unwrap()
            .1
            .split_once("</p>")
            .unwrap()
            .0;
        assert!(
            answer.status == status && beside.contains(words),
            "{fields}: {} {beside}",
            answer.status
        );
        assert!(answer.body.contains("value=\"kept &#34;name&#34;\""));
    }
    assert_eq!(daemon.job_count(), 0);
    let once = post_form(&daemon, &format!("{FORM}&nonce=1"));
    let twice = post_form(&daemon, &format!("{FORM}&nonce=1"));
    assert_eq!((once.status, once.header("location")), (303, twice.header("location")));
}

#[test]
fn a_reader_without_the_token_gets_no_buttons_and_has_nothing_of_a_user_compiled() {
    let daemon = Daemon::with_settings(|settings| settings.public_read = true);
    let id = daemon.store_sweep(OWN_GENERATOR);
    let page = format!("/sweeps/{id}");
    let variant = format!("/sweeps/{id}/variants/2");
    assert!(
        !daemon.bare("GET", &page, &[]).body.contains("/delete")
            && daemon.page(&page).body.contains("/delete")
    );
    assert!(
        !daemon.bare("GET", &variant, &[]).body.contains("%fs:0x28")
            && daemon.page(&variant).body.contains("%fs:0x28")
    );
    for action in [
        "/sweeps/new",
        "/study",
        "/presets/fill",
        &format!("/jobs/{id}/delete"),
        &format!("{variant}/explain"),
    ] {
        assert_eq!(daemon.bare("POST", action, &[]).status, 401, "{action}");
    }
    for view in ["x=m", "sort=speed", "from=NaN", "kind=heat", "at.m=1", "page=-1", "compiler=tcc"]
    {
        assert_eq!(daemon.page(&format!("{page}?{view}")).status, 400, "{view}");
    }
}

/// The start of a spec whose generator has three parameters that take any word.
const WORDS: &str = "profiles = 'ssp-strong'
generator_source = 'void ${subject}(void) { char slots[${n}]; KEEP(slots); /* ${a} ${b} ${c} */ }'
[params]";

#[test]
fn a_page_labels_points_by_what_differs() {
    let daemon = Daemon::with_settings(|settings| settings.public_read = true);
    let params = "n = 8\na = ['p', 'q', 'r', 's']\nb = ['t', 'u', 'v', 'w']\nc = 'same'";
    let id = daemon.store_sweep(&format!("{WORDS}\n{params}"));
    let page = daemon.page(&format!("/sweeps/{id}")).body;
    assert!(page.contains(">a=q b=u</a>") && page.contains("\na=q b=u\n</text>"));
    assert!(!page.contains("c=same"));
    let variant = daemon.bare("GET", &format!("/sweeps/{id}/variants/40"), &[]).body;
    assert!(variant.contains("--allow-code") || variant.contains("needs the token"));
}

#[test]
fn a_page_counts_every_failure_and_has_no_screen_past_its_last() {
    let daemon = Daemon::with_executor(Fake::new(|call| {
        if call.n() < 0 { Err(Status::BuildFailed) } else { Ok(100.0) }
    }));
    let params = "n = [-1, 8]\na = ['p', 'q', 'r']\nb = ['t', 'u', 'v']\nc = ['w', 'x']";
    let id = daemon.store_sweep(&format!("{WORDS}\n{params}"));
    let page = daemon.page(&format!("/sweeps/{id}?screen=7")).body;
    assert!(page.contains("54 build-failed") && page.contains("Screen 2 of 2"));
}
