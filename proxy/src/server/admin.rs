//! The listener for operators.

use std::sync::Arc;

use bytes::Bytes;
use http::header::CONTENT_TYPE;
use http::{HeaderValue, Response, StatusCode};
use pingora_core::protocols::Stream;

use super::connection::Connection;
use super::health::Health;
use super::listener::Service;
use super::state::State;

pub(super) struct Admin {
    pub(super) state: Arc<State>,
    pub(super) health: Health,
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
            _ => match self.state.serving.get().filter(|_| !self.state.is_stopping()) {
                Some(serving) => return serving.console.serve(connection).await,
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
