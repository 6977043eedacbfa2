//! What Odoo sends about a model and its fields, and the facts that follow from it.

use std::collections::BTreeMap;

use odoo_firewall_rules::{FieldFacts, ModelFacts, is_falsy};
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

/// Odoo adds these to every model that has a table, and up to version 14 keeps no note of their foreign keys.
const AUTHORS: [&str; 2] = ["create_uid", "write_uid"];

#[derive(Deserialize, Serialize)]
pub(super) struct ModelRow {
    pub id: i64,
    pub model: String,
    #[serde(default, deserialize_with = "text")]
    name: Option<String>,
    transient: bool,
    #[serde(rename = "abstract")]
    mixin: Option<bool>,
    #[serde(default, deserialize_with = "text")]
    order: Option<String>,
    access_ids: Option<Vec<i64>>,
}

/// A row of `ir.model.fields`. It lists fields that `fields_get` keeps from this login, but lacks what code declares.
#[derive(Deserialize, Serialize)]
pub(super) struct FieldRow {
    pub model: String,
    pub name: String,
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
pub(super) struct Description {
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

/// Odoo's API does not say which models are SQL views. But it notes each foreign key that it makes, and a view has none.
pub(super) fn model_facts(
    row: ModelRow,
    listed: Vec<FieldRow>,
    described: BTreeMap<String, Description>,
    has_foreign_keys: bool,
) -> ModelFacts {
    let has_no_id = !described.is_empty() && !described.contains_key("id");
    let mut fields: BTreeMap<_, FieldFacts> = listed.into_iter().map(|row| (row.name.clone(), row.into())).collect();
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
    // Nor does it keep such notes for a custom model, so any of those may be a view.
    let is_custom = row.model.starts_with("x_");
    let should_have_keys = !is_custom
        && fields.iter().any(|(name, it)| it.kind == "many2one" && it.stored && !AUTHORS.contains(&name.as_str()));
    let has_no_table = !has_foreign_keys && !row.transient && (should_have_keys || !fields.contains_key("write_date"));
    // Some views call themselves abstract. Unlike a mixin, they have columns that someone may read.
    let has_rights = row.access_ids.is_some_and(|rights| !rights.is_empty());
    let has_rows = has_rights && fields.iter().any(|(name, field)| field.stored && name != "id");
    let mixin = has_no_id || row.mixin.unwrap_or(has_no_table) && !has_rows;
    ModelFacts {
        label: row.name.unwrap_or(row.model),
        transient: row.transient,
        mixin,
        view: (has_no_table || is_custom && !row.transient) && !mixin,
        digest: String::new(),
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
