//! Which servers are alive. A write that a dead one left in flight has an unknown outcome.

use std::collections::HashMap;

use crate::audit::link::{Link, Opened};
use crate::pool::Connection;
use crate::sql::{self, cells};
use crate::{Conclusion, Error, Outcome, Result, Store, upkeep};

/// Counted in this server's own beats, so that neither a wrong clock nor an outage of the database kills a replica.
const BEATS_UNTIL_DEAD: u32 = 5;
const BEAT: &str = "INSERT INTO servers VALUES (?, 0) ON CONFLICT (id) DO UPDATE SET beat = servers.beat + 1";
const ROLL: &str = "SELECT id, beat FROM servers WHERE id <> ?";
const RETIRE: &str = "DELETE FROM servers WHERE id = ?";

/// For each server: its last beat, and how many roll calls have found it unchanged.
#[derive(Default)]
pub struct Roll(HashMap<String, (i64, u32)>);

/// On PostgreSQL. A killed server leaves its row behind, so it takes a moment to tell.
pub async fn is_any_beating(connection: &mut Connection, except: &str) -> Result<bool> {
    let before: Vec<(String, i64)> = sql::rows(connection, ROLL, cells![except]).await?;
    if !before.is_empty() {
        tokio::time::sleep(upkeep::TICK * BEATS_UNTIL_DEAD).await;
    }
    Ok(sql::rows(connection, ROLL, cells![except]).await?.iter().any(|server| !before.contains(server)))
}

impl Store {
    pub(crate) async fn announce_server(&self) -> Result<()> {
        if !self.database().is_postgres {
            // This process holds the file's lock, so all others are dead.
            self.database().execute("DELETE FROM servers", vec![]).await?;
            self.release_leases_without_a_write().await?;
        }
        self.call_roll(&mut Roll::default()).await
    }

    /// For a store that was opened to serve.
    pub async fn require_no_other_server(&self) -> Result<()> {
        match is_any_beating(&mut self.database().report().await?, &self.0.server).await? {
            true => Err(Error::Declined(format!("a server is using {}; stop every replica first", self.name()))),
            false => Ok(()),
        }
    }

    pub(crate) async fn retire_server(&self) -> Result<()> {
        self.database().execute(RETIRE, cells![&*self.0.server]).await.map(drop)
    }

    pub(crate) async fn call_roll(&self, roll: &mut Roll) -> Result<()> {
        let database = self.database();
        database.execute(BEAT, cells![&*self.0.server]).await?;
        // Writes are read first: a server announces itself before its first write, so it is in the later list.
        let mut connection = database.lookup().await?;
        let in_flight: Vec<(i64, String, String)> =
            sql::rows(&mut connection, "SELECT seq, body, hash FROM audit WHERE outcome = 'pending'", vec![]).await?;
        let servers: Vec<(String, i64)> = sql::rows(&mut connection, ROLL, cells![""]).await?;
        drop(connection);

        let earlier = std::mem::take(&mut roll.0);
        for (id, beat) in servers {
            let missed = earlier.get(&id).filter(|(last, _)| *last == beat).map_or(0, |(_, missed)| missed + 1);
            if missed < BEATS_UNTIL_DEAD {
                roll.0.insert(id, (beat, missed));
            } else {
                database.execute(RETIRE, cells![id]).await?;
            }
        }

        for (seq, body, hash) in in_flight {
            let link: Link = serde_json::from_str(&body)?;
            if !roll.0.contains_key(&link.server) {
                let conclusion = Conclusion::new(Outcome::Unknown, "the server stopped before Odoo's answer was saved");
                self.conclude_from(&[Outcome::Pending], Opened::new(seq, hash, &link), conclusion, "").await?;
            }
        }
        Ok(())
    }
}
