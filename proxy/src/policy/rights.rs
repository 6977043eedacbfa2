//! What the firewall's own login lacks, or is about to lose.

use std::time::Duration;

use chrono::{NaiveDateTime, Utc};
use odoo_firewall_rules::Rules;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::odoo::{Account, OdooError, is_api_key};

/// Long enough to cover a holiday.
const EXPIRY_NOTICE: Duration = Duration::from_secs(21 * 24 * 3600);

/// A sentence that names the groups to add, if fields are hidden only because the login is not in them.
pub async fn missing_groups(account: &Account, rules: &Rules) -> Result<Option<String>, OdooError> {
    #[derive(Deserialize)]
    struct ExternalId {
        module: String,
        name: String,
        res_id: i64,
    }
    #[derive(Deserialize)]
    struct Group {
        id: i64,
        full_name: String,
    }
    let (fields, wanted) = rules.undescribed();
    if wanted.is_empty() {
        return Ok(None);
    }
    let names: Vec<_> = wanted.iter().filter_map(|group| Some(group.split_once('.')?.1)).collect();
    let args = json!([[["model", "=", "res.groups"], ["name", "in", names]], ["module", "name", "res_id"]]);
    let found: Vec<ExternalId> = account.call("ir.model.data", "search_read", args, json!({})).await?;
    let found = found.iter().map(|it| (it.res_id, format!("{}.{}", it.module, it.name)));
    let own = own_groups(account).await?;
    let lacking: Vec<_> = found.filter(|(id, name)| wanted.contains(name.as_str()) && !own.contains(id)).collect();
    if lacking.is_empty() {
        return Ok(None);
    }
    let ids: Vec<_> = lacking.iter().map(|(id, _)| id).collect();
    let groups: Vec<Group> = account.call("res.groups", "read", json!([ids, ["full_name"]]), json!({})).await?;
    let named = groups.iter().filter_map(|group| {
        let (_, name) = lacking.iter().find(|(id, _)| *id == group.id)?;
        Some(format!("{:?} ({name})", group.full_name))
    });
    Ok(Some(format!(
        "{fields} more fields are hidden than the policy asks for, because Odoo does not describe them to the login \
         {:?}. In Odoo, add it to the groups {}",
        account.login,
        named.collect::<Vec<_>>().join(", ")
    )))
}

/// The ids of the login's groups, implied ones included.
pub(super) async fn own_groups(account: &Account) -> Result<Vec<i64>, OdooError> {
    let members = if account.odoo.version().major >= 19 { "all_user_ids" } else { "users" };
    let domain = json!([[members, "in", [account.credential().uid]]]);
    account.call("res.groups", "search", json!([domain]), json!({"order": "id"})).await
}

/// A sentence for each of the login's API keys that expires soon. Odoo does not tell which of them is in use.
pub async fn expiring_keys(account: &Account) -> Result<Vec<String>, OdooError> {
    let credential = account.credential();
    // Keys expire from Odoo 18.
    if account.odoo.version().major < 18 || !is_api_key(&credential.secret) {
        return Ok(Vec::new());
    }
    let args = json!([[["user_id", "=", credential.uid]], ["name", "expiration_date"]]);
    let keys: Vec<Value> = account.call("res.users.apikeys", "search_read", args, json!({})).await?;
    let now = Utc::now().naive_utc();
    let expiring = keys.iter().filter_map(|key| {
        let end = NaiveDateTime::parse_from_str(key.get("expiration_date")?.as_str()?, "%F %T").ok()?;
        let (name, login) = (key.get("name")?, &account.login);
        (now < end && end < now + EXPIRY_NOTICE).then(|| {
            format!(
                "the API key {name} of {login:?} expires on {end} UTC. If the firewall uses it, put a new one in the \
                 file that FIREWALL_ODOO_KEY_FILE names"
            )
        })
    });
    Ok(expiring.collect())
}
