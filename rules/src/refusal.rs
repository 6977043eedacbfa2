//! Why a call does not get Odoo's answer.

use std::fmt;

/// The stable part of a refusal, which clients may branch on.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Code {
    Unauthenticated,
    RouteNotAllowed,
    BadRequest,
    ModelNotAllowed,
    MethodNotAllowed,
    FieldHidden,
    FieldReadOnly,
    RecordNotAllowed,
    TooManyRows,
    TooLarge,
    RateLimited,
    ApprovalRequired,
    Duplicate,
    KeyReused,
    InProgress,
    OutcomeUnknown,
    UpstreamUnavailable,
    AuditUnavailable,
}

impl Code {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Unauthenticated => "unauthenticated",
            Self::RouteNotAllowed => "route_not_allowed",
            Self::BadRequest => "bad_request",
            Self::ModelNotAllowed => "model_not_allowed",
            Self::MethodNotAllowed => "method_not_allowed",
            Self::FieldHidden => "field_hidden",
            Self::FieldReadOnly => "field_read_only",
            Self::RecordNotAllowed => "record_not_allowed",
            Self::TooManyRows => "too_many_rows",
            Self::TooLarge => "too_large",
            Self::RateLimited => "rate_limited",
            Self::ApprovalRequired => "approval_required",
            Self::Duplicate => "duplicate",
            Self::KeyReused => "key_reused",
            Self::InProgress => "in_progress",
            Self::OutcomeUnknown => "outcome_unknown",
            Self::UpstreamUnavailable => "upstream_unavailable",
            Self::AuditUnavailable => "audit_unavailable",
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("[{}] {message}", code.as_str())]
pub struct Refusal {
    pub code: Code,
    /// The cause and the next step. The engine's messages hold names, never the values of a call.
    pub message: String,
    /// The part of the policy that decided, if one did.
    pub rule: Option<String>,
    /// The schema lacks a name in the call, so a newer schema may decide otherwise.
    pub unknown_name: bool,
}

impl Refusal {
    pub fn new(code: Code, message: impl Into<String>) -> Self {
        Self { code, message: message.into(), rule: None, unknown_name: false }
    }

    pub fn by_rule(self, rule: impl Into<String>) -> Self {
        Self { rule: Some(rule.into()), ..self }
    }

    pub(crate) fn bad_request(message: impl Into<String>) -> Self {
        Self::new(Code::BadRequest, message)
    }
}

/// A client's text inside a message: quoted, escaped and cut short.
pub(crate) struct Quoted<'a>(pub &'a str);

impl fmt::Display for Quoted<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "`{}`", self.0.escape_debug().take(80).collect::<String>())
    }
}
