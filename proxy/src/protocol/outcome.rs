//! How a request ends, before it is put in any protocol's shape.

use bytes::Bytes;
use http::HeaderValue;
use odoo_firewall_net::fairness::ClientLeft;
use odoo_firewall_rules::{Code, Refusal};
use serde::Serialize;
use serde_json::{Value, json};

use crate::odoo::{Fault, OdooError};

/// A result that the client may see.
#[derive(Clone, Debug, Default)]
pub struct Answer {
    /// One valid JSON value.
    pub json: Bytes,
    pub rows: usize,
    pub has_more: bool,
    /// The fields that were asked for and left out.
    pub hidden_fields: Vec<String>,
    /// This is the stored answer to an earlier call with the same idempotency key.
    pub replayed: bool,
    /// Starts or ends a web session.
    pub cookie: Option<HeaderValue>,
}

impl Answer {
    /// An answer that the firewall composed itself.
    pub fn of(value: &impl Serialize) -> Self {
        // Only a map with keys that are not text fails to serialise, and the firewall builds none.
        let json = serde_json::to_vec(value).map_or(Bytes::from_static(b"null"), Bytes::from);
        Self { json, ..Self::default() }
    }
}

/// An error that the client may see.
#[derive(Clone, Debug)]
pub struct Failure {
    pub cause: Cause,
    /// An HTTP status more exact than the one that goes with the refusal's code.
    pub status: Option<u16>,
    /// Seconds after which the call may succeed.
    pub retry_after: Option<u32>,
    pub approval_id: Option<String>,
    pub first_call: Option<FirstCall>,
    /// The step of a batch that failed.
    pub step: Option<usize>,
    pub replayed: bool,
    /// The audit already has an entry for this failure.
    pub recorded: bool,
}

/// What became of the call that used an idempotency key before this other one.
#[derive(Clone, Copy, Debug)]
pub enum FirstCall {
    Running,
    Finished,
    Unknown,
}

impl FirstCall {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Running => "running",
            Self::Finished => "finished",
            Self::Unknown => "unknown",
        }
    }
}

#[derive(Clone, Debug)]
pub enum Cause {
    Refused(Refusal),
    /// Odoo's own error, with a message that the role may see.
    Odoo(Box<Fault>),
}

impl Failure {
    pub fn refused(code: Code, message: impl Into<String>) -> Self {
        Refusal::new(code, message.into()).into()
    }

    pub fn bad_request(message: impl Into<String>) -> Self {
        Self::refused(Code::BadRequest, message)
    }

    pub fn rate_limited(message: impl Into<String>, retry_after: u32) -> Self {
        Self { retry_after: Some(retry_after.max(1)), ..Self::refused(Code::RateLimited, message) }
    }

    /// The firewall cannot serve for now, and the call did not run.
    pub fn unavailable(message: &str) -> Self {
        Self { status: Some(503), retry_after: Some(1), ..Self::refused(Code::UpstreamUnavailable, message) }
    }

    /// A call that the firewall needed for itself failed. Odoo's message is for the operator, not the client.
    pub fn upstream(error: &OdooError) -> Self {
        let cause = match error {
            OdooError::RateLimited { cause, retry_after } => {
                let seconds = retry_after.map_or(1, |wait| wait.as_secs_f32().ceil() as u32).max(1);
                return Self::rate_limited(format!("{cause}. Try again in {seconds} s."), seconds);
            }
            OdooError::Fault(fault) => format!("Odoo answered with {}", fault.name),
            other => other.to_string(),
        };
        tracing::warn!(%error, "a call to Odoo failed");
        let next = if error.is_timeout() { "Ask for less" } else { "Try again" };
        Self::refused(Code::UpstreamUnavailable, format!("{cause}. {next}, or tell the firewall's operator."))
    }

    /// The store failed. The cause is for the operator, not the client.
    pub fn store(error: &odoo_firewall_store::Error) -> Self {
        tracing::error!(%error, "the store failed");
        Self::refused(Code::AuditUnavailable, "The firewall cannot use its store. Try again, or tell its operator.")
    }

    pub fn code(&self) -> Option<Code> {
        match &self.cause {
            Cause::Refused(refusal) => Some(refusal.code),
            Cause::Odoo(_) => None,
        }
    }

    /// The error as Odoo would have raised it, so that clients raise their usual exception.
    pub fn to_fault(&self) -> Fault {
        match &self.cause {
            Cause::Odoo(fault) => Fault::clone(fault),
            Cause::Refused(refusal) => {
                let (name, status) = exception_for(refusal.code);
                Fault {
                    name: name.to_owned(),
                    message: refusal.to_string(),
                    status: self.status.unwrap_or(status),
                    ..Fault::default()
                }
            }
        }
    }

    /// The short form that a batch reports for a step.
    pub fn summary(&self) -> Value {
        let Fault { name, message, .. } = self.to_fault();
        match self.code() {
            Some(code) => json!({"name": name, "message": message, "code": code.as_str()}),
            None => json!({"name": name, "message": message}),
        }
    }
}

fn exception_for(code: Code) -> (&'static str, u16) {
    match code {
        Code::Unauthenticated => (Fault::ACCESS_DENIED, 401),
        Code::RouteNotAllowed
        | Code::ModelNotAllowed
        | Code::MethodNotAllowed
        | Code::FieldHidden
        | Code::FieldReadOnly
        | Code::RecordNotAllowed
        | Code::ApprovalRequired => (Fault::ACCESS_ERROR, 403),
        Code::BadRequest => (Fault::USER_ERROR, 400),
        Code::Duplicate | Code::InProgress | Code::OutcomeUnknown => (Fault::USER_ERROR, 409),
        Code::TooLarge => (Fault::USER_ERROR, 413),
        Code::TooManyRows | Code::KeyReused => (Fault::USER_ERROR, 422),
        Code::RateLimited => (Fault::USER_ERROR, 429),
        Code::UpstreamUnavailable => (Fault::USER_ERROR, 502),
        Code::AuditUnavailable => (Fault::USER_ERROR, 503),
    }
}

impl From<Cause> for Failure {
    fn from(cause: Cause) -> Self {
        Self {
            cause,
            status: None,
            retry_after: None,
            approval_id: None,
            first_call: None,
            step: None,
            replayed: false,
            recorded: false,
        }
    }
}

impl From<ClientLeft> for Failure {
    fn from(left: ClientLeft) -> Self {
        Self::rate_limited(format!("{left}, so it did not run."), 1)
    }
}

impl From<Fault> for Failure {
    fn from(fault: Fault) -> Self {
        Cause::Odoo(Box::new(fault)).into()
    }
}

impl From<Refusal> for Failure {
    fn from(refusal: Refusal) -> Self {
        Cause::Refused(refusal).into()
    }
}
