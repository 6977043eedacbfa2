//! All logins' budgets, and their exchange with the store, through which replicas and restarts share them.

use std::collections::HashMap;
use std::sync::{Arc, PoisonError, RwLock};

use odoo_firewall_store::{Store, Usage};

use super::login::{Budget, now};

#[derive(Default)]
pub struct Budgets {
    by_login: RwLock<HashMap<String, Arc<Budget>>>,
    sharing: tokio::sync::Mutex<()>,
}

impl Budgets {
    pub fn of(&self, login: &str) -> Arc<Budget> {
        if let Some(budget) = self.by_login.read().unwrap_or_else(PoisonError::into_inner).get(login) {
            return Arc::clone(budget);
        }
        Arc::clone(self.by_login.write().unwrap_or_else(PoisonError::into_inner).entry(login.to_owned()).or_default())
    }

    /// Tells the store what was used here, and learns what was used everywhere. After an error, nothing is lost.
    pub async fn share(&self, store: &Store) -> odoo_firewall_store::Result<()> {
        let _only_sharer = self.sharing.lock().await;
        let then = now();
        let additions = self.unshared(then);
        let totals = store.add_usage(&additions).await?;
        let sent: HashMap<&str, &Usage> = additions.iter().map(|usage| (usage.login.as_str(), usage)).collect();
        for total in totals {
            let (rows, writes) = sent.get(total.login.as_str()).map_or((0, 0), |usage| (usage.rows, usage.writes));
            let budget = self.of(&total.login);
            let mut counts = budget.counts();
            counts.rows.shared(rows as u64, total.rows as u64, then);
            counts.writes.shared(writes as u64, total.writes as u64, then);
        }
        Ok(())
    }

    fn unshared(&self, now: i64) -> Vec<Usage> {
        let by_login = self.by_login.read().unwrap_or_else(PoisonError::into_inner);
        let usage = |(login, budget): (&String, &Arc<Budget>)| {
            let mut counts = budget.counts();
            let (rows, writes) = (counts.rows.unshared(now) as i64, counts.writes.unshared(now) as i64);
            (rows + writes > 0).then(|| Usage { login: login.clone(), rows, writes })
        };
        by_login.iter().filter_map(usage).collect()
    }
}
