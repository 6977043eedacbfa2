//! Watch mode: what calls turn out to need, and the smallest policy that grants it.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use toml::{Table, Value};

use crate::pattern::{MemberPattern, split_member};
use crate::policy::{Limits, Policy};

/// Something that a call needs from its role.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Grant {
    Read(String),
    Write(String),
    Delete(String),
    /// `model.method`.
    Call(String),
    Context(String),
    /// `model.field`, named in a call.
    Reveal(String),
    /// All fields of a model. Leaving the hidden ones out breaks no call, so this widens no policy.
    AllFields(String),
    Writable(String),
    /// A model, used in a way that its record filter cannot follow.
    Unfiltered(String),
    Rows(u64),
    /// A model or `model.method`, with an objection that `suggest` leaves to the operator.
    Other(String),
    /// A context key, a wizard or a technical model that the role lacks, and that could lead past what it hides.
    Guarded(Box<Grant>),
}

impl Grant {
    pub(crate) fn guarded_unless(self, is_harmless: bool) -> Self {
        if is_harmless { self } else { Self::Guarded(self.into()) }
    }

    /// The protection that granting this would lift, as what a client did.
    fn loosens(&self) -> Option<String> {
        match self {
            Self::Reveal(field) => Some(format!("named the hidden field {field}")),
            Self::Writable(field) => Some(format!("wrote the read-only field {field}")),
            Self::Unfiltered(model) => Some(format!("reached past the filter on {model}")),
            Self::Guarded(grant) => match &**grant {
                Self::Context(key) => Some(format!("used the context key {key:?}")),
                Self::Read(name) | Self::Write(name) | Self::Delete(name) | Self::Call(name) => {
                    Some(format!("used {name}, of a wizard or technical model"))
                }
                other => other.loosens(),
            },
            _ => None,
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Observation {
    pub grant: Grant,
    /// What the role would have done, had it been enforced and lacked the grant.
    pub objection: Option<String>,
}

/// What `suggest` does where a watched client ran into one of its role's protections.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Protections {
    Keep,
    Lift,
}

/// The policy with each watched role that was observed enforced, and granted just what its calls needed. Each
/// protection that a call ran into is named in a comment at the top.
pub fn suggest(policy: &Policy, observed: &BTreeMap<String, BTreeSet<Grant>>, protections: Protections) -> String {
    let mut document: Table = policy.text().parse().unwrap_or_default();
    let mut notices = BTreeSet::new();
    for (name, grants) in observed {
        let Some(section) = policy.roles.get(name).filter(|role| role.watch) else { continue };
        let role = document.get_mut("roles").and_then(|roles| roles.get_mut(name)).and_then(Value::as_table_mut);
        let Some(role) = role else { continue };
        for key in ["watch", "read", "write", "delete", "call", "context"] {
            role.remove(key);
        }
        for needed in grants {
            let deed = needed.loosens();
            let passes_no_guard = matches!(needed, Grant::Guarded(_)) && !section.has_guards();
            let is_granted = deed.is_none() || passes_no_guard || protections == Protections::Lift;
            if is_granted {
                grant(role, needed);
            }
            let outcome = if is_granted { "This policy allows that." } else { "This policy keeps that from it." };
            notices.extend(deed.map(|deed| format!("# CHECK: role {name:?} {deed}. {outcome}\n")));
        }
    }
    notices.into_iter().chain(toml::to_string_pretty(&document).ok()).collect()
}

fn grant(role: &mut Table, needed: &Grant) {
    match needed {
        Grant::Read(model) => add(role, "read", model),
        Grant::Write(model) => add(role, "write", model),
        Grant::Delete(model) => add(role, "delete", model),
        Grant::Call(method) => add(role, "call", method),
        // In a policy, a star would stand for every key.
        Grant::Context(key) if !key.contains('*') => add(role, "context", key),
        Grant::Reveal(field) => reveal(role, field),
        Grant::Writable(field) => remove_covering(role.get_mut("read_only"), field),
        Grant::Unfiltered(model) => drop(role.get_mut("filters").and_then(|it| it.as_table_mut()?.remove(model))),
        Grant::Rows(rows) => raise_max_rows(role, *rows),
        Grant::Guarded(inner) => grant(role, inner),
        Grant::Context(_) | Grant::AllFields(_) | Grant::Other(_) => {}
    }
}

fn add(role: &mut Table, key: &str, entry: &str) {
    if let Value::Array(entries) = role.entry(key).or_insert_with(|| Value::Array(Vec::new()))
        && !entries.iter().any(|it| it.as_str() == Some(entry))
    {
        entries.push(entry.into());
    }
}

fn reveal(role: &mut Table, field: &str) {
    if let Some(Value::Array(hidden)) = role.get_mut("hide") {
        hidden.retain(|entry| entry.as_str().map(str::trim) != Some(field));
    }
    for scrub in role.get_mut("scrub").and_then(Value::as_array_mut).into_iter().flatten() {
        remove_covering(scrub.get_mut("fields"), field);
    }
    add(role, "reveal", field);
}

fn remove_covering(entries: Option<&mut Value>, field: &str) {
    let (model, field) = split_member(field);
    if let Some(Value::Array(entries)) = entries {
        entries.retain(|entry| !entry.as_str().is_some_and(|it| MemberPattern::new(it.trim()).matches(model, field)));
    }
}

fn raise_max_rows(role: &mut Table, rows: u64) {
    let current = role.get("limits").and_then(|limits| limits.get("max_rows")?.as_integer()?.try_into().ok());
    if rows > current.unwrap_or(Limits::default().max_rows)
        && let Value::Table(limits) = role.entry("limits").or_insert_with(|| Value::Table(Table::new()))
    {
        limits.insert("max_rows".to_owned(), Value::Integer(rows.try_into().unwrap_or(i64::MAX)));
    }
}
