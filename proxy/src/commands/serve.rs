//! `serve`: runs the firewall.

use std::net::{IpAddr, SocketAddr, ToSocketAddrs};
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use clap::value_parser;
use ipnet::IpNet;
use odoo_firewall_rules::{Policy, PolicyError};
use odoo_firewall_store::{Access, Options, Store};
use tokio::signal::unix::{Signal, SignalKind, signal};

use super::options::{OdooOptions, PolicyOptions, StoreOptions};
use crate::fairness::Pressure;
use crate::front::Firewall;
use crate::limits::MIB;
use crate::metrics::Metrics;
use crate::odoo::is_passing;
use crate::operations::files::Watch;
use crate::operations::logs::{LogOptions, Logs};
use crate::operations::webhook::{Webhook, WebhookOptions};
use crate::operations::{key_changes, policy_changes};
use crate::pipeline::Gateway;
use crate::server::{self, Certificate, State};
use crate::writes::{WriteOptions, Writes};

const SIGXFSZ: i32 = 25;
const TIME_BETWEEN_TRIES: Duration = Duration::from_secs(1);

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    odoo: OdooOptions,
    /// How often Odoo is asked whether its schema has changed. While no client calls, that takes one call
    #[arg(long, value_name = "SECONDS", default_value_t = 30, value_parser = value_parser!(u64).range(2..=86_400))]
    schema_interval: u64,
    #[command(flatten)]
    policy: PolicyOptions,
    #[command(flatten)]
    store: StoreOptions,
    /// Where API clients connect
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:8070", value_parser = address)]
    listen: SocketAddr,
    /// Where operators connect, for the console, health checks and metrics
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:8071", value_parser = address)]
    admin_listen: SocketAddr,
    /// A certificate chain in PEM form. Both listeners then speak only TLS
    #[arg(long, value_name = "FILE", requires = "tls_key")]
    tls_cert: Option<PathBuf>,
    /// Its private key. Both files are read again when they change
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
    /// How many threads serve calls [default: one for each processor]
    #[arg(long, value_name = "N")]
    threads: Option<NonZeroUsize>,
    /// Addresses or networks of proxies in front, whose X-Forwarded-For header is believed
    #[arg(long, value_name = "NETWORKS", value_delimiter = ',', value_parser = network)]
    trusted_proxies: Vec<IpNet>,
    /// How many clients may be connected; a further one replaces the one that has been idle or stalled longest
    #[arg(long, value_name = "N", default_value_t = 1500, value_parser = value_parser!(u16).range(1..))]
    max_connections: u16,
    /// The largest request body accepted
    #[arg(long, value_name = "MIB", default_value_t = 32, value_parser = value_parser!(u16).range(1..))]
    max_body_mib: u16,
    /// The most that large request bodies may hold at one time; further ones wait
    #[arg(long, value_name = "MIB", default_value_t = 64, value_parser = value_parser!(u16).range(1..))]
    bodies_in_flight_mib: u16,
    #[command(flatten)]
    writes: WriteOptions,
    #[command(flatten)]
    webhook: WebhookOptions,
    #[command(flatten)]
    logs: LogOptions,
}

pub async fn run(args: Args) -> anyhow::Result<ExitCode> {
    let logs = Logs::start(&args.logs);
    let outcome = serve(args, &logs).await;
    logs.finish().await;
    outcome.map(|()| ExitCode::SUCCESS)
}

