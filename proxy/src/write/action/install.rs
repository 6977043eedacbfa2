//! Stores the action in Odoo, and removes it.

use serde::Deserialize;
use serde_json::{Value, json};

use super::{ACTION_MODEL, MODULE, code, external_name};
use crate::odoo::{Account, OdooError};

const EXTERNAL_IDS: &str = "ir.model.data";
const RECEIPT_MODEL: &str = "ir.logging";
const RECEIPTS_AT_A_TIME: usize = 1000;

/// Everyone who can log in may run the action: it gives nobody a right that they lack.
const GROUPS: [&str; 2] = ["group_user", "group_portal"];

#[derive(Deserialize)]
struct ExternalId {
    id: i64,
    res_id: i64,
}

pub struct Removed {
    pub actions: usize,
    pub receipts: usize,
}

/// Gives the action's id. An earlier action is updated in place, so that its receipts stay usable.
pub async fn install(account: &Account) -> Result<i64, OdooError> {
    let groups = external_ids(account, json!([["module", "=", "base"], ["name", "in", GROUPS]])).await?;
    let groups: Vec<i64> = groups.iter().map(|group| group.res_id).collect();
    // The action is bound to no menu, so its model is only a formality.
    let models: Vec<i64> = call(account, "ir.model", "search", json!([[["model", "=", RECEIPT_MODEL]]])).await?;
    let fields: Value = call(account, ACTION_MODEL, "fields_get", json!([["group_ids"], ["type"]])).await?;
    let groups_field = if fields.get("group_ids").is_some() { "group_ids" } else { "groups_id" };
    let values = json!({
        "name": "Odoo Firewall: atomic batches and receipts",
        "state": "code",
        "code": code(),
        "model_id": models.first(),
        groups_field: [[6, 0, groups]],
    });

    if let Some(earlier) = own_external_ids(account, ACTION_MODEL).await?.first() {
        call::<Value>(account, ACTION_MODEL, "write", json!([[earlier.res_id], values])).await?;
        call::<Value>(account, EXTERNAL_IDS, "write", json!([[earlier.id], {"name": external_name()}])).await?;
        return Ok(earlier.res_id);
    }
    let id: i64 = call(account, ACTION_MODEL, "create", json!([values])).await?;
    let name =
        json!({"module": MODULE, "name": external_name(), "model": ACTION_MODEL, "res_id": id, "noupdate": true});
    call::<Value>(account, EXTERNAL_IDS, "create", json!([name])).await?;
    Ok(id)
}

pub async fn uninstall(account: &Account) -> Result<Removed, OdooError> {
    Ok(Removed { actions: remove(account, ACTION_MODEL).await?, receipts: remove(account, RECEIPT_MODEL).await? })
}

async fn remove(account: &Account, model: &str) -> Result<usize, OdooError> {
    let mut removed = 0;
    loop {
        let found = own_external_ids(account, model).await?;
        if found.is_empty() {
            return Ok(removed);
        }
        let (names, records): (Vec<i64>, Vec<i64>) = found.iter().map(|name| (name.id, name.res_id)).unzip();
        call::<Value>(account, model, "unlink", json!([records])).await?;
        // Odoo deletes a record's external id with it, but not one whose record was gone already.
        let left: Vec<i64> = call(account, EXTERNAL_IDS, "search", json!([[["id", "in", names]]])).await?;
        call::<Value>(account, EXTERNAL_IDS, "unlink", json!([left])).await?;
        removed += found.len();
    }
}

async fn own_external_ids(account: &Account, model: &str) -> Result<Vec<ExternalId>, OdooError> {
    external_ids(account, json!([["module", "=", MODULE], ["model", "=", model]])).await
}

async fn external_ids(account: &Account, domain: Value) -> Result<Vec<ExternalId>, OdooError> {
    call(account, EXTERNAL_IDS, "search_read", json!([domain, ["res_id"], 0, RECEIPTS_AT_A_TIME])).await
}

async fn call<T: for<'de> Deserialize<'de>>(
    account: &Account,
    model: &str,
    method: &str,
    args: Value,
) -> Result<T, OdooError> {
    account.call(model, method, args, json!({})).await
}
