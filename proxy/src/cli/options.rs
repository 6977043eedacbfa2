//! The options that several commands share.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, anyhow, bail, ensure};
use clap::value_parser;
use odoo_firewall_net::MIB;
use odoo_firewall_net::outbound::{Trust, proxy_for};
use odoo_firewall_rules::{BUILT_IN_POLICY, Policy, Version};
use odoo_firewall_store::{Access, Options, Store};
use secrecy::{ExposeSecret, SecretString};
use url::Url;

use super::variables::unquoted;
use crate::odoo::{Account, Odoo, Settings, is_api_key};
use crate::server;

const ODOO_KEY: &str = "FIREWALL_ODOO_KEY";
const AUDIT_KEY: &str = "FIREWALL_AUDIT_KEY";
pub const CLIENT_KEY: &str = "FIREWALL_CLIENT_KEY";
/// The variables that are no flags. Each may also come from the file that its name with `_FILE` points at.
pub const SECRETS: [&str; 3] = [ODOO_KEY, AUDIT_KEY, CLIENT_KEY];

#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Odoo")]
pub struct OdooOptions {
    /// Odoo's address, such as https://odoo.example.com
    #[arg(long, value_name = "URL")]
    pub upstream: String,
    /// The database to protect
    #[arg(long, value_name = "DB", value_parser = trimmed)]
    pub database: String,
    /// The firewall's own Odoo login. Its API key or password comes from FIREWALL_ODOO_KEY or FIREWALL_ODOO_KEY_FILE
    #[arg(long, value_parser = trimmed)]
    pub login: String,
    /// Believe only the authorities in this PEM file for Odoo's certificate [default: the system's]
    #[arg(long, value_name = "FILE")]
    pub upstream_ca: Option<PathBuf>,
    /// An HTTP proxy on the way to Odoo. Give one with a password through the variable
    #[arg(long, value_name = "URL")]
    pub upstream_proxy: Option<String>,
    /// How long Odoo may take to answer a call
    #[arg(long, value_name = "SECONDS", default_value_t = 120, value_parser = value_parser!(u64).range(1..=86_400))]
    pub upstream_timeout: u64,
    /// How many calls may be with Odoo at one time; further ones wait. The default is Odoo's own db_maxconn
    #[arg(long, value_name = "N", default_value_t = 64, value_parser = value_parser!(u16).range(1..))]
    pub upstream_calls: u16,
    /// How many calls may go to Odoo in a second, the firewall's own included; further ones wait [default: any number]
    #[arg(long, value_name = "CALLS", value_parser = rate)]
    pub upstream_rate: Option<f64>,
    /// Serve this version of Odoo, such as 21 or saas~20.1, although this release's data does not cover it
    #[arg(long, value_name = "VERSION")]
    pub accept_version: Option<Version>,
    /// The largest reply accepted from Odoo
    #[arg(long, value_name = "MIB", default_value_t = 64, value_parser = value_parser!(u16).range(1..))]
    pub max_reply_mib: u16,
    /// The most that large replies may hold at one time; further ones wait
    #[arg(long, value_name = "MIB", default_value_t = 128, value_parser = value_parser!(u16).range(1..))]
    pub replies_in_flight_mib: u16,
}

impl OdooOptions {
    /// Logs in with the firewall's own login.
    pub async fn connect(&self) -> anyhow::Result<Account> {
        let key = self.key()?;
        Account::sign_in(self.client()?, &self.login, key).await
    }

    /// Finds the mistakes that show without asking Odoo.
    pub fn check(&self) -> anyhow::Result<()> {
        self.key().and(self.client()).map(drop)
    }

    /// The file that holds the login's key, if it comes from one.
    pub fn key_file(&self) -> Option<PathBuf> {
        variable(&format!("{ODOO_KEY}_FILE")).map(PathBuf::from)
    }

    pub fn key(&self) -> anyhow::Result<SecretString> {
        key_of(&self.login, ODOO_KEY)
    }

    /// A client that has not spoken to Odoo yet.
    pub fn client(&self) -> anyhow::Result<Arc<Odoo>> {
        let upstream = upstream_url(&self.upstream)?;
        let proxy = proxy_for(&upstream, self.upstream_proxy.as_deref().unwrap_or_default().trim(), "");
        let authorities = self.upstream_ca.as_ref().map(|file| server::certificates("--upstream-ca", file));
        ensure!(authorities.is_none() || upstream.scheme() == "https", "--upstream-ca needs an https:// --upstream");
        let settings = Settings {
            upstream,
            trust: authorities.transpose()?.map_or(Trust::System, Trust::Authorities),
            proxy: proxy.context("--upstream-proxy is not usable")?,
            database: self.database.clone(),
            timeout: Duration::from_secs(self.upstream_timeout),
            max_calls: usize::from(self.upstream_calls),
            max_rate: self.upstream_rate,
            accepted_version: self.accept_version,
            max_reply_bytes: usize::from(self.max_reply_mib) * MIB,
            reply_bytes_in_flight: usize::from(self.replies_in_flight_mib) * MIB,
        };
        Odoo::new(settings).map(Arc::new)
    }
}