async fn serve(args: Args, logs: &Logs) -> anyhow::Result<()> {
    // With a handler, a limit on file size fails the store's write, as a full disk does, and kills nothing.
    let _file_too_large = signal(SignalKind::from_raw(SIGXFSZ))?;
    let mut stop = Stop([signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?]);
    let policy_file = Watch::new(args.policy.policy.clone()).await?;
    let key_file = Watch::new(args.odoo.key_file()).await?;
    let policy = args.policy.load()?;
    let webhook = Webhook::new(&args.webhook)?;
    let settings = listeners(&args).await?;
    args.odoo.check()?;
    let options = Options { stream: logs.audit_stream(), ..args.store.options(Access::Serve)? };
    let store = Store::open(&args.store.store, options).await?;

    let metrics = Arc::new(Metrics::new()?);
    let state = server::listen(&settings, Arc::clone(&metrics))?;
    let gateway = tokio::select! {
        gateway = wait_for_odoo(&args, &store, &policy, &state) => gateway?,
        () = stop.asked() => return Ok(store.close().await?),
    };
    policy_changes::record_start(&store, &policy).await?;

    let writes = Writes::new(&args.writes);
    if let Some(webhook) = webhook {
        tokio::spawn(webhook.announce_each(writes.waiting_approvals()));
    }
    let firewall =
        Arc::new(Firewall::new(Arc::clone(&gateway), writes, args.trusted_proxies, metrics, settings.pressure.clone()));
    state.serve(Arc::clone(&firewall));
    let (odoo, listen, admin_listen) = (&gateway.odoo, settings.listen, settings.admin_listen);
    let version = odoo.version();
    tracing::info!(%listen, %admin_listen, "protecting {} on Odoo {version} at {}", odoo.database(), odoo.upstream());

    tokio::select! {
        () = policy_changes::follow(firewall, policy_file, || args.policy.load()) => {}
        () = key_changes::follow(&gateway.account, key_file, || args.odoo.key()) => {}
        () = gateway.rules.follow(Duration::from_secs(args.schema_interval)) => {}
        () = stop.asked() => tracing::info!("stopping, once the calls in flight have ended"),
    }
    tokio::select! {
        () = state.drain() => {}
        () = stop.asked() => tracing::warn!("stopping at once: writes in flight will have an unknown outcome"),
    }
    gateway.close().await
}

struct Stop([Signal; 2]);

impl Stop {
    async fn asked(&mut self) {
        let [terminate, interrupt] = &mut self.0;
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    }
}

async fn listeners(args: &Args) -> anyhow::Result<server::Settings> {
    let certificate = match args.tls_cert.clone().zip(args.tls_key.clone()) {
        Some((chain, key)) => Some(renewing_certificate(chain, key).await?),
        None => None,
    };
    Ok(server::Settings {
        listen: args.listen,
        admin_listen: args.admin_listen,
        certificate,
        threads: args.threads.map_or_else(std::thread::available_parallelism, Ok)?.get(),
        max_connections: usize::from(args.max_connections),
        max_body_bytes: usize::from(args.max_body_mib) * MIB,
        body_bytes_in_flight: usize::from(args.bodies_in_flight_mib) * MIB,
        pressure: Pressure::default(),
    })
}

async fn renewing_certificate(chain: PathBuf, key: PathBuf) -> anyhow::Result<Arc<Certificate>> {
    let mut files = Watch::new([chain.clone(), key.clone()]).await?;
    let certificate = Arc::new(Certificate::load(chain, key)?);
    let renewed = Arc::clone(&certificate);
    tokio::spawn(async move {
        loop {
            files.changed().await;
            renewed.reload();
        }
    });
    Ok(certificate)
}

/// Waits while Odoo is away, and gives up on what waiting cannot mend.
async fn wait_for_odoo(
    args: &Args,
    store: &Store,
    policy: &Arc<Policy>,
    state: &State,
) -> anyhow::Result<Arc<Gateway>> {
    loop {
        let starting = async {
            let account = args.odoo.connect().await?;
            state.wait_for("reading Odoo's schema");
            let standing = policy_changes::standing(store, policy).await?;
            Gateway::start(account, store.clone(), Arc::clone(policy), standing).await
        };
        match starting.await {
            Err(error) if is_passing(&error) => {
                let reason = format!("waiting for Odoo: {error:#}");
                if state.wait_for(&reason) {
                    tracing::warn!("{reason}");
                }
            }
            Err(error) if error.is::<PolicyError>() => return Err(args.policy.error(error)),
            started => return started,
        }
        tokio::time::sleep(TIME_BETWEEN_TRIES).await;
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
