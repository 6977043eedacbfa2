//! The listener for operators.

use std::net::SocketAddr;
use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use http::header::CONTENT_TYPE;
use http::{HeaderValue, Response, StatusCode};
use pingora_core::apps::{HttpServerApp, ReusedHttpStream};
use pingora_core::protocols::http::ServerSession;
use pingora_core::server::ShutdownWatch;
use tokio::net::TcpStream;

use super::connection;
use super::shutdown::InFlight;

pub(super) struct Admin {
    pub(super) api_address: SocketAddr,
    pub(super) in_flight: Arc<InFlight>,
    pub(super) console: super::console::ConsoleService,
}

impl Admin {
    async fn readiness(&self) -> Response<Bytes> {
        if self.in_flight.is_stopping() {
            text(StatusCode::SERVICE_UNAVAILABLE, "stopping\n")
        } else if TcpStream::connect(self.api_address).await.is_err() {
            // pingora binds each listener on a thread of its own, and does not say when.
            text(StatusCode::SERVICE_UNAVAILABLE, "not listening yet\n")
        } else {
            text(StatusCode::OK, "ready\n")
        }
    }
}

#[async_trait]
impl HttpServerApp for Admin {
    async fn process_new_http(
        self: &Arc<Self>,
        mut session: ServerSession,
        _: &ShutdownWatch,
    ) -> Option<ReusedHttpStream> {
        if !connection::read_head(&mut session).await {
            return None;
        }
        let response = match session.req_header().uri.path() {
            "/healthz" => text(StatusCode::OK, "ok\n"),
            "/readyz" => self.readiness().await,
            _ => return self.console.serve(session).await,
        };
        connection::respond(session, response).await
    }
}

fn text(status: StatusCode, body: &'static str) -> Response<Bytes> {
    let mut response = Response::new(Bytes::from_static(body.as_bytes()));
    *response.status_mut() = status;
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("text/plain; charset=utf-8"));
    response
}
