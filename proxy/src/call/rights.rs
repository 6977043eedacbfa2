//! What Odoo itself lets a caller read. Odoo enforces it; the firewall asks only so as not to request too much.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;
use std::time::Duration;

use futures_util::{StreamExt, TryStreamExt, stream};
use moka::future::Cache;
use odoo_firewall_net::fairness::whoever_waits;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::context::RequestContext;
use crate::odoo::{OdooError, positional};
use crate::protocol::Failure;

const KEPT_FOR: Duration = Duration::from_secs(300);
const CONCURRENT_CALLS: usize = 4;

/// Both caches go by uid and model.
pub(super) struct OdooRights {
    models: Cache<(i64, String), bool>,
    /// Also by the number of the model's fields, so that a new field is not missed for minutes.
    fields: Cache<(i64, String, usize), Arc<[String]>>,
}

impl Default for OdooRights {
    fn default() -> Self {
        Self {
            models: Cache::builder().max_capacity(100_000).time_to_live(KEPT_FOR).build(),
            fields: Cache::builder().max_capacity(5_000).time_to_live(KEPT_FOR).build(),
        }
    }
}

impl RequestContext {
    /// The fields that Odoo describes to the caller, less the lists of records that it would not let them read.
    pub async fn readable_fields(&self, model: &str) -> Result<Arc<[String]>, Failure> {
        let schema = self.rules.schema();
        let known = schema.model(model).map_or(0, |model| schema.fields(model).count());
        let key = (self.identity.credential.uid, model.to_owned(), known);
        self.app
            .rights
            .fields
            .try_get_with(key, whoever_waits(self.ask_readable_fields(model)))
            .await
            .map_err(Arc::unwrap_or_clone)
    }

    /// Those of `models` that Odoo lets the caller read.
    pub(super) async fn readable_models(&self, models: BTreeSet<String>) -> Result<HashSet<String>, Failure> {
        stream::iter(models)
            .map(|model| async move { Ok(self.may_read(&model).await?.then_some(model)) })
            .buffer_unordered(CONCURRENT_CALLS)
            .try_filter_map(|readable| async move { Ok(readable) })
            .try_collect()
            .await
    }

    async fn ask_readable_fields(&self, model: &str) -> Result<Arc<[String]>, Failure> {
        let call = positional(model, "fields_get", json!([]), json!({"attributes": ["type", "relation"]}));
        let described: Map<String, Value> = self.ask_for(&call).await?;
        let listed_model = |description: &Value| match Described::deserialize(description) {
            Ok(Described { kind, relation }) if kind.ends_with("2many") => Some(relation),
            _ => None,
        };
        let readable = self.readable_models(described.values().filter_map(listed_model).collect()).await?;
        let is_readable = |description: &Value| listed_model(description).is_none_or(|model| readable.contains(&model));
        Ok(described.into_iter().filter(|(_, description)| is_readable(description)).map(|(name, _)| name).collect())
    }

    async fn may_read(&self, model: &str) -> Result<bool, Failure> {
        let ask = async {
            let call = self.rules.read_check(model);
            match self.ask(&call).await.and_then(|reply| reply.parse()) {
                Err(error @ OdooError::Fault(_)) if !error.is_access_denied() => Ok(false),
                answer => answer.map_err(|error| self.failure(&call, error)),
            }
        };
        let key = (self.identity.credential.uid, model.to_owned());
        self.app.rights.models.try_get_with(key, whoever_waits(ask)).await.map_err(Arc::unwrap_or_clone)
    }
}

#[derive(Deserialize)]
struct Described {
    #[serde(rename = "type")]
    kind: String,
    relation: String,
}
