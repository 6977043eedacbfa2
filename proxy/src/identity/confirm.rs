//! Asks Odoo whose credentials these are.

use std::net::IpAddr;

use odoo_firewall_rules::{Call, Style, numbered_login};
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use serde_json::{Map, json};

use super::proof::unauthenticated;
use crate::odoo::{Account, Credential, Odoo, OdooError, positional};
use crate::outcome::Failure;

pub(super) async fn uid_of_login(
    odoo: &Odoo,
    login: &str,
    secret: &SecretString,
    from: IpAddr,
) -> Result<i64, Failure> {
    // PostgreSQL and the password hash both fail on a NUL, which would look like a fault of Odoo's.
    if login.contains('\0') || secret.expose_secret().contains('\0') {
        return Err(rejected());
    }
    odoo.authenticate(login, secret, Some(from)).await.map_err(failure)?.ok_or_else(rejected)
}

/// Only JSON-2 takes a key without being told whose it is.
pub(super) async fn uid_of_key(odoo: &Odoo, key: &SecretString, from: IpAddr) -> Result<i64, Failure> {
    #[derive(Deserialize)]
    struct Context {
        uid: i64,
    }
    let reply = odoo.json2(key, "res.users", "context_get", &Map::new(), Some(from)).await;
    reply.and_then(|reply| reply.parse()).map(|context: Context| context.uid).map_err(failure)
}

/// Reading the login proves the credential too.
pub(super) async fn login_of(
    odoo: &Odoo,
    credential: &Credential,
    style: Style,
    from: IpAddr,
) -> Result<String, Failure> {
    #[derive(Deserialize)]
    struct User {
        login: String,
    }
    let (ids, fields) = ([credential.uid], ["login"]);
    let call = match style {
        Style::Positional => positional("res.users", "read", json!([ids, fields]), json!({})),
        Style::Named => {
            Call { style, ..positional("res.users", "read", json!([]), json!({"ids": ids, "fields": fields})) }
        }
    };
    let users = match odoo.call(credential, &call, Some(from)).await {
        // A uid that does not exist, or that is no id at all, fails in several ways.
        Err(OdooError::Fault(fault)) if !fault.name.starts_with("psycopg2.") => return Err(rejected()),
        reply => reply.and_then(|reply| reply.parse::<Vec<User>>()).map_err(failure)?,
    };
    users.into_iter().next().map(|user| user.login).ok_or_else(rejected)
}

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

fn failure(error: OdooError) -> Failure {
    if error.is_access_denied() { rejected() } else { Failure::upstream(&error) }
}

pub fn rejected() -> Failure {
    unauthenticated("Odoo does not accept these credentials. Check the login, and its API key or password.")
}
