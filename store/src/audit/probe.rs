//! Finds out whether an entry could be saved now, without adding one.

use super::chain::Chain;
use crate::sql::{self, cells};
use crate::{Result, digest, settings};

const PROBE: &str = "probe";
/// More than a usual entry and its indexes take.
const PADDING_BYTES: usize = 128 << 10;

/// A nearly full disk still takes a small change. So after a failure, only a change as large as an entry counts.
pub async fn run(chain: &Chain, has_failed: bool) -> Result<()> {
    let mut tail = chain.lock().await?;
    let next = tail.head.seq + 1;
    let connection = tail.connection();
    // Random, since PostgreSQL compresses values, and SQLite skips pages that stay the same.
    let value = if has_failed { digest::random::<{ PADDING_BYTES / 2 }>()? } else { digest::random::<8>()? };
    if has_failed {
        connection.script("SAVEPOINT probe").await?;
        sql::execute(connection, "INSERT INTO audit VALUES (?, 0, '', '', 0, ?, '')", cells![next, &*value]).await?;
        connection.script("ROLLBACK TO SAVEPOINT probe").await?;
    }
    sql::execute(connection, settings::SET, cells![PROBE, value]).await?;
    tail.commit().await
}
