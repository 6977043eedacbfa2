//! `[[unique]]`: business keys, which stop duplicates from clients that send no idempotency key.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Map, Value};

/// No two live records of `model` may agree on every part of `key`.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Unique {
    /// What a refusal calls such a record.
    pub name: String,
    pub model: String,
    /// Fields, or paths through many2one fields. Text is compared without letter case and outer spaces.
    pub key: Vec<String>,
    /// The domain of the records that count.
    #[serde(default)]
    pub live: Vec<Value>,
    /// Where Odoo takes a field from when a new record has no value for it: the first source that gives one.
    #[serde(default)]
    pub fallbacks: BTreeMap<String, Vec<String>>,
    #[serde(default)]
    pub methods: Vec<MethodChange>,
}

/// What some business methods write, so that one which brings a record to life is checked like a `write`.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct MethodChange {
    pub names: Vec<String>,
    /// The domain of the records that they change.
    #[serde(default)]
    pub when: Vec<Value>,
    pub sets: Map<String, Value>,
}

impl Unique {
    /// The fallback that stands for the company in which the caller works.
    pub const CURRENT_COMPANY: &str = "@company";

    pub fn model(&self) -> &str {
        &self.model
    }

    /// Every field or path of the model that the rule names.
    pub fn field_paths(&self) -> Vec<&str> {
        let sources = self.fallbacks.values().flatten().filter(|source| *source != Self::CURRENT_COMPANY);
        let set = self.methods.iter().flat_map(|change| change.sets.keys());
        let named = self.key.iter().chain(self.fallbacks.keys()).chain(sources).chain(set);
        let conditions = self.live.iter().chain(self.methods.iter().flat_map(|change| &change.when));
        named.map(String::as_str).chain(conditions.filter_map(|condition| condition.get(0)?.as_str())).collect()
    }
}
