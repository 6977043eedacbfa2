//! `[[unique]]`: business keys, which stop duplicates from clients that send no idempotency key.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Map, Value};

use crate::version::Versions;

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
    /// What a new record starts with. Odoo is asked for the defaults of other fields.
    #[serde(default)]
    pub defaults: Map<String, Value>,
    #[serde(default)]
    pub methods: Vec<MethodChange>,
    #[serde(default)]
    pub creators: Vec<Creator>,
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

/// Business methods that create a record of the rule's model for each record that they run on.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Creator {
    pub model: String,
    pub names: Vec<String>,
    /// The first and the last version of Odoo that does so.
    #[serde(default)]
    pub versions: Versions,
    /// The domain of the records for which they create one.
    #[serde(default)]
    pub when: Vec<Value>,
    /// For a field of the new record, the field of `model` whose value it takes.
    pub copies: BTreeMap<String, String>,
    #[serde(default)]
    pub sets: Map<String, Value>,
}

impl Creator {
    /// Every field or path of its own model that it names.
    pub fn field_paths(&self) -> impl Iterator<Item = &str> {
        self.copies.values().map(String::as_str).chain(self.when.iter().filter_map(path_in))
    }
}

fn path_in(condition: &Value) -> Option<&str> {
    condition.get(0)?.as_str()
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
        let created = self.creators.iter().flat_map(|creator| creator.copies.keys().chain(creator.sets.keys()));
        let named = self.key.iter().chain(self.fallbacks.keys()).chain(self.defaults.keys());
        let named = named.chain(sources).chain(set).chain(created);
        let conditions = self.live.iter().chain(self.methods.iter().flat_map(|change| &change.when));
        named.map(String::as_str).chain(conditions.filter_map(path_in)).collect()
    }
}
