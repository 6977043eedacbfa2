//! What Odoo's answer proves about a write. Without proof of a commit or of a rollback, its outcome is unknown.

use odoo_firewall_rules::{Permit, precedes_commit};
use serde_json::Value;

use super::methods::{Returns, is_held, returns};
use crate::odoo::{Fault, OdooError};

/// One of these marks an object as an action, or as another instruction for Odoo's web client.
const ACTION_KEYS: [&str; 4] = ["type", "res_model", "effect", "warning"];

/// A gateway's own page can come with HTTP 200, so a result counts only in the shape that the method gives.
pub fn committed(permit: &Permit, result: Value) -> Result<Value, OdooError> {
    let fits = match (returns(permit.call()), &result) {
        (Returns::Created, Value::Array(ids)) => ids.iter().all(Value::is_u64),
        (Returns::Created, id) => id.is_u64(),
        (Returns::Labelled, label) => *label == false || label.get(0).is_some_and(Value::is_u64),
        (Returns::Records, records) => records.as_array().is_some_and(|records| records.iter().all(Value::is_object)),
        (Returns::Loaded, report) => report.get("ids").is_some(),
        // Nothing is known of what any other method gives.
        (Returns::Plain, _) if !is_held(permit) => true,
        (Returns::Plain, Value::Object(keys)) => keys.is_empty() || ACTION_KEYS.iter().any(|it| keys.contains_key(*it)),
        (Returns::Plain, other) => !other.is_string(),
    };
    let method = &permit.call().method;
    fits.then_some(result).ok_or_else(|| OdooError::Unknown(format!("The answer is not one that `{method}` gives")))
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
