//! Removes the oldest links. The head keeps the hash of the last one removed, so the rest still verifies.

use chrono::{DateTime, Utc};

use super::search::first_link_from;
use crate::database::BULK_TIMEOUT;
use crate::sql::{self, cells};
use crate::{Error, Event, Finding, Kind, Result, Store};

/// Small enough that a running server's writes hardly wait.
const LINKS_PER_STEP: i64 = 2000;
const PAUSE: std::time::Duration = std::time::Duration::from_millis(30);

/// What `prune` did.
#[derive(Debug, PartialEq, Eq)]
pub struct Pruned {
    pub links: i64,
    /// A write without a known outcome, which was kept with all that follows it.
    pub stopped_at: Option<i64>,
}

impl Store {
    /// Verifies first, so that pruning cannot wipe out the traces of tampering.
    pub async fn prune(&self, before: DateTime<Utc>, by: &str, progress: impl FnMut(i64, i64)) -> Result<Pruned> {
        let verified = self.verify(None, progress).await?;
        let mut connection = self.database().report().await?;
        let end = first_link_from(&mut connection, before).await?.min(verified.head.id + 1);
        let open = "SELECT seq FROM audit WHERE outcome IN ('pending', 'unknown') AND seq < ? ORDER BY seq LIMIT 1";
        let stopped_at = sql::row(&mut connection, open, cells![end]).await?.map(|(seq,): (i64,)| seq);
        drop(connection);
        let last = stopped_at.unwrap_or(end) - 1;
        let links = last - verified.pruned_through;
        if links > 0 {
            let message = format!("pruned entries {} to {last}, from before {before}", verified.pruned_through + 1);
            self.record(Event { method: "prune".into(), ..Event::by_operator(Kind::Audit, by, message) }).await?;
            while self.prune_step(last).await? {
                tokio::time::sleep(PAUSE).await;
            }
        }
        Ok(Pruned { links, stopped_at })
    }

    /// True while there is more to remove.
    async fn prune_step(&self, last: i64) -> Result<bool> {
        let mut tail = self.0.chain.lock().await?;
        let through = last.min(tail.head.pruned_seq + LINKS_PER_STEP);
        if through <= tail.head.pruned_seq {
            return Ok(false);
        }
        let connection = tail.connection();
        connection.set_timeout(BULK_TIMEOUT);
        let row = sql::row(connection, "SELECT hash FROM audit WHERE seq = ?", cells![through]).await?;
        let (hash,) = row.ok_or(Error::Tampered(Finding::Missing(through)))?;
        sql::execute(connection, "DELETE FROM audit WHERE seq <= ?", cells![through]).await?;
        sql::execute(connection, "DELETE FROM mentions WHERE link <= ?", cells![through]).await?;
        (tail.head.pruned_seq, tail.head.pruned_hash) = (through, hash);
        tail.commit().await?;
        Ok(through < last)
    }
}
