//! Why a tool could not do its job, and what the agent should do next.

use odoo_firewall_rules::nearest;

pub type Outcome<T> = Result<T, Failure>;

#[derive(Debug, Clone)]
pub struct Failure {
    pub code: String,
    pub message: String,
    /// The step of an atomic batch that failed.
    pub step: Option<usize>,
    /// With `key_reused`: what became of the call that used the key first.
    pub first_call: FirstCall,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum FirstCall {
    Running,
    Finished,
    Unknown,
}

const FIX: &str = "Correct the call, then retry.";
const WAIT: &str = "Wait a moment, then retry the same call.";

const ADVICE: &[(&str, &str)] = &[
    ("invalid_argument", FIX),
    ("bad_request", FIX),
    ("odoo_error", "Check the arguments against get_fields and retry once. If it fails again, stop and tell the user."),
    ("odoo_rejected", "Correct the values and retry, or ask the user."),
    ("not_found", "Search for the right record and retry, or ask the user."),
    ("too_many_rows", "Retry with a smaller limit or a narrower domain."),
    ("too_large", "Retry with fewer records, fields or steps."),
    ("field_hidden", "Retry without this field. If the task needs it, stop and tell the user."),
    ("field_read_only", "Retry without this field, or use the record's workflow method."),
    ("model_not_allowed", "If the name is misspelt, correct it and retry. Otherwise stop and tell the user."),
    ("rate_limited", WAIT),
    ("in_progress", WAIT),
    ("upstream_unavailable", WAIT),
    ("audit_unavailable", WAIT),
    ("firewall_unavailable", "Retry once. If it fails again, ask the user to check ODOO_URL and the firewall."),
    ("approval_required", "Ask the user to have this request approved, then retry exactly the same call."),
    ("duplicate", "Stop: the record exists already. Tell the user which one it is."),
    ("key_reused", "If this is meant as a new write, retry with a new idempotency_key."),
    (
        "outcome_unknown",
        "The write may have happened. Repeat only post_vendor_invoice, or a call with the same idempotency_key. \
         Otherwise stop and ask the user.",
    ),
    ("unauthenticated", "Stop, and ask the user to check the Odoo login and its key or password."),
];

impl Failure {
    pub fn new(code: &str, message: impl Into<String>) -> Self {
        Self { code: code.to_owned(), message: message.into(), step: None, first_call: FirstCall::Unknown }
    }

    pub fn invalid(message: impl Into<String>) -> Self {
        Self::new("invalid_argument", message)
    }

    /// Odoo ran the call and raised an error, so it rolled back. The firewall's own refusals have other codes.
    pub fn raised_by_odoo(exception: &str, message: String) -> Self {
        let code = match exception.strip_prefix("odoo.exceptions.") {
            Some("AccessError" | "AccessDenied") => "odoo_access_denied",
            Some("MissingError") => "odoo_missing_record",
            Some(_) => "odoo_rejected",
            // Odoo 20's `web_unlink` raises this kind of ValidationError.
            None if exception.ends_with(".UnlinkBlockedError") => "odoo_rejected",
            None => "odoo_error",
        };
        Self::new(code, message)
    }

    pub fn is_from_odoo(&self) -> bool {
        self.code.starts_with("odoo_")
    }

    pub fn adding(mut self, sentence: &str) -> Self {
        if !sentence.is_empty() {
            self.message = format!("{} {sentence}", self.message);
        }
        self
    }

    pub fn next_step(&self) -> &'static str {
        let code = if self.code == "odoo_missing_record" { "not_found" } else { &self.code };
        let advice = ADVICE.iter().find(|(known, _)| *known == code);
        advice.map_or("Stop and tell the user: this is not allowed, and no other call will do it.", |(_, line)| line)
    }
}

impl std::fmt::Display for Failure {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "[{}] {}\n{}", self.code, self.message, self.next_step())
    }
}

/// A sentence that offers the likeliest candidate, or nothing. Agents often give only a part, as in `partner`.
pub fn did_you_mean<'a>(wrong: &str, candidates: impl Iterator<Item = &'a str> + Clone) -> String {
    let whole = candidates.clone().filter(|name| wrong.len() > 3 && name.contains(wrong));
    let meant = nearest(wrong, candidates).or_else(|| whole.min_by_key(|name| name.len()));
    meant.map_or_else(String::new, |name| format!("Did you mean {name}?"))
}
