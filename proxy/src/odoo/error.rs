//! The ways in which a call to Odoo fails. A write's fate depends on telling them apart.

use std::time::Duration;

use http::StatusCode;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, thiserror::Error)]
pub enum OdooError {
    /// Odoo provably never got the call.
    #[error("{0}")]
    NotSent(String),
    /// Odoo's host or `--upstream-rate` turned the call away before it ran.
    #[error("{cause}")]
    RateLimited { cause: &'static str, retry_after: Option<Duration> },
    /// Odoo answered with an error of its own.
    #[error("{}: {}", .0.name, .0.message)]
    Fault(Fault),
    /// Something other than Odoo's API answered, such as a web server's error page.
    #[error("Odoo's address answered HTTP {0} with something that is not an answer of Odoo's API")]
    Foreign(StatusCode),
    /// The same after a long wait. A web server can show its own timeout as any page.
    #[error("Odoo did not answer in time, and its address then answered HTTP {0}")]
    GivenUp(StatusCode),
    #[error("Odoo did not answer within {} s (--upstream-timeout)", .0.as_secs())]
    TimedOut(Duration),
    /// The call may have run: it was sent, and no answer of Odoo's came back.
    #[error("{0}")]
    Unknown(String),
}

impl OdooError {
    /// Whether the call provably did not reach Odoo's code.
    pub fn is_unsent(&self) -> bool {
        match self {
            Self::NotSent(_) | Self::RateLimited { .. } => true,
            // A web server can turn its own timeout into any other status, as nginx does into 404 and 405.
            Self::Foreign(status) => matches!(*status, StatusCode::UNAUTHORIZED | StatusCode::PAYLOAD_TOO_LARGE),
            Self::Fault(_) | Self::GivenUp(_) | Self::TimedOut(_) | Self::Unknown(_) => false,
        }
    }

    pub fn is_timeout(&self) -> bool {
        matches!(self, Self::TimedOut(_) | Self::GivenUp(_) | Self::Foreign(StatusCode::GATEWAY_TIMEOUT))
    }

    /// Whether Odoo, or a web server in front of it, does not serve the route at all.
    pub(super) fn is_missing_route(&self) -> bool {
        matches!(self, Self::Foreign(status) if matches!(status.as_u16(), 400 | 403 | 404 | 405 | 410))
    }

    /// Whether Odoo rejected the key or password, rather than the call.
    pub fn is_access_denied(&self) -> bool {
        matches!(self, Self::Fault(fault) if fault.status == 401 || fault.name == Fault::ACCESS_DENIED)
    }
}

/// An exception raised in Odoo.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Fault {
    /// The Python class, such as `odoo.exceptions.UserError`.
    pub name: String,
    pub message: String,
    /// The HTTP status that JSON-2 gives it.
    pub status: u16,
    /// The traceback. It is never shown, logged or stored.
    #[serde(skip)]
    pub debug: String,
    /// It came over `/jsonrpc`, which commits before it turns a result into JSON.
    #[serde(skip)]
    pub over_json_rpc: bool,
}

impl Fault {
    pub const ACCESS_DENIED: &str = "odoo.exceptions.AccessDenied";
    pub const ACCESS_ERROR: &str = "odoo.exceptions.AccessError";
    pub const MISSING_ERROR: &str = "odoo.exceptions.MissingError";
    pub const USER_ERROR: &str = "odoo.exceptions.UserError";

    /// Odoo raises the same exception when its PostgreSQL is down and when the database's name is wrong.
    pub fn is_transient(&self) -> bool {
        self.name.ends_with("OperationalError") && !self.message.contains("does not exist")
            || self.name == "psycopg2.pool.PoolError"
    }

    /// Whether JSON-2 found that the arguments do not fit the method, and so did not run it.
    pub(super) fn is_binding_error(&self) -> bool {
        const STARTS: [&str; 4] =
            ["cannot call ", "missing a required ", "got an unexpected keyword argument ", "multiple values for "];
        self.name == "werkzeug.exceptions.UnprocessableEntity" && STARTS.iter().any(|it| self.message.starts_with(it))
    }

    /// JSON-2 dresses a missing method up as a missing page.
    pub(super) fn into_json_rpc_form(self) -> Self {
        if self.name == "werkzeug.exceptions.NotFound" && self.message.starts_with("The method ") {
            return Self { debug: self.debug, ..Self::named("builtins.AttributeError".to_owned(), self.message) };
        }
        self
    }

    /// A fault from a protocol without statuses.
    pub fn named(name: String, message: String) -> Self {
        let status = match name.as_str() {
            Self::ACCESS_DENIED | Self::ACCESS_ERROR => 403,
            Self::MISSING_ERROR | "werkzeug.exceptions.NotFound" => 404,
            "odoo.exceptions.LockError" => 409,
            other if other.starts_with("odoo.exceptions.") => 422,
            _ => 500,
        };
        Self { name, message, status, ..Self::default() }
    }
}
