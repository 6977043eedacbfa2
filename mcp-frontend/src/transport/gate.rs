//! What every HTTP request passes before a transport sees it: Host, Origin, credentials and size.

use std::net::IpAddr;
use std::sync::Arc;

use bytes::Bytes;
use http::header::{AUTHORIZATION, ORIGIN};
use http::request::Parts;
use http::{HeaderMap, Method, Request, StatusCode};
use http_body_util::BodyExt;
use hyper::body::{Body, Incoming};
use tokio::time::timeout;

use super::browsers::{self, Allowed};
use super::load::{Amount, Load, Share, User};
use super::refusal::Refusal;
use super::reply::{Reply, reply};
use super::sse::Sse;
use super::streamable::Streamable;
use crate::firewall::{Caller, Credentials, FORWARDED_FOR, Firewall};
use crate::limits::{BODY_TIME, HEADER_BYTES, MESSAGE_BYTES};

pub enum Protocol {
    Streamable(Box<Streamable>),
    Sse(Sse),
}

pub struct Gate {
    pub firewall: Arc<Firewall>,
    pub protocol: Protocol,
    pub allowed: Allowed,
    pub load: Load,
}

impl Gate {
    pub fn path(&self) -> &'static str {
        match self.protocol {
            Protocol::Streamable(_) => "/mcp",
            Protocol::Sse(_) => "/sse",
        }
    }

    /// `recognised` is called once the credentials have proved valid.
    pub async fn answer(&self, request: Request<Incoming>, peer: IpAddr, recognised: impl FnOnce(User)) -> Reply {
        if path(request.uri()) == "/healthz" {
            return reply(StatusCode::OK, "text/plain", "ok\n");
        }
        if let Err(refusal) = self.allowed.check(request.headers()) {
            return refusal.into();
        }
        let origin = request.headers().get(ORIGIN).cloned();
        let mut reply = self.admit(request, peer, recognised).await.unwrap_or_else(Reply::from);
        if let Some(origin) = origin {
            browsers::show_to(origin, reply.headers_mut());
        }
        reply
    }

    async fn admit(
        &self,
        request: Request<Incoming>,
        peer: IpAddr,
        recognised: impl FnOnce(User),
    ) -> Result<Reply, Refusal> {
        let (head, mut body) = request.into_parts();
        check_size(&head)?;
        if path(&head.uri) != self.path() {
            return Err(Refusal::new(StatusCode::NOT_FOUND, format!("MCP is served at {}.", self.path())));
        }
        if head.method == Method::OPTIONS {
            return Ok(browsers::preflight(&head.headers));
        }
        let (caller, user) = self.identify(&head.headers, peer).await?;
        recognised(user);
        let mut share = self.load.share(user);
        let read = timeout(BODY_TIME, read_body(&mut body, &mut share)).await.map_err(|_| {
            Refusal::new(StatusCode::REQUEST_TIMEOUT, format!("A body must arrive within {BODY_TIME:?}."))
        })?;
        if read.is_err() {
            // Most clients read no reply until they have sent everything, so closing now would hide the refusal.
            tokio::spawn(timeout(BODY_TIME, async move { while let Some(Ok(_)) = body.frame().await {} }));
        }
        let request = Request::from_parts(head, read?);
        match &self.protocol {
            Protocol::Streamable(streamable) => streamable.answer(request, caller, share).await,
            Protocol::Sse(sse) => sse.answer(request, caller, share).await,
        }
    }

    async fn identify(&self, headers: &HeaderMap, peer: IpAddr) -> Result<(Caller, User), Refusal> {
        let Some(credentials) = headers.get(AUTHORIZATION).cloned().and_then(Credentials::from_header) else {
            let advice = "Send Authorization: Bearer with an API key or firewall token, or Basic with login and key.";
            return Err(Refusal::new(StatusCode::UNAUTHORIZED, advice));
        };
        let peer = peer.to_canonical().to_string();
        let earlier = headers.get_all(FORWARDED_FOR).iter().filter_map(|addresses| addresses.to_str().ok());
        let forwarded_for = earlier.chain([peer.as_str()]).collect::<Vec<_>>().join(", ").try_into().ok();
        let caller = Caller { firewall: self.firewall.clone(), credentials, forwarded_for };
        let failure = match caller.identity().await {
            Ok(identity) => return Ok((caller, identity.uid)),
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

fn path(uri: &http::Uri) -> &str {
    uri.path().trim_end_matches('/')
}

fn check_size(head: &Parts) -> Result<(), Refusal> {
    if head.headers.iter().map(|(name, value)| name.as_str().len() + value.len()).sum::<usize>() <= HEADER_BYTES {
        return Ok(());
    }
    let message = format!("Headers may have {} KiB at most.", HEADER_BYTES >> 10);
    Err(Refusal::new(StatusCode::REQUEST_HEADER_FIELDS_TOO_LARGE, message))
}

/// A body of a declared length is counted whole before it is read, and any other as it arrives.
async fn read_body(body: &mut Incoming, share: &mut Share) -> Result<Bytes, Refusal> {
    let mut text = Vec::new();
    loop {
        let bytes = text.len().saturating_add(body.size_hint().lower().try_into().unwrap_or(usize::MAX));
        if bytes > MESSAGE_BYTES {
            return Err(Refusal::too_large());
        }
        share.grow_to(Amount { bytes, ..Amount::default() })?;
        text.reserve(bytes - text.len());
        let Some(frame) = body.frame().await else { return Ok(text.into()) };
        let frame = frame.map_err(|error| Refusal::invalid(format!("The body cannot be read: {error}.")))?;
        text.extend_from_slice(&frame.into_data().unwrap_or_default());
    }
}
