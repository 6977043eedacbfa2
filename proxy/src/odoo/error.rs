//! The three ways in which a call to Odoo fails. A write's fate depends on telling them apart.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, thiserror::Error)]
pub enum OdooError {
    /// Odoo provably never got the call.
    #[error("{0}")]
    NotSent(String),
    /// Odoo answered with an error of its own.
    #[error("{}: {}", .0.name, .0.message)]
    Fault(Fault),
    /// The call may have run: it was sent, and no answer of Odoo's came back.
    #[error("{0}")]
    Unknown(String),
}

impl OdooError {
    /// Whether Odoo rejected the key or password, rather than the call.
    pub fn is_access_denied(&self) -> bool {
        matches!(self, Self::Fault(fault) if fault.status == 401 || fault.name == Fault::ACCESS_DENIED)
    }
}

/// An exception raised in Odoo.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Fault {
    /// The Python class, such as `odoo.exceptions.UserError`.
    pub name: String,
    pub message: String,
    /// The HTTP status that JSON-2 gives it.
    pub status: u16,
    /// The traceback. It is never shown, logged or stored.
    #[serde(skip)]
    pub debug: String,
}

impl Fault {
    pub const ACCESS_DENIED: &str = "odoo.exceptions.AccessDenied";
    pub const ACCESS_ERROR: &str = "odoo.exceptions.AccessError";
    pub const MISSING_ERROR: &str = "odoo.exceptions.MissingError";
    pub const USER_ERROR: &str = "odoo.exceptions.UserError";

    /// A fault from a protocol without statuses.
    pub fn named(name: String, message: String) -> Self {
        let status = match name.as_str() {
            Self::ACCESS_DENIED | Self::ACCESS_ERROR => 403,
            Self::MISSING_ERROR | "werkzeug.exceptions.NotFound" => 404,
            "odoo.exceptions.LockError" => 409,
            other if other.starts_with("odoo.exceptions.") => 422,
            _ => 500,
        };
        Self { name, message, status, debug: String::new() }
    }
}
