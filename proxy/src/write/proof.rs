//! What Odoo's answer proves about a write. Without proof of a commit or of a rollback, its outcome is unknown.

use std::mem::discriminant;

use odoo_firewall_rules::{Permit, Returns, precedes_commit};
use serde_json::{Map, Value, json};

use crate::call::RequestContext;
use crate::odoo::{Fault, OdooError, positional};

/// One of these marks an object as an action, or as another instruction for Odoo's web client.
const ACTION_KEYS: [&str; 4] = ["type", "res_model", "effect", "warning"];

/// A gateway's own page can come with HTTP 200, so a result counts only in the shape that the method gives.
pub async fn committed(request: &RequestContext, permit: &Permit, result: Value) -> Result<Value, OdooError> {
    let call = permit.call();
    let fits = match (permit.returns(), &result) {
        (Returns::Created, Value::Array(ids)) => !ids.is_empty() && ids.iter().all(Value::is_u64),
        (Returns::Created, id) => id.is_u64(),
        (Returns::Labelled, label) => *label == false || label.get(0).is_some_and(Value::is_u64),
        (Returns::Records, records) => records.as_array().is_some_and(|records| records.iter().all(Value::is_object)),
        (Returns::Loaded, report) => report.get("ids").is_some(),
        // An addon's override may forget to return Odoo's `true`.
        (Returns::Plain, Value::Bool(_) | Value::Null) => true,
        (Returns::Plain, other) if permit.is_transactional() && is_page(other) => false,
        (Returns::Plain, other) if call.method != "write" && call.method != "unlink" && is_usual(other) => true,
        (Returns::Plain, _) => !answers_any_call_so(request, &result).await,
    };
    let method = &call.method;
    fits.then_some(result).ok_or_else(|| OdooError::Unknown(format!("The answer is not one that `{method}` gives")))
}

/// What no stock method that writes gives: a text, or an object that is no instruction for the web client.
fn is_page(result: &Value) -> bool {
    let is_foreign = |keys: &Map<_, _>| !keys.is_empty() && !ACTION_KEYS.iter().any(|key| keys.contains_key(*key));
    // Odoo 14 and 15 give records as Python prints them.
    let is_prose = |text: &str| !text.strip_suffix(')').is_some_and(|text| text.contains('(') && text.contains('.'));
    result.as_str().is_some_and(is_prose) || result.as_object().is_some_and(is_foreign)
}

/// Ids, or an action that names its type.
fn is_usual(result: &Value) -> bool {
    let are_ids = |ids: &Vec<Value>| !ids.is_empty() && ids.iter().all(Value::is_u64);
    let is_action = result.get("type").and_then(Value::as_str).is_some_and(|kind| kind.starts_with("ir.actions."));
    is_action || result.is_u64() || result.as_array().is_some_and(are_ids)
}

/// An addon's method can give anything. A gateway gives itself away by answering a read with the same kind of value.
async fn answers_any_call_so(request: &RequestContext, result: &Value) -> bool {
    let credential = &request.identity.credential;
    // On `/jsonrpc`, the envelope has shown that the answer is Odoo's.
    if !credential.works_on_json2 {
        return false;
    }
    let read = positional("res.users", "read", json!([[credential.uid], ["login"]]), json!({}));
    let answer = request.ask(&read).await.and_then(|reply| reply.parse::<Value>());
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