#[derive(Clone, clap::Args)]
#[command(next_help_heading = None)]
pub struct PolicyOptions {
    /// The policy file [default: the built-in policy, which `init` prints]
    #[arg(long, value_name = "FILE")]
    pub policy: Option<PathBuf>,
}

impl PolicyOptions {
    pub fn load(&self) -> anyhow::Result<Arc<Policy>> {
        let text = match &self.policy {
            None => BUILT_IN_POLICY.to_owned(),
            Some(path) => {
                let bytes =
                    std::fs::read(path).with_context(|| format!("cannot read the policy {}", path.display()))?;
                String::from_utf8(bytes).map_err(|_| self.error("it is not UTF-8 text; save it as UTF-8"))?
            }
        };
        Policy::parse(&text).map(Arc::new).map_err(|error| self.error(error))
    }

    /// Says which policy an error is about.
    pub fn error(&self, error: impl std::fmt::Display) -> anyhow::Error {
        match &self.policy {
            Some(path) => anyhow!("{}: {error}", path.display()),
            None => anyhow!("the built-in policy: {error}"),
        }
    }
}

#[derive(Clone, clap::Args)]
#[command(next_help_heading = None)]
pub struct StoreOptions {
    /// Where the audit, keys, approvals and tokens are kept: a SQLite file or a postgres:// URL. The key that seals
    /// the audit comes from FIREWALL_AUDIT_KEY or FIREWALL_AUDIT_KEY_FILE
    #[arg(long, value_name = "PATH|URL", default_value = "odoo-firewall.db", value_parser = trimmed)]
    pub store: String,
}

impl StoreOptions {
    /// Opens a store that exists already, so that a misspelt path is not taken for an empty audit.
    pub async fn open(&self) -> anyhow::Result<Store> {
        self.open_with(Access::Existing).await
    }

    pub async fn open_with(&self, access: Access) -> anyhow::Result<Store> {
        Ok(Store::open(&self.store, self.options(access)?).await?)
    }

    pub fn options(&self, access: Access) -> anyhow::Result<Options> {
        let audit_key = secret(AUDIT_KEY)?.map(|key| key.expose_secret().as_bytes().to_vec());
        Ok(Options { access, audit_key, ..Options::default() })
    }
}

/// A login's API key or password. Quotes and spaces round a key are a slip, but a password may have them.
pub fn key_of(login: &str, variable: &str) -> anyhow::Result<SecretString> {
    let missing = || format!("set {variable} (or {variable}_FILE) to the API key or password of {login:?}");
    let given = secret(variable)?.with_context(missing)?;
    let tidied = SecretString::from(unquoted(given.expose_secret()));
    Ok(if is_api_key(&tidied) { tidied } else { given })
}

/// A secret from the environment variable `name`, or from the file that `<name>_FILE` names.
fn secret(name: &str) -> anyhow::Result<Option<SecretString>> {
    let text = match (variable(name), variable(&format!("{name}_FILE"))) {
        (None, None) => return Ok(None),
        (Some(_), Some(_)) => bail!("both {name} and {name}_FILE are set; keep one"),
        (Some(value), None) => value,
        (None, Some(path)) => {
            std::fs::read_to_string(&path).with_context(|| format!("cannot read {path}, which {name}_FILE names"))?
        }
    };
    let text = text.trim_start_matches('\u{feff}').trim_matches(['\r', '\n']);
    ensure!(!text.is_empty(), "the file that {name}_FILE names is empty");
    Ok(Some(text.into()))
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.trim().is_empty())
}

fn rate(text: &str) -> Result<f64, &'static str> {
    let rate = text.trim().parse().ok().filter(|rate| (0.1..=1e6).contains(rate));
    rate.ok_or("expected a number of calls from 0.1 to 1000000, such as 1 or 2.5")
}

/// Values from files of variables often come with a stray space or carriage return.
pub fn trimmed(value: &str) -> Result<String, &'static str> {
    Some(value.trim().to_owned()).filter(|value| !value.is_empty()).ok_or("it is empty")
}

/// Its errors do not repeat the value, which may hold a password.
fn upstream_url(text: &str) -> anyhow::Result<Url> {
    let url = Url::parse(text.trim()).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    let url = url.context("--upstream must be a URL that starts with http:// or https://")?;
    ensure!(
        url.username().is_empty() && url.password().is_none(),
        "--upstream must hold no credentials; use --login and FIREWALL_ODOO_KEY"
    );
    ensure!(
        url.query().is_none() && url.fragment().is_none(),
        "--upstream must be Odoo's base address, with nothing after ? or #"
    );
    Ok(url)
}
