//! Streamable HTTP, served by rmcp. This adds limits and batches, and ties a session to the credentials that opened it.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures_util::stream::select_all;
use http::request::Parts;
use http::{Method, Request, StatusCode};
use http_body_util::{BodyExt, BodyStream, Full, StreamBody};
use rmcp::model::ProtocolVersion;
use rmcp::transport::streamable_http_server::session::local::LocalSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use tokio::sync::Mutex;

use super::load::{Share, User, room_for_a_session};
use super::message::{self, Envelope, Received};
use super::refusal::Refusal;
use super::reply::{Reply, counted, reply};
use crate::firewall::{Caller, Fingerprint};
use crate::server::Frontend;

const SESSION_ID: &str = "mcp-session-id";
const REVISION: &str = "mcp-protocol-version";

#[derive(Clone, Copy, PartialEq)]
struct Owner {
    user: User,
    credentials: Fingerprint,
}

pub struct Streamable {
    service: StreamableHttpService<Frontend, LocalSessionManager>,
    manager: Arc<LocalSessionManager>,
    owners: Mutex<HashMap<String, Owner>>,
}

impl Streamable {
    pub fn new(frontend: Frontend) -> Self {
        let mut manager = LocalSessionManager::default();
        // rmcp would keep each answer for a minute, however many there are, in case a client asks for it again.
        manager.session_config.completed_cache_ttl = Duration::ZERO;
        let manager = Arc::new(manager);
        // The gate has checked Host and Origin already, in the same way as for SSE.
        let config = StreamableHttpServerConfig::default().disable_allowed_hosts().with_json_response(true);
        let service = StreamableHttpService::new(move || Ok(frontend.clone()), manager.clone(), config);
        Self { service, manager, owners: Mutex::default() }
    }

    pub async fn answer(&self, request: Request<Bytes>, caller: Caller, mut share: Share) -> Result<Reply, Refusal> {
        let (mut head, body) = request.into_parts();
        let owner = Owner { user: share.user, credentials: caller.credentials.fingerprint };
        if revision(&head) >= ProtocolVersion::V_2026_07_28.as_str() {
            // This revision has no sessions, and says to ignore the header.
            head.headers.remove(SESSION_ID);
        }
        let session = head.headers.get(SESSION_ID).map(|session| session.to_str().unwrap_or_default());
        if let Some(session) = session
            && self.owners.lock().await.get(session) != Some(&owner)
        {
            return Err(Refusal::no_session());
        }
        if head.method != Method::POST {
            return Ok(self.handle(head, Bytes::new()).await);
        }
        let (has_session, received) = (session.is_some(), message::admit(&body, &mut share)?);
        // The handler holds the share too, since it outlives a client that hangs up.
        let share = Arc::new(share);
        head.extensions.insert(share.clone());
        head.extensions.insert(caller);
        let reply = match received {
            Received::One(sent) if sent.opens_a_session() && !has_session => {
                self.open(head, body.slice_ref(sent.text), owner).await?
            }
            Received::One(sent) => self.handle(head, body.slice_ref(sent.text)).await,
            Received::Batch(batch) => self.handle_batch(head, &batch).await?,
        };
        Ok(counted(reply, share))
    }

    async fn handle(&self, head: Parts, body: Bytes) -> Reply {
        self.service.handle(Request::from_parts(head, Full::new(body))).await
    }

    /// The lock is held until the session is counted. Opening one waits for nobody.
    async fn open(&self, head: Parts, body: Bytes, owner: Owner) -> Result<Reply, Refusal> {
        let mut owners = self.owners.lock().await;
        let live = self.manager.sessions.read().await;
        owners.retain(|session, _| live.contains_key(session.as_str()));
        drop(live);
        room_for_a_session(owners.values().map(|owner| owner.user), owner.user)?;
        let reply = self.handle(head, body).await;
        if let Some(session) = reply.headers().get(SESSION_ID).and_then(|session| session.to_str().ok()) {
            owners.insert(session.to_owned(), owner);
        }
        Ok(reply)
    }

    /// rmcp takes one message at a time. In a session it answers each request with a stream, and these become one.
    async fn handle_batch(&self, head: Parts, batch: &[Envelope<'_>]) -> Result<Reply, Refusal> {
        if revision(&head) > ProtocolVersion::V_2025_03_26.as_str() || !head.headers.contains_key(SESSION_ID) {
            return Err(Refusal::invalid(
                "Only a session of MCP 2025-03-26 takes batches. Send one message at a time.",
            ));
        }
        batch.iter().try_for_each(|sent| sent.parse().map(drop))?;
        let (mut streams, mut whole) = (Vec::new(), reply(StatusCode::ACCEPTED, "text/plain", "").into_parts().0);
        for sent in batch {
            let (part, body) = self.handle(head.clone(), Bytes::copy_from_slice(sent.text)).await.into_parts();
            match part.status {
                StatusCode::ACCEPTED => continue,
                StatusCode::OK => whole = part,
                _ => return Ok(Reply::from_parts(part, body)),
            }
            streams.push(BodyStream::new(body));
        }
        Ok(Reply::from_parts(whole, BodyExt::boxed(StreamBody::new(select_all(streams)))))
    }
}

/// Revisions are dates, so they compare as text. Clients before 2025-06-18 name none.
fn revision(head: &Parts) -> &str {
    head.headers.get(REVISION).and_then(|revision| revision.to_str().ok()).unwrap_or_default()
}
