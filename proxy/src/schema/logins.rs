//! Checks that the logins which a policy names exist. A misspelt one would leave the real login in the default role.

use std::collections::BTreeMap;

use odoo_firewall_rules::{Policy, did_you_mean, fold_login};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::odoo::{Account, OdooError};

/// Each login, in lower case, with a sentence's start that says where the policy names it.
pub(super) fn named(policy: &Policy) -> BTreeMap<String, String> {
    let console = policy.console.viewers.iter().chain(&policy.console.approvers);
    let console = console.map(|login| (fold_login(login), format!("[console] names the login `{login}`")));
    let roles =
        policy.logins().map(|(login, role)| (fold_login(login), format!("role `{role}` names the login `{login}`")));
    console.chain(roles).collect()
}

/// A sentence for each login that Odoo lacks. A `Fault` means that the firewall's login may not list users.
pub async fn unknown_logins(account: &Account, policy: &Policy) -> Result<Vec<String>, OdooError> {
    let mut missing = named(policy);
    let mut known = Vec::new();
    let exact_names = json!([["login", "in", Vec::from_iter(missing.keys())]]);
    // A shop can have a million users, so all are listed only when the exact names are not found.
    for domain in [exact_names, json!([])] {
        if !missing.is_empty() {
            known = logins(account, domain).await?;
            known.iter().for_each(|login| drop(missing.remove(login)));
        }
    }
    let sentence = |(login, naming): (String, String)| {
        format!("{naming}, which Odoo does not have.{}", did_you_mean(&login, known.iter().map(String::as_str)))
    };
    Ok(missing.into_iter().map(sentence).collect())
}

async fn logins(account: &Account, domain: Value) -> Result<Vec<String>, OdooError> {
    #[derive(Deserialize)]
    struct User {
        login: String,
    }
    let options = json!({"fields": ["login"], "order": "id", "context": {"active_test": false}});
    let users: Vec<User> = account.call("res.users", "search_read", json!([domain]), options).await?;
    Ok(users.iter().map(|user| fold_login(&user.login)).collect())
}
