//! Reads requests from a connection and writes responses to it, within the limits on size and time.

use std::net::{IpAddr, Ipv4Addr};
use std::time::Duration;

use bytes::Bytes;
use http::header::{CONTENT_LENGTH, EXPECT, SET_COOKIE};
use http::{HeaderMap, Method, Response};
use odoo_firewall_rules::Code;
use pingora_core::apps::{HttpPersistentSettings, ReusedHttpStream};
use pingora_core::protocols::http::ServerSession;
use pingora_http::ResponseHeader;
use tokio::time::{Instant, timeout, timeout_at};

use super::metered;
use crate::limits::{BODY_TIME, HEADER_BYTES, HEADER_TIME, MIB, SLOWEST_TRANSFER};
use crate::memory::{BodyBuffer, MemoryBudget, OverLimit};
use crate::outcome::Failure;

const LONGEST_WAIT_FOR_MEMORY: Duration = Duration::from_secs(30);

/// Whether a request has come. If not, the connection is of no more use.
pub(super) async fn read_head(session: &mut ServerSession) -> bool {
    // pingora's timeouts apply to each read, so a client that sends a byte at a time would never reach them.
    session.set_keepalive(Some(0));
    session.set_read_timeout(None);
    // Headers that are a little over the limit are read whole, and refused in the client's own protocol.
    metered::allow(session, 2 * HEADER_BYTES);
    let outcome = timeout(HEADER_TIME, session.read_request()).await;
    let left = metered::allow(session, usize::MAX);
    match outcome {
        Ok(Ok(arrived)) => arrived,
        Ok(Err(_)) => {
            let (status, message) = match left {
                Some(0) => (431, oversized_head()),
                _ => (400, "The request is not HTTP, or has more than 256 headers.".to_owned()),
            };
            let _ = timeout(BODY_TIME, Box::pin(session.respond_error_with_body(status, message.into()))).await;
            false
        }
        Err(_) => false,
    }
}

pub(super) fn peer(session: &ServerSession) -> IpAddr {
    session
        .client_addr()
        .and_then(|address| address.as_inet())
        .map_or(Ipv4Addr::UNSPECIFIED.into(), |socket| socket.ip())
}

pub(super) fn head_is_too_large(session: &ServerSession) -> bool {
    let head = session.req_header();
    let header_bytes: usize = head.headers.iter().map(|(name, value)| name.as_str().len() + value.len()).sum();
    header_bytes + head.raw_path().len() > HEADER_BYTES
}

pub(super) fn oversized_head() -> String {
    format!("The request's headers are over {} KiB. Send fewer.", HEADER_BYTES / 1024)
}

pub(super) async fn read_body(
    session: &mut ServerSession,
    budget: &MemoryBudget,
    limit: usize,
) -> Result<Bytes, Failure> {
    let head = session.req_header();
    if head_is_too_large(session) {
        return Err(Failure { status: Some(431), ..Failure::refused(Code::TooLarge, oversized_head()) });
    }
    let too_large = |OverLimit| {
        let message = format!("The body is over {} MiB (--max-body-mib). Split it into smaller calls.", limit / MIB);
        Failure::refused(Code::TooLarge, message)
    };
    let announced = head.headers.get(CONTENT_LENGTH).and_then(|length| length.to_str().ok()?.parse().ok());
    let mut buffer = BodyBuffer::new(budget, limit, announced).map_err(too_large)?;
    if head.headers.contains_key(EXPECT) {
        Box::pin(session.write_continue_response()).await.map_err(|_| cut_short())?;
    }

    let mut deadline = Instant::now() + BODY_TIME;
    while !session.is_body_done() {
        let chunk = timeout_at(deadline, session.read_request_body()).await.map_err(|_| too_slow())?;
        let Some(chunk) = chunk.map_err(|_| cut_short())? else { break };
        let (allowance, arrived) = (transfer_time(chunk.len()), Instant::now());
        timeout(LONGEST_WAIT_FOR_MEMORY, buffer.push(chunk)).await.map_err(|_| too_busy())?.map_err(too_large)?;
        // A fast start earns no long pause, during which the client would keep its share of the memory.
        deadline = (deadline + allowance + arrived.elapsed()).min(Instant::now() + BODY_TIME);
    }
    Ok(buffer.finish())
}

/// Gives the connection back if it can take another request.
pub(super) async fn respond(mut session: ServerSession, response: Response<Bytes>) -> Option<ReusedHttpStream> {
    let (mut head, mut body) = response.into_parts();
    head.headers.insert(CONTENT_LENGTH, body.len().into());
    if head.headers.contains_key(SET_COOKIE) && is_encrypted(&session) {
        keep_cookies_to_tls(&mut head.headers);
    }
    if session.req_header().method == Method::HEAD {
        body.clear();
    }
    let time = BODY_TIME + transfer_time(body.len());
    let write = async {
        session.write_response_header(Box::new(ResponseHeader::from(head))).await?;
        session.write_response_body(body, true).await
    };
    timeout(time, write).await.ok()?.ok()?;
    if !session.is_body_done() {
        Box::pin(discard_body(&mut session)).await;
    }
    let settings = HttpPersistentSettings::for_session(&session);
    Some(ReusedHttpStream::from_reusable_stream(session.finish().await.ok()??, settings))
}

/// The header needs no trusted sender: a client that lies in it only loses its own cookie.
fn is_encrypted(session: &ServerSession) -> bool {
    session.digest().is_some_and(|digest| digest.ssl_digest.is_some())
        || session.req_header().headers.get("x-forwarded-proto").is_some_and(|scheme| scheme == "https")
}

fn keep_cookies_to_tls(headers: &mut HeaderMap) {
    for (_, cookie) in headers.iter_mut().filter(|(name, _)| *name == SET_COOKIE) {
        if let Ok(secure) = [cookie.as_bytes(), b"; Secure"].concat().try_into() {
            *cookie = secure;
        }
    }
}

/// Most clients read nothing until they have sent everything. Closing on them would lose the refusal.
async fn discard_body(session: &mut ServerSession) {
    let _ = timeout(BODY_TIME, session.drain_request_body()).await;
}

fn transfer_time(bytes: usize) -> Duration {
    Duration::from_secs_f64(bytes as f64 / SLOWEST_TRANSFER as f64)
}

fn cut_short() -> Failure {
    Failure::bad_request("The body ended early, or its chunks are malformed. Send it again.")
}

fn too_slow() -> Failure {
    let message = format!("The body arrived at under {} KiB a second. Send it again.", SLOWEST_TRANSFER / 1024);
    Failure { status: Some(408), ..Failure::bad_request(message) }
}

fn too_busy() -> Failure {
    Failure::rate_limited("Other large requests fill the firewall's memory (--bodies-in-flight-mib). Try again.", 5)
}
