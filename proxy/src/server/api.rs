//! The listener that API clients call.

use std::sync::Arc;

use async_trait::async_trait;
use pingora_core::apps::{HttpServerApp, ReusedHttpStream};
use pingora_core::protocols::http::ServerSession;
use pingora_core::server::ShutdownWatch;

use super::connection;
use super::state::State;
use crate::front;
use crate::memory::MemoryBudget;
use crate::metrics::Metrics;

pub(super) struct Api {
    pub(super) state: Arc<State>,
    pub(super) metrics: Arc<Metrics>,
    pub(super) bodies: MemoryBudget,
    pub(super) max_body_bytes: usize,
}

#[async_trait]
impl HttpServerApp for Api {
    async fn process_new_http(
        self: &Arc<Self>,
        mut session: ServerSession,
        _: &ShutdownWatch,
    ) -> Option<ReusedHttpStream> {
        if !connection::read_head(&mut session).await {
            return None;
        }
        let body = connection::read_body(&mut session, &self.bodies, self.max_body_bytes).await;
        let running = self.state.enter();
        if running.is_none() {
            session.set_keepalive(None);
        }
        let peer = connection::peer(&session);
        let head = session.req_header();
        let response = match (self.state.serving.get(), &running) {
            (Some(serving), Some(_)) => serving.firewall.respond(head, peer, body).await,
            (None, Some(_)) => {
                front::turn_away(head, body, &self.metrics, "The firewall is starting, and waits for Odoo. Try again.")
            }
            (_, None) => front::turn_away(
                head,
                body,
                &self.metrics,
                "The firewall is stopping, and did not run this call. Try again.",
            ),
        };
        connection::respond(session, response).await
    }
}
