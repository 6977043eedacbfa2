//! What every HTTP request passes before a transport sees it: Host, Origin, credentials and size.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use bytes::Bytes;
use http::header::{AUTHORIZATION, HOST, ORIGIN};
use http::uri::Authority;
use http::{HeaderMap, Request, StatusCode};
use http_body_util::{BodyExt, LengthLimitError, Limited};
use hyper::body::{Body, Incoming};
use tokio::sync::Semaphore;
use url::{Origin, Url};

use super::reply::{Refusal, Reply, reply};
use super::sse::Sse;
use super::streamable::Streamable;
use crate::firewall::{Caller, Credentials, FORWARDED_FOR, Firewall};
use crate::settings::Flags;

const LOOPBACK: [&str; 3] = ["localhost", "127.0.0.1", "[::1]"];
const MAX_BODY_BYTES: usize = 4 << 20;
const MAX_BYTES_IN_FLIGHT: usize = 64 << 20;
const BODY_TIMEOUT: Duration = Duration::from_secs(30);

pub enum Protocol {
    Streamable(Box<Streamable>),
    Sse(Sse),
}

pub struct Gate {
    firewall: Arc<Firewall>,
    protocol: Protocol,
    hosts: Vec<Authority>,
    origins: Vec<Origin>,
    bytes_in_flight: Semaphore,
}

impl Gate {
    pub fn new(flags: &Flags, firewall: Arc<Firewall>, protocol: Protocol) -> anyhow::Result<Self> {
        let hosts = flags.allowed_hosts.iter().map(|host| host.trim()).filter(|host| !host.is_empty()).chain(LOOPBACK);
        let parse = |host: &str| host.parse().with_context(|| format!("--allowed-hosts: {host} is not a host name"));
        let origins = flags.allowed_origins.iter().map(Url::origin).collect();
        let hosts = hosts.map(parse).collect::<Result<_, _>>()?;
        Ok(Self { firewall, protocol, hosts, origins, bytes_in_flight: Semaphore::new(MAX_BYTES_IN_FLIGHT) })
    }

    pub fn path(&self) -> &'static str {
        match self.protocol {
            Protocol::Streamable(_) => "/mcp",
            Protocol::Sse(_) => "/sse",
        }
    }

    pub async fn answer(&self, request: Request<Incoming>, peer: IpAddr) -> Reply {
        self.admit(request, peer).await.unwrap_or_else(Reply::from)
    }

    async fn admit(&self, request: Request<Incoming>, peer: IpAddr) -> Result<Reply, Refusal> {
        let (head, body) = request.into_parts();
        let path = head.uri.path().trim_end_matches('/');
        if path == "/healthz" {
            return Ok(reply(StatusCode::OK, "text/plain", "ok\n"));
        }
        self.check_host(&head.headers)?;
        self.check_origin(&head.headers)?;
        if path != self.path() {
            return Err(Refusal::new(StatusCode::NOT_FOUND, format!("MCP is served at {}.", self.path())));
        }
        let caller = self.identify(&head.headers, peer).await?;
        let expected = body.size_hint().upper().unwrap_or(u64::MAX).min(MAX_BODY_BYTES as u64);
        let _room = self.bytes_in_flight.try_acquire_many(expected as u32).map_err(|_| {
            let message = format!("Requests of {} MiB are arriving already. Retry shortly.", MAX_BYTES_IN_FLIGHT >> 20);
            Refusal::new(StatusCode::SERVICE_UNAVAILABLE, message)
        })?;
        let request = Request::from_parts(head, read_body(body).await?);
        match &self.protocol {
            Protocol::Streamable(streamable) => streamable.answer(request, caller).await,
            Protocol::Sse(sse) => sse.answer(request, caller),
        }
    }

    /// A web page can point its own name at loopback, but cannot change the name in `Host`.
    fn check_host(&self, headers: &HeaderMap) -> Result<(), Refusal> {
        let given = headers.get(HOST).and_then(|host| Authority::try_from(host.as_bytes()).ok());
        let allows = |given: &Authority, allowed: &Authority| {
            allowed.host().eq_ignore_ascii_case(given.host())
                && allowed.port().is_none_or(|port| given.port() == Some(port))
        };
        if given.is_some_and(|given| self.hosts.iter().any(|allowed| allows(&given, allowed))) {
            return Ok(());
        }
        Err(Refusal::new(StatusCode::FORBIDDEN, "This Host is not served. The operator can add it to --allowed-hosts."))
    }

    fn check_origin(&self, headers: &HeaderMap) -> Result<(), Refusal> {
        let allowed = |url: Url| {
            self.origins.contains(&url.origin()) || url.host_str().is_some_and(|host| LOOPBACK.contains(&host))
        };
        let mut given = headers.get_all(ORIGIN).iter();
        if given.all(|origin| origin.to_str().ok().and_then(|origin| Url::parse(origin).ok()).is_some_and(allowed)) {
            return Ok(());
        }
        Err(Refusal::new(
            StatusCode::FORBIDDEN,
            "This Origin is not served. The operator can add it to --allowed-origins.",
        ))
    }

    async fn identify(&self, headers: &HeaderMap, peer: IpAddr) -> Result<Caller, Refusal> {
        let Some(credentials) = headers.get(AUTHORIZATION).cloned().and_then(Credentials::from_header) else {
            let advice = "Send Authorization: Bearer with an API key or firewall token, or Basic with login and key.";
            return Err(Refusal::new(StatusCode::UNAUTHORIZED, advice));
        };
        let peer = peer.to_canonical().to_string();
        let earlier = headers.get_all(FORWARDED_FOR).iter().filter_map(|addresses| addresses.to_str().ok());
        let forwarded_for = earlier.chain([peer.as_str()]).collect::<Vec<_>>().join(", ").try_into().ok();
        let caller = Caller { firewall: self.firewall.clone(), credentials, forwarded_for };
        let failure = match caller.identity().await {
            Ok(_) => return Ok(caller),
            Err(failure) => failure,
        };
        let status = match failure.code.as_str() {
            "unauthenticated" => StatusCode::UNAUTHORIZED,
            "rate_limited" => StatusCode::TOO_MANY_REQUESTS,
            code if code.ends_with("_unavailable") => StatusCode::SERVICE_UNAVAILABLE,
            _ => StatusCode::FORBIDDEN,
        };
        Err(Refusal::new(status, failure.to_string()))
    }
}

async fn read_body(body: Incoming) -> Result<Bytes, Refusal> {
    let too_large = || {
        Refusal::new(StatusCode::PAYLOAD_TOO_LARGE, format!("A request may have {} MiB at most.", MAX_BODY_BYTES >> 20))
    };
    if body.size_hint().lower() > MAX_BODY_BYTES as u64 {
        return Err(too_large());
    }
    match tokio::time::timeout(BODY_TIMEOUT, Limited::new(body, MAX_BODY_BYTES).collect()).await {
        Ok(Ok(body)) => Ok(body.to_bytes()),
        Ok(Err(error)) if error.is::<LengthLimitError>() => Err(too_large()),
        Ok(Err(error)) => Err(Refusal::new(StatusCode::BAD_REQUEST, format!("The body cannot be read: {error}."))),
        Err(_) => {
            Err(Refusal::new(StatusCode::REQUEST_TIMEOUT, format!("A body must arrive within {BODY_TIMEOUT:?}.")))
        }
    }
}
