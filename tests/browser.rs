//! Headless Chromium, driven through ChromeDriver. All tests share one, and take turns with it.

use crate::daemon::Daemon;
use crate::service;
use crate::support::{Sandbox, eventually, has, text};
use serde_json::{Value, json};
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

pub const RIGHT: &str = "\u{e014}";
pub const ENTER: &str = "\u{e007}";
pub const TAB: &str = "\u{e004}";
pub const ESCAPE: &str = "\u{e00c}";
pub const BACKSPACE: &str = "\u{e003}";
const SELECT_ALL: &str = "\u{e009}a\u{e000}";
const ELEMENT: &str = "element-6066-11e4-a52e-4f735466cecf";

/// A session has one current window and one console log, so only one test can use it at a time.
static SESSION: LazyLock<Mutex<Session>> = LazyLock::new(|| Mutex::new(Session::start()));

struct Session {
    agent: ureq::Agent,
    url: String,
    /// It stays open between tests, as a session ends with its last window.
    first_window: Value,
}

impl Session {
    fn start() -> Self {
        let port = service::free_port();
        let log = service::start(&format!("chromedriver --port={port}")).join("log");
        eventually("ChromeDriver starts", || {
            let said = std::fs::read_to_string(&log).unwrap();
            assert!(!said.contains("Exiting"), "{said}");
            said.contains("started successfully").then_some(())
        });
        let agent =
            ureq::Agent::config_builder().http_status_as_error(false).proxy(None).build().into();
        let url = format!("http://127.0.0.1:{port}/session");
        let mut session = Self { agent, url, first_window: Value::Null };
        // With a pipe in place of a port, Chromium ends when ChromeDriver does.
        let flags = [
            "--headless",
            "--no-sandbox",
            "--disable-gpu",
            "--disable-dev-shm-usage",
            "--remote-debugging-pipe",
        ];
        let binary = Sandbox::new().sh("command -v chromium").ok();
        let wanted = json!({
            "goog:chromeOptions": {"binary": binary.trim(), "args": flags},
            "goog:loggingPrefs": {"browser": "SEVERE"},
        });
        let opened = session.send("", json!({"capabilities": {"alwaysMatch": wanted}})).unwrap();
        session.url = format!("{}/{}", session.url, text(&opened["sessionId"]));
        let mut current = session.agent.get(format!("{}/window", session.url)).call().unwrap();
        session.first_window = current.body_mut().read_json::<Value>().unwrap()["value"].take();
        session
    }

    /// Any WebDriver command that is a POST.
    fn send(&self, path: &str, body: Value) -> Result<Value, Value> {
        let mut answer = self
            .agent
            .post(format!("{}{path}", self.url))
            .send_json(body)
            .map_err(|error| error.to_string())?;
        let value = answer.body_mut().read_json::<Value>().unwrap()["value"].take();
        if answer.status().is_success() { Ok(value) } else { Err(value) }
    }

    /// A command of Chromium's DevTools protocol, for the current window.
    fn devtools(&self, command: &str, params: Value) {
        self.send("/goog/cdp/execute", json!({"cmd": command, "params": params})).unwrap();
    }

    /// The new window has no cookies, and nothing in its console.
    fn open_window(&self, width: u32) {
        self.send("/window", json!({"handle": self.first_window})).unwrap();
        let window = self.send("/window/new", json!({"type": "window"})).unwrap();
        self.send("/window", json!({"handle": window["handle"]})).unwrap();
        let is_phone = width <= 360;
        let screen =
            json!({"width": width, "height": 1000, "deviceScaleFactor": 0, "mobile": is_phone});
        self.devtools("Emulation.setDeviceMetricsOverride", screen);
        self.devtools("Emulation.setTouchEmulationEnabled", json!({"enabled": is_phone}));
        self.devtools("Network.clearBrowserCookies", json!({}));
        self.console_errors();
    }

    fn close_window(&self) {
        let _ = self.agent.delete(format!("{}/actions", self.url)).call();
        let _ = self.agent.delete(format!("{}/window", self.url)).call();
    }

    fn console_errors(&self) -> Value {
        self.send("/se/log", json!({"type": "browser"})).unwrap()
    }
}

/// One test's window. When dropped, it fails the test if any page wrote an error to the console.
pub struct Browser {
    session: MutexGuard<'static, Session>,
    origin: String,
}

impl Browser {
    pub fn is_installed() -> bool {
        has("chromium") && has("chromedriver")
    }

    /// A daemon with these flags and a signed-in browser, unless Chromium is missing. A width of 360 is a phone's.
    pub fn with_daemon(sandbox: &Sandbox, flags: &str, width: u32) -> Option<(Self, Daemon)> {
        let daemon = Self::is_installed().then(|| Daemon::start(sandbox, flags))?;
        Some((Self::start(&daemon, width), daemon))
    }

    /// Signs in, and is then on the home page.
    pub fn start(daemon: &Daemon, width: u32) -> Self {
        let browser = Self::signed_out(daemon, width);
        browser.open(&format!("/?token={}", daemon.token));
        browser
    }

    /// Waits for its turn. Other tests then wait for this one, so do slow work before calling it.
    pub fn signed_out(daemon: &Daemon, width: u32) -> Self {
        // A test that failed has still closed its window.
        let session = SESSION.lock().unwrap_or_else(PoisonError::into_inner);
        session.open_window(width);
        Self { session, origin: format!("http://{}", daemon.address) }
    }

