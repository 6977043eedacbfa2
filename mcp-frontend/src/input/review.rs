//! Compares a call with the fields that the caller can see, to say what a wrong name or value should have been.
//! It decides nothing: when a description cannot be had, the call goes on as it is.

use std::slice::from_ref;
use std::sync::Arc;

use chrono::DateTime;
use odoo_firewall_rules::Part;
use serde_json::Value;

use crate::failure::{Failure, did_you_mean};
use crate::firewall::{Caller, Field, Fields, Operation};

/// Bounds on the look-ups for one call.
const MAX_NAMES: usize = 200;
const MAX_HOPS: usize = 5;
const MAX_PATH_BYTES: usize = 500;
const MAX_HINTS: usize = 5;

/// Puts ISO 8601 instants in the domain into Odoo's form, and gives hints on values that no selection has.
pub async fn review_domain(caller: &Caller, operation: &mut Operation) -> Vec<String> {
    let model = operation.model.clone();
    let terms = operation.part_mut(Part::Domain).and_then(Value::as_array_mut);
    // The next term is last. Each has the path of the `any` conditions around it.
    let mut left: Vec<_> = terms.into_iter().flatten().rev().map(|term| (String::new(), term)).collect();
    let (mut hints, mut checked, mut unknown) = (Vec::new(), 0, 0);
    while let Some((outer, term)) = left.pop() {
        let Some([Value::String(path), Value::String(operator), value]) = term.as_array_mut().map(Vec::as_mut_slice)
        else {
            continue;
        };
        let values = match value {
            Value::Array(values) => values.as_mut_slice(),
            one => std::slice::from_mut(one),
        };
        let operator = operator.to_ascii_lowercase();
        if operator.contains("like") || outer.len() + path.len() > MAX_PATH_BYTES {
            continue;
        }
        if operator.ends_with("any") {
            left.extend(values.iter_mut().rev().map(|term| (format!("{outer}{path}."), term)));
            continue;
        }
        if !values.iter().any(Value::is_string) {
            continue;
        }
        let path = outer + path;
        let Some((fields, name)) = follow(caller, &model, &path).await else {
            // Each failed look-up is a call to the firewall.
            unknown += 1;
            if unknown > MAX_NAMES { break } else { continue }
        };
        let Some(field) = fields.fields.get(name) else { continue };
        if field.kind == "datetime" {
            values.iter_mut().for_each(to_odoo_time);
        } else if field.kind == "selection" && checked < MAX_NAMES {
            checked += 1;
            hints.extend(wrong_choices(&path, field, values).take(MAX_HINTS - hints.len()));
        }
    }
    hints
}

fn to_odoo_time(value: &mut Value) {
    if let Some(Ok(instant)) = value.as_str().map(DateTime::parse_from_rfc3339) {
        *value = instant.naive_utc().to_string().into();
    }
}

/// Adds the nearest names and the valid values to a failure that a wrong guess may have caused.
pub async fn explain(caller: &Caller, operation: &Operation, failure: Failure) -> Failure {
    let guessed = matches!(failure.code.as_str(), "bad_request" | "model_not_allowed" | "odoo_error");
    if !guessed || failure.message.contains("id you mean") {
        return failure;
    }
    if caller.models().await.is_ok_and(|models| !models.contains(&operation.model)) {
        return explain_model(caller, &operation.model, failure).await;
    }
    let mut hints = Vec::new();
    for (path, value) in mentioned(operation).take(MAX_NAMES) {
        let Some((fields, name)) = follow(caller, &operation.model, path).await else { continue };
        match fields.fields.get(name) {
            Some(field) => hints.extend(value.into_iter().flat_map(|one| wrong_choices(path, field, from_ref(one)))),
            None if !fields.knows(name) => hints.push(unknown_field(&fields, name)),
            None => {}
        }
    }
    hints.truncate(MAX_HINTS);
    failure.adding(&hints.join(" "))
}

pub async fn explain_model(caller: &Caller, model: &str, failure: Failure) -> Failure {
    if !matches!(failure.code.as_str(), "bad_request" | "model_not_allowed") || failure.message.contains("id you mean")
    {
        return failure;
    }
    match caller.models().await {
        Ok(listed) if !listed.contains(model) => {
            failure.adding(&did_you_mean(model, listed.models.iter().map(|known| known.model.as_str())))
        }
        _ => failure,
    }
}

pub fn unknown_field(fields: &Fields, name: &str) -> String {
    let nearest = did_you_mean(name, fields.fields.keys().map(String::as_str));
    let next = if nearest.is_empty() { "get_fields lists the fields." } else { &nearest };
    format!("There is no readable field {name:.100}. {next}")
}

/// The field paths in a call, each with the value written to it.
fn mentioned(operation: &Operation) -> impl Iterator<Item = (&str, Option<&Value>)> {
    let items = |part| match operation.part(part) {
        Some(Value::Array(items)) => items.as_slice(),
        other => other.map(from_ref).unwrap_or_default(),
    };
    let filtered = items(Part::Domain).iter().filter_map(|term| term.get(0)?.as_str());
    let listed = items(Part::Fields).iter().filter_map(Value::as_str);
    let order = operation.part(Part::Order).and_then(Value::as_str).unwrap_or_default();
    let sorted = order.split(',').filter_map(|term| term.split_whitespace().next());
    let written = items(Part::Values).iter().filter_map(Value::as_object).flatten();
    let read = filtered.chain(listed).chain(sorted).map(|path| (path, None));
    read.chain(written.map(|(name, value)| (name.as_str(), Some(value))))
}

/// Walks a dotted path as far as it is known: the last name reached, and the fields of its model.
async fn follow<'a>(caller: &Caller, model: &str, path: &'a str) -> Option<(Arc<Fields>, &'a str)> {
    let mut names = path.split('.').take(MAX_HOPS);
    let (mut fields, mut name) = (caller.fields(model).await.ok()?, names.next()?);
    for next in names {
        let Some(field) = fields.fields.get(name) else { break };
        let target = field.relation.clone()?;
        if !caller.models().await.ok()?.contains(&target) {
            return None;
        }
        (fields, name) = (caller.fields(&target).await.ok()?, next);
    }
    Some((fields, name))
}

/// A hint for each text among `values` that the selection lacks.
fn wrong_choices(path: &str, field: &Field, values: &[Value]) -> impl Iterator<Item = String> {
    let listed = field.selection.as_ref().filter(|_| field.kind == "selection");
    let choices: Vec<(Value, String)> =
        listed.and_then(|listed| serde_json::from_str(listed.get()).ok()).unwrap_or_default();
    values.iter().filter_map(move |value| {
        let text = value.as_str().filter(|_| !choices.is_empty() && choices.iter().all(|(known, _)| known != value))?;
        let valid: Vec<_> = choices.iter().take(50).map(|(known, label)| format!("{known} ({label})")).collect();
        let rest = if choices.len() > valid.len() { ", and more that get_fields lists" } else { "" };
        Some(format!("\"{text:.100}\" is not a value of {path}. The valid values are {}{rest}.", valid.join(", ")))
    })
}
