//! The nested field specifications of `web_read` and its kin.

use serde_json::{Map, Value};

use super::{Checked, Inspection, malformed};
use crate::condition::is_falsy;
use crate::method::{Access, Method};
use crate::refusal::{Quoted, Refusal};
use crate::reply::{Count, Object, Shape};
use crate::schema::{Field, Kind, LABEL, Model};

impl Inspection<'_> {
    pub(super) fn own_specification(&mut self, specification: &mut Value, method: &Method) -> Checked {
        if specification.is_null() {
            return Ok(());
        }
        let model = self.model;
        if method.access != Access::Read && specification.as_object().is_some_and(|it| it.keys().any(|it| it != "id")) {
            self.may(Access::Read, model)?;
        }
        // The answer to an onchange holds commands, whose records cannot be checked one by one.
        self.drafting = method.result.is_onchange();
        let record = self.specification(model, specification, "")?;
        self.drafting = false;
        let label = if self.role.masked_label(model).is_some() { Shape::Label(model.id) } else { Shape::Any };
        self.record = Some(record.with("__formatted_display_name", label));
        Ok(())
    }

    /// `hierarchy_read` adds this field to the specification, and follows it to records that no domain selected.
    pub(super) fn hierarchy_field(&mut self, name: &Value) -> Checked {
        let Some(name) = name.as_str().filter(|name| !name.is_empty()) else {
            return if is_falsy(name) { Ok(()) } else { Err(malformed("A hierarchy's field", "a field name")) };
        };
        let (model, field) = (self.model, self.field(self.model, name)?);
        self.usable(field, "followed")?;
        self.unfiltered(model, "follow a hierarchy")?;
        let mut record = self.take_record();
        if field.kind == Kind::Many2one && record.members.iter().all(|member| member.name() != name) {
            let mut label = serde_json::json!({ "fields": { LABEL: {} } });
            record.push(name, self.options(field, &mut label, "")?);
        }
        self.record = Some(record.with("__child_ids__", Shape::list(Count::Not, Shape::Any)));
        Ok(())
    }

    pub(super) fn specification(&mut self, model: &Model, specification: &mut Value, prefix: &str) -> Checked<Object> {
        let fields = as_specification(specification)?;
        self.count_parts(fields.len())?;
        let mut record = Object::record();
        for (name, options) in fields.iter_mut().filter(|(name, _)| *name != "id") {
            let field = self.field(model, name)?;
            if !prefix.is_empty() && name != LABEL {
                self.may(Access::Read, model)?;
            }
            let has_options = !as_specification(options)?.is_empty();
            match self.shown(field, prefix) {
                Some(_) if has_options => record.push(name, self.options(field, options, prefix)?),
                Some(shape) => record.push(name, shape),
                None if has_options && self.watching => drop(self.options(field, options, prefix)?),
                None => *options = Value::Null,
            }
        }
        fields.retain(|_, options| !options.is_null());
        Ok(record)
    }

    fn options(&mut self, field: &Field, options: &mut Value, prefix: &str) -> Checked<Shape> {
        let target = self.target(field)?;
        let options = as_specification(options)?;
        let mut record = None;
        for (key, value) in options.iter_mut() {
            match key.as_str() {
                "fields" => {
                    let prefix = format!("{prefix}{}.", field.name);
                    record = Some(self.deeper(|it| it.specification(target, value, &prefix))?);
                }
                "context" => self.nested_context(value)?,
                "order" if !is_falsy(value) => {
                    self.may(Access::Read, target)?;
                    self.order(target, value)?;
                }
                // Which records fall past the limit would show how many lie outside the filter before them.
                "limit" if !value.is_null() => self.unfiltered(target, "limit nested records")?,
                "order" | "limit" => {}
                _ => {
                    let message =
                        format!("A field's specification takes fields, context, order and limit, not {}.", Quoted(key));
                    return Err(Refusal::bad_request(message));
                }
            }
        }
        if self.drafting && record.is_some() {
            self.unfiltered(target, "read nested records in an onchange")?;
        }
        let is_ordered = options.get("order").is_some_and(|order| !is_falsy(order));
        if field.kind.is_to_many() && !is_ordered && self.own_order_gives_away(target).is_some() {
            options.insert("order".to_owned(), "id".into());
        }
        let mut shape = self.related(field.kind, target, record);
        if let Shape::Many(relation) = &mut shape {
            relation.by_id = false;
        }
        Ok(shape)
    }
}

fn as_specification(value: &mut Value) -> Checked<&mut Map<String, Value>> {
    value.as_object_mut().ok_or_else(|| malformed("A specification", "an object of objects, such as {\"name\": {}}"))
}
