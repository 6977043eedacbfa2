//! The HTTP+SSE transport of MCP 2024-11-05, which rmcp lacks. A GET opens a session, and POSTs feed it.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures_util::{StreamExt, stream};
use http::header::CACHE_CONTROL;
use http::{HeaderValue, Method, Request, StatusCode};
use http_body_util::{BodyExt, StreamBody};
use hyper::body::Frame;
use parking_lot::Mutex;
use tokio::sync::mpsc::Receiver;

use super::load::{Share, User, room_for_a_session};
use super::refusal::{Addressee, Refusal};
use super::reply::{Reply, reply};
use super::session::{self, Outgoing, Session};
use crate::firewall::{Caller, Fingerprint};
use crate::server::Frontend;

/// A comment at this interval keeps proxies from closing the stream, and finds out clients that have gone.
const KEEP_ALIVE: Duration = Duration::from_secs(15);

struct Open {
    user: User,
    credentials: Fingerprint,
    session: Session,
}

type Sessions = Arc<Mutex<HashMap<String, Open>>>;

pub struct Sse {
    frontend: Frontend,
    sessions: Sessions,
}

impl Sse {
    pub fn new(frontend: Frontend) -> Self {
        Self { frontend, sessions: Sessions::default() }
    }

    pub async fn answer(&self, request: Request<Bytes>, caller: Caller, share: Share) -> Result<Reply, Refusal> {
        match (request.method(), request.uri().query().and_then(|query| query.strip_prefix("session="))) {
            (&Method::GET, _) => self.open(caller, share.user),
            (&Method::POST, Some(id)) => deliver(self.find(id, &caller)?, request.body(), share).await,
            _ => Err(Refusal::new(StatusCode::METHOD_NOT_ALLOWED, "This is the SSE transport: start with a GET.")),
        }
    }

    fn open(&self, caller: Caller, user: User) -> Result<Reply, Refusal> {
        let (credentials, mut sessions) = (caller.credentials.fingerprint, self.sessions.lock());
        room_for_a_session(sessions.values().map(|open| open.user), user)?;
        let id = ring::rand::generate::<[u8; 16]>(&ring::rand::SystemRandom::new())
            .map(|random| hex::encode(random.expose()))
            .map_err(|_| Refusal::new(StatusCode::INTERNAL_SERVER_ERROR, "The system gave no random numbers."))?;
        let (session, outgoing, _) = Session::open(Frontend { caller: Some(caller), ..self.frontend.clone() });
        sessions.insert(id.clone(), Open { user, credentials, session });

        let endpoint = Bytes::from(format!("event: endpoint\ndata: /sse?session={id}\n\n"));
        let events = stream::unfold(Events { id, sessions: self.sessions.clone(), outgoing }, Events::next);
        let frames = stream::iter([endpoint]).chain(events).map(|event| Ok(Frame::data(event)));
        let mut reply = reply(StatusCode::OK, "text/event-stream", "").map(|_| BodyExt::boxed(StreamBody::new(frames)));
        reply.headers_mut().insert(CACHE_CONTROL, HeaderValue::from_static("no-store"));
        Ok(reply)
    }

    fn find(&self, id: &str, caller: &Caller) -> Result<Session, Refusal> {
        let sessions = self.sessions.lock();
        let open = sessions.get(id).filter(|open| open.credentials == caller.credentials.fingerprint);
        open.map(|open| open.session.clone()).ok_or_else(Refusal::no_session)
    }
}

async fn deliver(session: Session, body: &[u8], share: Share) -> Result<Reply, Refusal> {
    let Err(refusal) = session.deliver(body, share).await else {
        return Ok(reply(StatusCode::ACCEPTED, "text/plain", ""));
    };
    // A client may pass over the status and wait for its answer on the stream.
    if let (Addressee::Request(_), Some(answer)) = (&refusal.to, session::answer(&refusal)) {
        drop(session.outbox.try_send(answer));
    }
    Err(refusal)
}

/// The open reply. The session ends with it.
struct Events {
    id: String,
    sessions: Sessions,
    outgoing: Receiver<Outgoing>,
}

impl Events {
    async fn next(mut self) -> Option<(Bytes, Self)> {
        let Ok(message) = tokio::time::timeout(KEEP_ALIVE, self.outgoing.recv()).await else {
            return Some((Bytes::from_static(b":\n\n"), self));
        };
        let mut event = message?;
        event.text = [b"event: message\ndata: ".as_slice(), &event.text, b"\n\n"].concat();
        Some((Bytes::from_owner(event), self))
    }
}

impl Drop for Events {
    fn drop(&mut self) {
        self.sessions.lock().remove(&self.id);
    }
}
