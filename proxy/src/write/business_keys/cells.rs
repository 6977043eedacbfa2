//! The values that a write gives a rule's fields. `load` takes text, which Odoo looks up first.

use odoo_firewall_rules::{Field, Kind};
use serde_json::{Value, json};

use super::key::Reader;
use crate::odoo::OdooError;
use crate::write::job::{Planned, context};
use crate::write::lookup::Row;
use crate::write::values::{id_in, split_column};

pub async fn written(reader: &mut Reader<'_, '_>, planned: &Planned<'_>) -> Result<Row, OdooError> {
    let rule = reader.rule;
    let mut values = Row::new();
    for (column, value) in &planned.write.values {
        let name = split_column(column).0;
        if let Some(field) = rule.schema.field(rule.model, name).filter(|_| rule.watches(name)) {
            values.insert(name.to_owned(), cell(reader, planned, field, column, value).await?);
        }
    }
    Ok(values)
}

pub async fn cell(
    reader: &mut Reader<'_, '_>,
    planned: &Planned<'_>,
    field: &Field,
    column: &str,
    value: &Value,
) -> Result<Value, OdooError> {
    let text = value.as_str().filter(|text| planned.is_imported() && !text.is_empty());
    let Some(text) = text else { return Ok(reader.written(field, value)) };
    let target = reader.rule.schema.target(field).map(|target| target.name.as_str());
    Ok(match (field.kind, target, split_column(column).1) {
        (Kind::Many2one, Some(target), "id") => reader.lookup.by_external_id(target, text).into(),
        (Kind::Many2one, Some(target), "") => {
            let others = json!({"operator": "=", "context": context(planned.permit)});
            id_in(reader.lookup.ask_once(target, "name_search", ("name", text.into()), others).await?).into()
        }
        (Kind::Selection, ..) => selected(reader, field, text).await?,
        _ => reader.written(field, value),
    })
}

/// `load` takes a selection's value or its label in any language. Text that is neither here stays unknown, which
/// counts as live.
async fn selected(reader: &mut Reader<'_, '_>, field: &Field, text: &str) -> Result<Value, OdooError> {
    let (model, names) = (&reader.rule.model.name, ("allfields", json!([field.name])));
    let described = reader.lookup.ask_once(model, "fields_get", names, json!({"attributes": ["selection"]})).await?;
    let options = described.get(&field.name).and_then(|field| field.get("selection")?.as_array());
    let matches = |word: &Value| word.as_str().is_some_and(|word| word.to_lowercase() == text.trim().to_lowercase());
    let chosen = options.into_iter().flatten().filter_map(Value::as_array).find(|option| option.iter().any(matches));
    Ok(chosen.and_then(|option| option.first().cloned()).unwrap_or_default())
}
