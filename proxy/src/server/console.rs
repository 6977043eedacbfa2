//! Carries the console's requests and replies.

use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::BoxStream;
use http::header::TRANSFER_ENCODING;
use http::response::Parts;
use http::{HeaderValue, Method, Response, Version};
use pingora_core::apps::ReusedHttpStream;
use pingora_core::protocols::http::ServerSession;
use pingora_http::ResponseHeader;

use super::connection;
use crate::console::{self, Body, Console};
use crate::front::Firewall;
use crate::memory::MemoryBudget;
use crate::wire;

const FORMS_IN_FLIGHT: usize = 8;
const LONGEST_STALL: Duration = Duration::from_secs(60);

pub(super) struct ConsoleService {
    firewall: Arc<Firewall>,
    console: Console,
    forms: MemoryBudget,
}

impl ConsoleService {
    pub(super) fn new(firewall: Arc<Firewall>) -> Self {
        let console = Console::new(Arc::clone(&firewall.gateway));
        Self { firewall, console, forms: MemoryBudget::new(FORMS_IN_FLIGHT * console::FORM_BYTES) }
    }

    pub(super) async fn serve(&self, mut session: ServerSession) -> Option<ReusedHttpStream> {
        let form = connection::read_body(&mut session, &self.forms, console::FORM_BYTES).await.ok();
        let (request, peer) = (session.req_header(), connection::peer(&session));
        let address = wire::client_address(&request.headers, peer, &self.firewall.trusted_proxies);
        match self.console.handle(request, form.as_deref(), address).await.into_parts() {
            (head, Body::Whole(bytes)) => connection::respond(session, Response::from_parts(head, bytes)).await,
            (head, Body::Pieces(pieces)) => {
                if let Err(error) = download(&mut session, head, pieces).await {
                    tracing::warn!(%error, "an export from the console was cut short");
                }
                None
            }
        }
    }
}

/// After an error the last chunk is never sent, so the browser knows that its file is not whole.
async fn download(
    session: &mut ServerSession,
    mut head: Parts,
    mut pieces: BoxStream<'static, anyhow::Result<Vec<u8>>>,
) -> anyhow::Result<()> {
    session.set_keepalive(None);
    session.set_write_timeout(Some(LONGEST_STALL));
    if session.req_header().version == Version::HTTP_11 {
        head.headers.insert(TRANSFER_ENCODING, HeaderValue::from_static("chunked"));
    }
    session.write_response_header(Box::new(ResponseHeader::from(head))).await?;
    while session.req_header().method != Method::HEAD
        && let Some(piece) = pieces.next().await
    {
        session.write_response_body(piece?.into(), false).await?;
    }
    Ok(session.finish_body().await?)
}
