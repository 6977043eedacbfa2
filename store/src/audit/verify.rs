//! Walks the whole chain, a page at a time. It also checks what searches rely on, since an entry that no search
//! finds is as good as removed.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use super::chain::Head;
use super::link::{Link, mentioned_outcome};
use super::query::fitting;
use crate::pool::Connection;
use crate::sql::{self, Cell, cells};
use crate::{Error, Result, Store};

const LINKS_PER_PAGE: usize = 500;

/// A point of the chain, to keep somewhere else. It is written `id:hash`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Anchor {
    pub id: i64,
    pub hash: String,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Finding {
    #[error("entry {0} was changed, or is out of order")]
    Changed(i64),
    #[error("entry {0} is missing")]
    Missing(i64),
    #[error("the record of where the chain starts and ends was changed")]
    HeadChanged,
    #[error("the audit key is not the one that sealed it, or the record of where the chain ends was changed")]
    WrongKey,
    #[error("it is not sealed with a key: either `serve` never had this key, or the chain was rewritten without it")]
    NotKeyed,
    #[error("entry {0} differs from the head that was given, so the chain was rewritten up to there")]
    AnchorDiffers(i64),
    #[error("it ends at entry {end}, but the head that was given is entry {anchor}, so its tail was cut")]
    TailCut { end: i64, anchor: i64 },
    #[error("the head that was given, entry {0}, was pruned; check against a later one")]
    AnchorPruned(i64),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Verification {
    pub head: Anchor,
    /// The links up to and including this one were pruned.
    pub pruned_through: i64,
    /// The first link that the key sealed.
    pub keyed_from: Option<i64>,
}

impl fmt::Display for Anchor {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}:{}", self.id, self.hash)
    }
}

impl FromStr for Anchor {
    type Err = &'static str;

    fn from_str(text: &str) -> std::result::Result<Self, Self::Err> {
        let parts = text.trim().split_once(':').and_then(|(id, hash)| Some((id.parse().ok()?, hash.to_lowercase())));
        let is_whole = |(id, hash): &(i64, String)| hash.len() == if *id == 0 { 0 } else { 64 };
        let (id, hash) =
            parts.filter(is_whole).ok_or("a head looks like 42:9f2c…, in full as `audit verify` prints it")?;
        Ok(Self { id, hash })
    }
}

type Row = (i64, i64, String, String, i64, String, String);
type Mention = (i64, Cell, i64, i64, Cell, String);

struct Walk<'a> {
    store: &'a Store,
    head: &'a Head,
    anchor: Option<&'a Anchor>,
    last: Anchor,
    /// Entries whose columns name an outcome that the walk has yet to reach: its link, and the outcome.
    awaited: BTreeMap<i64, (i64, String)>,
}

impl Store {
    /// Fails with `Error::Tampered` and the first finding. `progress` gets the links checked and their total.
    pub async fn verify(&self, anchor: Option<&Anchor>, mut progress: impl FnMut(i64, i64)) -> Result<Verification> {
        let mut snapshot = self.database().snapshot().await?;
        let key = self.0.chain.key.as_ref();
        let head = Head::read(&mut snapshot, "", key).await?;
        if key.is_some() && head.keyed_from == 0 {
            return Err(Error::Tampered(Finding::NotKeyed));
        }
        let last = Anchor { id: head.pruned_seq, hash: head.pruned_hash.clone() };
        let mut walk = Walk { store: self, head: &head, anchor, last, awaited: BTreeMap::new() };
        walk.check_anchor().map_err(Error::Tampered)?;
        // Starting below every id shows a row that was planted before the first.
        let mut after = i64::MIN;
        while walk.check_page(&mut snapshot, after).await? {
            after = walk.last.id;
            progress(after - head.pruned_seq, head.seq - head.pruned_seq);
        }
        walk.check_end().map_err(Error::Tampered)?;
        let keyed_from = (head.keyed_from > 0).then_some(head.keyed_from);
        Ok(Verification { head: walk.last, pruned_through: head.pruned_seq, keyed_from })
    }
}

