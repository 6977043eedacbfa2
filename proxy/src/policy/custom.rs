//! Which fields do not come from Odoo's own modules.

use std::collections::HashSet;

use serde::Deserialize;
use serde_json::json;

use crate::odoo::{Account, OdooError};

/// The `model.field` names that other authors' modules define.
pub struct CustomFields(HashSet<String>);

impl CustomFields {
    pub async fn ask(account: &Account) -> Result<Self, OdooError> {
        match from_addons(account).await {
            // Some versions show modules to administrators only.
            Err(OdooError::Fault(fault)) if fault.status == 403 => {
                eprintln!("Fields from addons were not looked for, as {:?} may not list modules.", account.login);
                Ok(Self(HashSet::new()))
            }
            other => other.map(Self),
        }
    }

    /// A field that was made in Odoo's settings or in Studio has a name that starts with `x_`.
    pub fn has(&self, name: &str) -> bool {
        name.contains(".x_") || self.0.contains(name)
    }
}

async fn from_addons(account: &Account) -> Result<HashSet<String>, OdooError> {
    #[derive(Deserialize)]
    struct Row {
        #[serde(default)]
        model: String,
        #[serde(default)]
        name: String,
        #[serde(default)]
        res_id: i64,
    }
    let read = async |model: &str, domain, fields: &[&str]| {
        account.call::<Vec<Row>>(model, "search_read", json!([domain, fields]), json!({})).await
    };
    let by_others = json!([["state", "=", "installed"], ["author", "not ilike", "Odoo S"], ["author", "!=", "Odoo"]]);
    let modules: Vec<_> = read("ir.module.module", by_others, &["name"]).await?.into_iter().map(|it| it.name).collect();
    let defined = json!([["model", "=", "ir.model.fields"], ["module", "in", modules]]);
    let ids: Vec<_> = read("ir.model.data", defined, &["res_id"]).await?.iter().map(|it| it.res_id).collect();
    let fields = read("ir.model.fields", json!([["id", "in", ids]]), &["model", "name"]).await?;
    Ok(fields.iter().map(|field| format!("{}.{}", field.model, field.name)).collect())
}
