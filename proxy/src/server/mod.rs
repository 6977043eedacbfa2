//! The listeners, on pingora.

mod admin;
mod api;
mod connection;
mod console;
mod health;
mod metered;
mod state;
mod tls;

use std::net::{SocketAddr, TcpListener};
use std::sync::Arc;

use anyhow::{Context, anyhow};
use async_trait::async_trait;
use pingora_core::listeners::ListenerConfig;
use pingora_core::listeners::tls::TlsSettings;
use pingora_core::protocols::l4::stream::L4BufferSettings;
use pingora_core::server::configuration::ServerConf;
use pingora_core::server::{RunArgs, Server, ShutdownSignal, ShutdownSignalWatch};
use pingora_core::services::listening::Service;

use self::admin::Admin;
use self::api::Api;
use self::health::Health;
use self::metered::Metered;
pub use self::state::State;
pub use self::tls::{Certificate, certificates};
use crate::memory::MemoryBudget;
use crate::metrics::Metrics;

/// Large enough that a usual request takes one read, and its response one write.
const SOCKET_BUFFER: usize = 8 * 1024;

pub struct Settings {
    pub listen: SocketAddr,
    pub admin_listen: SocketAddr,
    pub certificate: Option<Arc<Certificate>>,
    pub threads: usize,
    pub max_body_bytes: usize,
    pub body_bytes_in_flight: usize,
}

impl Settings {
    /// pingora would try a taken address for half a minute, and then panic.
    pub fn check_addresses(&self) -> anyhow::Result<()> {
        let bind = |flag: &str, address| {
            TcpListener::bind(address).with_context(|| format!("cannot listen on {address}; choose another {flag}"))
        };
        let _both = (bind("--listen", self.listen)?, bind("--admin-listen", self.admin_listen)?);
        Ok(())
    }

    fn service<A>(&self, name: &str, address: SocketAddr, app: A) -> anyhow::Result<Service<Metered<A>>> {
        let buffers = L4BufferSettings::new(SOCKET_BUFFER, SOCKET_BUFFER);
        let mut listener = ListenerConfig::tcp(address.to_string()).l4_buffer(buffers);
        if let Some(certificate) = self.certificate.clone() {
            // With a resolver, pingora reads no file.
            let mut tls = TlsSettings::intermediate("", "").map_err(|error| anyhow!("{error}"))?;
            tls.set_cert_resolver(certificate);
            listener = listener.tls(tls);
        }
        let mut service = Service::new(name.to_owned(), Metered(Arc::new(app)));
        service.add_listener(listener);
        Ok(service)
    }
}

/// Listens until the process ends. Calls are refused until the state is given a firewall.
pub fn listen(settings: &Settings, metrics: Arc<Metrics>) -> anyhow::Result<Arc<State>> {
    let state = Arc::new(State::default());
    let api = Api {
        state: Arc::clone(&state),
        metrics: Arc::clone(&metrics),
        bodies: MemoryBudget::new(settings.body_bytes_in_flight),
        max_body_bytes: settings.max_body_bytes,
    };
    let api = settings.service("api", settings.listen, api)?;
    let health = Health::new(Arc::clone(&state), metrics, settings.listen);
    let mut admin = settings.service("admin", settings.admin_listen, Admin { state: Arc::clone(&state), health })?;
    admin.threads = Some(1);

    // A request then stays on one thread, with its connection to Odoo.
    let configuration = ServerConf { work_stealing: false, threads: settings.threads, ..ServerConf::default() };
    std::thread::Builder::new().name("listeners".to_owned()).spawn(move || {
        let mut server = Server::new_with_opt_and_conf(None, configuration);
        server.bootstrap();
        server.add_service(api);
        server.add_service(admin);
        server.run(RunArgs { shutdown_signal: Box::new(Never) });
    })?;
    Ok(state)
}

/// pingora's graceful shutdown sleeps even when idle, and its fast one can leave an accept loop spinning for ever.
struct Never;

#[async_trait]
impl ShutdownSignalWatch for Never {
    async fn recv(&self) -> ShutdownSignal {
        std::future::pending().await
    }
}
