//! Carries the console's requests and replies.

use std::sync::Arc;

use http::Response;
use pingora_core::protocols::Stream;

use super::connection::Connection;
use crate::console::{self, Body, Console};
use crate::fairness::Pressure;
use crate::front::Firewall;
use crate::memory::MemoryBudget;
use crate::wire;

const FORMS_IN_FLIGHT: usize = 8;

pub(super) struct ConsoleService {
    firewall: Arc<Firewall>,
    console: Console,
    forms: MemoryBudget,
}

impl ConsoleService {
    pub(super) fn new(firewall: Arc<Firewall>) -> Self {
        let console = Console::new(Arc::clone(&firewall.gateway));
        Self { firewall, console, forms: MemoryBudget::new(FORMS_IN_FLIGHT * console::FORM_BYTES, Pressure::default()) }
    }

    pub(super) async fn serve(&self, mut connection: Connection<'_>) -> Option<Stream> {
        let form = connection.read_body(&self.forms, console::FORM_BYTES).await;
        let request = connection.head();
        let address = wire::client_address(&request.headers, connection.peer(), &self.firewall.trusted_proxies);
        match self.console.handle(request, form.as_deref(), address).await.into_parts() {
            (head, Body::Whole(bytes)) => connection.respond(Response::from_parts(head, bytes)).await,
            (head, Body::Pieces(pieces)) => {
                if let Err(error) = connection.respond_in_pieces(head, pieces).await {
                    tracing::warn!(%error, "an export from the console was cut short");
                }
                None
            }
        }
    }
}
