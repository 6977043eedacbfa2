//! Which of a rule's records a write can change, as far as the call alone shows.

use odoo_firewall_rules::{Action, Field, Kind, Write};
use serde_json::Value;

use super::rule::Rule;
use crate::write::job::Job;
use crate::write::lookup::Needs;
use crate::write::values::{linked_ids, root};

/// What a write does to the rule's records from outside.
pub enum Indirect<'a> {
    /// It attaches them to a one2many, which sets the field that points back.
    Links { ids: Vec<i64>, inverse: &'a str },
    /// It writes a related field that shows `source` of the record behind `relation`.
    Related { relation: &'a Field, source: &'a Field, column: &'a str, value: &'a Value },
}

pub fn indirect<'a>(rule: &Rule<'a>, write: &'a Write) -> Vec<Indirect<'a>> {
    let schema = rule.schema;
    let model = schema.model(&write.model).filter(|_| matches!(write.action, Action::Create | Action::Write));
    let Some(model) = model else { return Vec::new() };
    let is_ours = |relation: &Field| schema.target(relation).is_some_and(|target| target.name == rule.model.name);
    let mut found = Vec::new();
    for (column, value) in &write.values {
        let Some(field) = schema.field(model, root(column)) else { continue };
        let inverse = field.inverse.as_deref().filter(|_| field.kind == Kind::One2many && is_ours(field));
        if let Some(inverse) = inverse.filter(|name| rule.watches(name)) {
            found.push(Indirect::Links { ids: linked_ids(value), inverse });
        }
        let path = field.related.as_deref().and_then(|path| schema.path(model, path));
        if let Some(&[relation, source]) = path.as_deref()
            && relation.kind == Kind::Many2one
            && is_ours(relation)
            && rule.watches(&source.name)
        {
            found.push(Indirect::Related { relation, source, column, value });
        }
    }
    found
}

/// Gives the existing records whose watched fields the job names, and adds what checking the job will read.
pub fn foresee<'a>(rule: &Rule<'a>, job: Job<'a>, needs: &mut Needs) -> Vec<i64> {
    let mut changed = Vec::new();
    let mut watch = |ids: &[i64], needs: &mut Needs| {
        let ids = job.real_ids(ids);
        needs.add(&rule.model.name, &ids, &rule.fields);
        changed.extend(ids);
    };
    for write in job.steps.iter().flat_map(|permit| permit.writes()) {
        if write.model == rule.model.name {
            let changes = match &write.action {
                Action::Write => write.values.keys().any(|column| rule.watches(root(column))),
                Action::Method(name) => rule.unique.methods.iter().any(|change| change.names.contains(name)),
                Action::Create | Action::Delete => false,
            };
            if changes {
                watch(&write.ids, needs);
            }
            if write.copy_of.is_some() {
                needs.add(&write.model, &job.real_ids(write.copy_of.as_slice()), &rule.fields);
            }
        }
        for effect in indirect(rule, write) {
            match effect {
                Indirect::Links { ids, .. } if ids.is_empty() => {}
                Indirect::Links { ids, .. } => watch(&ids, needs),
                Indirect::Related { relation, .. } => {
                    needs.add(&write.model, &job.real_ids(&write.ids), &[&relation.name]);
                }
            }
        }
    }
    changed
}
