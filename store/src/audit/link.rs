//! One link of the chain: the text that is hashed, and the columns that are derived from it for searching.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::clip;
use crate::sql::{self, Cell};
use crate::{Conclusion, Created, Event, Kind, Outcome, Result};

/// What the `outcome` column holds for a link that only closes another.
pub const NOT_AN_ENTRY: &str = "";

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Link {
    #[serde(flatten)]
    pub event: Event,
    /// The server that is sending this write.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub server: String,
    /// The entry whose outcome this is.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub closes: Option<i64>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub created: Vec<Created>,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub settled_by: String,
}

/// A link made ready by its caller, so that the one writer has little left to do.
pub struct Draft {
    pub body: String,
    pub columns: Columns,
}

pub struct Columns {
    pub login: Cell,
    pub outcome: String,
    pub closes: Option<(i64, Outcome)>,
    /// Pairs of model and record id.
    pub mentions: BTreeSet<(Cell, i64)>,
}

/// Only the mention of a model as a whole repeats its link's outcome.
pub fn mentioned_outcome(record: i64, outcome: &str) -> &str {
    if record == 0 { outcome } else { "" }
}

impl Link {
    pub fn of(event: Event) -> Self {
        Self { event, ..Self::default() }
    }

    pub fn draft(&mut self) -> Result<Draft> {
        clip::values(&mut self.event);
        Ok(Draft { body: serde_json::to_string(self)?, columns: self.columns() })
    }

    pub fn columns(&self) -> Columns {
        let event = &self.event;
        let mut mentions = BTreeSet::new();
        let mut mention = |model: &str, ids: &[i64], whole_model: bool| {
            if !model.is_empty() {
                let records = ids.iter().copied().chain(whole_model.then_some(0));
                mentions.extend(records.map(|id| (sql::indexed(model), id)));
            }
        };
        if self.closes.is_none() {
            mention(&event.model, &event.ids, true);
        }
        event.writes.iter().for_each(|change| mention(&change.model, &change.ids, true));
        self.created.iter().for_each(|created| mention(&created.model, &created.ids, false));
        Columns {
            login: sql::indexed(&event.login),
            outcome: if self.closes.is_some() { NOT_AN_ENTRY.to_owned() } else { event.outcome.to_string() },
            closes: self.closes.map(|entry| (entry, event.outcome)),
            mentions,
        }
    }
}

/// A recorded intent: what it takes to record its outcome.
#[derive(Clone, Default)]
pub struct Opened {
    pub seq: i64,
    pub hash: String,
    pub has_key: bool,
    pub approval: String,
    /// Repeated in the outcome, so that a line of the stream can be read alone.
    pub heading: Event,
}

impl Opened {
    pub fn new(seq: i64, hash: String, Link { event, .. }: &Link) -> Self {
        let heading = Event {
            kind: Kind::Outcome,
            login: event.login.clone(),
            role: event.role.clone(),
            model: event.model.clone(),
            method: event.method.clone(),
            request_id: event.request_id.clone(),
            ..Event::default()
        };
        Self { seq, hash, has_key: !event.idempotency_key.is_empty(), approval: event.approval.clone(), heading }
    }

    pub fn closing(&self, conclusion: &Conclusion, settled_by: &str) -> Result<Draft> {
        let event = Event { outcome: conclusion.outcome, message: conclusion.message.clone(), ..self.heading.clone() };
        let (created, settled_by) = (conclusion.created.clone(), settled_by.to_owned());
        Link { closes: Some(self.seq), created, settled_by, ..Link::of(event) }.draft()
    }
}
