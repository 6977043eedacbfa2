//! The options of the commands that look at roles on the live schema.

use std::sync::Arc;

use anyhow::bail;
use odoo_firewall_rules::{Policy, PolicyError, Role, Rules, Schema};
use odoo_firewall_store::Access;

use super::options::{OdooOptions, PolicyOptions, StoreOptions, trimmed};
use crate::odoo::Account;
use crate::policy::{self, LiveRules, Standing};

#[derive(clap::Args)]
pub struct RoleOptions {
    /// Look at this role only [default: every role]
    #[arg(long, value_name = "NAME", value_parser = trimmed)]
    role: Option<String>,
    /// The firewall's store, whose copy of the schema saves reading it from Odoo again
    #[arg(long, value_name = "PATH|URL", value_parser = trimmed)]
    store: Option<String>,
    #[command(flatten)]
    odoo: OdooOptions,
    #[command(flatten)]
    policy: PolicyOptions,
}

pub struct Roles {
    pub account: Account,
    pub rules: Arc<Rules>,
    pub chosen: Vec<Arc<Role>>,
}

impl RoleOptions {
    pub async fn compile(&self) -> anyhow::Result<Roles> {
        let policy = self.policy.load()?;
        let account = self.odoo.connect().await?;
        let rules = self.rules(&account, policy).await;
        let rules = rules.map_err(|error| if error.is::<PolicyError>() { self.policy.error(error) } else { error })?;
        let names: Vec<_> = rules.roles().map(|role| role.name()).collect();
        let chosen = match &self.role {
            None => rules.roles().cloned().collect(),
            Some(name) => match rules.role(name) {
                Some(role) => vec![role.clone()],
                None => bail!("the policy has no role {name:?}; its roles are {}", names.join(", ")),
            },
        };
        Ok(Roles { account, rules, chosen })
    }

    async fn rules(&self, account: &Account, policy: Arc<Policy>) -> anyhow::Result<Arc<Rules>> {
        if let Some(store) = self.store.clone() {
            let store = StoreOptions { store }.open_with(Access::Create).await?;
            return Ok(LiveRules::load(account.clone(), store, policy, Standing::New).await?.current());
        }
        let rules = Rules::compile(policy, Arc::new(Schema::new(policy::crawl(account).await?)))?;
        policy::check_logins(account, rules.policy()).await?;
        policy::check_approvals(account, &rules).await?;
        Ok(Arc::new(rules))
    }
}
