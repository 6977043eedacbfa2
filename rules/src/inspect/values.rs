//! The values of a record that is created or changed.

use serde_json::{Map, Value};

use super::arguments::ids_in;
use super::ledger::Parent;
use super::{Checked, Inspection, MAX_DEPTH, malformed};
use crate::condition::{as_list, is_falsy};
use crate::hiding::REDACTED;
use crate::method::Access;
use crate::permit::Action;
use crate::refusal::{Code, Refusal};
use crate::schema::{Field, Kind, Model};
use crate::watch::Grant;

impl Inspection<'_> {
    pub(super) fn new_values(&mut self, records: &Value) -> Checked {
        as_list(records).iter().try_for_each(|values| self.store(self.model, None, values, None).map(drop))
    }

    pub(super) fn changed_values(&mut self, ids: Vec<i64>, values: &Value) -> Checked {
        self.store(self.model, Some(ids), values, None).map(drop)
    }

    pub(super) fn draft_values(&mut self, values: &Value) -> Checked {
        if is_falsy(values) {
            return Ok(());
        }
        as_values(values)?.iter().try_for_each(|(name, value)| self.draft_value(self.field(self.model, name)?, value))
    }

    pub(super) fn draft_value(&mut self, field: &Field, value: &Value) -> Checked {
        let was_drafting = std::mem::replace(&mut self.drafting, true);
        let checked = self.value(field, value, None, false);
        self.drafting = was_drafting;
        checked
    }

    /// Creates a record, or changes those with the given ids. Gives the write's index.
    pub(super) fn store(
        &mut self,
        model: &Model,
        ids: Option<Vec<i64>>,
        values: &Value,
        parent: Parent,
    ) -> Checked<Option<usize>> {
        let is_new = ids.is_none();
        let mut values = as_values(values)?.clone();
        let action = if is_new { Action::Create } else { Action::Write };
        let ids = ids.unwrap_or_default();
        if values.keys().filter_map(|name| self.schema.field(model, name)).any(|field| self.exposes_holder(field)) {
            self.none_private(model, &ids);
        }
        let write = self.note_write(model, action, ids, parent)?;
        if is_new {
            values.extend(self.unchecked_defaults(model, &values)?);
        }
        for (name, value) in &values {
            // A new record that is given an existing parent, as with `_inherits`, writes to that parent.
            let field = self.field(model, name)?;
            let parent = field.related.as_deref().and_then(|path| values.get(path.split('.').next()?));
            self.value(field, value, write, is_new && parent.is_none_or(is_falsy))?;
        }
        if !self.drafting {
            self.stays_inside(model, &values, is_new, parent.map(|(_, field)| field))?;
        }
        self.set_values(write, values);
        Ok(write)
    }

    /// The context's defaults that a new record of this model would take, checked.
    pub(super) fn defaults_for(&mut self, model: &Model, given: &Map<String, Value>) -> Checked<Map<String, Value>> {
        let defaults = self.unchecked_defaults(model, given)?;
        for (name, value) in &defaults {
            self.value(self.field(model, name)?, value, None, false)?;
        }
        Ok(defaults)
    }

    fn unchecked_defaults(&mut self, model: &Model, given: &Map<String, Value>) -> Checked<Map<String, Value>> {
        let applies = |name: &String| !given.contains_key(name) && self.schema.field(model, name).is_some();
        let taken = self.defaults.iter().filter(|(name, _)| applies(name));
        let taken: Map<_, _> = taken.map(|(name, value)| (name.clone(), value.clone())).collect();
        taken.values().try_for_each(|value| self.count_repeated(value, 1))?;
        Ok(taken)
    }

    pub(super) fn value(&mut self, field: &Field, value: &Value, write: Option<usize>, is_new: bool) -> Checked {
        self.count_parts(1)?;
        self.writable(field, Some(value), is_new)?;
        self.not_scrubbed_text(field, value)?;
        if field.kind == Kind::Many2one {
            let id = ids_in(value).filter(|_| !value.is_array()).or_else(|| numeric_text(value));
            let mut id = id.ok_or_else(|| malformed(&self.schema.full_name(field), "one id, or false"))?;
            id.retain(|id| *id != 0);
            self.copies_no_private(field, &id);
            self.inside(self.target(field)?, id);
        } else if field.kind.is_to_many() {
            // A new record has no lines to lose, unless the field only shows another record's.
            let has_lines = !is_new || field.related.is_some();
            self.deeper(|it| it.commands(field, value, write, has_lines))?;
        }
        Ok(())
    }

    /// A hidden field is not writable either: a unique constraint or a duplicate warning would confirm a guess.
    pub(super) fn writable(&mut self, field: &Field, value: Option<&Value>, is_new: bool) -> Checked {
        let (role, schema) = (self.role, self.schema);
        if role.hidden.cause(field.id).is_some_and(|cause| !(cause.free_text && is_new)) {
            self.usable(field, "written")?;
        }
        if let Some(rule) = role.read_only.get(&field.id).filter(|_| !self.stores_nothing()) {
            let name = schema.full_name(field);
            let message = format!(
                "{name} is read-only for role `{}`. Leave it out, and call the method that changes it.",
                role.name
            );
            self.object(Grant::Writable(name), Refusal::new(Code::FieldReadOnly, message).by_rule(&**rule))?;
        }
        if self.stores_nothing() {
            return Ok(());
        }
        // Writing a related field writes its source.
        let sources = std::iter::successors(Some(field), |view| schema.source(view)).take(MAX_DEPTH);
        for source in sources {
            let model = &schema[source.model];
            if source.model != field.model && !is_new {
                self.hold_method(model, Action::Write.as_str());
                if role.common.technical.contains(&model.id) {
                    self.may(Access::Write, model)?;
                }
            }
            self.hold(role.approvals.for_value(source, value));
        }
        Ok(())
    }

    /// Writing back what was read would replace the real text with its blanks.
    pub(super) fn not_scrubbed_text(&self, field: &Field, value: &Value) -> Checked {
        let is_blanked = self.role.scrubs.contains_key(&field.id) || self.role.is_private(field);
        if !(is_blanked && value.to_string().contains(REDACTED)) {
            return Ok(());
        }
        let name = self.schema.full_name(field);
        let message = format!(
            "The new {name} holds \"{REDACTED}\", so it would overwrite text that this role cannot see. \
             Leave the field out, or write a text of your own."
        );
        Err(self.role.refusal(Code::FieldHidden, "scrub", message))
    }
}

fn as_values(values: &Value) -> Checked<&Map<String, Value>> {
    values.as_object().ok_or_else(|| malformed("The values of a record", "an object, by field name"))
}

/// Spreadsheets and forms give ids as text, and Odoo takes them.
fn numeric_text(value: &Value) -> Option<Vec<i64>> {
    let text = value.as_str()?;
    if text.is_empty() { Some(Vec::new()) } else { Some(vec![text.parse().ok()?]) }
}
