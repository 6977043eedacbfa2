//! What watched roles were seen to need, each thing once.

use std::collections::HashMap;

use crate::sql::{self, Cell, DAY, cells};
use crate::store::locked;
use crate::{Result, Store, digest};

/// Far above what real integrations need. It stops a client that invents names from filling memory and disk.
const MOST_KEPT: usize = 100_000;
const LONGEST: usize = 4096;

#[derive(Default)]
pub struct Observations {
    /// The day on which each was last saved. Saving it again each day keeps it from expiring.
    seen: HashMap<String, i64>,
    unsaved: Vec<Vec<Cell>>,
}

impl Store {
    pub fn observe(&self, role: &str, observation: String) {
        let id = digest::hash(None, &[role.as_bytes(), observation.as_bytes()]);
        let mut observations = locked(&self.0.observations);
        let has_room = observations.seen.len() < MOST_KEPT || observations.seen.contains_key(&id);
        let today = sql::now() / DAY * DAY;
        if observation.len() <= LONGEST && has_room && observations.seen.insert(id.clone(), today) != Some(today) {
            observations.unsaved.push(cells![id, role, observation, today]);
        }
    }

    /// Pairs of role and observation.
    pub async fn observations(&self) -> Result<Vec<(String, String)>> {
        let query = "SELECT role, observation FROM observations ORDER BY role, observation";
        sql::rows(&mut self.database().report().await?, query, vec![]).await
    }

    pub(crate) async fn save_observations(&self) -> Result<()> {
        let mut rows = locked(&self.0.observations).unsaved.clone();
        if rows.is_empty() {
            return Ok(());
        }
        rows.sort();
        let mut transaction = self.database().write().await?;
        let insert = "INSERT INTO observations VALUES {rows} ON CONFLICT (id) DO UPDATE SET seen_at = excluded.seen_at";
        // PostgreSQL refuses to change one row twice in a statement, as after an outage over midnight.
        let mut distinct = rows.clone();
        distinct.dedup_by(|row, other| row.first() == other.first());
        sql::execute_for_rows(&mut transaction, insert, distinct).await?;
        transaction.commit().await?;
        locked(&self.0.observations).unsaved.retain(|row| rows.binary_search(row).is_err());
        Ok(())
    }
}
