//! Reads a request from a connection and writes its response, within the limits on size and time.

use std::net::IpAddr;
use std::time::Duration;

use bytes::Bytes;
use futures_util::stream::BoxStream;
use futures_util::{FutureExt, StreamExt};
use http::header::{CONTENT_LENGTH, EXPECT, SET_COOKIE, TRANSFER_ENCODING};
use http::{HeaderMap, HeaderValue, Method, Response, Version, request, response};
use odoo_firewall_net::fairness::note_sender;
use odoo_firewall_net::memory::{BodyBuffer, MemoryBudget, OverLimit};
use odoo_firewall_rules::Code;
use pingora_core::ErrorType;
use pingora_core::protocols::Stream;
use pingora_core::protocols::http::ServerSession;
use pingora_http::ResponseHeader;
use tokio::time::{Instant, timeout, timeout_at};

use super::connection_limit::{Crowded, Slot};
use super::socket;
use crate::protocol::Failure;
use crate::protocol::limits::{BODY_TIME, HEADER_BYTES, HEADER_TIME, LONGEST_STALL, MIB, SLOWEST_TRANSFER};

const LONGEST_WAIT_FOR_MEMORY: Duration = Duration::from_secs(30);
/// A response that has not advanced by this much has stalled.
const PIECE: usize = 256 * 1024;

/// What stays the same from one request of a connection to the next.
pub struct Downstream {
    pub address: IpAddr,
    pub uses_tls: bool,
    pub slot: Slot,
}

/// A connection on which a request's headers have come.
pub struct Connection<'a> {
    session: ServerSession,
    downstream: &'a mut Downstream,
}

impl<'a> Connection<'a> {
    /// `None` when the connection is of no more use.
    pub async fn next_request(stream: Stream, downstream: &'a mut Downstream) -> Option<Self> {
        let mut session = ServerSession::new_http1(stream);
        // pingora's timeouts apply to each read, so a client that sends a byte at a time would never reach them.
        session.set_keepalive(Some(0));
        session.set_read_timeout(None);
        // Headers that are a little over the limit are read whole, and refused in the client's own protocol.
        socket::allow(&session, 2 * HEADER_BYTES);
        let outcome = downstream.slot.wait_for(timeout(HEADER_TIME, session.read_request())).await;
        let left = socket::allow(&session, usize::MAX);
        let (status, message) = match outcome {
            Ok(Ok(Ok(true))) => return Some(Self { session, downstream }),
            Ok(Ok(Ok(false)) | Err(_)) => return None,
            Ok(Ok(Err(_))) if left == Some(0) => (431, oversized_head()),
            Ok(Ok(Err(_))) => (400, "The request is not HTTP, or has more than 256 headers.".to_owned()),
            Err(crowded) => (429, no_room(crowded)),
        };
        // So short a reply has to wait only for a client that does not read.
        Box::pin(session.respond_error_with_body(status, message.into())).now_or_never()?.ok()?;
        Box::pin(session.finish_body()).now_or_never();
        None
    }

    pub fn head(&self) -> &request::Parts {
        self.session.req_header()
    }

    pub fn peer(&self) -> IpAddr {
        self.downstream.address
    }

    /// The message that refuses headers over the limit.
    pub fn head_too_large(&self) -> Option<String> {
        let head = self.session.req_header();
        let header_bytes: usize = head.headers.iter().map(|(name, value)| name.as_str().len() + value.len()).sum();
        (header_bytes + head.raw_path().len() > HEADER_BYTES).then(oversized_head)
    }

    pub async fn read_body(&mut self, budget: &MemoryBudget, limit: usize) -> Result<Bytes, Failure> {
        if let Some(message) = self.head_too_large() {
            return Err(Failure { status: Some(431), ..Failure::refused(Code::TooLarge, message) });
        }
        read_body(&mut self.session, &mut self.downstream.slot, budget, limit).await
    }

    pub fn close_afterwards(&mut self) {
        self.session.set_keepalive(None);
    }

    pub fn is_slot_wanted(&self) -> bool {
        self.downstream.slot.is_wanted()
    }

    /// Waits until the client closes the connection, or sends more. Says whether it closed it.
    pub async fn is_closed(&mut self) -> bool {
        let outcome = self.session.read_body_or_idle(true).await;
        // pingora has taken a byte of the next request, if that is what came.
        self.close_afterwards();
        outcome.is_err_and(|error| error.etype != ErrorType::ConnectError)
    }

    /// Gives the socket back if it can take another request.
    pub async fn respond(mut self, response: Response<Bytes>) -> Option<Stream> {
        let (mut head, mut body) = response.into_parts();
        head.headers.insert(CONTENT_LENGTH, body.len().into());
        if head.headers.contains_key(SET_COOKIE) && self.is_encrypted() {
            keep_cookies_to_tls(&mut head.headers);
        }
        if self.head().method == Method::HEAD {
            body.clear();
        }
        let Self { session, downstream } = &mut self;
        let time = BODY_TIME + transfer_time(body.len());
        let write = async {
            session.write_response_header(Box::new(ResponseHeader::from(head))).await?;
            write_body(session, body).await?;
            anyhow::Ok(session.finish_body().await?)
        };
        timeout(time, write).await.ok()?.ok()?;
        if !session.is_body_done() {
            // Most clients read nothing until they have sent everything. Closing on them would lose the refusal.
            let discard = Box::pin(timeout(BODY_TIME, session.drain_request_body()));
            downstream.slot.wait_for(discard).await.ok()?.ok()?.ok()?;
        }
        Some(timeout(BODY_TIME, self.session.finish()).await.ok()?.ok()??.into_parts().0)
    }

