//! The firewall's own web sessions. The cookie is a sealed login that only the firewall can open, so it means
//! nothing to Odoo, and it holds over restarts and across replicas.

use chrono::{DateTime, Utc};
use odoo_firewall_store::{SessionState, Store};
use secrecy::{ExposeSecret, SecretString};
use serde_json::json;

use super::proof::unauthenticated;
use super::seal::{CryptoError, Seal};
use crate::protocol::{Claim, Failure, Proof, SESSION_LIFETIME};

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
        let (uid, secret, end) = self.open(cookie).ok_or_else(over)?;
        let state = self.store.web_session_state(cookie.expose_secret(), end - SESSION_LIFETIME).await;
        match state.map_err(|error| Failure::store(&error))? {
            SessionState::Open => Ok((Proof { claim: Claim::Uid(uid), secret: secret.into() }, end)),
            SessionState::LoggedOut => Err(over()),
            SessionState::Suspended => Err(unauthenticated(
                "This session began before the firewall's store was restored. Log in again at /web/session/authenticate.",
            )),
        }
    }

    /// Anyone can ask for this, so only a cookie that still works leaves a row.
    pub(super) async fn end(&self, cookie: &SecretString) -> Result<(), Failure> {
        let Some((_, _, end)) = self.open(cookie) else { return Ok(()) };
        self.store.end_web_session(cookie.expose_secret(), end).await.map_err(|error| Failure::store(&error))
    }

    /// The uid, secret and end in a cookie that is ours and has not expired.
    fn open(&self, cookie: &SecretString) -> Option<(i64, String, DateTime<Utc>)> {
        let content = self.seal.open(&self.database, cookie.expose_secret())?;
        serde_json::from_str(&content).ok().filter(|(_, _, end)| *end > Utc::now())
    }
}
