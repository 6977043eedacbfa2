//! The records behind the external ids in an import. Only the firewall's own login may look those up.

use std::collections::{BTreeSet, HashMap};

use serde::Deserialize;
use serde_json::json;

use crate::odoo::{Account, OdooError};

/// The module of an imported external id that names none.
const IMPORTED: &str = "__import__";

/// The model and id behind each external id, by its full name.
#[derive(Default)]
pub struct ExternalIds(HashMap<String, (String, i64)>);

impl ExternalIds {
    pub async fn look_up(&mut self, account: &Account, external_ids: Vec<&str>) -> Result<(), OdooError> {
        #[derive(Deserialize)]
        struct Found {
            module: String,
            name: String,
            model: String,
            res_id: i64,
        }
        let (modules, names): (BTreeSet<_>, BTreeSet<_>) = external_ids.into_iter().map(split).unzip();
        if !names.is_empty() {
            let args =
                json!([[["module", "in", modules], ["name", "in", names]], ["module", "name", "model", "res_id"]]);
            let found: Vec<Found> = account.call("ir.model.data", "search_read", args, json!({})).await?;
            let entry = |found: Found| (format!("{}.{}", found.module, found.name), (found.model, found.res_id));
            self.0.extend(found.into_iter().map(entry));
        }
        Ok(())
    }

    pub fn id_of(&self, model: &str, external_id: &str) -> Option<i64> {
        let (module, name) = split(external_id);
        self.0.get(&format!("{module}.{name}")).filter(|(owner, _)| owner == model).map(|(_, id)| *id)
    }
}

fn split(external_id: &str) -> (&str, &str) {
    external_id.split_once('.').unwrap_or((IMPORTED, external_id))
}
