//! The commands in a to-many value. Each is checked and recorded as a write to its own model.

use serde_json::{Map, Value};

use super::arguments::ids_in;
use super::ledger::Parent;
use super::{Checked, Inspection, malformed};
use crate::hiding::inverse_of;
use crate::method::Access;
use crate::permit::Action;
use crate::schema::{Field, Kind, Model};

impl Inspection<'_> {
    pub(super) fn commands(&mut self, field: &Field, value: &Value, write: Option<usize>, has_lines: bool) -> Checked {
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
            if let Some(inverse) = inverse_of(self.schema, field) {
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
        self.may(if self.stores_nothing() { Access::Read } else { access }, model)?;
        self.inside(model, ids);
        Ok(())
    }
}
