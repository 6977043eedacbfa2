//! Written values. Each nested command is checked and recorded as a write to its own model.

use serde_json::{Map, Value};

use super::arguments::ids_in;
use super::{Checked, Inspection, malformed};
use crate::condition::{as_list, is_falsy};
use crate::hiding::REDACTED;
use crate::method::Access;
use crate::permit::{Action, Write};
use crate::refusal::{Code, Refusal};
use crate::schema::{Field, Kind, Model};
use crate::watch::Grant;

/// The write that carries a nested command, and its field.
type Parent<'f> = Option<(usize, &'f Field)>;

impl<'a> Inspection<'a> {
    pub(super) fn new_values(&mut self, records: &Value) -> Checked {
        as_list(records).iter().try_for_each(|values| self.store(self.model, None, values, None).map(drop))
    }

    pub(super) fn changed_values(&mut self, ids: Vec<i64>, values: &Value) -> Checked {
        self.store(self.model, Some(ids), values, None).map(drop)
    }

    pub(super) fn values_per_record(&mut self, records: &Value) -> Checked {
        let ids = self.findings.ids.clone();
        let records = records.as_array().filter(|records| records.len() == ids.len());
        let records = records.ok_or_else(|| malformed("`vals_list`", "a list with one object for each id"))?;
        ids.into_iter().zip(records).try_for_each(|(id, values)| self.changed_values(vec![id], values))
    }

    pub(super) fn copy_values(&mut self, values: &Value) -> Checked {
        let values = if is_falsy(values) { &Map::new().into() } else { values };
        // A copy has values of its own, which take the place of most defaults.
        let defaults = std::mem::take(&mut self.defaults);
        for id in self.findings.ids.clone() {
            let write = self.store(self.model, None, values, None)?;
            if let Some(write) = write.and_then(|write| self.findings.writes.get_mut(write)) {
                write.copy_of = Some(id);
            }
        }
        if !defaults.is_empty() {
            return Err(Refusal::bad_request("Give a copy's values in its `default` argument, not in the context."));
        }
        Ok(())
    }

    /// `name_create` may also parse other fields out of the name.
    pub(super) fn new_name(&mut self, name: &Value) -> Checked {
        let text = name.as_str().ok_or_else(|| malformed("`name`", "a text"))?;
        let (model, search) = (self.model, self.role.common.searches.get(&self.model.id));
        let named = self.role.search_paths(model).map(|(path, _)| path).find(|path| !path.contains('.'));
        let own_name = self.schema.field(model, "name").map(|field| field.name.as_str()).or(named);
        let parsed = search.into_iter().flat_map(|it| &it.parses).filter(|(_, mark)| text.contains(mark.as_str()));
        let fields = own_name.into_iter().chain(parsed.map(|(field, _)| field.as_str()));
        self.new_values(&fields.map(|field| (field, name.clone())).collect())
    }

    pub(super) fn sequence(&mut self, field: &Value, start: &Value) -> Checked {
        let field = if field.is_null() { Some("sequence") } else { field.as_str() };
        let field = field.ok_or_else(|| malformed("`field_name`", "a field name"))?;
        let start =
            if start.is_null() { Some(0) } else { start.as_i64().filter(|start| i32::try_from(*start).is_ok()) };
        let numbers = start.ok_or_else(|| malformed("`offset`", "a whole number"))?..;
        let ids = self.findings.ids.clone().into_iter().zip(numbers);
        ids.into_iter().try_for_each(|(id, number)| self.changed_values(vec![id], &Value::from_iter([(field, number)])))
    }

    pub(super) fn translations(&mut self, field: &Value, translations: &Value) -> Checked {
        let field = field.as_str().ok_or_else(|| malformed("`field_name`", "a field name"))?;
        self.changed_values(self.findings.ids.clone(), &Value::from_iter([(field, translations.clone())]))
    }

