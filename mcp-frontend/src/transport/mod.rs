//! How clients connect: stdio, Streamable HTTP or legacy SSE.

mod gate;
mod listener;
mod reply;
mod sse;
mod streamable;

use std::sync::Arc;

use anyhow::Context;
use rmcp::ServiceExt;
use rmcp::service::ServerInitializeError;

use crate::firewall::{Caller, Firewall};
use crate::server::Frontend;
use crate::settings::{Settings, Transport};
use gate::{Gate, Protocol};

const MAX_SESSIONS: usize = 1000;
const MAX_SESSIONS_PER_CALLER: usize = 200;

pub async fn serve(settings: Settings) -> anyhow::Result<()> {
    let firewall = Arc::new(Firewall::new(settings.endpoint).context("cannot set up TLS for ODOO_URL")?);
    let caller =
        settings.credentials.map(|credentials| Caller { firewall: firewall.clone(), credentials, forwarded_for: None });
    let flags = Arc::new(settings.flags);
    let frontend = Frontend { flags: flags.clone(), caller };
    let (protocol, port) = match flags.transport {
        Transport::Stdio => return stdio(frontend).await,
        Transport::Http => (Protocol::Streamable(Box::new(streamable::Streamable::new(frontend))), 8008),
        Transport::Sse => (Protocol::Sse(sse::Sse::new(frontend)), 8009),
    };
    let address = flags.listen.unwrap_or(([127, 0, 0, 1], port).into());
    listener::serve(address, Gate::new(&flags, firewall, protocol)?).await
}

async fn stdio(frontend: Frontend) -> anyhow::Result<()> {
    match frontend.serve(rmcp::transport::stdio_pipes()).await {
        Ok(running) => drop(running.waiting().await?),
        Err(ServerInitializeError::ConnectionClosed(_)) => {}
        Err(error) => return Err(error).context("the client did not open an MCP session"),
    }
    Ok(())
}

/// Whether `caller` may open one more session beside those of `owners`.
fn has_room<T: PartialEq>(owners: impl ExactSizeIterator<Item = T>, caller: T) -> Result<(), reply::Refusal> {
    if owners.len() < MAX_SESSIONS && owners.filter(|owner| *owner == caller).count() < MAX_SESSIONS_PER_CALLER {
        return Ok(());
    }
    let limits = format!("{MAX_SESSIONS_PER_CALLER} for one caller, {MAX_SESSIONS} in all");
    Err(reply::Refusal::new(http::StatusCode::TOO_MANY_REQUESTS, format!("Too many sessions ({limits}). Close some.")))
}
