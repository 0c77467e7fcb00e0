//! The checks that every request must pass: its host, origin, token and size.

use crate::app::App;
use crate::pairs::Pairs;
use crate::problem::{BODY, Problem};
use axum::extract::{Request, State};
use axum::http::header::{self, HeaderName};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, Method, StatusCode, Uri};
use axum::middleware::Next;
use axum::response::{IntoResponse, Redirect, Response};
use model::limits;
use std::net::IpAddr;

/// What a request that was let in may do.
#[derive(Clone, Copy)]
pub struct Access {
    /// False for a reader without the token.
    pub may_change: bool,
}

pub fn header_text(headers: &HeaderMap, name: HeaderName) -> Option<&str> {
    headers.get(name).map(|value| value.to_str().unwrap_or_default())
}

pub async fn admit(
    State(app): State<App>,
    mut request: Request,
    next: Next,
) -> Result<Response, Problem> {
    let host = check_host(&app, request.headers())?;
    let path = request.uri().path();
    if path == "/healthz" || path.starts_with("/static/") {
        return Ok(next.run(request).await);
    }
    let only_reads = matches!(*request.method(), Method::GET | Method::HEAD);
    if only_reads
        && !path.starts_with("/api/")
        && let Some(offered) = sign_in_token(&request)
    {
        return sign_in(&app, &host, request.uri(), offered.trim());
    }
    check_origin(&host, request.headers())?;
    let access = check_token(&app, &host, request.headers(), only_reads)?;
    request.extensions_mut().insert(access);
    // Refused before any of it is read.
    let length = header_text(request.headers(), header::CONTENT_LENGTH)
        .and_then(|length| length.parse::<u64>().ok());
    if length > Some(limits::SPEC.0) {
        return Err(too_large());
    }
    Ok(next.run(request).await)
}

pub fn too_large() -> Problem {
    Problem::field(
        StatusCode::PAYLOAD_TOO_LARGE,
        BODY,
        format!("the body is larger than the limit of {}", limits::SPEC),
    )
}

/// Guards against DNS rebinding: another site can point its own name at this address, but it cannot
/// make a browser send an IP address as the host.
fn is_our_host(app: &App, authority: &Authority) -> bool {
    let name = authority.host();
    let mut known = app.settings.hosts.iter().map(String::as_str).chain(["localhost"]);
    let is_known = name.trim_matches(['[', ']']).parse::<IpAddr>().is_ok()
        || known.any(|known| known.eq_ignore_ascii_case(name));
    is_known && !authority.as_str().contains('@')
}

fn check_host(app: &App, headers: &HeaderMap) -> Result<Authority, Problem> {
    let detail = "the daemon does not answer to this name; use its address, or start it with --allow-host NAME";
    let host = header_text(headers, header::HOST).and_then(|host| host.parse().ok());
    host.filter(|host| is_our_host(app, host))
        .ok_or_else(|| Problem::field(StatusCode::FORBIDDEN, "Host", detail))
}

fn check_origin(host: &Authority, headers: &HeaderMap) -> Result<(), Problem> {
    match header_text(headers, header::ORIGIN).map(|origin| origin.split_once("://")) {
        None => Ok(()),
        Some(Some(("http" | "https", authority))) if host == authority => Ok(()),
        Some(_) => Err(Problem::field(
            StatusCode::FORBIDDEN,
            "Origin",
            "requests from the pages of other sites are refused",
        )),
    }
}

/// Named for the port, so that two daemons on one host do not sign each other's users out.
fn cookie_name(host: &Authority) -> String {
    format!("coalmine-{}", host.port_u16().unwrap_or(80))
}

fn unauthorised(field: &str, what: &str) -> Problem {
    let detail = format!(
        "{what}; open the sign-in link that `coalmine serve` printed, or send `Authorization: Bearer TOKEN`"
    );
    Problem::field(StatusCode::UNAUTHORIZED, field, detail)
}

fn check_token(
    app: &App,
    host: &Authority,
    headers: &HeaderMap,
    only_reads: bool,
) -> Result<Access, Problem> {
    let token = &app.settings.token;
    if let Some(credentials) = header_text(headers, header::AUTHORIZATION) {
        return match credentials.split_once(' ') {
            Some((scheme, offered))
                if scheme.eq_ignore_ascii_case("bearer") && token.is(offered.trim()) =>
            {
                Ok(Access { may_change: true })
            }
            _ => Err(unauthorised("Authorization", "the token is wrong")),
        };
    }
    let mut cookies = header_text(headers, header::COOKIE)
        .unwrap_or_default()
        .split(';')
        .filter_map(|pair| pair.trim().split_once('='));
    let has_cookie =
        cookies.any(|(name, value)| name == cookie_name(host) && token.is_cookie(value));
    match (has_cookie, only_reads) {
        // A browser sends its cookie for any page, so a change must also show that it comes from ours.
        (true, false) if !headers.contains_key(header::ORIGIN) => Err(Problem::field(
            StatusCode::FORBIDDEN,
            "Origin",
            "a change that relies on the cookie needs an Origin header",
        )),
        (true, _) => Ok(Access { may_change: true }),
        (false, true) if app.settings.public_read => Ok(Access { may_change: false }),
        (false, _) => Err(unauthorised("Authorization", "a token is needed")),
    }
}

fn sign_in_token(request: &Request) -> Option<String> {
    let mut pairs = form_urlencoded::parse(request.uri().query()?.as_bytes());
    pairs.find(|(name, _)| name == "token").map(|(_, token)| token.into_owned())
}

/// An address's query, without any token.
pub fn view_of(address: &Uri) -> Pairs {
    let mut view = Pairs::of_form(address.query().unwrap_or_default().as_bytes());
    view.0.retain(|(name, _)| name != "token");
    view
}

/// Sets the cookie, and moves on to the same page without the token in its address.
fn sign_in(app: &App, host: &Authority, address: &Uri, offered: &str) -> Result<Response, Problem> {
    if !app.settings.token.is(offered) {
        return Err(unauthorised("token", "this token is wrong"));
    }
    // Lax, as a strict cookie is withheld when the link is followed from a chat or a mail.
    let cookie = format!(
        "{}={}; HttpOnly; SameSite=Lax; Path=/",
        cookie_name(host),
        app.settings.token.cookie()
    );
    // Two slashes at the start would lead to another host.
    let view = view_of(address);
    let query = if view.0.is_empty() { String::new() } else { format!("?{}", view.encoded()) };
    let page = format!("/{}{query}", address.path().trim_start_matches(['/', '\\']));
    Ok(([(header::SET_COOKIE, cookie)], Redirect::to(&page)).into_response())
}
