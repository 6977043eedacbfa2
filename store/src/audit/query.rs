//! Searching the audit. Each search walks one index in order, and stops when its page is full.

use std::collections::HashSet;

use chrono::{DateTime, Utc};
use sqlx::AnyConnection;

use super::link::Link;
use crate::sql::{self, cells};
use crate::{Closing, Entry, Outcome, Result, Store};

#[derive(Clone, Debug, Default)]
pub struct Filter {
    pub since: Option<DateTime<Utc>>,
    /// Not included.
    pub until: Option<DateTime<Utc>>,
    pub login: Option<String>,
    /// Matches nested writes too.
    pub model: Option<String>,
    /// A record of `model`.
    pub record: Option<i64>,
    pub outcome: Option<Outcome>,
}

#[derive(Clone, Copy, Debug)]
pub enum Page {
    /// Newest first, from the newest of all or from below an id.
    Before(Option<i64>),
    /// Oldest first, from above an id.
    After(i64),
}

impl Store {
    pub async fn entries(&self, filter: &Filter, page: Page, limit: usize) -> Result<Vec<Entry>> {
        let mut connection = self.database().report().await?;
        let (mut first, mut end, order) = match page {
            Page::Before(id) => (0, id.unwrap_or(i64::MAX), "DESC"),
            Page::After(id) => (id.saturating_add(1), i64::MAX, "ASC"),
        };
        if let Some(since) = filter.since {
            first = first.max(first_link_from(&mut connection, since).await?);
        }
        if let Some(until) = filter.until {
            end = end.min(first_link_from(&mut connection, until).await?);
        }

        // Outcomes other than these are rare, so their index is the shorter walk.
        let is_common = |outcome| matches!(outcome, Outcome::Committed | Outcome::Refused | Outcome::Done);
        let by_mention = filter.model.is_some() && (filter.record.is_some() || filter.outcome.is_none_or(is_common));
        let (table, id) = if by_mention { ("mentions", "entry") } else { ("audit", "seq") };
        let mut conditions = format!("{id} >= ? AND {id} < ?");
        let mut cells = cells![first, end];
        let mut require = |condition: &str, values| {
            conditions = format!("{conditions} AND {condition}");
            cells.extend::<Vec<_>>(values);
        };
        if let Some(login) = &filter.login {
            require("login = ?", cells![sql::indexed(login)]);
        }
        if let Some(model) = &filter.model {
            let elsewhere = "EXISTS (SELECT 1 FROM mentions WHERE model = ? AND record = ? AND entry = seq)";
            let condition = if by_mention { "model = ? AND record = ?" } else { elsewhere };
            require(condition, cells![sql::indexed(model), filter.record.unwrap_or(0)]);
        }
        match (filter.outcome.map(|outcome| cells![outcome.to_string()]), by_mention) {
            // SQLite has no merge join, but it does merge the two sides of an ordered INTERSECT.
            (Some(outcome), true) if filter.record.is_none() && !self.database().is_postgres => {
                let merge = "TRUE INTERSECT SELECT seq FROM audit WHERE seq >= ? AND seq < ? AND outcome = ?";
                require(merge, [cells![first, end], outcome].concat());
            }
            (Some(outcome), true) => require("EXISTS (SELECT 1 FROM audit WHERE outcome = ? AND seq = entry)", outcome),
            (Some(outcome), false) => require("outcome = ?", outcome),
            (None, true) => {}
            (None, false) => require("outcome <> ''", vec![]),
        }
        let limit = limit.min(i32::MAX as usize);
        let ids = format!("SELECT DISTINCT {id} FROM {table} WHERE {conditions} ORDER BY {id} {order} LIMIT {limit}");
        load(&mut connection, &format!("a.seq IN ({ids}) ORDER BY a.seq {order}"), cells).await
    }

    /// The id of a write's outcome finds the write too.
    pub async fn entry(&self, id: i64) -> Result<Option<Entry>> {
        let mut connection = self.database().report().await?;
        let row: Option<(String,)> =
            sql::row(&mut connection, "SELECT body FROM audit WHERE seq = ?", cells![id]).await?;
        let Some((body,)) = row else { return Ok(None) };
        let id = serde_json::from_str::<Link>(&body)?.closes.unwrap_or(id);
        Ok(load(&mut connection, "a.seq = ?", cells![id]).await?.pop())
    }

    pub async fn count_unknown_outcomes(&self) -> Result<i64> {
        let query = "SELECT COUNT(*) FROM audit WHERE outcome = 'unknown'";
        Ok(sql::row(&mut *self.database().report().await?, query, vec![]).await?.map_or(0, |(count,)| count))
    }
}

pub async fn first_link_from(connection: &mut AnyConnection, time: DateTime<Utc>) -> Result<i64> {
    let query = "SELECT seq FROM audit WHERE at >= ? ORDER BY at, seq LIMIT 1";
    Ok(sql::row(connection, query, cells![time.timestamp_millis()]).await?.map_or(i64::MAX, |(seq,)| seq))
}

type Row = (i64, i64, String, String, i64, i64, String, String);

async fn load(connection: &mut AnyConnection, clause: &str, cells: Vec<sql::Cell>) -> Result<Vec<Entry>> {
    let query = format!(
        "SELECT a.seq, a.at, a.body, a.hash, a.closed_by, COALESCE(c.at, 0), COALESCE(c.body, ''), COALESCE(c.hash, '') \
         FROM audit a LEFT JOIN audit c ON c.seq = a.closed_by WHERE {clause}"
    );
    sql::rows(connection, &query, cells).await?.into_iter().map(merge).collect()
}

fn merge((id, at, body, hash, closed_by, closed_at, closing_body, closing_hash): Row) -> Result<Entry> {
    let mut entry = Entry { id, time: sql::time(at), event: serde_json::from_str(&body)?, closed: None, hash };
    if closed_by > 0 {
        let Link { event: closing, created, settled_by, .. } = serde_json::from_str(&closing_body)?;
        let event = &mut entry.event;
        event.outcome = closing.outcome;
        if !closing.message.is_empty() {
            event.message = closing.message;
        }
        for created in created {
            let Some(change) = event.writes.get_mut(created.write) else { continue };
            if change.parent.is_none() && change.model == event.model {
                add_new(&mut event.ids, &created.ids);
            }
            add_new(&mut change.ids, &created.ids);
        }
        entry.closed = Some(Closing { id: closed_by, time: sql::time(closed_at), settled_by, hash: closing_hash });
    }
    Ok(entry)
}

/// A `load` reports the records that it updated among those that it created.
fn add_new(ids: &mut Vec<i64>, more: &[i64]) {
    let mut known: HashSet<_> = ids.iter().copied().collect();
    ids.extend(more.iter().filter(|id| known.insert(**id)));
}
