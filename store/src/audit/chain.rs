//! Appending to the chain: one transaction that holds the head's lock.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use ring::hmac;

use super::link::{self, Draft, Link};
use super::stream::Backlog;
use crate::database::Database;
use crate::pool::Connection;
use crate::sql::{self, Cell, cells};
use crate::store::locked;
use crate::{Anchor, Error, Event, Finding, Outcome, Result, digest};

const CLOSE_ENTRIES: &str = "UPDATE audit SET outcome = new.column2, closed_by = new.column3 \
    FROM (VALUES {rows}) AS new WHERE seq = new.column1";
const CLOSE_MENTIONS: &str =
    "UPDATE mentions SET outcome = new.column2 FROM (VALUES {rows}) AS new WHERE link = new.column1 AND outcome <> ''";

pub struct Chain {
    pub database: Database,
    pub key: Option<hmac::Key>,
    /// Set when the audit is streamed.
    pub backlog: Option<Arc<Backlog>>,
}

/// Both ends of the chain. Its seal keeps either end from being moved without the key.
#[derive(Clone, Default, PartialEq)]
pub struct Head {
    pub seq: i64,
    pub at: i64,
    pub hash: String,
    pub pruned_seq: i64,
    pub pruned_hash: String,
    /// The first link that is hashed with the key, or 0.
    pub keyed_from: i64,
}

impl Head {
    pub async fn create(connection: &mut Connection) -> Result<()> {
        sql::execute_for_rows(connection, "INSERT INTO head VALUES {rows}", vec![Self::default().cells(None)]).await
    }

    pub async fn read(connection: &mut Connection, locking: &str, key: Option<&hmac::Key>) -> Result<Self> {
        let row = sql::row(connection, &format!("SELECT * FROM head {locking}"), vec![]).await?;
        let (seq, at, hash, pruned_seq, pruned_hash, keyed_from, seal): (_, _, _, _, _, _, String) =
            row.ok_or(Error::Tampered(Finding::HeadChanged))?;
        let head = Self { seq, at, hash, pruned_seq, pruned_hash, keyed_from };
        match (head.keyed_from > 0, key) {
            (true, None) => Err(Error::KeyMissing),
            _ if head.seal(key) == seal => Ok(head),
            (true, Some(_)) => Err(Error::Tampered(Finding::WrongKey)),
            (false, _) => Err(Error::Tampered(Finding::HeadChanged)),
        }
    }

    pub fn hash_link(&self, key: Option<&hmac::Key>, previous: &str, seq: i64, at: i64, body: &str) -> String {
        let key = key.filter(|_| self.keyed_from > 0 && seq >= self.keyed_from);
        digest::hash(key, &[previous.as_bytes(), &seq.to_be_bytes(), &at.to_be_bytes(), body.as_bytes()])
    }

    fn seal(&self, key: Option<&hmac::Key>) -> String {
        let Self { seq, at, hash, pruned_seq, pruned_hash, keyed_from } = self;
        let text = format!("{seq} {at} {hash} {pruned_seq} {pruned_hash} {keyed_from}");
        digest::hash(key.filter(|_| *keyed_from > 0), &[text.as_bytes()])
    }

    fn cells(self, key: Option<&hmac::Key>) -> Vec<Cell> {
        let seal = self.seal(key);
        cells![self.seq, self.at, self.hash, self.pruned_seq, self.pruned_hash, self.keyed_from, seal]
    }
}

impl Chain {
    pub async fn lock(&self) -> Result<Tail<'_>> {
        let mut transaction = self.database.write().await?;
        let locking = if self.database.is_postgres { "FOR UPDATE" } else { "" };
        let head = Head::read(&mut transaction, locking, self.key.as_ref()).await?;
        let mut tail = Tail { chain: self, transaction, found: head.clone(), head, new: Appended::default() };
        if let Some(backlog) = &self.backlog {
            let in_doubt = locked(&backlog.in_doubt).clone();
            if let Some((first, last)) = in_doubt
                && !tail.saved_among(vec![&last]).await?.is_empty()
            {
                backlog.add(first, last.id);
            }
            *locked(&backlog.in_doubt) = None;
        }
        Ok(tail)
    }

    /// Checks the key. One that is given for the first time seals all later links, and through them the earlier ones.
    pub async fn adopt_key(&self) -> Result<()> {
        let mut tail = self.lock().await?;
        if self.key.is_some() && tail.head.keyed_from == 0 {
            tail.head.keyed_from = tail.head.seq + 1;
        }
        tail.commit().await
    }
}

