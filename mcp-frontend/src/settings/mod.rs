//! Flags and environment settings, checked once at start-up.

mod env_file;

use std::net::{IpAddr, SocketAddr};
use std::time::Duration;

use anyhow::{Context, bail};
use clap::{CommandFactory, FromArgMatches, Parser, ValueEnum};
use odoo_firewall_net::outbound::{Trust, proxy_for};
use url::Url;

use crate::firewall::{Credentials, Endpoint};
use env_file::Environment;

const ENVIRONMENT_HELP: &str = "\
Settings, from the environment or from .env in the working directory:
  ODOO_URL          The firewall's address, such as http://127.0.0.1:8070
  ODOO_DB           The database that the firewall is expected to serve (optional)
  ODOO_USERNAME     The Odoo login. Needed with a password, and with an API key on Odoo 14 to 18
  ODOO_API_KEY      An Odoo API key or a firewall token; or ODOO_API_KEY_FILE
  ODOO_PASSWORD     The login's password; or ODOO_PASSWORD_FILE
  ODOO_TIMEOUT      Seconds to wait for the firewall [default: 30]
  ODOO_VERIFY_SSL   false turns off the check of the firewall's certificate [default: true]
  HTTP_PROXY        An outbound proxy; HTTPS_PROXY and NO_PROXY apply too

Over http and sse, each caller sends their own Authorization header, and the credentials above are not used.";

/// An MCP server that gives agents what Odoo Firewall allows them, and nothing else.
#[derive(Parser)]
#[command(name = "odoo-firewall-mcp", version, after_help = ENVIRONMENT_HELP)]
pub struct Flags {
    /// How clients connect: http is Streamable HTTP on /mcp, sse is the legacy transport on /sse
    #[arg(long, env = "ODOO_MCP_TRANSPORT", value_enum, ignore_case = true, default_value = "stdio")]
    pub transport: Transport,
    /// Where to listen [default: 127.0.0.1:8008 for http, 127.0.0.1:8009 for sse]
    #[arg(long, env = "ODOO_MCP_LISTEN", value_name = "ADDR")]
    pub listen: Option<SocketAddr>,
    /// The tools to offer, separated by commas: universal, read, payables
    #[arg(long, env = "ODOO_MCP_TOOLSETS", value_delimiter = ',', value_parser = toolset,
          default_value = "universal,read")]
    pub toolsets: Vec<Toolset>,
    /// Host names to serve besides loopback, such as mcp.example.com, separated by commas
    #[arg(long, env = "ODOO_MCP_ALLOWED_HOSTS", value_delimiter = ',', value_name = "HOSTS")]
    pub allowed_hosts: Vec<String>,
    /// Browser origins to accept besides loopback, such as https://chat.example.com, separated by commas
    #[arg(long, env = "ODOO_MCP_ALLOWED_ORIGINS", value_delimiter = ',', value_name = "ORIGINS")]
    pub allowed_origins: Vec<Url>,
    /// The most data in one result. What does not fit is left out and named
    #[arg(long, env = "ODOO_MCP_MAX_RESULT_BYTES", value_name = "BYTES", default_value = "100000",
          value_parser = clap::builder::RangedU64ValueParser::<usize>::new().range(1000..))]
    pub max_result_bytes: usize,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Transport {
    Stdio,
    Http,
    Sse,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Toolset {
    Universal,
    Read,
    Payables,
}

fn toolset(name: &str) -> Result<Toolset, &'static str> {
    Toolset::from_str(name.trim(), true).map_err(|_| "the toolsets are universal, read and payables")
}

pub struct Settings {
    pub flags: Flags,
    pub endpoint: Endpoint,
    /// Only for stdio: over HTTP a caller must never borrow them.
    pub credentials: Option<Credentials>,
}

impl Settings {
    pub fn load() -> anyhow::Result<Self> {
        let environment = Environment::load()?;
        let flags = flags(&environment)?;
        let endpoint = endpoint(&environment)?;
        let credentials = (flags.transport == Transport::Stdio).then(|| credentials(&environment)).transpose()?;
        Ok(Self { flags, endpoint, credentials })
    }
}

