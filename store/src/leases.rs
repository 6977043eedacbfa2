//! Short exclusive claims on business keys. One outlives a crash until it expires, because Odoo may still be
//! running the write that it guards.

use std::collections::BTreeSet;
use std::time::Duration;

use crate::sql::{self, cells};
use crate::{Result, Store, digest};

const TAKE: &str = "INSERT INTO leases VALUES {rows} ON CONFLICT (name) DO UPDATE SET expires_at = excluded.expires_at \
    WHERE leases.holder = excluded.holder RETURNING name";

impl Store {
    /// Takes all of the names or none. A holder may take its own again, to extend them.
    pub async fn take_leases(&self, names: &[String], holder: &str, ttl: Duration) -> Result<bool> {
        // Sorted, so that two replicas cannot deadlock.
        let names: BTreeSet<_> = names.iter().map(|name| digest::hash(None, &[name.as_bytes()])).collect();
        self.database().execute("DELETE FROM leases WHERE expires_at <= ?", cells![sql::now()]).await?;
        let mut transaction = self.database().write().await?;
        let rows = names.iter().map(|name| cells![name.as_str(), holder, sql::after(ttl)]).collect();
        let has_all = sql::for_rows::<(String,)>(&mut transaction, TAKE, rows).await?.len() == names.len();
        if has_all {
            transaction.commit().await?;
        }
        Ok(has_all)
    }

    pub async fn release_leases(&self, holder: &str) -> Result<()> {
        self.database().execute("DELETE FROM leases WHERE holder = ?", cells![holder]).await.map(drop)
    }
}