    pub(super) fn recipients(&mut self, partners: &Value) -> Checked {
        let ids = ids_in(partners).ok_or_else(|| malformed("`partner_ids`", "a list of ids"))?;
        if let Some(model) = self.schema.model("res.partner") {
            self.inside(model, ids);
        }
        Ok(())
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
    fn store(
        &mut self,
        model: &Model,
        ids: Option<Vec<i64>>,
        values: &Value,
        parent: Parent,
    ) -> Checked<Option<usize>> {
        let is_new = ids.is_none();
        let mut values = as_values(values)?.clone();
        let action = if is_new { Action::Create } else { Action::Write };
        let write = self.note_write(model, action, ids.unwrap_or_default(), parent)?;
        if is_new {
            values.extend(self.unchecked_defaults(model, &values));
        }
        for (name, value) in &values {
            self.value(self.field(model, name)?, value, write, is_new)?;
        }
        if !self.drafting {
            self.stays_inside(model, &values, is_new, parent.map(|(_, field)| field))?;
        }
        self.set_values(write, values);
        Ok(write)
    }

    /// The context's defaults that a new record of this model would take, checked.
    pub(super) fn defaults_for(&mut self, model: &Model, given: &Map<String, Value>) -> Checked<Map<String, Value>> {
        let defaults = self.unchecked_defaults(model, given);
        for (name, value) in &defaults {
            let field = self.field(model, name)?;
            if field.kind.is_to_many() {
                return Err(Refusal::bad_request("An import takes no to-many defaults. Give them as columns."));
            }
            self.value(field, value, None, false)?;
        }
        Ok(defaults)
    }

    fn unchecked_defaults(&self, model: &Model, given: &Map<String, Value>) -> Map<String, Value> {
        let applies = |name: &String| !given.contains_key(name) && self.schema.field(model, name).is_some();
        self.defaults.iter().filter(|(name, _)| applies(name)).map(|(name, it)| (name.clone(), it.clone())).collect()
    }

    pub(super) fn value(&mut self, field: &Field, value: &Value, write: Option<usize>, is_new: bool) -> Checked {
        self.count_parts(1)?;
        self.writable(field, Some(value), is_new)?;
        self.not_scrubbed_text(field, value)?;
        if field.kind == Kind::Many2one {
            let id = ids_in(value).filter(|_| !value.is_array()).or_else(|| numeric_text(value));
            let id = id.ok_or_else(|| malformed(&self.schema.full_name(field), "one id, or false"))?;
            self.inside(self.target(field)?, id.into_iter().filter(|id| *id != 0).collect());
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
        if let Some(rule) = role.read_only.get(&field.id).filter(|_| !self.drafting || self.has_writes()) {
            let name = schema.full_name(field);
            let message = format!(
                "{name} is read-only for role `{}`. Leave it out, and call the method that changes it.",
                role.name
            );
            self.object(Grant::Writable(name), Refusal::new(Code::FieldReadOnly, message).by_rule(&**rule))?;
        }
        if self.drafting && !self.has_writes() {
            return Ok(());
        }
        // Writing a related field writes its source.
        let sources = std::iter::successors(Some(field), |view| schema.source(view)).take(super::MAX_DEPTH);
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
        if !(self.role.scrubs.contains_key(&field.id) && value.to_string().contains(REDACTED)) {
            return Ok(());
        }
        let name = self.schema.full_name(field);
        let message = format!(
            "The new {name} holds \"{REDACTED}\", so it would overwrite text that this role cannot see. \
             Leave the field out, or write a text of your own."
        );
        Err(self.role.refusal(Code::FieldHidden, "scrub", message))
    }

    fn commands(&mut self, field: &Field, value: &Value, write: Option<usize>, has_lines: bool) -> Checked {
        let (schema, target) = (self.schema, self.target(field)?);
        let wrong = || malformed(&schema.full_name(field), "a list of ids, or of commands such as [0, 0, {…}]");
        let parent = write.map(|write| (write, field));
        if let Some(ids) = ids_in(value).filter(|_| !value.is_number()) {
            let replaces = !value.is_array() || !ids.is_empty();
            return if replaces { self.replace_lines(field, ids, parent, has_lines) } else { Ok(()) };
        }
        for command in value.as_array().ok_or_else(wrong)? {
            let part = |index: usize| command.as_array().and_then(|parts| parts.get(index)).unwrap_or(&Value::Null);
            let id = || part(1).as_i64().map(|id| vec![id]).ok_or_else(wrong);
            match part(0).as_u64() {
                Some(0) => {
                    self.nested(Access::Write, target, Vec::new())?;
                    self.store(target, None, part(2), parent)?;
                }
                Some(1) => {
                    self.nested(Access::Write, target, id()?)?;
                    self.store(target, Some(id()?), part(2), parent)?;
                }
                Some(3) if field.kind == Kind::Many2many => self.inside(target, id()?),
                Some(2 | 3) => {
                    self.nested(Access::Delete, target, id()?)?;
                    self.note_write(target, Action::Delete, id()?, parent)?;
                }
                Some(4) => self.link_lines(field, id()?)?,
                Some(5) => self.replace_lines(field, Vec::new(), parent, has_lines)?,
                Some(6) => self.replace_lines(field, ids_in(part(2)).ok_or_else(wrong)?, parent, has_lines)?,
                _ => return Err(wrong()),
            }
        }
        Ok(())
    }

    fn replace_lines(&mut self, field: &Field, ids: Vec<i64>, parent: Parent, has_lines: bool) -> Checked {
        let target = self.target(field)?;
        if has_lines && !self.drafting {
            self.unfiltered(target, "replace a list that may hold others")?;
            if field.kind == Kind::One2many {
                self.may(Access::Delete, target)?;
                self.note_write(target, Action::Delete, Vec::new(), parent)?;
            }
        }
        self.link_lines(field, ids)
    }

    /// Adding a record to a one2many writes its many2one.
    fn link_lines(&mut self, field: &Field, ids: Vec<i64>) -> Checked {
        let target = self.target(field)?;
        if field.kind == Kind::One2many && !ids.is_empty() && !self.drafting {
            self.may(Access::Write, target)?;
            self.hold_method(target, Action::Write.as_str());
            if let Some(inverse) = crate::hiding::inverse_of(self.schema, field) {
                self.writable(inverse, None, false)?;
                self.stays_inside(
                    target,
                    &Map::from_iter([(inverse.name.clone(), Map::new().into())]),
                    false,
                    Some(field),
                )?;
            }
        }
        self.inside(target, ids);
        Ok(())
    }

    fn nested(&mut self, access: Access, model: &Model, ids: Vec<i64>) -> Checked {
        self.may(if self.drafting && !self.has_writes() { Access::Read } else { access }, model)?;
        self.inside(model, ids);
        Ok(())
    }

    fn has_writes(&self) -> bool {
        !self.findings.writes.is_empty()
    }

    pub(super) fn note_write(
        &mut self,
        model: &Model,
        action: Action,
        ids: Vec<i64>,
        parent: Parent,
    ) -> Checked<Option<usize>> {
        self.count_parts(1)?;
        if self.drafting {
            return Ok(None);
        }
        self.hold_method(model, action.as_str());
        let parent = parent.map(|(write, field)| (write, field.name.clone()));
        self.findings.writes.push(Write {
            model: model.name.clone(),
            action,
            ids,
            values: Map::new(),
            copy_of: None,
            parent,
        });
        Ok(Some(self.findings.writes.len() - 1))
    }

    pub(super) fn set_values(&mut self, write: Option<usize>, values: Map<String, Value>) {
        if let Some(write) = write.and_then(|write| self.findings.writes.get_mut(write)) {
            write.values = values;
        }
    }

    pub(super) fn hold_method(&mut self, model: &Model, method: &str) {
        self.hold(self.role.approvals.for_method(&model.name, method));
    }

    fn hold(&mut self, rule: Option<&crate::role::Rule>) {
        if self.findings.approval.is_none() {
            self.findings.approval = rule.cloned();
        }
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