impl Walk<'_> {
    /// False when no link was left.
    async fn check_page(&mut self, connection: &mut Connection, after: i64) -> Result<bool> {
        let next = |columns, limit| format!("SELECT {columns} FROM audit WHERE seq > ? ORDER BY seq LIMIT {limit}");
        let (limit, _) = fitting(connection, LINKS_PER_PAGE, |limit| (next("seq", limit), cells![after])).await?;
        let rows = sql::raw_rows(connection, &next("*", limit), cells![after]).await?;
        let mut expected = Vec::new();
        let mut broken = None;
        for row in &rows {
            let row = sqlx::FromRow::from_row(row).map_err(|_| Finding::Changed(self.last.id + 1));
            broken = row.and_then(|row| self.check_link(row, &mut expected)).err();
            if broken.is_some() {
                break;
            }
        }
        let query = "SELECT * FROM mentions WHERE link > ? AND link <= ?";
        let found: Vec<(i64, String, i64, i64, String, String)> =
            sql::rows(connection, query, cells![after, self.last.id]).await?;
        let mention = |(link, model, record, entry, login, outcome)| {
            (link, Cell::Text(model), record, entry, Cell::Text(login), outcome)
        };
        let mut found: Vec<Mention> = found.into_iter().map(mention).collect();
        found.sort();
        let differing = (0..found.len().max(expected.len())).find(|&at| found.get(at) != expected.get(at));
        let link = differing.and_then(|at| found.get(at).into_iter().chain(expected.get(at)).map(|row| row.0).min());
        link.map(Finding::Changed).or(broken).map_or(Ok(!rows.is_empty()), |finding| Err(Error::Tampered(finding)))
    }

    fn check_link(&mut self, row: Row, mentions: &mut Vec<Mention>) -> std::result::Result<(), Finding> {
        let (seq, at, login, outcome, closed_by, body, hash) = row;
        if seq > self.last.id + 1 {
            return Err(Finding::Missing(self.last.id + 1));
        }
        let computed = self.head.hash_link(self.store.0.chain.key.as_ref(), &self.last.hash, seq, at, &body);
        let columns = serde_json::from_str::<Link>(&body).map_err(|_| Finding::Changed(seq))?.columns();
        let outcome_holds = if closed_by == 0 { outcome == columns.outcome } else { closed_by > seq };
        if computed != hash || seq > self.head.seq || columns.login != Cell::Text(login) || !outcome_holds {
            return Err(Finding::Changed(seq));
        }
        if closed_by != 0 {
            self.awaited.insert(seq, (closed_by, outcome.clone()));
        }
        if let Some((entry, outcome)) = columns.closes.filter(|(entry, _)| *entry > self.head.pruned_seq) {
            match self.awaited.get(&entry) {
                Some((link, _)) if *link > seq => {}
                Some((link, claimed)) if *link == seq && *claimed == outcome.to_string() => {
                    drop(self.awaited.remove(&entry))
                }
                _ => return Err(Finding::Changed(entry)),
            }
        }
        let entry = columns.closes.map_or(seq, |(entry, _)| entry);
        mentions.extend(columns.mentions.into_iter().map(|(model, id)| {
            (seq, model, id, entry, columns.login.clone(), mentioned_outcome(id, &outcome).to_owned())
        }));
        self.last = Anchor { id: seq, hash };
        self.check_anchor()
    }

    fn check_anchor(&self) -> std::result::Result<(), Finding> {
        match self.anchor {
            Some(anchor) if anchor.id == self.last.id && *anchor != self.last => Err(Finding::AnchorDiffers(anchor.id)),
            Some(anchor) if anchor.id < self.head.pruned_seq => Err(Finding::AnchorPruned(anchor.id)),
            _ => Ok(()),
        }
    }

    fn check_end(&self) -> std::result::Result<(), Finding> {
        let end = self.last.id;
        if end < self.head.seq {
            Err(Finding::Missing(end + 1))
        } else if self.last.hash != self.head.hash {
            Err(Finding::Changed(end))
        } else if let Some(entry) = self.awaited.keys().next() {
            Err(Finding::Changed(*entry))
        } else if let Some(anchor) = self.anchor.filter(|anchor| anchor.id > end) {
            Err(Finding::TailCut { end, anchor: anchor.id })
        } else {
            Ok(())
        }
    }
}
