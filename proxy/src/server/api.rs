//! The listener that API clients call.

use std::sync::Arc;

use async_trait::async_trait;
use odoo_firewall_rules::Code;
use pingora_core::apps::{HttpServerApp, ReusedHttpStream};
use pingora_core::protocols::http::ServerSession;
use pingora_core::server::ShutdownWatch;

use super::connection;
use super::shutdown::InFlight;
use crate::front::Firewall;
use crate::memory::MemoryBudget;
use crate::outcome::Failure;

pub(super) struct Api {
    pub(super) firewall: Arc<Firewall>,
    pub(super) in_flight: Arc<InFlight>,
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
        let mut body = connection::read_body(&mut session, &self.bodies, self.max_body_bytes).await;
        let running = self.in_flight.enter();
        if running.is_none() {
            session.set_keepalive(None);
            body = Err(Failure::refused(Code::UpstreamUnavailable, "The firewall is stopping. Try again."));
        }
        let peer = connection::peer(&session);
        let response = self.firewall.respond(session.req_header(), peer, body).await;
        connection::respond(session, response).await
    }
}
