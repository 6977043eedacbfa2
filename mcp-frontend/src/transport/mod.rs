//! How clients connect: stdio, Streamable HTTP or legacy SSE.
//!
//! An HTTP request passes `listener` and `gate` first. On every transport, `message` then holds it to the limits.

mod browsers;
mod gate;
mod listener;
mod load;
mod message;
mod refusal;
mod reply;
mod session;
mod sse;
mod stdio;
mod streamable;
mod write_timeout;

use std::sync::Arc;

use anyhow::Context;

use crate::firewall::{Caller, Firewall};
use crate::server::Frontend;
use crate::settings::{Settings, Transport};
use browsers::Allowed;
use gate::{Gate, Protocol};
use load::Load;

pub async fn serve(settings: Settings) -> anyhow::Result<()> {
    let firewall = Arc::new(Firewall::new(settings.endpoint).context("cannot set up TLS for ODOO_URL")?);
    let caller =
        settings.credentials.map(|credentials| Caller { firewall: firewall.clone(), credentials, forwarded_for: None });
    let flags = Arc::new(settings.flags);
    let frontend = Frontend { flags: flags.clone(), caller };
    let (protocol, port) = match flags.transport {
        Transport::Stdio => return stdio::serve(frontend).await,
        Transport::Http => (Protocol::Streamable(Box::new(streamable::Streamable::new(frontend))), 8008),
        Transport::Sse => (Protocol::Sse(sse::Sse::new(frontend)), 8009),
    };
    let address = flags.listen.unwrap_or(([127, 0, 0, 1], port).into());
    listener::serve(address, Gate { firewall, protocol, allowed: Allowed::new(&flags)?, load: Load::default() }).await
}
