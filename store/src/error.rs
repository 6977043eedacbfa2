use std::sync::Arc;

use crate::Finding;

pub type Result<T> = std::result::Result<T, Error>;

/// Cloneable, because one failed group commit answers many callers.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot open the store {location}: {cause}")]
    Open { location: String, cause: String },
    #[error("the store failed: {0}")]
    Database(Arc<sqlx::Error>),
    #[error("the store holds damaged data ({0}); run `odoo-firewall audit verify`")]
    Damaged(String),
    #[error("the store is not taking entries: it does not answer, or is shutting down")]
    NotAccepting,
    #[error("the system gave no random numbers")]
    NoRandomness,
    #[error("this audit is sealed with a key; set FIREWALL_AUDIT_KEY or FIREWALL_AUDIT_KEY_FILE")]
    KeyMissing,
    #[error("the audit does not verify: {0}")]
    Tampered(Finding),
    #[error(
        "this login has too many calls, or too much data, held for approval; have them decided, or wait until they expire"
    )]
    TooManyApprovals,
    /// An operator asked for something that cannot be done. The text says why.
    #[error("{0}")]
    Declined(String),
}

impl From<sqlx::Error> for Error {
    fn from(error: sqlx::Error) -> Self {
        Self::Database(Arc::new(error))
    }
}

impl From<serde_json::Error> for Error {
    fn from(error: serde_json::Error) -> Self {
        Self::Damaged(error.to_string())
    }
}
