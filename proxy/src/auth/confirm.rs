//! Which name a user whom Odoo has confirmed goes by.

use odoo_firewall_rules::numbered_login;
use serde_json::json;

use super::proof::unauthenticated;
use crate::odoo::Account;
use crate::protocol::Failure;

/// A login belongs to the internal user who has it, or else to the oldest. Any other user with that login gets a name
/// of their own, and so neither its role nor its keys, approvals or budgets.
pub(super) async fn unshared_login(account: &Account, login: String, uid: i64) -> Result<String, Failure> {
    let first = json!({"order": "share, id", "limit": 1, "context": {"active_test": false}});
    let owners = account.call::<Vec<i64>>("res.users", "search", json!([[["login", "=", login]]]), first).await;
    match owners.map_err(|error| Failure::upstream(&error))?[..] {
        [owner] if owner == uid => Ok(login),
        _ => Ok(numbered_login(&login, uid)),
    }
}

pub fn rejected() -> Failure {
    unauthenticated("Odoo does not accept these credentials. Check the login, and its API key or password.")
}
