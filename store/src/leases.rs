//! Exclusive claims that guard a write from its checks to its outcome.
//!
//! A lease is taken for a few seconds, so that a dead server soon loses it. The write's intent then confirms and
//! prolongs it, or fails if a rival has taken it: a server that was only paused can write nothing unguarded.

use std::collections::BTreeSet;
use std::time::Duration;

use crate::pool::Connection;
use crate::sql::{self, cells};
use crate::{Outcome, Result, Store, digest};

/// The leases that a write's checks relied on.
#[derive(Clone, Debug, Default)]
pub struct Leases {
    pub names: Vec<String>,
    /// How long they last from the intent on, if no outcome ends them.
    pub life: Duration,
}

/// The holder of those leases of a request that even an unknown outcome ends.
pub fn turn_holder(request_id: &str) -> String {
    format!("{request_id} turn")
}

impl Store {
    /// Takes all of the names or none. A holder may take its own again, to extend them.
    /// When the holder is a write's request id, the write's known outcome releases them.
    pub async fn take_leases(&self, names: &[String], holder: &str, ttl: Duration) -> Result<bool> {
        let take = format!(
            "INSERT INTO leases VALUES {{rows}} ON CONFLICT (name) \
             DO UPDATE SET holder = excluded.holder, expires_at = excluded.expires_at \
             WHERE leases.holder = excluded.holder OR leases.expires_at <= excluded.expires_at - {} RETURNING name",
            ttl.as_millis()
        );
        let names = stored_names(names);
        // Whoever changes leases holds the chain's lock, so that no two replicas deadlock on their rows.
        let mut tail = self.0.chain.lock().await?;
        let expiry = sql::after(ttl);
        let rows = names.iter().map(|name| cells![name.as_str(), holder, expiry]).collect();
        let has_all = sql::for_rows::<(String,)>(tail.connection(), &take, rows).await?.len() == names.len();
        if has_all {
            tail.commit().await?;
        }
        Ok(has_all)
    }

    /// For when no other server can be running.
    pub(crate) async fn release_leases_without_a_write(&self) -> Result<()> {
        let release = "DELETE FROM leases WHERE NOT EXISTS (SELECT 1 FROM audit \
            WHERE outcome IN ('pending', 'unknown') AND body LIKE '%\"request_id\":\"' || leases.holder || '\"%')";
        self.database().execute(release, vec![]).await.map(drop)
    }

    /// For a request whose write did not start.
    pub async fn release_leases(&self, request_id: &str) -> Result<()> {
        let mut tail = self.0.chain.lock().await?;
        release(tail.connection(), ended_by(Outcome::NotSent, request_id).collect()).await?;
        tail.commit().await
    }
}

impl Leases {
    /// Prolongs the request's leases. False if it has lost one.
    pub(crate) async fn confirm(&self, connection: &mut Connection, request_id: &str) -> Result<bool> {
        if self.names.is_empty() {
            return Ok(true);
        }
        let prolong = "UPDATE leases SET expires_at = ? WHERE holder IN (?, ?) RETURNING name";
        let held = sql::rows(connection, prolong, cells![sql::after(self.life), request_id, turn_holder(request_id)]);
        Ok(stored_names(&self.names).is_subset(&held.await?.into_iter().map(|(name,)| name).collect()))
    }
}

/// The holders whose leases end with this outcome. After an unknown one, Odoo may still be running the write.
pub fn ended_by(outcome: Outcome, request_id: &str) -> impl Iterator<Item = String> + use<> {
    [turn_holder(request_id)].into_iter().chain((outcome != Outcome::Unknown).then(|| request_id.to_owned()))
}

pub async fn release(connection: &mut Connection, holders: Vec<String>) -> Result<()> {
    let holders = holders.into_iter().map(|holder| cells![holder]).collect();
    sql::execute_for_rows(connection, "DELETE FROM leases WHERE holder IN ({rows})", holders).await
}

fn stored_names(names: &[String]) -> BTreeSet<String> {
    names.iter().map(|name| digest::hash(None, &[name.as_bytes()])).collect()
}