    fn send(&self, path: &str, body: Value) -> Result<Value, Value> {
        self.session.send(path, body)
    }

    pub fn open(&self, path: &str) {
        self.send("/url", json!({"url": format!("{}{path}", self.origin)})).unwrap();
    }

    /// `$` finds an element, and `$$` a list of them. A page that is being left gives null.
    pub fn eval(&self, expression: &str) -> Value {
        let script = format!(
            "const $ = (s) => document.querySelector(s), $$ = (s) => [...document.querySelectorAll(s)]; return {expression}"
        );
        self.send("/execute/sync", json!({"script": script, "args": []})).unwrap_or_default()
    }

    #[track_caller]
    pub fn until(&self, condition: &str) {
        let settled = format!(
            "document.readyState == 'complete' && !$('main[aria-busy]') && !!({condition})"
        );
        eventually(condition, || (self.eval(&settled) == true).then_some(()));
    }

    pub fn text(&self, selector: &str) -> String {
        self.eval(&format!("$({selector:?}).textContent")).as_str().unwrap_or_default().to_owned()
    }

    #[track_caller]
    pub fn until_text(&self, selector: &str, words: &str) {
        self.until(&format!("$({selector:?}).textContent.includes({words:?})"));
    }

    /// A live page may replace an element between finding and using it, so both are repeated.
    #[track_caller]
    fn act(&self, selector: &str, action: &str, body: Value) {
        eventually(&format!("{selector} takes a {action}"), || {
            self.eval(&format!("$({selector:?}).scrollIntoView({{block: 'center'}})"));
            let found =
                self.send("/element", json!({"using": "css selector", "value": selector})).ok()?;
            self.send(&format!("/element/{}/{action}", text(&found[ELEMENT])), body.clone()).ok()
        });
    }

    #[track_caller]
    pub fn click(&self, selector: &str) {
        self.act(selector, "click", json!({}));
    }

    #[track_caller]
    pub fn press(&self, selector: &str, keys: &str) {
        self.act(selector, "value", json!({"text": keys}));
    }

    #[track_caller]
    pub fn fill(&self, selector: &str, words: &str) {
        self.press(selector, &format!("{SELECT_ALL}{words}"));
    }

    #[track_caller]
    pub fn choose(&self, id: &str, option: &str) {
        let index =
            self.eval(&format!("$$('#{id} option').findIndex((o) => o.value == {option:?}) + 1"));
        self.click(&format!("#{id} option:nth-child({index})"));
    }

    /// Moves the mouse to places given as shares of an element's width and height. With `presses`,
    /// the button goes down at the first and up at the last.
    pub fn mouse(&self, selector: &str, places: &[(f64, f64)], presses: bool) {
        self.point("mouse", selector, places, presses);
    }

    /// A finger comes down at the first place, and leaves at the last.
    pub fn touch(&self, selector: &str, places: &[(f64, f64)]) {
        self.point("touch", selector, places, true);
    }

    fn point(&self, kind: &str, selector: &str, places: &[(f64, f64)], presses: bool) {
        self.eval(&format!("$({selector:?}).scrollIntoView({{block: 'center'}})"));
        let area = self.eval(&format!("$({selector:?}).getBoundingClientRect()"));
        let [left, top, width, height] =
            ["left", "top", "width", "height"].map(|side| area[side].as_f64().unwrap());
        let mut actions = Vec::new();
        for (x, y) in places {
            let (x, y) = ((left + x * width) as i64, (top + y * height) as i64);
            actions.push(json!({"type": "pointerMove", "x": x, "y": y}));
        }
        if presses {
            actions.insert(1, json!({"type": "pointerDown", "button": 0}));
            actions.push(json!({"type": "pointerUp", "button": 0}));
        }
        self.send(
            "/actions",
            json!({"actions": [{"type": "pointer", "id": kind, "parameters": {"pointerType": kind}, "actions": actions}]}),
        )
        .unwrap();
    }

    pub fn value(&self, id: &str) -> String {
        text(&self.eval(&format!("document.getElementById({id:?}).value"))).to_owned()
    }

    pub fn prefer_dark(&self, is_dark: bool) {
        let scheme = json!({"name": "prefers-color-scheme", "value": if is_dark { "dark" } else { "light" }});
        self.session.devtools("Emulation.setEmulatedMedia", json!({"features": [scheme]}));
    }

    /// Runs a whole script, and waits for any promise that it returns.
    pub fn run(&self, script: &str) -> Value {
        self.send("/execute/sync", json!({"script": script, "args": []})).unwrap()
    }

    /// Leaves the page, and forgets the errors that a test has caused on purpose.
    pub fn open_blank(&self) {
        self.send("/url", json!({"url": "about:blank"})).unwrap();
        self.console_errors();
    }

    /// Those since the last call.
    pub fn console_errors(&self) -> Value {
        self.session.console_errors()
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("The page said: {}", self.eval("document.body.innerText"));
        }
        let errors = (!std::thread::panicking()).then(|| self.console_errors());
        self.session.close_window();
        assert!(
            errors.as_ref().is_none_or(|errors| *errors == json!([])),
            "the console has errors: {errors:#?}"
        );
    }
}
