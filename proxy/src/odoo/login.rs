//! Asks Odoo whose credentials these are.

use odoo_firewall_rules::{Version, fold_login};
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use serde_json::{Map, json};

use super::client::{Odoo, Sender, positional};
use super::error::OdooError;

/// What Odoo checks on each call.
#[derive(Clone, Debug)]
pub struct Credential {
    pub uid: i64,
    /// An API key or a password.
    pub secret: SecretString,
    /// JSON-2 has accepted the secret as this user's API key.
    pub works_on_json2: bool,
}

/// A user as Odoo describes them.
#[derive(Deserialize)]
pub struct User {
    pub login: String,
    /// A portal or public user, who is not one of the staff.
    #[serde(rename = "share")]
    pub is_external: bool,
}

/// Whom a secret is said to belong to.
#[derive(Clone, Copy)]
pub enum Owner<'a> {
    /// Only JSON-2 takes a key without being told whose it is.
    Unnamed,
    Uid(i64),
    Login(&'a str),
}

/// Odoo's API keys are 20 random bytes in hex.
pub fn is_api_key(secret: &SecretString) -> bool {
    let secret = secret.expose_secret();
    secret.len() == 40 && secret.bytes().all(|byte| byte.is_ascii_hexdigit())
}

impl Odoo {
    /// The credential and its user, if Odoo accepts `secret` for `owner`.
    pub async fn log_in(
        &self,
        owner: Owner<'_>,
        secret: &SecretString,
        from: Sender,
    ) -> Result<Option<(Credential, User)>, OdooError> {
        let may_be_key = self.version() >= Version::FIRST_WITH_JSON2 && is_api_key(secret);
        let key_owner = if may_be_key { self.owner_of_key(secret, from).await? } else { None };
        let uid = match (owner, key_owner) {
            (Owner::Uid(claimed), Some(uid)) if claimed != uid => return Ok(None),
            (_, Some(uid)) | (Owner::Uid(uid), None) => uid,
            (Owner::Unnamed, None) => return Ok(None),
            (Owner::Login(login), None) => match self.authenticate(login, secret, from).await {
                Ok(Some(uid)) => uid,
                Err(error) if !(may_be_key && error.is_missing_route()) => return Err(error),
                _ => return Ok(None),
            },
        };
        let credential = Credential { uid, secret: secret.clone(), works_on_json2: key_owner.is_some() };
        let user = match self.user_of(&credential, from).await {
            Ok(Some(user)) => user,
            Err(error) if !(may_be_key && error.is_missing_route()) => return Err(error),
            _ => return Ok(None),
        };
        let is_owner = match owner {
            // An addon may make Odoo ignore a login's letter case, which only Odoo's own check can tell.
            Owner::Login(claimed) if credential.works_on_json2 && claimed != user.login => {
                fold_login(claimed) == fold_login(&user.login)
                    && matches!(self.authenticate(claimed, secret, from).await, Ok(Some(found)) if found == uid)
            }
            _ => true,
        };
        Ok(is_owner.then_some((credential, user)))
    }

    /// Reading the user proves the credential too.
    pub async fn user_of(&self, credential: &Credential, from: Sender) -> Result<Option<User>, OdooError> {
        let call = positional("res.users", "read", json!([[credential.uid], ["login", "share"]]), json!({}));
        match self.call(credential, &call, from).await {
            // A uid that does not exist, or that is no id at all, fails in several ways.
            Err(OdooError::Fault(fault)) if !fault.name.starts_with("psycopg2.") => Ok(None),
            reply => Ok(reply?.parse::<Vec<User>>()?.into_iter().next()),
        }
    }

    async fn owner_of_key(&self, key: &SecretString, from: Sender) -> Result<Option<i64>, OdooError> {
        #[derive(Deserialize)]
        struct Context {
            uid: i64,
        }
        match self.json2(key, "res.users", "context_get", &Map::new(), from).await {
            Err(error) if error.is_access_denied() => Ok(None),
            reply => Ok(Some(reply?.parse::<Context>()?.uid)),
        }
    }

    async fn authenticate(&self, login: &str, secret: &SecretString, from: Sender) -> Result<Option<i64>, OdooError> {
        // PostgreSQL and the password hash both fail on a NUL, which would look like a fault of Odoo's.
        if login.contains('\0') || secret.expose_secret().contains('\0') {
            return Ok(None);
        }
        let arguments = (self.database(), login, secret.expose_secret(), Map::new());
        match self.service("common", "authenticate", &arguments, from).await {
            Err(error) if error.is_access_denied() => Ok(None),
            reply => Ok(reply?.parse::<serde_json::Value>()?.as_i64()),
        }
    }
}
