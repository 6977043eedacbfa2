//! `serve`: runs the firewall.

use std::net::{IpAddr, SocketAddr, ToSocketAddrs};
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use clap::value_parser;
use ipnet::IpNet;
use odoo_firewall_net::MIB;
use odoo_firewall_net::fairness::Pressure;
use odoo_firewall_net::memory::MemoryBudget;
use odoo_firewall_rules::{Policy, PolicyError};
use odoo_firewall_store::{Access, Options, Store};
use tokio::signal::unix::{Signal, SignalKind, signal};

use super::key_changes;
use super::logs::{LogOptions, Logs};
use super::options::{OdooOptions, PolicyOptions, StoreOptions};
use crate::admin::Admin;
use crate::api::Api;
use crate::audit::policy_changes;
use crate::call::{AppState, Lifecycle, Metrics};
use crate::odoo::is_transient;
use crate::policy::{self, Reload, Watch};
use crate::protocol::ParsingBudget;
use crate::protocol::limits::ADMIN_CONNECTIONS;
use crate::server::{Certificate, ConnectionLimit, Listener};
use crate::write::webhook::{Webhook, WebhookOptions};
use crate::write::{WriteOptions, Writes};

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
    let certificate = match args.tls_cert.clone().zip(args.tls_key.clone()) {
        Some((chain, key)) => Some(renewing_certificate(chain, key).await?),
        None => None,
    };
    args.odoo.check()?;
    let options = Options { stream: logs.audit_stream(), ..args.store.options(Access::Serve)? };
    let store = Store::open(&args.store.store, options).await?;

    let (lifecycle, metrics) = (Arc::new(Lifecycle::default()), Arc::new(Metrics::new()?));
    let writes = Writes::new(&args.writes);
    if let Some(webhook) = webhook {
        tokio::spawn(webhook.announce_each(writes.waiting_approvals()));
    }
    listen(&args, certificate, &lifecycle, &metrics, writes)?;
    let app = tokio::select! {
        app = wait_for_odoo(&args, &store, &policy, &lifecycle) => app?,
        () = stop.asked() => return Ok(store.close().await?),
    };
    policy_changes::record_start(&store, &policy).await?;
    lifecycle.app.get_or_init(|| Arc::clone(&app));
    let (odoo, listen, admin_listen) = (&app.odoo, args.listen, args.admin_listen);
    let version = odoo.version();
    tracing::info!(%listen, %admin_listen, "protecting {} on Odoo {version} at {}", odoo.database(), odoo.upstream());

    let report_reload = |reload: Reload| {
        metrics.policy_applied.set(matches!(reload, Reload::Applied { .. }).into());
        policy_changes::record_reload(&store, app.rules.current().policy(), reload);
    };
    tokio::select! {
        () = policy::follow_file(&app.rules, policy_file, || args.policy.load(), report_reload) => {}
        () = key_changes::follow(&app.account, key_file, || args.odoo.key()) => {}
        () = app.rules.follow(Duration::from_secs(args.schema_interval)) => {}
        () = stop.asked() => tracing::info!("stopping, once the calls in flight have ended"),
    }
    tokio::select! {
        () = lifecycle.drain() => {}
        () = stop.asked() => tracing::warn!("stopping at once: writes in flight will have an unknown outcome"),
    }
    app.close().await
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

/// Listens until the process ends. Calls are refused until the lifecycle has its state.
fn listen(
    args: &Args,
    certificate: Option<Arc<Certificate>>,
    lifecycle: &Arc<Lifecycle>,
    metrics: &Arc<Metrics>,
    writes: Writes,
) -> anyhow::Result<()> {
    // The usual soft limit of 1,024 files is below the number of connections allowed.
    rlimit::increase_nofile_limit(u64::MAX).context("cannot raise the limit on open files")?;
    let tls = || certificate.clone().map(Certificate::acceptor).transpose();
    let taken = |flag, address| format!("cannot listen on {address}; choose another {flag}");
    let (pressure, max_connections) = (Pressure::default(), usize::from(args.max_connections));
    let threads = args.threads.map_or_else(std::thread::available_parallelism, Ok)?.get();

    let api = Api {
        lifecycle: Arc::clone(lifecycle),
        metrics: Arc::clone(metrics),
        writes,
        trusted_proxies: args.trusted_proxies.clone(),
        bodies: MemoryBudget::new(usize::from(args.bodies_in_flight_mib) * MIB, pressure.clone()),
        parsing: ParsingBudget::new(pressure.clone()),
        pressure: pressure.clone(),
        max_body_bytes: usize::from(args.max_body_mib) * MIB,
        max_connections,
    };
    let api = Listener { service: api, tls: tls()?, limit: ConnectionLimit::new(max_connections, pressure) };
    api.start("api", args.listen, threads).with_context(|| taken("--listen", args.listen))?;

    let admin = Admin::new(Arc::clone(lifecycle), Arc::clone(metrics), args.trusted_proxies.clone());
    let admin =
        Listener { service: admin, tls: tls()?, limit: ConnectionLimit::new(ADMIN_CONNECTIONS, Pressure::default()) };
    admin.start("admin", args.admin_listen, 1).with_context(|| taken("--admin-listen", args.admin_listen))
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
    lifecycle: &Lifecycle,
) -> anyhow::Result<Arc<AppState>> {
    loop {
        let starting = async {
            let account = args.odoo.connect().await?;
            lifecycle.wait_for("reading Odoo's schema");
            let standing = policy_changes::standing(store, policy).await?;
            AppState::start(account, store.clone(), Arc::clone(policy), standing).await
        };
        match starting.await {
            Err(error) if is_transient(&error) => {
                let reason = format!("waiting for Odoo: {error:#}");
                if lifecycle.wait_for(&reason) {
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
