//! `serve`: runs the firewall.

use std::io::IsTerminal;
use std::net::{IpAddr, SocketAddr, ToSocketAddrs};
use std::num::NonZeroUsize;
use std::process::ExitCode;
use std::sync::Arc;

use clap::value_parser;
use ipnet::IpNet;
use odoo_firewall_rules::PolicyError;
use odoo_firewall_store::Access;
use tokio::signal::unix::{SignalKind, signal};
use tracing_subscriber::EnvFilter;

use super::options::{OdooOptions, PolicyOptions, StoreOptions};
use crate::front::Firewall;
use crate::limits::MIB;
use crate::pipeline::Gateway;
use crate::server;
use crate::writes::{WriteOptions, Writes};

const SIGXFSZ: i32 = 25;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    odoo: OdooOptions,
    #[command(flatten)]
    policy: PolicyOptions,
    #[command(flatten)]
    store: StoreOptions,
    /// Where API clients connect
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:8070", value_parser = address)]
    listen: SocketAddr,
    /// Where operators connect, for health checks
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:8071", value_parser = address)]
    admin_listen: SocketAddr,
    /// How many threads serve calls [default: one for each processor]
    #[arg(long, value_name = "N")]
    threads: Option<NonZeroUsize>,
    /// Addresses or networks of proxies in front, whose X-Forwarded-For header is believed
    #[arg(long, value_name = "NETWORKS", value_delimiter = ',', value_parser = network)]
    trusted_proxies: Vec<IpNet>,
    /// The largest request body accepted
    #[arg(long, value_name = "MIB", default_value_t = 32, value_parser = value_parser!(u16).range(1..))]
    max_body_mib: u16,
    /// The most that large request bodies may hold at one time; further ones wait
    #[arg(long, value_name = "MIB", default_value_t = 64, value_parser = value_parser!(u16).range(1..))]
    bodies_in_flight_mib: u16,
    #[command(flatten)]
    writes: WriteOptions,
}

pub async fn run(args: Args) -> anyhow::Result<ExitCode> {
    start_logging();
    // With a handler, a limit on file size fails the store's write, as a full disk does, and kills nothing.
    let _file_too_large = signal(SignalKind::from_raw(SIGXFSZ))?;
    let settings = server::Settings {
        listen: args.listen,
        admin_listen: args.admin_listen,
        threads: args.threads.map_or_else(std::thread::available_parallelism, Ok)?.get(),
        max_body_bytes: usize::from(args.max_body_mib) * MIB,
        body_bytes_in_flight: usize::from(args.bodies_in_flight_mib) * MIB,
    };
    let policy = args.policy.load()?;
    settings.check_addresses()?;
    let account = args.odoo.connect().await?;
    let store = args.store.open_with(Access::Serve).await?;
    let gateway =
        Gateway::start(account, store, policy).await.map_err(|error| match error.downcast::<PolicyError>() {
            Ok(mistake) => args.policy.error(mistake),
            Err(other) => other,
        })?;
    announce(&gateway, &settings);

    let writes = Writes::new(&args.writes);
    let firewall = Arc::new(Firewall { gateway: Arc::clone(&gateway), writes, trusted_proxies: args.trusted_proxies });
    tokio::task::spawn_blocking(move || server::run(&settings, firewall)).await?;
    gateway.close().await?;
    Ok(ExitCode::SUCCESS)
}

fn start_logging() {
    let filter = EnvFilter::try_from_env("FIREWALL_LOG").unwrap_or_else(|_| EnvFilter::new("warn,odoo_firewall=info"));
    let logs = tracing_subscriber::fmt().with_env_filter(filter).with_target(false).log_internal_errors(false);
    logs.with_ansi(std::io::stderr().is_terminal()).with_writer(std::io::stderr).init();
}

fn announce(gateway: &Gateway, settings: &server::Settings) {
    let (odoo, version) = (&gateway.odoo, gateway.account.version);
    let (listen, admin_listen) = (settings.listen, settings.admin_listen);
    tracing::info!(%listen, %admin_listen, "protecting {} on Odoo {version} at {}", odoo.database(), odoo.upstream());
    for role in gateway.rules.current().roles().filter(|role| role.watched()) {
        tracing::warn!("the role {:?} is only watched: its calls are recorded, not refused", role.name());
    }
}

fn address(text: &str) -> Result<SocketAddr, &'static str> {
    let resolved = text.trim().to_socket_addrs().ok().and_then(|mut found| found.next());
    resolved.ok_or("expected a host and a port, such as 127.0.0.1:8070")
}

fn network(text: &str) -> Result<IpNet, &'static str> {
    let text = text.trim();
    let network = text.parse().or_else(|_| text.parse::<IpAddr>().map(IpNet::from));
    network.map_err(|_| "expected an address or a network, such as 10.0.0.0/8")
}
