//! Copies a whole store, as of one moment, into an empty one on either engine.

use sqlx::Row;

use crate::database::BULK_TIMEOUT;
use crate::pool::Connection;
use crate::sql::{self, Cell};
use crate::{Error, Result, Store, restore};

const ROWS_PER_PAGE: usize = 512;
/// Each table with its primary key. Servers and console sessions are left out: the copy has none.
const TABLES: &[(&str, &[&str])] = &[
    ("audit", &["seq"]),
    ("mentions", &["link", "model", "record"]),
    ("head", &["seq"]),
    ("idempotency_keys", &["id"]),
    ("approvals", &["id"]),
    ("leases", &["name"]),
    ("tokens", &["id"]),
    ("ended_sessions", &["id"]),
    ("budgets", &["hour", "login"]),
    ("call_counts", &["hour", "decision", "login"]),
    ("observations", &["id"]),
    ("settings", &["name"]),
];

impl Store {
    /// Copies all or nothing. `target` takes over this store's secret, so it must be opened anew before other use.
    pub async fn copy_into(&self, target: &Store, progress: impl FnMut(usize)) -> Result<()> {
        self.copy_tables(target, progress).await?.commit().await
    }

    /// The same, but in the copy approvals have lapsed, and tokens and sessions are off until they are confirmed.
    pub async fn back_up_into(&self, target: &Store, progress: impl FnMut(usize)) -> Result<()> {
        let mut copy = self.copy_tables(target, progress).await?;
        restore::mark_as_backup(&mut copy).await?;
        copy.commit().await
    }

    /// Gives the target's transaction, still open.
    async fn copy_tables(&self, target: &Store, mut progress: impl FnMut(usize)) -> Result<Connection> {
        let mut source = self.database().snapshot().await?;
        let mut copy = target.database().write().await?;
        source.set_timeout(BULK_TIMEOUT);
        copy.set_timeout(BULK_TIMEOUT);
        if copy.is_postgres() {
            copy.script(format!("SET LOCAL idle_in_transaction_session_timeout = {}", BULK_TIMEOUT.as_millis()))
                .await?;
        }
        let in_use = "SELECT seq FROM head WHERE seq > 0 UNION ALL SELECT beat FROM servers";
        if !sql::rows::<(i64,)>(&mut copy, in_use, vec![]).await?.is_empty() {
            return Err(Error::Declined(format!("{} already holds a store; name an empty one", target.name())));
        }
        for (table, key) in TABLES {
            sql::execute(&mut copy, &format!("DELETE FROM {table}"), vec![]).await?;
            let order = key.join(", ");
            let mut rest = String::new();
            let mut last_key = Vec::new();
            loop {
                let query = format!("SELECT * FROM {table} {rest} ORDER BY {order} LIMIT {ROWS_PER_PAGE}");
                let page = sql::raw_rows(&mut source, &query, last_key).await?;
                let Some(last) = page.last() else { break };
                last_key = key.iter().map(|column| cell(last, *column)).collect::<Result<_>>()?;
                rest = format!("WHERE ({order}) > ({})", vec!["?"; key.len()].join(", "));
                let rows = page.iter().map(|row| (0..row.len()).map(|column| cell(row, column)).collect());
                let insert = format!("INSERT INTO {table} VALUES {{rows}}");
                sql::execute_for_rows(&mut copy, &insert, rows.collect::<Result<_>>()?).await?;
                progress(page.len());
            }
        }
        Ok(copy)
    }
}

fn cell(row: &sqlx::any::AnyRow, column: impl sqlx::ColumnIndex<sqlx::any::AnyRow> + Copy) -> Result<Cell> {
    Ok(row.try_get(column).map(Cell::Integer).or_else(|_| row.try_get(column).map(Cell::Text))?)
}
