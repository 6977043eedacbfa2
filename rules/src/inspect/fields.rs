//! Field lists. A hidden field leaves the request, so Odoo never computes or sends it.

use serde_json::Value;

use super::arguments::names_in;
use super::{Checked, Inspection, malformed};
use crate::condition::is_falsy;
use crate::reply::{Object, Relation, Shape};
use crate::schema::{Field, Kind, LABEL, Model};
use crate::watch::Grant;

impl<'a> Inspection<'a> {
    pub(super) fn fields_or_all(&mut self, names: &mut Value) -> Checked {
        if is_falsy(names) {
            *names = self.all_fields();
        }
        let mut record = self.field_list(names)?;
        self.blank_private(&mut record, names);
        self.record = Some(record);
        // To Odoo an empty list means every field.
        if is_falsy(names) {
            *names = vec!["id"].into();
        }
        Ok(())
    }

    pub(super) fn field_list(&mut self, list: &mut Value) -> Checked<Object> {
        let not_names = || malformed("The fields", "a list of field names");
        let names = list.as_array_mut().ok_or_else(not_names)?;
        self.count_parts(names.len())?;
        let mut record = Object::record();
        record.extras_of = Some(self.model.id);
        for name in names.iter_mut() {
            let field = self.field(self.model, name.as_str().ok_or_else(not_names)?)?;
            match self.shown(field, "") {
                Some(_) if field.name == "id" => {}
                Some(shape) => record.push(&field.name, shape),
                None => *name = Value::Null,
            }
        }
        names.retain(|name| !name.is_null());
        Ok(record)
    }

    /// One field or several, in an argument that cannot do without any of them.
    pub(super) fn named_fields(&mut self, names: &Value) -> Checked {
        for name in names_in(names, "The fields")? {
            self.plain_path(self.model, name, "used here")?;
        }
        Ok(())
    }

    /// The `field_onchange` of older versions: an object keyed by dotted paths.
    pub(super) fn onchange_fields(&mut self, fields: &mut Value) -> Checked {
        let fields = fields.as_object_mut().ok_or_else(|| malformed("`field_onchange`", "an object"))?;
        for name in fields.keys() {
            self.plain_path(self.model, name, "used here")?;
        }
        Ok(())
    }

    /// How a field's value must be treated, or `None` if it is left out. `prefix` is the path that leads to it.
    pub(super) fn shown(&mut self, field: &Field, prefix: &str) -> Option<Shape> {
        let (role, schema) = (self.role, self.schema);
        let reveal = || Grant::Reveal(schema.full_name(field));
        if role.hides(field) {
            if field.name == LABEL {
                self.remark(reveal, "The label would be replaced.");
                return Some(Shape::Label(field.model));
            }
            self.remark(reveal, "The field would be left out.");
            self.findings.hidden_fields.push([prefix, &field.name].concat());
            return None;
        }
        if let Some(regex) = role.scrubs.get(&field.id) {
            return Some(Shape::Scrubbed(regex.clone()));
        }
        Some(schema.target(field).map_or(Shape::Any, |target| self.related(field.kind, target, None)))
    }

    /// The value of a relation: ids, labels, or nested records of the given shape.
    pub(super) fn related(&mut self, kind: Kind, model: &Model, record: Option<Object>) -> Shape {
        let to_many = kind.is_to_many();
        let filtered = self.role.is_filtered(model);
        let label_hidden = !to_many && self.role.masked_label(model).is_some();
        let by_id = to_many && self.own_order_gives_away(model).is_some();
        if !(filtered || label_hidden || by_id || record.is_some()) {
            return Shape::Any;
        }
        self.needs_records |= filtered;
        let relation = Box::new(Relation { model: model.id, label_hidden, filtered, by_id, record });
        if to_many { Shape::Many(relation) } else { Shape::One(relation) }
    }

    /// An `[id, label]` pair of one of the call's own records, which are known to lie inside any filter.
    pub(super) fn own_label(&self) -> Shape {
        let label_hidden = self.role.masked_label(self.model).is_some();
        Shape::One(Box::new(Relation {
            model: self.model.id,
            label_hidden,
            filtered: false,
            by_id: false,
            record: None,
        }))
    }

    /// What the caller may read in Odoo and the schema knows. A field added since is not served until classified.
    fn all_fields(&mut self) -> Value {
        let (role, schema, model) = (self.role, self.schema, self.model);
        let known = self.caller.readable_fields.into_iter().flatten().filter_map(|name| schema.field(model, name));
        let (hidden, shown): (Vec<&'a Field>, Vec<_>) = known.partition(|it| role.hides(it) && it.name != LABEL);
        if !hidden.is_empty() {
            self.remark(|| Grant::AllFields(model.name.clone()), "Hidden fields would be left out.");
        }
        self.findings.hidden_fields.extend(hidden.iter().map(|field| field.name.clone()));
        if shown.iter().any(|field| schema.target(field).is_some_and(|target| !role.reads(target))) {
            self.remark(|| Grant::AllFields(model.name.clone()), "Relations to unreadable models would be left out.");
        }
        let is_served = |field: &&Field| {
            !role.common.unserialisable.contains(&field.id) && schema.target(field).is_none_or(|it| role.reads(it))
        };
        // Watching notes what a client names, and this client named nothing.
        shown.into_iter().filter(is_served).filter(|_| !self.watching).map(|field| field.name.as_str()).collect()
    }
}
