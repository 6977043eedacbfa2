//! Idempotency keys. A key is claimed with its write's intent and resolved with the outcome; a freed key has no row.

use std::collections::HashMap;

use crate::pool::Connection;
use crate::sql::{self, Cell, DAY, cells};
use crate::{Conclusion, Outcome, Result, Store, digest};

/// How long a key lasts.
pub const KEY_DAYS: i64 = 30;
const IN_FLIGHT: &str = "in_flight";
const UNKNOWN: &str = "unknown";
const DONE: &str = "done";

#[derive(Clone, Debug, Default)]
pub struct Key {
    pub key: String,
    /// Tells a repeat of the call from another call.
    pub fingerprint: String,
    /// The write leaves a receipt in Odoo, so sending it again is safe.
    pub receipted: bool,
}

/// What became of the call that used a key first.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Prior {
    /// There is no answer when an operator settled the write as applied.
    Done {
        entry: i64,
        answer: Option<String>,
    },
    InProgress,
    /// It was another call, which stands as this says.
    Reused(Box<Prior>),
    Unknown {
        entry: i64,
        receipted: bool,
    },
}

pub struct Claim {
    pub id: String,
    key: Key,
}

impl Claim {
    pub fn new(login: &str, key: Key) -> Self {
        Self { id: digest::hash(None, &[login.as_bytes(), key.key.as_bytes()]), key }
    }
}

/// The keys that one transaction looks at, and its new claims.
pub struct Claims {
    known: HashMap<String, (String, Prior)>,
    new: Vec<Vec<Cell>>,
}

impl Claims {
    pub async fn load(connection: &mut Connection, claims: Vec<&Claim>) -> Result<Self> {
        let query = "SELECT * FROM idempotency_keys WHERE id IN ({rows})";
        let ids = claims.iter().map(|claim| cells![claim.id.as_str()]).collect();
        let rows: Vec<(String, String, String, i64, i64, String, i64)> = sql::for_rows(connection, query, ids).await?;
        let oldest = sql::now() - KEY_DAYS * DAY;
        let known = rows.into_iter().filter_map(|(id, fingerprint, state, entry, receipted, answer, at)| {
            let prior = match state.as_str() {
                DONE if at < oldest => return None,
                DONE => Prior::Done { entry, answer: Some(answer).filter(|answer| !answer.is_empty()) },
                IN_FLIGHT => Prior::InProgress,
                // A receipt expires with its key.
                _ => Prior::Unknown { entry, receipted: receipted != 0 && at >= oldest },
            };
            Some((id, (fingerprint, prior)))
        });
        Ok(Self { known: known.collect(), new: Vec::new() })
    }

    pub fn prior(&self, claim: &Claim) -> Option<Prior> {
        let (fingerprint, prior) = self.known.get(&claim.id)?;
        Some(if *fingerprint == claim.key.fingerprint { prior.clone() } else { Prior::Reused(Box::new(prior.clone())) })
    }

    pub fn claim(&mut self, Claim { id, key }: &Claim, entry: i64) {
        let receipted = i64::from(key.receipted);
        self.new.push(cells![id.as_str(), key.fingerprint.as_str(), IN_FLIGHT, entry, receipted, "", sql::now()]);
        self.known.insert(id.clone(), (key.fingerprint.clone(), Prior::InProgress));
    }

    pub async fn save(self, connection: &mut Connection) -> Result<()> {
        let upsert = "INSERT INTO idempotency_keys VALUES {rows} ON CONFLICT (id) DO UPDATE SET \
            fingerprint = excluded.fingerprint, state = excluded.state, entry = excluded.entry, \
            receipted = excluded.receipted, answer = excluded.answer, at = excluded.at";
        sql::execute_for_rows(connection, upsert, self.new).await
    }
}

/// What the outcomes of one transaction do to their keys.
#[derive(Default)]
pub struct Resolutions {
    kept: Vec<Vec<Cell>>,
    freed: Vec<Vec<Cell>>,
}

impl Resolutions {
    pub fn add(&mut self, entry: i64, conclusion: &Conclusion) {
        match (conclusion.outcome, conclusion.answer.as_deref()) {
            (Outcome::Unknown, _) => self.kept.push(cells![entry, UNKNOWN, "", 0]),
            (Outcome::Failed | Outcome::NotSent, None) => self.freed.push(cells![entry]),
            (_, answer) => self.kept.push(cells![entry, DONE, answer.unwrap_or_default(), sql::now()]),
        }
    }

    pub async fn save(self, connection: &mut Connection) -> Result<()> {
        let update = "UPDATE idempotency_keys SET state = new.column2, answer = new.column3, \
            at = CASE new.column4 WHEN 0 THEN at ELSE new.column4 END \
            FROM (VALUES {rows}) AS new WHERE entry = new.column1";
        sql::execute_for_rows(connection, update, self.kept).await?;
        sql::execute_for_rows(connection, "DELETE FROM idempotency_keys WHERE entry IN ({rows})", self.freed).await
    }
}

impl Store {
    /// Looks at a key without claiming it.
    pub async fn prior(&self, login: &str, key: &Key) -> Result<Option<Prior>> {
        let claim = Claim::new(login, key.clone());
        Ok(Claims::load(&mut self.database().lookup().await?, vec![&claim]).await?.prior(&claim))
    }
}
