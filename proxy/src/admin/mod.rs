//! The listener for operators: health, metrics and the console.

pub mod console;
mod health;
mod odoo_watch;

use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use http::header::CONTENT_TYPE;
use http::{HeaderValue, Response, StatusCode};
use ipnet::IpNet;
use odoo_firewall_net::fairness::Pressure;
use odoo_firewall_net::memory::MemoryBudget;
use pingora_core::protocols::Stream;

use self::console::{Body, Console, FORM_BYTES};
use self::health::Health;
use crate::call::{Lifecycle, Metrics};
use crate::protocol;
use crate::server::{Connection, Service};

const FORMS_IN_FLIGHT: usize = 8;

pub struct Admin {
    lifecycle: Arc<Lifecycle>,
    health: Health,
    console: OnceLock<Console>,
    forms: MemoryBudget,
    trusted_proxies: Vec<IpNet>,
}

impl Admin {
    pub fn new(lifecycle: Arc<Lifecycle>, metrics: Arc<Metrics>, trusted_proxies: Vec<IpNet>) -> Self {
        Self {
            health: Health::new(Arc::clone(&lifecycle), metrics),
            console: OnceLock::new(),
            forms: MemoryBudget::new(FORMS_IN_FLIGHT * FORM_BYTES, Pressure::default()),
            lifecycle,
            trusted_proxies,
        }
    }

    async fn serve_console(&self, console: &Console, mut connection: Connection<'_>) -> Option<Stream> {
        let form = connection.read_body(&self.forms, FORM_BYTES).await;
        let request = connection.head();
        let address = protocol::client_address(&request.headers, connection.peer(), &self.trusted_proxies);
        match console.handle(request, form.as_deref(), address).await.into_parts() {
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

impl Service for Admin {
    async fn answer(&self, connection: Connection<'_>) -> Option<Stream> {
        if let Some(message) = connection.head_too_large() {
            return connection.respond(text(StatusCode::REQUEST_HEADER_FIELDS_TOO_LARGE, message)).await;
        }
        let response = match connection.head().uri.path() {
            "/healthz" => text(StatusCode::OK, "ok\n"),
            "/readyz" => match self.health.readiness().await {
                Ok(()) => text(StatusCode::OK, "ready\n"),
                Err(reason) => text(StatusCode::SERVICE_UNAVAILABLE, reason + "\n"),
            },
            "/metrics" => match self.health.metrics().await {
                Ok(figures) => typed(StatusCode::OK, "text/plain; version=0.0.4; charset=utf-8", figures.into()),
                Err(error) => text(StatusCode::INTERNAL_SERVER_ERROR, error.to_string()),
            },
            _ => match self.lifecycle.app.get().filter(|_| !self.lifecycle.is_stopping()) {
                Some(app) => {
                    let console = self.console.get_or_init(|| Console::new(Arc::clone(app)));
                    return self.serve_console(console, connection).await;
                }
                None => text(StatusCode::SERVICE_UNAVAILABLE, "The firewall is not serving. /readyz says why.\n"),
            },
        };
        connection.respond(response).await
    }
}

fn text(status: StatusCode, body: impl Into<Bytes>) -> Response<Bytes> {
    typed(status, "text/plain; charset=utf-8", body.into())
}

fn typed(status: StatusCode, content_type: &'static str, body: Bytes) -> Response<Bytes> {
    let mut response = Response::new(body);
    *response.status_mut() = status;
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
    response
}
