//! A `[roles.NAME]` section.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;
use toml::Spanned;

use super::Name;

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct RolePolicy {
    pub logins: Vec<Name>,
    pub packs: Vec<Name>,
    pub hide: Vec<Name>,
    pub reveal: Vec<Name>,
    pub scrub: Vec<Scrub>,
    pub read: Vec<Name>,
    pub write: Vec<Name>,
    pub delete: Vec<Name>,
    pub call: Vec<Name>,
    pub approve: Vec<Name>,
    pub read_only: Vec<Name>,
    pub full_results: Vec<Name>,
    pub context: Vec<Name>,
    pub filters: BTreeMap<String, Spanned<Vec<Value>>>,
    pub limits: Limits,
    pub over_limit: OverLimit,
    pub watch: bool,
    pub audit_reads: bool,
}

impl RolePolicy {
    /// Whether the operator set anything that a wizard, a technical model or a context key could lead past.
    pub fn has_guards(&self) -> bool {
        self.hides_anything() || !self.scrub.is_empty() || !self.read_only.is_empty()
    }

    pub fn hides_anything(&self) -> bool {
        !(self.hide.is_empty() && self.packs.is_empty() && self.filters.is_empty())
    }
}

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Scrub {
    pub fields: Vec<Name>,
    #[serde(default)]
    pub patterns: Vec<Name>,
    #[serde(default)]
    pub regex: Vec<Spanned<String>>,
}

/// The budgets count for each login. One that is left out sets no limit.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    #[serde(deserialize_with = "row_count")]
    pub default_rows: u64,
    #[serde(deserialize_with = "row_count")]
    pub max_rows: u64,
    pub calls_per_minute: Option<u64>,
    pub rows_per_hour: Option<u64>,
    pub writes_per_hour: Option<u64>,
    pub concurrent_calls: Option<u64>,
}

impl Limits {
    /// A `max_rows` that no limit is added for.
    pub(crate) const UNBOUNDED: u64 = u64::MAX;
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            default_rows: 100,
            max_rows: 1000,
            calls_per_minute: None,
            rows_per_hour: None,
            writes_per_hour: None,
            concurrent_calls: None,
        }
    }
}

/// To Odoo a limit of 0 means none, and XML-RPC has no larger integer.
fn row_count<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<u64, D::Error> {
    match u64::deserialize(deserializer)? {
        rows @ 1..=1_000_000_000 => Ok(rows),
        _ => Err(serde::de::Error::custom("a row limit is between 1 and 1000000000")),
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum OverLimit {
    #[default]
    Refuse,
    Truncate,
}
