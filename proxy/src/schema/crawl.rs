//! Reads the whole schema from Odoo.

use std::collections::BTreeMap;

use anyhow::anyhow;
use futures_util::{StreamExt, stream};
use indicatif::{ProgressBar, ProgressStyle};
use odoo_firewall_rules::{FieldFacts, ModelFacts, Snapshot, is_falsy};
use serde::de::Error;
use serde::{Deserialize, Deserializer};
use serde_json::{Map, Value, json};

use crate::odoo::{Account, OdooError};

/// Enough to keep several of Odoo's workers busy while leaving some for its users.
const CONCURRENT_CALLS: usize = 4;

#[derive(Deserialize)]
struct ModelRow {
    model: String,
    #[serde(default, deserialize_with = "text")]
    name: Option<String>,
    transient: bool,
    #[serde(rename = "abstract")]
    mixin: Option<bool>,
    #[serde(default, deserialize_with = "text")]
    order: Option<String>,
}

/// A row of `ir.model.fields`. It lists fields that `fields_get` keeps from this login, but lacks what code declares.
#[derive(Deserialize)]
struct FieldRow {
    model: String,
    name: String,
    ttype: String,
    store: bool,
    #[serde(deserialize_with = "text")]
    field_description: Option<String>,
    #[serde(deserialize_with = "text")]
    relation: Option<String>,
    #[serde(deserialize_with = "text")]
    related: Option<String>,
    #[serde(deserialize_with = "text")]
    depends: Option<String>,
    #[serde(deserialize_with = "text")]
    compute: Option<String>,
    #[serde(deserialize_with = "text")]
    relation_field: Option<String>,
    #[serde(deserialize_with = "text")]
    relation_table: Option<String>,
}

/// A field as `fields_get` gives it.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Description {
    #[serde(rename = "type")]
    kind: String,
    #[serde(deserialize_with = "text")]
    string: Option<String>,
    #[serde(deserialize_with = "text")]
    relation: Option<String>,
    #[serde(deserialize_with = "text")]
    related: Option<String>,
    #[serde(deserialize_with = "paths")]
    depends: Vec<String>,
    #[serde(deserialize_with = "flag")]
    store: bool,
    #[serde(deserialize_with = "flag")]
    searchable: bool,
}

/// Odoo passes on whatever a module wrote, such as `store="True"`, and takes it as Python does.
fn flag<'de, D: Deserializer<'de>>(deserializer: D) -> Result<bool, D::Error> {
    Value::deserialize(deserializer).map(|value| !is_falsy(&value))
}

fn paths<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<String>, D::Error> {
    match Value::deserialize(deserializer)? {
        none if is_falsy(&none) => Ok(Vec::new()),
        paths => Vec::deserialize(paths).map_err(|error| D::Error::custom(format!("`depends`: {error}"))),
    }
}

/// Odoo writes no text as `false`, and before version 15 a path as a list of names.
fn text<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<String>, D::Error> {
    let text = match Value::deserialize(deserializer)? {
        Value::String(text) => text,
        Value::Array(names) => names.iter().filter_map(Value::as_str).collect::<Vec<_>>().join("."),
        _ => String::new(),
    };
    Ok(Some(text).filter(|text| !text.is_empty()))
}

/// Reads every model and field. Shows a progress bar when standard error is a terminal.
pub async fn crawl(account: &Account) -> anyhow::Result<Snapshot> {
    let (model_rows, field_rows) =
        tokio::try_join!(model_rows(account), field_rows(account)).map_err(|error| explain(account, error))?;
    let mut listed: BTreeMap<String, BTreeMap<String, FieldFacts>> = BTreeMap::new();
    for row in field_rows {
        listed.entry(row.model.clone()).or_default().insert(row.name.clone(), row.into());
    }

    let progress = ProgressBar::new(model_rows.len() as u64)
        .with_style(ProgressStyle::with_template("Reading Odoo's schema {bar:30} {pos}/{len} models")?);
    let mut descriptions = stream::iter(model_rows)
        .map(|row| async move { describe(account, &row.model).await.map(|described| (row, described)) })
        .buffer_unordered(CONCURRENT_CALLS);
    let mut models = BTreeMap::new();
    while let Some(next) = descriptions.next().await {
        let (row, described) = next.map_err(|error| explain(account, error))?;
        let fields = listed.remove(&row.model).unwrap_or_default();
        models.insert(row.model.clone(), model_facts(row, fields, described));
        progress.inc(1);
    }
    progress.finish_and_clear();
    Ok(Snapshot { version: account.version, models })
}

