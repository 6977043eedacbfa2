//! The HTTP+SSE transport of MCP 2024-11-05, which rmcp lacks. A GET opens a session, and POSTs feed it.

use std::collections::HashMap;
use std::io::{self, ErrorKind};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use bytes::Bytes;
use futures_util::{StreamExt, stream};
use http::header::CACHE_CONTROL;
use http::{HeaderValue, Method, Request, StatusCode};
use http_body_util::{BodyExt, StreamBody};
use hyper::body::Frame;
use rmcp::model::{ClientJsonRpcMessage, ServerJsonRpcMessage};
use rmcp::transport::Transport;
use rmcp::{RoleServer, ServiceExt};
use tokio::sync::mpsc::error::TrySendError;
use tokio::sync::mpsc::{Receiver, Sender, channel};

use super::has_room;
use super::reply::{Refusal, Reply, reply};
use crate::firewall::{Caller, Fingerprint};
use crate::server::Frontend;

const QUEUE: usize = 64;
/// A comment at this interval keeps proxies from closing the stream, and finds out clients that have gone.
const KEEP_ALIVE: Duration = Duration::from_secs(15);

struct Session {
    owner: Fingerprint,
    inbox: Sender<ClientJsonRpcMessage>,
}

#[derive(Clone, Default)]
struct Sessions(Arc<Mutex<HashMap<String, Session>>>);

impl Sessions {
    fn lock(&self) -> MutexGuard<'_, HashMap<String, Session>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

pub struct Sse {
    frontend: Frontend,
    sessions: Sessions,
}

impl Sse {
    pub fn new(frontend: Frontend) -> Self {
        Self { frontend, sessions: Sessions::default() }
    }

    pub fn answer(&self, request: Request<Bytes>, caller: Caller) -> Result<Reply, Refusal> {
        match (request.method(), request.uri().query().and_then(|query| query.strip_prefix("session="))) {
            (&Method::GET, _) => self.open(caller),
            (&Method::POST, Some(session)) => self.deliver(session, request.body(), &caller),
            _ => Err(Refusal::new(StatusCode::METHOD_NOT_ALLOWED, "This is the SSE transport: start with a GET.")),
        }
    }

    fn open(&self, caller: Caller) -> Result<Reply, Refusal> {
        let (owner, mut sessions) = (caller.credentials.fingerprint, self.sessions.lock());
        has_room(sessions.values().map(|session| session.owner), owner)?;
        let id = ring::rand::generate::<[u8; 16]>(&ring::rand::SystemRandom::new())
            .map(|random| hex::encode(random.expose()))
            .map_err(|_| Refusal::new(StatusCode::INTERNAL_SERVER_ERROR, "The system gave no random numbers."))?;
        let ((inbox, messages), (outbox, events)) = (channel(QUEUE), channel(QUEUE));
        sessions.insert(id.clone(), Session { owner, inbox });

        let frontend = Frontend { caller: Some(caller), ..self.frontend.clone() };
        tokio::spawn(async move {
            match frontend.serve(Bridge { messages, outbox }).await {
                Ok(running) => drop(running.waiting().await),
                Err(error) => tracing::debug!("an SSE session ended before it began: {error}"),
            }
        });

        let endpoint = Bytes::from(format!("event: endpoint\ndata: /sse?session={id}\n\n"));
        let events = stream::unfold(Events { id, sessions: self.sessions.clone(), events }, Events::next);
        let frames = stream::iter([endpoint]).chain(events).map(|event| Ok(Frame::data(event)));
        let mut reply = reply(StatusCode::OK, "text/event-stream", "").map(|_| BodyExt::boxed(StreamBody::new(frames)));
        reply.headers_mut().insert(CACHE_CONTROL, HeaderValue::from_static("no-store"));
        Ok(reply)
    }

    fn deliver(&self, session: &str, body: &[u8], caller: &Caller) -> Result<Reply, Refusal> {
        let message = serde_json::from_slice(body)
            .map_err(|error| Refusal::new(StatusCode::BAD_REQUEST, format!("The body is no MCP message: {error}.")))?;
        let sessions = self.sessions.lock();
        let session = sessions.get(session).filter(|session| session.owner == caller.credentials.fingerprint);
        match session.ok_or_else(Refusal::no_session)?.inbox.try_send(message) {
            Ok(()) => Ok(reply(StatusCode::ACCEPTED, "text/plain", "")),
            Err(TrySendError::Closed(_)) => Err(Refusal::no_session()),
            Err(TrySendError::Full(_)) => Err(Refusal::new(
                StatusCode::TOO_MANY_REQUESTS,
                format!("{QUEUE} messages are waiting. Retry shortly."),
            )),
        }
    }
}

/// The open reply. The session ends with it.
struct Events {
    id: String,
    sessions: Sessions,
    events: Receiver<Bytes>,
}

impl Events {
    async fn next(mut self) -> Option<(Bytes, Self)> {
        let event = tokio::time::timeout(KEEP_ALIVE, self.events.recv()).await;
        Some((event.unwrap_or(Some(Bytes::from_static(b":\n\n")))?, self))
    }
}

impl Drop for Events {
    fn drop(&mut self) {
        self.sessions.lock().remove(&self.id);
    }
}

struct Bridge {
    messages: Receiver<ClientJsonRpcMessage>,
    outbox: Sender<Bytes>,
}

impl Transport<RoleServer> for Bridge {
    type Error = io::Error;

    fn send(&mut self, message: ServerJsonRpcMessage) -> impl Future<Output = io::Result<()>> + Send + 'static {
        let outbox = self.outbox.clone();
        async move {
            let mut event = b"event: message\ndata: ".to_vec();
            serde_json::to_writer(&mut event, &message)?;
            event.extend_from_slice(b"\n\n");
            outbox.send(event.into()).await.map_err(|_| ErrorKind::BrokenPipe.into())
        }
    }

    async fn receive(&mut self) -> Option<ClientJsonRpcMessage> {
        self.messages.recv().await
    }

    async fn close(&mut self) -> io::Result<()> {
        self.messages.close();
        Ok(())
    }
}
