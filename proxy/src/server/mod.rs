//! The listeners, on pingora.

mod admin;
mod api;
mod connection;
mod console;
mod shutdown;

use std::net::{SocketAddr, TcpListener};
use std::sync::Arc;

use anyhow::Context;
use pingora_core::listeners::ListenerConfig;
use pingora_core::protocols::l4::stream::L4BufferSettings;
use pingora_core::server::configuration::ServerConf;
use pingora_core::server::{RunArgs, Server};
use pingora_core::services::listening::Service;

use self::admin::Admin;
use self::api::Api;
use self::shutdown::{InFlight, Shutdown};
use crate::front::Firewall;
use crate::memory::MemoryBudget;

/// Large enough that a usual request takes one read, and its response one write.
const SOCKET_BUFFER: usize = 8 * 1024;

pub struct Settings {
    pub listen: SocketAddr,
    pub admin_listen: SocketAddr,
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
}

/// Serves until a signal asks to stop and the requests in flight have ended. Blocks the thread.
pub fn run(settings: &Settings, firewall: Arc<Firewall>) {
    // A request then stays on one thread, with its connection to Odoo.
    let configuration = ServerConf { work_stealing: false, threads: settings.threads, ..ServerConf::default() };
    let mut server = Server::new_with_opt_and_conf(None, configuration);
    server.bootstrap();

    let in_flight = Arc::new(InFlight::default());
    let console = console::ConsoleService::new(Arc::clone(&firewall));
    let api = Api {
        firewall,
        in_flight: Arc::clone(&in_flight),
        bodies: MemoryBudget::new(settings.body_bytes_in_flight),
        max_body_bytes: settings.max_body_bytes,
    };
    server.add_service(service("api", settings.listen, api));
    let mut admin = service(
        "admin",
        settings.admin_listen,
        Admin { api_address: settings.listen, in_flight: Arc::clone(&in_flight), console },
    );
    admin.threads = Some(1);
    server.add_service(admin);

    server.run(RunArgs { shutdown_signal: Box::new(Shutdown { in_flight }) });
}

fn service<A>(name: &str, address: SocketAddr, app: A) -> Service<A> {
    let mut service = Service::new(name.to_owned(), app);
    let buffers = L4BufferSettings::new(SOCKET_BUFFER, SOCKET_BUFFER);
    service.add_listener(ListenerConfig::tcp(address.to_string()).l4_buffer(buffers));
    service
}