/// Names the missing right, when that is why the schema cannot be read.
pub(super) fn explain(account: &Account, error: OdooError) -> anyhow::Error {
    match error {
        OdooError::Fault(fault) if fault.status == 403 => anyhow!(
            "the login {:?} may not read ir.model and ir.model.fields; in Odoo, add it to the group \"Access Rights\" \
             (base.group_erp_manager)",
            account.login
        ),
        other => anyhow::Error::new(other).context("reading Odoo's schema failed"),
    }
}

async fn model_rows(account: &Account) -> Result<Vec<ModelRow>, OdooError> {
    let wanted = ["model", "name", "transient", "abstract", "order"];
    let present: Map<String, Value> =
        account.call("ir.model", "fields_get", json!([wanted]), json!({"attributes": ["type"]})).await?;
    let fields: Vec<&String> = present.keys().collect();
    account.call("ir.model", "search_read", json!([[]]), json!({"fields": fields})).await
}

async fn field_rows(account: &Account) -> Result<Vec<FieldRow>, OdooError> {
    let fields = [
        "model",
        "name",
        "ttype",
        "store",
        "field_description",
        "relation",
        "related",
        "depends",
        "compute",
        "relation_field",
        "relation_table",
    ];
    account.call("ir.model.fields", "search_read", json!([[]]), json!({"fields": fields, "order": "id"})).await
}

async fn describe(account: &Account, model: &str) -> Result<BTreeMap<String, Description>, OdooError> {
    let attributes = ["type", "string", "relation", "related", "depends", "store", "searchable"];
    let described = match account.call(model, "fields_get", json!([]), json!({"attributes": attributes})).await {
        // Some models cannot describe themselves. Their fields stay undescribed, which the rules treat with caution.
        Err(error @ OdooError::Fault(_)) if !error.is_access_denied() => {
            tracing::debug!(model, %error, "Odoo did not describe a model");
            Map::new()
        }
        other => other?,
    };
    let readable = |(name, description): (String, Value)| match Description::deserialize(description) {
        Ok(description) => Some((name, description)),
        Err(error) => {
            tracing::warn!("Odoo's description of {model}.{name} cannot be read, so its sources are unknown: {error}");
            None
        }
    };
    Ok(described.into_iter().filter_map(readable).collect())
}

fn model_facts(
    row: ModelRow,
    mut fields: BTreeMap<String, FieldFacts>,
    described: BTreeMap<String, Description>,
) -> ModelFacts {
    for (name, description) in described {
        let (code, inverse) = fields.remove(&name).map(|listed| (listed.code, listed.inverse)).unwrap_or_default();
        let Description { kind, string, relation, related, depends, store, searchable } = description;
        let label = string.unwrap_or_default();
        let facts = FieldFacts {
            kind,
            label,
            relation,
            related,
            depends,
            stored: store,
            searchable,
            described: true,
            code,
            inverse,
        };
        fields.insert(name, facts);
    }
    ModelFacts {
        label: row.name.unwrap_or(row.model),
        transient: row.transient,
        mixin: row.mixin.unwrap_or_else(|| !fields.contains_key("write_date")),
        order: row.order.unwrap_or_else(|| "id".to_owned()),
        fields,
    }
}

impl From<FieldRow> for FieldFacts {
    fn from(row: FieldRow) -> Self {
        let depends = row.depends.iter().flat_map(|list| list.split(',')).map(|path| path.trim().to_owned());
        Self {
            depends: depends.filter(|path| !path.is_empty()).collect(),
            kind: row.ttype,
            label: row.field_description.unwrap_or_default(),
            relation: row.relation,
            related: row.related,
            stored: row.store,
            searchable: row.store,
            described: false,
            code: row.compute,
            inverse: row.relation_field.or(row.relation_table),
        }
    }
}
