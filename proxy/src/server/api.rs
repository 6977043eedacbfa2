//! The listener that API clients call.

use std::sync::Arc;

use bytes::Bytes;
use pingora_core::protocols::Stream;

use super::connection::Connection;
use super::listener::Service;
use super::odoo_watch;
use super::state::State;
use crate::fairness::{Presence, with_sender};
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
    pub(super) max_connections: usize,
}

impl Service for Api {
    fn answer(&self, connection: Connection<'_>) -> impl Future<Output = Option<Stream>> + Send {
        with_sender(self.serve(connection))
    }
}

impl Api {
    async fn serve(&self, mut connection: Connection<'_>) -> Option<Stream> {
        let body = connection.read_body(&self.bodies, self.max_body_bytes).await;
        let running = self.state.enter();
        let (head, peer) = (connection.head().clone(), connection.peer());
        // An error can repeat the request, so its share of the memory stays taken until the response has gone.
        let _share = body.clone();
        let response = match (self.state.serving.get(), &running) {
            (Some(serving), Some(_)) => {
                let size = body.as_ref().map_or(0, Bytes::len);
                let weight = self.bodies.part(size).max((self.max_connections as f64).recip());
                let responding = serving.firewall.respond(&head, peer, body, weight);
                let response = Presence::serve(responding, connection.is_closed()).await;
                odoo_watch::note(&response, &self.state);
                response
            }
            (None, Some(_)) => front::turn_away(&head, body, &self.metrics, STARTING),
            (_, None) => front::turn_away(&head, body, &self.metrics, STOPPING),
        };
        // A client that keeps its connections busy would otherwise never make way.
        if running.is_none() || connection.is_seat_wanted() {
            connection.close_afterwards();
        }
        connection.respond(response).await
    }
}
