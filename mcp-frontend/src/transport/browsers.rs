//! Keeps foreign web pages out, by `Host` and `Origin`, and lets the allowed ones in, by CORS.

use anyhow::Context;
use http::header::{
    ACCESS_CONTROL_ALLOW_HEADERS, ACCESS_CONTROL_ALLOW_METHODS, ACCESS_CONTROL_ALLOW_ORIGIN,
    ACCESS_CONTROL_EXPOSE_HEADERS, ACCESS_CONTROL_REQUEST_HEADERS, HOST, ORIGIN, VARY,
};
use http::uri::Authority;
use http::{HeaderMap, HeaderValue, StatusCode};
use url::Url;

use super::refusal::Refusal;
use super::reply::{Reply, reply};
use crate::settings::{Flags, is_loopback};

pub struct Allowed {
    hosts: Vec<Authority>,
    origins: Vec<Url>,
}

impl Allowed {
    pub fn new(flags: &Flags) -> anyhow::Result<Self> {
        let hosts = flags.allowed_hosts.iter().map(|host| host.trim()).filter(|host| !host.is_empty());
        let parse = |host: &str| host.parse().with_context(|| format!("--allowed-hosts: {host} is not a host name"));
        Ok(Self { hosts: hosts.map(parse).collect::<Result<_, _>>()?, origins: flags.allowed_origins.clone() })
    }

    pub fn check(&self, headers: &HeaderMap) -> Result<(), Refusal> {
        let (what, flag) = if !headers.get(HOST).is_some_and(|host| self.has_host(host)) {
            ("Host", "--allowed-hosts")
        } else if !headers.get_all(ORIGIN).iter().all(|origin| self.has_origin(origin)) {
            ("Origin", "--allowed-origins")
        } else {
            return Ok(());
        };
        Err(Refusal::new(
            StatusCode::FORBIDDEN,
            format!("This {what} is not served. The operator can add it to {flag}."),
        ))
    }

    /// A web page can point its own name at loopback, but cannot change the name in `Host`.
    fn has_host(&self, given: &HeaderValue) -> bool {
        let Ok(given) = Authority::try_from(given.as_bytes()) else { return false };
        is_loopback(Some(given.host()))
            || self.hosts.iter().any(|allowed| {
                allowed.host().eq_ignore_ascii_case(given.host())
                    && allowed.port().is_none_or(|port| given.port() == Some(port))
            })
    }

    /// `Url::origin` will not do: it makes a browser extension's origin equal to no other.
    fn has_origin(&self, given: &HeaderValue) -> bool {
        let Some(given) = given.to_str().ok().and_then(|given| Url::parse(given).ok()) else { return false };
        let same = |url: &Url| (url.scheme(), url.host(), url.port()) == (given.scheme(), given.host(), given.port());
        is_loopback(given.host_str()) || self.origins.iter().any(same)
    }
}

/// Answers the question that a browser asks, without credentials, before a page's own request.
pub fn preflight(request: &HeaderMap) -> Reply {
    let mut reply = reply(StatusCode::NO_CONTENT, "text/plain", "");
    reply.headers_mut().insert(ACCESS_CONTROL_ALLOW_METHODS, HeaderValue::from_static("GET, POST, DELETE"));
    if let Some(names) = request.get(ACCESS_CONTROL_REQUEST_HEADERS) {
        reply.headers_mut().insert(ACCESS_CONTROL_ALLOW_HEADERS, names.clone());
    }
    reply
}

/// A browser's stored logins stay out of it: the page must send `Authorization` itself.
pub fn show_to(origin: HeaderValue, reply: &mut HeaderMap) {
    reply.insert(ACCESS_CONTROL_ALLOW_ORIGIN, origin);
    reply.insert(
        ACCESS_CONTROL_EXPOSE_HEADERS,
        HeaderValue::from_static("Mcp-Session-Id, WWW-Authenticate, Retry-After"),
    );
    reply.insert(VARY, HeaderValue::from_static("Origin"));
}
