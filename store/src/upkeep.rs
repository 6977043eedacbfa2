//! What a server does for its store in the background.

use std::sync::Weak;
use std::time::Duration;

use crate::database::in_time;
use crate::servers::Roll;
use crate::sql::{self, DAY, cells};
use crate::store::Shared;
use crate::{Result, Store};

pub const TICK: Duration = Duration::from_secs(1);
const TICKS_A_MINUTE: u64 = 60;
/// For each table: the rows that are of no more use, and after how many days.
const EXPIRIES: &[(&str, i64)] = &[
    (
        "DELETE FROM idempotency_keys WHERE id IN \
         (SELECT id FROM idempotency_keys WHERE at < ? AND state = 'done' LIMIT 20000)",
        crate::KEY_DAYS,
    ),
    ("DELETE FROM approvals WHERE expires_at < ?", 30),
    ("DELETE FROM console_sessions WHERE expires_at < ?", 0),
    ("DELETE FROM leases WHERE expires_at < ?", 1),
    ("DELETE FROM budgets WHERE hour < ?", 1),
    ("DELETE FROM call_counts WHERE hour < ?", 90),
];

pub async fn run(shared: Weak<Shared>) {
    let mut roll = Roll::default();
    let mut was_failing = false;
    for tick in 0.. {
        tokio::time::sleep(TICK).await;
        let Some(store) = shared.upgrade().map(Store) else { return };
        let result = tend(&store, &mut roll, tick % TICKS_A_MINUTE == 0).await;
        match &result {
            Err(error) if !was_failing => tracing::error!(%error, "the store cannot be written; retrying"),
            Ok(()) if was_failing => tracing::info!("the store can be written again"),
            _ => {}
        }
        was_failing = result.is_err();
    }
}

async fn tend(store: &Store, roll: &mut Roll, is_new_minute: bool) -> Result<()> {
    if store.database().is_postgres {
        in_time(store.call_roll(roll)).await?;
    }
    store.save_counts().await?;
    in_time(store.save_observations()).await?;
    if is_new_minute {
        store.summarise_refusals();
        for (statement, days) in EXPIRIES {
            in_time(store.database().execute(statement, cells![sql::now() - days * DAY])).await?;
        }
    }
    Ok(())
}
