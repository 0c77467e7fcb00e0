//! A plain HTTP client for a daemon. The tests of the binary use it too.

use serde_json::Value;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::time::{Duration, Instant};

pub struct Client {
    pub address: String,
    pub token: String,
}

#[derive(Debug)]
pub struct Answer {
    pub status: u16,
    pub headers: ureq::http::HeaderMap,
    pub body: String,
}

impl Answer {
    #[track_caller]
    pub fn json(&self, status: u16) -> Value {
        assert_eq!(self.status, status, "{}", self.body);
        serde_json::from_str(&self.body).unwrap()
    }

    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", |value| value.to_str().unwrap())
    }

    /// Gives the whole problem document.
    #[track_caller]
    pub fn is_problem(&self, status: u16, field: impl Into<Value>) -> Value {
        let problem = self.json(status);
        assert_eq!(
            (self.header("content-type"), &problem["status"]),
            ("application/problem+json", &status.into())
        );
        assert_eq!(problem["field"], field.into(), "{problem}");
        assert!(problem["title"].is_string() && problem["detail"].is_string());
        problem
    }
}

impl Client {
    /// Sends these headers and no token. An error means that the daemon did not answer.
    pub fn try_bare(
        &self,
        method: &str,
        path: &str,
        headers: &[(&str, &str)],
        body: &str,
    ) -> Result<Answer, ureq::Error> {
        let agent: ureq::Agent = ureq::Agent::config_builder()
            .http_status_as_error(false)
            .proxy(None)
            .max_redirects(0)
            .build()
            .into();
        let request = ureq::http::Request::builder()
            .method(method)
            .uri(format!("http://{}{path}", self.address));
        let request =
            headers.iter().fold(request, |request, (name, value)| request.header(*name, *value));
        let mut response = if method == "POST" {
            agent.run(request.body(body).unwrap())?
        } else {
            agent.run(request.body(()).unwrap())?
        };
        let body = String::from_utf8_lossy(&response.body_mut().read_to_vec()?).into_owned();
        Ok(Answer { status: response.status().as_u16(), headers: response.headers().clone(), body })
    }

    pub fn bare(&self, method: &str, path: &str, headers: &[(&str, &str)]) -> Answer {
        self.try_bare(method, path, headers, "").unwrap()
    }

    /// A request to the API, with the token. A body that starts with a brace is sent as JSON.
    pub fn try_api(
        &self,
        method: &str,
        path: &str,
        headers: &[(&str, &str)],
        body: &str,
    ) -> Result<Answer, ureq::Error> {
        let bearer = format!("Bearer {}", self.token);
        let media_type =
            if body.starts_with('{') { "application/json" } else { "application/toml" };
        self.try_bare(
            method,
            &format!("/api/v1{path}"),
            &[headers, &[("Authorization", &bearer), ("Content-Type", media_type)]].concat(),
            body,
        )
    }

    pub fn api(&self, method: &str, path: &str, headers: &[(&str, &str)], body: &str) -> Answer {
        self.try_api(method, path, headers, body).unwrap()
    }

    pub fn get(&self, path: &str) -> Answer {
        self.api("GET", path, &[], "")
    }

    /// A page, or anything else outside the API, with the token.
    pub fn page(&self, path: &str) -> Answer {
        self.bare("GET", path, &[("Authorization", &format!("Bearer {}", self.token))])
    }

    pub fn post(&self, path: &str, body: &str) -> Answer {
        self.api("POST", path, &[], body)
    }

    #[track_caller]
    pub fn submit(&self, spec: &str) -> String {
        self.post("/sweeps", spec).json(201)["id"].as_str().unwrap().to_owned()
    }

    pub fn job(&self, id: &str) -> Value {
        self.get(&format!("/jobs/{id}")).json(200)
    }

    /// Waits until a job is neither queued nor running.
    pub fn ended(&self, id: &str) -> Value {
        eventually("the job ends", || {
            Some(self.job(id)).filter(|job| job["state"] != "queued" && job["state"] != "running")
        })
    }

    /// Sends a request's head by hand, and gives the open connection with the answer's status.
    pub fn open(&self, request_line: &str, more_headers: &str) -> (TcpStream, u16) {
        let mut stream = TcpStream::connect(&self.address).unwrap();
        let head = format!(
            "{request_line} HTTP/1.1\r\nHost: {}\r\nAuthorization: Bearer {}\r\n{more_headers}\r\n",
            self.address, self.token
        );
        stream.write_all(head.as_bytes()).unwrap();
        let mut status = [0; 12];
        stream.read_exact(&mut status).unwrap();
        (stream, String::from_utf8_lossy(&status[9..]).parse().unwrap())
    }
}

/// Waits for something that must happen. The limit only ends a test that would hang.
#[track_caller]
pub fn eventually<T>(what: &str, mut look: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(found) = look() {
            return found;
        }
        assert!(start.elapsed() < Duration::from_secs(300), "it never happened that {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}

#[track_caller]
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("{value} is not text"))
}

#[track_caller]
pub fn number(value: &Value) -> f64 {
    value.as_f64().unwrap_or_else(|| panic!("{value} is not a number"))
}

#[track_caller]
pub fn items(value: &Value) -> &[Value] {
    value.as_array().unwrap_or_else(|| panic!("{value} is not a list"))
}
