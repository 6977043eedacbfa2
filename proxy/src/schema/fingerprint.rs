//! A cheap way to tell whether the schema has changed.

use ring::digest::{SHA256, digest};
use serde_json::{Value, json};

use super::crawl::explain;
use crate::odoo::{Account, OdooError};

/// A digest that changes when a field or a model is added, changed or removed, or a module is upgraded.
pub async fn fingerprint(account: &Account) -> anyhow::Result<String> {
    let (count, fields, models, modules) = tokio::try_join!(
        account.call::<Value>("ir.model.fields", "search_count", json!([[]]), json!({})),
        last_change(account, "ir.model.fields"),
        last_change(account, "ir.model"),
        last_module_change(account),
    )
    .map_err(|error| explain(account, error))?;
    // What `fields_get` describes depends on who asks, and what is kept of it on this release.
    let reader = (env!("CARGO_PKG_VERSION"), account.odoo.database(), account.credential.uid);
    let state = json!([reader, *account.version_reply, count, fields, models, modules]);
    Ok(hex::encode(digest(&SHA256, state.to_string().as_bytes())))
}

async fn last_change(account: &Account, model: &str) -> Result<Value, OdooError> {
    // Rows that Odoo inserts by SQL have no date, and would sort first.
    let dated = json!([[["write_date", "!=", false]]]);
    let newest = json!({"fields": ["write_date"], "order": "write_date desc, id desc", "limit": 1});
    let (changed, added): (Value, Value) = tokio::try_join!(
        account.call(model, "search_read", dated, newest),
        account.call(model, "search", json!([[]]), json!({"order": "id desc", "limit": 1})),
    )?;
    Ok(json!([changed, added]))
}

/// An upgrade can change what a computed field depends on without touching its row.
async fn last_module_change(account: &Account) -> Result<Value, OdooError> {
    match last_change(account, "ir.module.module").await {
        // Some versions show modules to administrators only.
        Err(OdooError::Fault(fault)) if fault.status == 403 => Ok(Value::Null),
        other => other,
    }
}