    /// After an error the last chunk is never sent, so the client knows that its file is not whole.
    pub async fn respond_in_pieces(
        mut self,
        mut head: response::Parts,
        mut pieces: BoxStream<'static, anyhow::Result<Vec<u8>>>,
    ) -> anyhow::Result<()> {
        self.close_afterwards();
        let (version, wants_body) = (self.head().version, self.head().method != Method::HEAD);
        if version == Version::HTTP_11 {
            head.headers.insert(TRANSFER_ENCODING, HeaderValue::from_static("chunked"));
        }
        let session = &mut self.session;
        timeout(BODY_TIME, session.write_response_header(Box::new(ResponseHeader::from(head)))).await??;
        while wants_body && let Some(piece) = pieces.next().await.transpose()? {
            write_body(session, piece.into()).await?;
        }
        timeout(LONGEST_STALL, self.session.finish()).await??;
        Ok(())
    }

    /// The header needs no trusted sender: a client that lies in it only loses its own cookie.
    fn is_encrypted(&self) -> bool {
        self.downstream.uses_tls || self.head().headers.get("x-forwarded-proto").is_some_and(|scheme| scheme == "https")
    }
}

async fn read_body(
    session: &mut ServerSession,
    slot: &mut Slot,
    budget: &MemoryBudget,
    limit: usize,
) -> Result<Bytes, Failure> {
    let too_large = |OverLimit| {
        let message = format!("The body is over {} MiB (--max-body-mib). Split it into smaller calls.", limit / MIB);
        Failure::refused(Code::TooLarge, message)
    };
    let head = session.req_header();
    let announced = head.headers.get(CONTENT_LENGTH).and_then(|length| length.to_str().ok()?.parse().ok());
    let mut buffer = BodyBuffer::new(budget, limit, announced).map_err(too_large)?;
    if head.version == Version::HTTP_11 && head.headers.contains_key(EXPECT) {
        let go_on = Box::pin(timeout(BODY_TIME, session.write_continue_response()));
        go_on.await.map_err(|_| too_slow())?.map_err(|_| cut_short())?;
    }

    let mut behind_since = Instant::now();
    let mut is_first = true;
    while !session.is_body_done() {
        let chunk = tokio::select! {
            biased;
            chunk = slot.wait_since(behind_since, timeout_at(behind_since + BODY_TIME, session.read_request_body())) => {
                chunk?.map_err(|_| too_slow())?
            }
            () = buffer.in_the_way() => return Err(stalled()),
        };
        let Some(chunk) = chunk.map_err(|_| cut_short())? else { break };
        if std::mem::take(&mut is_first) {
            buffer.expect_request_of(note_sender(&session.req_header().headers, &chunk));
        }
        let (allowance, arrived) = (transfer_time(chunk.len()), Instant::now());
        let stored = slot.wait_for(timeout(LONGEST_WAIT_FOR_MEMORY, buffer.push(chunk))).await?;
        stored.map_err(|_| too_busy())?.map_err(too_large)?;
        // A fast start earns no long pause, during which the client would keep its share of the memory.
        behind_since = (behind_since + allowance + arrived.elapsed()).min(Instant::now());
    }
    Ok(buffer.finish())
}

/// A client that does not read would keep the body's share of the memory from the others.
async fn write_body(session: &mut ServerSession, mut body: Bytes) -> anyhow::Result<()> {
    while !body.is_empty() {
        let piece = body.split_to(body.len().min(PIECE));
        timeout(LONGEST_STALL, session.write_response_body(piece, false)).await??;
    }
    Ok(())
}

fn keep_cookies_to_tls(headers: &mut HeaderMap) {
    for (_, cookie) in headers.iter_mut().filter(|(name, _)| *name == SET_COOKIE) {
        if let Ok(secure) = [cookie.as_bytes(), b"; Secure"].concat().try_into() {
            *cookie = secure;
        }
    }
}

fn transfer_time(bytes: usize) -> Duration {
    Duration::from_secs_f64(bytes as f64 / SLOWEST_TRANSFER as f64)
}

fn oversized_head() -> String {
    format!("The request's headers are over {} KiB. Send fewer.", HEADER_BYTES / 1024)
}

fn no_room(Crowded(limit): Crowded) -> String {
    format!("All {limit} connections are in use, and this one had been waited for longest. Nothing ran. Try again.")
}

impl From<Crowded> for Failure {
    fn from(crowded: Crowded) -> Self {
        Self::rate_limited(no_room(crowded), 1)
    }
}

fn cut_short() -> Failure {
    Failure::bad_request("The body ended early, or its chunks are malformed. Send it again.")
}

fn too_slow() -> Failure {
    let message = format!("The body arrived at under {} KiB a second. Send it again.", SLOWEST_TRANSFER / 1024);
    Failure { status: Some(408), ..Failure::bad_request(message) }
}

fn stalled() -> Failure {
    Failure::rate_limited("The body stalled while other requests waited for its memory. Nothing ran. Try again.", 1)
}

fn too_busy() -> Failure {
    Failure::rate_limited("Other large requests fill the firewall's memory (--bodies-in-flight-mib). Try again.", 5)
}
