//! Checks that the logins which a policy names exist. A misspelt one would leave the real login in the default role.

use std::collections::{BTreeMap, BTreeSet};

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

/// A login that the policy names and Odoo lacks.
pub struct UnknownLogin {
    pub sentence: String,
    /// A role names it, and a login that no role names is close to it. Any other may just not exist yet.
    pub looks_misspelt: bool,
}

/// A `Fault` means that the firewall's login may not list users.
pub async fn unknown_logins(account: &Account, policy: &Policy) -> Result<Vec<UnknownLogin>, OdooError> {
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
    let in_roles: BTreeSet<_> = policy.logins().map(|(login, _)| fold_login(login)).collect();
    let describe = |(login, naming): (String, String)| {
        let hint = did_you_mean(&login, known.iter().filter(|known| !in_roles.contains(*known)).map(String::as_str));
        let looks_misspelt = in_roles.contains(&login) && !hint.is_empty();
        UnknownLogin { sentence: format!("{naming}, which Odoo does not have.{hint}"), looks_misspelt }
    };
    Ok(missing.into_iter().map(describe).collect())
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
