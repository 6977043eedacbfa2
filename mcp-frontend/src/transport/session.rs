//! One client's conversation with rmcp, as text in and text out. stdio and SSE differ only in how they carry that text.

use std::collections::HashMap;
use std::io::{self, ErrorKind};
use std::sync::Arc;

use parking_lot::Mutex;
use rmcp::model::{ClientJsonRpcMessage, ClientNotification, JsonRpcMessage, RequestId, ServerJsonRpcMessage};
use rmcp::service::ServerInitializeError;
use rmcp::transport::Transport;
use rmcp::{RoleServer, ServiceExt};
use tokio::sync::mpsc::{Receiver, Sender, channel};
use tokio::task::JoinHandle;

use super::load::{Counted, Share};
use super::message::{self, Envelope, Received};
use super::refusal::{Addressee, Refusal};
use crate::server::Frontend;

const QUEUE: usize = 16;

/// One message for the client, without a line break.
pub type Outgoing = Counted<Vec<u8>>;

/// A request that has no answer yet.
struct Pending {
    share: Arc<Share>,
    answer_to: Sender<Outgoing>,
}

type Ledger = Arc<Mutex<HashMap<RequestId, Pending>>>;

/// The session ends when the last clone is dropped.
#[derive(Clone)]
pub struct Session {
    inbox: Sender<ClientJsonRpcMessage>,
    pub outbox: Sender<Outgoing>,
    ledger: Ledger,
}

impl Session {
    /// Also gives the messages for the client, and the task that serves it.
    pub fn open(frontend: Frontend) -> (Self, Receiver<Outgoing>, JoinHandle<anyhow::Result<()>>) {
        let ((inbox, incoming), (outbox, outgoing)) = (channel(QUEUE), channel(QUEUE));
        let session = Self { inbox, outbox, ledger: Ledger::default() };
        let bridge = Bridge { incoming, outbox: session.outbox.clone(), ledger: session.ledger.clone() };
        let serving = tokio::spawn(async move {
            match frontend.serve(bridge).await {
                Ok(running) => drop(running.waiting().await?),
                Err(ServerInitializeError::ConnectionClosed(_)) => {}
                Err(error) => anyhow::bail!("the client did not open an MCP session: {error}"),
            }
            Ok(())
        });
        (session, outgoing, serving)
    }

    pub async fn deliver(&self, text: &[u8], mut share: Share) -> Result<(), Refusal> {
        match message::admit(text, &mut share)? {
            Received::One(envelope) => self.pass_on(&envelope, Arc::new(share), &self.outbox).await,
            Received::Batch(batch) => {
                Box::pin(self.pass_on_batch(&batch, Arc::new(share))).await;
                Ok(())
            }
        }
    }

    async fn pass_on(
        &self,
        sent: &Envelope<'_>,
        share: Arc<Share>,
        answer_to: &Sender<Outgoing>,
    ) -> Result<(), Refusal> {
        let place = self.inbox.reserve().await.map_err(|_| Refusal::no_session().addressed(sent.sender()))?;
        let mut message = sent.parse()?;
        message.insert_extension(share.clone());
        let mut ledger = self.ledger.lock();
        match &message {
            // rmcp would give one of the two answers, without saying which.
            JsonRpcMessage::Request(request) if ledger.contains_key(&request.id) => {
                return Err(Refusal::invalid(format!("A request with the id {} is still running.", request.id)));
            }
            JsonRpcMessage::Request(request) => {
                ledger.insert(request.id.clone(), Pending { share, answer_to: answer_to.clone() });
            }
            JsonRpcMessage::Notification(notice)
                if let ClientNotification::CancelledNotification(cancelled) = &notice.notification
                    && let Some(id) = &cancelled.params.request_id =>
            {
                ledger.remove(id);
            }
            _ => {}
        }
        place.send(message);
        Ok(())
    }

    /// The answers go out as one list, once each request is answered or cancelled.
    async fn pass_on_batch(&self, batch: &[Envelope<'_>], share: Arc<Share>) {
        let (answer_to, mut answers) = channel::<Outgoing>(batch.len());
        let (outbox, _share) = (self.outbox.clone(), Some(share.clone()));
        tokio::spawn(async move {
            let mut text = Vec::new();
            while let Some(answer) = answers.recv().await {
                text.push(if text.is_empty() { b'[' } else { b',' });
                text.extend(answer.text);
            }
            if !text.is_empty() {
                text.push(b']');
                drop(outbox.send(Outgoing { text, _share }).await);
            }
        });
        for envelope in batch {
            if let Some(answer) =
                self.pass_on(envelope, share.clone(), &answer_to).await.err().as_ref().and_then(answer)
            {
                drop(answer_to.send(answer).await);
            }
        }
    }
}

/// The message that tells the client of a refusal, where JSON-RPC allows one.
pub fn answer(refusal: &Refusal) -> Option<Outgoing> {
    (!matches!(refusal.to, Addressee::Nobody)).then(|| Outgoing { text: refusal.to_json(), _share: None })
}

struct Bridge {
    incoming: Receiver<ClientJsonRpcMessage>,
    outbox: Sender<Outgoing>,
    ledger: Ledger,
}

impl Transport<RoleServer> for Bridge {
    type Error = io::Error;

    fn send(&mut self, message: ServerJsonRpcMessage) -> impl Future<Output = io::Result<()>> + Send + 'static {
        let answered = match &message {
            JsonRpcMessage::Response(response) => Some(&response.id),
            JsonRpcMessage::Error(error) => error.id.as_ref(),
            _ => None,
        };
        let (_share, to) = match answered.and_then(|id| self.ledger.lock().remove(id)) {
            Some(pending) => (Some(pending.share), pending.answer_to),
            None => (None, self.outbox.clone()),
        };
        let text = serde_json::to_vec(&message);
        async move { to.send(Outgoing { text: text?, _share }).await.map_err(|_| ErrorKind::BrokenPipe.into()) }
    }

    async fn receive(&mut self) -> Option<ClientJsonRpcMessage> {
        self.incoming.recv().await
    }

    async fn close(&mut self) -> io::Result<()> {
        self.incoming.close();
        Ok(())
    }
}
