//! The listeners. pingora speaks HTTP and TLS on them.

mod admin;
mod api;
mod connection;
mod console;
mod health;
mod listener;
mod odoo_watch;
mod seats;
mod socket;
mod state;
mod tls;

use std::net::SocketAddr;
use std::sync::Arc;

use anyhow::Context;

use self::admin::Admin;
use self::api::Api;
use self::health::Health;
use self::listener::Listener;
use self::seats::Seats;
pub use self::state::State;
pub use self::tls::{Certificate, certificates};
use crate::fairness::Pressure;
use crate::limits::ADMIN_CONNECTIONS;
use crate::memory::MemoryBudget;
use crate::metrics::Metrics;

pub struct Settings {
    pub listen: SocketAddr,
    pub admin_listen: SocketAddr,
    pub certificate: Option<Arc<Certificate>>,
    pub threads: usize,
    pub max_connections: usize,
    pub max_body_bytes: usize,
    pub body_bytes_in_flight: usize,
    /// Told when an ordinary request to the API waits for memory or for a connection.
    pub pressure: Pressure,
}

/// Listens until the process ends. Calls are refused until the state is given a firewall.
pub fn listen(settings: &Settings, metrics: Arc<Metrics>) -> anyhow::Result<Arc<State>> {
    // The usual soft limit of 1,024 files is below the number of connections allowed.
    rlimit::increase_nofile_limit(u64::MAX).context("cannot raise the limit on open files")?;
    let tls = || settings.certificate.clone().map(Certificate::acceptor).transpose();
    let taken = |flag, address| format!("cannot listen on {address}; choose another {flag}");

    let state = Arc::new(State::default());
    let api = Api {
        state: Arc::clone(&state),
        metrics: Arc::clone(&metrics),
        bodies: MemoryBudget::new(settings.body_bytes_in_flight, settings.pressure.clone()),
        max_connections: settings.max_connections,
        max_body_bytes: settings.max_body_bytes,
    };
    let api =
        Listener { service: api, tls: tls()?, seats: Seats::new(settings.max_connections, settings.pressure.clone()) };
    api.start("api", settings.listen, settings.threads).with_context(|| taken("--listen", settings.listen))?;

    let admin = Admin { state: Arc::clone(&state), health: Health::new(Arc::clone(&state), metrics) };
    let admin = Listener { service: admin, tls: tls()?, seats: Seats::new(ADMIN_CONNECTIONS, Pressure::default()) };
    admin.start("admin", settings.admin_listen, 1).with_context(|| taken("--admin-listen", settings.admin_listen))?;
    Ok(state)
}
