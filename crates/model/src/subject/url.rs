//! Takes the credentials out of URLs.

use regex::Regex;
use std::borrow::Cow;
use std::sync::LazyLock;

/// Stands where something was taken out.
pub const HIDDEN: &str = "***";

/// The URL with [`HIDDEN`] for its user and password and for its query, any part of which may be a token.
pub fn without_credentials(url: &str) -> String {
    let Some((scheme, rest)) = url.split_once("://") else { return url.to_owned() };
    let (user, rest) = match end_of_user(rest) {
        Some(at) => (HIDDEN, &rest[at..]),
        None => ("", rest),
    };
    match rest.split_once(['?', '#']) {
        Some((place, _)) => format!("{scheme}://{user}{place}?{HIDDEN}"),
        None => format!("{scheme}://{user}{rest}"),
    }
}

/// The place of the `@` before the host, in what follows the scheme.
fn end_of_user(rest: &str) -> Option<usize> {
    let authority = rest.split(['/', '?', '#']).next().unwrap_or_default();
    let port = authority.rsplit_once(':').map_or("", |(_, port)| port);
    if authority.contains('@') || authority.ends_with(']') || port.parse::<u16>().is_ok() {
        return authority.rfind('@');
    }
    // What is no port is the start of a password with a `/` that was not escaped.
    if authority.contains(':') { rest.rfind('@') } else { None }
}

/// Whether credentials were taken out of it, so that it can no longer be fetched.
pub fn lacks_credentials(url: &str) -> bool {
    url.contains(&format!("://{HIDDEN}@")) || url.ends_with(&format!("?{HIDDEN}"))
}

/// Hides the user and the password of every URL in a text.
pub fn hide_passwords(text: &str) -> Cow<'_, str> {
    static USER: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#"://[^\s/'"]+@"#).expect("tested to parse"));
    USER.replace_all(text, format!("://{HIDDEN}@"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_keeps_its_host_and_path_and_nothing_that_could_be_a_credential() {
        for (url, kept) in [
            ("https://me:pw@host:8/a.tgz?token=t&to=a@b", "https://***@host:8/a.tgz?***"),
            ("https://token@host/a.tgz", "https://***@host/a.tgz"),
            ("https://me@work:p@w@host/a.tgz", "https://***@host/a.tgz"),
            ("https://me:p/w?@host/a.tgz", "https://***@host/a.tgz"),
            ("https://host/a.tgz#key", "https://host/a.tgz?***"),
            ("https://host:8/@scope/a.tgz", "https://host:8/@scope/a.tgz"),
            ("http://[::1]/a@2.tgz", "http://[::1]/a@2.tgz"),
        ] {
            assert_eq!(without_credentials(url), kept);
            assert_eq!(without_credentials(kept), kept);
            assert_eq!(lacks_credentials(kept), url != kept);
        }
    }
}
