//! Builds each kind of entry.

use std::net::IpAddr;

use odoo_firewall_rules::{Code, Permit, Policy, Refusal, Role};
use odoo_firewall_store::{Event, Kind, Outcome};
use serde_json::{Map, json};

use crate::auth::Identity;
use crate::policy::revision;
use crate::protocol::{Answer, Origin};

/// Who calls, from where and under which policy, as far as that is known.
#[derive(Clone, Copy)]
pub struct Actor<'a> {
    pub origin: &'a Origin,
    pub policy: &'a Policy,
    /// A login that Odoo has not confirmed is left out: people type passwords into that field.
    pub identity: Option<&'a Identity>,
    pub role: Option<&'a Role>,
}

impl Actor<'_> {
    /// What all entries of one request have in common.
    pub fn entry(self) -> Event {
        let token = self.identity.and_then(|identity| identity.token.as_ref());
        Event {
            request_id: self.origin.id.to_string(),
            address: self.origin.address.to_string(),
            protocol: self.origin.protocol.as_str().to_owned(),
            policy_revision: revision(self.policy),
            login: self.identity.map(|identity| identity.login.clone()).unwrap_or_default(),
            role: self.role.map(|role| role.name().to_owned()).unwrap_or_default(),
            details: Map::from_iter(token.map(|token| ("token".to_owned(), json!(token.id)))),
            ..Event::default()
        }
    }

    pub fn refusal(self, model: &str, method: &str, refusal: &Refusal) -> Event {
        Event {
            model: model.to_owned(),
            method: method.to_owned(),
            code: refusal.code.as_str().to_owned(),
            message: refusal.message.clone(),
            rule: refusal.rule.clone().unwrap_or_default(),
            ..self.entry()
        }
    }

    /// `answer` is `None` before the call.
    pub fn read(self, permit: &Permit, answer: Option<&Answer>) -> Event {
        let mut event = Event {
            kind: Kind::Read,
            model: permit.call().model.clone(),
            method: permit.call().method.clone(),
            ids: answer.filter(|_| permit.ids().is_empty()).map_or_else(|| permit.ids().to_vec(), ids_in),
            rule: permit.rule().to_owned(),
            ..self.entry()
        };
        event.details.insert("fields".to_owned(), json!(permit.fields_read()));
        event.details.insert("count".to_owned(), json!(answer.map_or(permit.ids().len(), |answer| answer.rows)));
        if !permit.given_external_ids().is_empty() {
            event.details.insert("external_ids".to_owned(), json!(permit.given_external_ids()));
        }
        event
    }
}

/// A sign-in that the console turned down. `login` is empty unless Odoo has confirmed it.
pub fn console_refusal(login: &str, address: IpAddr, code: Code, message: &str) -> Event {
    Event {
        login: login.to_owned(),
        code: code.as_str().to_owned(),
        message: message.to_owned(),
        address: address.to_string(),
        protocol: "console".to_owned(),
        ..Event::default()
    }
}

pub(super) fn policy_change(policy: &Policy, previous: Option<String>) -> Event {
    let policy_revision = revision(policy);
    let message = match &previous {
        Some(previous) => format!("policy {policy_revision} replaces {previous}"),
        None => format!("policy {policy_revision} is the first in force"),
    };
    let details = Map::from_iter([("text".to_owned(), json!(policy.text()))]);
    Event { kind: Kind::Policy, message, policy_revision, details, ..Event::default() }
}

pub(super) fn policy_rejection(in_force: &Policy, message: String) -> Event {
    let policy_revision = revision(in_force);
    Event { kind: Kind::Policy, outcome: Outcome::Failed, message, policy_revision, ..Event::default() }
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
