//! The firewall's own login. It reads the schema and serves commands, and never runs a client's call.

use std::sync::Arc;

use anyhow::{Context, anyhow};
use odoo_firewall_rules::Call;
use secrecy::SecretString;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::client::{Credential, Odoo, positional};
use super::error::{Fault, OdooError};
use super::reply::Reply;

#[derive(Clone)]
pub struct Account {
    pub odoo: Arc<Odoo>,
    pub login: String,
    pub credential: Credential,
    /// Odoo's major version, such as 19.
    pub version: u32,
    /// What Odoo's `common.version` answers.
    pub version_reply: Arc<Value>,
}

impl Account {
    /// Logs in. An [`OdooError`] stays the error's cause, so that a caller can tell an Odoo that is down.
    pub async fn sign_in(odoo: Arc<Odoo>, login: &str, secret: SecretString) -> anyhow::Result<Self> {
        let database = odoo.database();
        // The key goes only to an address that has answered as an Odoo.
        let version_reply = odoo.version().await?;
        let version = major_version(&version_reply).context("Odoo did not say which version it is")?;
        let uid = match odoo.authenticate(login, &secret, None).await {
            Err(OdooError::Fault(fault)) if !lacks_postgres(&fault) => {
                let cause = fault.message.lines().next().unwrap_or(&fault.name);
                return Err(anyhow!("Odoo cannot open the database {database:?}; check --database ({cause})"));
            }
            other => other.context("logging in to Odoo failed")?,
        };
        let uid = uid.with_context(|| {
            format!("Odoo refused the login {login:?} on {database:?}; check the login, and its API key or password")
        })?;
        let credential = Credential { uid, secret };
        Ok(Self { odoo, login: login.to_owned(), credential, version, version_reply: Arc::new(version_reply) })
    }

    /// The same account, with the version that Odoo says it has now.
    pub async fn with_present_version(&self) -> anyhow::Result<Self> {
        let version_reply = self.odoo.version().await?;
        let version = major_version(&version_reply).context("Odoo did not say which version it is")?;
        Ok(Self { version, version_reply: Arc::new(version_reply), ..self.clone() })
    }

    pub async fn send(&self, call: &Call) -> Result<Reply, OdooError> {
        self.odoo.call(&self.credential, call, None).await
    }

    /// Calls a method as `execute_kw` does. `args` is a JSON array and `kwargs` a JSON object.
    pub async fn call<T: DeserializeOwned>(
        &self,
        model: &str,
        method: &str,
        args: Value,
        kwargs: Value,
    ) -> Result<T, OdooError> {
        self.send(&positional(model, method, args, kwargs)).await?.parse()
    }
}

/// Whether an error says that Odoo is away for now, rather than that something is set up wrongly.
pub fn is_passing(error: &anyhow::Error) -> bool {
    match error.downcast_ref::<OdooError>() {
        Some(OdooError::NotSent(_) | OdooError::Unknown(_)) => true,
        Some(OdooError::Fault(fault)) => lacks_postgres(fault),
        None => false,
    }
}

/// Odoo raises the same exception when its PostgreSQL is down and when the database's name is wrong.
fn lacks_postgres(fault: &Fault) -> bool {
    fault.name.ends_with("OperationalError") && !fault.message.contains("does not exist")
}

/// Odoo Online reports its version as text, such as `saas~18`.
fn major_version(version_reply: &Value) -> Option<u32> {
    match version_reply.pointer("/server_version_info/0")? {
        Value::String(text) => text.trim_start_matches(|letter: char| !letter.is_ascii_digit()).parse().ok(),
        number => number.as_u64()?.try_into().ok(),
    }
}
