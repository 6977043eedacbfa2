use std::sync::Arc;
use std::time::Duration;

use sqlx::postgres::PgDatabaseError;

use crate::Finding;

pub type Result<T> = std::result::Result<T, Error>;

/// Cloneable, because one failed group commit answers many callers.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot open the store {location}: {cause}")]
    Open { location: String, cause: String },
    #[error("the store failed: {0}")]
    Database(Arc<sqlx::Error>),
    #[error("the store did not answer within {0:?}")]
    Timeout(Duration),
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

impl Error {
    /// The connection is lost, or its server is shutting down or has become read-only, as in a failover.
    pub(crate) fn is_connection_fault(&self) -> bool {
        match self {
            Self::Database(error) if error.as_database_error().is_some() => self.has_sqlstate(&["08", "25", "57"]),
            Self::Database(_) | Self::Timeout(_) => true,
            _ => false,
        }
    }

    /// PostgreSQL refuses the values themselves, and would refuse them again.
    pub(crate) fn is_about_values(&self) -> bool {
        self.has_sqlstate(&["22", "54"])
    }

    fn has_sqlstate(&self, classes: &[&str]) -> bool {
        let Self::Database(error) = self else { return false };
        let error = error.as_database_error().and_then(|error| error.try_downcast_ref::<PgDatabaseError>());
        error.is_some_and(|error| classes.iter().any(|class| error.code().starts_with(class)))
    }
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
