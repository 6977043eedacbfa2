//! What all requests share.

use std::sync::{Arc, Weak};
use std::time::Duration;

use odoo_firewall_rules::Policy;
use odoo_firewall_store::Store;

use super::rights::OdooRights;
use crate::auth::Identities;
use crate::auth::budgets::Budgets;
use crate::odoo::{Account, Odoo};
use crate::policy::{LiveRules, Standing};

/// How far behind each other replicas' hourly budgets can be.
const BUDGET_SHARING_INTERVAL: Duration = Duration::from_secs(1);

pub struct AppState {
    /// The firewall's own login.
    pub account: Account,
    pub odoo: Arc<Odoo>,
    pub store: Store,
    pub rules: Arc<LiveRules>,
    pub identities: Identities,
    pub(super) budgets: Budgets,
    pub(super) rights: OdooRights,
}

impl AppState {
    /// Loads the schema, and starts the background work on the current runtime.
    pub async fn start(
        account: Account,
        store: Store,
        policy: Arc<Policy>,
        standing: Standing,
    ) -> anyhow::Result<Arc<Self>> {
        let rules = Arc::new(LiveRules::load(account.clone(), store.clone(), policy, standing).await?);
        let account = account.without_retries();
        let app = Arc::new(Self {
            odoo: Arc::clone(&account.odoo),
            identities: Identities::new(&account, &store, Arc::clone(&rules))?,
            rules,
            budgets: Budgets::default(),
            rights: OdooRights::default(),
            account,
            store,
        });
        app.share_budgets().await;
        tokio::spawn(keep_sharing_budgets(Arc::downgrade(&app)));
        Ok(app)
    }

    /// Saves what is still in memory, and closes the store.
    pub async fn close(&self) -> anyhow::Result<()> {
        self.share_budgets().await;
        Ok(self.store.close().await?)
    }

    async fn share_budgets(&self) {
        let rules = self.rules.current();
        let mut limits = rules.roles().map(|role| role.limits());
        if limits.any(|limits| limits.rows_per_hour.or(limits.writes_per_hour).is_some())
            && let Err(error) = self.budgets.share(&self.store).await
        {
            tracing::warn!(%error, "hourly budgets were not shared, and count on this server alone for now");
        }
    }
}

async fn keep_sharing_budgets(app: Weak<AppState>) {
    loop {
        tokio::time::sleep(BUDGET_SHARING_INTERVAL).await;
        let Some(app) = app.upgrade() else { return };
        app.share_budgets().await;
    }
}
