//! Firewall tokens. A token is the only key to the Odoo credential that is stored for it.

use std::collections::HashSet;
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
use crate::outcome::Failure;

/// A revoked token stops working on every replica within this time.
pub const REVOCATION_DELAY: Duration = Duration::from_secs(1);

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
    revoked: ArcSwapOption<Revoked>,
    reading: tokio::sync::Mutex<()>,
}

struct Revoked {
    ids: HashSet<String>,
    as_of: Instant,
}

impl Tokens {
    pub(super) fn new(store: Store) -> Self {
        Self { store, revoked: ArcSwapOption::empty(), reading: tokio::sync::Mutex::default() }
    }

    pub(super) async fn open(&self, text: &SecretString) -> Result<(Token, SecretString), Failure> {
        let unknown = || unauthenticated("This is not one of the firewall's tokens. Ask its operator for one.");
        let record = self.store.token_by_hash(&hash(text)).await.map_err(|error| Failure::store(&error))?;
        let record = record.ok_or_else(unknown)?;
        if record.revoked_at.is_some() {
            return Err(revoked());
        }
        let key = seal(text).ok().and_then(|seal| seal.open(&binding(&record), &record.sealed_key));
        Ok((record, key.ok_or_else(unknown)?.into()))
    }

    /// One read of the store serves all calls for the length of [`REVOCATION_DELAY`].
    pub(super) async fn require_unrevoked(&self, id: &str, now: Instant) -> Result<(), Failure> {
        let is_revoked = match self.recently_revoked(id, now) {
            Some(known) => known,
            None => Box::pin(self.read_revoked(id)).await?,
        };
        if is_revoked { Err(revoked()) } else { Ok(()) }
    }

    fn recently_revoked(&self, id: &str, now: Instant) -> Option<bool> {
        let list = self.revoked.load();
        list.as_ref().filter(|list| now - list.as_of < REVOCATION_DELAY).map(|list| list.ids.contains(id))
    }

    async fn read_revoked(&self, id: &str) -> Result<bool, Failure> {
        let _only_reader = self.reading.lock().await;
        let as_of = Instant::now();
        if let Some(known) = self.recently_revoked(id, as_of) {
            return Ok(known);
        }
        let tokens = self.store.tokens().await.map_err(|error| Failure::store(&error))?;
        let ids: HashSet<String> = tokens.into_iter().filter_map(|token| token.revoked_at.map(|_| token.id)).collect();
        let is_revoked = ids.contains(id);
        self.revoked.store(Some(Arc::new(Revoked { ids, as_of })));
        Ok(is_revoked)
    }
}

fn revoked() -> Failure {
    unauthenticated("This token has been revoked. Ask the firewall's operator for a new one.")
}
