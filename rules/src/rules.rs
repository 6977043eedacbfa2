//! A policy compiled against one schema.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashMap;

use crate::policy::{DEFAULT_ROLE, Policy, PolicyError, fold};
use crate::role::{Compiler, Role, Visibility};
use crate::schema::Schema;

#[derive(Debug)]
pub struct Rules {
    policy: Arc<Policy>,
    schema: Arc<Schema>,
    roles: BTreeMap<String, Arc<Role>>,
    by_login: HashMap<String, Arc<Role>>,
}

impl Rules {
    pub fn compile(policy: Arc<Policy>, schema: Arc<Schema>) -> Result<Self, PolicyError> {
        let compiler = Compiler::new(&policy, &schema)?;
        let (mut roles, mut by_login) = (BTreeMap::new(), HashMap::default());
        for (name, section) in &policy.roles {
            let role = Arc::new(compiler.role(name, section)?);
            by_login.extend(section.logins.iter().map(|login| (fold(login), role.clone())));
            roles.insert(name.clone(), role);
        }
        Ok(Self { policy, schema, roles, by_login })
    }

    pub fn role_for(&self, login: &str) -> Option<&Arc<Role>> {
        self.by_login.get(login).or_else(|| self.by_login.get(&fold(login))).or_else(|| self.role(DEFAULT_ROLE))
    }

    pub fn role(&self, name: &str) -> Option<&Arc<Role>> {
        self.roles.get(name)
    }

    pub fn roles(&self) -> impl Iterator<Item = &Arc<Role>> {
        self.roles.values()
    }

    pub fn schema(&self) -> &Arc<Schema> {
        &self.schema
    }

    pub fn policy(&self) -> &Arc<Policy> {
        &self.policy
    }

    /// Whether a field's values must stay out of the audit: some role may not see them whole, or it is unknown.
    pub fn masks(&self, model: &str, field: &str) -> bool {
        self.roles().any(|role| role.visibility(model, field) != Visibility::Visible)
    }
}
