//! Short exclusive claims on business keys. One outlives a crash until it expires, because Odoo may still be
//! running the write that it guards.

use std::collections::BTreeSet;
use std::time::Duration;

use sqlx::AnyConnection;

use crate::sql::{self, cells};
use crate::{Result, Store, digest};

const TAKE: &str = "INSERT INTO leases VALUES {rows} ON CONFLICT (name) DO UPDATE SET expires_at = excluded.expires_at \
    WHERE leases.holder = excluded.holder RETURNING name";

impl Store {
    /// Takes all of the names or none. A holder may take its own again, to extend them.
    /// When the holder is a write's request id, the write's known outcome releases them.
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

    /// For when no server can be about to write. A replica that is only thought dead might be, so its leases must expire.
    pub(crate) async fn release_leases_without_a_write(&self) -> Result<()> {
        let release = "DELETE FROM leases WHERE NOT EXISTS (SELECT 1 FROM audit \
            WHERE outcome IN ('pending', 'unknown') AND body LIKE '%\"request_id\":\"' || leases.holder || '\"%')";
        self.database().execute(release, vec![]).await.map(drop)
    }

    pub async fn release_leases(&self, holder: &str) -> Result<()> {
        let mut transaction = self.database().write().await?;
        release(&mut transaction, vec![holder]).await?;
        Ok(transaction.commit().await?)
    }
}

pub async fn release(connection: &mut AnyConnection, holders: Vec<&str>) -> Result<()> {
    let holders = holders.into_iter().map(|holder| cells![holder]).collect();
    sql::execute_for_rows(connection, "DELETE FROM leases WHERE holder IN ({rows})", holders).await
}
