//! The compiled rules that calls are decided by, replaced as a whole when Odoo's schema changes.

use std::sync::Arc;
use std::time::{Duration, Instant};

use arc_swap::ArcSwap;
use odoo_firewall_rules::{Policy, Rules, Schema, Snapshot};
use odoo_firewall_store::Store;
use tokio::sync::Mutex;

use super::{crawl, fingerprint};
use crate::odoo::Account;

/// However many clients misspell names, Odoo is asked about its schema no more often than this.
const TIME_BETWEEN_CHECKS: Duration = Duration::from_secs(2);

pub struct LiveRules {
    account: Account,
    store: Store,
    current: ArcSwap<Rules>,
    last_check: Mutex<Check>,
}

struct Check {
    fingerprint: String,
    at: Option<Instant>,
}

impl LiveRules {
    /// A policy that does not fit the schema gives an error whose cause is a `PolicyError`.
    pub async fn load(account: Account, store: Store, policy: Arc<Policy>) -> anyhow::Result<Self> {
        let fingerprint = fingerprint(&account).await?;
        let rules = compile(&account, &store, policy, &fingerprint).await?;
        let last_check = Mutex::new(Check { fingerprint, at: None });
        Ok(Self { account, store, current: ArcSwap::from_pointee(rules), last_check })
    }

    pub fn current(&self) -> Arc<Rules> {
        self.current.load_full()
    }

    /// The rules for Odoo's schema as it is now, unless that was checked a moment ago.
    pub async fn refreshed(&self) -> Arc<Rules> {
        let mut check = self.last_check.lock().await;
        if check.at.is_none_or(|at| at.elapsed() >= TIME_BETWEEN_CHECKS) {
            if let Err(error) = self.follow_schema(&mut check).await {
                // The old rules stay safe, as they serve no name that they do not know.
                tracing::warn!("the schema was not refreshed: {error:#}");
            }
            check.at = Some(Instant::now());
        }
        self.current()
    }

    async fn follow_schema(&self, check: &mut Check) -> anyhow::Result<()> {
        let fingerprint = fingerprint(&self.account).await?;
        if fingerprint != check.fingerprint {
            let policy = Arc::clone(self.current().policy());
            self.current.store(Arc::new(compile(&self.account, &self.store, policy, &fingerprint).await?));
            check.fingerprint = fingerprint;
            tracing::info!("Odoo's schema changed, and the policy was applied to it");
        }
        Ok(())
    }
}

async fn compile(account: &Account, store: &Store, policy: Arc<Policy>, fingerprint: &str) -> anyhow::Result<Rules> {
    let snapshot = snapshot(account, store, fingerprint).await?;
    Ok(tokio::task::spawn_blocking(|| Rules::compile(policy, Arc::new(Schema::new(snapshot)))).await??)
}

/// The fingerprint is taken before a crawl, so a change during the crawl shows at the next check.
async fn snapshot(account: &Account, store: &Store, fingerprint: &str) -> anyhow::Result<Snapshot> {
    let stored = store.schema().await?.filter(|stored| stored.fingerprint == fingerprint);
    if let Some(Ok(snapshot)) = stored.map(|stored| serde_json::from_str(&stored.json)) {
        return Ok(snapshot);
    }
    tracing::info!("reading Odoo's schema, which takes some seconds");
    let snapshot = crawl(account).await?;
    store.save_schema(fingerprint, &serde_json::to_string(&snapshot)?).await?;
    Ok(snapshot)
}
