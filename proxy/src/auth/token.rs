//! Firewall tokens. A token is the only key to the Odoo credential that is stored for it.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use arc_swap::ArcSwapOption;
use chrono::{DateTime, Utc};
use odoo_firewall_store::{Store, Token};
use ring::digest::{SHA256, digest};
use secrecy::{ExposeSecret, SecretString};
use serde_json::json;

use super::proof::{TOKEN_PREFIX, unauthenticated};
use super::seal::{CryptoError, Seal, random};
use crate::odoo::Credential;
use crate::protocol::Failure;

/// A revoked token stops working on every replica within this time.
pub const REVOCATION_DELAY: Duration = Duration::from_secs(1);
/// How long a call waits for another call's read of the store, whose connection may have gone silent.
const SHARED_READ_TIMEOUT: Duration = Duration::from_millis(200);

/// What a new token stands for.
pub struct Grant {
    pub login: String,
    pub credential: Credential,
    pub role: Option<String>,
    pub label: String,
    pub expires_at: DateTime<Utc>,
}

impl Grant {
    /// The token for the client, and the record for the store.
    pub fn issue(self) -> Result<(SecretString, Token), CryptoError> {
        let text = SecretString::from(format!("{TOKEN_PREFIX}{}", hex::encode(random::<24>()?)));
        let mut record = Token {
            id: hex::encode(random::<6>()?),
            hash: hash(&text),
            login: self.login,
            uid: self.credential.uid,
            role: self.role.unwrap_or_default(),
            label: self.label,
            created_at: Utc::now(),
            expires_at: Some(self.expires_at),
            ..Token::default()
        };
        record.sealed_key = seal(&text)?.close(&binding(&record), self.credential.secret.expose_secret())?;
        Ok((text, record))
    }
}

fn hash(text: &SecretString) -> String {
    hex::encode(digest(&SHA256, text.expose_secret().as_bytes()))
}

fn seal(text: &SecretString) -> Result<Seal, CryptoError> {
    Seal::derive("odoo-firewall token", text.expose_secret().as_bytes())
}

/// Editing a token's row, to widen its role or put off its end, leaves its key unreadable.
fn binding(record: &Token) -> String {
    json!([record.uid, record.role, record.expires_at.map(|end| end.timestamp())]).to_string()
}

/// Looks tokens up in the store.
pub(super) struct Tokens {
    store: Store,
    stopped: ArcSwapOption<Stopped>,
    reading: tokio::sync::Mutex<()>,
}

/// The tokens that are revoked or suspended, by id.
struct Stopped {
    tokens: HashMap<String, Token>,
    as_of: Instant,
}

impl Tokens {
    pub(super) fn new(store: Store) -> Self {
        Self { store, stopped: ArcSwapOption::empty(), reading: tokio::sync::Mutex::default() }
    }

    pub(super) async fn open(&self, text: &SecretString) -> Result<(Token, SecretString), Failure> {
        let unknown = || unauthenticated("This is not one of the firewall's tokens. Ask its operator for one.");
        let record = self.store.token_by_hash(&hash(text)).await.map_err(|error| Failure::store(&error))?;
        let record = record.ok_or_else(unknown)?;
        require_active(&record)?;
        let key = seal(text).ok().and_then(|seal| seal.open(&binding(&record), &record.sealed_key));
        Ok((record, key.ok_or_else(unknown)?.into()))
    }

    /// One read of the store serves all calls for the length of [`REVOCATION_DELAY`].
    pub(super) async fn require_unrevoked(&self, id: &str, now: Instant) -> Result<(), Failure> {
        match self.recent_verdict(id, now) {
            Some(verdict) => verdict,
            None => Box::pin(self.read_verdict(id)).await,
        }
    }

    fn recent_verdict(&self, id: &str, now: Instant) -> Option<Result<(), Failure>> {
        let list = self.stopped.load();
        list.as_ref().filter(|list| now - list.as_of < REVOCATION_DELAY).map(|list| list.verdict(id))
    }

    async fn read_verdict(&self, id: &str) -> Result<(), Failure> {
        let _only_reader = tokio::time::timeout(SHARED_READ_TIMEOUT, self.reading.lock()).await;
        let as_of = Instant::now();
        if let Some(verdict) = self.recent_verdict(id, as_of) {
            return verdict;
        }
        let tokens = self.store.stopped_tokens().await.map_err(|error| Failure::store(&error))?;
        let list = Stopped { tokens: tokens.into_iter().map(|token| (token.id.clone(), token)).collect(), as_of };
        let verdict = list.verdict(id);
        self.stopped.store(Some(Arc::new(list)));
        verdict
    }
}

impl Stopped {
    fn verdict(&self, id: &str) -> Result<(), Failure> {
        self.tokens.get(id).map_or(Ok(()), require_active)
    }
}

fn require_active(token: &Token) -> Result<(), Failure> {
    match token {
        Token { revoked_at: Some(_), .. } => {
            Err(unauthenticated("This token has been revoked. Ask the firewall's operator for a new one."))
        }
        Token { suspended_at: Some(_), id, .. } => Err(unauthenticated(&format!(
            "This token is suspended, because the firewall's store was restored from a backup. \
             Ask its operator to run `odoo-firewall store confirm {id}`."
        ))),
        _ => Ok(()),
    }
}
