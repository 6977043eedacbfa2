//! The firewall's own web sessions. The cookie is a sealed login that only the firewall can open, so it means
//! nothing to Odoo, and it holds over restarts and across replicas.

use chrono::{DateTime, TimeDelta, Utc};
use odoo_firewall_store::Store;
use secrecy::{ExposeSecret, SecretString};
use serde_json::json;

use super::proof::{Claim, Proof, unauthenticated};
use super::seal::{CryptoError, Seal};
use crate::outcome::Failure;

/// As long as Odoo's own.
pub const SESSION_LIFETIME: TimeDelta = TimeDelta::days(7);

pub(super) struct Sessions {
    store: Store,
    seal: Seal,
    database: String,
}

impl Sessions {
    pub(super) fn new(store: Store, database: &str) -> Result<Self, CryptoError> {
        Ok(Self { seal: Seal::derive("odoo-firewall session", store.secret())?, store, database: database.to_owned() })
    }

    pub(super) fn start(&self, uid: i64, secret: &SecretString) -> Result<SecretString, CryptoError> {
        let content = json!([uid, secret.expose_secret(), Utc::now() + SESSION_LIFETIME]);
        self.seal.close(&self.database, &content.to_string()).map(SecretString::from)
    }

    /// The proof that started the session, and the session's end.
    pub(super) async fn resume(&self, cookie: &SecretString) -> Result<(Proof, DateTime<Utc>), Failure> {
        let over = || unauthenticated("This session is over. Log in again at /web/session/authenticate.");
        let content = self.seal.open(&self.database, cookie.expose_secret()).ok_or_else(over)?;
        let (uid, secret, end): (i64, String, _) = serde_json::from_str(&content).map_err(|_| over())?;
        match self.store.setting(&self.end_marker(cookie)).await.map_err(|error| Failure::store(&error))? {
            Some(_) => Err(over()),
            None => Ok((Proof { claim: Claim::Uid(uid), secret: secret.into() }, end)),
        }
    }

    pub(super) async fn end(&self, cookie: &SecretString) -> Result<(), Failure> {
        let marker = self.end_marker(cookie);
        self.store.set_setting(&marker, &Utc::now().to_rfc3339()).await.map_err(|error| Failure::store(&error))
    }

    fn end_marker(&self, cookie: &SecretString) -> String {
        format!("session-ended:{}", self.store.keyed_hash("session", cookie.expose_secret().as_bytes()))
    }
}
