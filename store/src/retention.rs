//! When rows end. The audit is kept until it is pruned, a dead server is struck off by the roll call, and `head`,
//! `settings` and `store_version` do not grow.

use crate::sql::{self, DAY, cells};
use crate::{KEY_DAYS, Result, Store};

/// Small enough that calls hardly wait for a step, and that no backlog makes a step time out.
const ROWS_PER_STEP: u64 = 2000;
const MOST_STEPS: usize = 10;

/// A table, its primary key, the condition for a row to be over at the time `?`, and how many more days it is kept.
const RULES: &[(&str, &str, &str, i64)] = &[
    ("idempotency_keys", "id", "at < ? AND state = 'done'", KEY_DAYS),
    // A key whose write nobody has settled. Its entry stays in the audit.
    ("idempotency_keys", "id", "at < ?", 400),
    ("approvals", "id", "expires_at < ?", 30),
    ("tokens", "id", "expires_at <> 0 AND expires_at < ?", 90),
    ("tokens", "id", "revoked_at <> 0 AND revoked_at < ?", 90),
    ("console_sessions", "id", "expires_at < ?", 0),
    // The day allows for a replica whose clock is behind.
    ("ended_sessions", "id", "expires_at < ?", 1),
    ("leases", "name", "expires_at < ?", 1),
    ("budgets", "hour, login", "hour < ?", 1),
    ("call_counts", "hour, decision, login", "hour < ?", 90),
    // Over a year, so that `suggest` still knows what a yearly job needs.
    ("observations", "id", "seen_at < ?", 400),
];

impl Store {
    pub(crate) async fn delete_old_rows(&self) -> Result<()> {
        for (table, key, is_over, days) in RULES {
            let old = format!("SELECT {key} FROM {table} WHERE {is_over} LIMIT {ROWS_PER_STEP}");
            let delete = format!("DELETE FROM {table} WHERE ({key}) IN ({old})");
            for _ in 0..MOST_STEPS {
                if self.database().execute(&delete, cells![sql::now() - days * DAY]).await? < ROWS_PER_STEP {
                    break;
                }
            }
        }
        Ok(())
    }
}
