//! What the store is told about calls, other than writes.

use odoo_firewall_rules::{Grant, Observation, Permit, Policy};
use odoo_firewall_store::{Event, Kind};
use ring::digest::{SHA256, digest};
use serde_json::{Map, json};

use super::exchange::Exchange;
use crate::origin::Origin;
use crate::outcome::{Answer, Failure};

/// The start of the policy file's SHA-256, so that `sha256sum` finds the file that an entry was decided by.
pub fn policy_revision(policy: &Policy) -> String {
    digest(&SHA256, policy.text().as_bytes()).as_ref().iter().take(6).map(|byte| format!("{byte:02x}")).collect()
}

/// An audit event for a request whose caller is not known.
pub fn event(origin: &Origin, policy: &Policy) -> Event {
    Event {
        request_id: origin.id.to_string(),
        address: origin.address.to_string(),
        protocol: origin.protocol.as_str().to_owned(),
        policy_revision: policy_revision(policy),
        ..Event::default()
    }
}

impl Exchange {
    /// An audit event that says who calls, from where, and under which policy.
    pub fn event(&self) -> Event {
        let token = self.identity.token.iter().map(|token| ("token".to_owned(), json!(token.id)));
        Event {
            login: self.identity.login.clone(),
            role: self.role.name().to_owned(),
            details: Map::from_iter(token),
            ..event(&self.origin, self.rules.policy())
        }
    }

    /// For a role that asks for it, and for an export that leaves external ids behind. A read that cannot be recorded
    /// is not delivered. `answer` is `None` before the call.
    pub async fn record_read(&self, permit: &Permit, answer: Option<&Answer>) -> Result<(), Failure> {
        let external_ids = permit.given_external_ids();
        if !self.role.audits_reads() && external_ids.is_empty() {
            return Ok(());
        }
        let mut event = Event {
            kind: Kind::Read,
            model: permit.call().model.clone(),
            method: permit.call().method.clone(),
            ids: answer.filter(|_| permit.ids().is_empty()).map_or_else(|| permit.ids().to_vec(), ids_in),
            rule: permit.rule().to_owned(),
            ..self.event()
        };
        event.details.insert("fields".to_owned(), json!(permit.fields_read()));
        event.details.insert("count".to_owned(), json!(answer.map_or(permit.ids().len(), |answer| answer.rows)));
        event.details.extend((!external_ids.is_empty()).then(|| ("external_ids".to_owned(), json!(external_ids))));
        Box::pin(self.gateway.store.record(event)).await.map(drop).map_err(|error| Failure::store(&error))
    }

    /// A trial that Odoo does not answer stops nothing: watching never breaks a call.
    pub(super) async fn record_observations(&self, permit: &Permit) {
        permit.observations().iter().for_each(|observation| self.observe(observation));
        for (check, grant) in permit.trials() {
            if let Ok(Err(refusal)) = self.verdict(check).await {
                self.observe(&Observation { grant: grant.clone(), objection: Some(refusal.to_string()) });
            }
        }
    }

    /// Only a result shows how many rows a watched call needs.
    pub(super) fn record_rows(&self, answer: &Answer) {
        let (rows, most) = (answer.rows as u64, self.role.limits().max_rows);
        if self.role.watched() && rows > 0 {
            let objection = (rows > most).then(|| format!("[too_many_rows] A result has more than {most} rows."));
            // Rounding keeps the distinct observations few.
            let grant = Grant::Rows(rows.next_multiple_of(10_u64.pow(rows.ilog10())));
            self.observe(&Observation { grant, objection });
        }
    }

    fn observe(&self, observation: &Observation) {
        self.gateway.store.observe(self.role.name(), json!(observation).to_string());
    }
}

/// The records that a search found, whether it gave ids, rows, labels or a page of `web_search_read`.
fn ids_in(answer: &Answer) -> Vec<i64> {
    #[derive(serde::Deserialize)]
    #[serde(untagged)]
    enum Record {
        Id(i64),
        Label(i64, serde::de::IgnoredAny),
        Row { id: i64 },
    }
    #[derive(serde::Deserialize)]
    #[serde(untagged)]
    enum Records {
        List(Vec<Record>),
        Page { records: Vec<Record> },
    }
    let Ok(Records::List(records) | Records::Page { records }) = serde_json::from_slice(&answer.json) else {
        return Vec::new();
    };
    records.into_iter().map(|(Record::Id(id) | Record::Label(id, _) | Record::Row { id })| id).collect()
}
