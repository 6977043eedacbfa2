//! Reading entries: a write's intent and its outcome are two links, and are given as one entry.

use std::collections::HashSet;

use super::link::Link;
use super::search::Search;
use crate::pool::Connection;
use crate::sql::{self, Cell, cells};
use crate::{Closing, Entry, Filter, Page, Result, Store};

/// An entry may hold ten thousand records, and takes many times its size once it is parsed.
const BYTES_PER_PAGE: i64 = 1 << 20;

/// One page of a search.
pub struct Found {
    pub entries: Vec<Entry>,
    /// The last entry's id, if more match beyond it.
    pub more_beyond: Option<i64>,
}

impl Store {
    pub async fn entries(&self, filter: &Filter, page: Page, limit: usize) -> Result<Vec<Entry>> {
        let mut connection = self.database().report().await?;
        let search = Search::new(&mut connection, filter, page).await?;
        load_first(&mut connection, &search, limit).await
    }

    /// Gives fewer than `limit` entries when they are large, so that memory stays bounded.
    pub async fn page(&self, filter: &Filter, page: Page, limit: usize) -> Result<Found> {
        let mut connection = self.database().report().await?;
        let search = Search::new(&mut connection, filter, page).await?;
        let (limit, has_more) = fitting(&mut connection, limit, |limit| search.ids(limit)).await?;
        let entries = load_first(&mut connection, &search, limit).await?;
        Ok(Found { more_beyond: entries.last().filter(|_| has_more).map(|last| last.id), entries })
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
        Ok(sql::row(&mut self.database().report().await?, query, vec![]).await?.map_or(0, |(count,)| count))
    }
}

/// Lowers `limit` until that many of the links that `ids` selects fit in a page. Also tells if more follow them.
pub async fn fitting(
    connection: &mut Connection,
    mut limit: usize,
    ids: impl Fn(usize) -> (String, Vec<Cell>),
) -> Result<(usize, bool)> {
    loop {
        let (ids, cells) = ids(limit + 1);
        let query = format!("SELECT COUNT(*), COALESCE(SUM(OCTET_LENGTH(body)), 0) FROM audit WHERE seq IN ({ids})");
        let (count, bytes): (i64, i64) = sql::row(connection, &query, cells).await?.unwrap_or_default();
        if bytes <= BYTES_PER_PAGE || limit <= 1 {
            return Ok((limit, count > limit as i64));
        }
        limit /= 2;
    }
}

async fn load_first(connection: &mut Connection, search: &Search, limit: usize) -> Result<Vec<Entry>> {
    let (ids, cells) = search.ids(limit);
    load(connection, &format!("a.seq IN ({ids}) ORDER BY a.seq {}", search.order), cells).await
}

type Row = (i64, i64, String, String, i64, i64, String, String);

async fn load(connection: &mut Connection, clause: &str, cells: Vec<Cell>) -> Result<Vec<Entry>> {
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
