//! Asks Odoo whose credentials these are.

use std::borrow::Cow;
use std::time::Duration;

use http::HeaderValue;
use odoo_firewall_rules::{Version, bare_login, fold_login, numbered_login};
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::client::{Odoo, Sender, positional};
use super::error::OdooError;

/// A login takes two calls. Behind a tight rate limit, starting again from the first would never get further.
const PAUSES_BEFORE_SECOND_CALL: [Duration; 2] = [Duration::from_millis(1200), Duration::from_secs(3)];

/// What Odoo checks on each call.
#[derive(Clone, Debug)]
pub struct Credential {
    pub uid: i64,
    /// An API key or a password.
    pub secret: SecretString,
    /// JSON-2 has accepted the secret as this user's API key.
    pub works_on_json2: bool,
    /// Without one in the context, `execute_kw` words errors in the user's language, and JSON-2 in the request's.
    pub language: Option<HeaderValue>,
}

impl Credential {
    pub fn new(uid: i64, secret: SecretString, works_on_json2: bool) -> Self {
        Self { uid, secret, works_on_json2, language: None }
    }
}

/// A user as Odoo describes them.
#[derive(Deserialize)]
pub struct User {
    pub login: String,
    /// A portal or public user, who is not one of the staff.
    #[serde(rename = "share")]
    pub is_external: bool,
    #[serde(default)]
    lang: Value,
}

/// The name by which a policy must list a user. For an external one, it holds the user's number.
pub fn name_in_policy(login: &str, uid: i64, is_external: bool) -> Cow<'_, str> {
    if is_external { numbered_login(bare_login(login), uid).into() } else { login.into() }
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
        let key_owner = if may_be_key { self.owner_of_key(secret, from).await } else { Ok(None) };
        // `dbfilter`, or a web server in front, can close JSON-2 and leave the old route open.
        let is_rejected_key = may_be_key && matches!(key_owner, Ok(None));
        let key_owner = match key_owner {
            Err(error) if error.is_missing_route() && !matches!(owner, Owner::Unnamed) => None,
            other => other?,
        };
        let found = match (owner, key_owner) {
            (Owner::Uid(claimed), Some(uid)) if claimed != uid => return Ok(None),
            (_, Some(uid)) | (Owner::Uid(uid), None) => Ok(Some(uid)),
            (Owner::Unnamed, None) => return Ok(None),
            (Owner::Login(login), None) => self.authenticate(login, secret, from).await,
        };
        let found = match found {
            Ok(Some(uid)) => self.user_in_turn(Credential::new(uid, secret.clone(), key_owner.is_some()), from).await,
            other => other.map(|_| None),
        };
        let found = if is_rejected_key { unless_route_is_missing(found)? } else { found? };
        let Some((credential, user)) = found else { return Ok(None) };
        let is_owner = match owner {
            // An addon may make Odoo ignore a login's letter case, which only Odoo's own check can tell.
            Owner::Login(claimed) if credential.works_on_json2 && claimed != user.login => {
                fold_login(claimed) == fold_login(&user.login)
                    && unless_route_is_missing(self.authenticate(claimed, secret, from).await)? == Some(credential.uid)
            }
            _ => true,
        };
        Ok(is_owner.then_some((credential, user)))
    }

    /// Reading the user proves the credential too. It comes back with the user's language.
    pub async fn user_of(
        &self,
        credential: &Credential,
        from: Sender,
    ) -> Result<Option<(Credential, User)>, OdooError> {
        // Odoo 14 and 15 show the language only to a user who may read contacts.
        let fields: &[_] = if credential.works_on_json2 { &["login", "share", "lang"] } else { &["login", "share"] };
        let call = positional("res.users", "read", json!([[credential.uid], fields]), json!({}));
        let users: Vec<User> = match self.call(credential, &call, from).await {
            // A uid that does not exist, or that is no id at all, fails in several ways.
            Err(OdooError::Fault(fault)) if !fault.name.starts_with("psycopg2.") => return Ok(None),
            reply => reply?.parse()?,
        };
        Ok(users.into_iter().next().map(|user| {
            let language = user.lang.as_str().and_then(|code| code.replace('_', "-").try_into().ok());
            (Credential { language, ..credential.clone() }, user)
        }))
    }

    async fn user_in_turn(
        &self,
        credential: Credential,
        from: Sender,
    ) -> Result<Option<(Credential, User)>, OdooError> {
        for pause in PAUSES_BEFORE_SECOND_CALL {
            match self.user_of(&credential, from).await {
                Err(OdooError::RateLimited { .. }) => tokio::time::sleep(pause).await,
                other => return other,
            }
        }
        self.user_of(&credential, from).await
    }

    async fn owner_of_key(&self, key: &SecretString, from: Sender) -> Result<Option<i64>, OdooError> {
        #[derive(Deserialize)]
        struct Context {
            uid: i64,
        }
        match self.json2(key, None, ("res.users", "context_get"), &Map::new(), from).await {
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
            reply => Ok(reply?.parse::<Value>()?.as_i64()),
        }
    }
}

/// Where Odoo has removed the old route, JSON-2 has the last word.
fn unless_route_is_missing<T>(answer: Result<Option<T>, OdooError>) -> Result<Option<T>, OdooError> {
    answer.or_else(|error| if error.is_missing_route() { Ok(None) } else { Err(error) })
}
