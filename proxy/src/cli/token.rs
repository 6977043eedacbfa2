//! `token`: creates, lists and revokes the tokens that clients hold in place of Odoo's keys.

use std::io::Write;
use std::process::ExitCode;

use anyhow::ensure;
use chrono::{DateTime, TimeDelta, Utc};
use odoo_firewall_rules::{Rules, Version};
use odoo_firewall_store::{Access, Token};
use secrecy::ExposeSecret;
use serde_json::json;

use super::options::{CLIENT_KEY, OdooOptions, PolicyOptions, StoreOptions, key_of, trimmed};
use super::store::Operator;
use crate::auth::token::{Grant, REVOCATION_DELAY};
use crate::odoo::{Account, Credential, name_in_policy};
use crate::policy::{LiveRules, Standing};

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Print a new token for a login, whose API key or password comes from FIREWALL_CLIENT_KEY or its _FILE
    Create(Box<Create>),
    /// Show all tokens. The tokens themselves are not kept
    List {
        #[command(flatten)]
        store: StoreOptions,
        /// Print JSON Lines instead of a table
        #[arg(long)]
        json: bool,
    },
    /// End a token at once
    Revoke {
        /// The token's id, as `token list` shows it
        id: String,
        #[command(flatten)]
        store: StoreOptions,
        #[command(flatten)]
        operator: Operator,
    },
}

#[derive(clap::Args)]
struct Create {
    /// The Odoo login that the token acts as [default: --login, with FIREWALL_ODOO_KEY]
    #[arg(value_name = "CLIENT_LOGIN", value_parser = trimmed)]
    client: Option<String>,
    /// The token's role [default: the login's own]
    #[arg(long, value_parser = trimmed)]
    role: Option<String>,
    /// How long the token works: a number with s, m, h or d
    #[arg(long, value_name = "TIME", default_value = "90d", value_parser = lifetime)]
    expires_in: TimeDelta,
    /// A note on who holds the token
    #[arg(long, default_value = "", hide_default_value = true)]
    label: String,
    #[command(flatten)]
    odoo: OdooOptions,
    #[command(flatten)]
    policy: PolicyOptions,
    #[command(flatten)]
    store: StoreOptions,
    #[command(flatten)]
    operator: Operator,
}

pub async fn run(args: Args) -> anyhow::Result<ExitCode> {
    match args.action {
        Action::Create(options) => create(*options).await?,
        Action::List { store, json } => list(&store, json).await?,
        Action::Revoke { id, store, operator } => revoke(id.trim(), &store, &operator).await?,
    }
    Ok(ExitCode::SUCCESS)
}

async fn create(options: Create) -> anyhow::Result<()> {
    let policy = options.policy.load()?;
    let own_account = options.odoo.connect().await?;
    let client = match &options.client {
        None => own_account.clone(),
        Some(login) => Account::sign_in(options.odoo.client()?, login, key_of(login, CLIENT_KEY)?).await?,
    };
    let (login, credential) = (client.login.clone(), Credential::clone(&client.credential()));
    let store = options.store.open_with(Access::Create).await?;
    let rules = LiveRules::load(own_account, store.clone(), policy, Standing::New).await?.current();
    let name = name_in_policy(&login, credential.uid, client.is_external);
    require_role(&rules, &name, options.role.as_deref()).map_err(|error| options.policy.error(error))?;

    let expires_at = Utc::now() + options.expires_in;
    let grant = Grant { login, credential, role: options.role, label: options.label, expires_at };
    if client.odoo.version() >= Version::FIRST_WITH_JSON2 && !grant.credential.works_on_json2 {
        eprintln!("Odoo takes no password on JSON-2. For a token that works there too, make it from an API key.");
    }
    let (token, record) = grant.issue()?;
    store.add_token(&record, &options.operator.operator).await?;
    store.close().await?;
    eprintln!("Token {} acts as {} until {}. It is shown only now:", record.id, record.login, minute(expires_at));
    Ok(writeln!(std::io::stdout(), "{}", token.expose_secret())?)
}

fn require_role(rules: &Rules, login: &str, role: Option<&str>) -> Result<(), String> {
    let roles = || rules.roles().map(|role| role.name()).collect::<Vec<_>>().join(", ");
    match role {
        Some(name) if rules.role(name).is_none() => Err(format!("there is no role {name:?}; it has: {}", roles())),
        None if rules.role_for(login).is_none() => {
            Err(format!("{} Give --role one of: {}", rules.why_no_role(login), roles()))
        }
        _ => Ok(()),
    }
}

async fn list(options: &StoreOptions, as_json: bool) -> anyhow::Result<()> {
    let store = options.open().await?;
    let tokens = store.tokens().await?;
    store.close().await?;
    let mut output = std::io::stdout().lock();
    if !as_json {
        writeln!(output, "{:<12}  {:<7}  {:<20}  {:<20}  {:<16}  LABEL", "ID", "STATE", "EXPIRES", "LOGIN", "ROLE")?;
    }
    for token in &tokens {
        let (Token { id, login, role, label, created_at, expires_at, .. }, state) = (token, state(token));
        if as_json {
            let line = json!({
                "id": id, "state": state, "login": login, "role": role, "label": label,
                "created_at": created_at, "expires_at": expires_at,
            });
            writeln!(output, "{line}")?;
        } else {
            let role = if role.is_empty() { "(the login's)" } else { role };
            let (end, login) = (expires_at.map(minute).unwrap_or_default(), login.escape_debug().to_string());
            writeln!(output, "{id:<12}  {state:<7}  {end:<20}  {login:<20}  {role:<16}  {}", label.escape_debug())?;
        }
    }
    Ok(())
}

async fn revoke(id: &str, options: &StoreOptions, operator: &Operator) -> anyhow::Result<()> {
    let store = options.open().await?;
    let revoked = store.revoke_token(id, &operator.operator).await?;
    store.close().await?;
    // The id is not repeated, as someone may have given the token itself.
    ensure!(revoked, "no token has this id, or it is revoked already; `token list` shows the ids");
    // After this wait, no server accepts the token any more.
    tokio::time::sleep(REVOCATION_DELAY).await;
    Ok(writeln!(std::io::stdout(), "Token {id} is revoked.")?)
}

fn state(token: &Token) -> &'static str {
    match token {
        Token { revoked_at: Some(_), .. } => "revoked",
        Token { expires_at: Some(end), .. } if *end <= Utc::now() => "expired",
        _ => "active",
    }
}

fn minute(time: DateTime<Utc>) -> String {
    time.format("%Y-%m-%d %H:%M UTC").to_string()
}

fn lifetime(text: &str) -> Result<TimeDelta, &'static str> {
    let text = text.trim().to_lowercase();
    let seconds = [('s', 1), ('m', 60), ('h', 3600), ('d', 86_400)].into_iter().find_map(|(unit, seconds)| {
        text.strip_suffix(unit)?.trim_end().parse::<u16>().ok().map(|count| i64::from(count) * seconds)
    });
    seconds.filter(|seconds| *seconds > 0).map(TimeDelta::seconds).ok_or("expected a time such as 12h or 90d")
}
