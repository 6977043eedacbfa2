//! Calls counted by hour, login and decision, for the console.

use std::collections::{BTreeMap, HashMap};

use chrono::{DateTime, Utc};

use crate::sql::{self, cells};
use crate::store::locked;
use crate::{Result, Store};

const ADD: &str = "INSERT INTO call_counts VALUES {rows} ON CONFLICT (hour, decision, login) DO UPDATE \
    SET calls = call_counts.calls + excluded.calls";

/// Calls that are not saved yet, by login and decision.
#[derive(Default)]
pub struct Counts(HashMap<String, Vec<(&'static str, i64)>>);

#[derive(Clone, Copy)]
pub enum CountBy {
    Hour,
    Login,
}

/// Of `hour` and `login`, only the one that was counted by is set.
#[derive(Debug, PartialEq, Eq)]
pub struct CallCount {
    pub hour: DateTime<Utc>,
    pub login: String,
    pub decision: String,
    pub calls: i64,
}

impl Counts {
    fn add(&mut self, login: &str, decision: &'static str, calls: i64) {
        let Some(decisions) = self.0.get_mut(login) else {
            self.0.insert(login.to_owned(), vec![(decision, calls)]);
            return;
        };
        match decisions.iter_mut().find(|(known, _)| *known == decision) {
            Some((_, count)) => *count += calls,
            None => decisions.push((decision, calls)),
        }
    }

    fn iter(&self) -> impl Iterator<Item = (&str, &'static str, i64)> {
        let logins = self.0.iter();
        logins.flat_map(|(login, counts)| counts.iter().map(|(decision, calls)| (login.as_str(), *decision, *calls)))
    }
}

impl Store {
    /// `decision` is `read`, `write` or a refusal's code. `login` is empty unless Odoo confirmed it.
    pub fn count_call(&self, login: &str, decision: &'static str) {
        locked(&self.0.counts).add(login, decision, 1);
    }

    pub async fn call_counts(&self, since: DateTime<Utc>, by: CountBy) -> Result<Vec<CallCount>> {
        let (columns, group) = match by {
            CountBy::Hour => ("hour, ''", "hour"),
            CountBy::Login => ("CAST(0 AS BIGINT), login", "login"),
        };
        let query = format!(
            "SELECT {columns}, decision, CAST(SUM(calls) AS BIGINT) FROM call_counts WHERE hour >= ? \
             GROUP BY {group}, decision ORDER BY {group}, decision"
        );
        let rows = sql::rows(&mut self.database().report().await?, &query, cells![since.timestamp_millis()]).await?;
        let count = |(hour, login, decision, calls)| CallCount { hour: sql::time(hour), login, decision, calls };
        Ok(rows.into_iter().map(count).collect())
    }

    pub(crate) async fn save_counts(&self) -> Result<()> {
        let counts = std::mem::take(&mut *locked(&self.0.counts));
        if counts.0.is_empty() {
            return Ok(());
        }
        let mut sorted = BTreeMap::<_, i64>::new();
        for (login, decision, calls) in counts.iter() {
            *sorted.entry((sql::indexed(login), decision)).or_default() += calls;
        }
        let hour = sql::this_hour();
        let rows = sorted.into_iter().map(|((login, decision), calls)| cells![hour, login, decision, calls]).collect();
        let saving = async {
            let mut transaction = self.database().write().await?;
            sql::execute_for_rows(&mut transaction, ADD, rows).await?;
            transaction.commit().await
        };
        saving.await.inspect_err(|_| {
            let mut unsaved = locked(&self.0.counts);
            counts.iter().for_each(|(login, decision, calls)| unsaved.add(login, decision, calls));
        })
    }
}
