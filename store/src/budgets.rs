//! What each login has used in this clock hour, over all replicas.

use std::collections::BTreeMap;

use crate::sql::{self, cells};
use crate::{Result, Store};

const ADD: &str = "INSERT INTO budgets VALUES {rows} ON CONFLICT (hour, login) DO UPDATE \
    SET rows_read = budgets.rows_read + excluded.rows_read, writes = budgets.writes + excluded.writes";

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Usage {
    pub login: String,
    pub rows: i64,
    pub writes: i64,
}

impl Store {
    /// Adds to this hour, and gives the hour's totals for every login.
    pub async fn add_usage(&self, additions: &[Usage]) -> Result<Vec<Usage>> {
        let hour = sql::this_hour();
        let mut merged = BTreeMap::<_, (i64, i64)>::new();
        for usage in additions {
            let sum = merged.entry(sql::indexed(&usage.login)).or_default();
            *sum = (sum.0 + usage.rows, sum.1 + usage.writes);
        }
        let query = "SELECT login, rows_read, writes FROM budgets WHERE hour = ?";
        let totals = if merged.is_empty() {
            sql::rows(&mut self.database().lookup().await?, query, cells![hour]).await?
        } else {
            let rows = merged.into_iter().map(|(login, (rows, writes))| cells![hour, login, rows, writes]).collect();
            let mut transaction = self.database().write().await?;
            sql::execute_for_rows(&mut transaction, ADD, rows).await?;
            // After an error the caller adds the same again, so nothing may fail after the commit.
            let totals = sql::rows(&mut transaction, query, cells![hour]).await?;
            transaction.commit().await?;
            totals
        };
        Ok(totals.into_iter().map(|(login, rows, writes)| Usage { login, rows, writes }).collect())
    }
}
