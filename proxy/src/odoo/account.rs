//! The firewall's own login. It reads the schema and serves commands, and never runs a client's call.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Context, anyhow, ensure};
use arc_swap::ArcSwap;
use odoo_firewall_rules::Call;
use secrecy::SecretString;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::sync::Mutex;

use super::client::{Odoo, Sender, positional};
use super::error::OdooError;
use super::login::{Credential, Owner, User};
use super::pace::Backoff;
use super::reply::Reply;

/// How long one call waits for a rate limit to let it through.
const PATIENCE: Duration = Duration::from_secs(300);

const KEY_REFUSED: &str = "Odoo no longer accepts the key of the firewall's own login: it has expired or was revoked. \
                           Put a new one in the file that FIREWALL_ODOO_KEY_FILE names, or restart with it";

#[derive(Clone)]
pub struct Account {
    pub odoo: Arc<Odoo>,
    pub login: String,
    /// A portal user. Only a token is made for one.
    pub is_external: bool,
    key: Arc<Key>,
    /// Without one, a rate limit is an error at once.
    backoff: Option<Arc<Mutex<Backoff>>>,
}

struct Key {
    credential: ArcSwap<Credential>,
    is_refused: AtomicBool,
}

impl Account {
    /// Logs in. An [`OdooError`] stays the error's cause, so that a caller can tell an Odoo that is down.
    pub async fn sign_in(odoo: Arc<Odoo>, login: &str, secret: SecretString) -> anyhow::Result<Self> {
        let backoff = Some(Arc::new(Mutex::new(Backoff::new(Instant::now()))));
        let credential = ArcSwap::from_pointee(Credential::new(0, secret.clone(), false));
        let key = Arc::new(Key { credential, is_refused: AtomicBool::new(false) });
        let account = Self { odoo, login: login.to_owned(), is_external: false, key, backoff };
        // The key goes only to an address that has answered as an Odoo.
        account.ask_version().await?;
        account.odoo.require_known_version()?;
        let (credential, User { is_external, .. }) = account.confirm(&secret).await?;
        account.key.credential.store(Arc::new(credential));
        Ok(Self { is_external, ..account })
    }

    /// The same login, for calls that a client waits for.
    pub fn without_retries(&self) -> Self {
        Self { backoff: None, ..self.clone() }
    }

    pub fn credential(&self) -> Arc<Credential> {
        self.key.credential.load_full()
    }

    /// Uses this key from now on, if Odoo accepts it for the same user.
    pub async fn replace_key(&self, secret: &SecretString) -> anyhow::Result<()> {
        let (credential, _) = self.confirm(secret).await?;
        ensure!(credential.uid == self.credential().uid, "{:?} is now another user; restart the firewall", self.login);
        self.key.credential.store(Arc::new(credential));
        self.key.is_refused.store(false, Ordering::Relaxed);
        Ok(())
    }

