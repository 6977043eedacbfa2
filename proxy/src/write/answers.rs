//! What is kept of a write's answer for a repeat. No hidden value may be stored, so a result that holds one is kept
//! as its ids and read again.

use odoo_firewall_rules::json::Reader;
use odoo_firewall_rules::{Permit, Returns, VisibleRecords};
use odoo_firewall_store::{Conclusion, Created, Outcome};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::job::{Job, created_id, creates, is_write};
use super::masking::Mask;
use super::values::{any_leaf, ids_in};
use crate::odoo::Fault;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stored {
    Results(Vec<StoredResult>),
    /// The error of a method that may have committed part of its work.
    Fault(Fault),
}

#[derive(Clone, Serialize, Deserialize)]
pub struct StoredResult {
    /// The result's ids or boolean, as in a receipt.
    #[serde(rename = "brief")]
    pub ids_only: Value,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub whole: Option<Value>,
}

impl Stored {
    pub fn to_text(&self) -> String {
        json!(self).to_string()
    }
}

impl StoredResult {
    pub fn from_ids(ids_only: Value) -> Self {
        Self { ids_only, whole: None }
    }

    pub fn from_receipt(text: &str) -> Option<Vec<Self>> {
        Some(serde_json::from_str::<Vec<Value>>(text).ok()?.into_iter().map(Self::from_ids).collect())
    }

    pub fn of(permit: &Permit, result: &Value, mask: Mask) -> Self {
        let model = &permit.call().model;
        let is_clear = |row: &Value| row.as_object().is_some_and(|row| mask.record(model, row) == *row);
        let whole = match permit.returns() {
            Returns::Labelled if !mask.hides_label(model) => Some(result.clone()),
            Returns::Records if result.as_array().is_some_and(|rows| rows.iter().all(is_clear)) => Some(result.clone()),
            Returns::Plain if is_write(permit) => reduced(permit, result),
            _ => None,
        };
        Self { ids_only: ids_only(permit, result), whole }
    }
}

/// A business method's result as the role sees it, unless the role is given more of it than ids and booleans.
fn reduced(permit: &Permit, result: &Value) -> Option<Value> {
    let text = result.to_string();
    let filtered = permit.plan().filter(&mut Reader::new(text.as_bytes()).ok()?, &VisibleRecords::default()).ok()?;
    let is_data = |leaf: &Value| leaf.is_string() || leaf.is_f64();
    serde_json::from_str(&filtered.json).ok().filter(|reduced| !any_leaf(reduced, &is_data))
}

/// The server action does the same for its receipts.
pub fn ids_only(permit: &Permit, result: &Value) -> Value {
    match result {
        _ if !is_write(permit) => Value::Null,
        Value::Object(report) if permit.returns() == Returns::Loaded => report.get("ids").cloned().into(),
        Value::Array(items) => items.iter().filter_map(|item| item.get("id").unwrap_or(item).as_i64()).collect(),
        Value::Null | Value::Bool(_) => result.clone(),
        _ => result.as_i64().map_or(true.into(), Value::from),
    }
}

/// A `create` gives its ids in the form that the caller's protocol has.
pub fn shaped(permit: &Permit, result: Value) -> Value {
    let call = permit.call();
    if permit.returns() != Returns::Created {
        return result;
    }
    if call.creates_one() { created_id(&result).into() } else { ids_in(&result).into() }
}

pub fn committed(job: Job, kept: Vec<StoredResult>) -> (Conclusion, Stored) {
    let created = created(job, &kept);
    let stored = Stored::Results(kept);
    (Conclusion { created, answer: Some(stored.to_text()), ..Conclusion::new(Outcome::Committed, "") }, stored)
}

/// The ids that became known only with the answer, for each write that has some.
fn created(job: Job, kept: &[StoredResult]) -> Vec<Created> {
    let made: Vec<_> = kept.iter().map(|kept| ids_in(&kept.ids_only)).collect();
    let mut next: Vec<_> = job.steps.iter().map(|permit| creates(permit).then_some(0)).collect();
    let mut created = Vec::new();
    for (position, planned) in job.writes().into_iter().enumerate() {
        let write = planned.write;
        let referred = write.ids.iter().filter_map(|id| made.get(job.placeholders.step_of(*id)?)?.first());
        let mut ids: Vec<i64> = referred.copied().collect();
        let is_own = planned.parent.is_none() && write.model == planned.permit.call().model;
        if let Some(next) = next.get_mut(planned.step).and_then(Option::as_mut).filter(|_| is_own) {
            ids.extend(made.get(planned.step).and_then(|made| made.get(*next)).filter(|id| !write.ids.contains(id)));
            *next += 1;
        }
        if !ids.is_empty() {
            created.push(Created { write: position, model: write.model.clone(), ids });
        }
    }
    created
}
