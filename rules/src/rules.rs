//! A policy compiled against one schema.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use crate::call::{Call, Style};
use crate::hiding::Unclassified;
use crate::pattern::fields_named;
use crate::policy::{DEFAULT_ROLE, Policy, PolicyError, bare_login, fold};
use crate::role::{Common, Compiler, Role, Visibility};
use crate::schema::Schema;
use crate::shipped::{ReadCheck, shipped};

#[derive(Debug)]
pub struct Rules {
    policy: Arc<Policy>,
    pub(crate) common: Arc<Common>,
    pub(crate) unclassified: Unclassified,
    shared_mismatch: Option<PolicyError>,
    roles: BTreeMap<String, Arc<Role>>,
    by_login: HashMap<String, Arc<Role>>,
    /// The logins of `by_login`, in lower case.
    folded_logins: HashSet<String>,
    logins_can_repeat: bool,
    read_check: &'static ReadCheck,
}

impl Rules {
    /// Fails on any name that Odoo lacks, since it may be misspelt.
    pub fn compile(policy: Arc<Policy>, schema: Arc<Schema>) -> Result<Self, PolicyError> {
        let rules = Self::compile_accepted(policy, schema)?;
        let mismatch = rules.roles().find_map(|role| role.mismatch()).or(rules.shared_mismatch()).cloned();
        mismatch.map_or(Ok(rules), Err)
    }

    /// For a policy that did fit Odoo once. A name that has vanished since affects only the roles that rely on it.
    pub fn compile_accepted(policy: Arc<Policy>, schema: Arc<Schema>) -> Result<Self, PolicyError> {
        let compiler = Compiler::new(&policy, &schema)?;
        let (mut roles, mut by_login) = (BTreeMap::new(), HashMap::default());
        for (name, section) in &policy.roles {
            let role = Arc::new(compiler.role(name, section));
            by_login.extend(section.logins.iter().map(|login| (login.to_string(), role.clone())));
            roles.insert(name.clone(), role);
        }
        let shared_mismatch = compiler.shared_mismatch();
        let (common, unclassified) = compiler.finish();
        let folded_logins = by_login.keys().map(|login| fold(bare_login(login))).collect();
        let facts = &shipped()?.odoo;
        let logins_can_repeat = !fields_named(&schema, &facts.login_scope).is_empty();
        let read_check = facts.read_checks.iter().find(|check| check.versions.include(schema.version()));
        let read_check = read_check.ok_or_else(|| PolicyError::unplaced("this Odoo's version is unknown".into()))?;
        Ok(Self {
            policy,
            common,
            unclassified,
            shared_mismatch,
            roles,
            by_login,
            folded_logins,
            logins_can_repeat,
            read_check,
        })
    }

    /// The first entry outside the roles that names what Odoo no longer has.
    pub fn shared_mismatch(&self) -> Option<&PolicyError> {
        self.shared_mismatch.as_ref()
    }

    /// To Odoo, `Admin` is another user than `admin`. One whom the policy names but for letter case, or who shares a
    /// named login, gets no role: the named role may be meant for the other, and the default role may be wider than the
    /// one meant for this user.
    pub fn role_for(&self, login: &str) -> Option<&Arc<Role>> {
        let is_unnamed = || !self.names_a_namesake_of(login) && !self.names_a_namesake_of(bare_login(login));
        self.by_login.get(login).or_else(|| self.role(DEFAULT_ROLE).filter(|_| is_unnamed()))
    }

    /// Why [`Rules::role_for`] gives none.
    pub fn why_no_role(&self, login: &str) -> String {
        let cause = if self.names_a_namesake_of(login) {
            ", since it names that login in another letter case, or with a user's number"
        } else if self.names_a_namesake_of(bare_login(login)) {
            ", since it names that login without the user's number, and this is a portal user or one who is not known to own it"
        } else {
            ""
        };
        format!("The policy gives {login:?} no role{cause}.")
    }

    fn names_a_namesake_of(&self, login: &str) -> bool {
        !self.folded_logins.is_empty() && self.folded_logins.contains(&fold(login))
    }

    /// Whether Odoo lets two users have the same login, as it does on two websites.
    pub fn logins_can_repeat(&self) -> bool {
        self.logins_can_repeat
    }

    /// The call that asks Odoo whether its caller may read a model.
    pub fn read_check(&self, model: &str) -> Call {
        let (method, args) = (self.read_check.method.clone(), self.read_check.args.clone());
        Call { model: model.to_owned(), method, args, kwargs: Default::default(), style: Style::Positional }
    }

    pub fn role(&self, name: &str) -> Option<&Arc<Role>> {
        self.roles.get(name)
    }

    pub fn roles(&self) -> impl Iterator<Item = &Arc<Role>> {
        self.roles.values()
    }

    pub fn schema(&self) -> &Arc<Schema> {
        &self.common.schema
    }

    pub fn policy(&self) -> &Arc<Policy> {
        &self.policy
    }

    /// Whether a field's values must stay out of the audit: some role may not see them whole, or it is unknown.
    pub fn masks(&self, model: &str, field: &str) -> bool {
        self.roles().any(|role| role.visibility(model, field) != Visibility::Visible)
    }
}
