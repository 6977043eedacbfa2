//! Asks Odoo what its models' Python classes say.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Context;
use odoo_firewall_rules::ModelCode;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::odoo::{Account, OdooError};
use crate::policy::documented_methods;

const ACTION_MODEL: &str = "ir.actions.server";

/// The API does not tell which fields a model searches, so this stores a server action, runs it and deletes it.
pub(super) async fn of_models(account: &Account) -> anyhow::Result<BTreeMap<String, ModelCode>> {
    #[derive(Deserialize)]
    struct Described {
        infos: BTreeMap<String, ModelCode>,
    }
    let none = || json!({});
    let models: Vec<i64> = account.call("ir.model", "search", json!([[["model", "=", ACTION_MODEL]]]), none()).await?;
    let values = json!({
        "name": "Odoo Firewall: gaps (temporary)",
        "state": "code",
        "code": include_str!("describe.py"),
        "model_id": models.first(),
    });
    let id: i64 = account.call(ACTION_MODEL, "create", json!([values]), none()).await?;
    let described = account.call::<Described>(ACTION_MODEL, "run", json!([[id]]), none()).await;
    let deleted = account.call::<Value>(ACTION_MODEL, "unlink", json!([[id]]), none()).await;
    deleted.with_context(|| format!("the temporary server action {id} was not deleted; delete it in Odoo"))?;
    Ok(described?.infos)
}

/// The public methods that every model has, by the documentation that Odoo serves from version 19.
pub(super) async fn generic_methods(account: &Account) -> Result<BTreeSet<String>, OdooError> {
    let by_model = documented_methods(account).await?;
    Ok(by_model.into_values().reduce(|all, own| &all & &own).unwrap_or_default())
}