    /// Says so if Odoo refused the key when it was last used.
    pub fn key_problem(&self) -> Option<&'static str> {
        self.key.is_refused.load(Ordering::Relaxed).then_some(KEY_REFUSED)
    }

    pub async fn ask_version(&self) -> anyhow::Result<()> {
        let asked = self.paced(|| async {
            let outcome = self.odoo.ask_version().await;
            match outcome.as_ref().err().and_then(anyhow::Error::downcast_ref) {
                Some(limited @ OdooError::RateLimited { .. }) => Err(limited.clone()),
                _ => Ok(outcome),
            }
        });
        asked.await?.map(drop)
    }

    /// Whether Odoo can run a call. Hosted Odoo counts calls, so one is made only in doubt.
    ///
    /// Asking for the version would not show that the database is down, nor a gateway's page that comes as a result.
    pub async fn require_answers(&self) -> Result<(), OdooError> {
        if self.odoo.seems_up().await {
            return Ok(());
        }
        // The doubt stays if this call is given up.
        self.odoo.doubt();
        let own_login = json!([[self.credential().uid], ["login"]]);
        let answer = self.call::<Vec<Value>>("res.users", "read", own_login, json!({})).await;
        answer.map(drop).inspect_err(|error| {
            if !matches!(error, OdooError::RateLimited { .. }) {
                self.odoo.doubt();
            }
        })
    }

    pub async fn send(&self, call: &Call) -> Result<Reply, OdooError> {
        let outcome = self.paced(|| async { self.odoo.call(&self.credential(), call, Sender::FIREWALL).await }).await;
        self.note_key(outcome)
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

    pub async fn document(&self, path: &str) -> Result<Reply, OdooError> {
        self.paced(|| async { self.odoo.document(&self.credential().secret, path, Sender::FIREWALL).await }).await
    }

    async fn confirm(&self, secret: &SecretString) -> anyhow::Result<(Credential, User)> {
        let (login, database) = (&self.login, self.odoo.database());
        let unknown_database =
            |cause: &str| anyhow!("Odoo cannot open the database {database:?}; check --database ({cause})");
        let user = match self.paced(|| self.odoo.log_in(Owner::Login(login), secret, Sender::FIREWALL)).await {
            Err(OdooError::Fault(fault)) if !fault.is_transient() => {
                return Err(unknown_database(fault.message.lines().next().unwrap_or(&fault.name)));
            }
            Err(error) if error.is_missing_route() => {
                return Err(error).context(format!("Odoo does not serve the database {database:?}; check --database"));
            }
            other => other.context("logging in to Odoo failed")?,
        };
        user.with_context(|| {
            format!(
                "Odoo refused the login {login:?} on {database:?}; check the login, and its API key or password. \
                 A key may have expired"
            )
        })
    }

    /// A refusal of this login's key must not be taken for a missing right, nor for a fault in a client's key.
    fn note_key(&self, outcome: Result<Reply, OdooError>) -> Result<Reply, OdooError> {
        let is_refused = match &outcome {
            Ok(_) => false,
            Err(error) if error.is_access_denied() => true,
            Err(_) => return outcome,
        };
        if !self.key.is_refused.swap(is_refused, Ordering::Relaxed) && is_refused {
            tracing::error!("{KEY_REFUSED}");
        }
        outcome.map_err(|_| OdooError::NotSent(KEY_REFUSED.to_owned()))
    }

    /// Repeats a call that a rate limit turns away, and slows the later ones down.
    async fn paced<T, F>(&self, call: impl Fn() -> F) -> Result<T, OdooError>
    where
        F: Future<Output = Result<T, OdooError>>,
    {
        let Some(backoff) = &self.backoff else { return call().await };
        let mut first_refusal = None;
        loop {
            let turn = Some(backoff.lock().await).filter(|backoff| backoff.is_slowed());
            if let Some(backoff) = &turn {
                tokio::time::sleep_until(backoff.next_call().into()).await;
            }
            let sent = Instant::now();
            let outcome = call().await;
            let mut backoff = match turn {
                Some(backoff) => backoff,
                None => backoff.lock().await,
            };
            let Err(OdooError::RateLimited { cause, retry_after }) = outcome else {
                backoff.accept(sent, Instant::now());
                return outcome;
            };
            if !backoff.is_slowed() {
                tracing::info!("{cause}, so the firewall's own calls slow down");
            }
            backoff.refuse(sent, Instant::now(), retry_after);
            if backoff.next_call() > *first_refusal.get_or_insert(sent) + PATIENCE {
                return outcome;
            }
        }
    }
}

/// Whether an error says that Odoo is away for now, rather than that something is set up wrongly.
pub fn is_transient(error: &anyhow::Error) -> bool {
    match error.downcast_ref::<OdooError>() {
        Some(OdooError::Fault(fault)) => fault.is_transient(),
        other => other.is_some(),
    }
}
