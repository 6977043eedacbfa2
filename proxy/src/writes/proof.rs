//! What Odoo's answer proves about a write. Without proof of a commit or of a rollback, its outcome is unknown.

use std::mem::discriminant;

use odoo_firewall_rules::{Permit, precedes_commit};
use serde_json::{Map, Value, json};

use super::methods::{Returns, is_held, returns};
use crate::odoo::{Fault, OdooError, positional};
use crate::pipeline::Exchange;

/// One of these marks an object as an action, or as another instruction for Odoo's web client.
const ACTION_KEYS: [&str; 4] = ["type", "res_model", "effect", "warning"];

/// A gateway's own page can come with HTTP 200, so a result counts only in the shape that the method gives.
pub async fn committed(exchange: &Exchange, permit: &Permit, result: Value) -> Result<Value, OdooError> {
    let call = permit.call();
    let is_action = |keys: &Map<_, _>| ACTION_KEYS.iter().any(|key| keys.contains_key(*key));
    let fits = match (returns(call), &result) {
        (Returns::Created, Value::Array(ids)) if ids.is_empty() => permit.writes().iter().all(|it| it.values.is_empty()),
        (Returns::Created, Value::Array(ids)) => ids.iter().all(Value::is_u64),
        (Returns::Created, id) => id.is_u64(),
        (Returns::Labelled, label) => *label == false || label.get(0).is_some_and(Value::is_u64),
        (Returns::Records, records) => records.as_array().is_some_and(|records| records.iter().all(Value::is_object)),
        (Returns::Loaded, report) => report.get("ids").is_some(),
        // An addon's override may forget to return Odoo's `true`.
        (Returns::Plain, Value::Bool(_) | Value::Null) => true,
        (Returns::Plain, Value::Object(keys)) if is_action(keys) => true,
        (Returns::Plain, Value::String(_)) if is_held(permit) => false,
        (Returns::Plain, Value::Object(keys)) if is_held(permit) && !keys.is_empty() => false,
        (Returns::Plain, _) if !["write", "unlink"].contains(&call.method.as_str()) && is_ids(&result) => true,
        (Returns::Plain, _) => !answers_any_call_so(exchange, &result).await,
    };
    let method = &call.method;
    fits.then_some(result).ok_or_else(|| OdooError::Unknown(format!("The answer is not one that `{method}` gives")))
}

fn is_ids(result: &Value) -> bool {
    result.is_u64() || result.as_array().is_some_and(|ids| ids.iter().all(Value::is_u64))
}

/// An addon's method can give anything. A gateway gives itself away by answering a read with the same kind of value.
async fn answers_any_call_so(exchange: &Exchange, result: &Value) -> bool {
    let credential = &exchange.identity.credential;
    // On `/jsonrpc`, the envelope has shown that the answer is Odoo's.
    if !credential.works_on_json2 {
        return false;
    }
    let read = positional("res.users", "read", json!([[credential.uid], ["login"]]), json!({}));
    let answer = exchange.ask(&read).await.and_then(|reply| reply.parse::<Value>());
    answer.is_ok_and(|answer| answer.pointer("/0/login").is_none() && discriminant(&answer) == discriminant(result))
}

/// Leaves a fault as it is only if it proves a rollback. Odoo can also fail during its commit, or after it.
pub fn rolled_back(error: OdooError) -> OdooError {
    match &error {
        OdooError::Fault(Fault { name, message, debug, over_json_rpc, .. })
            if !error.is_access_denied() && !precedes_commit(name, message, debug, *over_json_rpc) =>
        {
            OdooError::Unknown(format!("Odoo failed with {name}, which it can raise after its commit too"))
        }
        _ => error,
    }
}
