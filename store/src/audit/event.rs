//! What the audit says.

use std::fmt;
use std::str::FromStr;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    #[default]
    Write,
    Read,
    Refusal,
    Policy,
    Approval,
    Token,
    /// Something done to the audit itself, such as pruning.
    Audit,
    /// The outcome of an earlier write. Only the stream shows it apart from that write.
    Outcome,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Pending,
    Committed,
    Failed,
    NotSent,
    Unknown,
    Refused,
    Held,
    Replayed,
    #[default]
    Done,
}

impl Outcome {
    pub const ALL: [Self; 9] = [
        Self::Committed,
        Self::Failed,
        Self::NotSent,
        Self::Unknown,
        Self::Pending,
        Self::Refused,
        Self::Held,
        Self::Replayed,
        Self::Done,
    ];
}

impl fmt::Display for Kind {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(formatter)
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(formatter)
    }
}

impl FromStr for Outcome {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let found = Self::ALL.into_iter().find(|outcome| outcome.to_string().eq_ignore_ascii_case(text.trim()));
        found.ok_or_else(|| format!("an outcome is one of {}", Self::ALL.map(|outcome| outcome.to_string()).join(", ")))
    }
}

/// Empty text means "none". Secrets and hidden values are masked before they get here.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Event {
    pub kind: Kind,
    pub outcome: Outcome,
    pub login: String,
    pub role: String,
    pub model: String,
    pub method: String,
    pub ids: Vec<i64>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub writes: Vec<Change>,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub code: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub message: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub rule: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub policy_revision: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub request_id: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub address: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub protocol: String,
    /// Set by the store.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub idempotency_key: String,
    /// Set by the store.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub approval: String,
    #[serde(skip_serializing_if = "Map::is_empty")]
    pub details: Map<String, Value>,
}

impl Event {
    pub(crate) fn by_operator(kind: Kind, operator: &str, message: String) -> Self {
        Self { kind, login: operator.to_owned(), message, ..Self::default() }
    }
}

/// One write to one model. A nested command is a change of its own.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Change {
    pub model: String,
    /// `create`, `write`, `delete`, or a business method's name.
    pub action: String,
    pub ids: Vec<i64>,
    /// The records as Odoo's `read` gave them beforehand, each with its `id`.
    pub before: Vec<Map<String, Value>>,
    pub values: Map<String, Value>,
    /// For a nested command: the position of the change that holds it, and the field.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub parent: Option<(usize, String)>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Created {
    /// A position in the event's `writes`.
    pub write: usize,
    pub model: String,
    pub ids: Vec<i64>,
}

/// How a write ended.
#[derive(Clone, Debug, Default)]
pub struct Conclusion {
    pub outcome: Outcome,
    pub created: Vec<Created>,
    pub message: String,
    /// What a repeat with the same idempotency key gets. It is not part of the audit.
    pub answer: Option<String>,
}

impl Conclusion {
    pub fn new(outcome: Outcome, message: &str) -> Self {
        Self { outcome, message: message.to_owned(), ..Self::default() }
    }
}

/// An event with its latest outcome, and the ids that it created.
#[derive(Clone, Debug, Serialize)]
pub struct Entry {
    pub id: i64,
    pub time: DateTime<Utc>,
    #[serde(flatten)]
    pub event: Event,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub closed: Option<Closing>,
    pub hash: String,
}

/// The link that gave a write its outcome.
#[derive(Clone, Debug, Serialize)]
pub struct Closing {
    pub id: i64,
    pub time: DateTime<Utc>,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub settled_by: String,
    pub hash: String,
}
