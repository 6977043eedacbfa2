//! The compiled rules that calls are decided by, replaced as a whole when the policy or Odoo's schema changes.

use std::sync::Arc;
use std::time::{Duration, Instant};

use arc_swap::{ArcSwap, ArcSwapOption};
use odoo_firewall_rules::{Policy, PolicyError, Rules, Schema, Snapshot};
use odoo_firewall_store::Store;
use serde_json::Value;
use tokio::sync::Mutex;

use super::{crawl, fingerprint, logins};
use crate::odoo::Account;

/// However many clients misspell names, Odoo is asked about its schema no more often than this.
const TIME_BETWEEN_CHECKS: Duration = Duration::from_secs(2);
/// How long a reload that names no new login waits for Odoo to confirm the old ones.
const PATIENCE_WITH_OLD_LOGINS: Duration = Duration::from_millis(500);

pub struct LiveRules {
    account: Account,
    store: Store,
    current: ArcSwap<Rules>,
    /// The newest schema, even if the policy does not fit it. Whoever replaces the rules holds this lock.
    schema: Mutex<Arc<Schema>>,
    misfit: ArcSwapOption<String>,
    last_check: Mutex<Check>,
    confirmed: ArcSwap<Confirmed>,
}

struct Check {
    fingerprint: String,
    at: Option<Instant>,
}

struct Confirmed {
    at: Instant,
    version_reply: Arc<Value>,
}

impl LiveRules {
    /// A policy that does not fit Odoo gives an error whose cause is a `PolicyError`.
    pub async fn load(account: Account, store: Store, policy: Arc<Policy>) -> anyhow::Result<Self> {
        let fingerprint = fingerprint(&account).await?;
        let schema = read_schema(&account, &store, &fingerprint).await?;
        let rules = compile(policy, Arc::clone(&schema)).await?;
        check_logins(&account, &rules).await?;
        warn_of_watched_roles(&rules);
        let confirmed = Confirmed { at: Instant::now(), version_reply: Arc::clone(&account.version_reply) };
        Ok(Self {
            account,
            store,
            current: ArcSwap::from_pointee(rules),
            schema: Mutex::new(schema),
            misfit: ArcSwapOption::empty(),
            last_check: Mutex::new(Check { fingerprint, at: None }),
            confirmed: ArcSwap::from_pointee(confirmed),
        })
    }

    pub fn current(&self) -> Arc<Rules> {
        self.current.load_full()
    }

    /// Why the rules no longer describe Odoo, if so. No call may be decided by them then.
    pub fn misfit(&self) -> Option<Arc<String>> {
        self.misfit.load_full()
    }

    /// The time since Odoo last confirmed the schema.
    pub fn schema_age(&self) -> Duration {
        self.confirmed.load().at.elapsed()
    }

    /// What Odoo's `common.version` answered then.
    pub fn version_reply(&self) -> Arc<Value> {
        Arc::clone(&self.confirmed.load().version_reply)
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

    /// Puts another policy in force. After an error, the old one still is.
    pub async fn adopt(&self, policy: Arc<Policy>) -> anyhow::Result<()> {
        match self.adopt_on_known_schema(Arc::clone(&policy)).await {
            // It may name a field that is new in Odoo.
            Err(error) if error.is::<PolicyError>() => {
                self.follow_schema(&mut *self.last_check.lock().await).await?;
                self.adopt_on_known_schema(policy).await
            }
            outcome => outcome,
        }
    }

    async fn adopt_on_known_schema(&self, policy: Arc<Policy>) -> anyhow::Result<()> {
        let schema = self.schema.lock().await;
        let (old, new) = (self.current(), compile(policy, Arc::clone(&schema)).await?);
        let checking = check_logins(&self.account, &new);
        let vetted = logins::named(old.policy());
        let is_vetted = old.policy().has_default_role()
            && logins::named(new.policy()).keys().all(|login| vetted.contains_key(login));
        if is_vetted || !new.policy().has_default_role() {
            // Hiding one more field must not wait for a busy Odoo.
            let outcome = tokio::time::timeout(PATIENCE_WITH_OLD_LOGINS, checking).await.unwrap_or(Ok(()));
            outcome.or_else(|error| if error.is::<PolicyError>() { Err(error) } else { Ok(()) })?;
        } else {
            checking.await?;
        }
        warn_of_watched_roles(&new);
        self.put_in_force(Ok(new));
        Ok(())
    }

    async fn follow_schema(&self, check: &mut Check) -> anyhow::Result<()> {
        let account = self.account.with_present_version().await?;
        let fingerprint = fingerprint(&account).await?;
        if fingerprint != check.fingerprint {
            let newest = read_schema(&account, &self.store, &fingerprint).await?;
            let mut schema = self.schema.lock().await;
            *schema = Arc::clone(&newest);
            tracing::info!("Odoo's schema changed");
            self.put_in_force(compile(Arc::clone(self.current().policy()), newest).await);
            check.fingerprint = fingerprint;
        }
        self.confirmed.store(Arc::new(Confirmed { at: Instant::now(), version_reply: account.version_reply }));
        Ok(())
    }

    /// A hidden field that was renamed, say, would otherwise be served under rules that know nothing of the change.
    fn put_in_force(&self, rules: anyhow::Result<Rules>) {
        let misfit = match rules {
            Ok(rules) if rules.schema().version() == self.account.version => {
                self.current.store(Arc::new(rules));
                None
            }
            Ok(rules) => Some(format!("Odoo is now version {}; restart the firewall", rules.schema().version())),
            Err(error) => Some(format!("the policy no longer fits Odoo's schema; correct it: {error:#}")),
        };
        if let Some(misfit) = &misfit {
            tracing::error!("all calls are refused: {misfit}");
        }
        self.misfit.store(misfit.map(Arc::new));
    }
}

async fn compile(policy: Arc<Policy>, schema: Arc<Schema>) -> anyhow::Result<Rules> {
    Ok(tokio::task::spawn_blocking(|| Rules::compile(policy, schema)).await??)
}

async fn check_logins(account: &Account, rules: &Rules) -> anyhow::Result<()> {
    logins::check_logins(account, rules.policy()).await?.iter().for_each(|remark| tracing::warn!("{remark}"));
    Ok(())
}

fn warn_of_watched_roles(rules: &Rules) {
    for role in rules.roles().filter(|role| role.watched()) {
        tracing::warn!("the role `{}` is only watched: its calls are recorded, not refused", role.name());
    }
}

async fn read_schema(account: &Account, store: &Store, fingerprint: &str) -> anyhow::Result<Arc<Schema>> {
    let snapshot = snapshot(account, store, fingerprint).await?;
    Ok(Arc::new(tokio::task::spawn_blocking(|| Schema::new(snapshot)).await?))
}

/// The fingerprint is taken before a crawl, so a change during the crawl shows at the next check.
/// The stored copy only saves time, so a store that is away does not keep the rules behind Odoo.
async fn snapshot(account: &Account, store: &Store, fingerprint: &str) -> anyhow::Result<Snapshot> {
    let stored = store.schema().await.ok().flatten().filter(|stored| stored.fingerprint == fingerprint);
    if let Some(Ok(snapshot)) = stored.map(|stored| serde_json::from_str(&stored.json)) {
        return Ok(snapshot);
    }
    tracing::info!("reading Odoo's schema, which takes some seconds");
    let snapshot = crawl(account).await?;
    if let Err(error) = store.save_schema(fingerprint, &serde_json::to_string(&snapshot)?).await {
        tracing::warn!(%error, "the schema was not saved, and the next start will read it again");
    }
    Ok(snapshot)
}