/// A flag's variable in `.env` acts as its default.
fn flags(environment: &Environment) -> anyhow::Result<Flags> {
    let mut command = Flags::command();
    let variables: Vec<_> = command
        .get_arguments()
        .filter_map(|flag| Some((flag.get_id().clone(), flag.get_env()?.to_str()?.to_owned())))
        .collect();
    for (id, variable) in variables {
        if let Some(value) = environment.in_file(&variable)? {
            command = command.mut_arg(id, |flag| flag.default_value(&*value.leak()));
        }
    }
    Ok(Flags::from_arg_matches(&command.get_matches())?)
}

fn endpoint(environment: &Environment) -> anyhow::Result<Endpoint> {
    const EXAMPLE: &str = "the firewall's address, such as http://127.0.0.1:8070";
    let url = environment.get("ODOO_URL")?.with_context(|| format!("ODOO_URL is not set: give {EXAMPLE}"))?;
    let url = Url::parse(&url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    let url = url.with_context(|| format!("ODOO_URL is not an http or https address: give {EXAMPLE}"))?;
    if !url.username().is_empty() || url.password().is_some() || url.query().is_some() || url.fragment().is_some() {
        bail!("ODOO_URL must hold no login, password or query: give only {EXAMPLE}");
    }

    let seconds = environment.get("ODOO_TIMEOUT")?.map_or(Some(30.0), |text| text.parse().ok());
    let seconds = seconds.filter(|seconds| (0.001..=86_400.0).contains(seconds));
    let timeout = Duration::from_secs_f64(seconds.context("ODOO_TIMEOUT must be a number of seconds, such as 30")?);

    let trust = match environment.get("ODOO_VERIFY_SSL")?.map(|text| text.to_lowercase()).as_deref() {
        None | Some("1" | "true" | "yes" | "on") => Trust::System,
        Some("0" | "false" | "no" | "off") => Trust::Anyone,
        Some(_) => bail!("ODOO_VERIFY_SSL must be true or false. For a private CA, set SSL_CERT_FILE"),
    };

    let mut proxy = environment.get("HTTP_PROXY")?;
    if url.scheme() == "https" {
        proxy = environment.get("HTTPS_PROXY")?.or(proxy);
    }
    let proxy = proxy_for(&url, &proxy.unwrap_or_default(), &environment.get("NO_PROXY")?.unwrap_or_default());
    let proxy = proxy.context("HTTP_PROXY or HTTPS_PROXY is not usable")?;
    // A proxy on another machine cannot reach this one's loopback. It would only be shown the credentials.
    let proxy = proxy.filter(|proxy| !is_loopback(url.host_str()) || is_loopback(proxy.uri().host()));

    let database = environment.get("ODOO_DB")?.map(TryInto::try_into).transpose();
    Ok(Endpoint { url, database: database.context("ODOO_DB is no database name")?, timeout, trust, proxy })
}

pub fn is_loopback(host: Option<&str>) -> bool {
    let host = host.unwrap_or_default().trim_matches(['[', ']']);
    host.eq_ignore_ascii_case("localhost") || host.parse().is_ok_and(|address: IpAddr| address.is_loopback())
}

fn credentials(environment: &Environment) -> anyhow::Result<Credentials> {
    let login = environment.get("ODOO_USERNAME")?;
    if login.as_ref().is_some_and(|login| login.contains(':')) {
        bail!(
            "ODOO_USERNAME holds a colon, which HTTP cannot send: leave it out, and give a firewall token or API key"
        );
    }
    match (login, environment.secret("ODOO_API_KEY")?, environment.secret("ODOO_PASSWORD")?) {
        (Some(login), Some(secret), _) | (Some(login), None, Some(secret)) => Credentials::basic(&login, &secret),
        (None, Some(key), _) => Credentials::bearer(&key),
        (None, None, Some(_)) => bail!("ODOO_PASSWORD needs ODOO_USERNAME"),
        (_, None, None) => bail!("no credentials: set ODOO_API_KEY, or ODOO_USERNAME and ODOO_PASSWORD"),
    }
    .context("ODOO_API_KEY holds a line break or another character that no key has")
}
