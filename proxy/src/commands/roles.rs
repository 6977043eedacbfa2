//! The options of the commands that look at roles on the live schema.

use std::sync::Arc;

use anyhow::{bail, ensure};
use odoo_firewall_rules::{PolicyError, Role, Rules};
use odoo_firewall_store::Access;

use super::options::{OdooOptions, PolicyOptions, StoreOptions, trimmed};
use crate::odoo::Account;
use crate::schema::LiveRules;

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
        let account = self.odoo.connect().await?;
        let rules = self.rules(&account).await?;
        let names: Vec<_> = rules.roles().map(|role| role.name()).collect();
        ensure!(!names.is_empty(), "the policy has no role, so it refuses every login; add [roles.default]");
        let chosen = match &self.role {
            None => rules.roles().cloned().collect(),
            Some(name) => match rules.role(name) {
                Some(role) => vec![role.clone()],
                None => bail!("the policy has no role {name:?}; its roles are {}", names.join(", ")),
            },
        };
        Ok(Roles { account, rules, chosen })
    }

    async fn rules(&self, account: &Account) -> anyhow::Result<Arc<Rules>> {
        let Some(store) = self.store.clone() else { return self.policy.compile(account).await.map(Arc::new) };
        let policy = self.policy.load()?;
        let store = StoreOptions { store }.open_with(Access::Create).await?;
        let live = LiveRules::load(account.clone(), store, policy).await;
        Ok(live.map_err(|error| if error.is::<PolicyError>() { self.policy.error(error) } else { error })?.current())
    }
}
