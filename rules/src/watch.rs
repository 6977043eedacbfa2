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
}

#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Observation {
    pub grant: Grant,
    /// What the role would have done, had it been enforced and lacked the grant.
    pub objection: Option<String>,
}

/// The policy with each observed role enforced, and granted just what its calls needed. Each protection that this
/// lifts is named in a comment at the top.
pub fn suggest(policy: &Policy, observed: &BTreeMap<String, BTreeSet<Grant>>) -> String {
    let mut document: Table = policy.text().parse().unwrap_or_default();
    for (name, grants) in observed {
        let role = document.get_mut("roles").and_then(|roles| roles.get_mut(name)).and_then(Value::as_table_mut);
        if let Some(role) = role {
            narrow(role, grants);
        }
    }
    let loosened = observed.iter().flat_map(|(role, grants)| grants.iter().map(move |grant| (role, grant)));
    let notices = loosened.filter_map(|(role, grant)| match grant {
        Grant::Reveal(field) => Some(format!("# CHECK: role {role:?} now sees {field}, since a client named it.\n")),
        Grant::Writable(field) => Some(format!("# CHECK: role {role:?} may now write {field}.\n")),
        Grant::Unfiltered(model) => Some(format!("# CHECK: role {role:?} has lost its filter on {model}.\n")),
        _ => None,
    });
    notices.chain(toml::to_string_pretty(&document).ok()).collect()
}

fn narrow(role: &mut Table, grants: &BTreeSet<Grant>) {
    for key in ["watch", "read", "write", "delete", "call", "context"] {
        role.remove(key);
    }
    for grant in grants {
        match grant {
            Grant::Read(model) => add(role, "read", model),
            Grant::Write(model) => add(role, "write", model),
            Grant::Delete(model) => add(role, "delete", model),
            Grant::Call(method) => add(role, "call", method),
            Grant::Context(key) => add(role, "context", key),
            Grant::Reveal(field) => reveal(role, field),
            Grant::Writable(field) => remove_covering(role.get_mut("read_only"), field),
            Grant::Unfiltered(model) => drop(role.get_mut("filters").and_then(|it| it.as_table_mut()?.remove(model))),
            Grant::Rows(rows) => raise_max_rows(role, *rows),
            Grant::AllFields(_) | Grant::Other(_) => {}
        }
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
