//! Checks that the logins which a policy names exist. A misspelt one would leave the real login in the default role,
//! and its own role to whoever signs up under that spelling.

use std::collections::{BTreeMap, BTreeSet};

use odoo_firewall_rules::{Policy, PolicyError, bare_login, did_you_mean, fold_login};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::odoo::{Account, OdooError, name_in_policy};

/// Each login, with a sentence's start that says where the policy names it.
pub(super) fn named(policy: &Policy) -> BTreeMap<&str, String> {
    let console = policy.console.viewers.iter().chain(&policy.console.approvers);
    let console = console.map(|login| (login.trim(), format!("[console] names the login `{login}`")));
    let roles = policy.logins().map(|(login, role)| (login, format!("role `{role}` names the login `{login}`")));
    console.chain(roles).collect()
}

/// A login that the policy names, and that no user of Odoo goes by.
pub struct UnknownLogin {
    pub sentence: String,
    /// It stands for a user whom Odoo spells otherwise, or for several. Any other may just not exist yet.
    is_mistake: bool,
}

/// Gives a `PolicyError` for a mistake, and else what the operator should know.
pub async fn check_logins(account: &Account, policy: &Policy) -> anyhow::Result<Vec<String>> {
    let unknown = match unknown_logins(account, policy).await {
        Err(OdooError::Fault(fault)) if fault.status == 403 => {
            return Ok(vec![format!(
                "the policy's logins were not checked, as {:?} may not list users",
                account.login
            )]);
        }
        other => other?,
    };
    if let Some(login) = unknown.iter().find(|login| login.is_mistake) {
        let message = format!("{} Correct or remove it, or create that user first.", login.sentence);
        return Err(PolicyError { place: None, message }.into());
    }
    Ok(unknown.into_iter().map(|login| login.sentence).collect())
}

/// A `Fault` means that the firewall's login may not list users.
pub async fn unknown_logins(account: &Account, policy: &Policy) -> Result<Vec<UnknownLogin>, OdooError> {
    let mut missing = named(policy);
    let (mut known, mut external) = (Vec::new(), Vec::new());
    let exact_names =
        json!([["login", "in", BTreeSet::from_iter(missing.keys().flat_map(|name| [*name, bare_login(name)]))]]);
    // A shop can have a million users, so all are listed only when the exact names are not found.
    for domain in [exact_names, json!([])] {
        if !missing.is_empty() {
            let users = users(account, domain).await?;
            external.extend(named_without_number(&users, &missing));
            known = users.into_iter().map(|user| user.login).collect();
            let found: BTreeSet<_> = known.iter().map(String::as_str).collect();
            missing.retain(|name, _| !found.contains(name) && !found.contains(bare_login(name)));
        }
    }
    let spellings: BTreeMap<_, _> = known.iter().map(|login| (fold_login(login), login)).collect();
    let in_roles: BTreeSet<_> = policy.logins().map(|(login, _)| login).collect();
    let describe = |(login, naming): (&str, String)| {
        let (hint, is_mistake) = match spellings.get(&fold_login(login)) {
            Some(spelling) => (format!(" Letter case counts in Odoo. Did you mean `{spelling}`?"), true),
            None if login.contains(['*', ',', ';']) && in_roles.contains(login) => {
                (" Name each login in full, in quotes of its own.".to_owned(), true)
            }
            None => {
                let without_role = spellings.iter().filter(|(_, spelling)| !in_roles.contains(spelling.as_str()));
                let hint = did_you_mean(login, without_role.map(|(folded, _)| folded.as_str()));
                // Without a default role, the login that was meant has no role, and is refused.
                let is_mistake = !hint.is_empty() && in_roles.contains(login) && policy.has_default_role();
                (hint, is_mistake)
            }
        };
        UnknownLogin { sentence: format!("{naming}, which Odoo does not have.{hint}"), is_mistake }
    };
    Ok(missing.into_iter().map(describe).chain(external).collect())
}

/// A portal user goes by a name with their number, so the login alone gives them nothing.
fn named_without_number(users: &[User], named: &BTreeMap<&str, String>) -> Vec<UnknownLogin> {
    let staff: BTreeSet<_> = users.iter().filter(|user| !user.share).map(|user| &user.login).collect();
    let describe = |user: &User| {
        let (naming, name) = (named.get(user.login.as_str())?, name_in_policy(&user.login, user.id, true));
        let sentence = format!(
            "{naming}, which is a portal user's. Such a user never gets the console, and a role must name them as `{name}`."
        );
        Some(UnknownLogin { sentence, is_mistake: false })
    };
    users.iter().filter(|user| !staff.contains(&user.login)).filter_map(describe).collect()
}

#[derive(Deserialize)]
struct User {
    id: i64,
    login: String,
    share: bool,
}

async fn users(account: &Account, domain: Value) -> Result<Vec<User>, OdooError> {
    let options = json!({"fields": ["login", "share"], "order": "id", "context": {"active_test": false}});
    account.call("res.users", "search_read", json!([domain]), options).await
}
