//! The listener that API clients call.

use std::sync::Arc;

use pingora_core::protocols::Stream;

use super::connection::Connection;
use super::listener::Service;
use super::state::State;
use crate::front;
use crate::memory::MemoryBudget;
use crate::metrics::Metrics;

const STARTING: &str = "The firewall is starting, and waits for Odoo. Try again.";
const STOPPING: &str = "The firewall is stopping, and did not run this call. Try again.";

pub(super) struct Api {
    pub(super) state: Arc<State>,
    pub(super) metrics: Arc<Metrics>,
    pub(super) bodies: MemoryBudget,
    pub(super) max_body_bytes: usize,
}

impl Service for Api {
    async fn answer(&self, mut connection: Connection<'_>) -> Option<Stream> {
        let body = connection.read_body(&self.bodies, self.max_body_bytes).await;
        let running = self.state.enter();
        if running.is_none() {
            connection.close_afterwards();
        }
        // An error can repeat the request, so its share of the memory stays taken until the response has gone.
        let (head, _share) = (connection.head(), body.clone());
        let response = match (self.state.serving.get(), &running) {
            (Some(serving), Some(_)) => serving.firewall.respond(head, connection.peer(), body).await,
            (None, Some(_)) => front::turn_away(head, body, &self.metrics, STARTING),
            (_, None) => front::turn_away(head, body, &self.metrics, STOPPING),
        };
        connection.respond(response).await
    }
}
