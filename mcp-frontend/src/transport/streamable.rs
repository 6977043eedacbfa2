//! Streamable HTTP, served by rmcp. This adds a bound on sessions, and ties each to the credentials that opened it.

use std::collections::HashMap;
use std::sync::Arc;

use bytes::Bytes;
use http::Request;
use http_body_util::Full;
use rmcp::transport::streamable_http_server::session::local::LocalSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use serde::Deserialize;
use tokio::sync::Mutex;

use super::has_room;
use super::reply::{Refusal, Reply};
use crate::firewall::{Caller, Fingerprint};
use crate::server::Frontend;

const SESSION_ID: &str = "mcp-session-id";

pub struct Streamable {
    service: StreamableHttpService<Frontend, LocalSessionManager>,
    manager: Arc<LocalSessionManager>,
    owners: Mutex<HashMap<String, Fingerprint>>,
}

impl Streamable {
    pub fn new(frontend: Frontend) -> Self {
        let manager = Arc::new(LocalSessionManager::default());
        // The gate has checked Host and Origin already, in the same way as for SSE.
        let config = StreamableHttpServerConfig::default().disable_allowed_hosts().with_json_response(true);
        let service = StreamableHttpService::new(move || Ok(frontend.clone()), manager.clone(), config);
        Self { service, manager, owners: Mutex::default() }
    }

    pub async fn answer(&self, mut request: Request<Bytes>, caller: Caller) -> Result<Reply, Refusal> {
        let fingerprint = caller.credentials.fingerprint;
        request.extensions_mut().insert(caller);
        if let Some(session) = request.headers().get(SESSION_ID) {
            if self.owners.lock().await.get(session.to_str().unwrap_or_default()) != Some(&fingerprint) {
                return Err(Refusal::no_session());
            }
        } else if opens_a_session(request.body()) {
            return self.open(request, fingerprint).await;
        }
        Ok(self.service.handle(request.map(Full::new)).await)
    }

    /// The lock is held until the session is counted. Opening one waits for nobody.
    async fn open(&self, request: Request<Bytes>, caller: Fingerprint) -> Result<Reply, Refusal> {
        let mut owners = self.owners.lock().await;
        let live = self.manager.sessions.read().await;
        owners.retain(|session, _| live.contains_key(session.as_str()));
        drop(live);
        has_room(owners.values(), &caller)?;
        let reply = self.service.handle(request.map(Full::new)).await;
        if let Some(session) = reply.headers().get(SESSION_ID).and_then(|session| session.to_str().ok()) {
            owners.insert(session.to_owned(), caller);
        }
        Ok(reply)
    }
}

fn opens_a_session(body: &[u8]) -> bool {
    #[derive(Deserialize)]
    struct Message {
        method: String,
    }
    // What cannot be told counts as opening one, so that no session goes uncounted.
    serde_json::from_slice::<Message>(body).map_or(true, |message| message.method == "initialize")
}
