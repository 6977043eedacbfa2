//! Who the caller is, and which models and fields they may read.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::Caller;
use crate::failure::Outcome;

#[derive(Deserialize)]
pub struct Identity {
    pub uid: i64,
    pub odoo_version: u32,
}

#[derive(Deserialize)]
pub struct Models {
    /// In order of `model`.
    pub models: Vec<Model>,
}

#[derive(Deserialize, Serialize)]
pub struct Model {
    pub model: String,
    pub name: String,
}

impl Models {
    pub fn contains(&self, name: &str) -> bool {
        self.models.binary_search_by(|model| model.model.as_str().cmp(name)).is_ok()
    }
}

/// `F` is how much of each field's description is kept.
#[derive(Deserialize)]
pub struct Fields<F = Field> {
    pub fields: BTreeMap<String, F>,
    pub hidden: Vec<String>,
    /// What "all fields" means for this caller.
    pub default: Vec<String>,
}

#[derive(Deserialize)]
pub struct Field {
    #[serde(rename = "type")]
    pub kind: String,
    #[serde(default)]
    pub store: bool,
    pub relation: Option<String>,
    /// Pairs of value and label. Parsed, a list of time zones alone would outweigh all the other fields.
    pub selection: Option<Box<RawValue>>,
}

impl Field {
    pub fn is_binary(&self) -> bool {
        matches!(self.kind.as_str(), "binary" | "image")
    }
}

impl Fields {
    pub fn knows(&self, name: &str) -> bool {
        self.fields.contains_key(name) || self.hidden.iter().any(|hidden| hidden == name)
    }
}

impl Caller {
    pub async fn identity(&self) -> Outcome<Arc<Identity>> {
        let (cache, key) = (&self.firewall.identities, self.credentials.fingerprint);
        match cache.get(&key) {
            Some(identity) => Ok(identity),
            None => Ok(cache.insert(key, self.get("me").await?)),
        }
    }

    pub async fn models(&self) -> Outcome<Arc<Models>> {
        match self.firewall.models.get(&self.credentials.fingerprint) {
            Some(models) => Ok(models),
            None => self.current_models().await,
        }
    }

    pub async fn current_models(&self) -> Outcome<Arc<Models>> {
        let mut listed: Models = self.get("models").await?;
        listed.models.sort_by(|left, right| left.model.cmp(&right.model));
        Ok(self.firewall.models.insert(self.credentials.fingerprint, listed))
    }

    pub async fn fields(&self, model: &str) -> Outcome<Arc<Fields>> {
        match self.firewall.fields.get(&(self.credentials.fingerprint, model.to_owned())) {
            Some(fields) => Ok(fields),
            None => self.current_fields(model).await,
        }
    }

    pub async fn current_fields(&self, model: &str) -> Outcome<Arc<Fields>> {
        let fields = self.described_fields(model).await?;
        Ok(self.firewall.fields.insert((self.credentials.fingerprint, model.to_owned()), fields))
    }

    pub async fn described_fields<F: DeserializeOwned>(&self, model: &str) -> Outcome<Fields<F>> {
        self.get(&format!("fields/{model}")).await
    }
}