/// The locked end of the chain. Nothing counts until `commit`.
pub struct Tail<'a> {
    chain: &'a Chain,
    transaction: Connection,
    found: Head,
    pub head: Head,
    new: Appended,
}

#[derive(Default)]
struct Appended {
    links: Vec<Vec<Cell>>,
    mentions: Vec<Vec<Cell>>,
    closed: BTreeMap<i64, (Outcome, i64)>,
}

impl Tail<'_> {
    pub fn connection(&mut self) -> &mut Connection {
        &mut self.transaction
    }

    pub fn last_link(&self) -> Anchor {
        Anchor { id: self.head.seq, hash: self.head.hash.clone() }
    }

    /// Which links of a commit that reported an error were saved all the same. That commit held this lock, so it can
    /// no longer happen.
    pub async fn saved_among(&mut self, links: Vec<&Anchor>) -> Result<HashSet<Anchor>> {
        let ids = links.iter().map(|link| cells![link.id]).collect();
        let rows = sql::for_rows(self.connection(), "SELECT seq, hash FROM audit WHERE seq IN ({rows})", ids).await?;
        let found = rows.into_iter().map(|(id, hash)| Anchor { id, hash });
        let wanted: HashSet<_> = links.into_iter().collect();
        Ok(found.filter(|link| wanted.contains(link)).collect())
    }

    pub fn record(&mut self, event: Event) -> Result<i64> {
        Ok(self.append(&Link::of(event).draft()?))
    }

    pub fn append(&mut self, Draft { body, columns }: &Draft) -> i64 {
        // Time never runs backwards along the chain, so a span of time is a span of links.
        let (seq, at) = (self.head.seq + 1, sql::now().max(self.head.at));
        let hash = self.head.hash_link(self.chain.key.as_ref(), &self.head.hash, seq, at, body);
        let login = &columns.login;
        self.new.links.push(cells![seq, at, login.clone(), &*columns.outcome, 0, body.as_str(), hash.as_str()]);
        let entry = columns.closes.map_or(seq, |(entry, _)| entry);
        for (model, record) in &columns.mentions {
            let outcome = link::mentioned_outcome(*record, &columns.outcome);
            self.new.mentions.push(cells![seq, model.clone(), *record, entry, login.clone(), outcome]);
        }
        if let Some((entry, outcome)) = columns.closes {
            self.new.closed.insert(entry, (outcome, seq));
        }
        (self.head.seq, self.head.at, self.head.hash) = (seq, at, hash);
        seq
    }

    pub async fn commit(mut self) -> Result<()> {
        let (first, last) = (self.found.seq + 1, self.last_link());
        let Appended { links, mentions, closed } = self.new;
        let connection = &mut self.transaction;
        sql::execute_for_rows(connection, "INSERT INTO audit VALUES {rows}", links).await?;
        sql::execute_for_rows(connection, "INSERT INTO mentions VALUES {rows}", mentions).await?;
        for close in [CLOSE_ENTRIES, CLOSE_MENTIONS] {
            let closed = closed.iter().map(|(entry, (outcome, link))| cells![*entry, outcome.to_string(), *link]);
            sql::execute_for_rows(connection, close, closed.collect()).await?;
        }
        if self.head != self.found {
            let update =
                "UPDATE head SET seq = ?, at = ?, hash = ?, pruned_seq = ?, pruned_hash = ?, keyed_from = ?, seal = ?";
            sql::execute(connection, update, self.head.cells(self.chain.key.as_ref())).await?;
        }
        let Some(backlog) = self.chain.backlog.as_ref().filter(|_| first <= last.id) else {
            return connection.commit().await;
        };
        *locked(&backlog.in_doubt) = Some((first, last.clone()));
        connection.commit().await?;
        *locked(&backlog.in_doubt) = None;
        backlog.add(first, last.id);
        Ok(())
    }
}
