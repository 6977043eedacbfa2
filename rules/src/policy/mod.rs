//! The policy file, as far as it can be understood without Odoo.

mod derivation;
mod error;
mod name;
mod role;
mod unique;
mod validate;

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;

pub(crate) use derivation::{Cleared, Link, Query, Search, View};
pub use error::PolicyError;
pub(crate) use name::Name;
pub use role::Limits;
pub(crate) use role::{OverLimit, RolePolicy};
pub use unique::{MethodChange, Unique};
pub(crate) use validate::Names;

use crate::nearest::did_you_mean;
use crate::shipped::PACKS;

pub const BUILT_IN_POLICY: &str = include_str!("../../data/built-in-policy.toml");

/// The role of each login that no other role names.
pub(crate) const DEFAULT_ROLE: &str = "default";

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Policy {
    pub console: Console,
    pub unique: Vec<Unique>,
    pub(crate) roles: BTreeMap<String, RolePolicy>,
    /// Fields that no role sees, beside the shipped ones.
    pub(crate) secrets: Vec<Name>,
    /// Methods that the operator vouches for, as `model.method`.
    pub(crate) custom_methods: Vec<Name>,
    pub(crate) link: Vec<Link>,
    pub(crate) view: Vec<View>,
    pub(crate) search: Vec<Search>,
    pub(crate) cleared: Cleared,
    #[serde(skip)]
    text: String,
}

/// The Odoo logins that may use the console.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Console {
    pub viewers: Vec<String>,
    pub approvers: Vec<String>,
}

impl Policy {
    pub fn parse(text: &str) -> Result<Self, PolicyError> {
        let text = text.trim_start_matches('\u{feff}');
        let policy: Self = toml::from_str(text).map_err(|error| PolicyError::from_toml(text, &error))?;
        let policy = Self { text: text.to_owned(), ..policy };
        policy.check_roles()?;
        Ok(policy)
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    /// Each login that a role names, as written, with the role.
    pub fn logins(&self) -> impl Iterator<Item = (&str, &str)> {
        self.roles.iter().flat_map(|(name, role)| role.logins.iter().map(|login| (&**login, name.as_str())))
    }

    /// Whether the two name the same methods under `approve` and `custom_methods`.
    pub fn approves_like(&self, other: &Self) -> bool {
        fn names(policy: &Policy) -> [BTreeSet<&str>; 2] {
            let approvals = policy.roles.values().flat_map(|role| &role.approve).map(|name| &**name);
            [approvals.collect(), policy.custom_methods.iter().map(|name| &**name).collect()]
        }
        names(self) == names(other)
    }

    pub fn has_default_role(&self) -> bool {
        self.roles.contains_key(DEFAULT_ROLE)
    }

    pub(crate) fn error(&self, offset: usize, message: String) -> PolicyError {
        PolicyError::at(&self.text, offset, message)
    }

    fn check_roles(&self) -> Result<(), PolicyError> {
        if self.roles.is_empty() {
            let message = "the policy has no role, so it would refuse every call. Add [roles.default]; \
                           `odoo-firewall init` prints a policy to start from.";
            return Err(PolicyError::unplaced(message.to_owned()));
        }
        let mut role_of_login = BTreeMap::new();
        for (name, role) in &self.roles {
            if name != DEFAULT_ROLE && role.logins.is_empty() && strsim::osa_distance(&fold(name), DEFAULT_ROLE) <= 2 {
                let message = format!("role `{name}` names no login. Did you mean `{DEFAULT_ROLE}`?");
                return Err(self.error(self.text.find(&format!("roles.{name}")).unwrap_or(0), message));
            }
            for login in &role.logins {
                if let Some(other) = role_of_login.insert(&**login, name).filter(|other| *other != name) {
                    let message = format!("login `{}` is in roles `{other}` and `{name}`. Keep it in one.", &**login);
                    return Err(self.error(login.offset, message));
                }
            }
            if let Some(pack) = role.packs.iter().find(|pack| !PACKS.contains(&&***pack)) {
                let (hint, known) = (did_you_mean(pack, PACKS), PACKS.join(", "));
                return Err(self.error(pack.offset, format!("unknown pack `{}`.{hint} There are: {known}.", &**pack)));
            }
            if let Some(both) = role.reveal.iter().find(|name| role.hide.iter().any(|hidden| **hidden == ***name)) {
                let message = format!("`{}` is in both `hide` and `reveal`. Keep it in one.", &**both);
                return Err(self.error(both.offset, message));
            }
        }
        Ok(())
    }
}

/// What logins that are easily taken for each other have in common.
pub fn fold(login: &str) -> String {
    login.trim().to_lowercase()
}

/// The name of a user who has a login but is not known to own it.
pub fn numbered_login(login: &str, uid: i64) -> String {
    format!("{login} (user {uid})")
}

/// Undoes [`numbered_login`], and leaves any other name as it is.
pub fn bare_login(name: &str) -> &str {
    let parts = name.strip_suffix(')').and_then(|name| name.rsplit_once(" (user "));
    parts.filter(|(_, uid)| uid.parse::<i64>().is_ok()).map_or(name, |(login, _)| login)
}
