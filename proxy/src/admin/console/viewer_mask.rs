//! Masks what a viewer's own role would not show them.

use std::collections::HashMap;
use std::sync::Arc;

use odoo_firewall_rules::{Action, Code, Role, Rules, Visibility, Write};
use odoo_firewall_store::{Change, Event, Outcome};
use serde_json::{Map, Value};

use crate::write::{MASKED, Mask};

/// The firewall's own notes among a change's values. They hold only ids.
const ID_NOTES: [&str; 3] = ["$before_unknown", "$copy_of", "$records"];

pub struct ViewerMask {
    rules: Arc<Rules>,
    /// A viewer with no role sees who did what, but no values.
    role: Option<Arc<Role>>,
    /// For each caller's role met so far: whether the viewer may read the errors that it got.
    shares_errors: HashMap<String, bool>,
}

impl ViewerMask {
    pub fn new(rules: &Arc<Rules>, login: &str) -> Self {
        Self { role: rules.role_for(login).cloned(), rules: Arc::clone(rules), shares_errors: HashMap::new() }
    }

    pub fn apply(&mut self, event: &mut Event) {
        let quotes_records = event.outcome == Outcome::Failed || event.code == Code::Duplicate.as_str();
        if quotes_records && !event.message.is_empty() && !self.may_read_error(event) {
            event.message = MASKED.to_owned();
        }
        event.writes.iter_mut().for_each(|change| self.mask(change));
    }

    /// Only Odoo could say whether a record lies inside a filter, so a filtered model shows no values.
    fn role_that_sees(&self, model: &str) -> Option<&Role> {
        self.role.as_deref().filter(|role| role.can_read(model) && role.filter(model).is_none())
    }

    fn mask(&self, change: &mut Change) {
        let mask = self.role_that_sees(&change.model).map(|role| Mask::for_role(&self.rules, role));
        let masked = |values: &Map<String, Value>| match mask {
            Some(mask) => mask.record(&change.model, values),
            None => {
                let blank = |(name, value): (&String, &Value)| {
                    (name.clone(), if name == "id" { value.clone() } else { MASKED.into() })
                };
                values.iter().map(blank).collect()
            }
        };
        let (notes, values): (Map<_, _>, Map<_, _>) =
            std::mem::take(&mut change.values).into_iter().partition(|(name, _)| ID_NOTES.contains(&name.as_str()));
        change.values = match (mask, change.action.as_str()) {
            (None, _) | (_, "create" | "write" | "delete") => masked(&values),
            (Some(mask), method) => {
                let (model, action) = (change.model.clone(), Action::Method(method.to_owned()));
                mask.sent(&Write { model, action, values, ids: Vec::new(), copy_of: None, parent: None })
            }
        };
        change.values.extend(notes);
        change.before = change.before.iter().map(masked).collect();
    }

    /// An error was cleaned for the caller's role, and may quote anything that this role sees.
    fn may_read_error(&mut self, event: &Event) -> bool {
        let mut models = event.writes.iter().map(|change| &change.model).chain([&event.model]);
        let sees_models = models.all(|model| model.is_empty() || self.role_that_sees(model).is_some());
        let (Some(viewer), Some(caller), true) = (&self.role, self.rules.role(&event.role), sees_models) else {
            return false;
        };
        *self.shares_errors.entry(event.role.clone()).or_insert_with(|| {
            let (schema, caller) = (self.rules.schema(), caller.in_effect());
            let sees_no_less = |model: &str, field: &str| {
                let own = viewer.visibility(model, field);
                own == Visibility::Visible || [own, Visibility::Hidden].contains(&caller.visibility(model, field))
            };
            std::ptr::eq(&**viewer, caller)
                || schema.models().all(|model| schema.fields(model).all(|field| sees_no_less(&model.name, &field.name)))
        })
    }
}
